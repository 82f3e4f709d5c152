//! Attribute declarations, and everything that follows from them alone.

mod attribute;
mod meaning;
mod planning;
mod shape;
#[cfg(test)]
mod tests;
mod tree;
mod validation;

pub use attribute::Attribute;
pub use meaning::differences;
pub(crate) use meaning::{keep_planned, keep_spelling, same_attribute};
pub(crate) use planning::{forget_computed, propose, replacements};
pub(crate) use shape::Primitive;
pub use shape::Shape;
pub(crate) use tree::{secrets, with_defaults, with_write_only, without_write_only};
pub(crate) use validation::{refuse_write_only, validate};

use crate::{Data, Problem, Result};

/// A type that an attribute can have.
pub trait AttributeValue: Clone + Send + Sync + 'static {
    /// What leaving such an attribute out means.
    const WHEN_NULL: WhenNull = WhenNull::Refused;

    /// Its Terraform type.
    fn shape() -> Shape;

    /// Reads a value, all of which must be known.
    fn decode(data: &Data) -> Result<Self>;

    /// Writes the value in its canonical spelling.
    fn encode(&self) -> Data;
}

/// What leaving an attribute out means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WhenNull {
    /// It is required.
    Refused,
    /// It has no value, which differs from every value.
    Absent,
    /// The same as an empty collection.
    Empty,
}

/// An object with declared attributes. Derive it; the crate's documentation shows how.
pub trait Attributes: AttributeValue {
    /// The struct's doc comment, which describes a resource or data source to its users.
    const DOCUMENTATION: &'static str;

    /// The declarations.
    fn attributes() -> Vec<Attribute>;

    /// An object with nothing but defaults, for import to fill in.
    /// Fails if a required attribute's type has no zero value, as [`Parsed`](crate::Parsed) has none.
    fn blank() -> Result<Self> {
        let defaults = with_defaults(&Self::attributes(), Data::Map(Default::default()));
        Self::decode(&defaults).map_err(|problem| {
            Problem::bug(format!(
                "`{}::blank()` met a required attribute whose type has no zero value. Give it a \
                 default, or build the struct field by field. {problem}",
                std::any::type_name::<Self>()
            ))
        })
    }
}
