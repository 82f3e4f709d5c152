//! `gpufleet_runai_node_pool`.

mod unmodelled;

use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Choice, Context, Listed, Plan, Problem, Resource, Result, format_duration,
};
use gpufleet_rules::names;
use serde_json::{Value, json};

use super::api::{self, non_empty};
use super::status::{Reported, Status};
use super::{Runai, deletion, duration, generation};
use crate::drift::{self, Tracking};
use crate::json::without_nulls;

const CLIQUE_LABEL: &str = "nvidia.com/gpu.clique";

/// A Run:ai node pool: the nodes of a cluster that carry one label. It neither creates nor labels nodes.
///
/// Projects and departments get their quota by pool. Nodes that no pool selects are in the pool `default`,
/// which every cluster has.
#[derive(Clone, Attributes)]
pub struct NodePool {
    /// The UUID of the cluster.
    #[attribute(forces_replacement, check = api::check_cluster_id)]
    cluster_id: String,
    /// The pool's name.
    #[attribute(forces_replacement, check = check_name)]
    name: String,
    /// The key of the label that selects its nodes.
    #[attribute(check = check_label_key)]
    label_key: String,
    /// The value of that label.
    #[attribute(non_empty, check = names::label_value)]
    label_value: String,
    /// What it is for. Needs Run:ai 3.0.
    #[attribute(non_empty, checked)]
    description: Option<String>,
    /// Whether pods with GPUs fill few nodes or spread over many.
    #[attribute(default = Placement::Binpack)]
    gpu_placement: Placement,
    /// The same for pods with no GPU.
    #[attribute(default = Placement::Binpack)]
    cpu_placement: Placement,
    /// How long a preemptible workload runs before it can be preempted, such as `"30m"`.
    #[attribute(default = Duration::ZERO)]
    min_guaranteed_runtime: Duration,
    /// Whether its nodes are joined by multi-node NVLink.
    #[attribute(default = Detection::Auto)]
    gpu_network_acceleration_detection: Detection,
    /// The label that names a node's NVLink domain.
    #[attribute(default = CLIQUE_LABEL.to_owned(), check = check_label_key)]
    gpu_network_acceleration_label_key: String,
    /// Waits until the cluster has taken in a change. A pool with no nodes is `Empty`, which counts as ready.
    #[attribute(default = true, local)]
    wait: bool,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The pool's id.
    #[attribute(computed, stable)]
    id: String,
    /// What the cluster last reported.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Placement {
    Binpack,
    Spread,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Detection {
    #[choice("Auto")]
    Auto,
    #[choice("Use")]
    Use,
    #[choice("DontUse")]
    DontUse,
}

fn check_name(name: &str) -> Result<(), String> {
    if matches!(name, "default" | "runai-excluded-nodes") {
        return Err(format!(
            "Run:ai reserves the name {name:?}. Choose another. A quota can name the pool \
             \"default\" with no resource for it."
        ));
    }
    names::dns_subdomain(name)
}

fn check_label_key(key: &str) -> Result<(), String> {
    const LONGEST: usize = 263;
    if key.len() > LONGEST {
        return Err(format!(
            "The key has {} characters. Run:ai takes at most {LONGEST}.",
            key.len()
        ));
    }
    names::label_key(key)
}

/// Marks a pool that this plan has seen, and that may not exist yet.
#[derive(Clone)]
struct Planned;

fn key(cluster_id: &str, name: &str) -> String {
    format!("{cluster_id}/{name}")
}

pub(super) fn is_planned(cluster_id: &str, name: &str, cx: &Context) -> bool {
    cx.recall::<Planned>(&key(cluster_id, name)).is_some()
}

impl NodePool {
    fn with(self, live: api::NodePool) -> Self {
        let status = live.status();
        let placement = |text: Option<String>| {
            text.and_then(|it| it.parse().ok()).unwrap_or(Placement::Binpack)
        };
        let (scheduling, detection) =
            (live.scheduling_configuration, live.gpu_network_acceleration_detection);
        Self {
            cluster_id: live.cluster_id,
            name: live.name,
            label_key: live.label_key,
            label_value: live.label_value,
            description: non_empty(live.description),
            gpu_placement: placement(scheduling.placement_strategy.gpu),
            cpu_placement: placement(scheduling.placement_strategy.cpu),
            min_guaranteed_runtime: duration::parse(&scheduling.min_guaranteed_runtime)
                .unwrap_or_default(),
            gpu_network_acceleration_detection: detection
                .and_then(|it| it.parse().ok())
                .unwrap_or(Detection::Auto),
            gpu_network_acceleration_label_key: non_empty(live.gpu_network_acceleration_label_key)
                .unwrap_or_else(|| CLIQUE_LABEL.to_owned()),
            wait: self.wait,
            tracking: self.tracking,
            id: live.id,
            status,
        }
    }

    /// Only what differs, since an older control plane or cluster refuses even a newer field's default.
    fn changes_from(&self, before: &Self) -> Value {
        let changed =
            |field: fn(&Self) -> String| Some(field(self)).filter(|now| *now != field(before));
        without_nulls(json!({
            "labelKey": changed(|pool| pool.label_key.clone()),
            "labelValue": changed(|pool| pool.label_value.clone()),
            "description": changed(|pool| pool.description.clone().unwrap_or_default()),
            "gpuNetworkAccelerationDetection": changed(|pool| pool.gpu_network_acceleration_detection.to_string()),
            "gpuNetworkAccelerationLabelKey": changed(|pool| pool.gpu_network_acceleration_label_key.clone()),
            "schedulingConfiguration": {
                "placementStrategy": {
                    "gpu": changed(|pool| pool.gpu_placement.to_string()),
                    "cpu": changed(|pool| pool.cpu_placement.to_string()),
                },
                "minGuaranteedRuntime": changed(|pool| format_duration(pool.min_guaranteed_runtime)),
            },
        }))
    }

    async fn written(self, reply: api::NodePool, runai: &Runai, cx: &Context) -> Self {
        cx.checkpoint(&self.clone().with(reply.clone()));
        let live = if self.wait { runai.settle(reply, cx).await } else { reply };
        self.with(live)
    }
}

impl Reported for api::NodePool {
    fn status(&self) -> Status {
        Status::new(&self.phase, &["Ready", "Empty"], self.phase_message.clone())
    }

    fn is_settled(&self) -> bool {
        self.status().ready || self.phase == "Unschedulable"
    }
}

impl Resource for NodePool {
    const TYPE_NAME: &str = "gpufleet_runai_node_pool";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if let Some((cluster_id, name)) = plan.known(Self::CLUSTER_ID).zip(plan.known(Self::NAME)) {
            cx.remember(key(&cluster_id, &name), Planned);
        }
        Tracking::plan(plan);
        deletion::replace_if_deleting(plan, Self::STATUS, |prior| &prior.status);
        if plan.is_set(Self::DESCRIPTION) {
            generation::needs_3_0(plan, Self::DESCRIPTION, "Remove the description.", cx).await;
        }
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        let body = self.changes_from(&Self::blank()?);
        let made = runai.create_named(&self.cluster_id, &self.name, body, cx).await?;
        drift::save_baseline(&unmodelled::of(&made), cx)?;
        Ok(self.written(made, runai, cx).await)
    }

    async fn read(mut self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        let Some(live) = runai.find_own(&self.id, &self.cluster_id, cx).await? else {
            return Ok(None);
        };
        self.tracking.refresh(unmodelled::of(&live), cx)?;
        Ok(Some(self.with(live)))
    }

    async fn update(self, prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::NodePool = runai.get_own(&self.id, &self.cluster_id, cx).await?;
        let repair = self.tracking.repair(&prior.tracking, unmodelled::of(&live), cx);
        let mut patch = self.changes_from(&prior);
        unmodelled::add_to(&mut patch, &live, &repair.restored, self.gpu_placement.as_str());
        let request = runai.client.patch(api::path::<api::NodePool>(&self.id));
        let changed = request.json(&patch).repeatable(true).send(cx).await?;
        repair.finish(&unmodelled::of(&changed), cx)?;
        Ok(self.written(changed, runai, cx).await)
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        if runai.find_own::<api::NodePool>(&self.id, &self.cluster_id, cx).await?.is_none() {
            return Ok(());
        }
        runai.delete::<api::NodePool>(&self.id, None, cx).await?;
        if let Some(disconnection) = runai.disconnection(&self.cluster_id, cx).await
            && runai.remains::<api::NodePool>(&self.id, cx).await?.is_some()
        {
            let detail = format!(
                "{disconnection} Run:ai removes the node pool {:?} when it connects.",
                self.name
            );
            cx.warn(Problem::new("The cluster is not connected", detail));
            return Ok(());
        }
        runai.wait_until_deleted::<api::NodePool>(&self.id, cx).await
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::NodePool = runai.imported(id, cx).await?;
        if live.is_default {
            let detail = "It has no label, and Run:ai creates and deletes it with its cluster. A \
                quota can name it as \"default\".";
            return Err(Problem::new("The default node pool cannot be imported", detail));
        }
        Ok(Self::blank()?.with(live))
    }
}

impl Listed for NodePool {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        let pools = runai.list::<api::NodePool>(&[], cx).await?.into_iter();
        pools.filter(|pool| !pool.is_default).map(|pool| Ok(Self::blank()?.with(pool))).collect()
    }
}
