//! The type of an attribute.

use tf_provider::schema::AttributeType;

use crate::{Attribute, AttributeValue, Data, Result};

/// A Terraform type, with what is needed to check and compare its values.
#[derive(Clone)]
pub enum Shape {
    /// A string, number or boolean.
    Leaf(Leaf),
    /// Elements in order.
    List(Box<Shape>),
    /// Elements in no order.
    Set(Box<Shape>),
    /// Elements by a key of the user's.
    Map(Box<Shape>),
    /// Declared attributes.
    Object(Vec<Attribute>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Primitive {
    String,
    Number,
    Bool,
}

#[derive(Clone)]
pub struct Leaf {
    pub(crate) primitive: Primitive,
    pub(crate) parse: fn(&Data) -> Result<()>,
    pub(crate) same: fn(&Data, &Data) -> bool,
    pub(crate) choices: &'static [&'static str],
    pub(crate) secret: bool,
}

impl Leaf {
    fn of<T: AttributeValue + PartialEq>(primitive: Primitive) -> Self {
        Self {
            primitive,
            parse: |data| T::decode(data).map(drop),
            same: |left, right| matches!((T::decode(left), T::decode(right)), (Ok(left), Ok(right)) if left == right),
            choices: &[],
            secret: false,
        }
    }
}

impl Shape {
    pub(crate) fn leaf<T: AttributeValue + PartialEq>(primitive: Primitive) -> Self {
        Self::Leaf(Leaf::of::<T>(primitive))
    }

    pub(crate) fn secret<T: AttributeValue + PartialEq>() -> Self {
        Self::Leaf(Leaf { secret: true, ..Leaf::of::<T>(Primitive::String) })
    }

    /// A number that is valid when it decodes to a `T`, and compared as a `T`.
    pub fn number<T: AttributeValue + PartialEq>() -> Self {
        Self::leaf::<T>(Primitive::Number)
    }

    #[doc(hidden)]
    pub fn choice<T: AttributeValue + PartialEq>(choices: &'static [&'static str]) -> Self {
        Self::Leaf(Leaf { choices, ..Leaf::of::<T>(Primitive::String) })
    }

    /// The leaf or object inside any collections.
    pub(crate) fn innermost(&self) -> &Self {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => element.innermost(),
            other => other,
        }
    }

    /// The attributes of the objects that it holds, if it holds any.
    pub(crate) fn nested(&self) -> Option<&[Attribute]> {
        if let Self::Object(attributes) = self.innermost() { Some(attributes) } else { None }
    }

    /// The plain type, without descriptions.
    pub(crate) fn descriptor(&self) -> AttributeType {
        match self {
            Self::Leaf(Leaf { primitive: Primitive::String, .. }) => AttributeType::String,
            Self::Leaf(Leaf { primitive: Primitive::Number, .. }) => AttributeType::Number,
            Self::Leaf(Leaf { primitive: Primitive::Bool, .. }) => AttributeType::Bool,
            Self::List(element) => AttributeType::List(Box::new(element.descriptor())),
            Self::Set(element) => AttributeType::Set(Box::new(element.descriptor())),
            Self::Map(element) => AttributeType::Map(Box::new(element.descriptor())),
            Self::Object(attributes) => AttributeType::Object(
                attributes
                    .iter()
                    .map(|attribute| (attribute.name.to_owned(), attribute.shape.descriptor()))
                    .collect(),
            ),
        }
    }
}
