//! The queue systems that a sandbox can appear to have.

pub(crate) mod kai;
mod kueue;
mod kueue_gangs;
mod kueue_webhooks;
mod volcano;
mod volcano_webhooks;

use anyhow::Result;
use serde_json::{Value, json};

pub use self::kai::KAI_QUEUES;
pub(crate) use self::kueue::KUEUE_CONFIG;
pub use self::kueue::{CLUSTER_QUEUES, COHORTS, RESOURCE_FLAVORS, local_queues};
pub use self::volcano::{VOLCANO_CONFIG, VOLCANO_CONFIG_KEY, VOLCANO_QUEUES};
use crate::control_plane::ControlPlane;
use crate::real::{self, Release};
use crate::stand_ins::StandIns;
use crate::{Api, crds, has_real_schedulers};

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
    /// The version of the real scheduler, if that runs.
    pub fn version(self) -> Option<String> {
        self.release().map(|release| release.version().unwrap())
    }

    /// Its real controllers, if they are to run.
    pub(crate) fn release(self) -> Option<&'static Release> {
        let release = match self {
            Self::Volcano => &real::volcano::RELEASE,
            Self::Kai => &real::kai::RELEASE,
            Self::Kueue => &real::kueue::RELEASE,
            Self::RunAi => return None,
        };
        has_real_schedulers().then_some(release)
    }

    pub(crate) fn install(self, plane: &ControlPlane, stand_ins: &StandIns) -> Result<()> {
        if let Some(release) = self.release() {
            return release.install(plane, stand_ins);
        }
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
pub(crate) fn seed(api: &Api, path: &str, object: Value) -> Result<()> {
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

pub(crate) fn seed_config_map(api: &Api, path: &str, key: &str, text: &str) -> Result<()> {
    seed(api, path, json!({ "apiVersion": "v1", "kind": "ConfigMap", "data": { key: text } }))
}
