//! What a function's objects depend on besides its attributes.

use std::collections::BTreeMap;

use gpufleet_plugin::{Context, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::gpu::{ModelLabel, Platform};
use gpufleet_rules::inventory::Distribution;
use serde::{Deserialize, Serialize};

use super::Function;
use super::multi_node::{self, MultiNodeFacts};
use super::transition::Transition;
use crate::client::{Api, Kind};
use crate::view::project::PodSecurity;
use crate::view::{View, scheduler};
use crate::workload::pod::{Defaults, Gpu, Inherited, PodFacts};

/// Selects the pods of a function that we made.
pub const FUNCTION_LABEL: &str = "gpufleet/function";

/// Stored in private state: add only fields with defaults.
#[derive(Clone, Serialize, Deserialize)]
pub struct Facts {
    pub scheduling: Scheduling,
    /// Whether `gpu.model` names a Baidu cGPU resource.
    #[serde(default)]
    pub cce: bool,
    /// Whether the project enforces the Pod Security level `restricted`.
    #[serde(default)]
    pub restricted: bool,
    pub inherited: Option<Inherited>,
    pub container: String,
    pub selector: BTreeMap<String, String>,
    /// An imported Service's name, where that is not the function's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub service_name: Option<String>,
    /// An imported Service's port, where that is not the container's.
    pub service_port: Option<u16>,
    #[serde(flatten)]
    pub pod: PodFacts,
    #[serde(default, skip_serializing_if = "MultiNodeFacts::is_default")]
    pub multi_node: MultiNodeFacts,
    /// Whether the update that is being planned or written replaces the pods.
    #[serde(skip)]
    pub restarts: bool,
    /// How the update that is being written replaces them.
    #[serde(skip)]
    pub transition: Transition,
}

/// The scheduler, and what it was chosen on.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Scheduling {
    pub scheduler: Scheduler,
    /// What the provider block named at the time.
    pub named: Option<Scheduler>,
    pub has_quota: bool,
}

impl Scheduling {
    /// The scheduler, where that needs no detection. A function stays with its own, whatever is installed later,
    /// until the provider block names another, or it gets a quota that its scheduler may not be the one for.
    pub fn settled(previous: Option<Self>, has_quota: bool, cx: &Context) -> Option<Scheduler> {
        let named = scheduler::named(cx);
        let stays = |previous: &Self| {
            let is_newly_queued =
                has_quota && !previous.has_quota && previous.scheduler.is_built_in();
            !is_newly_queued && named.is_none_or(|named| Some(named) == previous.named)
        };
        previous.filter(stays).map(|previous| previous.scheduler).or(named)
    }
}

impl Facts {
    pub async fn find(function: &Function, previous: Option<&Self>, api: Api<'_>) -> Result<Self> {
        let has_quota = function.quota.is_some();
        let scheduler =
            match Scheduling::settled(previous.map(|facts| facts.scheduling), has_quota, api.cx) {
                Some(scheduler) => scheduler,
                None => api.scheduler_at_apply().await?,
            };
        let scheduling = Scheduling { scheduler, named: scheduler::named(api.cx), has_quota };
        let (pod, carried) = (&function.pod, Self::carried_over(function, previous, scheduling));
        let cx = function.pod_context(&carried);
        let (cce, restricted, policy, secrets, ()) = tokio::try_join!(
            is_cce(pod.devices.gpu.as_ref(), scheduler, api),
            is_restricted(&function.project, api),
            function.current_policy(api),
            Box::pin(pod.secrets.revision(&cx, api)),
            Box::pin(pod.volumes.check_claims(&cx, api)),
        )?;
        let inherited = policy.as_ref().map(|policy| Inherited::of(policy, pod));
        let pod = PodFacts { secrets, secrets_version: pod.secrets.version(), ..carried.pod };
        let mut facts = Self { cce, restricted, inherited, pod, ..carried };
        if function.multi_node.is_some() {
            Box::pin(multi_node::require_controller(api)).await?;
            Box::pin(multi_node::confine(function, &mut facts, View::fresh(api))).await?;
        }
        if previous.is_none() {
            facts.note_model_labels(function, None, View::fresh(api)).await;
        }
        policy.iter().try_for_each(|policy| function.check_permitted(policy, &facts))?;
        Ok(facts)
    }

    /// What stays of the `previous` facts, less what the configuration has come to declare.
    pub fn carried_over(
        function: &Function,
        previous: Option<&Self>,
        scheduling: Scheduling,
    ) -> Self {
        let mut facts = previous.cloned().unwrap_or_else(|| Self::of_new(function, scheduling));
        facts.pod.hand_over_to(&function.pod);
        facts.container = function.container_name.clone().unwrap_or(facts.container);
        if !function.selector.is_empty() {
            facts.selector.clone_from(&function.selector);
        }
        Self { scheduling, ..facts }
    }

    /// Finds out whether an update restarts the pods. If so, those that 0.1.0 made get today's defaults with it.
    pub fn note_restart(&mut self, desired: &Function, prior: &Function, previous: &Self) {
        self.restarts = desired.restarts(self, prior, previous);
        let is_ours = self.selector.contains_key(FUNCTION_LABEL) || prior.common.is_from_a_create();
        if self.restarts && is_ours && self.pod.defaults == Defaults::Deferred {
            self.pod.defaults = Defaults::InForce;
        }
    }

    /// Adds the labels by which this cluster names the function's card. That changes the template, so it waits for
    /// an update that restarts the pods anyway, and an imported pod's for another model or node group. A cloud's label is never
    /// dropped: the nodes that called for it may come back.
    pub async fn note_model_labels(
        &mut self,
        desired: &Function,
        prior: Option<&Function>,
        view: View<'_>,
    ) {
        let product =
            |function: &Function| function.pod.devices.gpu.as_ref().and_then(Gpu::product);
        // Kueue would have a LeaderWorkerSet made anew for another affinity.
        let is_fixed = self.pod.defaults == Defaults::Imported
            || desired.multi_node.is_some() && self.scheduler().profile().queue_is_immutable;
        let keeps_labels = is_fixed
            && prior.is_some_and(|it| {
                product(it) == product(desired) && it.node_group == desired.node_group
            });
        if keeps_labels || prior.is_some() && !self.restarts {
            return;
        }
        self.pod.model_labels.remove(&ModelLabel::NodeGroup);
        if let Some(product) = product(desired).filter(|_| !self.cce) {
            self.pod
                .model_labels
                .extend(Box::pin(view.model_labels(&product, desired.node_group.as_deref())).await);
        }
    }

    pub fn of_new(function: &Function, scheduling: Scheduling) -> Self {
        let ours = || [(FUNCTION_LABEL.to_owned(), function.name.clone())].into();
        Self {
            scheduling,
            cce: false,
            restricted: false,
            inherited: None,
            container: function.container_name.clone().unwrap_or_else(|| function.name.clone()),
            selector: if function.selector.is_empty() { ours() } else { function.selector.clone() },
            service_name: None,
            service_port: None,
            pod: PodFacts { defaults: Defaults::InForce, ..PodFacts::default() },
            multi_node: MultiNodeFacts::default(),
            restarts: false,
            transition: Transition::default(),
        }
    }

    pub fn scheduler(&self) -> Scheduler {
        self.scheduling.scheduler
    }

    pub fn platform(&self) -> Platform {
        Platform { scheduler: self.scheduler(), cce: self.cce }
    }
}

/// Nodes are listed only for a request whose meaning depends on the answer.
pub async fn is_cce(gpu: Option<&Gpu>, scheduler: Scheduler, api: Api<'_>) -> Result<bool> {
    if scheduler.profile().cce_component.is_none() || !gpu.is_some_and(Gpu::names_only_a_model) {
        return Ok(false);
    }
    match api.nodes().await {
        // Such a user can still name Baidu's resource outright.
        Err(error) if error.lacks_right() => Ok(false),
        nodes => Ok(Distribution::of(nodes?.iter()) == Distribution::Cce),
    }
}

pub async fn is_restricted(project: &str, api: Api<'_>) -> Result<bool> {
    match api.get(&Kind::NAMESPACE.named(project)).await {
        Err(error) if error.lacks_right() => Ok(false),
        namespace => {
            Ok(namespace?.as_ref().and_then(PodSecurity::of) == Some(PodSecurity::Restricted))
        }
    }
}
