//! Which version a resource stands for, and how that version is.

use gpufleet_plugin::{Attributes, Problem};

use crate::domino::api::{Model, Version};

/// Ours, for a version that was asked to start and that Domino has not begun to deploy.
const PENDING: &str = "Pending";
const RUNNING: &str = "Running";
const STOPPED: &str = "Stopped";
const FAILED: &str = "Failed";

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether the version runs and receives the requests.
    pub ready: bool,
    /// Domino's word, such as `Building`, `Starting`, `Running`, `Stopped` or `Failed`. It is `Pending` before
    /// Domino has one.
    pub phase: String,
    /// Why it is not ready.
    pub reason: Option<String>,
    /// The version's id.
    pub version_id: String,
    /// The version's number.
    pub version: i64,
    /// The commit that it was built from.
    pub commit_id: String,
    /// Whether a change of size is stored that this provider has not restarted it for. Domino does not report
    /// a restart by hand, so that does not clear it.
    pub restart_pending: bool,
}

impl Status {
    /// A version that was just published or started.
    pub fn starting(model: &Model, version: &Version, restart_pending: bool) -> Self {
        let seed = Self {
            phase: PENDING.to_owned(),
            version_id: version.id.clone(),
            restart_pending,
            ..Self::default()
        };
        seed.next(model, version)
    }

    /// How a version is now, given that this was the last status.
    pub fn next(&self, model: &Model, version: &Version) -> Self {
        let (phase, is_pending) = match &version.deployment {
            Some(deployment) => (deployment.status.as_str(), deployment.is_pending),
            // No deployment means both "not yet" and "no longer".
            None if self.phase == PENDING && self.version_id == version.id => (PENDING, true),
            None => (STOPPED, false),
        };
        let number = version.number;
        let reason = if phase != RUNNING {
            Some(format!("Version {number} is {phase}."))
        } else if is_pending {
            Some(format!("Version {number} is Running, with a change under way."))
        } else if model.has_basic_routing() && !model.is_active(version) {
            Some(format!("Version {number} is Running, but is not the active version yet."))
        } else {
            None
        };
        Self {
            ready: reason.is_none(),
            phase: phase.to_owned(),
            reason,
            version_id: version.id.clone(),
            version: number,
            commit_id: version.commit_id.clone(),
            restart_pending: self.restart_pending && !is_stopped(phase),
        }
    }

    pub fn is_stopped(&self) -> bool {
        is_stopped(&self.phase)
    }

    pub fn has_failed(&self) -> bool {
        self.phase == FAILED
    }

    /// Whether its instances may have written a log.
    pub fn has_instances(&self) -> bool {
        matches!(self.phase.as_str(), "Starting" | "Stalled" | RUNNING)
    }

    /// The version to stand for: the active one, unless ours is still on its way to take over from it.
    pub fn follow<'a>(&self, model: &Model, versions: &'a [Version]) -> Option<&'a Version> {
        let active = versions.iter().find(|version| model.is_active(version));
        let ours = versions.iter().find(|version| version.id == self.version_id);
        let is_coming = |ours: &&Version| {
            let status = self.next(model, ours);
            !status.is_stopped()
                && !status.has_failed()
                && active.is_none_or(|active| active.number < ours.number)
        };
        ours.filter(is_coming).or(active).or(ours).or(versions.last())
    }

    /// Says so if our version failed while nothing waited for it, so that another is `followed` instead.
    pub fn failure_behind(&self, followed: &Version, versions: &[Version]) -> Option<Problem> {
        let ours = versions
            .iter()
            .find(|version| version.id == self.version_id && version.id != followed.id)?;
        ours.deployment.as_ref().filter(|deployment| deployment.status == FAILED)?;
        let detail = format!(
            "Version {} is still the active one. The logs are on the Model API's page in Domino.",
            followed.number
        );
        Some(Problem::new(format!("Version {} of the Model API failed", ours.number), detail))
    }
}

fn is_stopped(phase: &str) -> bool {
    matches!(phase, STOPPED | "Ready to run")
}

/// Whether a version may hold the Model API back from being archived.
pub fn is_deployed(version: &Version) -> bool {
    version.deployment.as_ref().is_some_and(|it| !is_stopped(&it.status) && it.status != FAILED)
}

/// Whether a version runs, or is on its way to.
pub fn is_running_or_starting(version: &Version) -> bool {
    is_deployed(version) && version.deployment.as_ref().is_some_and(|it| it.status != "Stalled")
}
