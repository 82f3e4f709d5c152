//! The queues of all schedulers as one forest, and which of them a workload's work goes to.

use std::collections::{BTreeSet, HashMap};

use super::{Fault, Gpus, LocalQueue, Queue, QuotaUsage, Snapshot, gpus::sum_of_set, queue::Role};
use crate::{
    Scheduler,
    scheduler::{Ancestors, Enforcement, Scope},
};

/// KAI's chart makes this parent for its default queue.
const DEFAULT_PARENT: &str = "default-parent-queue";

/// Where a workload's work is counted.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Route<'a> {
    /// The installed scheduler whose queue the workload names, and the name that it gives.
    pub named: Option<(Scheduler, &'a str)>,
    /// The queue that counts the work. With `named` set and this unset, the workload names one that does not exist.
    pub queue: Option<usize>,
    local: Option<&'a LocalQueue>,
}

pub(super) struct Tree<'a> {
    snapshot: &'a Snapshot,
    pub queues: Vec<Queue>,
    /// Each queue's parent. There is no cycle.
    parents: Vec<Option<usize>>,
    /// The queues with their depths, each before those below it.
    order: Vec<(usize, usize)>,
    /// By scheduler, whether it is a cohort, and name.
    by_name: HashMap<(Scheduler, bool, String), usize>,
    resource_quotas: HashMap<String, Vec<usize>>,
    local_queues: HashMap<(&'a str, &'a str), &'a LocalQueue>,
    waiting: Vec<Gpus>,
    /// The projects whose work goes to each queue.
    users: HashMap<usize, BTreeSet<&'a str>>,
    /// Whether work of the reported projects goes to it, or could.
    is_relevant: Vec<bool>,
}

impl<'a> Tree<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let locals = || snapshot.local_queues.iter().flatten();
        let mut tree = Self {
            snapshot,
            queues: Vec::new(),
            parents: Vec::new(),
            order: Vec::new(),
            by_name: HashMap::new(),
            resource_quotas: HashMap::new(),
            local_queues: locals().map(|it| ((&*it.project, &*it.name), it)).collect(),
            waiting: Vec::new(),
            users: HashMap::new(),
            is_relevant: Vec::new(),
        };
        for queue in &snapshot.queues {
            let scheduler = snapshot.installed(queue.scheduler).unwrap_or(queue.scheduler);
            tree.add(Queue { scheduler, ..queue.clone() });
        }
        tree.link();
        tree.order = tree.walk();
        tree.sum_upwards();
        for local in locals().filter(|local| snapshot.shows(&local.project)) {
            let key = (Scheduler::Kueue, false, local.cluster_queue.clone());
            if let Some(&queue) = tree.by_name.get(&key) {
                tree.is_relevant[queue] = true;
            }
        }
        tree
    }

    fn add(&mut self, mut queue: Queue) -> usize {
        let index = self.queues.len();
        if let (Role::ResourceQuota, Some(project)) = (queue.role, &queue.project) {
            queue.name = format!("{project}/{}", queue.name);
            self.resource_quotas.entry(project.clone()).or_default().push(index);
        }
        let is_own = queue.project.as_ref().is_some_and(|it| self.snapshot.shows(it));
        self.is_relevant.push(is_own || self.snapshot.only_projects.is_empty());
        self.by_name
            .insert((queue.scheduler, queue.role == Role::Cohort, queue.name.clone()), index);
        self.queues.push(queue);
        self.parents.push(None);
        self.waiting.push(Gpus::ZERO);
        index
    }

    fn link(&mut self) {
        for index in 0..self.queues.len() {
            let Queue { scheduler, parent: Some(parent), .. } = &self.queues[index] else {
                continue;
            };
            let is_cohort = scheduler.profile().enforcement == Enforcement::Admission;
            let key = (*scheduler, is_cohort, parent.clone());
            self.parents[index] = match self.by_name.get(&key) {
                // A cohort needs no object.
                None if is_cohort => Some(self.add(Queue::bare(key.0, Role::Cohort, &key.2))),
                found => found.copied(),
            };
        }
    }

    /// Depth first and by name. Schedulers accept a cycle of parents, which is cut where the walk enters it.
    fn walk(&mut self) -> Vec<(usize, usize)> {
        let mut sorted: Vec<_> = (0..self.queues.len()).collect();
        sorted.sort_by_key(|it| {
            let Queue { scheduler, name, .. } = &self.queues[*it];
            (self.parents[*it].is_some(), *scheduler, name)
        });
        let mut children = vec![Vec::new(); sorted.len()];
        for &index in sorted.iter().rev() {
            self.parents[index].into_iter().for_each(|parent| children[parent].push(index));
        }
        let (mut order, mut is_seen) = (Vec::new(), vec![false; sorted.len()]);
        for root in sorted {
            let mut pending = vec![(root, 0)];
            if !is_seen[root] {
                self.parents[root] = None;
            }
            while let Some((index, depth)) = pending.pop() {
                if !std::mem::replace(&mut is_seen[index], true) {
                    order.push((index, depth));
                    pending.extend(children[index].iter().map(|child| (*child, depth + 1)));
                }
            }
        }
        order
    }

    fn sum_upwards(&mut self) {
        let mut below = vec![None; self.queues.len()];
        for &(index, _) in self.order.iter().rev() {
            if let Some((held, guaranteed)) = below[index] {
                self.queues[index].include(held, guaranteed);
            }
            if let Some(parent) = self.parents[index] {
                let (queue, (held, guaranteed)) =
                    (&self.queues[index], below[parent].unwrap_or((Gpus::ZERO, None)));
                below[parent] =
                    Some((held + queue.held, sum_of_set([guaranteed, queue.guaranteed])));
            }
        }
    }

    /// Where the work of a workload in `project` goes, which names this queue or none.
    pub fn route(&mut self, project: &'a str, named: Option<(Scheduler, &'a str)>) -> Route<'a> {
        let named = named.and_then(|(it, name)| Some((self.snapshot.installed(it)?, name)));
        let Some((scheduler, name)) = named else {
            let own = self.resource_quotas_of(project).next();
            let queue = own.filter(|_| self.snapshot.has_only_resource_quotas());
            return Route { queue, ..Route::default() };
        };
        let is_local = scheduler.profile().queue_scope == Scope::Project;
        let local = self.local_queues.get(&(project, name)).copied().filter(|_| is_local);
        let lacks_local = is_local && local.is_none();
        if lacks_local && self.snapshot.local_queues.is_some() {
            return Route { named, ..Route::default() };
        }
        let behind = local.map_or(name, |it| &it.cluster_queue);
        let mut queue = self.by_name.get(&(scheduler, false, behind.to_owned())).copied();
        if queue.is_none() && (lacks_local || self.snapshot.unread_queues.contains(&scheduler)) {
            let unread = self.add(Queue::bare(scheduler, Role::Unread, behind));
            self.order.push((unread, 0));
            queue = Some(unread);
        }
        if let Some(queue) = queue {
            self.is_relevant[queue] |= self.snapshot.shows(project);
            self.users.entry(queue).or_default().insert(project);
        }
        Route { named, queue, local }
    }

    pub fn name_of(&self, route: Route) -> Option<String> {
        Some(self.queues[route.queue?].name.clone())
    }

    /// Counts held GPUs, where the queue's own count could not be read.
    pub fn hold(&mut self, route: Route, gpus: Gpus) {
        if let Some(queue) = route.queue.filter(|it| self.queues[*it].role == Role::Unread) {
            self.queues[queue].held += gpus;
        }
    }

    pub fn wait(&mut self, project: &str, route: Route, gpus: Gpus) {
        let lineage = self.lineage(route.named.and(route.queue));
        for queue in Vec::from_iter(lineage.chain(self.resource_quotas_of(project))) {
            self.waiting[queue] += gpus;
        }
    }

    fn lineage(&self, queue: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(queue, |it| self.parents[*it])
    }

    fn resource_quotas_of(&self, project: &str) -> impl Iterator<Item = usize> {
        self.resource_quotas.get(project).into_iter().flatten().copied()
    }

    /// Why the queue on this route takes no new work at all.
    pub fn refusal(&self, route: Route) -> Option<String> {
        let (_, name) = route.named?;
        let Some(queue) = route.queue.map(|it| &self.queues[it]) else {
            return Some(format!("There is no quota {name:?}."));
        };
        let reason = route.local.and_then(|it| it.closed.as_ref()).or(queue.closed.as_ref())?;
        Some(format!("Quota {:?} is closed. {reason}", queue.name))
    }

    /// The first queue on this route whose limit has no room for so many `more` GPUs, with that limit.
    pub fn over_limit(&self, route: Route, more: Gpus) -> Option<(&Queue, Gpus)> {
        let ancestors_bind = match route.named?.0.profile().ancestors {
            Ancestors::Bind => true,
            Ancestors::MayBind => {
                self.snapshot.volcano.as_ref().is_some_and(|it| it.has_hierarchy())
            }
            Ancestors::DoNotBind => false,
        };
        let binding = self.lineage(route.queue).take(if ancestors_bind { usize::MAX } else { 1 });
        self.first_over_limit(binding, more)
    }

    /// A ResourceQuota of the project that holds more than its limit, with that limit.
    pub fn overdrawn_resource_quota(&self, project: &str) -> Option<(&Queue, Gpus)> {
        self.first_over_limit(self.resource_quotas_of(project), Gpus::ZERO)
    }

    fn first_over_limit(
        &self,
        queues: impl Iterator<Item = usize>,
        more: Gpus,
    ) -> Option<(&Queue, Gpus)> {
        let mut limits = queues.filter_map(|it| Some((&self.queues[it], self.queues[it].limit?)));
        limits.find(|(queue, limit)| queue.held + more > *limit)
    }

    /// The queues that have none below them. Each comes with its own project, if it has one: the one that it is
    /// declared for, or else the only one whose work is in it.
    pub fn leaves(&self) -> impl Iterator<Item = (&Queue, Option<&str>)> {
        let parents: BTreeSet<_> = self.parents.iter().flatten().copied().collect();
        let queues = self.queues.iter().enumerate();
        let leaves = queues
            .filter(move |(index, it)| !parents.contains(index) && self.is_of_shown_scheduler(it));
        leaves.map(|(index, queue)| {
            let sole_user =
                self.users.get(&index).filter(|it| it.len() == 1).and_then(BTreeSet::first);
            (queue, queue.project.as_deref().or(sole_user.copied()))
        })
    }

    fn is_of_shown_scheduler(&self, queue: &Queue) -> bool {
        let only = self.snapshot.only_scheduler.map(|it| self.snapshot.installed(it).unwrap_or(it));
        queue.role == Role::ResourceQuota || only.is_none_or(|it| it == queue.scheduler)
    }

    /// Whether it is a queue that its scheduler comes with, which nobody has used or set up.
    fn is_idle_default(&self, index: usize) -> bool {
        let queue = &self.queues[index];
        let profile = queue.scheduler.profile();
        let is_default = profile.queue_scope == Scope::Cluster
            && [profile.default_queue, Some(DEFAULT_PARENT)].contains(&Some(&queue.name));
        let figures = queue.held + self.waiting[index] + queue.guaranteed.unwrap_or_default();
        is_default && figures.is_zero() && queue.limit.is_none() && queue.closed.is_none()
    }

    /// The quotas to report, and the reason of each that is closed.
    pub fn rows(&self) -> (Vec<QuotaUsage>, Vec<Fault>) {
        let (mut is_shown, mut is_parent) = (vec![false; self.queues.len()], BTreeSet::new());
        for &(index, _) in self.order.iter().rev() {
            is_shown[index] |= self.is_relevant[index]
                && self.is_of_shown_scheduler(&self.queues[index])
                && !self.is_idle_default(index);
            if let Some(parent) = self.parents[index] {
                is_shown[parent] |= is_shown[index];
                is_parent.insert(parent);
            }
        }
        let shown = || self.order.iter().filter(|(index, _)| is_shown[*index]);
        let row = |&(index, depth): &(usize, usize)| {
            let queue = &self.queues[index];
            QuotaUsage {
                name: queue.name.clone(),
                kind: match queue.role {
                    Role::ResourceQuota => "resource_quota",
                    role if role == Role::Cohort || is_parent.contains(&index) => "parent",
                    _ => "queue",
                },
                scheduler: queue.scheduler,
                parent: self.parents[index].map(|it| self.queues[it].name.clone()),
                depth,
                held: queue.held,
                guaranteed: queue.guaranteed,
                borrowed: queue.borrowed,
                limit: queue.limit,
                waiting: self.waiting[index],
                closed: queue.closed.is_some(),
            }
        };
        let own =
            shown().map(|(index, _)| (&self.queues[*index].name, &self.queues[*index].closed));
        let local = self.local_queues.values().filter(|it| self.snapshot.shows(&it.project));
        let closed = own.chain(local.map(|it| (&it.cluster_queue, &it.closed)));
        let closed = closed.filter_map(|(name, reason)| {
            Some(Fault { name: name.clone(), reason: reason.clone()? })
        });
        (shown().map(row).collect(), BTreeSet::from_iter(closed).into_iter().collect())
    }
}
