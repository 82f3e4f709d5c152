//! Drives typed resources and data sources with untyped values. What every resource would otherwise
//! repeat happens here: defaults, timeouts, partial state, the user's spelling and write-only values.

mod data_source;
mod resource;
#[cfg(test)]
mod tests;
mod timeouts;

pub(crate) use data_source::{DataSourceType, Query};
pub(crate) use resource::{Lifecycle, Lister, Planned, ResourceType};
