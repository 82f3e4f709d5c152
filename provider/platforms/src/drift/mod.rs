//! Drift in the fields of a vendor's object that no attribute shows.
//!
//! The baseline is those fields as the vendor stored them at our last write, and is kept in private state. A
//! refresh lists what differs from it in `drift`, which plans an update. The update puts back what that plan
//! listed, unless the layout accepts it, and carries every other field along.

mod fields;
mod path;
#[cfg(test)]
mod tests;

use gpufleet_plugin::{Attributes, Context, Plan, Problem, Result};
use serde_json::Value;

use fields::{Change, Remedy};
pub use fields::{Layout, Unmodelled};
pub use path::is_none_of;

use crate::private;

const BASELINE: &str = "baseline";

/// The attributes of a resource that tracks such fields.
#[derive(Clone, Default, Attributes)]
pub struct Tracking {
    /// What may be changed outside without being drift.
    #[attribute(local)]
    ignore_drift: Option<IgnoreDrift>,
    /// What has changed outside since the last apply, in fields that no attribute shows. Null when nothing has.
    #[attribute(computed)]
    pub drift: Option<Vec<Drift>>,
}

#[derive(Clone, Attributes)]
pub struct IgnoreDrift {
    /// Fields as `drift` spells them, each with all that it holds. Apply keeps whatever value they have.
    #[attribute(non_empty)]
    fields: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Attributes)]
pub struct Drift {
    /// The object, such as `inference detect`.
    object: String,
    /// The field, in the vendor's spelling. Null when it is the whole object.
    field: Option<String>,
    /// What happened, such as `was added`. It never has the field's value.
    change: String,
}

/// The stored baseline. State from before baselines, and a new import, have none until their first refresh.
pub fn baseline(cx: &Context) -> Option<Value> {
    private::get(BASELINE, cx)
}

/// Makes these fields the baseline.
pub fn save_baseline(live: &Unmodelled, cx: &Context) -> Result<()> {
    private::set(BASELINE, live.to_baseline(), cx)
}

impl Tracking {
    /// Plans an update if there is drift.
    pub fn plan<R: Attributes>(plan: &mut Plan<R>) {
        plan.set(Self::DRIFT, &None);
    }

    /// For a refresh that cannot read the fields.
    pub fn clear(&mut self) {
        self.drift = None;
    }

    /// Lists what differs from the baseline.
    pub fn refresh(&mut self, live: Unmodelled, cx: &Context) -> Result<()> {
        self.clear();
        let Some(baseline) = baseline(cx) else { return save_baseline(&live, cx) };
        let live = live.skipping(self.ignored());
        for change in live.changes_since(&baseline) {
            let note = match change.remedy {
                Remedy::Undo => "",
                Remedy::Accept => ", which apply accepts",
                Remedy::None => ", which apply cannot undo",
            };
            let event = format!("{}{note}", change.event);
            self.push(&live.object, Some(change.field), event);
        }
        Ok(())
    }

    /// Adds something about the whole object that only an update can put right.
    pub fn report(&mut self, object: &str, change: String) {
        self.push(object, None, change);
    }

    /// Whether `drift` lists this field.
    pub fn lists(&self, field: &str) -> bool {
        self.drift.iter().flatten().any(|entry| entry.field.as_deref() == Some(field))
    }

    /// Begins an update from `prior`. `live` leaves out what either of the two declares.
    pub fn repair(&self, prior: &Self, live: Unmodelled, cx: &Context) -> Repair {
        let baseline = baseline(cx).unwrap_or_else(|| live.to_baseline());
        let live = live.skipping(self.ignored());
        let changes = live.changes_since(&baseline).into_iter();
        let (planned, later): (Vec<_>, _) = changes.partition(|it| prior.lists(&it.field));
        let mut restored = live.json;
        planned.iter().filter(|it| it.remedy == Remedy::Undo).for_each(|it| it.undo(&mut restored));
        Repair { restored, baseline, planned, later }
    }

    fn ignored(&self) -> impl Iterator<Item = String> {
        self.ignore_drift.iter().flat_map(|it| it.fields.iter().cloned())
    }

    fn push(&mut self, object: &str, field: Option<String>, change: String) {
        self.drift.get_or_insert_default().push(Drift { object: object.to_owned(), field, change });
    }
}

/// An update's part in undoing drift.
pub struct Repair {
    /// The live fields with the planned drift undone, for the update to send.
    pub restored: Value,
    baseline: Value,
    planned: Vec<Change>,
    /// What changed after the plan was made. It is left for the next plan to show.
    later: Vec<Change>,
}

impl Repair {
    /// Takes what the vendor stored as the baseline, but for the drift that is still there.
    pub fn finish(&self, stored: &Unmodelled, cx: &Context) -> Result<()> {
        let (mut next, left) = (stored.to_baseline(), stored.changes_since(&self.baseline));
        self.later.iter().for_each(|change| change.undo(&mut next));
        let unwanted = self.planned.iter().filter(|it| it.remedy != Remedy::Accept);
        for change in unwanted.filter(|it| left.iter().any(|left| left.overlaps(it))) {
            let (object, field) = (&stored.object, &change.field);
            if change.remedy == Remedy::Undo && change.is_addition() {
                let detail = format!(
                    "Apply removed `{field}` from the {object}, and it still has a value. That is taken \
                     to be the server's default, and is no longer drift."
                );
                cx.warn(Problem::new("The server keeps a field", detail));
                continue;
            }
            change.undo(&mut next);
            let detail = format!(
                "In the {object}, `{field}` {} outside Terraform, and apply cannot put it back. Do that \
                 by hand, or apply with `-replace`. To keep the change, set \
                 `ignore_drift = {{ fields = [{field:?}] }}`.",
                change.event
            );
            cx.warn(Problem::new("Drift remains", detail));
        }
        private::set(BASELINE, next, cx)
    }

    /// Returns to the earlier baseline, after the update was rolled back.
    pub fn revert(&self, cx: &Context) -> Result<()> {
        private::set(BASELINE, self.baseline.clone(), cx)
    }
}
