//! The part of a plan that follows from the declarations.

use tf_provider::AttributePath;

use super::meaning::same_attribute;
use super::tree::{map_attributes, map_objects, rewrite};
use crate::{Attribute, Data, Shape};

/// The planned state if nothing computed were to change.
///
/// It starts from the configuration, not from the CLI's proposal, which carries stale values. The CLI lets
/// a plan keep an attribute's prior spelling only as a whole, and only when neither side is null.
pub(crate) fn propose(attributes: &[Attribute], config: Data, prior: &Data) -> Data {
    map_attributes(attributes, config, prior, |attribute, config, prior| {
        let is_one_value =
            attribute.shape.nested().is_none() || matches!(attribute.shape, Shape::Set(_));
        if attribute.write_only {
            Data::Null
        } else if attribute.computed
            || (is_one_value
                && config.is_set()
                && prior.is_set()
                && same_attribute(attribute, &config, prior))
        {
            prior.clone()
        } else {
            map_objects(&attribute.shape, config, prior, &mut propose)
        }
    })
}

/// Makes unknown whatever a create or update may compute anew.
pub(crate) fn forget_computed(attributes: &[Attribute], planned: Data) -> Data {
    rewrite(attributes, planned, &Data::Null, &|attribute, data, _| {
        let keeps = attribute.stable && !data.is_null();
        attribute.computed.then(|| if keeps { data.clone() } else { Data::Unknown })
    })
}

/// The attributes whose change replaces the object.
pub(crate) fn replacements(
    attributes: &[Attribute],
    planned: &Data,
    prior: &Data,
) -> Vec<AttributePath> {
    let replaces = |attribute: &&Attribute| {
        forces(attribute, planned.get(attribute.name), prior.get(attribute.name))
    };
    attributes.iter().filter(replaces).map(Attribute::path).collect()
}

fn forces(attribute: &Attribute, planned: &Data, prior: &Data) -> bool {
    if attribute.forces_replacement {
        return !same_attribute(attribute, planned, prior);
    }
    forces_within(&attribute.shape, planned, prior)
}

fn forces_within(shape: &Shape, planned: &Data, prior: &Data) -> bool {
    // An object that comes or goes is a change of its own, which its attribute's declaration decides.
    if planned.is_null() || prior.is_null() {
        return false;
    }
    match shape {
        Shape::Object(nested) => !replacements(nested, planned, prior).is_empty(),
        Shape::Map(element) => {
            prior.entries().any(|(key, prior)| forces_within(element, planned.get(key), prior))
        }
        Shape::List(element) => planned
            .elements()
            .iter()
            .zip(prior.elements())
            .any(|(planned, prior)| forces_within(element, planned, prior)),
        Shape::Leaf(_) | Shape::Set(_) => false,
    }
}
