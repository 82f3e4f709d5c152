//! `gpufleet_domino_hardware_tier`.

mod checks;
mod data_source;
mod revival;
mod translation;
mod unmodelled;

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{
    Attributes, Context, Decimal, Draft, Listed, Parsed, Plan, Problem, Resource, Result,
};
use gpufleet_rules::{Quantity, names};

pub use checks::{is_for_model_apis, missing};
pub use data_source::HardwareTiers;

use super::Domino;
use super::api::Tier;
use crate::drift::{self, Tracking};
use crate::names::{check_word, gone, no_such};

type Amount = Parsed<Quantity>;

/// A Domino hardware tier: the CPU, memory and GPUs that a workspace, a job or one instance of a Model API gets,
/// and the node pool that it runs in. With `for_model_apis` it has every field of the Model API resource quota form.
///
/// Domino never deletes a tier, so destroy archives it. A later create with the same `id` brings it back, if the
/// deployment allows that.
#[derive(Clone, Attributes)]
pub struct HardwareTier {
    /// The id that you choose for it, such as `h100-1`. Projects and Model APIs refer to it by this.
    #[attribute(forces_replacement, check = check_word)]
    id: String,
    /// The name that users see.
    #[attribute(non_empty)]
    name: String,
    /// The value of the label `dominodatalab.com/node-pool` on the nodes that it runs on.
    #[attribute(non_empty, check = names::label_value)]
    node_pool: String,
    /// The CPU request, such as `4` or `"500m"`.
    cores: Amount,
    /// The CPU limit. It equals `cores` unless given.
    cores_limit: Option<Amount>,
    /// The memory request, such as `"16Gi"`.
    memory: Amount,
    /// The memory limit. It equals `memory` unless given.
    memory_limit: Option<Amount>,
    /// Lets a pod have more shared memory than the default, as PyTorch's data loaders need.
    #[attribute(default = false)]
    allow_shared_memory_to_exceed_default: bool,
    /// The most shared memory that it may then have.
    shared_memory_limit: Option<Amount>,
    /// The number of GPUs. More than none needs `gpu_resource`.
    #[attribute(default = 0)]
    gpu_count: u16,
    /// The Kubernetes resource that counts those GPUs, such as `nvidia.com/gpu` or `nvidia.com/mig-1g.10gb`.
    #[attribute(check = checks::gpu_resource)]
    gpu_resource: Option<String>,
    /// Whether users can choose it.
    #[attribute(default = true)]
    visible: bool,
    /// Whether everyone may use it, and not only the organisations that it was granted to.
    #[attribute(default = true)]
    global: bool,
    /// Whether it is the default for workspaces and jobs. Model APIs have `default_for_model_apis`.
    #[attribute(default = false)]
    default: bool,
    /// Whether it is offered for Model APIs.
    #[attribute(default = false)]
    for_model_apis: bool,
    /// Whether it is the default for Model APIs.
    #[attribute(default = false)]
    default_for_model_apis: bool,
    /// The cost that Domino's reports count for each minute.
    #[attribute(default = Decimal::default(), range = 0..=1_000_000)]
    cents_per_minute: Decimal,
    /// The most executions that may use it at once.
    #[attribute(range = 1..=1_000_000)]
    max_simultaneous_executions: Option<u32>,
    /// Labels for its pods.
    #[attribute(check_keys = names::label_key, check = names::label_value)]
    pod_labels: BTreeMap<String, String>,
    /// Annotations for its pods.
    #[attribute(check_keys = names::annotation_key)]
    pod_annotations: BTreeMap<String, String>,
    /// Other resources that its pods request, such as an RDMA device.
    #[attribute(check_keys = names::resource_name, check = checks::quantity)]
    additional_requests: BTreeMap<String, String>,
    /// The limits on other resources.
    #[attribute(check_keys = names::resource_name, check = checks::quantity)]
    additional_limits: BTreeMap<String, String>,
    /// Linux capabilities for its pods, such as `IPC_LOCK`.
    capabilities: BTreeSet<String>,
    /// The data plane that it runs in. Left out, Domino chooses, and the choice is left alone.
    #[attribute(non_empty)]
    data_plane_id: Option<String>,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The address of the Domino that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    deployment_url: String,
}

impl Resource for HardwareTier {
    const TYPE_NAME: &str = "gpufleet_domino_hardware_tier";
    const IDENTITY: &[&str] = &["id"];
    type Service = Domino;

    fn validate(config: &Draft<Self>) -> Result<()> {
        checks::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        Tracking::plan(plan);
        checks::plan(plan, cx).await;
        Ok(())
    }

    async fn create(mut self, domino: &Domino, cx: &Context) -> Result<Self> {
        self.deployment_url = domino.url();
        let made = match domino.tier(&self.id, cx).await? {
            None => domino.create_tier(&self.id, self.to_api(), cx).await?,
            Some(archived) if archived.fields.flags.is_archived => {
                revival::reuse_id(&self, archived, domino, cx).await?
            }
            Some(_) => {
                return Err(Problem::already_exists(
                    Self::TYPE_NAME,
                    format!("The hardware tier {:?}", self.id),
                    &self.id,
                ));
            }
        };
        drift::save_baseline(&self.unmodelled(&made), cx)?;
        let state = self.with(made.fields);
        cx.checkpoint(&state);
        checks::warn_of_other_defaults(&state, domino, cx).await;
        Ok(state)
    }

    async fn read(mut self, domino: &Domino, cx: &Context) -> Result<Option<Self>> {
        domino.check_deployment(&self.deployment_url)?;
        self.deployment_url = domino.url();
        let Some(live) = domino.active_tier(&self.id, cx).await? else { return Ok(None) };
        self.tracking.refresh(self.unmodelled(&live), cx)?;
        Ok(Some(self.with(live.fields)))
    }

    async fn update(self, prior: Self, domino: &Domino, cx: &Context) -> Result<Self> {
        domino.check_deployment(&self.deployment_url)?;
        let live = domino.active_tier(&self.id, cx).await?;
        let live = live.ok_or_else(|| gone("hardware tier", &self.id))?;
        let repair = self.tracking.repair(&prior.tracking, self.unmodelled(&live), cx);
        let restored = Tier::of(repair.restored.clone())?;
        let changes = self.changes_to(&restored.fields);
        let stored = domino.change_tier(restored, changes, cx).await?;
        repair.finish(&self.unmodelled(&stored), cx)?;
        let state = self.with(stored.fields);
        checks::warn_of_other_defaults(&state, domino, cx).await;
        Ok(state)
    }

    async fn delete(self, domino: &Domino, cx: &Context) -> Result<()> {
        domino.check_deployment(&self.deployment_url)?;
        let advice = "If it is a default or in use, move those to another tier first. To only \
            hide it, set `visible = false`.";
        let archived = domino.archive_tier(&self.id, cx).await;
        Ok(archived.map_err(|error| match error.status() {
            Some(400 | 409 | 422 | 500) => error.note(advice),
            _ => error,
        })?)
    }

    async fn import(id: &str, domino: &Domino, cx: &Context) -> Result<Self> {
        if let Some(live) = domino.active_tier(id, cx).await? {
            return Ok(Self::imported(live.fields, domino));
        }
        let ids: Vec<_> = domino.active_tiers(cx).await?.into_iter().map(|tier| tier.id).collect();
        Err(no_such("hardware tier", id, &ids))
    }
}

impl Listed for HardwareTier {
    async fn list(domino: &Domino, cx: &Context) -> Result<Vec<Self>> {
        Ok(domino
            .active_tiers(cx)
            .await?
            .into_iter()
            .map(|live| Self::imported(live, domino))
            .collect())
    }
}
