//! Waiting for an endpoint to take in a write.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gpufleet_plugin::{Context, Problem, Progress, Result};
use tokio::time::Instant;

use super::live::Live;
use super::{Endpoint, unmodelled};
use crate::drift;
use crate::lepton::Lepton;

/// Nothing ties a phase to a version. After an update, an unchanged phase counts as stale for this long.
const STALE_FOR: Duration = Duration::from_secs(20);

pub enum Outcome {
    Settled(Box<Endpoint>),
    /// Lepton says that the endpoint will not run, as opposed to a wait that was cut short.
    Failed(Problem, Live),
}

impl Outcome {
    pub fn into_result(self) -> Result<Endpoint> {
        match self {
            Self::Settled(endpoint) => Ok(*endpoint),
            Self::Failed(problem, _) => Err(problem),
        }
    }
}

impl Endpoint {
    /// Reads back what was written and, with `wait`, waits until it runs. `before` is what an update changed.
    pub(super) async fn settle(
        &self,
        before: Option<&Live>,
        lepton: &Lepton,
        cx: &Context,
    ) -> Result<Outcome> {
        let (start, is_current) = (Instant::now(), AtomicBool::new(false));
        cx.watch(&format!("the endpoint {:?}", self.name), || async {
            let live = self.get(lepton, cx).await?;
            let seen = self.refreshed(&live, lepton, cx).await?;
            cx.checkpoint(&seen);
            if before.is_none() {
                // The reply to a create may be empty.
                drift::save_baseline(&unmodelled::of(&live, &[&self.spec]), cx)?;
            }
            let may_be_stale = before.is_some_and(|before| {
                live.phase() == before.phase() && live.may_roll_since(before)
            });
            is_current.fetch_or(!may_be_stale || start.elapsed() > STALE_FOR, Ordering::Relaxed);

            let phase = seen.status.phase.as_str();
            // A replica from before an update may be the one with the wrong configuration.
            let is_misconfigured = before.is_none()
                && seen.status.reason.as_ref().is_some_and(|it| it.contains("ConfigError"));
            if !self.wait || (self.spec.replicas == Some(0) && phase == "Stopped") {
                Ok(Progress::Done(Outcome::Settled(seen.into())))
            } else if !is_current.load(Ordering::Relaxed) {
                Ok(Progress::Waiting("Lepton has not begun to roll out the change.".to_owned()))
            } else if seen.is_in_desired_phase() {
                Ok(Progress::Done(Outcome::Settled(seen.into())))
            } else if phase == "Error" || is_misconfigured {
                let problem = Problem::new(
                    format!("The endpoint {:?} does not run", self.name),
                    format!("Lepton says that {}", seen.describe()),
                );
                Ok(Progress::Done(Outcome::Failed(problem, live)))
            } else {
                // A look that the timeout cut short has no reason, and must not replace the last one.
                cx.interruptible(async { Progress::Waiting(seen.describe()) }).await
            }
        })
        .await
    }

    /// Whether the endpoint is ready, or has stopped as its configuration allows.
    pub(super) fn is_in_desired_phase(&self) -> bool {
        match (self.status.phase.as_str(), self.spec.replicas) {
            ("Stopped", replicas) => replicas == Some(0) || self.spec.no_traffic_timeout.is_some(),
            (_, replicas) => self.status.ready && replicas != Some(0),
        }
    }

    pub(super) fn describe(&self) -> String {
        let reason =
            self.status.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("it is {}{reason}.", self.status.phase)
    }
}
