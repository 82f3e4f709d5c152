//! A quota as Kubernetes objects: what they need, writing them, and reading them back.

use std::collections::BTreeSet;
use std::time::Duration;

use gpufleet_plugin::{Parsed, Problem, Progress, Result};
use gpufleet_rules::quota::{
    self as rules, ANY_FLAVOR, Backend, DECLARED_ANNOTATION, LocalQueue, Object,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Model, Quota, Status, flavor};
use super::{backend, default};
use crate::apply::{self, Common, Composite, Live, MANAGER, Manifest};
use crate::client::{Api, ApiError, BRIEF, Json, Key, Kind, retry_for};
use crate::problems;
use crate::view::backend::{main_key, queue_key, resource_quota_kind};

/// How Volcano's webhook refuses a queue for its relatives' amounts.
const FAMILY_REFUSALS: [&str; 3] =
    ["exceeds its ancestor's capability", "descendants' max capability", "sum of children's"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Facts {
    pub backend: Backend,
    /// Whether the project had the LocalQueue of the quota's own name before, and so keeps it after a destroy.
    #[serde(default)]
    borrows_local_queue: bool,
    /// Its other LocalQueues of which the same holds.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    borrowed_local_queues: BTreeSet<LocalQueue>,
    /// The project whose default it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    default_of: Option<String>,
}

impl Facts {
    fn borrows(&self, key: &Key, quota: &str) -> bool {
        local_queue_at(key).is_some_and(|it| {
            self.borrows_local_queue && it.name == quota || self.borrowed_local_queues.contains(&it)
        })
    }
}

pub fn local_queue_at(key: &Key) -> Option<LocalQueue> {
    let project = key.namespace.clone().filter(|_| key.kind != resource_quota_kind())?;
    Some(LocalQueue { project, name: key.name.clone() })
}

/// The quota's state: that of its main object, unless that is well and a LocalQueue is held.
fn status_of(backend: Backend, live: &Live) -> rules::Status {
    let status = rules::Status::read(backend, live.main());
    let Backend::Kueue(version) = backend else { return status };
    let held = live.all(&version.local_queue().into()).find_map(rules::Status::of_held_local_queue);
    held.filter(|_| status.ready).unwrap_or(status)
}

fn key_of(object: &Object) -> Key {
    Key { kind: object.kind.into(), namespace: object.namespace.clone(), name: object.name.clone() }
}

impl Quota {
    /// The addresses of its objects, the main one first.
    pub(super) fn keys(&self, backend: Backend) -> Vec<Key> {
        self.spec.model().objects(&self.name, backend).iter().map(key_of).collect()
    }

    /// The projects in which it has a LocalQueue or a ResourceQuota.
    pub(super) fn projects_with_objects(&self, backend: Backend) -> BTreeSet<String> {
        self.keys(backend).into_iter().filter_map(|key| key.namespace).collect()
    }

    /// Reads the objects beside the main one into `live`, less a LocalQueue that feeds another queue.
    pub(super) async fn gather(
        &self,
        backend: Backend,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<Facts> {
        let mut facts = Facts {
            backend,
            borrows_local_queue: false,
            borrowed_local_queues: BTreeSet::new(),
            default_of: self.spec.project.clone().filter(|_| self.spec.default),
        };
        for key in self.keys(backend).iter().skip(1) {
            let Some(object) = api.get(key).await? else { continue };
            if let Some(local) = local_queue_at(key) {
                if object["spec"]["clusterQueue"] != *self.name {
                    continue;
                }
                let is_namesake = self.spec.local_queues.is_empty() && local.name == self.name;
                match (apply::has_applied(&object, MANAGER), is_namesake) {
                    (true, _) => {}
                    (false, true) => facts.borrows_local_queue = true,
                    (false, false) => _ = facts.borrowed_local_queues.insert(local),
                }
            }
            live.put(key, object);
        }
        Ok(facts)
    }

    /// The first thing that it needs and the cluster lacks. Kueue and KAI would accept the quota all the
    /// same, and admit nothing.
    async fn unmet_need(&self, backend: Backend, api: Api<'_>) -> Result<Option<Problem>> {
        let (model, mut needs) = (self.spec.model(), Vec::new());
        let marked = model.project.clone().filter(|_| model.default);
        for project in self.projects_with_objects(backend).into_iter().chain(marked) {
            needs.push((Kind::NAMESPACE.named(&project), "gpufleet_project"));
        }
        match (backend, &model.parent) {
            // A cohort needs no object.
            (Backend::Kueue(version), _) => {
                let flavors = model.flavors().into_iter().filter(|name| *name != ANY_FLAVOR);
                let kind = Kind::from(version.flavor());
                needs.extend(flavors.map(|name| (kind.named(name), "gpufleet_node_group")));
            }
            (_, Some(parent)) if !backend.is_root(parent) => {
                needs.push((queue_key(backend, rules::Kind::Parent, parent), "gpufleet_quota"));
            }
            _ => {}
        }
        for (key, maker) in needs {
            match api.get(&key).await {
                Ok(None) => {
                    let detail = format!(
                        "Quota {:?} needs it, and was not written. Check the name. If a {maker} makes it, \
                         refer to that resource's `name`, so that it is applied first.",
                        self.name
                    );
                    return Ok(Some(Problem::new(format!("{key} does not exist"), detail)));
                }
                Err(error) if !error.lacks_right() => return Err(error.into()),
                _ => {}
            }
        }
        Ok(None)
    }

    /// Waits until the scheduler has put this version of the main object in force.
    async fn await_ready(
        &self,
        key: &Key,
        backend: Backend,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<()> {
        api.wait_until(key, &format!("{key} to admit work"), |object| {
            let gone = || Problem::new(format!("{key} was deleted"), "Apply again to create it.");
            let object = object.ok_or_else(gone)?;
            live.put(key, object.clone());
            let status = status_of(backend, live);
            let seen = object.condition("Active")["observedGeneration"].as_i64();
            if seen.is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64()) {
                return Ok(Progress::Waiting("Its controller has yet to see the change.".into()));
            }
            Ok(match &status.reason {
                None => Progress::Done(()),
                Some(reason) if status.is_held() => {
                    let summary = format!("Quota {:?} admits no work", self.name);
                    let detail =
                        format!("{reason} Someone chose that, so it is left for them to undo.");
                    api.cx.warn(Problem::new(summary, detail));
                    Progress::Done(())
                }
                Some(reason) => Progress::Waiting(reason.clone()),
            })
        })
        .await
    }
}

impl Composite for Quota {
    type Facts = Facts;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn main_key(&self, api: Api<'_>) -> Result<Key> {
        let keys = self.backend(api.cx).map(|backend| self.keys(backend)).unwrap_or_default();
        keys.into_iter().next().ok_or_else(|| Problem::bug("State names no scheduler."))
    }

    fn import_id(&self, facts: &Facts) -> String {
        match self.spec.project.as_ref().filter(|_| facts.backend == Backend::Native) {
            Some(project) => format!("{project}/{}", self.name),
            None => self.name.clone(),
        }
    }

    async fn facts(&self, previous: Option<&Facts>, api: Api<'_>) -> Result<Facts> {
        let recorded = previous.map(|facts| facts.backend.scheduler());
        let recorded = recorded.or(self.status.scheduler.map(|scheduler| *scheduler));
        let backend = backend::for_write(recorded, *self.spec.kind, api).await?;
        problems::refuse(self.spec.model().refusals(&self.name, backend))?;
        retry_for(BRIEF, "what the quota needs", api.cx, || self.unmet_need(backend, api)).await?;
        let was_default_of = previous.and_then(|facts| facts.default_of.as_ref());
        let taken = || default::taken(self, was_default_of, backend, api);
        retry_for(BRIEF, "its project's other default to go", api.cx, taken).await?;
        self.gather(backend, &mut Live::default(), api).await
    }

    fn manifests(&self, facts: &Facts) -> Result<Vec<Manifest>> {
        let model = self.spec.model();
        let mut declared = serde_json::to_value(&model).map_err(Problem::bug)?;
        apply::prune(&mut declared);
        let objects = model.objects(&self.name, facts.backend);
        let manifests = objects.iter().enumerate().map(|(position, object)| {
            let (key, is_main) = (key_of(object), position == 0);
            let is_borrowed = facts.borrows(&key, &self.name);
            let annotations = json!({ DECLARED_ANNOTATION: is_main.then(|| declared.to_string()) });
            let body = json!({ "metadata": { "annotations": annotations }, "spec": object.spec });
            let manifest = Manifest::new(key, body);
            if is_borrowed { manifest.borrowed("quota") } else { manifest }
        });
        Ok(manifests.collect())
    }

    fn observe(self, &Facts { backend, .. }: &Facts, live: &Live) -> Self {
        let mut model = Model::read(backend, live.main(), &self.spec.model());
        if backend != Backend::Native {
            model.cap_namespace = live.all(&resource_quota_kind()).next().is_some();
        }
        let rules::Status { ready, phase, reason, .. } = status_of(backend, live);
        let status = Status { ready, phase, reason, scheduler: Some(Parsed(backend.scheduler())) };
        Self { spec: model.into(), status, ..self }
    }

    async fn settle(
        &self,
        &Facts { backend, .. }: &Facts,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<()> {
        let Some(key) = main_key(backend, &self.spec.model(), &self.name) else {
            return Ok(());
        };
        let superseded = self.spec.model().superseded_keys(live.main());
        if !superseded.is_empty() {
            let hard: Map<_, _> = superseded.into_iter().map(|key| (key, Value::Null)).collect();
            api.patch(&key, MANAGER, &json!({ "spec": { "hard": hard } })).await?;
        }
        if let Some(shared) = flavor::Shared::under(backend, self) {
            shared.ensure(api).await?;
        }
        if let Some(mark) = default::Mark::of(self, Some(backend)) {
            mark.write(api).await?;
        }
        self.await_ready(&key, backend, live, api).await
    }

    /// Volcano's webhook reads a cache, and a sibling may be making room in this very apply.
    fn passing_refusal(error: &ApiError) -> Option<Duration> {
        let mut fragments =
            FAMILY_REFUSALS.iter().chain(&["failed to get parent queue", "child queues"]);
        fragments.any(|fragment| error.message().contains(fragment)).then_some(BRIEF / 2)
    }
}

/// Adds what to do, if Volcano refused for a rule that its own words do not explain.
pub fn with_remedy(problem: Problem) -> Problem {
    let text = problem.to_string();
    if text.contains("should less equal than capability") {
        return problem.note(
            "Volcano 1.13 and 1.14 take a resource that `limit` leaves out as 0. Give `limit` every key that \
             `guaranteed` and `reserved` have.",
        );
    }
    if !FAMILY_REFUSALS.iter().any(|fragment| text.contains(fragment)) {
        return problem;
    }
    problem.note(format!(
        "Volcano keeps children within their parent at every step. To give a child more, raise its parent too, \
         or lower a sibling. {}",
        gpufleet_rules::fit::LOWERING_A_FAMILY
    ))
}
