//! A cluster as NVCF stores it.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Context, Result, Secret};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::gpus::StoredGpu;
use crate::http::{Credentials, Error};
use crate::json::or_default;
use crate::nvcf::Nvcf;
use crate::nvcf::service::Hosted;

/// The status of a cluster whose agent has never connected.
pub const NOT_READY: &str = "NOT_READY";

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    pub cluster_id: String,
    pub cluster_name: String,
    #[serde(default, deserialize_with = "or_default")]
    pub cluster_group_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub cluster_group_name: String,
    pub cluster_description: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub nca_id: String,
    #[serde(default, deserialize_with = "or_default")]
    pub cloud_provider: String,
    #[serde(default, deserialize_with = "or_default")]
    pub region: String,
    #[serde(default, deserialize_with = "or_default")]
    pub nvca_version: String,
    #[serde(default, deserialize_with = "or_default")]
    pub capabilities: BTreeSet<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub attributes: BTreeSet<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub custom_attributes: BTreeSet<String>,
    #[serde(default, deserialize_with = "or_default", rename = "authorizedNCAIds")]
    pub authorized_nca_ids: BTreeSet<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub gpus: Vec<StoredGpu>,
    #[serde(default, deserialize_with = "or_default")]
    pub gpu_usage: BTreeMap<String, Usage>,
    #[serde(default, deserialize_with = "or_default")]
    pub status: String,
    pub cluster_source: Option<String>,
    pub cluster_key_id: Option<String>,
    pub k8s_version: Option<String>,
    pub nvca_last_connected: Option<String>,
    #[serde(rename = "oAuthClientId")]
    pub oauth_client_id: Option<String>,
    /// All other fields, which a write must send back. The agent's settings, `clusterConfigurations`, are
    /// among them in a record that was read by itself, and never in a list.
    #[serde(flatten)]
    pub unmodelled: Map<String, Value>,
}

#[derive(Clone, Default, Attributes, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// All the GPUs.
    capacity: i64,
    /// Those in use.
    allocated: i64,
    /// Those that are free.
    pub available: i64,
}

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether the agent is connected and healthy.
    pub ready: bool,
    /// NVCF's word for it, such as `NOT_READY`, `READY`, `UNHEALTHY` or `CORDON`.
    pub phase: String,
    /// The version of Kubernetes that the agent reports.
    pub kubernetes_version: Option<String>,
    /// The version of the agent that the cluster is registered with.
    pub nvca_version: String,
}

impl Record {
    pub fn is_ready(&self) -> bool {
        self.status == "READY"
    }

    pub fn status(&self) -> Status {
        Status {
            ready: self.is_ready(),
            phase: self.status.clone(),
            kubernetes_version: self.k8s_version.clone(),
            nvca_version: self.nvca_version.clone(),
        }
    }

    /// The account's own clusters.
    pub async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        let all: Vec<Self> = nvcf.cluster_listing_api()?.get(["clusters"]).send(cx).await?;
        Ok(all.into_iter().filter(Self::exists).collect())
    }

    /// The clusters that the account may use.
    pub async fn list_authorized(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        let request = nvcf.cluster_listing_api()?.get(["clusters"]);
        Ok(request.query("includeAuthorizedClusters", true).send(cx).await?)
    }

    pub async fn named(name: &str, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        Ok(Self::list(nvcf, cx).await?.into_iter().find(|it| it.cluster_name == name))
    }

    pub async fn find(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        // NGC does not forward the route for one cluster.
        if nvcf.hosted().is_some() {
            return Ok(Self::list(nvcf, cx).await?.into_iter().find(|it| it.cluster_id == id));
        }
        Ok(nvcf.cluster_api()?.get(["clusters", id]).find(cx).await?.filter(Self::exists))
    }

    /// Reads one cluster on NGC as its operator does: by another route, which takes the cluster's own key.
    pub async fn read_with_key(
        id: &str,
        key: &Secret,
        hosted: &Hosted,
        cx: &Context,
    ) -> Result<Self, Error> {
        let operator = hosted.ngc.clone().with_credentials(Credentials::bearer(key.clone()));
        operator.get(["v2", "sis", "clusters", id]).send(cx).await
    }

    pub fn exists(&self) -> bool {
        self.status != "DELETED"
    }
}
