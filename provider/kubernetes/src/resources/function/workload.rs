//! The workload, put together from the attributes and taken apart again.

use gpufleet_plugin::{Problem, Result};
use serde_json::{Value, json};

use super::transition::Surge;
use super::{Facts, Function, MultiNode, Rollout};
use crate::apply::{FieldPath, Live, Manifest};
use crate::client::{Api, Json};
use crate::view::View;
use crate::view::node_group::GROUP_KEY;
use crate::workload::pod::PodContext;
use crate::workload::queue;
use crate::workload::trial::{self, Verdict};

/// Tells an import which of the pod's fields are the patch's, and which the attributes'.
pub const PATCH_ANNOTATION: &str = "gpufleet/pod-patch";

impl Function {
    /// What the pod depends on besides its own attributes.
    pub(super) fn pod_context<'a>(&'a self, facts: &'a Facts) -> PodContext<'a> {
        PodContext {
            project: &self.project,
            function: &self.name,
            container: &facts.container,
            selector: &facts.selector,
            platform: facts.platform(),
            quota: self.quota.as_deref(),
            preemptible: self.preemptibility(facts),
            is_restricted: facts.restricted,
            node_group: self.node_group.as_deref(),
            inherited: facts.inherited.as_ref(),
            drain_seconds: self.rollout.as_ref().and_then(Rollout::drain_seconds),
            facts: &facts.pod,
        }
    }

    /// The pod template, with `pod_patch` applied.
    pub(super) fn template(&self, facts: &Facts) -> Result<Value> {
        self.pod.template(&self.pod_context(facts))
    }

    /// All that the workload makes its pods from, given the pod `template`.
    pub(super) fn revision(&self, facts: &Facts, template: &Value) -> Value {
        match &self.multi_node {
            Some(multi_node) => multi_node.revision(template, &self.name, facts),
            None => template.clone(),
        }
    }

    /// What the scheduler is told. KAI would take a LeaderWorkerSet with no priority for training, and preempt it.
    fn preemptibility(&self, facts: &Facts) -> Option<bool> {
        let is_mistaken = self.multi_node.is_some()
            && self.pod.placement.priority_class.is_none()
            && facts.scheduler().profile().preemptibility.is_some();
        self.preemptible.or(is_mistaken.then_some(false))
    }

    /// Whether writing this function over `prior`, as a refresh read it, replaces the pods.
    pub(super) fn restarts(&self, facts: &Facts, prior: &Self, previous: &Facts) -> bool {
        let drift = prior.common.drift_undone_by(&self.common);
        let revision_field = self.workload_kind().revision_field().join(".");
        // A change that an attribute shows is in `prior`, and `ignore_changes` may keep it.
        let repairs_template = drift.iter().any(|it| {
            it.attribute.is_none()
                && it.field.as_ref().is_some_and(|field| field.starts_with(&revision_field))
        });
        let revision = |function: &Self, facts| {
            Some(function.revision(facts, &function.template(facts).ok()?))
        };
        repairs_template || revision(self, facts) != revision(prior, previous)
    }

    pub(super) fn workload(&self, facts: &Facts, template: &Value) -> Result<Manifest> {
        let (resting, surging) = (self.resting_bounds(), self.surging_bounds());
        let bounds =
            surging.as_ref().filter(|_| facts.transition.surge != Surge::No).unwrap_or(&resting);
        let revision = self.revision(facts, template);
        let mut spec = match self.multi_node {
            Some(_) => MultiNode::spec(revision, bounds),
            None => json!({
                "selector": { "matchLabels": facts.selector },
                "strategy": { "type": "RollingUpdate", "rollingUpdate": bounds },
                "minReadySeconds": Some(self.min_ready().as_secs()).filter(|seconds| *seconds > 0),
                "progressDeadlineSeconds": self.progress_deadline(facts).as_secs(),
                "template": revision,
            }),
        };
        let count = self.replicas.map(|it| it + u32::from(facts.transition.keeps_spare && it > 0));
        FieldPath::new(&["replicas"]).set(&mut spec, json!(count));
        let body = json!({ "metadata": self.workload_metadata(facts)?, "spec": spec });
        let manifest = Manifest::new(self.workload_key(), body)
            .alternating(self.workload_kind().bounds_field(), surging.into_iter().chain([resting]));
        Ok(match self.replicas {
            None => manifest.releasing(&["spec", "replicas"]),
            // The last write may have counted a spare replica, which has gone since.
            Some(count) if self.multi_node.is_some() => {
                manifest.alternating(&["spec", "replicas"], [count.into()])
            }
            Some(_) => manifest,
        })
    }

    fn workload_metadata(&self, facts: &Facts) -> Result<Value> {
        let queue =
            queue::metadata(facts.scheduler(), self.quota.as_deref(), self.preemptibility(facts))?;
        let mut annotations = queue.annotations;
        annotations.extend(self.node_group.clone().map(|group| (GROUP_KEY.to_owned(), group)));
        annotations.extend(
            self.pod.pod_patch.as_ref().map(|it| (PATCH_ANNOTATION.to_owned(), it.to_string())),
        );
        if let Some(multi_node) = &self.multi_node {
            // LeaderWorkerSet reads Volcano's queue from the set, and Volcano itself from the pods.
            annotations.extend(queue.pod_annotations);
            annotations.extend(multi_node.one_block(facts).iter().flat_map(|it| it.annotations()));
        }
        Ok(json!({ "labels": queue.labels, "annotations": annotations }))
    }

    /// The API server accepts a workload whose pods it will refuse, so a pod is tried first.
    ///
    /// Only a refusal that is sure to hit the real pods counts. A full quota may have room by the time
    /// they come, and other policies may judge by who asks.
    pub(super) async fn dry_run(&self, facts: &Facts, api: Api<'_>) -> Result<()> {
        if self.replicas == Some(0) {
            return Ok(());
        }
        let pod = self.template(facts)?;
        let pod =
            Box::pin(self.for_checks(&pod, None, facts).0.queued(&pod, View::fresh(api))).await;
        let verdict = trial::send(&self.name, &self.project, &pod, api).await;
        let signs = ["violates PodSecurity", "ValidatingAdmissionPolicy 'gpufleet"];
        match verdict {
            Verdict::Refused(message) if signs.iter().any(|sign| message.contains(sign)) => {
                let summary =
                    format!("The cluster would refuse the pods of function {:?}", self.name);
                Err(Problem::new(summary, format!("Nothing was changed. {message}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn observe_workload(&mut self, facts: &Facts, live: &Live) {
        let (kind, workload, mut pod) = (self.workload_kind(), live.main(), self.pod.clone());
        let implied = self.preemptibility(facts).filter(|_| self.preemptible.is_none());
        pod.observe(&self.pod_context(facts), kind.template(workload), live);
        self.pod = pod;
        self.multi_node.iter_mut().for_each(|it| it.observe(facts, workload));
        self.quota = queue::quota_of(facts.scheduler(), workload, self.quota.is_some());
        self.preemptible =
            queue::preemptible_of(facts.scheduler(), workload).filter(|it| Some(*it) != implied);
        self.replicas = self.replicas.and(workload["spec"]["replicas"].integer());
        self.rollout = Rollout::observed(self.rollout.as_ref(), self.min_ready(), kind, workload);
    }
}
