use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::NodeSelector;

use super::HostAccess;
use super::{Claim, Gang, Reference, source::usual_attribute};
use crate::{Amounts, Attribute, Quantity, Toleration, gpu::GpuRequest};

/// What the checks need to know of a function.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Workload {
    /// Its name.
    pub name: String,
    /// Its namespace.
    pub project: String,
    /// The node group that it runs on.
    pub node_group: Option<String>,
    /// Its `replicas`, its autoscaling minimum, or as many as run where it leaves the count to others.
    pub replicas: u32,
    /// Its autoscaling maximum.
    pub max_replicas: Option<u32>,
    /// What makes up one replica, if that is not one pod.
    pub gang: Option<Gang>,
    /// What one pod requests besides its `gpu`, in all of its containers.
    pub requests: Amounts,
    /// The limits of one pod.
    pub limits: Amounts,
    /// The GPUs of one pod.
    pub gpu: Option<GpuRequest>,
    /// The memory of the largest card that it could get, once that has been [measured](Self::measure_cards).
    pub card_memory: Option<Quantity>,
    /// The node pool of KAI's that its pods' label names.
    pub kai_pool: Option<String>,
    /// The labels that its nodes must have.
    pub node_selector: BTreeMap<String, String>,
    /// Its required node affinity.
    pub node_affinity: Option<NodeSelector>,
    /// Its tolerations.
    pub tolerations: Vec<Toleration>,
    /// Its PriorityClass.
    pub priority_class: Option<String>,
    /// Whether KAI may preempt it, which by default it may not.
    pub preemptible: bool,
    /// Whether this plan replaces running pods, and `max_unavailable` is 0, so that a new pod must
    /// start before an old one stops.
    pub must_surge: bool,
    /// The ports of its node that a replica holds.
    pub host_ports: BTreeSet<String>,
    /// Whether its anti-affinity keeps two replicas off one node.
    pub one_per_node: bool,
    /// A rule of its placement that these checks do not follow.
    pub unjudged: Option<&'static str>,
    /// What it asks of its host.
    pub host: HostAccess,
    /// The objects that it names.
    pub references: Vec<Reference>,
    /// The claims among those, once they have been looked up.
    pub claims: Vec<Claim>,
    /// The attribute through which it asks for each resource.
    pub origins: BTreeMap<String, Attribute>,
    /// Whether `pod_patch` has a say in which nodes it selects.
    pub selects_by_patch: bool,
}

/// A number of replicas that a function must be able to run at once.
pub(super) struct Demand {
    pub replicas: u64,
    pub occasion: Occasion,
    pub at: Attribute,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Occasion {
    Always,
    Peak,
    Surge,
}

impl Workload {
    pub(super) fn id(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    /// The demands, most pressing first. Only the first that is not met is worth a finding.
    pub(super) fn demands(&self) -> Vec<Demand> {
        let (replicas, autoscaling) = (u64::from(self.replicas), Attribute::new("autoscaling"));
        let at = self.max_replicas.map_or(Attribute::new("replicas"), |_| autoscaling.name("min"));
        let peak = self.max_replicas.map(|max| Demand {
            replicas: max.into(),
            occasion: Occasion::Peak,
            at: autoscaling.name("max"),
        });
        let surge = (self.must_surge && replicas > 0).then(|| Demand {
            replicas: replicas + 1,
            occasion: Occasion::Surge,
            at: Attribute::new("rollout"),
        });
        [Demand { replicas, occasion: Occasion::Always, at }]
            .into_iter()
            .chain(surge)
            .chain(peak)
            .collect()
    }

    /// The attribute through which the function asks for a resource.
    pub(super) fn attribute_for(&self, resource: &str) -> Attribute {
        self.origins.get(resource).cloned().unwrap_or_else(|| usual_attribute(resource))
    }
}

impl Demand {
    /// A sentence to put before the numbers.
    pub fn preamble(&self) -> &'static str {
        match self.occasion {
            Occasion::Surge => "This update starts a new replica before it stops an old one. ",
            Occasion::Always | Occasion::Peak => "",
        }
    }

    /// The start of a remedy, when there is room for only `room` replicas.
    pub fn remedy(&self, room: u64) -> String {
        match self.occasion {
            Occasion::Surge => "Set rollout.max_unavailable to 1".to_owned(),
            _ if room == 0 => "Ask for less for each replica".to_owned(),
            _ => format!("Lower {} to {room}", self.at),
        }
    }
}
