//! Finding quotas by name, in this plan or in the cluster, whoever made them.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpufleet_plugin::Value;
use gpufleet_rules::fit::NamedQuota;
use gpufleet_rules::quota::{
    self as rules, Backend, DECLARED_ANNOTATION, DEFAULT_LOCAL_QUEUE, Quota,
    VOLCANO_QUEUE_ANNOTATION,
};
use gpufleet_rules::scheduler::{Scheduler, Scope};
use serde_json::Value as Object;

use super::backend::{self, queue_key, resource_quota_kind};
use super::{View, scheduler};
use crate::apply::{self, MANAGER};
use crate::client::{Api, ApiError, Json, Key, Kind, Selection};

/// Deeper than any real hierarchy. It ends a cycle.
const MOST_ANCESTORS: usize = 16;

/// A queue in the cluster.
pub struct Queue {
    pub name: String,
    model: Quota,
    /// Whether a `gpufleet_quota` has it, so that this plan may be about to change it.
    pub is_managed: bool,
}

impl Queue {
    pub fn named(&self) -> NamedQuota<'_> {
        NamedQuota { name: &self.name, quota: &self.model }
    }
}

/// The queues under each parent, and under none.
pub type Families = BTreeMap<Option<String>, Vec<Queue>>;

impl View<'_> {
    /// The quota that a function in `project` means by `name`: null if there is none, unknown if that cannot be
    /// told. Under Kueue that is the name of a LocalQueue.
    pub async fn quota(self, name: &str, project: &str) -> Value<Quota> {
        if let Some(quota) = self.planned.quota(Some(project), name) {
            return quota;
        }
        let namesake = self.planned.quota(None, name);
        let is_cluster_wide = scheduler::named(self.planned.cx())
            .is_some_and(|scheduler| scheduler.profile().queue_scope == Scope::Cluster);
        if let Some(quota) = namesake.as_ref().filter(|it| it.is_unknown() || is_cluster_wide) {
            return quota.clone();
        }
        let Some(api) = self.api else { return Value::Unknown };
        let Ok(backend) = backend::of_cluster(api).await else { return Value::Unknown };
        if matches!(backend, Backend::Kueue(_))
            && name == DEFAULT_LOCAL_QUEUE
            && let Some((_, quota)) = self.planned.defaults_of(project).pop()
        {
            return Value::Value(quota);
        }
        match self.quota_key(name, project, backend).await {
            Value::Value(key) if key.namespace.is_some() => self.live_quota(&key, backend).await,
            Value::Value(key) => self.queue(&key.name, rules::Kind::Queue, backend).await,
            // Another project's quota explains more than no quota does.
            Value::Null => match namesake {
                Some(Value::Value(quota))
                    if quota.project.as_ref().is_some_and(|its| its != project) =>
                {
                    Value::Value(quota)
                }
                _ => Value::Null,
            },
            Value::Unknown => Value::Unknown,
        }
    }

    /// The name, as a function would give it, of the quota that takes a project's work which names none. A
    /// scheduler's own default for all projects is none.
    pub async fn default_quota(self, project: &str, scheduler: Scheduler) -> Option<String> {
        let planned = self.planned.defaults_of(project).pop();
        match (scheduler, planned) {
            (Scheduler::Volcano | Scheduler::Kueue, Some((name, quota))) => {
                Some(quota.local_queues.first().map_or(name, |local| local.name.clone()))
            }
            (Scheduler::Volcano, None) => {
                let namespace = self.object(&Kind::NAMESPACE.named(project)).await??;
                namespace["metadata"]["annotations"][VOLCANO_QUEUE_ANNOTATION].string()
            }
            (Scheduler::Kueue, None) => {
                let is_planned = self.planned.quota(Some(project), DEFAULT_LOCAL_QUEUE).is_some();
                let is_live = async {
                    let backend = backend::of_scheduler(scheduler, self.api?).await.ok()?;
                    self.quota_key(DEFAULT_LOCAL_QUEUE, project, backend).await.as_option()
                };
                (is_planned || is_live.await.is_some()).then(|| DEFAULT_LOCAL_QUEUE.to_owned())
            }
            (Scheduler::Kai | Scheduler::Runai | Scheduler::Native, _) => None,
        }
    }

    /// The queue in the cluster that a pod of this scheduler in `project` means by `name`.
    pub async fn queue_of(self, name: &str, project: &str, scheduler: Scheduler) -> Option<Quota> {
        let backend = backend::of_scheduler(scheduler, self.api?).await.ok()?;
        let key = self.quota_key(name, project, backend).await.as_option()?;
        self.live_quota(&key, backend).await.as_option()
    }

    /// The address of the main object of the quota that a function in `project` means by `name`.
    pub(super) async fn quota_key(self, name: &str, project: &str, backend: Backend) -> Value<Key> {
        let queue = |name: &str| Value::Value(queue_key(backend, rules::Kind::Queue, name));
        match backend {
            Backend::Native => Value::Value(resource_quota_kind().within(project, name)),
            Backend::Volcano | Backend::Kai => queue(name),
            Backend::Kueue(version) => {
                match self.object(&Kind::from(version.local_queue()).within(project, name)).await {
                    Some(Some(local)) => queue(local["spec"]["clusterQueue"].text()),
                    Some(None) => Value::Null,
                    None => Value::Unknown,
                }
            }
        }
    }

    /// The cluster-wide queue or parent of this name.
    pub async fn queue(self, name: &str, kind: rules::Kind, backend: Backend) -> Value<Quota> {
        match self.planned.quota(None, name) {
            Some(quota) => quota,
            None => self.live_quota(&queue_key(backend, kind, name), backend).await,
        }
    }

    /// The quotas above this one with their names, nearest first, as far as they are known.
    pub async fn ancestors(self, quota: &Quota, backend: Backend) -> Vec<(String, Quota)> {
        let (mut found, mut next) = (Vec::new(), parent_of(quota, backend));
        while let Some(name) = next.take().filter(|_| found.len() < MOST_ANCESTORS)
            && let Value::Value(ancestor) = self.queue(&name, rules::Kind::Parent, backend).await
        {
            next = parent_of(&ancestor, backend);
            found.push((name, ancestor));
        }
        found
    }

    /// Whether a cluster-wide queue exists without the annotation from which `require_quota` reads its project, as
    /// an imported one does until its first update.
    pub async fn lacks_declaration(self, name: &str, scheduler: Scheduler) -> bool {
        let backend = Backend::new(scheduler, Default::default()).ok();
        let Some(backend) = backend.filter(|_| scheduler.profile().queue_scope == Scope::Cluster)
        else {
            return false;
        };
        let queue = self.object(&queue_key(backend, rules::Kind::Queue, name)).await.flatten();
        queue.is_some_and(|queue| declared(&queue).is_none())
    }

    async fn live_quota(self, key: &Key, backend: Backend) -> Value<Quota> {
        match self.object(key).await {
            Some(Some(main)) => Value::Value(model_of(&main, backend)),
            Some(None) => Value::Null,
            None => Value::Unknown,
        }
    }
}

pub fn parent_of(quota: &Quota, backend: Backend) -> Option<String> {
    quota.parent.clone().filter(|parent| !backend.is_root(parent))
}

/// What the quota was last declared as, if we wrote this object.
pub fn declared(main: &Object) -> Option<Quota> {
    serde_json::from_str(main["metadata"]["annotations"][DECLARED_ANNOTATION].text()).ok()
}

pub fn model_of(main: &Object, backend: Backend) -> Quota {
    Quota::import(backend, main, &declared(main).unwrap_or_default())
}

/// All queues, listed once a run.
pub async fn families(backend: Backend, api: Api<'_>) -> Result<Arc<Families>, ApiError> {
    api.once(backend.scheduler().as_str(), async { families_now(backend, api).await.map(Arc::new) })
        .await
}

pub async fn families_now(backend: Backend, api: Api<'_>) -> Result<Families, ApiError> {
    let mut kinds = rules::Kind::ALL.map(|kind| backend.object_kind(kind)).to_vec();
    kinds.dedup();
    let mut families = Families::new();
    for kind in kinds {
        let objects = api.list::<Object>(&Selection::all(kind.into())).await?;
        for main in objects.iter().filter(|main| !backend.is_root(main.name())) {
            let model = model_of(main, backend);
            let parent = parent_of(&model, backend);
            let (name, is_managed) = (main.name().to_owned(), apply::has_applied(main, MANAGER));
            families.entry(parent).or_default().push(Queue { name, model, is_managed });
        }
    }
    Ok(families)
}
