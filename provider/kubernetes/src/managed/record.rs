//! What we last wrote, kept in Terraform's private state.
//!
//! Drift is measured against it, so a release that renders an object differently reports none. It is in
//! users' state: add only fields with defaults. It holds no versions or times, which would make every
//! refresh a change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::{self, FieldPath};
use super::manifest::{MANAGER, Manifest};
use crate::api::{Key, Kind};

#[derive(Serialize, Deserialize)]
pub struct Record<F> {
    pub facts: F,
    /// The main object comes first.
    pub parts: Vec<Part>,
    /// The last write failed or was stopped on the way, so it must not pass for done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
}

impl<F> Record<F> {
    pub fn new(facts: F, parts: Vec<Part>) -> Self {
        Self { facts, parts, unfinished: false }
    }
}

/// One of the objects that a resource is made of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    pub key: Key,
    /// The declared fields, with the values that the server stored for them.
    pub applied: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub borrower: Option<String>,
    /// Where an imported object differs from what we would have written, and what that was. We send none of
    /// these until the configuration changes it, so that adopting a Deployment does not restart it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untouched: Vec<(FieldPath, Value)>,
    /// The resource no longer has it, but it has yet to be removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub obsolete: bool,
}

impl Part {
    /// A part that is about to be written.
    pub fn intended(manifest: &Manifest, previous: Option<&Self>) -> Self {
        let mut untouched = previous.map(|part| part.untouched.clone()).unwrap_or_default();
        untouched.retain(|(unit, value)| unit.get(&manifest.body) == Some(value));
        let (key, borrower) = (manifest.key.clone(), manifest.borrower.clone());
        let mut part = Self { key, applied: Value::Null, borrower, untouched, obsolete: false };
        part.applied = recordable(&part.key, part.to_send(manifest));
        part
    }

    /// A part that exists already, and that we have not written.
    pub fn adopted(manifest: &Manifest, live: &Value) -> Self {
        let body = recordable(&manifest.key, manifest.body.clone());
        let differing = fields::leaves(&body)
            .into_iter()
            .filter(|(path, value)| !fields::holds(live, path, value));
        let mut part = Self::intended(manifest, None);
        for unit in differing.map(|(path, _)| path.unit()) {
            unit.remove(&mut part.applied);
            // The object's own labels restart nothing, and ours is how a refresh finds it.
            let is_metadata = FieldPath::new(&["metadata"]).steps().first() == unit.steps().first();
            if let Some(value) = unit
                .get(&body)
                .filter(|_| !is_metadata && !part.untouched.iter().any(|(u, _)| *u == unit))
            {
                part.untouched.push((unit, value.clone()));
            }
        }
        part.stored_as(live);
        part
    }

    /// The manifest without what is to stay untouched.
    pub fn to_send(&self, manifest: &Manifest) -> Value {
        let mut body = manifest.body.clone();
        self.untouched.iter().for_each(|(unit, _)| unit.remove(&mut body));
        super::manifest::prune(&mut body);
        body
    }

    /// Takes the server's spelling, and whatever its webhooks made of our values, as what was applied.
    pub fn stored_as(&mut self, live: &Value) {
        self.applied = fields::project(live, &self.applied);
    }

    pub fn manager(&self) -> &str {
        self.borrower.as_deref().unwrap_or(MANAGER)
    }
}

/// A body without a Secret's data, which must not reach state by this way.
pub fn recordable(key: &Key, mut body: Value) -> Value {
    if key.kind == Kind::SECRET {
        FieldPath::new(&["data"]).remove(&mut body);
    }
    body
}
