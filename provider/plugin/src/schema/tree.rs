//! Walks over every object nested in a value.

use std::collections::BTreeMap;

use tf_provider::AttributePath;

use crate::{Attribute, Data, Shape};

/// Rebuilds each object that `data` holds, beside the object at the same place in `other`.
/// An element of a set has no place, so its counterpart is null.
pub(super) fn map_objects(
    shape: &Shape,
    data: Data,
    other: &Data,
    visit: &mut dyn FnMut(&[Attribute], Data, &Data) -> Data,
) -> Data {
    if shape.nested().is_none() {
        return data;
    }
    match (shape, data) {
        (Shape::Object(attributes), object @ Data::Map(_)) => visit(attributes, object, other),
        (Shape::List(element) | Shape::Set(element), Data::List(elements)) => {
            let others = if matches!(shape, Shape::List(_)) { other.elements() } else { &[] };
            let others = others.iter().chain(std::iter::repeat(&Data::Null));
            let pairs = elements.into_iter().zip(others);
            Data::List(
                pairs.map(|(data, other)| map_objects(element, data, other, visit)).collect(),
            )
        }
        (Shape::Map(element), Data::Map(entries)) => {
            let entry = |(key, data): (String, Data)| {
                let data = map_objects(element, data, other.get(&key), visit);
                (key, data)
            };
            Data::Map(entries.into_iter().map(entry).collect())
        }
        (_, data) => data,
    }
}

/// Rebuilds an object with only the declared attributes, each from its own value and `other`'s.
pub(super) fn map_attributes(
    attributes: &[Attribute],
    object: Data,
    other: &Data,
    mut rebuild: impl FnMut(&Attribute, Data, &Data) -> Data,
) -> Data {
    let Data::Map(mut entries) = object else { return object };
    let mut rebuilt = Data::Map(BTreeMap::new());
    for attribute in attributes {
        let data = entries.remove(attribute.name).unwrap_or_default();
        rebuilt.set(attribute.name, rebuild(attribute, data, other.get(attribute.name)));
    }
    rebuilt
}

/// Replaces the attributes, at any depth, for which `replace` has a value.
pub(super) fn rewrite(
    attributes: &[Attribute],
    object: Data,
    other: &Data,
    replace: &dyn Fn(&Attribute, &Data, &Data) -> Option<Data>,
) -> Data {
    map_attributes(attributes, object, other, |attribute, data, other| {
        replace(attribute, &data, other).unwrap_or_else(|| {
            map_objects(&attribute.shape, data, other, &mut |nested, data, other| {
                rewrite(nested, data, other, replace)
            })
        })
    })
}

/// Calls `visit` for every attribute that is not null, at any depth, with its path.
pub(super) fn walk(
    attributes: &[Attribute],
    object: &Data,
    visit: &mut dyn FnMut(&Attribute, &Data, &AttributePath),
) {
    fn inside(
        shape: &Shape,
        data: &Data,
        path: AttributePath,
        visit: &mut dyn FnMut(&Attribute, &Data, &AttributePath),
    ) {
        match shape {
            Shape::Leaf(_) => {}
            Shape::Object(attributes) => within(attributes, data, &path, visit),
            Shape::Set(element) => {
                data.elements().iter().for_each(|data| inside(element, data, path.clone(), visit))
            }
            Shape::List(element) => (0_i64..)
                .zip(data.elements())
                .for_each(|(index, data)| inside(element, data, path.clone().index(index), visit)),
            Shape::Map(element) => {
                data.entries().for_each(|(key, data)| {
                    inside(element, data, path.clone().key(key.clone()), visit)
                });
            }
        }
    }

    fn within(
        attributes: &[Attribute],
        object: &Data,
        path: &AttributePath,
        visit: &mut dyn FnMut(&Attribute, &Data, &AttributePath),
    ) {
        for attribute in attributes
            .iter()
            .filter(|attribute| object.is_set() && !object.get(attribute.name).is_null())
        {
            let (data, path) = (object.get(attribute.name), path.clone().attribute(attribute.name));
            visit(attribute, data, &path);
            if attribute.shape.nested().is_some() {
                inside(&attribute.shape, data, path, visit);
            }
        }
    }

    within(attributes, object, &AttributePath::root(), visit);
}

/// Fills in defaults, and drops what is not declared.
pub(crate) fn with_defaults(attributes: &[Attribute], object: Data) -> Data {
    rewrite(attributes, object, &Data::Null, &|attribute, data, _| {
        attribute.default.clone().filter(|_| data.is_null())
    })
}

/// Adds the configuration's write-only values, which a plan never holds.
pub(crate) fn with_write_only(attributes: &[Attribute], object: Data, config: &Data) -> Data {
    rewrite(attributes, object, config, &|attribute, _, configured| {
        attribute.write_only.then(|| configured.clone())
    })
}

pub(crate) fn without_write_only(attributes: &[Attribute], object: Data) -> Data {
    with_write_only(attributes, object, &Data::Null)
}

/// Every string in a sensitive attribute. Each call asks this of each value, so it makes no paths as [`walk`] does.
pub(crate) fn secrets(attributes: &[Attribute], object: &Data) -> Vec<String> {
    fn strings(data: &Data, found: &mut Vec<String>) {
        if let Data::String(text) = data {
            found.push(text.clone());
        }
        data.children().for_each(|data| strings(data, found));
    }

    fn inside(shape: &Shape, data: &Data, found: &mut Vec<String>) {
        match shape {
            Shape::Leaf(_) => {}
            Shape::Object(attributes) => within(attributes, data, found),
            Shape::List(element) | Shape::Set(element) | Shape::Map(element) => {
                data.children().for_each(|data| inside(element, data, found));
            }
        }
    }

    fn within(attributes: &[Attribute], object: &Data, found: &mut Vec<String>) {
        for attribute in attributes.iter().filter(|_| object.is_set()) {
            if attribute.sensitive {
                strings(object.get(attribute.name), found);
            } else if attribute.shape.nested().is_some() {
                inside(&attribute.shape, object.get(attribute.name), found);
            }
        }
    }

    let mut found = Vec::new();
    within(attributes, object, &mut found);
    found
}
