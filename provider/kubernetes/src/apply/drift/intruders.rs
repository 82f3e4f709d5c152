//! What someone else has put under a name or a label that is ours.

use futures::future::try_join_all;
use gpufleet_plugin::Result;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::entry::Drift;
use crate::apply::fields::FieldPath;
use crate::apply::objects::Live;
use crate::apply::owner::{Owner, owner_of};
use crate::apply::{Composite, MANAGER};
use crate::client::{Api, Json, Key};

/// A stranger's object is deleted only if its name has this prefix.
const RESERVED_PREFIX: &str = "gpufleet-";

pub struct Intruder {
    pub key: Key,
    pub object: Value,
    /// The label that is ours to give. `None` if it is the object's name that is ours.
    pub label: Option<String>,
}

impl Intruder {
    pub fn entry(&self) -> Drift {
        match &self.label {
            Some(label) => Drift {
                change: "was added".to_owned(),
                ..Drift::of_field(&self.key, &self.object, &label_path(label), MANAGER)
            },
            None => Drift::by_its_writer(&self.key, &self.object, "was created outside"),
        }
    }

    /// Identifies the intruder. The fingerprint changes with what the object grants or holds.
    pub fn fingerprint(&self) -> String {
        let fields = ["roleRef", "subjects", "rules", "spec"].map(|field| &self.object[field]);
        let content = self.label.as_ref().map_or_else(|| json!(fields), |label| json!(label));
        let digest = Sha256::digest(format!("{} {content}", self.key));
        digest.iter().take(8).map(|byte| format!("{byte:02x}")).collect()
    }

    /// Deletes the object, or takes the label off it.
    pub async fn remove(&self, api: Api<'_>) -> Result<()> {
        let Some(label) = &self.label else {
            api.delete(&self.key, &self.object).await?;
            return api.wait_until_gone(&self.key, self.object.uid()).await;
        };
        let patch = json!({ "metadata": { "labels": { label: null } } });
        match api.patch(&self.key, MANAGER, &patch).await {
            Err(error) if error.is_absence_of(&self.key.name) => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}

fn label_path(label: &str) -> FieldPath {
    FieldPath::new(&["metadata", "labels", label])
}

/// `children` are the names that the resource has written, and `own` the objects that are its own.
pub async fn find<R: Composite>(
    resource: &R,
    facts: &R::Facts,
    children: Vec<Key>,
    own: &Live,
    api: Api<'_>,
) -> Result<Vec<Intruder>> {
    let mut keys: Vec<_> = children.into_iter().chain(resource.reserved_keys(facts)).collect();
    keys.retain(|key| key.name.starts_with(RESERVED_PREFIX) && own.get(key).is_none());
    keys.sort();
    keys.dedup();
    let objects = try_join_all(keys.iter().map(|key| api.lookup_if_allowed(key))).await?;
    // An object that this provider wrote may be another stack's, so a write adopts or refuses it, and never deletes it.
    let is_a_strangers = |object: &Value| owner_of(object) == Owner::Stranger;
    let named = keys.into_iter().zip(objects).filter_map(|(key, object)| {
        Some(Intruder { key, object: object.filter(is_a_strangers)?, label: None })
    });
    let mut found: Vec<_> = named.collect();
    found.extend(resource.wrongly_labelled(facts, api).await?);
    Ok(found)
}
