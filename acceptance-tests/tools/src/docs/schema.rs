//! The parts of `providers schema -json` that the pages show.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

pub type Attributes = BTreeMap<String, Attribute>;
pub type Types = BTreeMap<String, Schema>;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ProviderSchema {
    pub provider: Schema,
    pub resource_schemas: Types,
    pub data_source_schemas: Types,
    pub ephemeral_resource_schemas: Types,
    pub list_resource_schemas: Types,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Schema {
    pub block: Block,
}

/// The provider nests attributes, never blocks.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block {
    pub description: String,
    pub attributes: Attributes,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Attribute {
    /// Such as `"string"` or `["map", "number"]`. Null if it has a nested type.
    pub r#type: Value,
    pub nested_type: Option<Nested>,
    pub description: String,
    pub required: bool,
    pub optional: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Nested {
    pub attributes: Attributes,
    pub nesting_mode: String,
}
