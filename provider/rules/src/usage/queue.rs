//! What is kept of a queue: its GPU figures, as its scheduler has them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::Value;

use super::{Gpus, gpus::sum_of_set};
use crate::{
    Quantity, Scheduler,
    gpu::{self, NVIDIA},
    json,
    quota::{Backend, Kind, Quota, Share, Status},
};

/// A Queue, a ClusterQueue, a Cohort or a ResourceQuota.
#[derive(Clone, Debug)]
pub struct Queue {
    pub(super) scheduler: Scheduler,
    pub(super) role: Role,
    pub(super) name: String,
    /// The one project that it is for.
    pub(super) project: Option<String>,
    pub(super) parent: Option<String>,
    pub(super) held: Gpus,
    pub(super) guaranteed: Option<Gpus>,
    pub(super) borrowed: Gpus,
    pub(super) limit: Option<Gpus>,
    /// Why it admits no new work.
    pub(super) closed: Option<String>,
    pub(super) pools: Vec<Pool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Role {
    /// Work names it.
    Queue,
    /// It joins Kueue's queues, and can have the name of one.
    Cohort,
    /// It binds a whole namespace.
    ResourceQuota,
    /// Work names it, and the user may not read it.
    Unread,
}

/// A queue's figures on one node group or flavor.
#[derive(Clone, Debug)]
pub(super) struct Pool {
    pub place: Option<String>,
    pub guaranteed: Option<Gpus>,
    pub borrowed: Gpus,
}

impl Queue {
    /// The queue whose object is `main`, and reads as `quota`. `None` for Volcano's root, and for a ResourceQuota
    /// that limits no GPU.
    pub fn of(main: &Value, quota: &Quota, backend: Backend) -> Option<Self> {
        let (name, status) = (json::text(main, "/metadata/name"), Status::read(backend, main));
        let named = quota.resources().into_iter().chain(status.used.keys().map(String::as_str));
        let mut devices: BTreeSet<_> = named.filter(|it| gpu::is_device(it)).collect();
        let role = match (backend, quota.kind) {
            _ if backend.is_root(&name) => return None,
            (Backend::Native, _) if devices.is_empty() => return None,
            (Backend::Native, _) => Role::ResourceQuota,
            (Backend::Kueue(_), Kind::Parent) => Role::Cohort,
            (Backend::Kueue(_) | Backend::Volcano | Backend::Kai, _) => Role::Queue,
        };
        devices.extend(devices.is_empty().then_some(NVIDIA));
        let parent = quota.parent.clone().filter(|parent| !backend.is_root(parent));
        let held = Gpus::among(&status.used);
        let pool = |share: &Share| {
            let given = devices.iter().filter(|it| share.gives(it));
            let guaranteed = match backend {
                Backend::Native => None,
                Backend::Kueue(_) if role == Role::Cohort => Some(own_quota_of_cohort(main)),
                Backend::Kueue(_) | Backend::Kai => {
                    Some(Gpus(given.map(|it| share.guarantee(it)).sum()))
                }
                // A queue that stands alone and deserves nothing gets its share by weight, and borrows from nobody.
                Backend::Volcano => Some(Gpus::among(&quota.deserved()))
                    .filter(|deserved| !deserved.is_zero() || parent.is_some()),
            };
            let guaranteed = guaranteed.filter(|it| it.0 != Quantity::MAX);
            let borrowed = match backend {
                Backend::Kueue(_) => borrowed_on(share.place, main),
                Backend::Volcano | Backend::Kai | Backend::Native => {
                    guaranteed.map_or(Gpus::ZERO, |guaranteed| held - guaranteed)
                }
            };
            Pool { place: share.place.map(str::to_owned), guaranteed, borrowed }
        };
        let pools: Vec<_> = quota.shares().iter().map(pool).collect();
        Some(Self {
            project: quota.project.clone(),
            held,
            guaranteed: pools.iter().map(|it| it.guaranteed).sum(),
            borrowed: pools.iter().map(|it| it.borrowed).sum(),
            limit: devices.iter().map(|it| quota.total_limit(it).map(Gpus)).sum(),
            closed: status.reason.filter(|_| role == Role::Queue),
            parent,
            pools,
            ..Self::bare(backend.scheduler(), role, &name)
        })
    }

    /// One of which only the name is known.
    pub(super) fn bare(scheduler: Scheduler, role: Role, name: &str) -> Self {
        Self {
            scheduler,
            role,
            name: name.to_owned(),
            project: None,
            parent: None,
            held: Gpus::ZERO,
            guaranteed: None,
            borrowed: Gpus::ZERO,
            limit: None,
            closed: None,
            pools: Vec::new(),
        }
    }

    /// Takes in a queue below it. Some schedulers count that one's work in the parent's status, and some do not.
    pub(super) fn include(&mut self, held_below: Gpus, guaranteed_below: Option<Gpus>) {
        self.held = self.held.max(held_below);
        if self.role == Role::Cohort {
            self.guaranteed = sum_of_set([self.guaranteed, guaranteed_below]);
        }
        self.borrowed = self.guaranteed.map_or(Gpus::ZERO, |guaranteed| self.held - guaranteed);
    }
}

/// The sum of one field over the GPU entries of these flavors.
fn of_flavors<'a>(flavors: impl Iterator<Item = &'a Value>, field: &str) -> Gpus {
    let entries = flavors.flat_map(|flavor| json::items(flavor, "/resources"));
    let devices = entries.filter(|entry| entry["name"].as_str().is_some_and(gpu::is_device));
    Gpus(devices.filter_map(|entry| json::get::<Quantity>(entry, field)).sum())
}

fn own_quota_of_cohort(cohort: &Value) -> Gpus {
    let groups = json::items(cohort, "/spec/resourceGroups");
    of_flavors(groups.flat_map(|group| json::items(group, "/flavors")), "/nominalQuota")
}

/// Kueue borrows flavor by flavor, so a queue can borrow while it holds less than all its guarantees.
fn borrowed_on(flavor: Option<&str>, queue: &Value) -> Gpus {
    let usage = json::items(queue, "/status/flavorsUsage");
    of_flavors(usage.filter(|it| flavor.is_none_or(|name| it["name"] == name)), "/borrowed")
}

/// What is kept of one of Kueue's LocalQueues. It deserializes from the object.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "Value")]
pub struct LocalQueue {
    pub(super) project: String,
    pub(super) name: String,
    pub(super) cluster_queue: String,
    /// Why it admits no new work.
    pub(super) closed: Option<String>,
}

impl From<Value> for LocalQueue {
    fn from(local: Value) -> Self {
        Self {
            project: json::text(&local, "/metadata/namespace"),
            name: json::text(&local, "/metadata/name"),
            cluster_queue: json::text(&local, "/spec/clusterQueue"),
            closed: Status::of_held_local_queue(&local).and_then(|status| status.reason),
        }
    }
}
