//! The versions of a scheduler that work, and what the older of them lack.
//!
//! No scheduler tells its version to every user. The schemas of its kinds do, so each feature is known by a field.

use crate::{
    Attribute, Problem, Scheduler,
    quota::{Backend, Kind, KueueVersion, ObjectKind, Quota},
};

/// Something that a scheduler has only from some version on.
#[derive(Clone, Copy, Debug)]
pub struct Feature {
    /// The first version that has it.
    pub since: &'static str,
    /// The kind whose schema tells.
    pub kind: ObjectKind,
    /// The field of that kind's `spec` that came with it.
    pub field: &'static str,
}

const VOLCANO_QUEUE: ObjectKind = Backend::Volcano.object_kind(Kind::Queue);

impl Feature {
    /// Volcano's `deserved`, before which it also has the faults of [`crate::fit::Workload::under_old_volcano`].
    pub const VOLCANO_DESERVED: Self =
        Self { since: "1.9", kind: VOLCANO_QUEUE, field: "deserved" };
    const VOLCANO_PARENT: Self = Self { field: "parent", ..Self::VOLCANO_DESERVED };
    const VOLCANO_PRIORITY: Self = Self { since: "1.10", kind: VOLCANO_QUEUE, field: "priority" };

    /// KAI's label by which work says whether it may be preempted.
    pub const KAI_PREEMPTIBILITY: Self = Self {
        since: "0.10",
        kind: ObjectKind::new("scheduling.run.ai/v2alpha2", "PodGroup", "podgroups"),
        field: "preemptibility",
    };

    /// Kueue's use of the LocalQueue `default`. It has no field, and was turned on in the release that added this one.
    const fn kueue_default(version: KueueVersion) -> Self {
        Self { since: "0.12", kind: version.local_queue(), field: "fairSharing" }
    }

    /// The error for an attribute that needs it, on a cluster that lacks it.
    pub fn refusal(self, attribute: &'static str, scheduler: Scheduler) -> Problem {
        let (title, Self { since, kind, field }) = (scheduler.title(), self);
        Attribute::new(attribute).problem(
            format!("{attribute} needs {title} {since} or later"),
            format!("This cluster's {} has no field spec.{field}. Upgrade {title}, or remove {attribute}.", kind.name),
        )
    }
}

impl Quota {
    /// Its attributes that not every version of its scheduler has.
    pub fn features(&self, backend: Backend) -> Vec<(&'static str, Feature)> {
        match backend {
            Backend::Volcano => {
                // A reservation, and a parent's limit, are written as `deserved` too.
                let maps = [
                    ("guaranteed", &self.guaranteed),
                    ("reserved", &self.reserved),
                    ("kind", &self.deserved()),
                ];
                let deserved = maps.iter().find(|(_, amounts)| !amounts.is_empty());
                let features = [
                    deserved.map(|(name, _)| (*name, Feature::VOLCANO_DESERVED)),
                    self.parent.as_ref().map(|_| ("parent", Feature::VOLCANO_PARENT)),
                    self.priority.map(|_| ("priority", Feature::VOLCANO_PRIORITY)),
                ];
                features.into_iter().flatten().collect()
            }
            // A Cohort is a kind of its own, whose absence discovery tells.
            Backend::Kueue(version) => {
                Vec::from_iter(self.default.then(|| ("default", Feature::kueue_default(version))))
            }
            Backend::Kai | Backend::Native => Vec::new(),
        }
    }
}
