//! KAI makes room for a pod in three ways, all of which touch only pods that may be preempted: it moves them to other
//! nodes, takes back what their queue holds beyond its share, or preempts lower priorities in the pod's own queue.

use super::{MOST_RECLAIMS, Neighbour, Play, ledger::Ledger};
use crate::{
    Problem, Quantity,
    fit::{UseByNode, pods::occupy, replica::Host},
    inventory::Node,
    quota::{ANY_FLAVOR, Preemption},
};

/// A pod to evict, and the node that it then moves to.
type Victim<'a> = (Neighbour<'a>, Option<&'a Node>);

impl<'a> Play<'a> {
    /// What holds a pod back under KAI is a limit, a guarantee or the nodes, and each has a check of its own.
    pub(super) fn under_kai(&mut self) -> Option<Problem> {
        for _ in 0..MOST_RECLAIMS {
            let room = |(resource, each): (&String, &Quantity)| {
                self.scene.tree.ledger(ANY_FLAVOR, resource).below_limits(self.queue).holds(*each)
            };
            self.start(ANY_FLAVOR, self.charge.iter().map(room).min().unwrap_or(u64::MAX));
            if self.waiting == 0 {
                break;
            }
            let (ledger, residents) = (self.ledger(ANY_FLAVOR), self.residents());
            let find = |may_evict| {
                self.nodes.iter().find_map(|node| {
                    let here = residents.get(node.name.as_str()).into_iter().flatten();
                    let elsewhere = residents
                        .iter()
                        .filter(|(name, _)| **name != node.name)
                        .flat_map(|(_, it)| it);
                    self.kai_victims(node, here.chain(elsewhere), ledger.clone(), may_evict)
                })
            };
            let victims = find(false).or_else(|| find(true)).filter(|it| !it.is_empty())?;
            victims.iter().for_each(|(pod, to)| self.evict(pod, ANY_FLAVOR, *to));
        }
        None
    }

    /// Whom to move, or if it `may_evict` to evict, so that a replica fits on this node and below every limit. `pods`
    /// has those of the node first.
    fn kai_victims<'p>(
        &self,
        node: &Node,
        pods: impl Iterator<Item = &'p (usize, Neighbour<'a>)>,
        mut ledger: Ledger,
        may_evict: bool,
    ) -> Option<Vec<Victim<'a>>>
    where
        'a: 'p,
    {
        let (shares, mut moved, mut victims) =
            (ledger.clone(), UseByNode::new(), Vec::<Victim>::new());
        let fits = |victims: &[Victim]| self.fits_without(node, victims.iter().map(|(pod, _)| pod));
        let mut has_room = fits(&victims);
        for (queue, pod) in pods.filter(|(_, pod)| pod.membership.is_preemptible) {
            let (is_here, is_allowed) =
                (pod.node == Some(&node.name), ledger.below_limits(self.queue) >= self.each());
            if has_room && is_allowed || !has_room && !is_here {
                break;
            }
            let to = if has_room { None } else { self.refuge(pod, node, &moved) };
            let shares_a_limit = || {
                let mut above = ledger
                    .lineage(self.queue)
                    .filter(|it| ledger[*it].limit - ledger[*it].used < self.each());
                above.any(|full| ledger.lineage(*queue).any(|it| it == full))
            };
            if let Some(to) = to {
                occupy(&mut moved, &to.name, pod.footprint);
            } else if may_evict
                && (!has_room || shares_a_limit())
                && self.may_take(*queue, pod, &ledger, &shares)
            {
                let size = self.size_of(pod);
                ledger.revise(*queue, |it| it.used = it.used - size);
            } else {
                continue;
            }
            victims.push((*pod, to));
            has_room = fits(&victims);
        }
        (has_room && ledger.below_limits(self.queue) >= self.each()).then_some(victims)
    }

    /// Another node with room for a pod of whole cards.
    fn refuge(&self, pod: &Neighbour, from: &Node, moved: &UseByNode) -> Option<&'a Node> {
        let has_room = |node: &&Node| {
            let host = Host { node, used: self.used.get(&node.name) };
            let taken =
                |resource: &String| moved.get(&node.name).and_then(|it| it.get(resource)).copied();
            let mut needs = pod.footprint.iter();
            needs.all(|(resource, each)| {
                host.free(resource) - taken(resource).unwrap_or_default() >= *each
            })
        };
        self.nodes.iter().copied().filter(|it| it.name != from.name).find(has_room)
    }

    /// Whether a replica may take this pod's place. Fair shares are those of `shares`, from before any eviction.
    fn may_take(&self, queue: usize, pod: &Neighbour, ledger: &Ledger, shares: &Ledger) -> bool {
        let function = self.replica.function;
        let Some((ours, theirs)) = ledger.rivals(self.queue, queue) else {
            return pod.membership.has_low_priority
                && self.scene.tree.queues[queue].quota.preemption != Some(Preemption::Never)
                && (function.priority_class.is_none() || !function.preemptible);
        };
        let total = self.total(&self.resource);
        let fair = |it| shares.fair_share(it, total);
        let after = |it: usize| ledger[it].used + self.each();
        let is_owed = after(ours) <= ledger[ours].guaranteed;
        let keeps = if is_owed {
            ledger[theirs].guaranteed
        } else {
            ledger[theirs].guaranteed.max(fair(theirs))
        };
        after(self.queue) <= fair(self.queue) && ledger[theirs].used > keeps
    }
}
