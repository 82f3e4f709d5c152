//! Where two values differ, and which places are sensitive.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    /// An attribute or a map's key, which the JSON does not tell apart.
    Name(&'a str),
    Index(usize),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Path<'a>(pub Vec<Step<'a>>);

impl Step<'_> {
    /// Null if there is nothing there.
    pub fn get(self, value: &Value) -> &Value {
        match self {
            Self::Name(name) => &value[name],
            Self::Index(index) => &value[index],
        }
    }
}

impl<'a> Path<'a> {
    pub fn of(names: &[&'a str]) -> Self {
        Self(names.iter().copied().map(Step::Name).collect())
    }

    pub fn get<'v>(&self, value: &'v Value) -> &'v Value {
        self.0.iter().fold(value, |value, step| step.get(value))
    }

    /// Whether a tree of flags, such as `after_unknown`, has one above, at or below this path.
    pub fn is_flagged(&self, flags: &Value) -> bool {
        self.flags_below(flags).is_none_or(has_flag)
    }

    /// `None` if there is a flag above this path.
    fn flags_below<'v>(&self, flags: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(flags, |it, step| (*it != true).then(|| step.get(it)))
    }

    /// The top-level attribute.
    pub fn attribute(&self) -> &'a str {
        match self.0.first() {
            Some(Step::Name(name)) => name,
            _ => "",
        }
    }

    /// Whether this is, holds or lies within an attribute as a `drift` entry spells it: `limit["gpu"]`.
    pub fn overlaps(&self, attribute: &str) -> bool {
        let ends_name = |rest: &&str| rest.is_empty() || rest.starts_with(['.', '[']);
        let rest = self.0.iter().try_fold(attribute, |rest, step| match step {
            _ if rest.is_empty() => Some(rest),
            Step::Name(name) => rest
                .strip_prefix(&format!("[{name:?}]"))
                .or_else(|| rest.trim_start_matches('.').strip_prefix(name).filter(ends_name)),
            Step::Index(index) => rest.strip_prefix(&format!("[{index}]")),
        });
        rest.is_some()
    }

    pub fn then(&self, step: Step<'a>) -> Self {
        Self([self.0.as_slice(), &[step]].concat())
    }
}

/// As in HCL: `limit.gpu`, `labels["example.com/team"]`, `pools[0].flavor`.
impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_identifier = |name: &str| {
            name.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
                && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
        };
        self.0.iter().enumerate().try_for_each(|(position, step)| match *step {
            Step::Name(name) if !is_identifier(name) => {
                write!(formatter, "[{}]", Value::from(name))
            }
            Step::Name(name) if position == 0 => formatter.write_str(name),
            Step::Name(name) => write!(formatter, ".{name}"),
            Step::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}

/// Trees of flags, such as of what is sensitive, from every side of one object. What any of them marks is so on all.
#[derive(Default)]
pub struct Marks(pub Vec<Value>);

impl Marks {
    /// The sensitive value that is or holds an attribute, as a `drift` entry spells it.
    pub fn hiding(&self, attribute: &str) -> Option<Path<'_>> {
        let marked = self
            .0
            .iter()
            .flat_map(|marks| differences(&Value::Null, &Value::Null, marks, &Marks::default()));
        marked.filter(|path| path.overlaps(attribute)).min_by_key(|path| path.0.len())
    }

    pub fn cover_all_of(&self, path: &Path<'_>) -> bool {
        self.0.iter().any(|marks| path.flags_below(marks).is_none_or(|flags| *flags == true))
    }

    pub fn cover_any_of(&self, path: &Path<'_>) -> bool {
        self.0.iter().any(|marks| path.is_flagged(marks))
    }
}

/// The smallest places where `right` differs from `left`, or is `unknown`.
///
/// A sensitive map is one place, since its keys are secret too. So is a list with a sensitive element,
/// which may have another position on the side that lacks the mark.
pub fn differences<'a>(
    left: &'a Value,
    right: &'a Value,
    unknown: &'a Value,
    marks: &Marks,
) -> Vec<Path<'a>> {
    let (mut pending, mut found) = (vec![Path::default()], Vec::new());
    while let Some(path) = pending.pop() {
        let (left, right, unknown) = (path.get(left), path.get(right), path.get(unknown));
        if same(left, right) && !has_flag(unknown) {
            continue;
        }
        let steps: Vec<_> = match (left, right) {
            _ if *unknown == true || marks.cover_all_of(&path) => Vec::new(),
            (Value::Object(_) | Value::Null, Value::Object(_) | Value::Null) => {
                let maps = [left, right, unknown].into_iter().filter_map(Value::as_object);
                let names: BTreeSet<_> = maps.flat_map(|map| map.keys()).collect();
                names.into_iter().map(|name| Step::Name(name)).collect()
            }
            (Value::Array(left), Value::Array(right))
                if left.len() == right.len()
                    && left.iter().all(Value::is_object)
                    && !marks.cover_any_of(&path) =>
            {
                (0..left.len()).map(Step::Index).collect()
            }
            _ => Vec::new(),
        };
        pending.extend(steps.iter().rev().map(|&step| path.then(step)));
        if steps.is_empty() {
            found.push(path);
        }
    }
    found
}

/// Equality, except that null is an empty collection: providers swap the two on refresh.
pub fn same(left: &Value, right: &Value) -> bool {
    let is_empty = |value: &Value| match value {
        Value::Array(elements) => elements.is_empty(),
        Value::Object(entries) => entries.is_empty(),
        other => other.is_null(),
    };
    left == right || (is_empty(left) && is_empty(right))
}

fn has_flag(flags: &Value) -> bool {
    match flags {
        Value::Array(elements) => elements.iter().any(has_flag),
        Value::Object(entries) => entries.values().any(has_flag),
        flag => *flag == true,
    }
}
