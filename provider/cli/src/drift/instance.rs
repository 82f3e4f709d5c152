//! One resource instance with its values, from a plan or from a state.

use serde_json::Value;

use super::diff::{Marks, Path};
use super::finding::{Action, Shown};
use super::identity::Identity;
use super::plan::Block;
use super::secrets::Secrets;

pub struct Instance<'a> {
    pub identity: Identity<'a>,
    /// Its attributes before the refresh, if that changed them.
    pub before_refresh: Option<Value>,
    /// Its attributes after the refresh. Null if it does not exist.
    pub live: Value,
    /// What apply would do to it, if that was planned.
    pub planned: Option<Planned>,
    /// Why apply acts on it, if not for a difference in its attributes.
    pub own_cause: Option<(Action, String)>,
    /// Where it is sensitive.
    pub marks: Marks,
    /// Where its provider computes it. A plan has no schema, and does not say.
    pub computed: Marks,
    pub secrets: Secrets,
    pub block: Option<&'a Block>,
}

pub struct Planned {
    /// `None` for a no-op.
    pub action: Option<Action>,
    pub declared: Value,
    pub unknown: Value,
}

impl Instance<'_> {
    /// Adds the text of its sensitive values to its secrets.
    pub fn with_secrets(mut self) -> Self {
        let mut secrets = std::mem::take(&mut self.secrets);
        for value in [self.stored(), &self.live, self.declared()] {
            self.marks.0.iter().for_each(|marks| secrets.add(value, marks));
        }
        Self { secrets, ..self }
    }

    pub fn is_ours(&self) -> bool {
        self.identity.is_ours()
    }

    /// Whether it is one of the resources that live in a cluster, and not a vendor's.
    pub fn is_kubernetes(&self) -> bool {
        self.is_ours() && self.live.get("cluster_uid").is_some()
    }

    /// Its attributes before the refresh.
    pub fn stored(&self) -> &Value {
        self.before_refresh.as_ref().unwrap_or(&self.live)
    }

    /// Its attributes after an apply, as far as they are known.
    pub fn declared(&self) -> &Value {
        self.planned.as_ref().map_or(&Value::Null, |planned| &planned.declared)
    }

    /// Where [`declared`](Self::declared) is not known.
    pub fn unknown(&self) -> &Value {
        self.planned.as_ref().map_or(&Value::Null, |planned| &planned.unknown)
    }

    pub fn action(&self) -> Option<Action> {
        self.planned.as_ref()?.action
    }

    pub fn was_deleted(&self) -> bool {
        self.before_refresh.is_some() && self.live.is_null()
    }

    /// Whether the configuration sets this top-level attribute.
    pub fn configures(&self, attribute: &str) -> bool {
        self.block.is_some_and(|block| block.expressions.contains_key(attribute))
    }

    /// What may be shown of one side's value.
    pub fn show(&self, side: &Value, path: &Path<'_>) -> Shown {
        Shown::of(path.get(side), self.marks.cover_any_of(path), &self.secrets)
    }

    /// What may be shown of a string that the provider wrote.
    pub fn quote(&self, text: &Value) -> Option<String> {
        text.as_str().map(|text| self.secrets.mask(text))
    }
}
