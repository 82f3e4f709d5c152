//! What is installed, and what its configuration makes it ignore.

use serde_json::Value;

use super::{Finding, NamedQuota, Workload, listed};
use crate::{
    Attribute, Quantity, Scheduler,
    gpu::{self, Platform},
    json,
    quota::Backend,
};

/// Whether the scheduler is among those that the cluster has.
pub fn missing_scheduler(platform: Platform, installed: &[Scheduler]) -> Option<Finding> {
    let scheduler = platform.scheduler;
    if scheduler.is_built_in() || installed.contains(&scheduler) {
        return None;
    }
    let component = match scheduler.profile().cce_component.filter(|_| platform.cce) {
        Some(component) => format!("the component {component}"),
        None => scheduler.title().to_owned(),
    };
    let others = Scheduler::ALL.into_iter().filter(|it| it.is_built_in() || installed.contains(it));
    let others = others.map(|other| format!("\"{other}\""));
    let problem = Attribute::default().problem(
        format!("{} is not installed", scheduler.title()),
        format!(
            "Install {component}, or set the provider's scheduler to one of: {}.",
            listed(others)
        ),
    );
    Some(problem.certain())
}

/// The configuration of Kueue's manager.
#[derive(Debug)]
pub struct KueueConfiguration(Value);

impl KueueConfiguration {
    /// Reads the text of `controller_manager_config.yaml`.
    pub fn parse(yaml: &str) -> Option<Self> {
        parse(yaml, "kind").map(Self)
    }

    /// Whether a pod that names a queue starts without it.
    pub fn ignores_pods(&self) -> bool {
        !json::list::<&str>(&self.0, "/integrations/frameworks").contains(&"pod")
    }
}

pub(super) fn parse(yaml: &str, required: &str) -> Option<Value> {
    serde_saphyr::from_str::<Value>(yaml).ok().filter(|parsed| parsed.get(required).is_some())
}

impl NamedQuota<'_> {
    /// What Kueue will ignore.
    pub fn under_kueue(self, KueueConfiguration(config): &KueueConfiguration) -> Option<Finding> {
        let fair_sharing = &config["fairSharing"];
        let on = fair_sharing.is_object() && fair_sharing["enable"] != false;
        (self.quota.weight.is_some() && !on)
            .then(|| self.ignored("Kueue", "weight", "fairSharing", "kueue-manager-config"))
    }

    pub(super) fn ignored(
        self,
        scheduler: &str,
        name: &'static str,
        need: &str,
        file: &str,
    ) -> Finding {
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
    /// What it means that its project got a queue of the `default` name after its Deployment was made without one.
    pub fn captured_by(&self, default: &str, scheduler: Scheduler) -> Finding {
        let title = scheduler.title();
        let problem = Attribute::new("quota").problem(
            format!("{title} will refuse this update of function {:?}", self.name),
            format!(
                "{title} puts work that names no quota in its project's quota {default:?}, and lets no Deployment \
                 that has ready pods join a queue. Set quota = {default:?}, which makes the Deployment anew, or give \
                 that quota another name."
            ),
        );
        problem.advisory()
    }

    /// Whether Kueue will queue a function that has a quota.
    pub fn under_kueue(&self, KueueConfiguration(config): &KueueConfiguration) -> Option<Finding> {
        let frameworks: Vec<String> = json::get(config, "/integrations/frameworks")?;
        let own = self.kueue_framework();
        let problem = Attribute::new("quota").problem(
            format!("Kueue will not hold function {:?} to its quota", self.name),
            format!(
                "Kueue does not manage its kind of workload here. Add {own:?} to integrations.frameworks in \
                 kueue-manager-config."
            ),
        );
        (!frameworks.iter().any(|name| name == own)).then(|| problem.certain())
    }
}
