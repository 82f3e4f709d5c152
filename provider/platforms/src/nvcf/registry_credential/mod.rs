//! `gpufleet_nvcf_registry_credential`.

mod cache;

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gpufleet_plugin::{
    Attributes, Choice, Context, Draft, Listed, Plan, Problem, Resource, Result, Secret,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::cache::is_settling;
use super::refusals::{find_in, only_one};
use super::{Nvcf, rules, wire};
use crate::http::{Ignored, OnRepeat};
use crate::secret::{SecretInput, require_on_create};

const ROUTE: &str = "registry-credentials";
const NGC_USER: &str = "$oauthtoken";

/// A credential with which NVCF pulls images, Helm charts, models or resources from a registry.
///
/// A function needs one for each registry that it uses, without naming it. So give the function a
/// `depends_on`: NVCF refuses to delete a credential while a function uses its registry.
#[derive(Clone, Attributes)]
pub struct RegistryCredential {
    /// Its name, unique for the host.
    #[attribute(check = rules::secret_name)]
    name: String,
    /// The registry, such as `nvcr.io`. NVCF must recognize it for each type.
    #[attribute(forces_replacement, check = rules::host_name)]
    hostname: String,
    /// What it may pull. A type can be added in place; removing one replaces the credential.
    #[attribute(required, non_empty)]
    artifact_types: BTreeSet<ArtifactType>,
    /// The user, or for ECR the access key id. NGC's registries need none.
    #[attribute(non_empty, check = without_colon)]
    username: Option<String>,
    /// The password or key, which is stored in state. A change is made in place.
    #[attribute(non_empty, check = without_colon, conflicts_with = Self::PASSWORD_WO)]
    password: Option<Secret>,
    /// The password or key, which is never stored.
    #[attribute(write_only, non_empty, check = without_colon, requires = Self::PASSWORD_WO_VERSION)]
    password_wo: Option<Secret>,
    /// Change this number to send `password_wo` again.
    #[attribute(requires = Self::PASSWORD_WO)]
    password_wo_version: Option<i64>,
    /// What it is for.
    #[attribute(forces_replacement, non_empty, check = rules::description)]
    description: Option<String>,
    /// Up to 64 tags.
    #[attribute(forces_replacement, check = rules::tag)]
    tags: BTreeSet<String>,
    /// Its id.
    #[attribute(computed, stable)]
    id: String,
    /// The account that it is in.
    #[attribute(computed, stable)]
    nca_id: String,
    /// When it was created.
    #[attribute(computed, stable)]
    created_at: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Choice, Serialize)]
#[serde(rename_all = "UPPERCASE")]
enum ArtifactType {
    #[choice("CONTAINER")]
    Container,
    #[choice("HELM")]
    Helm,
    #[choice("MODEL")]
    Model,
    #[choice("RESOURCE")]
    Resource,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    registry_credential_id: String,
    registry_credential_name: String,
    registry_hostname: String,
    nca_id: String,
    artifact_types: Vec<String>,
    #[serde(default)]
    tags: BTreeSet<String>,
    description: Option<String>,
    provisioned_by: String,
    created_at: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    registry_credential: Stored,
}

fn without_colon(text: &str) -> Result<(), String> {
    if text.contains(':') {
        return Err(
            "NVCF refuses a user name or password that contains `:`. Use one without.".to_owned()
        );
    }
    Ok(())
}

fn is_ngc(hostname: &str) -> bool {
    ["nvcr.io", "ngc.nvidia.com"]
        .iter()
        .any(|domain| format!(".{hostname}").ends_with(&format!(".{domain}")))
}

async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Stored>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        #[serde(default)]
        registry_credentials: Vec<Stored>,
    }
    Ok(nvcf.api.get([ROUTE]).send::<List>(cx).await?.registry_credentials)
}

impl RegistryCredential {
    fn password(&self) -> SecretInput<'_> {
        SecretInput {
            plain: self.password.as_ref(),
            write_only: self.password_wo.as_ref(),
            version: self.password_wo_version,
        }
    }

    fn secret(&self) -> Result<Value> {
        let password = self.password().value().ok_or_else(needs_password)?.expose().trim();
        let pair = format!("{}:{password}", self.username.as_deref().unwrap_or(NGC_USER));
        Ok(json!({ "name": self.name, "value": BASE64_STANDARD.encode(pair) }))
    }

    fn with(self, stored: Stored) -> Result<Self> {
        Ok(Self {
            name: stored.registry_credential_name,
            hostname: stored.registry_hostname,
            artifact_types: stored
                .artifact_types
                .iter()
                .map(|it| wire::choice(it))
                .collect::<Result<_>>()?,
            description: stored.description.filter(|it| !it.trim().is_empty()),
            tags: stored.tags,
            id: stored.registry_credential_id,
            nca_id: stored.nca_id,
            created_at: stored.created_at,
            ..self
        })
    }

    async fn namesake(&self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Reply>> {
        let is_same = |it: &Stored| {
            it.registry_hostname == self.hostname && it.registry_credential_name == self.name
        };
        Ok(list(nvcf, cx)
            .await?
            .into_iter()
            .find(is_same)
            .map(|registry_credential| Reply { registry_credential }))
    }
}

fn needs_password() -> Problem {
    Problem::new(
        "Missing attribute",
        "NVCF stores the name, the user and the password as one secret. To change one, set \
         `password` or `password_wo` too.",
    )
}

impl Resource for RegistryCredential {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_registry_credential";
    const IDENTITY: &'static [&'static str] = &["id"];
    type Service = Nvcf;

    fn validate(config: &Draft<Self>) -> Result<()> {
        let has_password = config.is_set(Self::PASSWORD) || config.is_set(Self::PASSWORD_WO);
        let user = match (config.known(Self::HOSTNAME), config.known(Self::USERNAME)) {
            (Some(host), Some(Some(user))) if is_ngc(&host) && user != NGC_USER => Some(
                Problem::invalid(format!(
                    "{host} takes only the user {NGC_USER}. Leave `username` out."
                ))
                .at(Self::USERNAME),
            ),
            (Some(host), Some(None)) if !is_ngc(&host) && has_password => Some(
                Problem::new("Missing attribute", format!("{host} needs a `username`."))
                    .at(Self::HOSTNAME),
            ),
            _ => None,
        };
        Problem::all(user.into_iter().chain(rules::too_many(config, Self::TAGS, rules::MOST_TAGS)))
    }

    async fn plan(plan: &mut Plan<Self>, _cx: &Context) -> Result<()> {
        require_on_create(plan, Self::PASSWORD, Self::PASSWORD_WO_VERSION)?;
        let Some(prior) = plan.prior() else { return Ok(()) };
        let has_password =
            !plan.is_null(Self::PASSWORD) || !plan.is_null(Self::PASSWORD_WO_VERSION);
        if !has_password && plan.changes(Self::NAME) {
            return Err(needs_password().at(Self::NAME));
        }
        let loses_a_type = plan
            .known(Self::ARTIFACT_TYPES)
            .is_none_or(|it| !it.is_superset(&prior.artifact_types));
        if loses_a_type {
            plan.replace(Self::ARTIFACT_TYPES);
        }
        if loses_a_type
            || plan.changes(Self::HOSTNAME)
            || plan.changes(Self::DESCRIPTION)
            || plan.changes(Self::TAGS)
        {
            plan.advise(Problem::new(
                "This credential may be in use",
                "The change replaces it, and NVCF refuses to delete a credential while any \
                 function uses its registry.",
            ));
        }
        Ok(())
    }

    async fn create(self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        if let Some(Reply { registry_credential: taken }) = self.namesake(nvcf, cx).await? {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("{:?}", self.name),
                &taken.registry_credential_id,
            )
            .at(Self::NAME));
        }
        let secret = self.secret()?;
        let body = wire::compact(json!({
            "registryHostname": self.hostname,
            "artifactTypes": self.artifact_types,
            "secret": secret,
            "tags": self.tags,
            "description": self.description,
        }));
        let request = wire::hiding(nvcf.api.post([ROUTE]).json(&body), &[secret]);
        let reply = request.create(cx, OnRepeat::Refused, || self.namesake(nvcf, cx)).await?;
        cache::note_write(&self.hostname, cx);
        self.with(reply.registry_credential)
    }

    async fn read(self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        match find_in::<Reply>(&self.nca_id, nvcf.api.get([ROUTE, &self.id]), cx).await? {
            Some(reply) => self.with(reply.registry_credential).map(Some),
            None if cache::may_lack(&self.created_at) => {
                cx.warn(Problem::new(
                    "Not refreshed",
                    "NVCF did not find this credential, but it is so new that the answer may come \
                     from a cache. Plan again in a minute.",
                ));
                Ok(Some(self))
            }
            None => Ok(None),
        }
    }

    async fn update(self, prior: Self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let is_renamed = self.name != prior.name || self.username != prior.username;
        let sends_secret = self.password().changed_since(prior.password()).is_some()
            || (is_renamed && self.password().value().is_some());
        let secret = sends_secret.then(|| self.secret()).transpose()?;
        let added: Vec<_> = self.artifact_types.difference(&prior.artifact_types).collect();
        if secret.is_none() && added.is_empty() {
            return Ok(self);
        }
        let body = wire::compact(json!({ "secret": secret, "artifactTypeEnums": added }));
        let request = nvcf.api.patch([ROUTE, &self.id]).json(&body).repeatable(added.is_empty());
        let reply: Reply = wire::hiding(request, secret.as_slice()).send(cx).await?;
        cache::note_write(&self.hostname, cx);
        self.with(reply.registry_credential)
    }

    async fn delete(self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        match nvcf.api.delete([ROUTE, &self.id]).find::<Ignored>(cx).await {
            Err(error) if error.is(400, "in use") => Err(error
                .note(
                    "Give each function on this registry a `depends_on`, so that it is \
                    destroyed first.",
                )
                .into()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    async fn import(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let all = list(nvcf, cx).await?;
        let stored = only_one("registry credential", id, all, |it| {
            (&it.registry_credential_id, &it.registry_credential_name)
        })?;
        if stored.provisioned_by == "SYSTEM" {
            return Err(Problem::new(
                "This credential is NVCF's own",
                "NVCF provisioned it, and lets no tenant change or delete it.",
            ));
        }
        Self::blank()?.with(stored)
    }
}

impl Listed for RegistryCredential {
    async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        let own = list(nvcf, cx).await?.into_iter().filter(|it| it.provisioned_by != "SYSTEM");
        own.map(|stored| Self::blank()?.with(stored)).collect()
    }
}
