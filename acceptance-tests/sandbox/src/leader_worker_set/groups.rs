//! How a set's groups are doing, and what follows from that for its rollout and its status.

use serde_json::{Value, json};

use crate::object::{Object, now};

#[derive(Clone, Copy, Default)]
pub(super) struct Group {
    pub(super) is_ready: bool,
    pub(super) is_updated: bool,
}

impl Group {
    fn is_done(self) -> bool {
        self.is_ready && self.is_updated
    }
}

/// The two figures by which the leaders' StatefulSet rolls: it has so many `replicas`, and updates those from the
/// `partition` on.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Pace {
    pub(super) replicas: usize,
    pub(super) partition: usize,
}

pub(super) fn count(number: &Value) -> usize {
    number.as_u64().and_then(|it| it.try_into().ok()).unwrap_or_default()
}

impl Pace {
    /// The next step. `groups` has one for each of the StatefulSet's replicas.
    pub(super) fn next(self, set: &Value, groups: &[Group], is_new_revision: bool) -> Self {
        let desired = count(&set["spec"]["replicas"]);
        let bounds = &set["spec"]["rolloutStrategy"]["rollingUpdateConfiguration"];
        let (surge, unavailable) = (count(&bounds["maxSurge"]), count(&bounds["maxUnavailable"]));
        let extra = |pending: usize| desired + pending.saturating_sub(unavailable).min(surge);
        if is_new_revision {
            return Self { replicas: extra(desired), partition: desired.min(self.replicas) };
        }
        if self.replicas < desired || self == (Self { replicas: desired, partition: 0 }) {
            return Self { replicas: desired, ..self };
        }
        let mut partition = self.partition.min(groups.len());
        while let Some(next) = partition.checked_sub(1) {
            let stays =
                |(index, it): &(usize, &Group)| it.is_ready && (*index < next || it.is_updated);
            let serving = groups.iter().enumerate().filter(stays).count();
            if groups[next].is_ready && !groups[next].is_updated && serving + unavailable < desired
            {
                break;
            }
            partition = next;
        }
        Self {
            replicas: extra(groups.iter().take(desired).filter(|it| !it.is_done()).count()),
            partition,
        }
    }
}

/// Whether each group that is to stay is updated and ready.
pub(super) fn is_rolled_out(set: &Value, groups: &[Group]) -> bool {
    let desired = count(&set["spec"]["replicas"]);
    groups.iter().take(desired).filter(|it| it.is_done()).count() == desired
}

/// Extra groups are counted like any other. A condition that has held stays in the list, as false.
pub(super) fn status(set: &Value, leaders: &Value, groups: &[Group]) -> Value {
    let mut staying = groups.iter().take(count(&set["spec"]["replicas"]));
    let is_available = is_rolled_out(set, groups);
    let states = [
        ("Available", is_available),
        ("Progressing", !is_available),
        ("UpdateInProgress", staying.any(|it| it.is_ready && !it.is_updated)),
    ];
    let conditions = states.into_iter().filter_map(|(kind, holds)| {
        let status = if holds { "True" } else { "False" };
        let before = set.items("/status/conditions").iter().find(|it| it["type"] == kind);
        let changed = || json!({ "type": kind, "status": status, "reason": kind, "message": "", "lastTransitionTime": now() });
        (holds || before.is_some()).then(|| before.filter(|it| it["status"] == status).cloned().unwrap_or_else(changed))
    });
    json!({
        "observedGeneration": set["metadata"]["generation"],
        "replicas": count(&leaders["status"]["replicas"]),
        "readyReplicas": groups.iter().filter(|it| it.is_ready).count(),
        "updatedReplicas": groups.iter().filter(|it| it.is_updated).count(),
        "hpaPodSelector": format!("{}={},{}=0", super::SET_LABEL, set.name(), super::WORKER_LABEL),
        "conditions": conditions.collect::<Value>(),
    })
}
