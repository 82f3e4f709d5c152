//! Checks a configuration against the declarations. Whatever is unknown passes, and is checked again later.

use tf_provider::AttributePath;

use super::attribute::Rules;
use super::tree::{walk, with_defaults};
use crate::{Attribute, Data, Decimal, Problem, Result, Shape};

/// Fails with every problem in the object.
pub(crate) fn validate(attributes: &[Attribute], object: &Data) -> Result<()> {
    Problem::all(attributes.iter().filter_map(|attribute| {
        let data = object.get(attribute.name);
        let verdict = if data.is_set() { check_attribute(attribute, data, object) } else { Ok(()) };
        verdict.err().map(|problem| problem.at(attribute.path()))
    }))
}

/// Fails if a write-only attribute is set, for a CLI that would store its value.
pub(crate) fn refuse_write_only(attributes: &[Attribute], object: &Data) -> Result<()> {
    let mut problems = Vec::new();
    walk(attributes, object, &mut |attribute, data, path| {
        if attribute.write_only && data.is_set() {
            let (name, plain) = (attribute.name, attribute.name.trim_end_matches("_wo"));
            let detail = format!(
                "`{name}` needs Terraform 1.11 or OpenTofu 1.11. With this version, use `{plain}`."
            );
            problems.push(
                Problem::new("This CLI has no write-only attributes", detail).at(path.clone()),
            );
        }
    });
    Problem::all(problems)
}

fn check_attribute(attribute: &Attribute, data: &Data, siblings: &Data) -> Result<()> {
    let (name, rules) = (attribute.name, &attribute.rules);
    if let Some(other) = rules.conflicts_with.iter().find(|other| siblings.get(other).is_set()) {
        let detail = format!("`{name}` and `{other}` cannot be used together. Remove one of them.");
        return Err(Problem::new("Conflicting attributes", detail));
    }
    if let Some(other) = rules.requires.iter().find(|other| siblings.get(other).is_null()) {
        return Err(Problem::new(
            "Missing attribute",
            format!("`{name}` needs `{other}`. Set it too."),
        ));
    }
    let is_blank = matches!(data, Data::String(text) if text.trim().is_empty());
    if rules.non_empty && (is_blank || data.is_empty()) {
        let advice =
            if attribute.required { "Give it a value" } else { "Give it a value, or leave it out" };
        return Err(Problem::invalid(format!("`{name}` cannot be empty. {advice}.")));
    }
    check(&attribute.shape, rules, data)
}

fn check(shape: &Shape, rules: &Rules, data: &Data) -> Result<()> {
    if !data.is_set() {
        return Ok(());
    }
    let check_element = |element: &Shape, data: &Data| match data {
        Data::Null => Err(Problem::invalid(
            "An element cannot be null. `compact` removes null strings from a list.",
        )),
        _ => check(element, rules, data),
    };
    match shape {
        Shape::Leaf(leaf) => check_leaf(rules, data).and_then(|()| (leaf.parse)(data)),
        Shape::Set(element) => Problem::all(data.elements().iter().filter_map(|data| {
            // The protocol has no way to point inside a set.
            check_element(element, data).err().map(Problem::detached)
        })),
        Shape::List(element) => {
            Problem::all((0_i64..).zip(data.elements()).filter_map(|(index, data)| {
                check_element(element, data)
                    .err()
                    .map(|problem| problem.at(AttributePath::root().index(index)))
            }))
        }
        Shape::Map(element) => Problem::all(data.entries().filter_map(|(key, data)| {
            let key_verdict = rules.keys.iter().try_for_each(|rule| rule(key));
            let verdict = key_verdict.map_err(|reason| Problem::new("Invalid key", reason));
            let problem = verdict.and_then(|()| check(element, rules, data)).err()?;
            Some(problem.at(AttributePath::root().key(key.clone())))
        })),
        Shape::Object(attributes) => {
            validate(attributes, data)?;
            rules
                .object
                .as_ref()
                .map_or(Ok(()), |rule| rule(&with_defaults(attributes, data.clone())))
        }
    }
}

fn check_leaf(rules: &Rules, data: &Data) -> Result<()> {
    match (data, &rules.range) {
        (Data::String(text), _) => {
            rules.text.iter().try_for_each(|rule| rule(text)).map_err(Problem::invalid)
        }
        (Data::Number(number), Some(range)) => {
            let (least, most) = (*range.start(), *range.end());
            if (Decimal::from(least)..=Decimal::from(most)).contains(number) {
                return Ok(());
            }
            Err(Problem::invalid(format!("Give a number from {least} to {most}, not {number}.")))
        }
        _ => Ok(()),
    }
}
