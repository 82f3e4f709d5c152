//! The calls that read, share and delete versions.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Problem, Result};
use serde::Deserialize;
use serde_json::json;

use super::deploy::INACTIVE;
use super::models::{InvocationConfig, StoredModel};
use super::rate_limit::RateLimit;
use super::template::StoredTemplate;
use crate::http::{Error, Ignored};
use crate::nvcf::{Nvcf, rules};

/// One version of one function.
#[derive(Clone)]
pub struct Address {
    pub id: String,
    pub version_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub id: String,
    pub version_id: String,
    pub nca_id: String,
    pub status: String,
    #[serde(default)]
    pub owned_by_different_account: bool,
    #[serde(flatten)]
    pub template: StoredTemplate,
    #[serde(default)]
    pub models: Vec<StoredModel>,
    #[serde(default)]
    pub tags: BTreeSet<String>,
    pub rate_limit: Option<RateLimit>,
    pub llm_invocation_config: Option<InvocationConfig>,
    /// These two are shown only to a key with `list_functions_details`.
    pub secrets: Option<BTreeSet<String>>,
    active_instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Instance {
    instance_status: Option<String>,
}

#[derive(Deserialize)]
pub struct Reply<T> {
    pub function: T,
}

/// A version in a list, of which as little is decoded as possible, so that an odd one spoils nothing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub id: String,
    pub version_id: String,
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub status: String,
    #[serde(default)]
    pub tags: BTreeSet<String>,
}

impl Stored {
    pub fn running_instances(&self) -> Option<u32> {
        let is_running =
            |it: &&Instance| matches!(it.instance_status.as_deref(), Some("ACTIVE" | "RUNNING"));
        self.active_instances.as_ref()?.iter().filter(is_running).count().try_into().ok()
    }

    pub fn refuse_foreign(&self) -> Result<()> {
        if self.owned_by_different_account {
            let detail = format!(
                "The account {} owns it, and has only shared it. The data source can read it.",
                self.nca_id
            );
            return Err(Problem::new("This function belongs to another account", detail));
        }
        Ok(())
    }
}

impl Summary {
    pub fn address(&self) -> Address {
        Address { id: self.id.clone(), version_id: self.version_id.clone() }
    }

    /// The versions of one function, or of all the account's own.
    pub async fn list(id: Option<&str>, nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        #[derive(Deserialize)]
        struct List {
            #[serde(default)]
            functions: Vec<Summary>,
        }
        let request = match id {
            Some(id) => nvcf.api.get(["functions", id, "versions"]),
            None => nvcf.api.get(["functions"]).query("visibility", "private"),
        };
        Ok(request.find::<List>(cx).await?.map(|list| list.functions).unwrap_or_default())
    }
}

impl Address {
    /// The route for this version under a prefix such as `secrets`.
    pub fn under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        [prefix].into_iter().filter(|it| !it.is_empty()).chain([
            "functions",
            &self.id,
            "versions",
            &self.version_id,
        ])
    }

    pub fn path(&self) -> impl Iterator<Item = &str> {
        self.under("")
    }

    pub fn sibling(&self, version_id: &str) -> Self {
        Self { id: self.id.clone(), version_id: version_id.to_owned() }
    }

    /// Also takes the comma of NVIDIA's provider.
    pub async fn from_import_id(text: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let parts: Vec<_> = text.split(['/', ',']).collect();
        let is_valid = parts.iter().all(|part| rules::uuid(part).is_ok());
        match parts[..] {
            [id] if is_valid => Self::of_only_version(id, nvcf, cx).await,
            [id, version_id] if is_valid => {
                Ok(Self { id: id.to_owned(), version_id: version_id.to_owned() })
            }
            _ => Err(Problem::new(
                "Invalid import id",
                format!(
                    "Expected FUNCTION_ID/VERSION_ID, or FUNCTION_ID if it has one version, but got {text:?}."
                ),
            )),
        }
    }

    pub async fn of_only_version(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let versions = Summary::list(Some(id), nvcf, cx).await?;
        if versions.len() > 1 {
            let ids: BTreeSet<_> = versions.iter().map(|it| it.version_id.as_str()).collect();
            let detail =
                format!("Name one of the versions of {id}: {}.", Vec::from_iter(ids).join(", "));
            return Err(Problem::new("The function has several versions", detail));
        }
        let missing =
            || Problem::new("No such function", format!("This account has no function {id}."));
        versions.first().map(Summary::address).ok_or_else(missing)
    }

    pub async fn get(&self, nvcf: &Nvcf, cx: &Context) -> Result<Stored, Error> {
        Ok(nvcf.api.get(self.path()).send::<Reply<_>>(cx).await?.function)
    }

    pub async fn find(&self, nca_id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Option<Stored>> {
        let found = nvcf.find_own::<Reply<_>>(nca_id, nvcf.api.get(self.path()), cx).await?;
        Ok(found.map(|it| it.function))
    }

    /// Deletes the version, which ends its deployment at once unless that was drained first.
    pub async fn retire(&self, nca_id: &str, drain: bool, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let Some(stored) = self.find(nca_id, nvcf, cx).await? else { return Ok(()) };
        stored.refuse_foreign()?;
        if drain {
            // An inactive version may still be draining, unless this key cannot have deployed it.
            match self.deployment(nvcf, cx).await {
                Err(error) if error.status() == Some(403) && stored.status == INACTIVE => {}
                live => self.undeploy(live?, true, nvcf, cx).await?,
            }
        }
        Ok(nvcf.api.delete(self.path()).find::<Ignored>(cx).await.map(drop)?)
    }

    pub async fn set_tags(&self, tags: &BTreeSet<String>, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        // On NGC, only the older route is known to take tags.
        let path = self.under(if nvcf.hosted().is_some() { "metadata" } else { "" });
        Ok(nvcf.api.put(path).json(&json!({ "tags": tags })).send::<Ignored>(cx).await.map(drop)?)
    }
}
