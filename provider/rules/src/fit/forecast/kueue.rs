//! Kueue admits each replica to the first pool that has quota for it, and never looks at a node. Only if no pool has,
//! it takes back what the queue has lent.

use super::{MOST_RECLAIMS, Neighbour, Play, tree::flavor};
use crate::{
    Attribute, Problem, Quantity, Toleration,
    fit::{Place, amount_of, counted, listed, replica::Host},
    gpu::product,
    inventory::{Node, Taint},
};

/// One of the function's quota's pools.
struct Pool<'a> {
    flavor: String,
    /// What a replica is charged here. Other pools may give the rest.
    resources: Vec<String>,
    /// Its members among the function's nodes. `None` if it has none at all, or they are not known.
    nodes: Option<Vec<&'a Node>>,
    place: Option<&'a Place>,
    admitted: u64,
    placed: u64,
}

impl<'a> Play<'a> {
    pub(super) fn under_kueue(&mut self) -> Option<Problem> {
        let (mut pools, tainted): (Vec<_>, Vec<_>) =
            self.pools().into_iter().partition(|pool| self.untolerated(pool).is_empty());
        for pool in &mut pools {
            self.admit_to(pool);
        }
        for _ in 0..MOST_RECLAIMS {
            let Some(pool) =
                pools.iter_mut().find(|pool| self.waiting > 0 && self.reclaim_in(pool))
            else {
                break;
            };
            self.admit_to(pool);
        }
        match (pools.as_slice(), tainted.first()) {
            ([], tainted) => tainted.map(|pool| self.kept_out_of(pool)),
            _ if self.waiting > 0 => Some(self.short_of_quota(&pools, tainted.first())),
            ([_], None) => None,
            _ => pools.iter().find_map(|pool| self.short_of_nodes(pool)),
        }
    }

    /// The pools whose labels do not contradict the pod's, in order.
    fn pools(&self) -> Vec<Pool<'a>> {
        let (tree, function) = (&self.scene.tree, self.replica.function);
        let (quota, products) = (&tree.queues[self.queue].quota, &self.replica.gpu.products);
        let contradicts = |(key, value): (&String, &String)| {
            function.node_selector.get(key).is_some_and(|own| own != value)
                || key == product::LABEL && !products.is_empty() && !products.contains(value)
        };
        let shares =
            quota.shares().into_iter().enumerate().filter(|(_, share)| share.gives(&self.resource));
        let pools = shares.map(|(index, share)| {
            let place = self.scene.places.get(index);
            let members = |place: &Place| {
                self.nodes.iter().copied().filter(|node| node.matches(&place.selector)).collect()
            };
            let given = self
                .charge
                .keys()
                .filter(|it| share.gives(it) && quota.covered().contains(it.as_str()));
            Pool {
                flavor: flavor(&share, tree.backend).to_owned(),
                resources: given.cloned().collect(),
                nodes: place.filter(|it| !it.members.is_empty()).map(members),
                place,
                admitted: 0,
                placed: 0,
            }
        });
        pools
            .filter(|pool| !pool.place.is_some_and(|it| it.selector.iter().any(contradicts)))
            .collect()
    }

    /// The taints that the pool's flavor declares, and that keep the replica out of it.
    fn untolerated(&self, pool: &Pool) -> Vec<Taint> {
        let taints = pool.place.map(|it| it.taints.clone()).unwrap_or_default();
        self.replica.barriers(&Node { taints, ..Node::default() })
    }

    /// How many pods a pool has quota for, and the resource that it has least of.
    fn room_in<'p>(&self, pool: &'p Pool) -> (u64, Option<&'p String>) {
        let room = |resource: &'p String| {
            let free = self.scene.tree.ledger(&pool.flavor, resource).admissible(self.queue);
            (free.holds(self.charge.get(resource).copied().unwrap_or_default()), Some(resource))
        };
        pool.resources.iter().map(room).min().unwrap_or((u64::MAX, None))
    }

    fn admit_to(&mut self, pool: &mut Pool) {
        let size = self.replica.function.pods_per_replica();
        let count = self.room_in(pool).0.min(self.waiting) / size * size;
        self.admit(&pool.flavor, count);
        pool.admitted += count;
        pool.placed += self.place(&pool.nodes.clone().unwrap_or_else(|| self.nodes.clone()), count);
    }

    /// Evicts borrowers until the pool has quota for one more replica, if that can be done.
    fn reclaim_in(&mut self, pool: &Pool) -> bool {
        let Some(victims) = self.borrowers_in(pool) else { return false };
        victims.iter().for_each(|pod| self.evict(pod, &pool.flavor, None));
        !victims.is_empty()
    }

    fn borrowers_in(&self, pool: &Pool) -> Option<Vec<Neighbour<'a>>> {
        let (mut ledger, each) =
            (self.ledger(&pool.flavor), self.each() * self.replica.function.pods_per_replica());
        // It may take from those beside the highest quota, of its own and those above, that it stays within.
        let within = ledger
            .lineage(self.queue)
            .filter(|top| ledger.admissible_within(self.queue, *top) >= each);
        let within: Vec<_> =
            within.filter(|_| self.scene.tree.queues[self.queue].reclaims).collect();
        within.first()?;
        let is_here = |pod: &Neighbour| match pod.node.zip(pool.place) {
            Some((node, place)) => place.members.iter().any(|it| it.name == node),
            None => !pod.membership.is_gated,
        };
        let mut candidates: Vec<_> =
            self.neighbours.iter().filter(|(_, pod)| is_here(pod)).collect();
        let free = |pod: &Neighbour| {
            let node = self.nodes.iter().find(|it| Some(it.name.as_str()) == pod.node)?;
            Some(Host { node, used: self.used.get(&node.name) }.free(&self.resource))
        };
        candidates.sort_by_cached_key(|(_, pod)| std::cmp::Reverse((free(pod), pod.node)));
        let mut victims = Vec::new();
        for (queue, pod) in candidates {
            let Some((ours, theirs)) = ledger.rivals(self.queue, *queue) else { continue };
            let borrows = |it: usize| ledger.stock(it).1 > ledger.stock(it).0;
            let (size, is_in_cohort) = (self.size_of(pod), ledger[ours].parent.is_some());
            let is_entitled = ledger
                .lineage(self.queue)
                .take_while(|it| Some(*it) != ledger[ours].parent)
                .any(|it| within.contains(&it));
            if is_in_cohort
                && is_entitled
                && borrows(*queue)
                && borrows(theirs)
                && !size.is_zero()
                && ledger.admissible(self.queue) < each
            {
                ledger.revise(*queue, |it| it.used = it.used - size);
                victims.push(*pod);
            }
        }
        (ledger.admissible(self.queue) >= each).then_some(victims)
    }

    fn kept_out_of(&self, pool: &Pool) -> Problem {
        let summary = format!(
            "Kueue keeps function {:?} out of quota {:?}",
            self.replica.function.name, self.scene.queue
        );
        Attribute::new("tolerations").problem(summary, self.way_into(pool))
    }

    fn way_into(&self, pool: &Pool) -> String {
        let entries = self
            .untolerated(pool)
            .into_iter()
            .map(|it| format!("{:?}", Toleration::from(&it).to_string()));
        format!(
            "The flavor {:?} admits only pods that tolerate its nodeTaints. Add this to the function:\n  tolerations = [{}]",
            pool.flavor,
            listed(entries)
        )
    }

    fn short_of_quota(&self, pools: &[Pool], tainted: Option<&Pool>) -> Problem {
        let (function, admitted) =
            (self.replica.function, pools.iter().map(|it| it.admitted).sum::<u64>());
        let resource = pools.iter().find_map(|pool| self.room_in(pool).1).unwrap_or(&self.resource);
        let each = self.charge.get(resource).copied().unwrap_or_default();
        let free = pools
            .iter()
            .map(|it| self.scene.tree.ledger(&it.flavor, resource).admissible(self.queue));
        let (free, size) = (free.sum::<Quantity>() + each * admitted, function.pods_per_replica());
        let (each, admitted) = (each * size, admitted / size);
        let (source, remedy) = match &self.scene.tree.queues[self.queue].quota.parent {
            Some(parent) => (
                format!(
                    "Its quota's guarantee and what the others under {parent:?} can lend come to"
                ),
                "Raise the quota's guaranteed amount, or a sibling's on the same nodes. A limit alone gives nothing.",
            ),
            None => ("Its quota has".to_owned(), "Run fewer replicas, or raise the quota's limit."),
        };
        let detail = format!(
            "{} x {} = {}. {source} {free} free{}, which admits {admitted}.\n{}",
            counted(function.replicas.into(), "replica"),
            amount_of(each, resource),
            each * function.replicas.into(),
            if pools.len() > 1 { " in pools that a replica cannot span" } else { "" },
            tainted.map_or_else(|| remedy.to_owned(), |pool| self.way_into(pool)),
        );
        let summary = format!(
            "Kueue will not admit function {:?} to quota {:?}",
            function.name, self.scene.queue
        );
        Attribute::new("quota").problem(summary, detail)
    }

    fn short_of_nodes(&self, pool: &Pool) -> Option<Problem> {
        let size = self.replica.function.pods_per_replica();
        (pool.nodes.is_some() && pool.placed < pool.admitted).then(|| {
            Attribute::new("node_group").problem(
                format!("Kueue will send function {:?} to a pool with no room for it", self.replica.function.name),
                format!(
                    "Kueue takes the first pool that has quota, and never looks at a node. It will admit {} to {:?}, \
                     whose nodes can hold {}, each with {}.\nSelect the nodes of another pool, or lower this pool's \
                     quota to what its nodes have.",
                    counted(pool.admitted / size, "replica"),
                    pool.flavor,
                    pool.placed / size,
                    self.replica.needs()
                ),
            )
        })
    }
}
