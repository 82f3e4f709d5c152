//! Values: the untyped tree that the CLI sends, its encodings, and the types that attributes can have.

mod collections;
mod data;
mod decimal;
pub(crate) mod json;
pub(crate) mod msgpack;
mod primitives;
mod text;

pub use data::Data;
pub use decimal::Decimal;
pub use text::{Json, Parsed, Secret, format_duration};
