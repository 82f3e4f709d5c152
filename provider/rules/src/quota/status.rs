use serde_json::Value;

use super::{Backend, native};
use crate::{
    Amounts, Quantity,
    gpu::{self, NVIDIA},
    json,
};

/// How a quota is doing, by the status of its main object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Whether it is in force and admits work.
    pub ready: bool,
    /// The scheduler's word for its state; `Pending` until its controller has seen it.
    pub phase: String,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// What its work holds, by resource, without zeros. This and the counts below move.
    pub used: Amounts,
    /// The workloads that wait, where the scheduler counts them.
    pub pending: Option<u64>,
    /// The workloads that run, where the scheduler counts them.
    pub running: Option<u64>,
    /// Whether pods ask for anything of it, where the scheduler tells that in place of counts.
    pub is_asked_for: bool,
}

impl Status {
    /// Reads the status of a Queue, ClusterQueue, Cohort or ResourceQuota.
    pub fn read(backend: Backend, main: &Value) -> Self {
        let mut status = match backend {
            Backend::Volcano => volcano(main),
            Backend::Kai => kai(main),
            Backend::Kueue(_) => kueue(main),
            Backend::Native => resource_quota(main),
        };
        status.used.retain(|_, used| !used.is_zero());
        status
    }

    /// What it means for a quota that one of its LocalQueues is held, if this one is.
    pub fn of_held_local_queue(local: &Value) -> Option<Self> {
        let policy = json::text(local, "/spec/stopPolicy");
        let [project, name] =
            ["/metadata/namespace", "/metadata/name"].map(|at| json::text(local, at));
        let reason = format!(
            "Its LocalQueue {project}/{name} has stopPolicy {policy}, and admits no new work."
        );
        policy.starts_with("Hold").then(|| Self::inactive("Stopped", reason))
    }

    /// Counts a Volcano queue's work by its PodGroups, since newer versions no longer put counts in its status.
    #[must_use]
    pub fn counting(self, queue: &str, pod_groups: &[Value]) -> Self {
        let count = |phases: &[&str]| {
            let own = pod_groups.iter().filter(|group| group["spec"]["queue"] == queue);
            // A group that the scheduler has not seen yet has no phase.
            Some(
                own.filter(|it| phases.contains(&json::text(it, "/status/phase").as_str())).count()
                    as u64,
            )
        };
        Self { pending: count(&["", "Pending", "Inqueue"]), running: count(&["Running"]), ..self }
    }

    /// What the work that may not be preempted holds of a KAI queue.
    pub(crate) fn guarded(queue: &Value) -> Amounts {
        kai_amounts(queue, "/status/allocatedNonPreemptible")
    }

    /// Whether any work runs on it or waits for it.
    pub fn has_work(&self) -> bool {
        !self.used.is_empty()
            || self.is_asked_for
            || self.pending.max(self.running).unwrap_or(0) > 0
    }

    /// Whether someone closed or stopped it, so that waiting will not make it ready.
    pub fn is_held(&self) -> bool {
        ["Closing", "Closed", "Stopped"].contains(&self.phase.as_str())
    }

    fn active(phase: &str) -> Self {
        Self { ready: true, phase: phase.to_owned(), ..Self::default() }
    }

    fn inactive(phase: &str, reason: impl Into<String>) -> Self {
        Self { phase: phase.to_owned(), reason: Some(reason.into()), ..Self::default() }
    }
}

fn volcano(queue: &Value) -> Status {
    let state = match json::text(queue, "/status/state").as_str() {
        "Open" => Status::active("Open"),
        "" => Status::inactive("Pending", "Volcano's controller has not opened the queue yet."),
        other => Status::inactive(other, format!("The queue is {other}, and admits no new work.")),
    };
    let count = |pointer| json::get::<u64>(queue, pointer).unwrap_or(0);
    Status {
        used: json::map(queue, "/status/allocated"),
        pending: Some(count("/status/pending").saturating_add(count("/status/inqueue"))),
        running: Some(count("/status/running")),
        ..state
    }
}

/// KAI's controller writes no conditions, so there is nothing to wait for.
fn kai(queue: &Value) -> Status {
    let used = kai_amounts(queue, "/status/allocated");
    let is_asked_for =
        json::map::<Quantity>(queue, "/status/requested").values().any(|n| !n.is_zero());
    Status { used, is_asked_for, ..Status::active("Active") }
}

fn kai_amounts(queue: &Value, pointer: &str) -> Amounts {
    let mut amounts: Amounts = json::map(queue, pointer);
    let gpus = gpu::kai_gpus(&amounts);
    amounts.retain(|resource, _| !gpu::is_device(resource));
    amounts.insert(NVIDIA.to_owned(), gpus);
    amounts
}

fn kueue(queue: &Value) -> Status {
    if queue["kind"] == "Cohort" {
        return Status::active("Active");
    }
    let state = match json::items(queue, "/status/conditions").find(|c| c["type"] == "Active") {
        Some(active) if active["status"] == "True" => Status::active("Active"),
        Some(other) => {
            Status::inactive(&json::text(other, "/reason"), json::text(other, "/message"))
        }
        None => Status::inactive("Pending", "Kueue's controller has not activated the queue yet."),
    };
    let mut used = Amounts::new();
    for entry in
        json::items(queue, "/status/flavorsUsage").flat_map(|f| json::items(f, "/resources"))
    {
        let total = json::get::<Quantity>(entry, "/total").unwrap_or_default();
        *used.entry(json::text(entry, "/name")).or_default() += total;
    }
    let count = |pointer| json::get::<u64>(queue, pointer).unwrap_or(0);
    let admitted = count("/status/admittedWorkloads");
    // Those that hold quota and wait for an admission check are in neither of Kueue's own counts.
    let checking = count("/status/reservingWorkloads").saturating_sub(admitted);
    let (pending, running) =
        (Some(count("/status/pendingWorkloads").saturating_add(checking)), Some(admitted));
    Status { used, pending, running, ..state }
}

fn resource_quota(quota: &Value) -> Status {
    let state = if native::requests(quota, "/status/hard") == native::requests(quota, "/spec/hard")
    {
        Status::active("Active")
    } else {
        Status::inactive("Pending", "The controller manager has not put the limits in force yet.")
    };
    Status { used: native::requests(quota, "/status/used"), ..state }
}
