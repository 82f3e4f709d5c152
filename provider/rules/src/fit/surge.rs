//! Whether a rollout can start each new replica before it stops an old one, with no preemption.

use k8s_openapi::api::core::v1::Pod;
use serde::Deserialize;
use serde_json::Value;

use super::{
    Access, Budget, Source, UseByNode, Workload, amount_of, counted, footprint_with_shares,
    pods::occupy,
    replica::{Host, Replica},
};
use crate::{Amounts, Quantity, gpu::Platform, inventory::Node};

/// Whether there is room for one more replica. Each reason is whole sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Room {
    /// It can start now.
    Free,
    /// It cannot.
    Taken(String),
    /// That cannot be told.
    Unknown(String),
}

impl Room {
    /// The room that is left if both must allow it.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (taken @ Self::Taken(_), _) | (_, taken @ Self::Taken(_)) => taken,
            (Self::Free, room) | (room @ Self::Unknown(_), _) => room,
        }
    }
}

/// One of a function's own pods, of any revision.
#[derive(Clone, Debug, Default)]
pub struct Running {
    /// What it asks for.
    pub pod: Workload,
    /// What it takes of its node.
    pub footprint: Amounts,
    /// Its node, once it is placed.
    pub node: Option<String>,
    /// Whether a queue has yet to admit it.
    pub is_gated: bool,
    /// Whether it serves.
    pub is_ready: bool,
    /// Whether it has been told to go.
    pub is_terminating: bool,
}

impl Running {
    /// From the Pod.
    pub fn of(object: &Value, platform: Platform) -> Option<Self> {
        let pod = Pod::deserialize(object).ok()?;
        let spec = pod.spec?;
        let mut conditions = pod.status.into_iter().flat_map(|it| it.conditions).flatten();
        Some(Self {
            pod: Workload::of_pod(object, Source::default(), platform).ok()?,
            footprint: footprint_with_shares(&pod.metadata, &spec),
            is_gated: spec.scheduling_gates.is_some_and(|gates| !gates.is_empty()),
            node: spec.node_name,
            is_ready: conditions.any(|it| it.type_ == "Ready" && it.status == "True"),
            is_terminating: pod.metadata.deletion_timestamp.is_some(),
        })
    }
}

/// A moment of a rollout, at which these old pods and so many new replicas run together.
struct Step<'a> {
    old: Vec<&'a Running>,
    new: u64,
}

impl Workload {
    /// Whether the nodes have room all through a rollout. `others` is what all other pods take.
    pub fn surge_on_nodes(
        &self,
        nodes: &[Node],
        others: &UseByNode,
        running: &[Running],
        platform: Platform,
    ) -> Room {
        let Some(replica) = Replica::new(self, platform) else {
            return Room::Unknown("Its `gpu` has no meaning on this cluster.".into());
        };
        let eligible = match replica.eligible(nodes) {
            Ok(eligible) => eligible,
            Err(problem) => return Room::Taken(format!("{}. {}", problem.summary, problem.detail)),
        };
        let rooms = self.steps(running).map(|step| {
            let mut used = others.clone();
            let placed = || step.old.iter().filter_map(|old| Some((old.node.as_ref()?, old)));
            placed().for_each(|(node, old)| occupy(&mut used, node, &old.footprint));
            let has_old = |node: &Node| placed().any(|(name, _)| *name == node.name);
            let usable =
                eligible.iter().filter(|it| it.is_ready() && !(self.one_per_node && has_old(it)));
            let hosts = usable.map(|node| Host { node, used: used.get(&node.name) });
            let hosts: Vec<_> = hosts.filter(|host| replica.room_on(*host) > 0).collect();
            let names: Vec<_> = hosts.iter().map(|host| host.node.name.as_str()).collect();
            replica.room_for(&step, &hosts).and(self.claims_allow(&step, Some(&names)))
        });
        let unjudged = self
            .unjudged
            .map(|what| format!("Its pod has {what}, which only the scheduler can judge."));
        rooms.into_iter().chain(unjudged.map(Room::Unknown)).fold(Room::Free, Room::and)
    }

    /// Whether its claims allow one more replica, where the nodes are not known.
    pub fn surge_on_claims(&self, running: &[Running]) -> Room {
        let [first, _] = self.steps(running);
        self.claims_allow(&first, None)
    }

    /// Whether a budget has room all through a rollout.
    pub fn surge_in(&self, budget: &Budget, running: &[Running], platform: Platform) -> Room {
        let (charge, held) = (budget.charge(self, platform), budget.held(running, platform));
        let of = |amounts: &Amounts, key: &String| amounts.get(key).copied().unwrap_or_default();
        let reason = self.steps(running).into_iter().find_map(|step| {
            let staying = budget.held(step.old, platform);
            charge.iter().find_map(|(key, each)| {
                let (ceiling, needed) = (*budget.ceilings.get(key)?, *each * step.new);
                let used = of(&budget.used, key) - of(&held, key) + of(&staying, key);
                let stranded = if step.new == 1 { of(&budget.stranded, key) } else { Quantity::ZERO };
                let free = ceiling - used - stranded;
                (needed > free).then(|| {
                    format!(
                        "Beside what runs, {} would need {}, and {} has {free} of {ceiling} free for that.",
                        counted(step.new, "new replica"),
                        amount_of(needed, key.trim_start_matches("requests.")),
                        budget.title
                    )
                })
            })
        });
        reason.map_or(Room::Free, if budget.is_lower_bound { Room::Unknown } else { Room::Taken })
    }

    /// The two fullest moments: when the first new pod starts, and when the last does. Pods that are on their way
    /// out count as gone, and so do those beyond `replicas`, such as an earlier surge that never became ready.
    fn steps<'a>(&self, running: &'a [Running]) -> [Step<'a>; 2] {
        let replicas = u64::from(self.replicas);
        let mut old: Vec<_> =
            running.iter().filter(|it| it.node.is_some() && !it.is_terminating).collect();
        old.sort_by_key(|pod| !pod.is_ready);
        let size = self.pods_per_replica();
        old.truncate((replicas * size).try_into().unwrap_or(usize::MAX));
        let last = match self.gang {
            // A LeaderWorkerSet keeps its extra replica until each of the others has been made anew.
            Some(_) => Step { old: Vec::new(), new: replicas + 1 },
            None => Step { old: old.first().copied().into_iter().collect(), new: replicas },
        };
        [Step { new: (replicas + 1 - old.len() as u64 / size).min(replicas), old }, last]
    }

    /// `candidates` are the nodes where the new pod may land.
    fn claims_allow(&self, step: &Step, candidates: Option<&[&str]>) -> Room {
        let rooms = self.claims.iter().map(|claim| {
            let name = &claim.reference.name;
            let mounts = |old: &&&Running| {
                old.pod.references.iter().any(|it| it.kind == claim.reference.kind && it.name == *name)
            };
            let Some(holder) = step.old.iter().find(mounts) else { return Room::Free };
            let stays_there = candidates.is_some_and(|nodes| nodes.iter().all(|it| Some(*it) == holder.node.as_deref()));
            match claim.access {
                Access::Shared => Room::Free,
                Access::OneNode if stays_there => Room::Free,
                Access::OneNode => Room::Taken(format!(
                    "Claim {name:?} is ReadWriteOnce, and a new replica may land on another node than the one that holds it."
                )),
                Access::OnePod => Room::Taken(format!("Claim {name:?} is ReadWriteOncePod, and a running replica holds it.")),
                Access::Unknown => Room::Unknown(format!("Claim {name:?} could not be read, and may serve only one node.")),
            }
        });
        rooms.fold(Room::Free, Room::and)
    }
}

impl Replica<'_> {
    fn room_for(&self, step: &Step, hosts: &[Host]) -> Room {
        let room = self.room(hosts);
        if room < step.new {
            return Room::Taken(format!(
                "Beside what runs, {} would need {}, and its nodes have room for {room}.",
                counted(step.new, "new replica"),
                if step.new == 1 { self.needs() } else { format!("{} each", self.needs()) }
            ));
        }
        let on_idle_cards = hosts.iter().map(|host| self.room_on_idle_cards(*host));
        if on_idle_cards.fold(0, u64::saturating_add) < step.new * self.function.pods_per_replica()
        {
            return Room::Unknown(
                "No card is idle, and only the scheduler knows what is left of the shared ones."
                    .into(),
            );
        }
        Room::Free
    }
}
