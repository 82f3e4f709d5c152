//! Comparing values by meaning, and keeping the user's spelling where the meaning is theirs.

use std::collections::BTreeSet;

use tf_provider::AttributePath;

use super::WhenNull;
use super::tree::{map_attributes, map_objects};
use crate::{Attribute, Attributes, Data, Problem, Shape};

/// Whether two values of an attribute certainly mean the same.
pub(crate) fn same_attribute(attribute: &Attribute, left: &Data, right: &Data) -> bool {
    let both_empty = attribute.when_null == WhenNull::Empty && left.is_empty() && right.is_empty();
    both_empty
        || same(&attribute.shape, left, right)
        || by_key_meaning(attribute, left)
            .zip(by_key_meaning(attribute, right))
            .is_some_and(|(left, right)| same(&attribute.shape, &left, &right))
}

/// A map with its keys in one spelling, if the attribute has several.
fn by_key_meaning(attribute: &Attribute, map: &Data) -> Option<Data> {
    let meaning = attribute.key_meaning.filter(|_| map.is_set())?;
    let entries = map.entries().filter(|(_, value)| !value.is_null());
    Some(Data::Map(entries.map(|(key, value)| (meaning(key).to_owned(), value.clone())).collect()))
}

fn same(shape: &Shape, left: &Data, right: &Data) -> bool {
    if !left.is_set() || !right.is_set() {
        return left.is_null() && right.is_null();
    }
    match shape {
        Shape::Leaf(leaf) => left == right || (leaf.same)(left, right),
        Shape::List(element) => {
            let (left, right) = (left.elements(), right.elements());
            left.len() == right.len()
                && left.iter().zip(right).all(|(left, right)| same(element, left, right))
        }
        Shape::Set(element) => {
            let covers = |all: &Data, some: &Data| {
                some.elements()
                    .iter()
                    .all(|one| all.elements().iter().any(|other| same(element, one, other)))
            };
            (left == right && left.is_known()) || (covers(left, right) && covers(right, left))
        }
        Shape::Map(element) => left
            .entries()
            .chain(right.entries())
            .all(|(key, _)| same(element, left.get(key), right.get(key))),
        Shape::Object(attributes) => attributes.iter().all(|attribute| {
            same_attribute(attribute, left.get(attribute.name), right.get(attribute.name))
        }),
    }
}

/// Where two objects differ in what a user configures, down to the nested attribute or map entry.
pub fn differences<T: Attributes>(left: &T, right: &T) -> Vec<AttributePath> {
    fn collect(
        shape: &Shape,
        left: &Data,
        right: &Data,
        path: AttributePath,
        found: &mut Vec<AttributePath>,
    ) {
        match shape {
            Shape::Object(attributes) if left.is_set() && right.is_set() => {
                for attribute in attributes.iter().filter(|attribute| !attribute.computed) {
                    let (left, right) = (left.get(attribute.name), right.get(attribute.name));
                    if !same_attribute(attribute, left, right) {
                        collect(
                            &attribute.shape,
                            left,
                            right,
                            path.clone().attribute(attribute.name),
                            found,
                        );
                    }
                }
            }
            Shape::Map(element) => {
                let keys: BTreeSet<_> =
                    left.entries().chain(right.entries()).map(|(key, _)| key).collect();
                for key in
                    keys.into_iter().filter(|key| !same(element, left.get(key), right.get(key)))
                {
                    collect(
                        element,
                        left.get(key),
                        right.get(key),
                        path.clone().key(key.clone()),
                        found,
                    );
                }
            }
            _ => found.push(path),
        }
    }

    let mut found = Vec::new();
    collect(&T::shape(), &left.encode(), &right.encode(), AttributePath::root(), &mut found);
    found
}

/// A freshly read object, spelled as `prior` wherever the two mean the same.
pub(crate) fn keep_spelling(attributes: &[Attribute], live: Data, prior: &Data) -> Data {
    map_attributes(attributes, live, prior, |attribute, live, prior| {
        if attribute.write_only {
            Data::Null
        } else if attribute.computed {
            live
        } else if same_attribute(attribute, &live, prior) {
            prior.clone()
        } else if attribute.when_null == WhenNull::Empty && live.is_empty() && !attribute.required {
            Data::Null
        } else {
            respell(&attribute.shape, live, prior)
        }
    })
}

fn respell(shape: &Shape, live: Data, prior: &Data) -> Data {
    match (shape, live) {
        (Shape::Map(element), Data::Map(mut entries)) if element.nested().is_none() => {
            for (key, prior) in prior.entries() {
                if same(element, entries.get(key).unwrap_or(&Data::Null), prior) {
                    entries.insert(key.clone(), prior.clone());
                }
            }
            Data::Map(entries)
        }
        (_, live) => map_objects(shape, live, prior, &mut keep_spelling),
    }
}

/// The state after an apply: what was planned, with the unknowns filled in from the result.
///
/// The CLI accepts nothing else, so a declared value that came back with another meaning is noted in
/// `altered`, and the next refresh shows it as drift.
pub(crate) fn keep_planned(
    attributes: &[Attribute],
    planned: Data,
    result: &Data,
    altered: &mut Vec<Problem>,
) -> Data {
    map_attributes(attributes, planned, result, |attribute, planned, result| {
        let lines_up = match attribute.shape {
            Shape::List(_) => planned.elements().len() == result.elements().len(),
            Shape::Map(_) => planned.entries().count() == result.entries().count(),
            Shape::Set(_) => false,
            Shape::Leaf(_) | Shape::Object(_) => true,
        };
        let comparable = result.is_set() && planned.is_set() && lines_up;
        if matches!(planned, Data::Unknown) {
            return result.clone();
        }
        if attribute.write_only || same_attribute(attribute, &planned, result) {
            return planned;
        }
        let mut inner = Vec::new();
        let state =
            map_objects(&attribute.shape, planned, result, &mut |nested, planned, result| {
                keep_planned(nested, planned, result, &mut inner)
            });
        match &attribute.shape {
            Shape::Object(_) if comparable => {
                altered.extend(inner.into_iter().map(|problem| problem.at(attribute.path())));
            }
            _ if comparable && attribute.shape.nested().is_some() && inner.is_empty() => {}
            _ if attribute.computed => {}
            _ => altered.push(stored_differently(attribute, &state, result)),
        }
        state
    })
}

fn stored_differently(attribute: &Attribute, planned: &Data, result: &Data) -> Problem {
    let name = attribute.name;
    let found = if attribute.sensitive || attribute.shape.nested().is_some() {
        format!("`{name}` was stored with another value than the configuration gives.")
    } else {
        format!("`{name}` was set to {planned}, but is stored as {result}.")
    };
    Problem::new(
        "The server changed a declared value",
        format!(
            "{found} Every plan will show the difference until the configuration or the \
            server's policy changes."
        ),
    )
    .at(AttributePath::new(name))
}
