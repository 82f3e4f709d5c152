//! Time limits on workspaces and trainings.

use std::time::Duration;

use gpufleet_plugin::{Attributes, Field};

use crate::runai::api;
use crate::seconds;

#[derive(Clone, Default, PartialEq, Attributes)]
pub struct SchedulingRules {
    /// How long a workspace may run, such as `"12h"`.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    workspace_time_limit: Option<Duration>,
    /// How long a workspace that cannot be preempted may leave its GPUs idle.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    workspace_idle_limit: Option<Duration>,
    /// How long a preemptible workspace may leave its GPUs idle.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    preemptible_workspace_idle_limit: Option<Duration>,
    /// How long a training may run.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    training_time_limit: Option<Duration>,
    /// How long a training may leave its GPUs idle.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    training_idle_limit: Option<Duration>,
}

impl SchedulingRules {
    pub fn each(&self) -> [(Field<Option<Duration>>, Option<Duration>); 5] {
        [
            (Self::WORKSPACE_TIME_LIMIT, self.workspace_time_limit),
            (Self::WORKSPACE_IDLE_LIMIT, self.workspace_idle_limit),
            (Self::PREEMPTIBLE_WORKSPACE_IDLE_LIMIT, self.preemptible_workspace_idle_limit),
            (Self::TRAINING_TIME_LIMIT, self.training_time_limit),
            (Self::TRAINING_IDLE_LIMIT, self.training_idle_limit),
        ]
    }

    pub fn from_api(rules: &api::SchedulingRules) -> Self {
        let duration = |seconds: Option<u64>| seconds.map(Duration::from_secs);
        Self {
            workspace_time_limit: duration(rules.interactive_job_time_limit_seconds),
            workspace_idle_limit: duration(rules.interactive_job_max_idle_duration_seconds),
            preemptible_workspace_idle_limit: duration(
                rules.interactive_job_preempt_idle_duration_seconds,
            ),
            training_time_limit: duration(rules.training_job_time_limit_seconds),
            training_idle_limit: duration(rules.training_job_max_idle_duration_seconds),
        }
    }

    pub fn to_api(&self) -> api::SchedulingRules {
        let seconds = |duration: Option<Duration>| duration.map(|it| it.as_secs());
        api::SchedulingRules {
            interactive_job_time_limit_seconds: seconds(self.workspace_time_limit),
            interactive_job_max_idle_duration_seconds: seconds(self.workspace_idle_limit),
            interactive_job_preempt_idle_duration_seconds: seconds(
                self.preemptible_workspace_idle_limit,
            ),
            training_job_time_limit_seconds: seconds(self.training_time_limit),
            training_job_max_idle_duration_seconds: seconds(self.training_idle_limit),
        }
    }
}
