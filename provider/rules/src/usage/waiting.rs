//! What waits, and the plainest reason for it.

use std::collections::{BTreeMap, HashSet};

use super::{
    Function, Gpus, Pod, Snapshot, Waiting, WorkloadId,
    tree::{Route, Tree},
    work::Work,
};
use crate::scheduler::Enforcement;

/// kube-scheduler's message is cut at these: the rest is about claims and preemption, and says nothing new.
const MESSAGE_CUTOFFS: [&str; 2] = [" no new claims to deallocate", " preemption: "];

/// Some waiting pods of one workload.
pub(super) struct Demand<'a> {
    pub workload: WorkloadId,
    /// One of the pods or their template, which tells where they may go.
    pub pod: Option<&'a Pod>,
    pub gpus: Gpus,
    pods: u64,
    charge: Gpus,
    /// What the queue must have room for before anything more of it starts.
    next: Gpus,
    route: Route<'a>,
    /// Whether its queue has yet to admit it.
    is_queued: bool,
    since: Option<&'a str>,
    /// In its scheduler's or its controller's words.
    verdict: Option<&'a str>,
}

/// All that waits, one entry for each workload. The queues get their sums.
pub(super) fn demands<'a>(
    snapshot: &'a Snapshot,
    work: &[Work<'a>],
    tree: &mut Tree<'a>,
) -> Vec<Demand<'a>> {
    let mut all = of_pods(snapshot, work);
    all.extend(of_pod_groups_without_pods(snapshot, work, tree));
    all.extend(of_refused_pods(snapshot, tree));
    let mut merged = BTreeMap::<_, Demand>::new();
    for demand in all {
        tree.wait(&demand.workload.project, demand.route, demand.charge);
        match merged.get_mut(&demand.workload) {
            Some(first) => first.include(&demand),
            None => _ = merged.insert(demand.workload.clone(), demand),
        }
    }
    merged.into_values().collect()
}

fn of_pods<'a>(snapshot: &'a Snapshot, work: &[Work<'a>]) -> Vec<Demand<'a>> {
    let unplaced = work
        .iter()
        .filter(|it| it.pod.node.is_none() && !it.pod.is_terminating && it.pod.may_use_gpus());
    let demand = |it: &Work<'a>| {
        let admits_by_gate = it.route.named.is_some_and(|(scheduler, _)| {
            scheduler.profile().enforcement == Enforcement::Admission
        });
        let is_queued = !admits_by_gate || it.pod.is_gated;
        let of_pod_group = it.pod_group.and_then(|pod_group| {
            snapshot.pod_groups[pod_group].pending.as_ref()?.reason.as_deref()
        });
        Demand {
            workload: it.workload(),
            pod: Some(it.pod),
            gpus: it.gpus,
            pods: 1,
            charge: it.charge,
            next: it.charge,
            route: it.route,
            is_queued,
            since: it.pod.created.as_deref(),
            // Of a pod behind Kueue's gate, kube-scheduler says only that there is a gate.
            verdict: if admits_by_gate && is_queued {
                of_pod_group
            } else {
                it.pod.verdict.as_deref()
            },
        }
    };
    unplaced.map(demand).collect()
}

/// Kueue keeps a Job suspended, and Volcano makes no pods for one, until its queue has room.
fn of_pod_groups_without_pods<'a>(
    snapshot: &'a Snapshot,
    work: &[Work<'a>],
    tree: &mut Tree<'a>,
) -> Vec<Demand<'a>> {
    let staying = || work.iter().filter(|it| !it.pod.is_terminating);
    let with_pods: HashSet<_> = staying().filter_map(|it| it.pod_group).collect();
    let owners_of_pods: HashSet<_> = staying().map(|it| (&it.pod.project, &it.pod.owner)).collect();
    let pod_groups =
        snapshot.pod_groups.iter().enumerate().filter(|(it, _)| !with_pods.contains(it));
    let demands = pod_groups.filter_map(|(_, pod_group)| {
        let pending = pod_group.pending.as_ref().filter(|it| !it.gpus.is_zero())?;
        // These kinds make their pods without asking, so their group with no pods is a leftover.
        let owner =
            pod_group.owners.first().filter(|it| !["Pod", "ReplicaSet"].contains(&&*it.kind))?;
        (!owners_of_pods.contains(&(&pod_group.project, owner))).then(|| Demand {
            workload: WorkloadId::new(&pod_group.project, owner),
            pod: None,
            gpus: pending.gpus,
            pods: pending.pods,
            charge: pending.gpus,
            next: pending.gpus,
            route: tree.route(&pod_group.project, Some((pod_group.scheduler, &pod_group.queue))),
            is_queued: true,
            since: pod_group.created.as_deref(),
            verdict: pending.reason.as_deref(),
        })
    });
    demands.collect()
}

/// A ResourceQuota or a policy keeps a pod from being created at all.
fn of_refused_pods<'a>(snapshot: &'a Snapshot, tree: &mut Tree<'a>) -> Vec<Demand<'a>> {
    let mut existing = BTreeMap::<_, u32>::new();
    for pod in &snapshot.pods {
        *existing.entry((&pod.project, &pod.owner)).or_default() += 1;
    }
    let uncreated = |function: &Function| {
        let made =
            existing.get(&(&function.pod.project, &function.pod.owner)).copied().unwrap_or(0);
        let lacking = function.replicas.saturating_mul(function.gang_size?).checked_sub(made)?;
        (lacking > 0)
            .then_some((lacking, "Its pods have not been created. `status --why` gives the cause."))
    };
    let functions = snapshot.functions.iter().filter(|it| it.pod.may_use_gpus());
    let demands = functions.filter_map(|function| {
        let refused = function.refused.as_ref().map(|(pods, reason)| (*pods, reason.as_str()));
        let ((pods, reason), pod) = (refused.or_else(|| uncreated(function))?, &function.pod);
        let named = pod.queue.as_ref().map(|(scheduler, name)| (*scheduler, &**name));
        let times = |each: Gpus| Gpus(each.0 * u64::from(pods));
        Some(Demand {
            workload: WorkloadId::new(&pod.project, &pod.owner),
            pod: Some(pod),
            gpus: times(pod.gpus(None)),
            pods: pods.into(),
            charge: times(pod.charge(function.scheduler, None)),
            next: Gpus::ZERO,
            route: tree.route(&pod.project, named),
            is_queued: false,
            since: None,
            verdict: Some(reason),
        })
    });
    demands.collect()
}

impl<'a> Demand<'a> {
    fn include(&mut self, other: &Self) {
        self.gpus += other.gpus;
        self.pods = self.pods.saturating_add(other.pods);
        self.since = self.since.into_iter().chain(other.since).min();
        self.verdict = self.verdict.or(other.verdict);
    }

    pub fn row(&self, tree: &Tree<'a>) -> Waiting {
        let named = self.route.named.map(|(scheduler, name)| (scheduler, name.to_owned()));
        Waiting {
            workload: self.workload.clone(),
            quota: tree.name_of(self.route).or_else(|| Some(named.clone()?.1)),
            pods: self.pods,
            gpus: self.gpus,
            since: self.since.map(str::to_owned),
            reason: self.in_queue(tree).unwrap_or_else(|| self.in_others_words()),
            queued_in: named.filter(|_| self.is_queued),
        }
    }

    fn in_queue(&self, tree: &Tree<'a>) -> Option<String> {
        let route = Some(self.route).filter(|_| self.is_queued)?;
        tree.refusal(route).or_else(|| {
            let (queue, limit) = tree.over_limit(route, self.next)?;
            Some(format!(
                "Quota {:?} holds {} of its limit of {}, and has no room for {} more.",
                queue.name,
                queue.held,
                limit.counted(),
                self.next
            ))
        })
    }

    fn in_others_words(&self) -> String {
        match (self.verdict, self.route.named) {
            (Some(verdict), _) => {
                let end = MESSAGE_CUTOFFS.iter().filter_map(|it| verdict.find(it)).min();
                verdict[..end.unwrap_or(verdict.len())].trim().to_owned()
            }
            (None, Some((scheduler, _))) if self.is_queued => {
                format!("{} has not admitted it yet.", scheduler.title())
            }
            (None, _) => "No scheduler has looked at it yet.".to_owned(),
        }
    }
}
