//! The queue systems that a sandbox can appear to have.

mod kai;
mod kueue;
mod kueue_webhooks;
mod volcano;
mod volcano_webhooks;

use anyhow::Result;
use serde_json::{Value, json};

pub use self::kai::KAI_QUEUES;
pub use self::kueue::{CLUSTER_QUEUES, COHORTS, RESOURCE_FLAVORS, local_queues};
pub use self::volcano::{VOLCANO_CONFIG, VOLCANO_QUEUES};
use crate::stand_ins::StandIns;
use crate::{Api, crds};

const DEPLOYMENTS: &str = "/apis/apps/v1/deployments";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheduler {
    Volcano,
    Kai,
    Kueue,
    /// Only the signs of a cluster that Run:ai manages: its `RunaiConfig`, and the queue CRD that it shares with KAI.
    RunAi,
}

impl Scheduler {
    pub(crate) fn install(self, stand_ins: &StandIns) -> Result<()> {
        match self {
            Self::Volcano => volcano::install(stand_ins),
            Self::Kai => kai::install(stand_ins),
            Self::Kueue => kueue::install(stand_ins),
            Self::RunAi => install_runai(&stand_ins.api),
        }
    }
}

fn install_runai(api: &Api) -> Result<()> {
    crds::install_vendors(api, kai::CRD)?;
    crds::install_ours(api, "runaiconfigs.run.ai")?;
    let config = json!({ "apiVersion": "run.ai/v1", "kind": "RunaiConfig", "spec": {} });
    seed(api, "/apis/run.ai/v1/namespaces/runai/runaiconfigs/runai", config)
}

/// Makes an object that an installation comes with, and its namespace if it has one.
fn seed(api: &Api, path: &str, object: Value) -> Result<()> {
    if let Some(namespace) = path.split('/').skip_while(|part| *part != "namespaces").nth(1) {
        let object = json!({ "apiVersion": "v1", "kind": "Namespace" });
        api.try_request(
            "APPLY",
            &format!("/api/v1/namespaces/{namespace}?fieldManager=helm"),
            object,
        )?
        .success()?;
    }
    api.try_request("APPLY", &format!("{path}?fieldManager=helm"), object)?.success().map(drop)
}

fn seed_config_map(api: &Api, path: &str, key: &str, text: &str) -> Result<()> {
    seed(api, path, json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { key: text } }))
}
