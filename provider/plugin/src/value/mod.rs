//! Values: the untyped tree that the CLI sends, its encodings, and the types that attributes can have.

mod collections;
mod data;
mod decimal;
pub(crate) mod json;
pub(crate) mod msgpack;
mod primitives;
#[cfg(test)]
mod tests;
mod text;

pub use data::Data;
pub use decimal::Decimal;
pub use text::{Json, Parsed, Secret, format_duration};

/// How deeply a value may nest: far more than any schema does, and far less than the stack allows.
const DEEPEST: usize = 64;
