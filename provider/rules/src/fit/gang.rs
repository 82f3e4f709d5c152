//! A replica of several pods, which serves only once all of them run.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    Finding, Workload,
    configuration::parse,
    counted,
    replica::{Host, Replica},
};
use crate::{Attribute, Problem, Scheduler, inventory::Node, scheduler::Gangs};

/// The name of LeaderWorkerSet among Kueue's `integrations.frameworks`.
const KUEUE_FRAMEWORK: &str = "leaderworkerset.x-k8s.io/leaderworkerset";

/// The value of OKE's RDMA labels on a node whose place in the network is not known.
const UNKNOWN_BLOCK: &str = "no-imds-data";

/// What makes up one replica of a multi-node function.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gang {
    /// How many pods.
    pub size: u32,
    /// The node label whose value their nodes must share. The nodes with one value are a block.
    pub same: Option<String>,
}

/// The configuration of LeaderWorkerSet's manager.
#[derive(Debug)]
pub struct LeaderWorkerSetConfiguration(Value);

impl LeaderWorkerSetConfiguration {
    /// Reads the text of `controller_manager_config.yaml`.
    pub fn parse(yaml: &str) -> Option<Self> {
        parse(yaml, "kind").map(Self)
    }
}

/// What decides whether a scheduler starts a replica whole.
#[derive(Clone, Copy, Debug)]
pub struct GangSupport<'a> {
    /// Whether the function's pods go to a queue.
    pub is_queued: bool,
    /// LeaderWorkerSet's configuration, if it can be read.
    pub leader_worker_set: Option<&'a LeaderWorkerSetConfiguration>,
}

fn at(name: &'static str) -> Attribute {
    Attribute::new("multi_node").name(name)
}

impl Workload {
    /// How many pods make one replica.
    pub(super) fn pods_per_replica(&self) -> u64 {
        self.gang.as_ref().map_or(1, |gang| gang.size.max(1).into())
    }

    /// As in `3 replicas`, or `3 replicas of 2 pods`.
    pub(super) fn counted_replicas(&self, replicas: u64) -> String {
        let pods = self.gang.as_ref().map(|it| format!(" of {}", counted(it.size.into(), "pod")));
        counted(replicas, "replica") + &pods.unwrap_or_default()
    }

    /// The name under which Kueue's configuration turns on queueing for its kind of workload.
    pub(super) fn kueue_framework(&self) -> &'static str {
        if self.gang.is_some() { KUEUE_FRAMEWORK } else { "deployment" }
    }

    /// Whether its scheduler may start part of a replica, which would hold GPUs and serve nothing.
    pub fn as_gang(&self, scheduler: Scheduler, support: GangSupport) -> Option<Finding> {
        let size = self.gang.as_ref().map(|gang| gang.size).filter(|size| *size > 1)?;
        let remedy = match scheduler.profile().gangs {
            Gangs::Always => return None,
            Gangs::Never => "Kueue, Volcano and KAI can start a replica whole or not at all.",
            Gangs::InQueues if !support.is_queued => {
                "Set quota, so that a queue admits each replica whole."
            }
            // `under_kueue` tells of a framework that is off.
            Gangs::InQueues => return None,
            Gangs::IfProvider(provider) => {
                let LeaderWorkerSetConfiguration(config) = support.leader_worker_set?;
                if config["gangSchedulingManagement"]["schedulerProvider"] == provider {
                    return None;
                }
                &format!(
                    "Set gangSchedulingManagement.schedulerProvider to {provider:?} in lws-manager-config."
                )
            }
        };
        let problem = at("nodes").problem(
            format!("{} may start part of a replica of function {:?}", scheduler.title(), self.name),
            format!(
                "Its {size} pods are placed one by one, and not as a gang. Short of room, some of them hold their \
                 GPUs and serve nothing.\n{remedy}"
            ),
        );
        Some(problem.advisory())
    }

    /// Whether nodes whose block is not known would pass for one block.
    pub fn in_unknown_blocks(&self, nodes: &[Node]) -> Option<Finding> {
        let label = self.gang.as_ref()?.same.as_ref()?;
        let is_unknown =
            |node: &&Node| node.labels.get(label).is_some_and(|it| it == UNKNOWN_BLOCK);
        let count = nodes.iter().filter(is_unknown).count() as u64;
        let problem = at("same").problem(
            format!("A replica of function {:?} may span blocks", self.name),
            format!(
                "{} have {label}={UNKNOWN_BLOCK}, so they pass for one block wherever they are. Choose a label that \
                 they have a true value for.",
                counted(count, "node")
            ),
        );
        (count > 1).then(|| problem.advisory())
    }
}

impl Replica<'_> {
    /// How many whole replicas these hosts have room for.
    pub fn room(&self, hosts: &[Host]) -> u64 {
        let size = self.function.pods_per_replica();
        self.pods_by_block(hosts).values().fold(0, |room, pods| room.saturating_add(pods / size))
    }

    /// How many pods each block has room for. With no `same`, all hosts are one block, whose name is empty.
    fn pods_by_block<'n>(&self, hosts: &[Host<'n>]) -> BTreeMap<&'n str, u64> {
        let label = self.function.gang.as_ref().and_then(|gang| gang.same.as_ref());
        let mut blocks = BTreeMap::<_, u64>::new();
        for host in hosts {
            let block = label.map_or(Some(""), |it| host.node.labels.get(it).map(String::as_str));
            if let Some(pods) = block.map(|block| blocks.entry(block).or_default()) {
                *pods = pods.saturating_add(self.room_on(*host));
            }
        }
        blocks
    }

    /// Why these hosts cannot hold one replica, if they can hold one of its pods.
    pub(super) fn too_many_pods(&self, hosts: &[Host]) -> Option<Problem> {
        let Gang { size, same } = self.function.gang.as_ref()?;
        hosts.iter().find(|host| self.room_on(**host) > 0)?;
        let (name, needs) = (&self.function.name, self.needs());
        let largest = self.pods_by_block(hosts).into_iter().max_by_key(|(_, pods)| *pods);
        Some(match (same, largest) {
            (Some(label), None) => at("same").problem(
                format!("No block can hold a replica of function {name:?}"),
                format!("No node that it may use has the label {label}. Choose one that they have."),
            ),
            (Some(label), Some((block, pods))) => at("same").problem(
                format!("No block can hold a replica of function {name:?}"),
                format!(
                    "A replica needs {needs}, on nodes with one value of {label}. The largest block, {block:?}, can \
                     hold {pods}.\nChoose the label of a wider block, or add nodes to one."
                ),
            ),
            (None, largest) => at("nodes").problem(
                format!("The nodes cannot hold a replica of function {name:?}"),
                format!(
                    "A replica needs {needs}, and the nodes that it may use can hold {} of the {size}.\nUse fewer \
                     nodes, or add some.",
                    largest.map_or(0, |(_, pods)| pods)
                ),
            ),
        })
    }
}
