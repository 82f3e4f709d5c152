//! How far a rollout has come, in terms that hold for every kind of workload.

use std::fmt;

use jiff::Timestamp;
use serde_json::Value;

use crate::client::Json;

/// What a workload's controller reports. The counts are of replicas.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RolloutProgress {
    pub desired: u32,
    /// Of any revision, ready or not.
    pub existing: u32,
    /// Of the current revision, ready or not.
    pub updated: u32,
    /// Of any revision, and ready for long enough.
    pub available: u32,
    /// How many its strategy lets a rollout take away.
    pub may_be_unavailable: u32,
    /// Whether the controller has seen the latest spec. Until then the rest describes an earlier one.
    pub is_observed: bool,
    /// Whether the counts may take a surge's extra replica for one of those that stay.
    pub may_count_surge: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stage {
    /// The first revision is coming up.
    #[default]
    Starting,
    /// A later revision is taking over.
    Replacing,
    /// The last rollout finished.
    Finished,
    /// At this time, no replica had become ready for as long as the workload allows.
    Overdue(Timestamp),
}

impl RolloutProgress {
    /// Whether no old replica is left, and as many new ones as are `needed` are ready.
    pub fn is_complete(&self, needed: u32) -> bool {
        if self.desired == 0 && self.existing == 0 {
            return true;
        }
        let has_only_new =
            !self.has_old_replicas() && self.existing <= self.desired && !self.may_count_surge;
        self.is_observed && has_only_new && self.available >= needed.min(self.desired)
    }

    pub fn has_old_replicas(&self) -> bool {
        self.updated < self.existing
    }
}

/// How many of the `desired` replicas a rollout may take away under these `bounds`.
pub(super) fn may_be_unavailable(bounds: &Value, desired: u32) -> u32 {
    let bound = &bounds["maxUnavailable"];
    // Kubernetes rounds a percentage down.
    let of_percentage = || {
        let percent: u32 = bound.text().strip_suffix('%')?.parse().ok()?;
        Some(desired.saturating_mul(percent) / 100)
    };
    // The strategy `Recreate` has no bounds.
    bound.integer().or_else(of_percentage).unwrap_or(desired)
}

impl fmt::Display for RolloutProgress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of {} replicas are ready", self.available, self.desired)?;
        match self.existing.saturating_sub(self.updated) {
            0 => write!(formatter, "."),
            old => write!(formatter, ", with {old} of an earlier revision left."),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollout_is_complete_once_only_enough_new_replicas_are_left() {
        let cases = [
            // desired, existing, updated, available; needed
            ("all new and ready", [2, 2, 2, 2], 2, true),
            ("one still starts", [2, 2, 2, 1], 2, false),
            ("the old replica serves beside its successor", [1, 2, 1, 1], 1, false),
            ("only old replicas", [2, 2, 0, 2], 2, false),
            ("scaling down", [1, 3, 3, 3], 1, false),
            ("an autoscaler wishes for more than fit", [8, 8, 8, 2], 2, true),
            ("stopped", [0, 0, 0, 0], 1, true),
            ("stopping", [0, 1, 1, 1], 0, false),
        ];
        for (name, [desired, existing, updated, available], needed, is_complete) in cases {
            let unobserved =
                RolloutProgress { desired, existing, updated, available, ..Default::default() };
            assert_eq!(unobserved.is_complete(needed), name == "stopped", "{name}, unobserved");
            let observed = RolloutProgress { is_observed: true, ..unobserved };
            assert_eq!(observed.is_complete(needed), is_complete, "{name}");
        }
    }
}
