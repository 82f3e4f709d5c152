//! `gpufleet_nvcf_registry_credential`.

mod api;
mod cache;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gpufleet_plugin::{
    Attributes, Choice, Context, Draft, Listed, Plan, Problem, Resource, Result, Secret,
};
use serde::Serialize;
use serde_json::{Value, json};

use self::api::{ROUTE, Reply, Stored, list, named, named_once_listed};
pub use self::cache::is_settling;
use super::{Nvcf, rules, wire};
use crate::http::{Ignored, OnRepeat};
use crate::names::only_one;
use crate::secret::{SecretInput, require_on_create};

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

    fn already_exists(&self, taken: &Stored) -> Problem {
        let what = format!("The registry credential {:?}", self.name);
        Problem::already_exists(Self::TYPE_NAME, what, &taken.registry_credential_id).at(Self::NAME)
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
        nvcf.installation.save(cx)?;
        if let Some(taken) = named(&self.hostname, &self.name, nvcf, cx).await? {
            return Err(self.already_exists(&taken.registry_credential));
        }
        let secret = self.secret()?;
        let body = wire::compact(json!({
            "registryHostname": self.hostname,
            "artifactTypes": self.artifact_types,
            "secret": secret,
            "tags": self.tags,
            "description": self.description,
        }));
        let request = wire::hiding(nvcf.api.post([ROUTE]).json(&body), &[secret], cx);
        let lost_a_reply = AtomicBool::new(false);
        let find = || {
            lost_a_reply.store(true, Ordering::Relaxed);
            named(&self.hostname, &self.name, nvcf, cx)
        };
        let reply = match request.create(cx, OnRepeat::Refused, find).await {
            // The name is taken by a credential that is newer than the cached list.
            Err(conflict) if conflict.status() == Some(409) => {
                let taken = named_once_listed(&self.hostname, &self.name, nvcf, cx).await?;
                let taken = taken.ok_or(conflict)?;
                if !lost_a_reply.load(Ordering::Relaxed) {
                    return Err(self.already_exists(&taken.registry_credential));
                }
                taken
            }
            outcome => outcome?,
        };
        cache::note_write(&self.hostname, cx);
        self.with(reply.registry_credential)
    }

    async fn read(self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        let found =
            nvcf.find_own::<Reply>(&self.nca_id, nvcf.api.get([ROUTE, &self.id]), cx).await?;
        found.map(|reply| self.with(reply.registry_credential)).transpose()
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
        let request = nvcf.api.patch([ROUTE, &self.id]).json(&body).repeatable(true);
        if secret.is_some() {
            // If the reply is lost, neither password is known to be the one in use.
            cx.checkpoint(&Self { password: None, password_wo_version: None, ..prior });
        }
        let reply: Reply = wire::hiding(request, secret.as_slice(), cx).send(cx).await?;
        cache::note_write(&self.hostname, cx);
        self.with(reply.registry_credential)
    }

    async fn delete(self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let request = nvcf.api.delete([ROUTE, &self.id]);
        match nvcf.find_own::<Ignored>(&self.nca_id, request, cx).await {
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
