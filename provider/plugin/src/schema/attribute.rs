//! The declaration of one attribute.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tf_provider::AttributePath;

use super::WhenNull;
use crate::{AttributeValue, Attributes, Data, Draft, Field, Result, Shape};

/// Says in a sentence what is wrong with a string.
type TextRule = fn(&str) -> Result<(), String>;
/// The one spelling of all the keys that mean the same.
type KeyMeaning = fn(&str) -> &str;
type ObjectRule = Arc<dyn Fn(&Data) -> Result<()> + Send + Sync>;

/// Everything about an attribute. Each method is an option of `#[attribute(..)]`.
#[derive(Clone)]
pub struct Attribute {
    pub(crate) name: &'static str,
    pub(crate) shape: Shape,
    description: &'static str,
    pub(crate) when_null: WhenNull,
    pub(crate) required: bool,
    pub(crate) default: Option<Data>,
    pub(crate) computed: bool,
    pub(crate) stable: bool,
    pub(crate) forces_replacement: bool,
    pub(crate) sensitive: bool,
    pub(crate) write_only: bool,
    pub(crate) local: bool,
    pub(crate) checked: bool,
    pub(crate) key_meaning: Option<KeyMeaning>,
    pub(crate) rules: Rules,
}

#[derive(Clone, Default)]
pub(crate) struct Rules {
    pub text: Vec<TextRule>,
    pub keys: Vec<TextRule>,
    pub object: Option<ObjectRule>,
    pub range: Option<RangeInclusive<i64>>,
    pub non_empty: bool,
    pub conflicts_with: Vec<&'static str>,
    pub requires: Vec<&'static str>,
}

impl Attribute {
    #[doc(hidden)]
    pub fn of<T: AttributeValue>(name: &'static str, description: &'static str) -> Self {
        let shape = T::shape();
        Self {
            name,
            description,
            when_null: T::WHEN_NULL,
            required: T::WHEN_NULL == WhenNull::Refused,
            default: None,
            computed: false,
            stable: false,
            forces_replacement: false,
            sensitive: matches!(shape.innermost(), Shape::Leaf(leaf) if leaf.secret),
            write_only: false,
            local: false,
            checked: false,
            key_meaning: None,
            rules: Rules::default(),
            shape,
        }
    }

    /// A collection that must be given.
    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    /// The value when it is left out. Only for constants: a derived default is an `Option` that stays null.
    pub fn default<T: AttributeValue>(self, value: T) -> Self {
        Self { default: Some(value.encode()), required: false, ..self }
    }

    /// Set by the provider, and unknown in every create and update. Until then it holds its type's default.
    pub fn computed(self) -> Self {
        Self { computed: true, required: false, ..self }
    }

    /// A computed attribute that an update does not change, such as an id.
    pub fn stable(self) -> Self {
        Self { stable: true, ..self }
    }

    /// A change of meaning replaces the object.
    pub fn forces_replacement(self) -> Self {
        Self { forces_replacement: true, ..self }
    }

    /// Hidden in the CLI's output and in diagnostics. A [`Secret`](crate::Secret) is so by itself.
    pub fn sensitive(self) -> Self {
        Self { sensitive: true, ..self }
    }

    /// Given to create and update, but never stored. Name it `x_wo`, beside an `x` for older CLIs.
    pub fn write_only(self) -> Self {
        Self { write_only: true, sensitive: true, ..self }
    }

    /// Only steers the provider, as `force_destroy` does: changing it alone does not call update.
    pub fn local(self) -> Self {
        Self { local: true, ..self }
    }

    /// Bears on the plan hook's [findings](crate::Plan::finding): when it changes, they can be errors.
    pub fn checked(self) -> Self {
        Self { checked: true, ..self }
    }

    /// Compares the map's keys by what this makes of them, for a key that has several spellings.
    pub fn key_meaning(self, meaning: KeyMeaning) -> Self {
        Self { key_meaning: Some(meaning), ..self }
    }

    /// Checks the string, or each string in the collection.
    pub fn check(mut self, rule: TextRule) -> Self {
        self.rules.text.push(rule);
        self
    }

    /// Checks each key of the map.
    pub fn check_keys(mut self, rule: TextRule) -> Self {
        self.rules.keys.push(rule);
        self
    }

    /// Checks the object, or each object in the collection, once its own attributes are valid.
    pub fn validate<T: Attributes>(mut self, rule: fn(&Draft<T>) -> Result<()>) -> Self {
        self.rules.object = Some(Arc::new(move |data| rule(&Draft::new(data.clone()))));
        self
    }

    /// Bounds the number, or each number in the collection.
    pub fn range(mut self, range: RangeInclusive<i64>) -> Self {
        self.rules.range = Some(range);
        self
    }

    /// Refuses a blank string or an empty collection.
    pub fn non_empty(mut self) -> Self {
        self.rules.non_empty = true;
        self
    }

    /// Refuses it together with a sibling.
    pub fn conflicts_with<T>(mut self, sibling: Field<T>) -> Self {
        self.rules.conflicts_with.push(sibling.name());
        self
    }

    /// Refuses it without a sibling.
    pub fn requires<T>(mut self, sibling: Field<T>) -> Self {
        self.rules.requires.push(sibling.name());
        self
    }

    #[doc(hidden)]
    pub fn declares<T>(&self, field: Field<T>) -> bool {
        self.name == field.name()
    }

    pub(crate) fn path(&self) -> AttributePath {
        AttributePath::new(self.name)
    }

    /// The same attribute as a data source returns it.
    pub(crate) fn read_only(mut self) -> Self {
        let mut shape = &mut self.shape;
        while let Shape::List(element) | Shape::Set(element) | Shape::Map(element) = shape {
            shape = element;
        }
        if let Shape::Object(nested) = shape {
            *nested = Self::all_read_only(std::mem::take(nested));
        }
        Self {
            default: None,
            forces_replacement: false,
            rules: Rules::default(),
            ..self.computed()
        }
    }

    pub(crate) fn all_read_only(attributes: Vec<Self>) -> Vec<Self> {
        let readable = |attribute: &Self| !attribute.local && !attribute.write_only;
        attributes.into_iter().filter(readable).map(Self::read_only).collect()
    }

    /// The description, followed by what the declaration adds to it.
    pub(crate) fn documentation(&self) -> String {
        let mut text = self.description.to_owned();
        let mut add = |lead: &str, names: &[&str]| {
            if !names.is_empty() {
                let _ = write!(text, " {lead} `{}`.", names.join("`, `"));
            }
        };
        if let Shape::Leaf(leaf) = self.shape.innermost() {
            add("One of", leaf.choices);
        }
        add("Conflicts with", &self.rules.conflicts_with);
        add("Needs", &self.rules.requires);
        if let Some(default) = self.default.as_ref().filter(|default| !default.is_null()) {
            add("Defaults to", &[default.to_string().trim_matches('"')]);
        }
        if self.forces_replacement {
            text.push_str(" Changing it replaces the resource.");
        }
        text
    }
}
