//! From a snapshot to its report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use super::{
    Autoscaled, Capacity, Fault, Gpus, GroupUsage, Holder, ProjectUsage, Report, Snapshot, Totals,
    Trouble, Waiting, WorkloadId, gpus::sum_of_set, nodes, restart, tree::Tree, waiting,
    work::Work,
};
use crate::scheduler::Ancestors;

impl Report {
    /// The figures of a snapshot. The time that this takes follows the number of objects.
    pub fn of(snapshot: &Snapshot) -> Self {
        let mut tree = Tree::new(snapshot);
        let work = Work::all(snapshot, &mut tree);
        for work in work.iter().filter(|it| it.holds_gpus()) {
            tree.hold(work.route, work.charge);
        }
        let demands = waiting::demands(snapshot, &work, &mut tree);
        let node_groups = nodes::groups(snapshot, &work, &demands, &tree);

        let shown = demands.iter().filter(|it| snapshot.shows(&it.workload.project));
        let mut waiting: Vec<_> = shown.map(|demand| demand.row(&tree)).collect();
        waiting.sort_by_cached_key(|it| (it.since.is_none(), it.since.clone()));
        let holding: Vec<_> =
            work.iter().filter(|it| it.holds_gpus() && snapshot.shows(&it.pod.project)).collect();
        let holders = holders(&holding, &tree);
        let projects = projects(snapshot, &holders, &waiting, &tree);
        let sum = |of: fn(&Totals) -> Gpus| projects.iter().map(|it| of(&it.totals)).sum();
        let (quotas, closed_quotas) = tree.rows();
        let mut report = Self {
            cluster: snapshot.cluster.clone(),
            schedulers: snapshot.schedulers.clone(),
            only_projects: snapshot.only_projects.iter().cloned().collect(),
            totals: Totals {
                held: sum(|it| it.held),
                waiting: sum(|it| it.waiting),
                outside_queues: sum(|it| it.outside_queues),
            },
            capacity: snapshot.nodes.as_ref().map(|_| capacity(&node_groups)),
            unhealthy_nodes: unhealthy_nodes(&node_groups),
            failing: failing(&holding),
            cannot_restart: restart::troubles(snapshot, &work, &tree),
            autoscaled: autoscaled(snapshot),
            notes: Vec::new(),
            not_visible: snapshot.not_visible.clone(),
            quotas,
            projects,
            node_groups,
            holders,
            waiting,
            closed_quotas,
        };
        report.notes = report.caveats(snapshot);
        report
    }

    fn caveats(&self, snapshot: &Snapshot) -> Vec<String> {
        let divided = self.capacity.filter(|it| it.gpus > Gpus::whole(it.cards)).map(|_| {
            "Some cards are divided. Each of their slices or shares counts as one GPU, as it does in a pod's request."
        });
        let has_guarantees = self.quotas.iter().any(|it| {
            it.scheduler.profile().ancestors == Ancestors::MayBind
                && it.guaranteed.is_some_and(|gpus| !gpus.is_zero())
        });
        let idle =
            snapshot.volcano.as_ref().filter(|it| has_guarantees && !it.reclaims_guarantees());
        let idle = idle.map(|_| {
            "Volcano does not take back what a quota has lent: that needs the plugin capacity and the action reclaim."
        });
        divided.into_iter().chain(idle).map(str::to_owned).collect()
    }
}

fn holders(holding: &[&Work], tree: &Tree) -> Vec<Holder> {
    let mut sums = BTreeMap::<_, (u64, Gpus)>::new();
    for work in holding {
        let (pods, gpus) = sums.entry((work.workload(), tree.name_of(work.route))).or_default();
        *pods += 1;
        *gpus += work.gpus;
    }
    let holder = |((workload, quota), (pods, gpus))| Holder { workload, quota, pods, gpus };
    let mut holders: Vec<_> = sums.into_iter().map(holder).collect();
    holders.sort_by_key(|it| Reverse(it.gpus));
    holders
}

fn projects(
    snapshot: &Snapshot,
    holders: &[Holder],
    waiting: &[Waiting],
    tree: &Tree,
) -> Vec<ProjectUsage> {
    let ours = snapshot.projects.iter().filter(|(_, it)| it.is_ours).map(|(name, _)| name);
    let named = ours.chain(&snapshot.only_projects);
    let mut all: BTreeMap<&str, _> = named.map(|name| (&**name, ProjectUsage::default())).collect();
    for holder in holders {
        let totals = &mut all.entry(&holder.workload.project).or_default().totals;
        totals.held += holder.gpus;
        if holder.quota.is_none() {
            totals.outside_queues += holder.gpus;
        }
    }
    for waiting in waiting {
        all.entry(&waiting.workload.project).or_default().totals.waiting += waiting.gpus;
    }
    for (name, queue) in tree.leaves().filter_map(|(queue, project)| Some((project?, queue))) {
        let project = all.entry(name).or_default();
        project.guaranteed = sum_of_set([project.guaranteed, queue.guaranteed]);
        project.borrowed += queue.borrowed;
    }
    let shown = all.into_iter().filter(|(name, _)| snapshot.shows(name));
    shown.map(|(name, usage)| ProjectUsage { name: name.to_owned(), ..usage }).collect()
}

fn capacity(groups: &[GroupUsage]) -> Capacity {
    let mut capacity = Capacity::default();
    groups.iter().flat_map(|it| &it.members).for_each(|node| capacity.include(node));
    capacity
}

fn unhealthy_nodes(groups: &[GroupUsage]) -> Vec<Fault> {
    let nodes = groups.iter().flat_map(|it| &it.members).filter(|it| !it.faults.is_empty());
    let mut faults: Vec<_> =
        nodes.map(|it| Fault { name: it.name.clone(), reason: it.faults.join("; ") }).collect();
    faults.sort();
    faults
}

fn failing(holding: &[&Work]) -> Vec<Trouble> {
    let mut reasons = BTreeMap::new();
    for (work, fault) in holding.iter().filter_map(|it| Some((it, it.pod.fault.as_ref()?))) {
        reasons.entry(work.workload()).or_insert(fault);
    }
    reasons.into_iter().map(|(workload, it)| Trouble { workload, reason: it.clone() }).collect()
}

fn autoscaled(snapshot: &Snapshot) -> Vec<Autoscaled> {
    let autoscalers: HashMap<_, _> =
        snapshot.autoscalers.iter().map(|it| ((&it.project, &it.target), it)).collect();
    let shown = snapshot.functions.iter().filter(|it| snapshot.shows(&it.pod.project));
    let rows = shown.filter_map(|function| {
        let (project, owner) = (&function.pod.project, &function.pod.owner);
        autoscalers.get(&(project, owner)).map(|autoscaler| Autoscaled {
            workload: WorkloadId::new(project, owner),
            replicas: function.replicas,
            ready: function.ready,
            min: autoscaler.min,
            max: autoscaler.max,
        })
    });
    let mut rows: Vec<_> = rows.collect();
    rows.sort_by(|one, other| one.workload.cmp(&other.workload));
    rows
}
