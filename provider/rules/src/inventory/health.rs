use super::{Gpud, Node, UNKNOWN_MODEL};
use crate::gpu::{self, MIG_PREFIX, baidu, product};

/// Conditions for which `True` is a fault: the kubelet's, then those of Oracle's problem detector.
const FAULTS: [&str; 26] = [
    "MemoryPressure",
    "DiskPressure",
    "PIDPressure",
    "NetworkUnavailable",
    "GpuCount",
    "GpuEcc",
    "GpuRowRemap",
    "GpuBus",
    "GpuPcie",
    "GpuFabricMgr",
    "GpuXid",
    "GpuBadPages",
    "GpuImex",
    "NvlinkSpeed",
    "DcgmiHealth",
    "Rocminfo",
    "RdmaLink",
    "RdmaLinkFlapping",
    "RdmaWpaAuth",
    "RdmaRttcc",
    "RdmaVfRoutes",
    "RdmaVfCounters",
    "IpAddress",
    "OcaVersion",
    "CpuProfile",
    "NodeHasPcieErrors",
];

/// What each member of a node group should have.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Expect {
    /// The card, as `nvidia-smi` prints it.
    pub accelerator_type: Option<String>,
    /// Exactly this many physical cards.
    pub gpu_count: Option<u32>,
    /// At least this many InfiniBand ports that are up.
    pub infiniband_count: Option<u32>,
    /// The least rate of each port, in gigabits a second.
    pub infiniband_min_gbps: Option<u32>,
}

impl Expect {
    pub(super) fn wants_infiniband(&self) -> bool {
        self.infiniband_count.unwrap_or(0) > 0 || self.infiniband_min_gbps.unwrap_or(0) > 0
    }
}

/// A node's health. Each reason is a clause, made to follow the node's name and a colon.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// What is wrong.
    pub faults: Vec<String>,
    /// What is expected and could not be checked.
    pub unverified: Vec<String>,
}

/// Health in a word. The worst is the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum HealthState {
    /// Everything was checked, and passed.
    Healthy,
    /// Nothing failed, but something could not be checked.
    Unverified,
    /// Something failed.
    Unhealthy,
}

impl HealthState {
    /// The name in a status.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Healthy => "healthy",
            Self::Unverified => "unverified",
            Self::Unhealthy => "unhealthy",
        }
    }
}

impl Health {
    /// The verdict.
    pub fn state(&self) -> HealthState {
        match (self.faults.is_empty(), self.unverified.is_empty()) {
            (false, _) => HealthState::Unhealthy,
            (true, false) => HealthState::Unverified,
            (true, true) => HealthState::Healthy,
        }
    }

    pub(super) fn fault(&mut self, reason: impl Into<String>) {
        self.faults.push(reason.into());
    }

    pub(super) fn doubt(&mut self, reason: impl Into<String>) {
        self.unverified.push(reason.into());
    }
}

impl Node {
    /// Judges the node by its conditions, by what is expected of it, and by GPUd if that answered.
    pub fn health(&self, expect: &Expect, gpud: Option<&Gpud>) -> Health {
        let mut health = Health::default();
        self.judge_conditions(&mut health);
        self.judge_devices(&mut health);
        if let Some(expected) = &expect.accelerator_type {
            self.judge_model(expected, &mut health);
        }
        if let Some(expected) = expect.gpu_count {
            self.judge_count(expected.into(), gpud.and_then(|gpud| gpud.gpu_count), &mut health);
        }
        match gpud {
            Some(gpud) => {
                let nvidia = !self.gpus().is_empty() && !self.capacity.contains_key(gpu::AMD);
                gpud.judge(expect, nvidia, &mut health);
            }
            None if expect.wants_infiniband() => {
                health.doubt("Kubernetes does not show InfiniBand ports, and no GPUd answered");
            }
            None => {}
        }
        health
    }

    fn judge_conditions(&self, health: &mut Health) {
        if !self.is_ready() {
            health.fault("not ready");
        }
        if self.unschedulable {
            health.fault("cordoned");
        }
        for condition in self.conditions.iter().filter(|c| c.status == "True") {
            match (condition.name.as_str(), condition.reason.as_str()) {
                (name, _) if !FAULTS.contains(&name) => {}
                (name, "") => health.fault(format!("condition {name}")),
                (name, reason) => health.fault(format!("condition {name} ({reason})")),
            }
        }
        if self.label("oci.oraclecloud.com/host.health") == Some("UNHEALTHY") {
            health.fault("OCI marks the host as unhealthy");
        }
    }

    fn judge_devices(&self, health: &mut Health) {
        for (name, &present) in self.capacity.iter().filter(|(name, _)| gpu::is_device(name)) {
            let healthy = self.offers(name);
            // A MIG profile that was just removed lingers in the capacity.
            let removed = healthy.is_zero() && name.starts_with(MIG_PREFIX);
            if healthy < present && !removed {
                health.fault(format!("only {healthy} of {present} {name} are healthy"));
            }
        }
    }

    fn judge_model(&self, expected: &str, health: &mut Health) {
        let models = self.gpus();
        if models.is_empty() {
            health.fault(format!("has no GPU, expected {expected}"));
        }
        let on_cce = baidu::resource_for(expected).is_some_and(|r| self.capacity.contains_key(r));
        for model in models.keys().filter(|model| !on_cce && !product::same_card(model, expected)) {
            match model.as_str() {
                UNKNOWN_MODEL => health.doubt("no label names its card model"),
                _ => health.fault(format!("has {model}, expected {expected}")),
            }
        }
    }

    fn judge_count(&self, expected: u64, by_gpud: Option<u64>, health: &mut Health) {
        let gpus = self.gpus();
        let cards = gpus.values().fold(0_u64, |sum, gpus| sum.saturating_add(gpus.cards));
        let by_node = Some(cards).filter(|_| gpus.values().all(|gpus| !gpus.cards_hidden));
        match [by_gpud, by_node].into_iter().flatten().find(|found| *found != expected) {
            Some(found) => health.fault(format!("has {found} GPUs, expected {expected}")),
            None if by_gpud.or(by_node).is_none() => {
                health.doubt("its cards are divided in a way that hides their number");
            }
            None => {}
        }
    }
}
