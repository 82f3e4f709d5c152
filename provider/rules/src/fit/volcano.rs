//! What Volcano's scheduler configuration makes it ignore or hold back.

use serde_json::Value;

use super::{Finding, NamedQuota, Workload, configuration::parse};
use crate::{
    Attribute,
    gpu::{self, Platform, Sharing},
    inventory::Node,
    json,
    quota::{Kind, Preemption, Quota, VOLCANO_NODE_GROUP_LABEL},
};

const FILE: &str = "volcano-scheduler.conf";

/// The annotation of a workload that gives the size of its gang.
const GANG: &str = "scheduling.volcano.sh/group-min-member";

/// The configuration of Volcano's scheduler.
#[derive(Debug)]
pub struct VolcanoConfiguration(Value);

impl VolcanoConfiguration {
    /// Reads the text of `volcano-scheduler.conf`.
    pub fn parse(yaml: &str) -> Option<Self> {
        parse(yaml, "tiers").map(Self)
    }

    /// Whether a queue's node group has no effect.
    pub fn ignores_node_groups(&self) -> bool {
        self.plugin("nodegroup").is_none()
    }

    /// Whether a queue's parent bounds it.
    pub fn has_hierarchy(&self) -> bool {
        self.plugin("capacity").is_some_and(|plugin| plugin["enableHierarchy"] == true)
    }

    /// Whether it evicts others' pods for a queue that is within its guarantee.
    pub(crate) fn reclaims_guarantees(&self) -> bool {
        self.has_action("reclaim") && self.plugin("capacity").is_some()
    }

    fn has_action(&self, name: &str) -> bool {
        json::text(&self.0, "/actions").split(',').any(|it| it.trim() == name)
    }

    fn keeps_ungrouped_queues_off_all_nodes(&self) -> bool {
        self.plugin("nodegroup").is_some_and(|plugin| plugin["arguments"]["strict"] != false)
    }

    fn plugin(&self, name: &str) -> Option<&Value> {
        let tiers = json::items(&self.0, "/tiers");
        tiers.flat_map(|tier| json::items(tier, "/plugins")).find(|plugin| plugin["name"] == name)
    }
}

/// Whether the plugin nodegroup is on, and finds no group for this quota. A queue that something else made can
/// have affinities that the model does not show, so what follows from this is only advice.
fn has_no_group(quota: &Quota, conf: &VolcanoConfiguration) -> bool {
    conf.plugin("nodegroup").is_some_and(|plugin| {
        let may_inherit = plugin["enableHierarchy"] == true && quota.parent.is_some();
        quota.node_group.is_none() && !may_inherit
    })
}

impl NamedQuota<'_> {
    /// What Volcano will ignore or hold back.
    pub fn under_volcano(self, conf: &VolcanoConfiguration) -> Vec<Finding> {
        let (capacity, proportion) = (conf.plugin("capacity"), conf.plugin("proportion"));
        let bounds = capacity.or(proportion).is_some();
        let (reclaims, hierarchy) = (conf.reclaims_guarantees(), conf.has_hierarchy());
        let quota = self.quota;
        let guaranteed = !quota.guaranteed.is_empty();
        let either = "the plugin proportion or capacity";
        let needs = [
            ("limit", !quota.limit.is_empty(), bounds, either),
            ("reserved", !quota.reserved.is_empty(), bounds, either),
            (
                "guaranteed",
                guaranteed,
                capacity.is_some(),
                "the plugin capacity in place of proportion",
            ),
            ("guaranteed", guaranteed && capacity.is_some(), reclaims, "the action reclaim"),
            (
                "parent",
                quota.parent.as_ref().is_some_and(|parent| parent != "root"),
                hierarchy,
                "the plugin capacity with enableHierarchy: true",
            ),
            (
                "preemption",
                quota.preemption == Some(Preemption::LowerPriority),
                conf.has_action("preempt") && conf.plugin("priority").is_some(),
                "the action preempt and the plugin priority",
            ),
            ("weight", quota.weight.is_some(), proportion.is_some(), "the plugin proportion"),
            (
                "node_group",
                quota.node_group.is_some(),
                conf.plugin("nodegroup").is_some(),
                "the plugin nodegroup",
            ),
        ];
        let unmet = needs.into_iter().filter(|(_, set, honoured, _)| *set && !honoured);
        let ignored = unmet.map(|(name, .., need)| self.ignored("Volcano", name, need, FILE));
        let others = [self.without_nodes(conf), self.counting_pods(), self.preempted_anyway(conf)];
        ignored.chain(others.into_iter().flatten()).collect()
    }

    fn preempted_anyway(self, conf: &VolcanoConfiguration) -> Option<Finding> {
        let problem = Attribute::new("preemption").problem(
            format!("Volcano will preempt in quota {:?}", self.name),
            format!(
                "Its action preempt applies to every queue. Take that out of {FILE}, or remove preemption and give \
                 pods the annotation volcano.sh/preemptable: \"false\"."
            ),
        );
        (self.quota.preemption == Some(Preemption::Never) && conf.has_action("preempt"))
            .then(|| problem.certain())
    }

    fn counting_pods(self) -> Option<Finding> {
        let problem = Attribute::new("limit").key("pods").problem(
            format!("Volcano will ignore limit.pods of quota {:?}", self.name),
            "It holds no queue to a count of pods. Set project and cap_namespace = true, so that a ResourceQuota \
             does, or remove it.",
        );
        (self.quota.limit.contains_key("pods") && !self.quota.cap_namespace)
            .then(|| problem.certain())
    }

    fn without_nodes(self, conf: &VolcanoConfiguration) -> Option<Finding> {
        let is_strict = conf.keeps_ungrouped_queues_off_all_nodes();
        (is_strict && self.quota.kind == Kind::Queue && has_no_group(self.quota, conf)).then(|| {
            let problem = Attribute::new("node_group").problem(
                format!("Quota {:?} admits work on no node", self.name),
                format!(
                    "Volcano's plugin nodegroup keeps a queue that names no node group off every node. Set \
                     node_group, or give the plugin the argument strict: false in {FILE}."
                ),
            );
            problem.advisory()
        })
    }
}

impl Workload {
    /// Whether Volcano will hand out the vGPU that it asks for, and let its quota onto any of its `nodes`.
    pub fn under_volcano(
        &self,
        quota: Option<&Quota>,
        conf: &VolcanoConfiguration,
        nodes: &[Node],
    ) -> Option<Finding> {
        let off_its_nodes =
            || self.off_its_group(quota?, conf).or_else(|| self.off_all_nodes(quota?, conf, nodes));
        self.without_vgpu(conf).or_else(off_its_nodes)
    }

    /// Whether its pods can start as the gang that its workload's `annotations` make of them. `batch` is how many new
    /// pods a rollout makes before one must be ready, if this plan replaces any.
    pub fn in_gang(&self, annotations: &Value, batch: Option<u32>) -> Option<Finding> {
        let size: u32 = annotations[GANG].as_str()?.parse().ok()?;
        let (at, count, remedy) = match batch.filter(|_| self.replicas >= size) {
            Some(batch) => ("rollout", batch, format!("Set rollout.max_unavailable to {size}")),
            None => ("replicas", self.replicas, format!("Run {size} replicas")),
        };
        let problem = Attribute::new(at).problem(
            format!("Volcano will not start the gang of function {:?}", self.name),
            format!(
                "Its Deployment has the annotation {GANG}, so pods of one revision start {size} at a time or not at \
                 all, and there will be {count}.\n{remedy}, or remove the annotation."
            ),
        );
        (count < size).then(|| problem.advisory())
    }

    /// What goes wrong in its quota under a Volcano from before 1.9, as Baidu CCE's can be.
    pub fn under_old_volcano(
        &self,
        quota: NamedQuota,
        is_rollout: bool,
        platform: Platform,
    ) -> Option<Finding> {
        let limited = |resource: &str| quota.quota.total_limit(resource).is_some();
        let names_a_device =
            quota.quota.resources().iter().any(|it| it.contains('/') && limited(it));
        let unnamed = self
            .charge(platform)?
            .into_keys()
            .find(|it| names_a_device && it.contains('/') && !limited(it));
        let detail = match unnamed {
            Some(resource) => format!(
                "Before 1.8.2, a limit on one extended resource sets all others to zero. Add {resource} to the \
                 quota's limit"
            ),
            None if is_rollout && !quota.quota.limit.is_empty() => {
                "Before 1.8, the PodGroup of each earlier revision goes on holding one replica's quota, so a rollout \
                 in a full quota can end with no replica. Delete the ReplicaSets that have no pods"
                    .to_owned()
            }
            None => return None,
        };
        let summary =
            format!("This Volcano is older than 1.9, and may hold function {:?} back", self.name);
        Some(
            Attribute::new("quota")
                .problem(summary, format!("{detail}, or upgrade Volcano."))
                .advisory(),
        )
    }

    fn off_all_nodes(
        &self,
        quota: &Quota,
        conf: &VolcanoConfiguration,
        nodes: &[Node],
    ) -> Option<Finding> {
        let mut usable =
            nodes.iter().filter(|it| self.gpu.is_none() || !it.gpus().is_empty()).peekable();
        let are_all_grouped = usable.peek().is_some()
            && usable.all(|it| it.label(VOLCANO_NODE_GROUP_LABEL).is_some());
        let problem = Attribute::new("quota").problem(
            format!("Volcano will keep function {:?} off every node", self.name),
            "Its plugin nodegroup keeps a queue that names no node group off the nodes of every group, and unless it \
             has the argument strict: false, off all others too. Name a quota that has a node_group.",
        );
        let is_shut_out = conf.keeps_ungrouped_queues_off_all_nodes() || are_all_grouped;
        (is_shut_out && has_no_group(quota, conf)).then(|| problem.advisory())
    }

    fn without_vgpu(&self, conf: &VolcanoConfiguration) -> Option<Finding> {
        self.gpu.as_ref()?.sharing.filter(|sharing| *sharing == Sharing::VolcanoVgpu)?;
        let on = conf
            .plugin("deviceshare")
            .is_some_and(|p| p["arguments"]["deviceshare.VGPUEnable"] == true);
        let detail = format!(
            "Add the plugin deviceshare, with the argument deviceshare.VGPUEnable: true, to {FILE}."
        );
        (!on)
            .then(|| gpu::at("sharing").problem("Volcano's vGPU is switched off", detail).certain())
    }

    fn off_its_group(&self, quota: &Quota, conf: &VolcanoConfiguration) -> Option<Finding> {
        let group = self.node_group.as_ref().filter(|_| has_no_group(quota, conf))?;
        let problem = Attribute::new("quota").problem(
            format!("Volcano will keep function {:?} off its node group", self.name),
            format!(
                "Its plugin nodegroup lets only the queues that name a node group onto that group's nodes. Set \
                 node_group = {group:?} on the quota too."
            ),
        );
        Some(problem.advisory())
    }
}
