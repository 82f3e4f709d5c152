//! Volcano holds a queue below what others have reserved. With the action `reclaim` it evicts for a workload that has
//! too few pods to run at all, which for a Deployment is its first replica alone.

use super::{Neighbour, Play, ledger::Ledger};
use crate::{
    Attribute, Problem, Quantity,
    fit::{VolcanoConfiguration, amount_of, counted, listed},
    quota::ANY_FLAVOR,
};

impl<'a> Play<'a> {
    pub(super) fn under_volcano(&mut self) -> Option<Problem> {
        let has_hierarchy = self.scene.volcano.is_some_and(VolcanoConfiguration::has_hierarchy);
        if !has_hierarchy {
            self.scene.tree.flatten();
        }
        // A hierarchy's root is unbounded, so there only a parent's limit leaves less for a reservation.
        let total = |resource: &str| match self.total(resource) {
            total if has_hierarchy || total.is_zero() => Quantity::MAX,
            total => total,
        };
        let (mut allowed, mut problem) = (u64::MAX, None);
        for (resource, each) in &self.charge {
            let (ledger, total) = (self.scene.tree.ledger(ANY_FLAVOR, resource), total(resource));
            for queue in ledger.lineage(self.queue) {
                let ceiling = ledger.ceiling(queue, total);
                let room = (ceiling - ledger[queue].used).holds(*each);
                let unreserved =
                    ledger.lineage(queue).map(|it| ledger[it].limit).fold(total, Quantity::min);
                if room < self.waiting && ceiling < unreserved {
                    problem.get_or_insert_with(|| {
                        self.below_reservations(&ledger, queue, resource, ceiling)
                    });
                }
                allowed = allowed.min(room);
            }
        }
        let replicas = self.waiting;
        self.start(ANY_FLAVOR, allowed);
        let is_starving = self.waiting == replicas && allowed > 0;
        if is_starving && self.scene.volcano.is_some_and(VolcanoConfiguration::reclaims_guarantees)
        {
            self.volcano_victims()
                .iter()
                .flatten()
                .for_each(|pod| self.evict(pod, ANY_FLAVOR, None));
            self.start(ANY_FLAVOR, allowed);
        }
        problem
    }

    fn volcano_victims(&self) -> Option<Vec<Neighbour<'a>>> {
        let is_deserved = |(resource, each): (&String, &Quantity)| {
            let own = self.scene.tree.ledger(ANY_FLAVOR, resource)[self.queue];
            own.used + *each <= own.guaranteed
        };
        if !self.charge.iter().any(is_deserved) {
            return None;
        }
        let residents = self.residents();
        self.nodes.iter().find_map(|node| {
            let mut pods = residents.get(node.name.as_str())?.clone();
            pods.retain(|(queue, _)| {
                *queue != self.queue
                    && self.scene.tree.queues[*queue].quota.reclaimable != Some(false)
            });
            // The first tier of plugins that offers any victim decides, and `gang` is in the first as installed.
            let spare = self.beyond_gangs(&pods);
            let offered = if spare.is_empty() { self.beyond_guarantees(&pods) } else { spare };
            let count =
                (1..=offered.len()).find(|count| self.fits_without(node, &offered[..*count]))?;
            Some(offered.into_iter().take(count).collect())
        })
    }

    /// Those that leave their workload a pod that runs.
    fn beyond_gangs(&self, pods: &[(usize, Neighbour<'a>)]) -> Vec<Neighbour<'a>> {
        let mut offered = Vec::<Neighbour>::new();
        for (_, pod) in pods.iter().filter(|(_, it)| it.membership.owner.is_some()) {
            let is_peer =
                |it: &&Neighbour| it.node.is_some() && it.membership.owner == pod.membership.owner;
            let running = self.neighbours.iter().map(|(_, it)| it).filter(is_peer).count();
            if running > offered.iter().filter(is_peer).count() + 1 {
                offered.push(*pod);
            }
        }
        offered
    }

    /// Those of queues that hold more than their guarantee.
    fn beyond_guarantees(&self, pods: &[(usize, Neighbour<'a>)]) -> Vec<Neighbour<'a>> {
        let (mut ledger, mut offered) = (self.ledger(ANY_FLAVOR), Vec::new());
        for (queue, pod) in pods {
            let (theirs, size) = (ledger[*queue], self.size_of(pod));
            if theirs.used > theirs.guaranteed && theirs.used - size >= theirs.reserved {
                ledger.revise(*queue, |it| it.used = it.used - size);
                offered.push(*pod);
            }
        }
        offered
    }

    fn below_reservations(
        &self,
        ledger: &Ledger,
        queue: usize,
        resource: &str,
        ceiling: Quantity,
    ) -> Problem {
        let (function, name) =
            (self.replica.function, |it: usize| &self.scene.tree.queues[it].name);
        let rivals =
            ledger.lineage(queue).flat_map(|own| ledger.siblings(own).filter(move |it| *it != own));
        let holders = rivals.filter(|it| !ledger[*it].reserved.is_zero());
        let each = self.charge.get(resource).copied().unwrap_or_default();
        Attribute::new("quota").problem(
            format!("Function {:?} does not fit beside what other quotas have reserved", function.name),
            format!(
                "{} x {} = {}. Volcano keeps reservations free even while they are idle ({}). That leaves quota {:?} \
                 at most {ceiling}, of which other work holds {}.\nRun fewer replicas, or lower a reservation.",
                counted(self.waiting / function.pods_per_replica(), "replica"),
                amount_of(each * function.pods_per_replica(), resource),
                each * self.waiting,
                listed(holders.map(|it| format!("{} for {:?}", ledger[it].reserved, name(it)))),
                name(queue),
                ledger[queue].used,
            ),
        )
    }
}
