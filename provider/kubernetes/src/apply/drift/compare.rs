//! How one live object differs from what the server stored at our last write. Pure.

use serde_json::Value;

use super::baseline::{Baseline, Undeclared};
use super::entry::Drift;
use super::harmless::{self, Field};
use super::ignore::IgnoreDrift;
use crate::apply::fields::{self, FieldPath};
use crate::apply::manifest::Manifest;
use crate::apply::objects::Live;
use crate::apply::owner::OwnerAnnotation;
use crate::apply::state::AppliedObject;
use crate::apply::{addressed, concealing, managed_fields, merging, schema};

const LEFT_OVER: &str = "was left by an earlier apply";

/// What is expected of one object.
#[derive(Clone, Copy)]
pub struct Expected<'a> {
    pub applied: &'a AppliedObject,
    /// The object as the resource's attributes describe it, which says what is not to be watched.
    pub manifest: Option<&'a Manifest>,
}

#[derive(Clone, Debug)]
pub struct Difference {
    pub path: FieldPath,
    pub change: Change,
    /// Whether the difference is in a field that we declared, which any apply puts back.
    pub is_declared: bool,
}

#[derive(Clone, Debug)]
pub enum Change {
    Added,
    /// The field had this value, and now has another or none.
    From(Value),
    /// A change with no value to put back, such as a reordering, as `drift` words it.
    Other(&'static str),
}

impl Difference {
    pub fn undo(&self, object: &mut Value) {
        match &self.change {
            Change::Added => self.path.remove(object),
            Change::From(former) => self.path.set(object, former.clone()),
            Change::Other(_) => {}
        }
    }
}

impl Expected<'_> {
    pub fn differences(self, object: &Value) -> Vec<Difference> {
        let mut found = self.in_declared(object);
        if let Some(baseline) = &self.applied.baseline {
            found.extend(self.in_baseline(baseline, object));
            found.extend(self.additions(baseline, object, &Value::Null));
        }
        found.dedup_by(|next, first| next.path == first.path);
        found
    }

    fn in_declared(self, object: &Value) -> Vec<Difference> {
        let AppliedObject { key, applied, opaque, .. } = self.applied;
        let is_changed = |path: &FieldPath, value: &Value| {
            !fields::holds(object, path, value)
                && !self.manifest.is_some_and(|it| it.has_alternative_at(path, object))
                && !self.is_given_up(path, object)
                && !harmless::is_growth(key, path, value, object)
        };
        let changed = fields::leaves_where(applied, is_changed).into_iter();
        let changed = changed.map(|(path, _)| changed_from(applied, path, object));

        let is_lost = |path: &&FieldPath| {
            !managed_fields::has_applied_field(object, self.applied.manager(), path)
        };
        let lost = opaque.iter().filter(is_lost).map(|path| {
            let words = if path.get(object).is_some() { "was changed" } else { "was removed" };
            (path.clone(), Change::Other(words))
        });
        let reordered = merging::order_changes(applied, object).into_iter();
        let reordered = reordered.map(|(path, words)| (path, Change::Other(words)));
        let all = changed.chain(lost).chain(reordered);
        all.map(|(path, change)| Difference { path, change, is_declared: true }).collect()
    }

    fn in_baseline(self, baseline: &Baseline, object: &Value) -> Vec<Difference> {
        let key = &self.applied.key;
        let is_changed = |path: &FieldPath, former: &Value| {
            let may_replace =
                |value| Field { key, object, path, value }.may_replace_another_value();
            !fields::holds(object, path, former)
                && self.is_in_scope(path)
                && !path.get(object).is_some_and(may_replace)
        };
        let former = baseline.fields();
        let changed = fields::leaves_where(&former, is_changed).into_iter();
        let changed = changed.map(|(path, _)| changed_from(&former, path, object));
        // The loss of a declared container says all about its defaults.
        let changed = changed.filter(|(path, _)| path.get(&self.applied.applied).is_none());
        let leftovers = baseline.leftovers.iter().filter(|path| path.get(object).is_some());
        let leftovers = leftovers.map(|path| (path.clone(), Change::Other(LEFT_OVER)));
        let all = changed.chain(leftovers);
        all.map(|(path, change)| Difference { path, change, is_declared: false }).collect()
    }

    /// What is neither declared, nor in the baseline, nor in `adopted`. A new container is one addition.
    pub(super) fn additions(
        self,
        baseline: &Baseline,
        object: &Value,
        adopted: &Value,
    ) -> Vec<Difference> {
        let key = &self.applied.key;
        let is_known = |path: &FieldPath| {
            path.get(&self.applied.applied).is_some()
                || baseline.has(path)
                || path.get(adopted).is_some()
        };
        let is_added = |path: &FieldPath, value: &Value| {
            is_set(value)
                && !is_known(path)
                && self.is_in_scope(path)
                && !Field { key, object, path, value }.is_harmless()
        };
        let leaves = fields::leaves_where(object, is_added).into_iter();
        let mut units: Vec<_> = leaves.map(|(path, _)| path.removal_beside(is_known)).collect();
        units.dedup();
        let added = |path| Difference { path, change: Change::Added, is_declared: false };
        units.into_iter().map(added).collect()
    }

    /// The fields of an object that belong in its baseline.
    pub(super) fn undeclared(self, object: &Value) -> Undeclared {
        let key = &self.applied.key;
        let counts = |path: &FieldPath, value: &Value| {
            is_set(value)
                && path.get(&self.applied.applied).is_none()
                && self.is_in_scope(path)
                && !Field { key, object, path, value }.never_counts()
        };
        let storable = |(path, value): (FieldPath, &Value)| {
            let value = if self.is_opaque_data(&path) {
                concealing::withheld()
            } else {
                concealing::concealed(&path, value)
            };
            (path, value)
        };
        fields::leaves_where(object, counts).into_iter().map(storable).collect()
    }

    /// The baseline of an object that has none that fits. What the last refresh `reported` stays drift.
    pub(super) fn first_baseline(self, object: &Value, reported: &[Drift]) -> Option<Baseline> {
        let old = self.applied.baseline.as_ref();
        if old.is_some_and(|baseline| baseline.is_in_version_of(object)) {
            return None;
        }
        let mut fields = self.undeclared(object);
        fields.retain(|(path, _)| !reported.iter().any(|it| self.is_about(it, path)));
        // On an object that we have applied, a field with no manager came from the server or its admission.
        let is_admitted = |path: &FieldPath| {
            managed_fields::has_applied(object, self.applied.manager())
                && managed_fields::writers(object, &path.removal(&self.applied.applied)).is_empty()
                && self.manifest.is_none_or(|manifest| path.get(&manifest.body).is_none())
        };
        let mut baseline = Baseline::first(object, fields, is_admitted);
        baseline.sent = old.map(|old| old.sent.clone()).unwrap_or_default();
        Some(baseline)
    }

    /// The baseline of a predecessor's object: what the server and its admission added, and nothing of others'.
    pub(in crate::apply) fn admitted_baseline(self, object: &Value) -> Option<Baseline> {
        let mut baseline = self.first_baseline(object, &[])?;
        baseline.found = Value::Null;
        Some(baseline)
    }

    /// The fields that we have applied to the object, and that the resource does not declare.
    pub(super) fn leftovers(self, object: &Value) -> Vec<FieldPath> {
        let Some(manifest) = self.manifest else { return Vec::new() };
        // Each write adds these to the manifest.
        let bookkeeping =
            [OwnerAnnotation::path(false), FieldPath::new(&["metadata", "ownerReferences"])];
        let is_left_over = |path: &FieldPath, _: &Value| {
            path.get(&manifest.body).is_none()
                && self.is_in_scope(path)
                && !self.is_opaque_data(path)
                && !bookkeeping.iter().any(|field| path.starts_with(field))
                && managed_fields::has_applied_field(object, self.applied.manager(), path)
        };
        let leaves = fields::leaves_where(object, is_left_over).into_iter();
        let mut units: Vec<_> = leaves.map(|(path, _)| path.removal(&manifest.body)).collect();
        units.dedup();
        units
    }

    /// Whether an entry is about this field of the object, or about something that holds the field.
    pub(super) fn is_about(self, entry: &Drift, path: &FieldPath) -> bool {
        let mut holders = std::iter::once(path.clone()).chain(path.ancestors());
        entry.object == self.applied.key.to_string()
            && holders.any(|holder| entry.field == Some(holder.to_string()))
    }

    /// The entry for a difference, without any value. Of several writers it names one that is not ignored.
    pub fn entry(self, difference: &Difference, object: &Value, ignore: &IgnoreDrift) -> Drift {
        let Difference { path, change, .. } = difference;
        let writers = managed_fields::other_writers(object, path, self.applied.manager());
        let manager = writers.iter().find(|it| !ignore.has_manager(it)).or(writers.first());
        let change = match change {
            Change::Added => "was added",
            Change::From(_) if path.get(object).is_some() => "was changed",
            Change::From(_) => "was removed",
            Change::Other(words) => words,
        };
        Drift {
            field: Some(path.to_string()),
            manager: manager.map(ToString::to_string),
            ..Drift::of(&self.applied.key, change)
        }
    }

    /// Whether a field is gone, and the attributes no longer declare it either, so that no apply would put it back.
    fn is_given_up(self, path: &FieldPath, object: &Value) -> bool {
        path.get(object).is_none() && self.manifest.is_some_and(|it| path.get(&it.body).is_none())
    }

    /// Whether this undeclared field can be drift at all.
    pub(super) fn is_in_scope(self, path: &FieldPath) -> bool {
        let is_released = self.manifest.is_some_and(|it| it.released.contains(path));
        let is_own_data = self.is_opaque_data(path)
            && (self.applied.opaque.contains(path)
                || self.manifest.is_some_and(|it| path.get(&it.body).is_some()));
        let is_owners = self.applied.borrower.is_some()
            && !harmless::counts_when_borrowed(path, &self.applied.applied);
        !(is_released || is_own_data || is_owners)
    }

    fn is_opaque_data(self, path: &FieldPath) -> bool {
        self.applied.is_opaque() && path.is_under_any(&schema::DATA)
    }
}

/// A controller that writes a whole object back may spell out what is empty.
fn is_set(value: &Value) -> bool {
    !value.is_null() && !value.as_array().is_some_and(Vec::is_empty)
}

/// A structure that was removed whole, such as a probe, is one change: its attribute needs all of it back.
fn changed_from(former: &Value, path: FieldPath, object: &Value) -> (FieldPath, Change) {
    let path = if path.get(object).is_some() { path } else { path.removal(object) };
    let former = path.get(former).cloned().unwrap_or_default();
    (path, Change::From(former))
}

/// The objects as attributes are to read them: without what admission did to our writes, and without what is
/// ignored.
pub fn as_declared(expectations: &[Expected<'_>], live: &Live, ignore: &IgnoreDrift) -> Live {
    let mut view = live.clone();
    for expected in expectations.iter().filter(|expected| !expected.applied.obsolete) {
        let AppliedObject { key, applied, baseline, .. } = expected.applied;
        let Some(found) = live.get(key) else {
            if ignore.covers(&Drift::of(key, "")) {
                view.put(key, addressed(key, applied));
            }
            continue;
        };
        let Some(object) = view.get_mut(key) else { continue };
        if !ignore.is_empty() {
            let is_ignored = |it: &&Difference| ignore.covers(&expected.entry(it, found, ignore));
            expected.differences(found).iter().filter(is_ignored).for_each(|it| it.undo(object));
        }
        baseline.iter().for_each(|baseline| baseline.hide_admission(applied, object));
    }
    view
}
