//! Which workloads are functions, and what they have that a function does not show.

use std::sync::Arc;

use gpufleet_plugin::Result;
use gpufleet_rules::gpu::{GpuRequest, Platform, PodGpu};
use k8s_openapi::api::{apps, batch};
use serde_json::Value;

use super::import::{MATCH_EXPRESSIONS, leads_to};
use super::{Facts, Function};
use crate::apply::{self, FieldPath};
use crate::client::{Api, ApiError, Json, Kind, Selection};
use crate::resources::adoption::{self, Adoptable, Candidate, LeftOut, Purpose, Scope, Standing};
use crate::workload::leader_worker_set::NAME_LABEL;
use crate::workload::pod::{Gpu, main_container, may_use_gpus};
use crate::workload::{LeaderWorkerSet, kind_of, queue, template_of};

/// The other kinds that keep pods running, and where their pod template is.
const OTHER_WORKLOADS: [(Kind, &str); 3] = [
    (Kind::of::<apps::v1::StatefulSet>(), "/spec/template"),
    (Kind::of::<apps::v1::DaemonSet>(), "/spec/template"),
    (Kind::of::<batch::v1::CronJob>(), "/spec/jobTemplate/spec/template"),
];

impl Function {
    /// The Deployments and LeaderWorkerSets that ask for a GPU, and those that are functions already.
    pub async fn candidates(scope: &Scope, api: Api<'_>) -> Result<Vec<Candidate>> {
        let mut candidates = scope.pick(&Kind::DEPLOYMENT, api, Self::candidate).await?;
        let Some(kind) = api.served(&LeaderWorkerSet::KIND).await? else { return Ok(candidates) };
        let mut sets = match scope.pick(&kind, api, Self::candidate).await {
            // `other_gpu_workloads` says so.
            Err(error) if error.lacks_right() => Vec::new(),
            sets => sets?,
        };
        for set in sets.iter_mut().filter(|set| candidates.iter().any(|it| it.id == set.id)) {
            set.standing =
                Standing::Unfit("A Deployment has its name, and so its import id.".to_owned());
        }
        candidates.append(&mut sets);
        Ok(candidates)
    }

    fn candidate(workload: &Value) -> Option<Candidate> {
        let mut candidate = Candidate::new(&kind_of(workload).api_kind(), workload);
        if candidate.standing != Standing::Ours && !may_use_gpus(template_of(workload)) {
            return None;
        }
        let scheduler = queue::scheduler_of(workload);
        candidate.queue =
            queue::quota_of(scheduler, workload, true).map(|quota| (scheduler, quota));
        if let Some(reason) = obstacle(workload) {
            candidate.standing = Standing::Unfit(reason);
        }
        Some(candidate)
    }

    /// The Services and autoscalers that work on this workload, and are not part of the function.
    async fn neighbours(
        &self,
        workload: &Value,
        facts: &Facts,
        api: Api<'_>,
    ) -> Result<Vec<String>, ApiError> {
        let mut notes = Vec::new();
        for service in self.all_in_project(Kind::SERVICE, api).await?.iter() {
            let is_the_controllers = self.multi_node.is_some() && service.name() == self.name;
            if leads_to(service, workload)
                && !is_the_controllers
                && (service.name() != self.service_key(Some(facts)).name
                    || self.exposure.url.is_none())
            {
                notes.push(format!(
                    "The Service {} leads to it, and is left as it is.",
                    service.name()
                ));
            }
        }
        for autoscaler in self.all_in_project(Kind::AUTOSCALER, api).await?.iter() {
            if self.is_scaled_by(autoscaler) && self.autoscaling.is_none() {
                let name = autoscaler.name();
                notes.push(format!(
                    "The autoscaler {name} sets its replicas, and is left as it is."
                ));
            }
        }
        Ok(notes)
    }

    pub(super) async fn all_in_project(
        &self,
        kind: Kind,
        api: Api<'_>,
    ) -> Result<Arc<Vec<Value>>, ApiError> {
        let path = kind.path(Some(&self.project));
        let selection = Selection::all(kind).within(&self.project);
        api.once(&path, async { api.list(&selection).await.map(Arc::new) }).await
    }
}

impl Adoptable for Function {
    async fn find_for(purpose: Purpose, id: &str, api: Api<'_>) -> Result<Self> {
        let [project, name] = apply::import_id(id, "PROJECT/NAME")?;
        Self::find(project, name, purpose, api).await
    }

    async fn unexpressed(&self, api: Api<'_>) -> Result<Vec<String>> {
        let Some(facts) = apply::recorded_facts::<Self>(api.cx) else {
            return Ok(Vec::new());
        };
        let (workload, template) =
            (apply::existing(&self.workload_key(), api).await?, self.template(&facts)?);
        let mut fields =
            adoption::fields_beyond(&self.workload(&facts, &template)?.body, &workload);
        fields.retain(|field| !is_filled_in(field) && !is_in_patchs_reach(field));
        let mut notes = Vec::from_iter(adoption::note_on_fields(&fields));
        if let Some(written) = self.service(&facts, &template) {
            let fields =
                service_fields_beyond(&written.body, &apply::existing(&written.key, api).await?);
            notes.extend(
                adoption::note_on_fields(&fields).map(|note| format!("{}: {note}", written.key)),
            );
        }
        notes.extend(self.neighbours(&workload, &facts, api).await?);
        Ok(notes)
    }
}

/// Whether kubectl, an autoscaler or Kueue set this field, where no attribute did.
fn is_filled_in(field: &FieldPath) -> bool {
    ["replicas", "kubectl.kubernetes.io/restartedAt"].iter().any(|name| field.ends_with(name))
        || field.to_string().contains("kueue.x-k8s.io/")
}

/// Whether import has put the field in `pod_patch`, unless it is a default.
fn is_in_patchs_reach(field: &FieldPath) -> bool {
    let (name, pods) = (
        field.to_string(),
        ["spec.template.spec.", "spec.leaderWorkerTemplate.leaderTemplate.spec."],
    );
    pods.iter().any(|pod| name.starts_with(pod)) && !field.ends_with("schedulerName")
}

/// Where a Service says more than the attributes would write, and more than the server gives any Service.
fn service_fields_beyond(written: &Value, live: &Value) -> Vec<FieldPath> {
    // A port's target is the same by its name as by its number.
    let given = ["clusterIP", "clusterIPs", "ipFamilies", "nodePort", "targetPort"];
    let mut fields = adoption::fields_beyond(written, live);
    fields.retain(|field| !given.iter().any(|name| field.ends_with(name)));
    fields.extend(
        (live["spec"]["clusterIP"] == "None").then(|| FieldPath::new(&["spec", "clusterIP"])),
    );
    let annotations =
        apply::adoptable(live, apply::MANAGER, &["metadata", "annotations"]).into_keys();
    let theirs = annotations.map(|key| FieldPath::new(&["metadata", "annotations", &key]));
    fields.extend(theirs.filter(|_| !apply::has_applied(live, apply::MANAGER)));
    fields
}

/// The workloads of other kinds that ask for a GPU, as far as the user may list them.
pub async fn other_gpu_workloads(scope: &Scope, api: Api<'_>) -> Result<Vec<LeftOut>> {
    let unseen = |kind: &Kind| LeftOut::new(format!("Any {}", kind.name), "You may not list them.");
    let mut left_out = Vec::new();
    if let Some(kind) = api.served(&LeaderWorkerSet::KIND).await? {
        let listed = scope.pick(&kind, api, |_| None::<()>).await;
        left_out.extend(listed.is_err_and(|error| error.lacks_right()).then(|| unseen(&kind)));
    }
    for (kind, template) in &OTHER_WORKLOADS {
        let pick = |workload: &Value| {
            let key = Candidate::new(kind, workload).key;
            let is_of_a_set = workload["metadata"]["labels"][NAME_LABEL].is_string();
            (may_use_gpus(workload.pointer(template)?) && !is_of_a_set).then(|| {
                LeftOut::new(key, "Only a Deployment or a LeaderWorkerSet can be a function.")
            })
        };
        match scope.pick(kind, api, pick).await {
            Err(error) if error.lacks_right() => left_out.push(unseen(kind)),
            found => left_out.extend(found?),
        }
    }
    Ok(left_out)
}

/// Why a workload cannot be a function.
fn obstacle(workload: &Value) -> Option<String> {
    let pod = template_of(workload);
    if !workload["spec"]["selector"]["matchExpressions"].is_null() {
        return Some(MATCH_EXPRESSIONS.to_owned());
    }
    let platform = Platform { scheduler: queue::scheduler_of(workload), cce: false };
    let request = GpuRequest::read(
        &PodGpu::from_json(pod, main_container(pod, workload.name())),
        None,
        platform,
    )?;
    let problem = Gpu::from(request).translate(platform).err()?;
    Some(format!("`gpu` cannot express what it asks for. {problem}"))
}
