//! Waiting for an inference to take in a write.
//!
//! An update makes a new revision, and the old one serves until that is ready. The workload's phase is `Running`
//! all the while, and after a failure too. Only its message and the names of its revisions tell them apart.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gpufleet_plugin::{Context, Problem, Progress, Result};
use tokio::time::Instant;

use super::Inference;
use crate::runai::workloads::reason_of;
use crate::runai::{Runai, api};

/// Not every change makes a revision. After an update, an unchanged report counts as stale for this long.
const STALE_FOR: Duration = Duration::from_secs(20);

/// What a cluster says of a workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    phase: String,
    message: String,
    newest: Option<String>,
    serving: Option<String>,
}

/// The report from before an update.
pub struct BeforeUpdate {
    report: Report,
    /// Whether the update is sure to make a revision.
    revises: bool,
}

#[derive(Debug, PartialEq)]
enum Verdict {
    Runs,
    Starting,
    UpdateFailed,
    Failed,
}

impl Report {
    pub fn of(workload: &api::Workload) -> Self {
        let revision = |key| workload.detail(key).filter(|name| !name.is_empty());
        Self {
            phase: workload.phase.clone(),
            message: workload.phase_message.clone().unwrap_or_default(),
            newest: revision("latestCreatedRevisionName"),
            serving: revision("latestReadyRevisionName"),
        }
    }

    /// Run:ai's reason, if an older revision serves in place of the stored spec.
    pub fn failed_update(&self) -> Option<&str> {
        self.message.split_once("Update failed").map(|(_, why)| why.trim_start_matches([':', ' ']))
    }

    fn verdict(&self) -> Verdict {
        let is_rolling = self.newest != self.serving || self.message.contains("Update in progress");
        match self.phase.as_str() {
            _ if self.failed_update().is_some() => Verdict::UpdateFailed,
            "Running" if !is_rolling => Verdict::Runs,
            "Failed" | "Completed" | "Deleting" => Verdict::Failed,
            _ => Verdict::Starting,
        }
    }
}

impl BeforeUpdate {
    pub fn new(report: Report, before: &api::Inference, after: &api::Inference) -> Self {
        let differs = |key| before.spec[key] != after.spec[key];
        Self { report, revises: ["image", "command", "args"].into_iter().any(differs) }
    }

    /// Whether `now` is about the update, and no longer about what came before it.
    fn is_superseded_by(&self, now: &Report, waited: Duration) -> bool {
        let (then, is_late) = (&self.report, waited > STALE_FOR);
        if then.newest.is_none() {
            return now != then || is_late;
        }
        // A spec that Knative refuses fails with no revision.
        let is_refused = now.failed_update().is_some() && now.message != then.message;
        now.newest != then.newest || is_refused || (is_late && !self.revises)
    }
}

impl Inference {
    pub(super) async fn until_running(
        self,
        earlier: Option<BeforeUpdate>,
        runai: &Runai,
        cx: &Context,
    ) -> Result<Self> {
        let (start, is_current) = (Instant::now(), AtomicBool::new(false));
        cx.watch(&format!("the inference {:?}", self.name), || async {
            let Some(workload) = self.workload(runai, cx).await? else {
                return Ok(Progress::Waiting("Run:ai does not list it.".to_owned()));
            };
            let (report, seen) = (Report::of(&workload), self.clone().with_report(&workload));
            cx.checkpoint(&seen);
            let is_new = earlier.as_ref().is_none_or(|it| it.is_superseded_by(&report, start.elapsed()));
            if !is_current.fetch_or(is_new, Ordering::Relaxed) && !is_new {
                return Ok(Progress::Waiting("the cluster has not taken in the change.".to_owned()));
            }
            let state = format!("it is {}. {}", report.phase, reason_of(&workload));
            let (state, name) = (state.trim_end(), &self.name);
            match report.verdict() {
                Verdict::Runs => Ok(Progress::Done(seen)),
                Verdict::Starting => Ok(Progress::Waiting(state.to_owned())),
                Verdict::Failed => Err(Problem::new(
                    "The inference does not run",
                    format!("Run:ai says of {name:?} that {state}"),
                )),
                Verdict::UpdateFailed => Err(Problem::new(
                    "The update of the inference failed",
                    format!(
                        "Run:ai says of {name:?}: {}\n\nThe earlier revision still serves, and each plan shows an \
                         update until a later one runs. Run:ai tries again only when the configuration changes.",
                        report.failed_update().unwrap_or_default()
                    ),
                )),
            }
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FAILED: &str = "Workload is ready. Update failed: Failed to pull container image.";
    const ROLLING: &str = "Workload is ready. Update in progress: waiting for resources.";

    /// Revision 0 stands for a cluster that names none.
    fn report(phase: &str, message: &str, newest: u32, serving: u32) -> Report {
        let name = |number: u32| (number > 0).then(|| format!("detect-{number:05}"));
        Report {
            phase: phase.into(),
            message: message.into(),
            newest: name(newest),
            serving: name(serving),
        }
    }

    #[test]
    fn running_means_that_the_newest_revision_serves() {
        for (report, verdict) in [
            (report("Running", "", 2, 2), Verdict::Runs),
            (report("Running", "", 0, 0), Verdict::Runs),
            (report("Running", "", 2, 1), Verdict::Starting),
            (report("Running", ROLLING, 0, 0), Verdict::Starting),
            (report("Initializing", "", 1, 0), Verdict::Starting),
            (report("Running", FAILED, 2, 1), Verdict::UpdateFailed),
            (report("Degraded", FAILED, 1, 1), Verdict::UpdateFailed),
            (report("Failed", "Failed to pull container image.", 1, 0), Verdict::Failed),
        ] {
            assert_eq!(report.verdict(), verdict, "{report:?}");
        }
    }

    #[test]
    fn a_report_from_before_an_update_is_not_its_outcome() {
        let running = |message, newest, serving| report("Running", message, newest, serving);
        let (soon, late) = (Duration::ZERO, STALE_FOR * 2);
        for (report, revises, now, waited, expected) in [
            (running("", 1, 1), true, running("", 1, 1), late, false),
            (running("", 1, 1), false, running("", 1, 1), soon, false),
            (running("", 1, 1), false, running("", 1, 1), late, true),
            (running("", 1, 1), true, running("", 2, 1), soon, true),
            (running("", 1, 1), true, running(FAILED, 1, 1), soon, true),
            (running(FAILED, 2, 1), true, running(FAILED, 2, 1), late, false),
            (running(ROLLING, 2, 1), true, running("", 2, 2), soon, false),
            (running("", 0, 0), true, running(ROLLING, 0, 0), soon, true),
            (running("", 0, 0), true, running("", 0, 0), late, true),
        ] {
            let earlier = BeforeUpdate { report, revises };
            assert_eq!(
                earlier.is_superseded_by(&now, waited),
                expected,
                "{:?}, {now:?}",
                earlier.report
            );
        }
    }
}
