//! Credentials as NVCF stores them, and finding one by its name.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Progress, Result};
use serde::Deserialize;
use tokio::time::Instant;

use super::cache::CACHED_FOR;
use crate::nvcf::Nvcf;

pub const ROUTE: &str = "registry-credentials";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub registry_credential_id: String,
    pub registry_credential_name: String,
    pub registry_hostname: String,
    pub nca_id: String,
    pub artifact_types: Vec<String>,
    #[serde(default)]
    pub tags: BTreeSet<String>,
    pub description: Option<String>,
    pub provisioned_by: String,
    pub created_at: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    pub registry_credential: Stored,
}

pub async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Stored>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct List {
        #[serde(default)]
        registry_credentials: Vec<Stored>,
    }
    Ok(nvcf.api.get([ROUTE]).send::<List>(cx).await?.registry_credentials)
}

/// The cached list may still have one that was deleted, so what it names is read again.
pub async fn named(hostname: &str, name: &str, nvcf: &Nvcf, cx: &Context) -> Result<Option<Reply>> {
    let is_it =
        |it: &Stored| it.registry_hostname == hostname && it.registry_credential_name == name;
    let Some(listed) = list(nvcf, cx).await?.into_iter().find(is_it) else { return Ok(None) };
    let found = nvcf.api.get([ROUTE, &listed.registry_credential_id]).find::<Reply>(cx).await?;
    Ok(found.filter(|reply| is_it(&reply.registry_credential)))
}

/// As [`named`], but waits for one that is missing until no cache can be hiding it.
pub async fn named_once_listed(
    hostname: &str,
    name: &str,
    nvcf: &Nvcf,
    cx: &Context,
) -> Result<Option<Reply>> {
    let start = Instant::now();
    let look = || async {
        Ok(match named(hostname, name, nvcf, cx).await? {
            None if start.elapsed() < CACHED_FOR => {
                Progress::Waiting("it caches the list for a minute.".to_owned())
            }
            found => Progress::Done(found),
        })
    };
    cx.wait("NVCF to list the credential", look).await
}
