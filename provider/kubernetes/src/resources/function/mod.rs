//! `gpufleet_function`: a Deployment or a LeaderWorkerSet, with its Service, autoscaler and disruption budget.
//!
//! The attributes that make its pods are in [`crate::workload::pod`].

mod adoption;
mod autoscaling;
mod checks;
mod data_source;
mod facts;
mod import;
mod multi_node;
mod node_group;
mod planned;
mod planning;
mod rollout;
mod service;
mod smoke_test;
mod status;
mod tainted;
#[cfg(test)]
mod tests;
mod transition;
mod update;
mod upgrade;
mod validation;
mod workload;

use std::collections::BTreeMap;
use std::time::Duration;

pub use adoption::other_gpu_workloads;
use autoscaling::Autoscaling;
pub use data_source::FunctionData;
use facts::Facts;
use gpufleet_plugin::{Attributes, Context, Data, Draft, Parsed, Plan, Resource, Result};
use gpufleet_rules::names;
use multi_node::MultiNode;
use rollout::{Portion, Rollout};
use serde_json::Value;
use service::Exposure;
use smoke_test::SmokeTest;
use status::Status;
use transition::Update;

use crate::apply::{self, Common, Composite, Live, Manifest};
use crate::client::{Api, Json, Key, Kind, Kubernetes};
use crate::resources::adoption::Purpose;
use crate::view::View;
use crate::workload::pod::{self, Defaults, Inherited, Pod, Ports};
use crate::workload::{Deployment, LeaderWorkerSet, WorkloadKind, kind_of, template_of};

/// A container that serves on GPUs: a Deployment, with a Service, a HorizontalPodAutoscaler and a
/// PodDisruptionBudget where they are asked for. With `multi_node`, a LeaderWorkerSet takes the Deployment's place.
///
/// A plan checks that it fits its quota and its nodes. Apply waits until it runs, or says why it does not. The
/// default timeouts are ten minutes, plus `health.startup_timeout` for each replica, and once more with `multi_node`.
#[derive(Clone, Attributes)]
pub struct Function {
    /// The name of the Deployment, and of its other objects.
    #[attribute(forces_replacement, check = names::dns_label)]
    pub name: String,
    /// The namespace: a `gpufleet_project`, or one that something else made.
    #[attribute(forces_replacement, check = names::dns_label)]
    pub project: String,
    /// The queue that it runs on: a `gpufleet_quota`, or one that something else made. Under Kueue this is a
    /// LocalQueue in the project, and changing it makes the Deployment anew.
    #[attribute(checked, check = names::dns_subdomain)]
    pub quota: Option<String>,
    /// The `gpufleet_node_group` that it runs on, and inherits from.
    #[attribute(checked, check = names::dns_subdomain)]
    pub node_group: Option<String>,

    #[attribute(flatten)]
    pod: Pod,
    /// Makes each replica several pods, for a model that is larger than a node: a leader, which takes the requests,
    /// and workers. The cluster needs LeaderWorkerSet. Adding or removing this replaces the function.
    #[attribute(checked)]
    multi_node: Option<MultiNode>,

    /// How many replicas run. Left out, the count is never sent: it starts at one, and is left to `autoscaling`
    /// or to an autoscaler of your own.
    #[attribute(checked, range = 0..=100_000, conflicts_with = Self::AUTOSCALING)]
    replicas: Option<u32>,
    /// Scales the replicas towards at least one target.
    #[attribute(checked, validate = Autoscaling::validate)]
    autoscaling: Option<Autoscaling>,

    #[attribute(flatten)]
    exposure: Exposure,
    /// How an update replaces replicas. By default each new one is ready before an old one stops, wherever there
    /// is room for one more, and an update that fails is rolled back.
    #[attribute(checked, validate = Rollout::validate)]
    rollout: Option<Rollout>,
    /// How many replicas must stay up while nodes are drained: a number, or a percentage such as `"50%"`.
    min_available: Option<Parsed<Portion>>,

    /// Under KAI, whether it may be preempted, and so may use more than its quota's guarantee.
    #[attribute(checked)]
    preemptible: Option<bool>,

    /// For an imported Deployment, the container that this resource manages. Left out, it stays the one that
    /// it is; a new function's has the function's name. Naming another replaces the pods.
    #[attribute(check = names::dns_label)]
    container_name: Option<String>,
    /// For an imported Deployment, the labels that select its pods. Left out, they stay as they are.
    /// Kubernetes cannot change them, so giving others makes the Deployment anew.
    #[attribute(non_empty, check_keys = names::label_key, check = names::label_value)]
    selector: BTreeMap<String, String>,

    /// Whether apply waits until every replica is updated and ready.
    #[attribute(local, default = true)]
    wait: bool,
    /// A request to send through the API server after each rollout. A wrong answer fails the apply.
    #[attribute(requires = Ports::PORT)]
    smoke_test: Option<SmokeTest>,

    #[attribute(flatten)]
    common: Common,
    /// What it takes from its node group. When that changes, so does this, and the function restarts.
    #[attribute(computed)]
    inherited: Option<Inherited>,
    /// How it is doing.
    #[attribute(computed)]
    status: Status,
}

impl Function {
    fn key(&self, kind: &Kind) -> Key {
        kind.within(&self.project, &self.name)
    }

    fn workload_kind(&self) -> &'static dyn WorkloadKind {
        if self.multi_node.is_some() { &LeaderWorkerSet } else { &Deployment }
    }

    fn workload_key(&self) -> Key {
        self.key(&self.workload_kind().api_kind())
    }
}

impl Composite for Function {
    type Facts = Facts;

    /// A function whose first rollout failed holds nothing, and is best made anew.
    const TAINTS: bool = true;

    const RECREATES_MAIN: bool = true;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn main_key(&self, _: Api<'_>) -> Result<Key> {
        Ok(self.workload_key())
    }

    fn import_id(&self, _: &Facts) -> String {
        format!("{}/{}", self.project, self.name)
    }

    fn looks_created_by_us(workload: &Value) -> bool {
        let labels = || template_of(workload)["metadata"]["labels"].string_map();
        kind_of(workload)
            .selector(workload)
            .unwrap_or_else(labels)
            .contains_key(facts::FUNCTION_LABEL)
    }

    async fn facts(&self, previous: Option<&Facts>, api: Api<'_>) -> Result<Facts> {
        Box::pin(multi_node::refuse_namesake(self, api)).await?;
        let facts = Box::pin(Facts::find(self, previous, api)).await?;
        Box::pin(self.dry_run(&facts, api)).await?;
        Ok(facts)
    }

    async fn facts_for_update(
        &self,
        prior: &Self,
        previous: &Facts,
        api: Api<'_>,
    ) -> Result<Facts> {
        let mut facts = Box::pin(Facts::find(self, Some(previous), api)).await?;
        facts.note_restart(self, prior, previous);
        facts.note_model_labels(self, Some(prior), View::fresh(api)).await;
        Box::pin(self.dry_run(&facts, api)).await?;
        if let Some(live) = &api.get(&self.workload_key()).await? {
            let template = &self.template(&facts)?;
            let update = Update { desired: self, facts: &facts, template, prior, previous, live };
            facts.transition = Box::pin(update.transition(api)).await?;
        }
        Ok(facts)
    }

    fn manifests(&self, facts: &Facts) -> Result<Vec<Manifest>> {
        let template = self.template(facts)?;
        let companions =
            [self.service(facts, &template), self.autoscaler(), self.disruption_budget(facts)];
        Ok(std::iter::once(self.workload(facts, &template)?)
            .chain(self.pod.objects(&self.pod_context(facts)))
            .chain(companions.into_iter().flatten())
            .collect())
    }

    fn observe(mut self, facts: &Facts, live: &Live) -> Self {
        self.observe_workload(facts, live);
        self.observe_service(facts, live);
        self.observe_autoscaler(live);
        self.observe_disruption_budget(live);
        self.inherited = facts.inherited.as_ref().map(Inherited::shown);
        self.status = Status::of(&self, facts, live);
        self
    }

    async fn is_in_use(&self, key: &Key, live: &Live, api: Api<'_>) -> Result<bool> {
        let pods = self.workload_kind().pods(live.main());
        Ok(key.kind != Kind::SERVICE && pod::is_in_use(key, &pods, api).await?)
    }

    fn must_recreate(facts: &Facts, manifest: &Manifest, _: &Value) -> bool {
        manifest.key.kind.runs_pods() && facts.transition.recreation.is_some()
    }

    async fn settle(&self, facts: &Facts, live: &mut Live, api: Api<'_>) -> Result<()> {
        self.roll_out(facts, live, api).await
    }
}

impl Resource for Function {
    const TYPE_NAME: &'static str = "gpufleet_function";
    const SCHEMA_VERSION: i64 = 1;
    const IDENTITY: &'static [&'static str] = &[Self::PROJECT.name(), Self::NAME.name()];
    type Service = Kubernetes;

    fn validate(config: &Draft<Self>) -> Result<()> {
        validation::across_attributes(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        planning::plan(plan, cx).await
    }

    fn default_timeout(&self) -> Duration {
        let replicas =
            self.replicas.or(self.autoscaling.as_ref().map(|scaling| scaling.max)).unwrap_or(1);
        // A LeaderWorkerSet starts its extra replica, and then each of the others.
        let starts = replicas.max(1) + u32::from(self.multi_node.is_some());
        let startups = self.pod.startup_timeout(Defaults::InForce).saturating_mul(starts);
        rollout::PULL_ALLOWANCE + startups.min(Duration::from_hours(24))
    }

    async fn plan_destroy(&self, cx: &Context) -> Result<()> {
        crate::view::removals::note(&self.common, self.quota.as_deref(), cx);
        Ok(())
    }

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        apply::create(self, cluster.api(cx)).await
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        let api = cluster.api(cx);
        let Some(mut function) = Box::pin(apply::read(self, api)).await? else { return Ok(None) };
        if let Some(facts) = apply::recorded_facts::<Self>(cx) {
            let edited = function.pod.secrets.drift(&function.pod_context(&facts), api).await?;
            if !edited.is_empty() {
                function.common.add_drift(edited, &function.common.ignored(cx));
            }
        }
        function.note_late_start(api).await;
        Ok(Some(function.noting_idle_autoscaler().with_cause(api).await))
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        Box::pin(apply::update_or_undo(self, prior, cluster.api(cx))).await
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        apply::delete(&self, cluster.api(cx), async { Ok(()) }).await
    }

    fn upgrade(_: i64, state: &mut Data) -> Result<()> {
        upgrade::from_version_0(state);
        Ok(())
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let [project, name] = apply::import_id(id, "PROJECT/NAME")?;
        Self::find(project, name, Purpose::Import, cluster.api(cx)).await
    }
}
