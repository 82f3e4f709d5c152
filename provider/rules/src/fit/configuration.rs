//! What is installed, and what its configuration makes it ignore.
//!
//! A configuration that cannot be read yields no findings.

use serde_json::Value;

use super::{Finding, NamedQuota, Workload, listed};
use crate::{
    Attribute, Quantity, Scheduler,
    gpu::{self, Platform, Sharing},
    json,
    quota::Backend,
};

/// Whether the scheduler is among those that the cluster has.
pub fn missing_scheduler(platform: Platform, installed: &[Scheduler]) -> Option<Finding> {
    let scheduler = platform.scheduler;
    let component = match scheduler {
        _ if installed.contains(&scheduler) => return None,
        Scheduler::Native => return None,
        Scheduler::Volcano if platform.cce => "the component CCE AI Job Scheduler",
        _ => scheduler.title(),
    };
    let others = installed.iter().filter(|other| **other != Scheduler::Native);
    let others = others.chain([&Scheduler::Native]).map(|other| format!("\"{other}\""));
    let problem = Attribute::default().problem(
        format!("{} is not installed", scheduler.title()),
        format!(
            "Install {component}, or set the provider's scheduler to one of: {}.",
            listed(others)
        ),
    );
    Some(problem.certain())
}

fn parse(yaml: &str, required: &str) -> Option<Value> {
    serde_saphyr::from_str::<Value>(yaml).ok().filter(|parsed| parsed.get(required).is_some())
}

fn plugin<'a>(conf: &'a Value, name: &str) -> Option<&'a Value> {
    let mut plugins = json::items(conf, "/tiers").flat_map(|tier| json::items(tier, "/plugins"));
    plugins.find(|plugin| plugin["name"] == name)
}

impl NamedQuota<'_> {
    /// What Volcano will ignore, given the text of `volcano-scheduler.conf`.
    pub fn under_volcano(self, conf: &str) -> Vec<Finding> {
        let Some(conf) = parse(conf, "tiers") else { return Vec::new() };
        let (capacity, proportion) = (plugin(&conf, "capacity"), plugin(&conf, "proportion"));
        let bounds = capacity.or(proportion).is_some();
        let reclaims = json::text(&conf, "/actions").split(',').any(|a| a.trim() == "reclaim");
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
                plugin(&conf, "nodegroup").is_some(),
                "the plugin nodegroup",
            ),
        ];
        let unmet = needs.into_iter().filter(|(_, set, honoured, _)| *set && !honoured);
        unmet
            .map(|(name, .., need)| self.ignored("Volcano", name, need, "volcano-scheduler.conf"))
            .collect()
    }

    /// What Kueue will ignore, given the text of its manager's configuration.
    pub fn under_kueue(self, config: &str) -> Option<Finding> {
        let fair_sharing = &parse(config, "kind")?["fairSharing"];
        let on = fair_sharing.is_object() && fair_sharing["enable"] != false;
        (self.quota.weight.is_some() && !on)
            .then(|| self.ignored("Kueue", "weight", "fairSharing", "kueue-manager-config"))
    }

    fn ignored(self, scheduler: &str, name: &'static str, need: &str, file: &str) -> Finding {
        let summary = format!("{scheduler} will ignore {name} of quota {:?}", self.name);
        let detail =
            format!("It takes effect only with {need}. Add that to {file}, or remove {name}.");
        Attribute::new(name).problem(summary, detail).certain()
    }

    /// Whether it bounds one of the two KAI queues that NVCF's cluster agent needs as they come.
    pub fn beside_nvcf(self, backend: Backend) -> Vec<Finding> {
        if backend != Backend::Kai
            || !["default-parent-queue", "default-queue"].contains(&self.name)
        {
            return Vec::new();
        }
        let share = self.quota.own_share();
        let bounded = share.entries().filter(|(.., amount)| *amount != Quantity::MAX);
        let mut changed: Vec<_> =
            bounded.map(|(at, ..)| (at, "Remove this amount".to_owned())).collect();
        if self.quota.weight.is_some_and(|weight| weight != Quantity::ONE) {
            changed.push((Attribute::new("weight"), "Remove weight".to_owned()));
        }
        if changed.is_empty() && share.guarantee(gpu::NVIDIA) != Quantity::MAX {
            let remedy = format!("Set guaranteed.gpu to \"{}\", which is unlimited", Quantity::MAX);
            changed.push((Attribute::new("guaranteed"), remedy));
        }
        let findings = changed.into_iter().map(|(at, remedy)| {
            at.problem(
                format!("NVCF needs queue {:?} to stay unlimited", self.name),
                format!(
                    "NVCF's cluster agent, when it uses KAI, turns unhealthy unless this queue has \
                     no limit, an unlimited guarantee and a weight of 1. {remedy}, or give the \
                     quota another name."
                ),
            )
        });
        findings.map(|problem| problem.certain()).collect()
    }
}

impl Workload {
    /// Whether Volcano will hand out the vGPU that it asks for, given `volcano-scheduler.conf`.
    pub fn under_volcano(&self, conf: &str) -> Option<Finding> {
        self.gpu.as_ref()?.sharing.filter(|sharing| *sharing == Sharing::VolcanoVgpu)?;
        let conf = parse(conf, "tiers")?;
        let on = plugin(&conf, "deviceshare")
            .is_some_and(|p| p["arguments"]["deviceshare.VGPUEnable"] == true);
        let detail = "Add the plugin deviceshare, with the argument deviceshare.VGPUEnable: true, \
                      to volcano-scheduler.conf.";
        (!on)
            .then(|| gpu::at("sharing").problem("Volcano's vGPU is switched off", detail).certain())
    }

    /// Whether Kueue will queue a function that has a quota, given its manager's configuration.
    pub fn under_kueue(&self, config: &str) -> Option<Finding> {
        let frameworks: Vec<String> =
            json::get(&parse(config, "kind")?, "/integrations/frameworks")?;
        let problem = Attribute::new("quota").problem(
            format!("Kueue will not hold function {:?} to its quota", self.name),
            "Kueue does not manage Deployments here. Add \"deployment\" to integrations.frameworks \
             in kueue-manager-config.",
        );
        (!frameworks.iter().any(|name| name == "deployment")).then(|| problem.certain())
    }
}
