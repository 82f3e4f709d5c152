//! A function's models, and the settings that only an LLM function has.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Draft, Problem, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::nvcf::{rules, wire};

#[derive(Clone, PartialEq, Attributes, Deserialize)]
pub struct Model {
    /// Its version. Only an `LLM` function's model can do without.
    #[attribute(non_empty)]
    version: Option<String>,
    /// The address of its files. Only an `LLM` function's model can do without.
    #[attribute(check = rules::absolute_uri)]
    uri: Option<String>,
    /// How requests for it are routed. Each model of an `LLM` function has this, and no other does.
    #[serde(rename = "llmConfig")]
    llm: Option<Llm>,
}

#[derive(Clone, PartialEq, Attributes, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Llm {
    /// The paths that it serves, such as `/v1/chat/completions`.
    #[attribute(required, non_empty, forces_replacement, check = rules::uri)]
    uris: Vec<String>,
    /// Its tokenizer.
    #[attribute(non_empty, forces_replacement)]
    tokenizer: Option<String>,
    /// A limit on tokens, such as `1000-S,5000000-W`. It changes in place, for all versions.
    #[attribute(check = rules::token_rate)]
    token_rate_limit: Option<String>,
    /// How a request picks an instance, such as `power-of-two` or `round-robin`. It changes in place, for
    /// all versions.
    #[attribute(check = rules::routing_method)]
    routing_method: Option<String>,
}

#[derive(Deserialize)]
pub struct StoredModel {
    name: String,
    #[serde(flatten)]
    model: Model,
}

impl Model {
    pub fn from_stored(stored: &StoredModel) -> (String, Self) {
        (stored.name.clone(), stored.model.clone())
    }

    pub fn to_json((name, model): (&String, &Self)) -> Value {
        let llm = model.llm.as_ref().map(|llm| wire::compact(json!(llm)));
        wire::compact(
            json!({ "name": name, "version": model.version, "uri": model.uri, "llmConfig": llm }),
        )
    }

    /// What is wrong with it in a function that is, or is not, of the type `LLM`.
    pub fn fault(&self, is_llm: bool) -> Option<&'static str> {
        match &self.llm {
            None if is_llm => {
                Some("Each model of an `LLM` function needs `llm = { uris = [...] }`.")
            }
            Some(_) if !is_llm => Some("`llm` needs `function_type = \"LLM\"`."),
            None if self.version.is_none() || self.uri.is_none() => {
                Some("This model needs `version` and `uri`.")
            }
            _ => None,
        }
    }

    /// Whether an update can turn `prior` into this. It can set a limit or a method, but not clear one.
    fn is_update_of(&self, prior: &Self) -> bool {
        let mut updated = prior.clone();
        if let Some((llm, wanted)) = updated.llm.as_mut().zip(self.llm.clone()) {
            llm.token_rate_limit = wanted.token_rate_limit.or(llm.token_rate_limit.take());
            llm.routing_method = wanted.routing_method.or(llm.routing_method.take());
        }
        updated == *self
    }
}

pub type Models = BTreeMap<String, Model>;

pub fn can_update(wanted: &Models, prior: &Models) -> bool {
    wanted.keys().eq(prior.keys())
        && wanted.values().zip(prior.values()).all(|(wanted, prior)| wanted.is_update_of(prior))
}

/// The `modelUpdates` that turn `prior` into `wanted`.
pub fn updates(wanted: &Models, prior: &Models) -> Vec<Value> {
    let changed = wanted.iter().filter(|(name, model)| prior.get(*name) != Some(model));
    let update = |(name, model): (&String, &Model)| {
        let Llm { token_rate_limit, routing_method, .. } = model.llm.as_ref()?;
        let config = wire::compact(
            json!({ "tokenRateLimit": token_rate_limit, "routingMethod": routing_method }),
        );
        Some(json!({ "modelName": name, "llmConfig": config }))
    };
    changed.filter_map(update).collect()
}

#[derive(Clone, PartialEq, Attributes, Serialize, Deserialize)]
pub struct LlmPriority {
    /// The priority of an account that `per_account` does not name.
    #[serde(rename = "defaultPriority", default)]
    default: u32,
    /// Up to 64 accounts' priorities, by NCA id.
    #[serde(rename = "perAccountPriority", default, skip_serializing_if = "BTreeMap::is_empty")]
    per_account: BTreeMap<String, u32>,
}

impl LlmPriority {
    pub fn validate(config: &Draft<Self>) -> Result<()> {
        Problem::all(rules::too_many(config, Self::PER_ACCOUNT, 64))
    }
}

/// `llmInvocationConfig`. One with no priority clears it.
#[derive(Serialize, Deserialize)]
pub struct InvocationConfig {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<LlmPriority>,
}
