//! How a function is doing.

use gpufleet_plugin::Attributes;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{Facts, Function, autoscaling};
use crate::apply::Live;
use crate::client::{Api, Kind};
use crate::workload::diagnosis::{self, Cause, Outlook};
use crate::workload::{RolloutProgress, Stage, WorkloadKind};

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether it serves with as many replicas as it should, with no rollout stuck and its autoscaler able to act.
    /// A restart or scaling that goes well does not change it.
    pub ready: bool,
    /// `Running`, `Stopped` (at zero replicas), `Starting`, `Degraded` or `Failed`.
    phase: String,
    /// Why it is not ready.
    reason: Option<String>,
    /// The scheduler that its pods go to.
    scheduler: String,
    /// Counts move with every restart, so they stay out of state.
    #[attribute(skip)]
    pub progress: RolloutProgress,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Running,
    Stopped,
    Starting,
    Degraded,
    Failed,
}

impl Phase {
    fn of(progress: &RolloutProgress, needed: u32) -> Self {
        let needed = needed.min(progress.desired);
        let needed_meanwhile = needed.saturating_sub(progress.may_be_unavailable).max(1);
        match progress.stage {
            _ if progress.desired == 0 => Self::Stopped,
            Stage::Overdue(_) => Self::Failed,
            _ if progress.available >= needed => Self::Running,
            Stage::Replacing if progress.available >= needed_meanwhile => Self::Running,
            Stage::Replacing if progress.available > 0 => Self::Degraded,
            Stage::Starting | Stage::Replacing => Self::Starting,
            Stage::Finished => Self::Degraded,
        }
    }
}

impl Status {
    pub fn of(function: &Function, facts: &Facts, live: &Live) -> Self {
        let progress = function.workload_kind().progress(live.main());
        let phase = Phase::of(&progress, function.needed_replicas());
        let ready = matches!(phase, Phase::Running | Phase::Stopped);
        let mut status = Self {
            ready,
            phase: format!("{phase:?}"),
            reason: (!ready).then(|| progress.to_string()),
            scheduler: facts.scheduler().to_string(),
            progress,
        };
        let autoscaler = live.get(&function.key(&Kind::AUTOSCALER));
        if let Some(fault) = autoscaler.and_then(autoscaling::fault) {
            status.add_fault(&fault);
        }
        status
    }

    fn add_fault(&mut self, fault: &str) {
        if self.ready {
            (self.ready, self.phase) = (false, format!("{:?}", Phase::Degraded));
        }
        self.reason = Some(match self.reason.take() {
            Some(reason) => format!("{reason} {fault}"),
            None => fault.to_owned(),
        });
    }
}

impl Function {
    pub(super) fn needed_replicas(&self) -> u32 {
        autoscaling::floor(self.replicas, self.autoscaling.as_ref())
    }

    /// Adds to the status what only the pods can tell: why replicas are missing, and whether a rollout is stuck.
    /// A function that is whole and at rest costs no request.
    pub(super) async fn with_cause(mut self, api: Api<'_>) -> Self {
        let progress = &self.status.progress;
        let is_short = progress.available < self.needed_replicas().min(progress.desired);
        let is_overdue = matches!(progress.stage, Stage::Overdue(_));
        let kind = self.workload_kind();
        if (is_short || is_overdue || progress.has_old_replicas())
            && let Ok(Some(workload)) = api.lookup(&self.workload_key()).await
            && let Some(cause) =
                diagnosis::diagnose(kind, &workload, self.needed_replicas(), api).await
        {
            if !self.status.ready {
                self.status.add_fault(&cause.text);
            } else if is_stuck(&cause, kind, &workload, api).await {
                self.status.add_fault(&format!("Its rollout is stuck. {progress} {}", cause.text));
            }
        }
        self
    }
}

async fn is_stuck(cause: &Cause, kind: &dyn WorkloadKind, workload: &Value, api: Api<'_>) -> bool {
    match cause.outlook {
        Outlook::Starting => false,
        Outlook::HOPELESS => true,
        Outlook::AwaitsNode => matches!(kind.progress(workload).stage, Stage::Overdue(_)),
        // In a rollout that goes well, a new pod waits for the GPUs and the quota of one that is ending.
        Outlook::Blocked | Outlook::FailsAfter(_) => {
            let pods = api.list::<Pod>(&kind.pods(workload)).await;
            pods.is_ok_and(|pods| pods.iter().all(|pod| pod.metadata.deletion_timestamp.is_none()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_restart_may_take_away_what_its_strategy_allows_and_no_more() {
        let overdue = Stage::Overdue(jiff::Timestamp::MIN);
        // The replicas desired, needed and available.
        let cases = [
            (Stage::Finished, [0, 0, 0], Phase::Stopped),
            (Stage::Finished, [4, 4, 4], Phase::Running),
            (Stage::Finished, [8, 2, 2], Phase::Running),
            (Stage::Finished, [4, 4, 3], Phase::Degraded),
            (Stage::Starting, [4, 4, 3], Phase::Starting),
            (Stage::Replacing, [4, 4, 3], Phase::Running),
            (Stage::Replacing, [4, 4, 1], Phase::Degraded),
            (Stage::Replacing, [1, 1, 0], Phase::Starting),
            (overdue, [4, 4, 4], Phase::Failed),
        ];
        for (stage, [desired, needed, available], phase) in cases {
            let progress = RolloutProgress {
                desired,
                available,
                stage,
                may_be_unavailable: 1,
                ..RolloutProgress::default()
            };
            assert_eq!(Phase::of(&progress, needed), phase, "{progress:?}");
        }
    }
}
