//! Typed names of attributes.

use std::marker::PhantomData;

use tf_provider::AttributePath;

use crate::{AttributeValue, Data, Result};

/// Names an attribute of type `T`. `#[derive(Attributes)]` makes one for each field, such as `Bucket::SIZE`.
#[derive(Debug)]
pub struct Field<T> {
    name: &'static str,
    value: PhantomData<fn() -> T>,
}

impl<T> Field<T> {
    #[doc(hidden)]
    pub const fn new(name: &'static str) -> Self {
        Self { name, value: PhantomData }
    }

    /// The name that a configuration uses.
    pub const fn name(self) -> &'static str {
        self.name
    }

    /// The path of an attribute of this object.
    pub fn child<U>(self, field: Field<U>) -> AttributePath {
        AttributePath::new(self.name).attribute(field.name)
    }

    /// The path of an entry of this map.
    pub fn key(self, key: &str) -> AttributePath {
        AttributePath::new(self.name).key(key.to_owned())
    }

    /// The path of an element of this list.
    pub fn index(self, index: usize) -> AttributePath {
        AttributePath::new(self.name).index(i64::try_from(index).unwrap_or(i64::MAX))
    }
}

impl<T: AttributeValue> Field<T> {
    #[doc(hidden)]
    pub fn decode(self, object: &Data) -> Result<T> {
        T::decode(object.get(self.name)).map_err(|problem| problem.at(self))
    }

    #[doc(hidden)]
    pub fn decode_computed(self, object: &Data) -> Result<T>
    where
        T: Default,
    {
        match object.get(self.name) {
            Data::Null | Data::Unknown => Ok(T::default()),
            _ => self.decode(object),
        }
    }
}

impl<T> Clone for Field<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Field<T> {}

impl<T> From<Field<T>> for AttributePath {
    fn from(field: Field<T>) -> Self {
        Self::new(field.name)
    }
}
