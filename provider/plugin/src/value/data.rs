//! The untyped form of a Terraform value.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use crate::{Decimal, Problem, Result};

/// A value of any type. Resources meet it only in state upgrades and in types of their own.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Data {
    /// Left out.
    #[default]
    Null,
    /// Not known until apply.
    Unknown,
    /// A boolean.
    Bool(bool),
    /// An exact number.
    Number(Decimal),
    /// A string.
    String(String),
    /// A list or a set.
    List(Vec<Data>),
    /// A map or an object. Most attributes of an object are null, and those need no entry.
    Map(BTreeMap<String, Data>),
}

impl Data {
    /// An entry of a map or object. Everything inside an unknown is unknown; anything else missing is null.
    pub fn get(&self, key: &str) -> &Self {
        match self {
            Self::Map(entries) => entries.get(key).unwrap_or(&Self::Null),
            Self::Unknown => &Self::Unknown,
            _ => &Self::Null,
        }
    }

    /// Sets an entry of a map or object. Null removes it.
    pub fn set(&mut self, key: &str, value: Self) {
        let Self::Map(entries) = self else { return };
        match value {
            Self::Null => entries.remove(key),
            value => entries.insert(key.to_owned(), value),
        };
    }

    /// Takes in the entries of another map or object.
    pub fn extend(&mut self, other: Self) {
        if let (Self::Map(entries), Self::Map(more)) = (self, other) {
            entries.extend(more);
        }
    }

    /// The elements of a list or set.
    pub fn elements(&self) -> &[Self] {
        match self {
            Self::List(elements) => elements,
            _ => &[],
        }
    }

    /// The entries of a map or object.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        let entries = if let Self::Map(entries) = self { Some(entries) } else { None };
        entries.into_iter().flatten()
    }

    /// The values in a collection or an object.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        self.elements().iter().chain(self.entries().map(|(_, value)| value))
    }

    /// Whether it is left out.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// Whether it is neither null nor unknown.
    pub fn is_set(&self) -> bool {
        !matches!(self, Self::Null | Self::Unknown)
    }

    /// Whether it is null, or a collection that holds nothing.
    pub fn is_empty(&self) -> bool {
        match self {
            Self::List(elements) => elements.is_empty(),
            Self::Map(entries) => entries.values().all(Self::is_null),
            other => other.is_null(),
        }
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        match self {
            Self::List(elements) => elements.iter().all(Self::is_known),
            Self::Map(entries) => entries.values().all(Self::is_known),
            other => !matches!(other, Self::Unknown),
        }
    }

    /// Parses a string, with the parser's own words as the error.
    pub fn parse<T: FromStr<Err: fmt::Display>>(&self) -> Result<T> {
        match self {
            Self::String(text) => text.parse().map_err(Problem::invalid),
            other => Err(other.is_not("a string")),
        }
    }

    pub(crate) fn is_not(&self, expected: &str) -> Problem {
        let found = match self {
            Self::Null => "null",
            Self::Unknown => "a value that is not known yet",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        };
        Problem::invalid(format!("Expected {expected}, but got {found}."))
    }
}

/// Writes the value on one line, much as HCL would.
impl fmt::Display for Data {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => formatter.write_str("null"),
            Self::Unknown => formatter.write_str("(known after apply)"),
            Self::Bool(value) => value.fmt(formatter),
            Self::Number(value) => value.fmt(formatter),
            Self::String(text) => write!(formatter, "{text:?}"),
            Self::List(elements) => {
                let elements: Vec<_> = elements.iter().map(Self::to_string).collect();
                write!(formatter, "[{}]", elements.join(", "))
            }
            Self::Map(entries) => {
                let set = entries.iter().filter(|(_, value)| !value.is_null());
                let entries: Vec<_> =
                    set.map(|(key, value)| format!("{key:?} = {value}")).collect();
                write!(formatter, "{{{}}}", entries.join(", "))
            }
        }
    }
}
