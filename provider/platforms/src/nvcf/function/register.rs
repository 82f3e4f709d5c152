//! Making a version, exactly once.

use gpufleet_plugin::{Context, Problem, Progress, Result};
use serde_json::{Value, json};

use super::api::{Reply, Stored, Summary};
use super::models::{InvocationConfig, Model};
use super::recovery::UnderWay;
use super::template::FunctionType;
use super::{Function, Version, attempt_tags, secrets};
use crate::http::{Error, OnRepeat};
use crate::nvcf::{Nvcf, registry_credential, rules, wire};

impl Function {
    /// Makes a version to replace `predecessor`, or else the resource's first.
    pub(super) async fn register(
        &self,
        predecessor: Option<&Version>,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<Stored> {
        secrets::require_values(&self.secrets, &secrets::Secrets::new())?;
        let attempt = (self.version.tags.len() < rules::MOST_TAGS)
            .then(|| attempt_tags::unique(predecessor.map(|it| it.version_id.as_str())));
        attempt.iter().for_each(|tag| cx.remember(tag, UnderWay));
        let id = predecessor.map(|it| it.id.as_str()).or(self.function_id.as_deref());
        let secrets = secrets::changed(&self.secrets, &secrets::Secrets::new());
        let request = match id {
            Some(id) => nvcf.api.post(["functions", id, "versions"]),
            None => nvcf.api.post(["functions"]),
        };
        let request =
            wire::hiding(request.json(&self.body(attempt.as_ref(), &secrets)), &secrets, cx);

        let find = || async {
            let attempt = attempt.as_ref().ok_or_else(|| {
                Problem::new("Too many tags", "There was no room for one that marks this attempt.")
            })?;
            let made =
                Summary::list(id, nvcf, cx).await?.into_iter().find(|it| it.tags.contains(attempt));
            let Some(made) = made else { return Ok(None) };
            Ok(Some(Reply { function: made.address().get(nvcf, cx).await? }))
        };
        let send = || async {
            match request.create(cx, OnRepeat::Duplicates, find).await {
                Ok(reply) => Ok(Progress::Done(reply.function)),
                Err(error) => await_credential(error, cx),
            }
        };
        cx.wait("NVCF to accept the version", send).await
    }

    fn body(&self, attempt: Option<&String>, secrets: &[Value]) -> Value {
        let version = &self.version;
        // A version that says nothing inherits its siblings' priorities.
        let invocation = (version.template.function_type == FunctionType::Llm)
            .then(|| InvocationConfig { priority: version.llm_priority.clone() })
            .filter(|it| it.priority.is_some() || self.function_id.is_none());
        let mut body = version.template.to_json();
        let rest = [
            ("models", version.models.iter().map(Model::to_json).collect()),
            ("tags", version.tags.iter().chain(attempt).cloned().collect()),
            ("rateLimit", json!(version.rate_limit)),
            ("llmInvocationConfig", json!(invocation)),
            ("secrets", secrets.into()),
        ];
        if let Some(fields) = body.as_object_mut() {
            fields.extend(rest.map(|(name, value)| (name.to_owned(), value)));
        }
        wire::compact(body)
    }
}

/// Waits out a refusal for want of a registry credential that has only just been written.
pub fn await_credential<T>(error: Error, cx: &Context) -> Result<Progress<T>> {
    let host = error
        .message()
        .split_once("registry credential for hostname '")
        .and_then(|(_, it)| it.split_once('\''));
    match host {
        Some((host, _)) if registry_credential::is_settling(host, cx) => {
            Ok(Progress::Waiting(error.message().to_owned()))
        }
        Some(_) => Err(error
            .note(
                "Add a `gpufleet_nvcf_registry_credential` for it, and name that in `depends_on`.",
            )
            .into()),
        None => Err(error.into()),
    }
}
