use std::fmt;

/// One step on the way to an attribute.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// An attribute of the resource, or of a nested object.
    Name(&'static str),
    /// An entry of a map.
    Key(String),
    /// An element of a list.
    Index(usize),
}

/// The path to an input attribute from the root of its resource, such as `pools[0].limit["gpu"]`.
/// The default, with no steps, is the resource as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Attribute(Vec<Step>);

impl Attribute {
    /// An attribute at the root of the resource.
    pub fn new(name: &'static str) -> Self {
        Self::default().name(name)
    }

    /// An attribute of this object.
    pub fn name(&self, name: &'static str) -> Self {
        self.then(Step::Name(name))
    }

    /// An entry of this map.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    /// An element of this list.
    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    /// The steps, outermost first.
    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    /// A problem at this attribute.
    pub fn problem(&self, summary: impl Into<String>, detail: impl Into<String>) -> Problem {
        Problem { attribute: self.clone(), summary: summary.into(), detail: detail.into() }
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(position, step)| match step {
            Step::Name(name) if position == 0 => f.write_str(name),
            Step::Name(name) => write!(f, ".{name}"),
            Step::Key(key) if key.chars().all(|c| c.is_ascii_alphabetic()) => write!(f, ".{key}"),
            Step::Key(key) => write!(f, "[{key:?}]"),
            Step::Index(index) => write!(f, "[{index}]"),
        })
    }
}

/// Something wrong with an input, ready to become a diagnostic.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{attribute}: {summary}: {detail}")]
pub struct Problem {
    /// Where to attach it.
    pub attribute: Attribute,
    /// A headline, with no full stop.
    pub summary: String,
    /// Whole sentences: the numbers, then the remedy.
    pub detail: String,
}
