//! `default`: being the one quota of a project that takes the work which names none.
//!
//! Under Kueue that is a LocalQueue, and so one of the quota's objects. Under Volcano it is an annotation of the
//! namespace. Each quota applies that as a field manager of its own, so it passes between two of them in any order.

use gpufleet_plugin::{Plan, Problem, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::listed;
use gpufleet_rules::quota::{Backend, DEFAULT_LOCAL_QUEUE, VOLCANO_QUEUE_ANNOTATION};
use k8s_openapi::api::admissionregistration::v1::MutatingWebhookConfiguration;
use serde_json::{Value, json};

use super::spec::Spec;
use super::{Model, Quota};
use crate::apply::{self, Drift, FieldPath, MANAGER};
use crate::client::{Api, Json, Key, Kind, Selection};
use crate::view::Planned;
use crate::workload::KINDS;
use crate::workload::queue::quota_of;

/// Puts a namespace's annotation into its PodGroups. Volcano's chart leaves it out.
const VOLCANO_WEBHOOK: &str = "volcano-admission-service-podgroups-mutate";

/// A quota's annotation on its project's namespace.
#[derive(PartialEq)]
pub struct Mark {
    namespace: Key,
    quota: String,
}

impl Mark {
    pub fn of(quota: &Quota, backend: Option<Backend>) -> Option<Self> {
        let project = quota.spec.project.as_ref().filter(|_| quota.spec.default)?;
        match backend? {
            Backend::Volcano => {
                Some(Self { namespace: Kind::NAMESPACE.named(project), quota: quota.name.clone() })
            }
            Backend::Kai | Backend::Kueue(_) | Backend::Native => None,
        }
    }

    pub async fn write(&self, api: Api<'_>) -> Result<()> {
        self.apply(json!({ VOLCANO_QUEUE_ANNOTATION: self.quota }), api).await
    }

    /// Takes the annotation off, unless another quota has it by now.
    pub async fn remove(&self, api: Api<'_>) -> Result<()> {
        self.apply(json!({}), api).await
    }

    pub async fn drift(&self, api: Api<'_>) -> Result<Option<Drift>> {
        let namespace = api.lookup(&self.namespace).await?.unwrap_or_default();
        Ok(match Self::path().get(&namespace) {
            Some(queue) if *queue == *self.quota => None,
            Some(_) => {
                Some(Drift::of_field(&self.namespace, &namespace, &Self::path(), &self.manager()))
            }
            None => Some(Drift {
                field: Some(Self::path().to_string()),
                ..Drift::of(&self.namespace, "is missing")
            }),
        })
    }

    fn path() -> FieldPath {
        FieldPath::new(&["metadata", "annotations", VOLCANO_QUEUE_ANNOTATION])
    }

    fn manager(&self) -> String {
        // A manager's name has at most 128 characters.
        format!("{MANAGER}-quota-{}", self.quota).chars().take(128).collect()
    }

    async fn apply(&self, annotations: Value, api: Api<'_>) -> Result<()> {
        let Some(live) = api.get(&self.namespace).await? else { return Ok(()) };
        // With its UID, apply conflicts if the namespace has gone, instead of creating it.
        let mut body = json!({ "metadata": { "uid": live.uid(), "annotations": annotations } });
        apply::prune(&mut body);
        match api
            .apply(&self.namespace, &self.manager(), &apply::addressed(&self.namespace, &body))
            .await
        {
            Err(error) if error.is_conflict() => Ok(()),
            outcome => Ok(outcome.map(drop)?),
        }
    }
}

/// The refusal, while another quota is the project's default. That one may be letting go in this very apply.
pub async fn taken(
    quota: &Quota,
    was_default_of: Option<&String>,
    backend: Backend,
    api: Api<'_>,
) -> Result<Option<Problem>> {
    let Some(project) = quota.spec.project.as_ref().filter(|_| quota.spec.default) else {
        return Ok(None);
    };
    let holder = match backend {
        Backend::Kueue(version) => {
            let local = api
                .get(&Kind::from(version.local_queue()).within(project, DEFAULT_LOCAL_QUEUE))
                .await?;
            local.and_then(|local| local["spec"]["clusterQueue"].string())
        }
        Backend::Volcano => {
            let namespace = api.get(&Kind::NAMESPACE.named(project)).await?.unwrap_or_default();
            let named = Mark::path().get(&namespace).and_then(Json::string);
            // A value that someone edited after we wrote ours is drift, which this write undoes.
            named.filter(|_| was_default_of != Some(project))
        }
        Backend::Kai | Backend::Native => None,
    };
    Ok(holder.filter(|holder| *holder != quota.name).map(|holder| two_defaults(project, &holder)))
}

fn two_defaults(project: &str, other: &str) -> Problem {
    let detail = format!(
        "Its work that names no quota goes to {other:?}. A project has one default: take it off that first."
    );
    Problem::new(format!("Project {project:?} has a default quota already"), detail)
        .at(Spec::DEFAULT)
}

/// Refuses a second default, and one that the scheduler would ignore.
pub async fn check(
    plan: &mut Plan<Quota>,
    name: &str,
    model: &Model,
    backend: Backend,
    api: Option<Api<'_>>,
    planned: Planned<'_>,
) -> Result<()> {
    let Some(project) = model.project.as_ref().filter(|_| model.default) else { return Ok(()) };
    if let Some((other, _)) =
        planned.defaults_of(project).into_iter().find(|(other, _)| other != name)
    {
        return Err(two_defaults(project, &other));
    }
    let Some(api) = api.filter(|_| plan.changes(Spec::DEFAULT) || plan.changes(Spec::PROJECT))
    else {
        return Ok(());
    };
    match backend {
        Backend::Volcano if lacks_volcano_webhook(backend.scheduler(), api).await => {
            let detail = "Volcano reads a namespace's default queue only with its admission /podgroups/mutate, which \
                          its chart leaves off. Add that to the chart's custom.enabled_admissions, or remove default.";
            return Err(Problem::new("Volcano would ignore default", detail).at(Spec::DEFAULT));
        }
        Backend::Kueue(_) if api.cx.checks_enabled() => check_captured(plan, project, api).await,
        Backend::Volcano | Backend::Kueue(_) | Backend::Kai | Backend::Native => {}
    }
    Ok(())
}

/// Where Volcano is not installed yet, nothing can be said.
async fn lacks_volcano_webhook(scheduler: Scheduler, api: Api<'_>) -> bool {
    let webhook = Kind::of::<MutatingWebhookConfiguration>().named(VOLCANO_WEBHOOK);
    api.schedulers().await.is_ok_and(|installed| installed.contains(&scheduler))
        && matches!(api.get(&webhook).await, Ok(None))
}

/// Kueue writes the default queue into a workload at its next update, and then refuses that update for it.
async fn check_captured(plan: &mut Plan<Quota>, project: &str, api: Api<'_>) {
    let mut all = Vec::<Value>::new();
    for kind in KINDS {
        all.extend(
            api.list(&Selection::all(kind.api_kind()).within(project)).await.unwrap_or_default(),
        );
    }
    let serving = all.iter().filter(|it| it["status"]["readyReplicas"].as_u64() > Some(0));
    let names =
        listed(serving.filter(|it| quota_of(Scheduler::Kueue, it, true).is_none()).map(Json::name));
    if !names.is_empty() {
        let detail = format!(
            "These run in project {project:?} with no queue: {names}. Kueue lets no workload that has ready pods \
             join one, so it will refuse their next update. Give a function a `quota`, and make any other anew."
        );
        plan.advise(
            Problem::new("A default quota would freeze workloads", detail).at(Spec::DEFAULT),
        );
    }
}
