//! The Terraform plugin protocol, and the plan and diff logic that all resources share.
//!
//! A resource is a struct that derives [`Attributes`] and implements [`Resource`]. Each field is declared
//! once, and the schema, the validation, the plan and the docs follow from that declaration:
//!
//! ```
//! use std::collections::BTreeMap;
//! use gpufleet_plugin::Attributes;
//!
//! /// A bucket of objects.
//! #[derive(Clone, Attributes)]
//! struct Bucket {
//!     /// A plain type is required.
//!     #[attribute(forces_replacement)]
//!     name: String,
//!     /// An `Option` may be left out.
//!     #[attribute(range = 1..=100)]
//!     size: Option<u32>,
//!     /// So may a collection, and then it is empty.
//!     tags: BTreeMap<String, String>,
//!     /// So may anything with a default.
//!     #[attribute(default = true)]
//!     versioned: bool,
//!     /// Set by the provider, and known on update.
//!     #[attribute(computed, stable)]
//!     id: String,
//! }
//! ```
//!
//! The options of `#[attribute(..)]` are the methods of [`Attribute`], and `flatten`, which takes in the
//! attributes of another struct, `without = FIELD` if need be. A field with `skip` is no attribute:
//! it starts each call as its default. The derive also makes a typed [`Field`] for each, such as `Bucket::SIZE`.
//!
//! Create, read, update and delete get plain values. Code that runs while values may still be unknown
//! gets a [`Draft`], which only hands out the known ones.

extern crate self as gpufleet_plugin;

mod command_line;
mod configuration;
mod context;
mod draft;
mod field;
#[cfg(test)]
mod fuzz;
mod import_id;
mod lifecycle;
mod memory;
mod plan;
mod problem;
mod provider;
mod refresh;
mod resource;
mod schema;
mod server;
mod session;
mod subcommand;
pub mod text;
mod unknown_keys;
mod value;

pub use gpufleet_plugin_derive::{Attributes, Choice};
pub use tf_provider::AttributePath;
pub use tf_provider::value::Value;

pub use configuration::{
    Body, Expression, configuration_of, configuration_of_settings, from_configuration,
    plan_creation,
};
pub use context::{Context, Progress};
pub use draft::Draft;
pub use field::Field;
pub use import_id::split_import_id;
pub use plan::Plan;
pub use problem::{Problem, Result, WrongServer, not_one_of};
pub use provider::Provider;
pub use refresh::{Refreshed, Stored};
pub use resource::{DataSource, Listed, Resource, Service};
pub use schema::{Attribute, AttributeValue, Attributes, Shape, differences};
pub use server::{launched_by_cli, serve, serve_for_debugging};
pub use value::{Data, Decimal, Json, Parsed, Secret, format_duration};
