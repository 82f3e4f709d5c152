//! Everything that the fake holds.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::reply::text;
use crate::uuid;

/// The one account that the fake's key belongs to.
#[derive(Default)]
pub struct Account {
    pub nca_id: String,
    pub(super) is_hosted: bool,
    /// What the key may not do.
    pub missing_scopes: BTreeSet<&'static str>,
    /// What new objects get as `createdAt`.
    pub(super) now: String,

    /// By version id.
    pub versions: BTreeMap<String, Version>,
    pub(super) function_parties: BTreeMap<String, BTreeSet<String>>,
    /// By id, each with the `secret` that it was given.
    pub credentials: BTreeMap<String, Value>,
    /// By id, each with the `secret` that it was given.
    pub telemetries: BTreeMap<String, Value>,
    /// By id, each with its `jwks` and `oidcIssuer`.
    pub clusters: BTreeMap<String, Value>,
    /// The request for each cluster key, and its `value`, by key id.
    pub keys: BTreeMap<String, Value>,

    /// Makes each new cluster's agent connect, after the cluster has been listed a few times.
    pub agents_connect: bool,
    pub(super) looks_until_connected: BTreeMap<String, u32>,
    /// The ready clusters as deployments see them, and how many more refusals that view lasts.
    pub(super) cluster_cache: Option<(Vec<Value>, u32)>,
    /// How many more times a function is refused a credential that exists, as by a server with an old cache.
    pub stale_credential_reads: u32,
    /// The list of credentials as a server has cached it, and how many more reads that lasts.
    pub(super) credential_cache: Option<(Vec<Value>, u32)>,
    /// Keeps a deployment that is draining from ever finishing.
    pub queues_are_stuck: bool,

    /// How often a function that had an active version was left with none.
    pub outages: usize,
    /// How often an active or draining deployment was ended at once.
    pub undrained_deletions: usize,
}

pub struct Version {
    /// As a read returns it, less the names of the secrets and the instances.
    pub function: Value,
    pub secrets: BTreeMap<String, Value>,
    pub parties: BTreeSet<String>,
    pub deployment: Option<Deployment>,
}

pub struct Deployment {
    pub id: String,
    pub specifications: Vec<Value>,
    pub health_info: Vec<Value>,
    pub running: u64,
    /// Reads until the next step of its start, failure or drain.
    pub(super) looks_left: u32,
}

impl Version {
    pub fn status(&self) -> &str {
        text(&self.function["status"])
    }
}

impl Account {
    pub(super) fn new(is_hosted: bool) -> Self {
        let lacking: &[_] =
            if is_hosted { &[] } else { &["authorize_clients", "list_cluster_groups"] };
        let mut account = Self {
            is_hosted,
            nca_id: if is_hosted { "nca-acme" } else { "nvcf-default" }.to_owned(),
            missing_scopes: lacking.iter().copied().collect(),
            now: "2026-01-05T10:00:00.123456789Z".to_owned(),
            ..Self::default()
        };
        let registries = [
            ("nvcr.io", json!(["CONTAINER"])),
            ("helm.ngc.nvidia.com", json!(["HELM"])),
            ("api.ngc.nvidia.com", json!(["MODEL", "RESOURCE"])),
        ];
        for (hostname, types) in registries {
            let id = uuid();
            let credential = json!({
                "registryCredentialId": id, "ncaId": account.nca_id, "registryCredentialName": "system",
                "registryName": hostname, "registryHostname": hostname, "artifactTypes": types,
                "provisionedBy": "SYSTEM", "createdAt": account.now,
            });
            account.credentials.insert(id, credential);
        }
        account
    }

    /// The ids of the functions that have an active version.
    pub(super) fn serving(&self) -> BTreeSet<String> {
        let active = self.versions.values().filter(|it| it.status() == "ACTIVE");
        active.map(|it| text(&it.function["id"]).to_owned()).collect()
    }
}
