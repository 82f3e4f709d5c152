//! A version's secrets, of which only the names can be read.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Problem, Result, Secret};
use serde_json::Value;

use super::Function;
use crate::nvcf::{rules, wire};
use crate::secret::SecretInput;

#[derive(Clone, Default, Attributes)]
pub struct FunctionSecret {
    /// The value, which is stored in state. Text that is a JSON object is sent as an object.
    #[attribute(non_empty, check = rules::secret_value, conflicts_with = Self::VALUE_WO)]
    pub value: Option<Secret>,
    /// The same as `value`, but never stored.
    #[attribute(write_only, non_empty, check = rules::secret_value, requires = Self::VALUE_WO_VERSION)]
    pub value_wo: Option<Secret>,
    /// Change this number to send `value_wo` again.
    #[attribute(requires = Self::VALUE_WO)]
    pub value_wo_version: Option<i64>,
}

pub type Secrets = BTreeMap<String, FunctionSecret>;

impl FunctionSecret {
    fn input(&self) -> SecretInput<'_> {
        SecretInput {
            plain: self.value.as_ref(),
            write_only: self.value_wo.as_ref(),
            version: self.value_wo_version,
        }
    }
}

/// The secrets that NVCF names. It names none to a key without `list_functions_details`, which proves nothing.
pub fn as_named(mut known: Secrets, names: Option<BTreeSet<String>>) -> Secrets {
    let Some(names) = names else { return known };
    names
        .into_iter()
        .map(|name| known.remove_entry(&name).unwrap_or((name, FunctionSecret::default())))
        .collect()
}

/// An imported secret can stay without a value only while the version that holds it does.
pub fn require_values(wanted: &Secrets, held: &Secrets) -> Result<()> {
    let lacks_value =
        |secret: &FunctionSecret| secret.value.is_none() && secret.value_wo_version.is_none();
    let missing =
        wanted.iter().filter(|(name, secret)| lacks_value(secret) && !held.contains_key(*name));
    Problem::all(missing.map(|(name, _)| {
        let detail = format!(
            "NVCF cannot copy a secret to a new version. Give {name:?} a \
            `value`, or a `value_wo` with `value_wo_version`."
        );
        Problem::new("This secret has no value", detail).at(Function::SECRETS.key(name))
    }))
}

/// The secrets to send to a version that holds `held`.
pub fn changed(wanted: &Secrets, held: &Secrets) -> Vec<Value> {
    let to_send = |(name, secret): (&String, &FunctionSecret)| {
        let value = held
            .get(name)
            .map_or(secret.input().value(), |held| secret.input().changed_since(held.input()));
        value.map(|value| wire::secret(name, value))
    };
    wanted.iter().filter_map(to_send).collect()
}

/// What is known of `held` while it is unclear whether the [`changed`] values have arrived.
pub fn without_changed_values(held: &Secrets, changed: &[Value]) -> Secrets {
    let mut known = held.clone();
    for (name, secret) in &mut known {
        if changed.iter().any(|sent| sent["name"] == *name) {
            *secret = FunctionSecret::default();
        }
    }
    known
}
