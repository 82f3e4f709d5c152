//! Waiting for a rollout.

use std::time::Duration;

use gpufleet_plugin::{Problem, Progress, Result};
use serde_json::Value;
use tokio::time::Instant;

use super::diagnosis::{self, Cause, Outlook};
use super::{RolloutProgress, Stage, WorkloadKind};
use crate::client::{Api, Key};

/// A rollout that is over sooner is never asked why it is not.
const FIRST_DIAGNOSIS: Duration = Duration::from_millis(300);

const BETWEEN_DIAGNOSES: Duration = Duration::from_millis(500);

/// How long a surge that was only tried may go without a node. Node autoscalers look every ten seconds.
const TRY_SURGE_FOR: Duration = Duration::from_secs(30);

/// Waits for the rollout of one function's workload.
pub struct Waiter<'a> {
    pub kind: &'a dyn WorkloadKind,
    pub key: &'a Key,
    /// How many replicas must be ready.
    pub needed: u32,
    pub api: Api<'a>,
}

impl Waiter<'_> {
    /// Waits until every replica is of the revision just written, and ready. `workload` is the reply to that
    /// write, and is kept current.
    ///
    /// The error is [definite](Problem::definite) if the revision has failed, and not if it may only be slow.
    pub async fn wait(&self, workload: &mut Value) -> Result<()> {
        let written = self.kind.progress(workload);
        if written.is_complete(self.needed) {
            return Ok(());
        }
        let mut judge = Judge::new(&written);
        let outcome = self.follow(workload, &mut judge).await;
        let is_stuck = self.api.cx.is_timed_out() && judge.is_blocked();
        outcome.map_err(|problem| if is_stuck { problem.definite() } else { problem })
    }

    /// Whether the first new pod of a surge gets neither a node nor quota. Whatever else is wrong with it is no
    /// reason to stop an old one, and is left to [`wait`](Self::wait).
    pub async fn finds_no_room(&self) -> Result<bool> {
        let (&Self { kind, key, api, .. }, started) = (self, Instant::now());
        let look = || async move {
            let Some(workload) = api.get_through_outage(key).await? else {
                return Ok(Progress::Done(false));
            };
            let progress = kind.progress(&workload);
            if !progress.is_observed {
                return Ok(Progress::Waiting(progress.to_string()));
            }
            if !progress.has_old_replicas() {
                return Ok(Progress::Done(false));
            }
            Ok(match diagnosis::lacks_room(kind, &workload, api).await {
                true if started.elapsed() < TRY_SURGE_FOR => {
                    Progress::Waiting("Its new pod has no node, or no quota.".to_owned())
                }
                lacks_room => Progress::Done(lacks_room),
            })
        };
        api.cx.wait(&format!("room for one more replica of function {:?}", key.name), look).await
    }

    async fn follow(&self, workload: &mut Value, judge: &mut Judge) -> Result<()> {
        let Self { kind, key, needed, api } = *self;
        let name = &key.name;
        let summary = match kind.progress(workload).available {
            0 => format!("Function {name:?} does not start"),
            _ => format!("The new replicas of function {name:?} do not start"),
        };
        let failed = |detail| Problem::new(summary.clone(), detail);
        let mut changes = api.changes(key).await;
        let mut diagnose_at = Instant::now() + FIRST_DIAGNOSIS;
        loop {
            let found = api.get_through_outage(key).await?;
            *workload = found.ok_or_else(|| failed(format!("{key} was deleted meanwhile.")))?;
            let progress = kind.progress(workload);
            if progress.is_complete(needed) {
                return api.cx.done_waiting(Ok(()));
            }
            if progress.is_observed && Instant::now() >= diagnose_at {
                let cause =
                    api.cx.interruptible(diagnosis::diagnose(kind, workload, needed, api)).await?;
                judge.note(cause, Instant::now());
                diagnose_at = Instant::now() + BETWEEN_DIAGNOSES;
            }
            let reason = judge.reason(&progress);
            if judge.has_failed(&progress, Instant::now()) {
                return api.cx.done_waiting(Err(failed(reason).definite()));
            }
            api.cx.waiting_for(&format!("function {:?} to start", key.name), &reason);
            changes.next(api).await?;
        }
    }
}

/// Tells a rollout that has failed from one that is slow.
struct Judge {
    /// A deadline that an earlier rollout missed stays in the status until a replica gets ready.
    stage_at_write: Stage,
    /// The latest cause, and since when its outlook has been the same.
    cause: Option<(Cause, Instant)>,
}

impl Judge {
    fn new(written: &RolloutProgress) -> Self {
        Self { stage_at_write: written.stage, cause: None }
    }

    fn note(&mut self, cause: Option<Cause>, now: Instant) {
        let last = self.cause.take();
        self.cause = cause.map(|cause| {
            let lasting = last.filter(|(last, _)| last.outlook == cause.outlook);
            (cause, lasting.map_or(now, |(_, since)| since))
        });
    }

    fn is_blocked(&self) -> bool {
        self.cause.as_ref().is_some_and(|(cause, _)| cause.outlook != Outlook::Starting)
    }

    fn has_failed(&self, progress: &RolloutProgress, now: Instant) -> bool {
        let is_overdue =
            matches!(progress.stage, Stage::Overdue(_)) && progress.stage != self.stage_at_write;
        let is_past_hope = self.cause.as_ref().is_some_and(|(cause, since)| {
            matches!(cause.outlook, Outlook::FailsAfter(limit) if now - *since >= limit)
        });
        let is_hindered =
            self.cause.as_ref().is_some_and(|(cause, _)| cause.outlook <= Outlook::Blocked);
        is_past_hope || (is_overdue && is_hindered)
    }

    fn reason(&self, progress: &RolloutProgress) -> String {
        match &self.cause {
            Some((cause, _)) => format!("{progress} {}", cause.text),
            None => progress.to_string(),
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_rollout_fails_when_its_cause_has_lasted_and_never_for_being_slow() {
        use Outlook::{AwaitsNode, Blocked, Starting};
        let (rolling, doubtful) = (Stage::Replacing, Outlook::DOUBTFUL);
        let (missed_before, missed) =
            (Stage::Overdue(Timestamp::MIN), Stage::Overdue(Timestamp::MAX));
        // One diagnosis a minute, and the stage at the last.
        let cases: [(&[Outlook], Stage, bool); 9] = [
            (&[Outlook::HOPELESS], rolling, true),
            (&[doubtful, doubtful], rolling, false),
            (&[doubtful, doubtful, doubtful], rolling, true),
            (&[doubtful, Starting, doubtful, doubtful], rolling, false),
            (&[Blocked; 9], rolling, false),
            (&[Blocked], missed, true),
            (&[AwaitsNode], missed, false),
            (&[Blocked], missed_before, false),
            (&[Blocked, Starting], missed, false),
        ];
        for (outlooks, stage, has_failed) in cases {
            let at = |stage| RolloutProgress { stage, ..RolloutProgress::default() };
            let (mut judge, mut now) = (Judge::new(&at(missed_before)), Instant::now());
            for outlook in outlooks {
                now += Duration::from_mins(1);
                judge.note(Some(Cause::new(*outlook, String::new())), now);
            }
            assert_eq!(judge.has_failed(&at(stage), now), has_failed, "{outlooks:?} {stage:?}");
        }
    }
}
