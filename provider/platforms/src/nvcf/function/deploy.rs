//! The calls that deploy, scale and undeploy a version.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};

use gpufleet_plugin::{Context, Problem, Progress, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Address;
use super::deployment::{Deployment, Specification};
use super::register::await_credential;
use super::{Version, placement};
use crate::http::{Error, Ignored, OnRepeat, sanitize};
use crate::nvcf::offers::{NO_READY_CLUSTER, Offers};
use crate::nvcf::{Nvcf, wire};

pub const ACTIVE: &str = "ACTIVE";
const DEGRADING: &str = "DEGRADING";
pub const DEPLOYING: &str = "DEPLOYING";
pub const ERROR: &str = "ERROR";
pub const INACTIVE: &str = "INACTIVE";

pub fn can_be_invoked(status: &str) -> bool {
    [ACTIVE, DEGRADING].contains(&status)
}

/// The health message is saved just after the status becomes `ERROR`.
const LOOKS_FOR_A_REASON: u32 = 6;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub deployment_id: String,
    pub function_status: String,
    deployment_specifications: Vec<LiveSpecification>,
    #[serde(default)]
    health_info: Vec<HealthInfo>,
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct LiveSpecification {
    gpu_specification_id: String,
    specification: Specification,
    /// As NVCF has it, with any fields that `specification` does not model.
    autoscaling: Value,
}

impl TryFrom<Value> for LiveSpecification {
    type Error = serde_json::Error;

    fn try_from(stored: Value) -> Result<Self, Self::Error> {
        let field = |name| stored.get(name).unwrap_or(&Value::Null);
        Ok(Self {
            gpu_specification_id: String::deserialize(field("gpuSpecificationId"))?,
            specification: Specification::deserialize(&stored)?.normalized(),
            autoscaling: field("autoscalingConfiguration").clone(),
        })
    }
}

#[derive(Deserialize)]
struct HealthInfo {
    #[serde(default)]
    gpu: String,
    #[serde(default)]
    backend: String,
    #[serde(default)]
    error: String,
}

#[derive(Deserialize)]
struct Reply {
    deployment: Live,
}

impl Live {
    fn specifications(&self) -> Vec<Specification> {
        self.deployment_specifications.iter().map(|it| it.specification.clone()).collect()
    }

    pub fn to_deployment(&self) -> Deployment {
        Deployment::sorted(self.specifications())
    }

    /// In the order of [`to_deployment`](Self::to_deployment), and by id among equal specifications.
    pub fn specification_ids(&self) -> Vec<String> {
        let mut all = Vec::from_iter(&self.deployment_specifications);
        all.sort_by_cached_key(|it| (it.specification.sort_key(), it.gpu_specification_id.clone()));
        all.into_iter().map(|it| it.gpu_specification_id.clone()).collect()
    }

    /// NVCF's health messages, each once.
    pub fn health_messages(&self) -> Option<String> {
        let describe =
            |it: &HealthInfo| format!("{} on {}: {}", it.gpu, it.backend, sanitize(&it.error));
        let messages: BTreeSet<_> = self.health_info.iter().map(describe).collect();
        (!messages.is_empty()).then(|| Vec::from_iter(messages).join("\n"))
    }

    /// The GPUs and backends that are unhealthy. The messages can hold a container's log, so they stay out of state.
    pub fn unhealthy_placements(&self) -> Option<String> {
        let spots = self.health_info.iter().map(|it| format!("{} on {}", it.gpu, it.backend));
        let spots = Vec::from_iter(spots.collect::<BTreeSet<_>>()).join(", ");
        (!spots.is_empty()).then(|| {
            format!("Instances of {spots} are unhealthy. The deployment in NVCF has the message.")
        })
    }

    /// Sends the counts and rules that differ, and says whether any did.
    pub async fn scale_to(&self, wanted: &Deployment, nvcf: &Nvcf, cx: &Context) -> Result<bool> {
        if !wanted.is_placed_like(&self.to_deployment()) {
            return Err(Problem::new("The deployment has changed since the plan", "Plan again.")
                .at(Version::DEPLOYMENT));
        }
        let counterparts = wanted.counterparts(&self.specifications());
        let mut is_scaled = false;
        for (wanted, index) in wanted.specifications.iter().zip(counterparts) {
            let Some(live) = index.and_then(|it| self.deployment_specifications.get(it)) else {
                continue;
            };
            if *wanted == live.specification {
                continue;
            }
            let is_cleared =
                wanted.autoscaling.is_none() && live.specification.autoscaling.is_some();
            let autoscaling = wanted.autoscaling.as_ref();
            let body = wire::compact(json!({
                "minInstances": wanted.min_instances,
                "maxInstances": wanted.max_instances,
                "autoscalingConfiguration": autoscaling.map(|it| wire::keeping_unmodelled(it, &live.autoscaling)),
                "autoscalingConfigurationPolicy": is_cleared.then_some("PLATFORM_CONFIGURATION"),
            }));
            let path = [
                "deployments",
                &self.deployment_id,
                "gpu-specifications",
                &live.gpu_specification_id,
            ];
            nvcf.api.patch(path).json(&body).repeatable(true).send::<Ignored>(cx).await?;
            is_scaled = true;
        }
        Ok(is_scaled)
    }
}

impl Address {
    pub async fn deployment(&self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Live>, Error> {
        Ok(nvcf.api.get(self.under("deployments")).find::<Reply>(cx).await?.map(|it| it.deployment))
    }

    pub async fn deploy(&self, wanted: &Deployment, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let request = nvcf.api.post(self.under("deployments")).json(&wanted.to_json());
        let find = || async {
            Ok(self.deployment(nvcf, cx).await?.map(|deployment| Reply { deployment }))
        };
        let send = || async {
            match request.create(cx, OnRepeat::Refused, find).await {
                Ok(_) => Ok(Progress::Done(())),
                Err(error) if is_about_the_offer(&error) => {
                    await_offer(error, wanted, nvcf, cx).await
                }
                Err(error) => await_credential(error, cx),
            }
        };
        cx.wait("NVCF to accept the deployment", send)
            .await
            .map_err(|problem| problem.at(Version::DEPLOYMENT))
    }

    pub async fn wait_until_active(&self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let looks_at_error = AtomicU32::new(0);
        let failed = |detail| Problem::new("The deployment failed", detail).at(Version::DEPLOYMENT);
        let look = || async {
            let live = self.deployment(nvcf, cx).await?;
            let Some(live) = live.filter(|it| it.function_status != INACTIVE) else {
                return Err(failed("Something else removed it while it was starting.".to_owned()));
            };
            match (live.function_status.as_str(), live.health_messages()) {
                (ACTIVE, _) => Ok(Progress::Done(())),
                (ERROR, Some(health_messages)) => Err(failed(format!(
                    "NVCF reports, for version {}:\n\n{health_messages}",
                    self.version_id
                ))),
                (ERROR, None)
                    if looks_at_error.fetch_add(1, Ordering::Relaxed) >= LOOKS_FOR_A_REASON =>
                {
                    Err(failed("NVCF reports ERROR, and gives no reason.".to_owned()))
                }
                (phase, health_messages) => Ok(Progress::Waiting(format!(
                    "it is {phase}. {}",
                    health_messages.unwrap_or_default()
                ))),
            }
        };
        cx.watch("the deployment to be active", look).await
    }

    /// Scaling leaves the status alone, so this counts instances, if the key may see them.
    pub async fn wait_for_instances(
        &self,
        wanted: &Deployment,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let least =
            wanted.specifications.iter().map(|it| it.min_instances).fold(0, u32::saturating_add);
        let look = || async {
            match self.get(nvcf, cx).await?.running_instances() {
                Some(running) if running < least => {
                    Ok(Progress::Waiting(format!("{running} of {least} are running.")))
                }
                _ => Ok(Progress::Done(())),
            }
        };
        cx.watch("the instances to start", look).await
    }

    /// Removes a deployment, and waits until it has gone: NVCF answers before that, and even if it failed.
    pub async fn undeploy(
        &self,
        live: Option<Live>,
        drain: bool,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let Some(Live { function_status, .. }) = live else { return Ok(()) };
        let drain = drain && function_status != ERROR;
        if !(drain && function_status == INACTIVE) {
            nvcf.api
                .delete(self.under("deployments"))
                .query("graceful", drain)
                .find::<Ignored>(cx)
                .await?;
        }
        let reason = if drain {
            "it is finishing its queued requests. `graceful_deletion = false` drops them."
        } else {
            "NVCF still has it."
        };
        let look = || async {
            Ok(match self.deployment(nvcf, cx).await? {
                Some(_) => Progress::Waiting(reason.to_owned()),
                None => Progress::Done(()),
            })
        };
        cx.watch("the deployment to end", look).await
    }
}

fn is_about_the_offer(error: &Error) -> bool {
    let refusals = ["Invalid GPU", "Invalid InstanceType", "Invalid Backend"];
    error.is(502, NO_READY_CLUSTER) || refusals.iter().any(|words| error.is(400, words))
}

/// NVCF checks a deployment against a list of clusters that it caches for 15 minutes. So a refusal is
/// waited out if, and only if, a ready cluster offers all that is wanted.
async fn await_offer(
    error: Error,
    wanted: &Deployment,
    nvcf: &Nvcf,
    cx: &Context,
) -> Result<Progress<()>> {
    let Ok(offers) = Offers::read(nvcf, cx).await else { return Err(error.into()) };
    match wanted.specifications.iter().find_map(|it| placement::shortfall(it, &offers.ready)) {
        Some((_, reason)) => Err(error.note(reason).into()),
        None => Ok(Progress::Waiting(format!(
            "it can take 15 minutes to notice a new cluster. {}",
            error.message()
        ))),
    }
}
