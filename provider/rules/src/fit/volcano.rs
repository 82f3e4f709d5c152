//! What Volcano's scheduler configuration makes it ignore or hold back.

use serde_json::Value;

use super::{Finding, NamedQuota, Workload, configuration::parse};
use crate::{
    Attribute,
    gpu::{self, Sharing},
    json,
    quota::{Kind, Quota},
};

const FILE: &str = "volcano-scheduler.conf";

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
        let reclaims = json::text(&conf.0, "/actions").split(',').any(|a| a.trim() == "reclaim");
        let hierarchy = capacity.is_some_and(|plugin| plugin["enableHierarchy"] == true);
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
        ignored.chain(self.without_nodes(conf)).collect()
    }

    fn without_nodes(self, conf: &VolcanoConfiguration) -> Option<Finding> {
        let is_strict = conf.plugin("nodegroup")?["arguments"]["strict"] != false;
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
    /// Whether Volcano will hand out the vGPU that it asks for, and let its quota onto its node group.
    pub fn under_volcano(
        &self,
        quota: Option<&Quota>,
        conf: &VolcanoConfiguration,
    ) -> Option<Finding> {
        self.without_vgpu(conf).or_else(|| self.off_its_group(quota?, conf))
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
