//! What Karpenter's NodePools and the cluster autoscaler's status say of nodes to come.
//!
//! Neither shows instance types or stock, so they can rule a node out and never promise one.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{NodeSelectorRequirement, NodeSelectorTerm};
use serde_json::Value;

use crate::{
    Amounts, Attribute, Quantity, Toleration,
    fit::{Finding, Workload, configuration::parse, listed, replica::Replica, selection::meets},
    gpu::Platform,
    inventory::{Node, Taint},
    json,
};

type Labels = BTreeMap<String, String>;

const POOL_LABEL: &str = "karpenter.sh/nodepool";

/// Karpenter sets labels in these domains by itself, and so can meet a pod's demand for one.
const KNOWN_DOMAINS: [&str; 6] = [
    "kubernetes.io",
    "karpenter.sh",
    "k8s.aws",
    "eks.amazonaws.com",
    "karpenter.azure.com",
    "kubernetes.azure.com",
];

/// The node autoscalers of a cluster.
#[derive(Debug, Default)]
pub struct Autoscalers {
    /// `None` where Karpenter is not installed.
    pools: Option<Vec<NodePool>>,
    /// The text of the cluster autoscaler's status.
    status: Option<String>,
}

/// Whether an autoscaler may add a node for a pod. Each has whole sentences.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Prospect {
    /// Which one may.
    Possible(String),
    /// Why none will.
    RuledOut(String),
}

#[derive(Debug)]
struct NodePool {
    name: String,
    labels: Labels,
    requirements: Vec<NodeSelectorRequirement>,
    taints: Vec<Taint>,
    /// What its limits leave of each resource that has one.
    room: Amounts,
    /// The API group of its node class, which is also the domain of its cloud's labels.
    cloud: String,
}

impl Autoscalers {
    /// From the NodePools, and the key `status` of the ConfigMap `cluster-autoscaler-status`.
    pub fn new(pools: Option<&[Value]>, status: Option<&str>) -> Self {
        Self {
            pools: pools.map(|all| all.iter().map(NodePool::of).collect()),
            status: status.map(str::to_owned),
        }
    }

    /// Whether the cluster has any.
    pub fn exist(&self) -> bool {
        self.pools.is_some() || self.status.is_some()
    }

    /// A node for each NodePool, with labels that tell its cloud.
    pub fn samples(&self) -> Vec<Node> {
        let sample = |pool: &NodePool| Node {
            labels: [(format!("{}/instance-gpu-name", pool.cloud), String::new())].into(),
            ..Node::default()
        };
        self.pools.iter().flatten().map(sample).collect()
    }

    /// `None` if there is no autoscaler.
    pub fn prospect(&self, function: &Workload, platform: Platform) -> Option<Prospect> {
        let (replica, mut reasons) = (Replica::new(function, platform)?, Vec::new());
        for pool in self.pools.iter().flatten() {
            match pool.objection(&replica) {
                None => {
                    return Some(Prospect::Possible(format!(
                        "Karpenter's NodePool {:?} may add a node.",
                        pool.name
                    )));
                }
                Some(objection) => reasons.push(format!("{:?} {objection}", pool.name)),
            }
        }
        let of_karpenter = self.pools.as_ref().map(|pools| match pools.as_slice() {
            [] => "Karpenter has no NodePool.".to_owned(),
            _ => format!("No NodePool of Karpenter's takes it: {}.", listed(reasons)),
        });
        match self.status_for(&function.node_selector).map(of_status) {
            Some(Prospect::RuledOut(reason)) => Some(Prospect::RuledOut(
                of_karpenter.map_or(reason.clone(), |first| format!("{first} {reason}")),
            )),
            Some(possible) => Some(possible),
            None => of_karpenter.map(Prospect::RuledOut),
        }
    }

    /// Whether Karpenter can make members of an autoscaled group, and gives them the `taint` of an exclusive one.
    pub fn of_group(
        &self,
        group: &str,
        selector: &Labels,
        taint: Option<&Taint>,
    ) -> Option<Finding> {
        let pools = self.pools.as_ref().filter(|_| self.status_for(selector).is_none())?;
        let own: Vec<_> =
            pools.iter().filter(|pool| pool.unmet_label(selector).is_none()).collect();
        let problem = if own.is_empty() {
            let detail = "No NodePool of Karpenter's makes nodes with all the labels of node_selector. Select a pool \
                          by karpenter.sh/nodepool, or add the labels to its template.";
            Attribute::new("node_selector")
                .problem(format!("Karpenter will add no node to node group {group:?}"), detail)
        } else {
            let taint = taint?;
            let open: Vec<_> =
                own.iter().filter(|pool| !pool.taints.contains(taint)).map(|it| &it.name).collect();
            open.first()?;
            let detail = format!(
                "A node that joins is open to every project until the next apply. Add the taint {taint} to the \
                 template of these NodePools: {}.",
                listed(open)
            );
            Attribute::new("exclusive")
                .problem(format!("New nodes of node group {group:?} will lack its taint"), detail)
        };
        Some(problem.advisory())
    }

    /// The cluster autoscaler makes no node of Karpenter's.
    fn status_for(&self, selector: &Labels) -> Option<&str> {
        self.status.as_deref().filter(|_| !selector.contains_key(POOL_LABEL))
    }
}

/// The status gives no labels, so it does not say which of its groups a pod would get. Before 1.30 it is prose.
fn of_status(text: &str) -> Prospect {
    let status = parse(text, "nodeGroups").unwrap_or_default();
    let groups: Vec<_> = json::items(&status, "/nodeGroups").collect();
    // A node that has been ordered, and is not ready yet, is still to come.
    let is_full = |group: &Value| {
        let count = |pointer| json::get::<u64>(group, pointer);
        count("/health/maxSize")
            .is_some_and(|most| count("/health/nodeCounts/registered/ready").unwrap_or(0) >= most)
    };
    if !groups.is_empty() && groups.iter().all(|group| is_full(group)) {
        return Prospect::RuledOut(
            "Every group of the cluster autoscaler has its maximum size.".to_owned(),
        );
    }
    let failures =
        groups.iter().filter(|group| group["scaleUp"]["status"] == "Backoff").map(|group| {
            let name = json::text(group, "/name");
            let code = json::text(group, "/scaleUp/backoffInfo/errorCode");
            format!("{} ({code})", name.rsplit('/').next().unwrap_or_default())
        });
    Prospect::Possible(match listed(failures).as_str() {
        "" => "The cluster autoscaler may add a node.".to_owned(),
        failed => {
            format!("The cluster autoscaler may add a node, but last failed to grow {failed}.")
        }
    })
}

impl NodePool {
    fn of(pool: &Value) -> Self {
        let name = json::text(pool, "/metadata/name");
        let mut labels: Labels = json::map(pool, "/spec/template/metadata/labels");
        labels.insert(POOL_LABEL.to_owned(), name.clone());
        let (mut room, used): (Amounts, Amounts) =
            (json::map(pool, "/spec/limits"), json::map(pool, "/status/resources"));
        room.iter_mut().for_each(|(resource, limit)| {
            *limit = *limit - used.get(resource).copied().unwrap_or_default()
        });
        Self {
            name,
            labels,
            requirements: json::list(pool, "/spec/template/spec/requirements"),
            taints: json::list(pool, "/spec/template/spec/taints"),
            room,
            cloud: json::text(pool, "/spec/template/spec/nodeClassRef/group"),
        }
    }

    /// Why it adds no node for a replica, as the end of a sentence.
    fn objection(&self, replica: &Replica) -> Option<String> {
        let function = replica.function;
        let terms = function.node_affinity.iter().flat_map(|it| &it.node_selector_terms);
        // Terms are alternatives, and Karpenter tries each in turn.
        let unmet: Option<Vec<_>> = terms.map(|term| self.unmet_rule(term)).collect();
        if let Some(key) = self.unmet_label(&function.node_selector).or_else(|| unmet?.pop()) {
            return Some(format!("cannot give the label {key} that it requires"));
        }
        if let Some(taint) =
            replica.barriers(&Node { taints: self.taints.clone(), ..Node::default() }).first()
        {
            return Some(format!("needs the toleration {:?}", Toleration::from(taint).to_string()));
        }
        let mut needs = replica
            .requests
            .iter()
            .map(|(name, each)| (name.as_str(), *each))
            .chain([("nodes", Quantity::ONE)]);
        let (resource, _) =
            needs.find(|(name, each)| self.room.get(*name).is_some_and(|room| room < each))?;
        Some(format!("is at its limit of {resource}"))
    }

    fn unmet_label<'a>(&self, selector: &'a Labels) -> Option<&'a String> {
        let is_unmet = |(key, value): &(&String, &String)| {
            !self.may_meet(key, "In", Some(std::slice::from_ref(value)))
        };
        selector.iter().find(is_unmet).map(|(key, _)| key)
    }

    fn unmet_rule<'a>(&self, term: &'a NodeSelectorTerm) -> Option<&'a String> {
        let mut rules = term.match_expressions.iter().flatten();
        rules
            .find(|rule| !self.may_meet(&rule.key, &rule.operator, rule.values.as_deref()))
            .map(|rule| &rule.key)
    }

    /// Whether a node of this pool can meet a rule about one label.
    fn may_meet(&self, key: &str, operator: &str, values: Option<&[String]>) -> bool {
        if let Some(value) = self.labels.get(key) {
            return meets(Some(value), operator, values);
        }
        let own: Vec<_> = self.requirements.iter().filter(|rule| rule.key == key).collect();
        let domain = key.split_once('/').map_or("", |(domain, _)| domain);
        if own.is_empty() && !KNOWN_DOMAINS.iter().any(|known| domain.ends_with(known)) {
            return meets(None, operator, values);
        }
        let is_allowed = |value: &String| {
            own.iter().all(|rule| meets(Some(value), &rule.operator, rule.values.as_deref()))
        };
        let listed =
            own.iter().find(|rule| rule.operator == "In").map(|rule| rule.values.as_deref());
        let candidates = listed.or((operator == "In").then_some(values));
        candidates.is_none_or(|all| {
            all.into_iter().flatten().any(|it| is_allowed(it) && meets(Some(it), operator, values))
        })
    }
}

impl Workload {
    /// What it means that it needs more nodes than its autoscaled node group has, and that none will come.
    pub fn without_new_nodes(&self, reason: &str) -> Finding {
        let summary = format!("No node will be added for function {:?}", self.name);
        Attribute::new("node_group")
            .problem(summary, format!("It needs more nodes than there are. {reason}"))
            .advisory()
    }
}
