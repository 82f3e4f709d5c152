//! What the report says of one resource, output or check.

use std::fmt;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::secrets::Secrets;
use crate::printing::some_of;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    /// Something was changed outside
    Drift,
    /// The configuration has changes that were not applied
    Unapplied,
    /// Something is not ready, or a check fails
    Health,
}

/// All that one category has to say about one resource, output or check.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub category: Category,
    pub address: String,
    pub provider: Option<String>,
    pub action: Option<Action>,
    /// What holds for it as a whole: `was deleted`, or a status's phase and reason.
    pub message: Option<String>,
    pub changes: Vec<Difference>,
    /// For drift, the lines in the resource's block that would accept it.
    pub accept_with: Vec<String>,
}

/// A difference at an attribute, in a Kubernetes object, or both.
#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub attribute: Option<String>,
    pub live: Option<Shown>,
    pub declared: Option<Shown>,
    pub object: Option<String>,
    pub field: Option<String>,
    pub change: Option<String>,
    pub manager: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Shown {
    Known(Value),
    Sensitive,
    /// Known after apply.
    Unknown,
}

/// What apply would do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    Forget,
    Import,
    Move,
}

/// Resources of a state that were not read.
#[derive(Serialize)]
pub struct Unchecked {
    pub reason: String,
    pub addresses: Vec<String>,
}

impl fmt::Display for Unchecked {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({})", some_of(&self.addresses), self.reason)
    }
}

impl Category {
    pub const ALL: [Self; 3] = [Self::Drift, Self::Unapplied, Self::Health];
}

impl Finding {
    pub fn new(category: Category, address: String) -> Self {
        Self {
            category,
            address,
            provider: None,
            action: None,
            message: None,
            changes: Vec::new(),
            accept_with: Vec::new(),
        }
    }
}

impl Shown {
    pub fn of(value: &Value, is_marked: bool, secrets: &Secrets) -> Self {
        if !value.is_null() && (is_marked || secrets.appear_in(value)) {
            return Self::Sensitive;
        }
        Self::Known(value.clone())
    }
}

impl Action {
    /// `None` for a no-op. An action that a later CLI adds counts as an update, never as nothing.
    pub fn of(actions: &[String]) -> Option<Self> {
        match actions {
            [only] => match only.as_str() {
                "no-op" => None,
                "create" => Some(Self::Create),
                "delete" => Some(Self::Delete),
                "forget" => Some(Self::Forget),
                _ => Some(Self::Update),
            },
            [] => Some(Self::Update),
            _ => Some(Self::Replace),
        }
    }
}
