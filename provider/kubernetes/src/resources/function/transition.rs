//! How an update gets from the pods that serve to their successors. It is settled before the first write, and a plan
//! foresees it.

use gpufleet_plugin::{AttributePath, Problem, Result};
use gpufleet_rules::Scheduler;
use serde_json::Value;

use super::multi_node::count_without_spare;
use super::{Facts, Function};
use crate::apply::{self, FieldPath, Reversible};
use crate::client::Api;
use crate::view::View;
use crate::workload::room::{self, Room};
use crate::workload::trial::Template;
use crate::workload::{RolloutProgress, queue};

#[derive(Clone, Default)]
pub struct Transition {
    /// Why the workload has to be deleted and made anew, if it has.
    pub recreation: Option<Recreation>,
    pub surge: Surge,
    /// Whether an interrupted rollout left a spare replica, which may be the only one that serves.
    pub keeps_spare: bool,
    /// The revision of the replicas that serve, as the server has it. A rollback goes to no other.
    pub serving: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recreation {
    Selector,
    Queue,
    /// What a queue counts and places the pods of a LeaderWorkerSet by.
    Shape,
}

/// Whether the provider has each new replica start before an old one stops.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Surge {
    #[default]
    No,
    Yes,
    /// Nobody can tell beforehand whether there is room, so the scheduler's answer to the first new pod decides.
    IfRoomComes,
}

/// An update, and the workload that it meets.
pub struct Update<'a> {
    pub desired: &'a Function,
    pub facts: &'a Facts,
    /// The pod template of `desired`.
    pub template: &'a Value,
    pub prior: &'a Function,
    pub previous: &'a Facts,
    pub live: &'a Value,
}

impl Update<'_> {
    /// Fails for an update that would cost a serving pod and cannot run.
    pub async fn transition(&self, api: Api<'_>) -> Result<Transition> {
        let (view, recreation) = (View::fresh(api), self.recreation());
        let Some(serving) = self.serving_revision(api).await else {
            return Ok(Transition { recreation, ..Transition::default() });
        };
        if api.cx.checks_enabled()
            && let Some(obstacle) = self.obstacle(&serving, view).await
        {
            let condition = self.prior.condition(self.live);
            return Err(obstacle.note(format!(
                "Nothing was changed. {condition} To update it all the same, set `checks = \"off\"`."
            )));
        }
        let surge = if recreation.is_none() && self.may_replace_pods() && self.is_ours_to_pace() {
            match self.room(view).await {
                Room::Free => Surge::Yes,
                Room::Unknown(_) => Surge::IfRoomComes,
                Room::Taken(_) => Surge::No,
            }
        } else {
            Surge::No
        };
        let has_spare =
            count_without_spare(self.live).is_some_and(|it| it < self.progress().desired);
        let keeps_spare = has_spare && self.desired.wait && recreation.is_none();
        Ok(Transition { recreation, surge, keeps_spare, serving: Some(serving) })
    }

    /// The plan's warning, if no replica will serve for a while and the configuration has not asked for that.
    pub async fn interruption(&self, view: View<'_>) -> Option<Problem> {
        let (api, name) = (view.api?, &self.desired.name);
        let replicas = self.for_room().replicas;
        if self.progress().available == 0 || replicas == 0 {
            return None;
        }
        let stops = format!("Function {name:?} will stop serving during this update");
        if let Some(recreation) = self.recreation() {
            let (cause, at): (_, AttributePath) = match recreation {
                Recreation::Selector => {
                    ("Kubernetes cannot change its selector", Function::SELECTOR.into())
                }
                Recreation::Queue => {
                    ("Kueue refuses to add, remove or change its queue", Function::QUOTA.into())
                }
                Recreation::Shape => (
                    "Kueue refuses a change to the number, the requests, the ports or the placement of a replica's pods",
                    Function::MULTI_NODE.into(),
                ),
            };
            let detail = format!(
                "{cause}, so the {} is made anew. Its Service, address and claims stay. To go on \
                 serving, make a second function and move the traffic.",
                self.desired.workload_kind().api_kind().name
            );
            return Some(Problem::new(stops, detail).at(at));
        }
        if !self.replaces_pods() {
            return None;
        }
        if self.keeps_imported_strategy() {
            let detail = "It was imported with the strategy Recreate, which stops every replica first. To keep \
                          one serving, set `rollout.max_unavailable = 0`.";
            return Some(Problem::new(stops, detail).at(Function::ROLLOUT));
        }
        if replicas > 1 || !self.is_ours_to_pace() || !api.cx.checks_enabled() {
            return None;
        }
        let (summary, reason, so) = match self.room(view).await {
            Room::Free => return None,
            Room::Taken(reason) => (stops, reason, "So"),
            Room::Unknown(reason) => {
                let summary = format!("Function {name:?} may stop serving during this update");
                (summary, reason, "Apply tries to start a second replica. If that finds no room,")
            }
        };
        // Apply stops such an update before it costs anything, and the checks say why.
        if self.obstacle(&self.serving_revision(api).await?, view).await.is_some() {
            return None;
        }
        let detail = format!(
            "{reason} {so} its only replica stops before the new one starts. Set `rollout.max_unavailable` to 0 \
             to wait for room instead, or to 1 to accept this."
        );
        Some(Problem::new(summary, detail).at(Function::ROLLOUT))
    }

    pub fn recreation(&self) -> Option<Recreation> {
        if self
            .desired
            .workload_kind()
            .selector(self.live)
            .is_some_and(|it| it != self.facts.selector)
        {
            return Some(Recreation::Selector);
        }
        let binds = |scheduler: &Scheduler| scheduler.profile().queue_is_immutable;
        let (next, last) = (self.facts.scheduler(), self.previous.scheduler());
        let scheduler = [next, last].into_iter().find(binds)?;
        let wanted = self.desired.quota.as_ref().filter(|_| binds(&next));
        // A default queue that the scheduler wrote there itself is no reason.
        let is_declared = wanted.is_some()
            || (binds(&last) && self.prior.quota.is_some())
            || queue::has_applied(scheduler, self.live);
        if queue::quota_of(scheduler, self.live, is_declared).as_ref() != wanted {
            return Some(Recreation::Queue);
        }
        let is_queued = queue::quota_of(scheduler, self.live, true).is_some();
        (is_queued && self.desired.changes_shape(self.facts, self.prior, self.previous))
            .then_some(Recreation::Shape)
    }

    /// `None` if no replica serves. After a rollout that did not finish, it is not the workload's own revision.
    async fn serving_revision(&self, api: Api<'_>) -> Option<Value> {
        let (kind, progress) = (self.desired.workload_kind(), self.progress());
        if progress.available == 0 {
            return None;
        }
        if (progress.has_old_replicas() || !progress.is_observed)
            && let Ok(revisions) = kind.revisions(self.live, api).await
        {
            return revisions.into_iter().find(|it| it.available > 0).map(|it| it.content);
        }
        Some(kind.revision(self.live).clone())
    }

    async fn room(&self, view: View<'_>) -> Room {
        let is_queued = queue::quota_of(self.facts.scheduler(), self.live, true).is_some();
        match self.desired.bar_to_surge(self.facts, is_queued) {
            Some(reason) => Room::Taken(reason),
            None => room::for_one_more(self.for_room(), view).await,
        }
    }

    async fn obstacle(&self, serving: &Value, view: View<'_>) -> Option<Problem> {
        if !self.replaces_pods() && self.recreation().is_none() {
            return None;
        }
        room::obstacle(self.for_room(), self.desired.workload_kind().template_in(serving), view)
            .await
    }

    /// A rollout that an earlier apply left under way goes on under this one's strategy.
    fn replaces_pods(&self) -> bool {
        self.facts.restarts || self.progress().has_old_replicas()
    }

    /// The write also puts back what was changed since the plan. A surge that proves needless costs no pod.
    fn may_replace_pods(&self) -> bool {
        let live = self.desired.workload_kind().revision(self.live);
        let mut ours = self.desired.revision(self.facts, self.template);
        apply::prune(&mut ours);
        self.replaces_pods()
            || self.progress().may_count_surge
            || !self.progress().is_observed
            || apply::leaves(&ours).iter().any(|(path, value)| !apply::holds(live, path, value))
    }

    fn is_ours_to_pace(&self) -> bool {
        self.desired.surging_bounds().is_some()
            && self.for_room().replicas > 0
            && !self.keeps_imported_strategy()
    }

    /// Whoever chose `Recreate` may have pods that must never run side by side. It stays until `rollout` has bounds.
    fn keeps_imported_strategy(&self) -> bool {
        let bounds = FieldPath::new(self.desired.workload_kind().bounds_field());
        let is_drift =
            self.prior.common.drift.iter().flatten().filter_map(|it| it.field.as_ref()).any(
                |field| {
                    bounds
                        .ancestors()
                        .next()
                        .is_some_and(|strategy| field.starts_with(&strategy.to_string()))
                },
            );
        bounds.get(self.live).is_none()
            && !is_drift
            && self.desired.resting_bounds() == self.prior.resting_bounds()
    }

    fn for_room(&self) -> Template<'_> {
        let (template, _) = self.desired.for_checks(self.template, None, self.facts);
        let live = count_without_spare(self.live).unwrap_or(self.progress().desired);
        let scaled = || self.desired.scaled_count(live);
        Template { replicas: self.desired.replicas.unwrap_or_else(scaled), ..template }
    }

    fn progress(&self) -> RolloutProgress {
        self.desired.workload_kind().progress(self.live)
    }
}
