//! Changing a function that may be serving: what follows the writes, and going back when that fails.

use std::time::Duration;

use gpufleet_plugin::{Resource, Result};
use serde_json::{Value, json};

use super::multi_node::count_without_spare;
use super::rollout::OnFailure;
use super::transition::Surge;
use super::{Facts, Function};
use crate::apply::{FieldPath, Live, MANAGER, Reversible};
use crate::client::Api;
use crate::workload::Waiter;
use crate::workload::pod::main_container;

impl Function {
    /// What follows the writes of a create or an update.
    pub(super) async fn roll_out(
        &self,
        facts: &Facts,
        live: &mut Live,
        api: Api<'_>,
    ) -> Result<()> {
        self.scale_to_minimum(live, api).await?;
        Box::pin(self.add_spare(facts, live, api)).await?;
        if facts.transition.surge == Surge::IfRoomComes {
            Box::pin(self.surge_only_with_room(live, api)).await?;
        }
        if !self.wait {
            return Ok(());
        }
        Box::pin(self.finish_rollout(live, api)).await?;
        self.run_smoke_test(facts, live.main(), api).await
    }

    /// Lets the scheduler say whether there is room, and replaces one replica at a time if there is none.
    async fn surge_only_with_room(&self, live: &mut Live, api: Api<'_>) -> Result<()> {
        let key = self.workload_key();
        let waiter = Waiter { kind: self.workload_kind(), key: &key, needed: 1, api };
        if Box::pin(waiter.finds_no_room()).await? {
            self.remove_spare(live, api).await?;
            self.end_surge(live, api).await?;
        }
        Ok(())
    }

    async fn finish_rollout(&self, live: &mut Live, api: Api<'_>) -> Result<()> {
        // A spare replica is ready before the one that it covers for.
        let all = self.workload_kind().progress(live.main()).desired;
        let needed = count_without_spare(live.main()).map_or(self.needed_replicas(), |_| all);
        self.wait_for(needed, live, api).await?;
        if self.remove_spare(live, api).await? {
            self.wait_for(self.needed_replicas(), live, api).await?;
        }
        self.end_surge(live, api).await
    }

    /// Waits until only new replicas are left, of which so many are `needed` to be ready.
    async fn wait_for(&self, needed: u32, live: &mut Live, api: Api<'_>) -> Result<()> {
        let (key, mut workload) = (self.workload_key(), live.main().clone());
        let waiter = Waiter { kind: self.workload_kind(), key: &key, needed, api };
        let outcome = Box::pin(waiter.wait(&mut workload)).await;
        live.put(&key, workload);
        outcome
    }

    /// Leaves the bounds under which a later `kubectl rollout restart` finishes even on a full cluster.
    async fn end_surge(&self, live: &mut Live, api: Api<'_>) -> Result<()> {
        let field = FieldPath::new(self.workload_kind().bounds_field());
        if self.surging_bounds().is_some_and(|bounds| field.get(live.main()) == Some(&bounds)) {
            let mut patch = json!({ "metadata": { "uid": live.main()["metadata"]["uid"] } });
            field.set(&mut patch, self.resting_bounds());
            let key = self.workload_key();
            api.patch(&key, MANAGER, &patch).await?;
            // Not the reply, whose new generation would make the counts in its status pass for stale.
            let mut rested = live.main().clone();
            field.set(&mut rested, self.resting_bounds());
            live.put(&key, rested);
        }
        Ok(())
    }

    /// The bounds for going back, if the update surged: its replicas may serve, as after a failed smoke test.
    fn surges_back(&self, facts: &Facts) -> Option<Value> {
        self.surging_bounds().filter(|_| facts.transition.surge != Surge::No)
    }
}

impl Reversible for Function {
    fn rollback_target(
        &self,
        failed: &Self,
        facts: &Facts,
        before: &Value,
        now: &Value,
    ) -> Option<Value> {
        if failed.rollout_or_default().on_failure == Some(OnFailure::Keep) {
            return None;
        }
        let (kind, mut target) = (self.workload_kind(), before.clone());
        FieldPath::new(kind.revision_field()).set(&mut target, facts.transition.serving.clone()?);
        if let Some(bounds) = self.surges_back(facts) {
            FieldPath::new(kind.bounds_field()).set(&mut target, bounds);
        }
        // An autoscaler may have acted meanwhile.
        if self.replicas.is_none() && failed.replicas.is_none() {
            let count = count_without_spare(now).unwrap_or(kind.progress(now).desired);
            FieldPath::new(&["spec", "replicas"]).set(&mut target, count.into());
        }
        Some(target)
    }

    fn rollback_timeout(&self) -> Duration {
        self.default_timeout()
    }

    async fn settle_rollback(&self, facts: &Facts, live: &mut Live, api: Api<'_>) -> Result<()> {
        Box::pin(self.add_spare(facts, live, api)).await?;
        // The room that the update had may have gone.
        if self.surges_back(facts).is_some() {
            Box::pin(self.surge_only_with_room(live, api)).await?;
        }
        Box::pin(self.finish_rollout(live, api)).await
    }

    fn condition(&self, workload: &Value) -> String {
        let kind = self.workload_kind();
        let progress = kind.progress(workload);
        let (available, desired) = (progress.available, progress.desired);
        let image = &main_container(kind.template(workload), &self.name)["image"];
        if available == 0 {
            "No replica serves now.".to_owned()
        } else if progress.has_old_replicas() || !progress.is_observed {
            format!("Serving now: {available} of {desired} replicas, not all of them updated.")
        } else {
            format!("Serving now: {available} of {desired} replicas, with the image {image}.")
        }
    }
}
