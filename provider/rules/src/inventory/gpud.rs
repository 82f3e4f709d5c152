use serde_json::Value;

use super::{Expect, Health};
use crate::json;

const GPU_COUNTS: &str = "accelerator-nvidia-gpu-counts";
const INFINIBAND: &str = "accelerator-nvidia-infiniband";

/// What GPUd says of one machine.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gpud {
    pub(super) gpu_count: Option<u64>,
    counts: Option<State>,
    infiniband: Option<State>,
    /// The ports and the rate that GPUd was told to require.
    thresholds: Option<(u32, u32)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct State {
    health: String,
    reason: String,
}

impl Gpud {
    /// The components to ask `/v1/states` for.
    pub const COMPONENTS: [&str; 2] = [GPU_COUNTS, INFINIBAND];

    /// Reads the replies of `/machine-info` and `/v1/states`.
    ///
    /// GPUd judges InfiniBand against its own thresholds, which its API does not show, so a pass
    /// proves nothing without them. They are taken from `command_line`: the command, arguments and
    /// environment values of its container, joined in any way.
    pub fn new(machine_info: &Value, states: &Value, command_line: &str) -> Self {
        let state = |name: &str| {
            let component = json::items(states, "").find(|entry| entry["component"] == name)?;
            let state = component.pointer("/states/0")?;
            Some(State {
                health: json::text(state, "/health"),
                reason: json::text(state, "/reason"),
            })
        };
        let setting = |name| {
            let value = command_line.split_once(name)?.1.trim_start_matches(['\\', '"', ':', ' ']);
            value.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
        };
        let gpus = machine_info.pointer("/gpuInfo/gpus").and_then(Value::as_array);
        Self {
            gpu_count: gpus.map(|gpus| gpus.len() as u64),
            counts: state(GPU_COUNTS),
            infiniband: state(INFINIBAND),
            thresholds: setting("at_least_ports").zip(setting("at_least_rate")),
        }
    }

    pub(super) fn judge(&self, expect: &Expect, has_gpus: bool, health: &mut Health) {
        if self.counts.is_none() && has_gpus {
            health.fault("GPUd reports no GPU check, which is how a broken driver shows");
        }
        let states = [&self.counts, &self.infiniband].into_iter().flatten();
        for state in states.filter(|state| state.is_fault()) {
            health.fault(format!("GPUd reports: {}", state.reason));
        }
        if expect.wants_infiniband() {
            self.judge_infiniband(expect, health);
        }
    }

    fn judge_infiniband(&self, expect: &Expect, health: &mut Health) {
        let Some(state) = &self.infiniband else {
            return health.doubt("GPUd does not check InfiniBand on this node");
        };
        let (ports, rate) = (expect.infiniband_count, expect.infiniband_min_gbps);
        let covered = self.thresholds.is_some_and(|(p, r)| Some(p) >= ports && Some(r) >= rate);
        match state.reason.as_str() {
            _ if state.is_fault() => {}
            reason if reason.starts_with("no infiniband port data") => {
                health.fault("GPUd finds no InfiniBand port");
            }
            reason if reason.starts_with("ok;") && covered => {}
            _ => health.doubt(format!(
                "GPUd is not known to check the expected InfiniBand ports; start it with \
                 --infiniband-expected-port-states '{{\"at_least_ports\":{},\"at_least_rate\":{}}}'",
                ports.unwrap_or(1),
                rate.unwrap_or(1)
            )),
        }
    }
}

impl State {
    fn is_fault(&self) -> bool {
        matches!(self.health.as_str(), "Unhealthy" | "Degraded")
    }
}
