//! Options, lists, sets and maps as attribute types.

use std::collections::{BTreeMap, BTreeSet};

use tf_provider::AttributePath;

use crate::schema::WhenNull;
use crate::{AttributeValue, Data, Result, Shape};

impl<T: AttributeValue> AttributeValue for Option<T> {
    const WHEN_NULL: WhenNull = WhenNull::Absent;

    fn shape() -> Shape {
        T::shape()
    }

    fn decode(data: &Data) -> Result<Self> {
        (!data.is_null()).then(|| T::decode(data)).transpose()
    }

    fn encode(&self) -> Data {
        self.as_ref().map_or(Data::Null, T::encode)
    }
}

impl<T: AttributeValue> AttributeValue for Vec<T> {
    const WHEN_NULL: WhenNull = WhenNull::Empty;

    fn shape() -> Shape {
        Shape::List(Box::new(T::shape()))
    }

    fn decode(data: &Data) -> Result<Self> {
        if !matches!(data, Data::List(_) | Data::Null) {
            return Err(data.is_not("a list"));
        }
        let element = |(index, data)| {
            T::decode(data).map_err(|problem| problem.at(AttributePath::root().index(index)))
        };
        (0_i64..).zip(data.elements()).map(element).collect()
    }

    fn encode(&self) -> Data {
        Data::List(self.iter().map(T::encode).collect())
    }
}

impl<T: AttributeValue + Ord> AttributeValue for BTreeSet<T> {
    const WHEN_NULL: WhenNull = WhenNull::Empty;

    fn shape() -> Shape {
        Shape::Set(Box::new(T::shape()))
    }

    fn decode(data: &Data) -> Result<Self> {
        Vec::decode(data).map(Self::from_iter)
    }

    fn encode(&self) -> Data {
        Data::List(self.iter().map(T::encode).collect())
    }
}

/// An entry whose value is null is left out, as `key = var.on ? "x" : null` means it to be.
impl<T: AttributeValue> AttributeValue for BTreeMap<String, T> {
    const WHEN_NULL: WhenNull = WhenNull::Empty;

    fn shape() -> Shape {
        Shape::Map(Box::new(T::shape()))
    }

    fn decode(data: &Data) -> Result<Self> {
        if !matches!(data, Data::Map(_) | Data::Null) {
            return Err(data.is_not("a map"));
        }
        let entry = |(key, data): (&String, &Data)| match T::decode(data) {
            Ok(value) => Ok((key.clone(), value)),
            Err(problem) => Err(problem.at(AttributePath::root().key(key.clone()))),
        };
        data.entries().filter(|(_, data)| !data.is_null()).map(entry).collect()
    }

    fn encode(&self) -> Data {
        Data::Map(self.iter().map(|(key, value)| (key.clone(), value.encode())).collect())
    }
}
