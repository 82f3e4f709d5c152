//! How replicas are replaced, and how many must stay.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use gpufleet_plugin::{Attributes, Choice, Draft, Parsed, Problem, Result};
use serde_json::{Value, json};

use super::{Facts, Function};
use crate::apply::{FieldPath, Live, Manifest};
use crate::client::{Json, Kind};
use crate::workload::WorkloadKind;

/// The time that a replica gets to be placed and to pull its image, before its own startup.
pub const PULL_ALLOWANCE: Duration = Duration::from_mins(10);

/// With no probe, a container is ready the moment that it starts.
const MIN_READY_UNPROBED: Duration = Duration::from_secs(5);

#[derive(Clone, Default, PartialEq, Attributes)]
pub struct Rollout {
    /// How many extra replicas may run meanwhile: a number or a percentage. Left out, it is 1 while no replica may
    /// be missing, and otherwise 0.
    max_surge: Option<Parsed<Portion>>,
    /// How many replicas may be missing meanwhile. Left out, each apply decides: 0 if there is room for one more
    /// replica, and otherwise 1. With 0 there is never an interruption, and an update waits for room.
    pub max_unavailable: Option<Parsed<Portion>>,
    /// How long a replica must stay ready before it counts. Left out, it is 0 with `health`, and otherwise
    /// five seconds, so that a container that crashes on start fails the rollout.
    pub min_ready: Option<Duration>,
    /// How long a stopping replica gets to finish its requests. Kubernetes' default is 30 seconds.
    pub drain_timeout: Option<Duration>,
    /// What becomes of an update that has definitely failed. Left out, it is `rollback`, to the revision that
    /// served. `keep` leaves the failed pods to be looked at.
    pub on_failure: Option<OnFailure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Choice)]
pub enum OnFailure {
    Rollback,
    Keep,
}

/// So many replicas, or such a percentage of them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Portion {
    Count(u16),
    Percent(u8),
}

impl Portion {
    fn is_zero(self) -> bool {
        matches!(self, Self::Count(0) | Self::Percent(0))
    }

    fn to_json(self) -> Value {
        if let Self::Count(count) = self { count.into() } else { self.to_string().into() }
    }

    fn of_json(value: &Value) -> Option<Parsed<Self>> {
        value.integer().map(Self::Count).or_else(|| value.as_str()?.parse().ok()).map(Parsed)
    }
}

impl FromStr for Portion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let portion = match text.strip_suffix('%') {
            Some(percent) => {
                percent.parse().ok().filter(|percent| *percent <= 100).map(Self::Percent)
            }
            None => text.parse().ok().map(Self::Count),
        };
        portion.ok_or_else(|| {
            format!(
                "Give a whole number of replicas, or a percentage such as \"25%\", not {text:?}."
            )
        })
    }
}

impl fmt::Display for Portion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Count(count) => write!(formatter, "{count}"),
            Self::Percent(percent) => write!(formatter, "{percent}%"),
        }
    }
}

impl Rollout {
    pub fn validate(rollout: &Draft<Self>) -> Result<()> {
        if [Self::MAX_SURGE, Self::MAX_UNAVAILABLE]
            .iter()
            .all(|field| rollout.given(*field).is_some_and(|portion| portion.is_zero()))
        {
            let detail = "With `max_surge` and `max_unavailable` both 0, no replica could ever be \
                replaced. Raise one.";
            return Err(Problem::invalid(detail).at(Self::MAX_SURGE));
        }
        Ok(())
    }

    /// What an import declares before it reads the rest. `bounds` that would pass for the provider's own choice are
    /// declared if someone chose them: always a surge, and one at a time on a workload that `is_hand_made`.
    pub fn imported(bounds: &Value, is_hand_made: bool, drain: Option<Duration>) -> Option<Self> {
        let is_chosen = |unavailable: &Parsed<Portion>| is_hand_made || unavailable.is_zero();
        let max_unavailable = Portion::of_json(&bounds["maxUnavailable"]).filter(is_chosen);
        let rollout = Self { max_unavailable, drain_timeout: drain, ..Self::default() };
        Some(rollout).filter(|rollout| *rollout != Self::default())
    }

    /// Whether a new replica must start before an old one stops. Kubernetes rounds a percentage down.
    pub fn must_surge(&self, replicas: u32) -> bool {
        let rounds_to_none = match self.unavailable() {
            Portion::Count(count) => count == 0,
            Portion::Percent(percent) => replicas.saturating_mul(percent.into()) < 100,
        };
        rounds_to_none && !self.surge().is_zero()
    }

    /// Whether its own bounds ask for an extra replica, so that no apply decides that.
    pub fn always_surges(&self) -> bool {
        !self.surge().is_zero()
    }

    /// Whether a workload's stored `bounds` allow an extra replica.
    pub fn has_surge(bounds: &Value) -> bool {
        Portion::of_json(&bounds["maxSurge"]).is_some_and(|surge| !surge.is_zero())
    }

    /// How many new replicas its bounds allow before one must be ready. Kubernetes rounds a surge up.
    pub fn batch(&self, replicas: u32) -> u32 {
        let hundredths = |portion| match portion {
            Portion::Count(count) => u32::from(count) * 100,
            Portion::Percent(percent) => replicas.saturating_mul(percent.into()),
        };
        hundredths(self.surge()).div_ceil(100) + hundredths(self.unavailable()) / 100
    }

    /// The bounds that the workload has between applies, and in a rollout with no room to surge.
    pub fn resting_bounds(&self) -> Value {
        json!({ "maxSurge": self.surge().to_json(), "maxUnavailable": self.unavailable().to_json() })
    }

    /// The bounds for a rollout with room to surge. `None` where the configuration leaves nothing to decide.
    pub fn surging_bounds(&self) -> Option<Value> {
        let is_open =
            self.max_unavailable.is_none() && !self.max_surge.is_some_and(|it| it.is_zero());
        let none = Some(Parsed(Portion::Count(0)));
        is_open.then(|| Self { max_unavailable: none, ..self.clone() }.resting_bounds())
    }

    pub fn drain_seconds(&self) -> Option<u64> {
        self.drain_timeout.map(|timeout| timeout.as_secs())
    }

    pub fn observed(
        declared: Option<&Self>,
        min_ready: Duration,
        kind: &dyn WorkloadKind,
        workload: &Value,
    ) -> Option<Self> {
        let mut read = declared.cloned().unwrap_or_default();
        let bounds = FieldPath::new(kind.bounds_field()).get(workload).unwrap_or(&Value::Null);
        if read.surging_bounds().map(|it| kind.stored_bounds(it)).as_ref() != Some(bounds) {
            let live = |name: &str| Portion::of_json(&bounds[name]);
            read.max_unavailable = live("maxUnavailable")
                .filter(|live| **live != read.unavailable())
                .or(read.max_unavailable);
            read.max_surge =
                live("maxSurge").filter(|live| **live != read.surge()).or(read.max_surge);
        }
        let live_min_ready = workload["spec"]["minReadySeconds"].integer().unwrap_or(0);
        if live_min_ready != min_ready.as_secs() {
            read.min_ready = Some(Duration::from_secs(live_min_ready));
        }
        let grace = kind.template(workload)["spec"]["terminationGracePeriodSeconds"].integer();
        if read.drain_timeout.is_some() && grace != read.drain_seconds() {
            read.drain_timeout = grace.map(Duration::from_secs);
        }
        Some(read).filter(|read| declared.is_some() || *read != Self::default())
    }

    fn unavailable(&self) -> Portion {
        self.max_unavailable.map_or(Portion::Count(1), |portion| *portion)
    }

    fn surge(&self) -> Portion {
        self.max_surge
            .map_or(Portion::Count(self.unavailable().is_zero().into()), |portion| *portion)
    }
}

impl Function {
    pub(super) fn rollout_or_default(&self) -> Rollout {
        self.rollout.clone().unwrap_or_default()
    }

    /// [`Rollout::resting_bounds`], as its workload stores them.
    pub(super) fn resting_bounds(&self) -> Value {
        self.workload_kind().stored_bounds(self.rollout_or_default().resting_bounds())
    }

    /// The same for [`Rollout::surging_bounds`].
    pub(super) fn surging_bounds(&self) -> Option<Value> {
        Some(self.workload_kind().stored_bounds(self.rollout_or_default().surging_bounds()?))
    }

    /// How long a rollout may go without any replica becoming ready.
    pub(super) fn progress_deadline(&self, facts: &Facts) -> Duration {
        PULL_ALLOWANCE
            + self.pod.startup_timeout(facts.pod.defaults)
            + self.rollout.as_ref().and_then(|it| it.min_ready).unwrap_or_default()
    }

    pub(super) fn min_ready(&self) -> Duration {
        // A LeaderWorkerSet has no such setting.
        let usual = if self.pod.probes.health.is_some() || self.multi_node.is_some() {
            Duration::ZERO
        } else {
            MIN_READY_UNPROBED
        };
        self.rollout.as_ref().and_then(|rollout| rollout.min_ready).unwrap_or(usual)
    }

    pub(super) fn disruption_budget(&self, facts: &Facts) -> Option<Manifest> {
        let spec = json!({
            "minAvailable": self.min_available?.to_json(),
            "selector": { "matchLabels": facts.selector },
        });
        Some(Manifest::new(self.key(&Kind::DISRUPTION_BUDGET), json!({ "spec": spec })))
    }

    pub(super) fn observe_disruption_budget(&mut self, live: &Live) {
        if let Some(budget) = live.get(&self.key(&Kind::DISRUPTION_BUDGET)) {
            self.min_available = Portion::of_json(&budget["spec"]["minAvailable"]);
        }
    }
}
