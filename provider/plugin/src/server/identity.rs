//! Resource identity: the attributes that name an object, which the CLI keeps beside its state.

use super::{proto, schema, wire};
use crate::lifecycle::ResourceType;
use crate::schema::WhenNull;
use crate::{Attribute, Data};

pub fn attributes(resource: &dyn ResourceType) -> Vec<Attribute> {
    let declared = |name: &&str| {
        resource.attributes().iter().find(|attribute| attribute.name == *name).cloned()
    };
    resource.identity().iter().filter_map(declared).collect()
}

pub fn schema(resource: &dyn ResourceType) -> proto::IdentitySchema {
    let describe = |attribute: Attribute| proto::IdentityAttribute {
        name: attribute.name.to_owned(),
        r#type: schema::plain_type(&attribute.shape),
        required_for_import: attribute.when_null == WhenNull::Refused,
        optional_for_import: attribute.when_null != WhenNull::Refused,
        description: attribute.read_only().documentation(),
    };
    proto::IdentitySchema { attributes: attributes(resource).into_iter().map(describe).collect() }
}

/// The identity within a state, once it is known.
pub fn of(resource: &dyn ResourceType, state: &Data) -> Option<proto::Identity> {
    let is_known =
        state.is_set() && resource.identity().iter().all(|name| state.get(name).is_known());
    is_known.then(|| proto::Identity { value: wire::value(&attributes(resource), state) })
}

/// The import id that stands for the identity within a state.
pub fn import_id(resource: &dyn ResourceType, state: &Data) -> String {
    let part = |name: &&str| match state.get(name) {
        Data::String(text) => Some(text.clone()),
        Data::Number(number) => Some(number.to_string()),
        _ => None,
    };
    resource.identity().iter().filter_map(part).collect::<Vec<_>>().join("/")
}
