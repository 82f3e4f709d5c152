//! A surge under a queue that does not admit a LeaderWorkerSet's extra group.
//!
//! Kueue keeps a Workload for that group only while fewer groups are updated than desired, and the extra one counts
//! as updated. So such a rollout never ends. Apply raises the count by a spare replica instead, has one replica
//! replaced at a time, and lowers the count again.

use gpufleet_plugin::{Problem, Progress, Result};
use serde_json::{Value, json};

use crate::apply::{FieldPath, Live, MANAGER};
use crate::client::{Api, Json};
use crate::resources::function::{Facts, Function, Rollout};
use crate::workload::{Stage, queue};

/// Holds the replica count to return to, so that a later apply can remove a spare that an interrupted one left.
const COUNT_WITHOUT_SPARE: &str = "gpufleet/replicas-without-spare";

/// The count of a workload that runs a spare replica, less that one.
pub fn count_without_spare(workload: &Value) -> Option<u32> {
    workload["metadata"]["annotations"][COUNT_WITHOUT_SPARE].text().parse().ok()
}

impl Function {
    fn surges_by_spare(&self, facts: &Facts) -> bool {
        self.multi_node.is_some() && !facts.scheduler().profile().admits_surge_groups
    }

    /// Why it cannot surge, whatever the room.
    pub(crate) fn bar_to_surge(&self, facts: &Facts, is_queued: bool) -> Option<String> {
        let reason = match (&self.autoscaling, self.wait) {
            (Some(_), _) => "its autoscaler would undo that",
            (None, false) => "with `wait = false` nothing would lower it again",
            (None, true) => return None,
        };
        let title = facts.scheduler().title();
        (self.surges_by_spare(facts) && is_queued).then(|| {
            format!("{title} admits an extra replica of a LeaderWorkerSet only if apply raises its count, and {reason}.")
        })
    }

    /// Refuses bounds under which its rollouts would never end.
    pub(crate) fn check_bounds(&self, facts: &Facts, is_queued: bool) -> Result<()> {
        match self
            .bar_to_surge(facts, is_queued)
            .filter(|_| self.rollout_or_default().always_surges())
        {
            Some(reason) => {
                let detail = format!(
                    "{reason} Remove `max_surge`, and let `max_unavailable` be at least 1."
                );
                Err(Problem::new("This function cannot surge", detail).at(Self::ROLLOUT))
            }
            None => Ok(()),
        }
    }

    /// Turns the surge that was just written into a spare replica, if any replica is to be replaced.
    pub(crate) async fn add_spare(
        &self,
        facts: &Facts,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<()> {
        let (kind, key) = (self.workload_kind(), self.workload_key());
        let bounds = FieldPath::new(kind.bounds_field()).get(live.main());
        let is_queued = queue::quota_of(facts.scheduler(), live.main(), true).is_some();
        if !(self.surges_by_spare(facts)
            && is_queued
            && self.wait
            && bounds.is_some_and(Rollout::has_surge))
        {
            return Ok(());
        }
        let is_replacing = |set: Option<&Value>| {
            Ok(match set.map(|set| kind.progress(set)) {
                Some(progress) if !progress.is_observed => Progress::Waiting(progress.to_string()),
                progress => Progress::Done(progress.is_some_and(|it| it.stage == Stage::Replacing)),
            })
        };
        if api.wait_until(&key, "its controller to see the update", is_replacing).await? {
            let count = self.count_to_keep(live.main());
            // Bounds that let replicas be missing need no spare, for which there may be no room.
            let (total, at_once) = match kind.progress(live.main()).may_be_unavailable {
                0 => (count + 1, 1),
                allowed => (count, allowed),
            };
            let bounds = kind.stored_bounds(json!({ "maxSurge": 0, "maxUnavailable": at_once }));
            self.set_count(total, bounds, Some(count), live, api).await?;
        }
        Ok(())
    }

    /// Lets the spare replica go, and tells whether there was one.
    pub(crate) async fn remove_spare(&self, live: &mut Live, api: Api<'_>) -> Result<bool> {
        let has_spare = count_without_spare(live.main()).is_some();
        if has_spare {
            self.set_count(self.count_to_keep(live.main()), self.resting_bounds(), None, live, api)
                .await?;
        }
        Ok(has_spare)
    }

    fn count_to_keep(&self, set: &Value) -> u32 {
        let live = || self.workload_kind().progress(set).desired;
        self.replicas.or(count_without_spare(set)).unwrap_or_else(live)
    }

    async fn set_count(
        &self,
        count: u32,
        bounds: Value,
        without_spare: Option<u32>,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<()> {
        let annotations = json!({ COUNT_WITHOUT_SPARE: without_spare.map(|it| it.to_string()) });
        let mut patch = json!({
            "metadata": { "uid": live.main().uid(), "annotations": annotations },
            "spec": { "replicas": count },
        });
        FieldPath::new(self.workload_kind().bounds_field()).set(&mut patch, bounds);
        let key = self.workload_key();
        live.put(&key, api.patch(&key, MANAGER, &patch).await?);
        Ok(())
    }
}
