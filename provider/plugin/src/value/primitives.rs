//! Strings, booleans and numbers as attribute types.
//!
//! Null reads as the zero value. The CLI never sends it for a required attribute, so this only serves
//! [`Attributes::blank`](crate::Attributes::blank) and state that is older than a computed attribute.

use crate::schema::Primitive;
use crate::{AttributeValue, Data, Decimal, Problem, Result, Shape};

macro_rules! primitive {
    ($type:ty, $variant:ident, $expected:literal) => {
        impl AttributeValue for $type {
            fn shape() -> Shape {
                Shape::leaf::<Self>(Primitive::$variant)
            }

            fn decode(data: &Data) -> Result<Self> {
                match data {
                    Data::$variant(value) => Ok(value.to_owned()),
                    Data::Null => Ok(Self::default()),
                    other => Err(other.is_not($expected)),
                }
            }

            fn encode(&self) -> Data {
                Data::$variant(self.to_owned())
            }
        }
    };
}

primitive!(String, String, "a string");
primitive!(bool, Bool, "a boolean");
primitive!(Decimal, Number, "a number");

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl AttributeValue for $type {
            fn shape() -> Shape {
                Shape::leaf::<Self>(Primitive::Number)
            }

            fn decode(data: &Data) -> Result<Self> {
                let number = Decimal::decode(data)?;
                number.to_integer().ok_or_else(|| {
                    Problem::invalid(format!("Give a whole number from {} to {}, not {number}.", Self::MIN, Self::MAX))
                })
            }

            fn encode(&self) -> Data {
                Data::Number((*self).into())
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, i32, i64);
