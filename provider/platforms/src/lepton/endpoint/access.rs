//! Who may call an endpoint.
//!
//! Lepton leaves an endpoint with no token open to anyone, and its replies can hold tokens in clear. So a
//! write always says which of the two is meant, and no token ever passes from a reply into state.

use std::collections::BTreeSet;

use gpufleet_plugin::{Attributes, Context, Draft, Problem, Result, Secret};
use serde_json::{Value, json};

use super::Endpoint;
use super::document::Document;
use super::family::{TOKENS, UNAUTHENTICATED};
use crate::http::Request;
use crate::names::check_word;
use crate::private;

/// What Lepton's CLI prints in place of a token.
const MASK: &str = "***";

/// Stands in state for tokens that the configuration does not give, so that a plan shows a change.
const FOREIGN: &str = "(set outside Terraform)";

#[derive(Clone, Default, Attributes)]
pub struct Access {
    /// Tokens that callers can present. They are stored in state.
    #[attribute(check = check_token, conflicts_with = Self::API_TOKENS_WO)]
    api_tokens: Vec<Secret>,
    /// Tokens that callers can present. They are never stored.
    #[attribute(write_only, non_empty, check = check_token, requires = Self::API_TOKENS_WO_VERSION)]
    api_tokens_wo: Vec<Secret>,
    /// Change this to send `api_tokens_wo` again.
    #[attribute(requires = Self::API_TOKENS_WO)]
    api_tokens_wo_version: Option<i64>,
    /// The names of tokens that Lepton holds, which callers can present.
    #[attribute(check = check_word)]
    api_token_names: BTreeSet<String>,
    /// Lets anyone call it with no token. Without this, it needs at least one token.
    #[attribute(default = false)]
    allow_unauthenticated_access: bool,
}

/// Kept beside the state once the provider has set the access. An imported endpoint has none, and keeps its tokens.
const WRITE_ONLY_TOKENS: &str = "write_only_tokens";

fn write_only_tokens(cx: &Context) -> Option<usize> {
    private::get(WRITE_ONLY_TOKENS, cx)
}

/// The messages leave the value out, since it is a secret.
fn check_token(token: &str) -> Result<(), String> {
    let token = token.trim();
    if token == MASK {
        Err("This is the mask that Lepton's CLI prints in place of a token. Give the token itself."
            .to_owned())
    } else if token.is_empty() || token.contains(|c: char| c.is_whitespace() || c.is_control()) {
        Err("A token cannot be empty, or have a space or a line break inside it.".to_owned())
    } else {
        Ok(())
    }
}

/// The tokens as they are sent: without the line break that `file` leaves at the end.
fn trimmed(tokens: &[Secret]) -> BTreeSet<&str> {
    tokens.iter().map(|token| token.expose().trim()).collect()
}

/// The tokens of a reply that are given by value. One whose value is withheld is `None`.
pub fn token_values(document: &Document) -> Vec<Option<&str>> {
    let tokens = document.at(TOKENS).as_array().into_iter().flatten();
    let by_value = tokens.filter(|token| token_name(token).is_none());
    by_value
        .map(|token| token["value"].as_str().filter(|value| !matches!(*value, "" | MASK)))
        .collect()
}

fn token_name(token: &Value) -> Option<&str> {
    token["value_from"]["token_name_ref"].as_str().filter(|name| !name.is_empty())
}

fn is_open(document: &Document) -> bool {
    document.at(UNAUTHENTICATED) == true || document.get::<Vec<Value>>(TOKENS).is_empty()
}

impl Access {
    /// Whether the endpoint has tokens, unless that is not known yet. A plan does not show `api_tokens_wo`, but its version does.
    fn has_tokens(config: &Draft<Endpoint>) -> Option<bool> {
        Some(
            !config.known(Self::API_TOKENS)?.is_empty()
                || !config.known(Self::API_TOKEN_NAMES)?.is_empty()
                || config.known(Self::API_TOKENS_WO_VERSION)?.is_some(),
        )
    }

    pub fn validate(config: &Draft<Endpoint>) -> Result<()> {
        if config.known(Self::ALLOW_UNAUTHENTICATED_ACCESS) == Some(true)
            && Self::has_tokens(config) == Some(true)
        {
            let detail = "An endpoint that anyone may call has no tokens. Remove them, or remove \
                `allow_unauthenticated_access`.";
            return Err(Problem::new("Conflicting attributes", detail)
                .at(Self::ALLOW_UNAUTHENTICATED_ACCESS));
        }
        Ok(())
    }

    /// Fails if nothing says who may call the endpoint. Only an imported endpoint that is closed can do without.
    pub fn require(plan: &Draft<Endpoint>, prior: Option<&Self>, cx: &Context) -> Result<()> {
        let is_silent = plan.known(Self::ALLOW_UNAUTHENTICATED_ACCESS) == Some(false)
            && Self::has_tokens(plan) == Some(false);
        let keeps_its_own = prior.is_some_and(Self::is_silent) && write_only_tokens(cx).is_none();
        if is_silent && !keeps_its_own { Err(Self::missing()) } else { Ok(()) }
    }

    fn missing() -> Problem {
        Problem::new(
            "The endpoint would be open to anyone",
            "Set `api_tokens`, `api_tokens_wo` or `api_token_names`. If anyone is meant to call it, set \
             `allow_unauthenticated_access = true`.",
        )
        .at(Self::API_TOKENS)
    }

    fn is_silent(&self) -> bool {
        !self.allow_unauthenticated_access
            && self.values().next().is_none()
            && self.api_token_names.is_empty()
    }

    fn values(&self) -> impl Iterator<Item = &str> {
        trimmed(&self.api_tokens).into_iter().chain(trimmed(&self.api_tokens_wo))
    }

    /// Notes that Lepton has this access now.
    pub fn save(&self, cx: &Context) -> Result<()> {
        private::set(WRITE_ONLY_TOKENS, trimmed(&self.api_tokens_wo).len(), cx)
    }

    pub fn hidden_in<'a>(&self, request: Request<'a>) -> Request<'a> {
        self.values().fold(request, Request::hiding)
    }

    pub fn has_to_be_sent(&self, prior: &Self, live: &Document) -> bool {
        self.allow_unauthenticated_access != is_open(live)
            || self.api_tokens != prior.api_tokens
            || self.api_tokens_wo_version != prior.api_tokens_wo_version
            || self.api_token_names != prior.api_token_names
    }

    /// Lepton wants the tokens and the flag to change together.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        self.write_tokens(document)?;
        document.set(UNAUTHENTICATED, self.allow_unauthenticated_access);
        Ok(())
    }

    /// Older servers do not know the flag, so a create that has tokens leaves it out.
    pub fn write_new(&self, document: &mut Document) -> Result<()> {
        if self.allow_unauthenticated_access {
            self.write(document)
        } else {
            self.write_tokens(document)
        }
    }

    fn write_tokens(&self, document: &mut Document) -> Result<()> {
        if self.is_silent() {
            return Err(Self::missing());
        }
        let values = self.values().map(|value| json!({ "value": value }));
        let names = self
            .api_token_names
            .iter()
            .map(|name| json!({ "value_from": { "token_name_ref": name } }));
        document.set(TOKENS, values.chain(names).collect::<Vec<_>>());
        Ok(())
    }

    pub fn refreshed(&self, live: &Document, cx: &Context) -> Self {
        let names = live.get::<Vec<Value>>(TOKENS);
        let values = token_values(live);
        let ours = trimmed(&self.api_tokens);
        // The CLI drops the private state of an update in which the provider dies.
        let sent = write_only_tokens(cx).or((!ours.is_empty()).then_some(0));
        let is_as_sent = sent.is_none_or(|count| match count {
            0 => {
                values.len() == ours.len()
                    && values.iter().flatten().all(|value| ours.contains(value))
                    && !ours.contains(FOREIGN)
            }
            count => values.len() == count,
        });
        Self {
            api_tokens: if is_as_sent { self.api_tokens.clone() } else { vec![FOREIGN.into()] },
            api_token_names: names.iter().filter_map(token_name).map(str::to_owned).collect(),
            allow_unauthenticated_access: is_open(live),
            ..self.clone()
        }
    }
}
