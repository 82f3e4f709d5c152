//! A refresh's findings: what changed outside, at which attribute, and by whose hand.

use gpufleet_plugin::differences;
use serde_json::Value;

use super::compare::{Change, Difference, Expected, as_declared};
use super::entry::Drift;
use super::ignore::IgnoreDrift;
use super::intruders::Intruder;
use crate::apply::fields::{self, FieldPath};
use crate::apply::manifest::Manifest;
use crate::apply::objects::{Live, Objects};
use crate::apply::state::{AppliedObject, AppliedState};
use crate::apply::{Composite, addressed, concealing, managed_fields, observed, rendered};
use crate::client::{Json, Key};

const PREDATES: &str = "was added before there was a baseline";

/// The resource as it is now, with its drift. The second value tells whether any baseline changed.
pub fn refresh<R: Composite>(
    prior: &R,
    state: &mut AppliedState<R::Facts>,
    live: &Live,
    ignore: &IgnoreDrift,
) -> (R, bool) {
    let manifests = rendered(prior, &state.facts).ok();
    let has_new_baseline = renew_baselines(prior, state, manifests.as_ref(), live);
    let state = &*state;
    let expectations: Vec<_> =
        state.objects.iter().map(|it| expectation(it, manifests.as_ref())).collect();
    let read =
        |live: &Live| observed(prior, &state.facts, &as_declared(&expectations, live, ignore));
    let mut current = read(live);

    // The attribute for a change is the one that reads differently once the change is undone.
    let attribute_after = |key: &Key, undone: Value| {
        let mut live = live.clone();
        live.put(key, undone);
        differences(&current, &read(&live)).first().map(ToString::to_string)
    };
    let found = expectations.iter().flat_map(|it| of_object(*it, live, ignore, &attribute_after));
    let found: Vec<_> = found.collect();
    let predating = expectations.iter().filter(|_| state.predates_baselines);
    let predating: Vec<_> = predating.flat_map(|it| predating_entries(it.applied, live)).collect();

    let common = current.common_mut();
    common.drift = Some(of_last_write(state, live)).filter(|it| !it.is_empty());
    common.accepted_drift = Some(predating).filter(|it| !it.is_empty());
    common.add_drift(found, ignore);
    (current, has_new_baseline)
}

/// Adds the intruders to the resource's drift, less those that were there when its baseline was first taken.
/// Returns whether this refresh took that first baseline.
pub fn tolerate_or_report<R: Composite>(
    current: &mut R,
    state: &mut AppliedState<R::Facts>,
    intruders: &[Intruder],
    reported: &[Drift],
    ignore: &IgnoreDrift,
) -> bool {
    let is_first = state.tolerated.is_none();
    let tolerated = state.tolerated.get_or_insert_with(|| {
        let unreported = intruders.iter().filter(|it| !reported.contains(&it.entry()));
        unreported.map(Intruder::fingerprint).collect()
    });
    let common = current.common_mut();
    for intruder in intruders {
        let entry = intruder.entry();
        if !tolerated.contains(&intruder.fingerprint()) {
            // The intruder has the name of an object of ours, whose loss would otherwise be a second entry.
            let is_loss = |it: &Drift| it.object == entry.object && it.field.is_none();
            common.drift.iter_mut().for_each(|all| all.retain(|it| !is_loss(it)));
            common.drift.take_if(|all| all.is_empty());
            common.add_drift([entry], ignore);
        } else if state.predates_baselines {
            let entry = Drift { change: PREDATES.to_owned(), ..entry };
            common.accepted_drift.get_or_insert_default().push(entry);
        }
    }
    is_first
}

fn expectation<'a>(
    applied: &'a AppliedObject,
    manifests: Option<&'a Objects<Manifest>>,
) -> Expected<'a> {
    let mut manifests = manifests.into_iter().flat_map(Objects::iter);
    Expected { applied, manifest: manifests.find(|it| it.key.is_same_object(&applied.key)) }
}

/// Returns whether any baseline changed.
fn renew_baselines<R: Composite>(
    prior: &R,
    state: &mut AppliedState<R::Facts>,
    manifests: Option<&Objects<Manifest>>,
    live: &Live,
) -> bool {
    let mut has_changed = false;
    let main = state.objects.main.key.clone();
    for applied in state.objects.iter_mut().filter(|it| !it.obsolete) {
        let Some(object) = live.get(&applied.key) else { continue };
        let reported = prior.common().drift.as_deref().unwrap_or_default();
        let expected = expectation(applied, manifests);
        if let Some(mut first) = expected.first_baseline(object, reported) {
            // An import reads shared attributes, such as `labels`, from the main object, which a child may lag behind.
            let is_imported = applied.baseline.is_none() && !state.predates_baselines;
            if is_imported && applied.key != main {
                first.set_leftovers(expected.leftovers(object));
            }
            (applied.baseline, has_changed) = (Some(first), true);
        }
        // No configuration asked for additions that predate the baseline, so apply must not restore one that is removed.
        for unit in predating_units(applied).iter().filter(|_| state.predates_baselines) {
            if let Some(baseline) = applied.baseline.as_mut().filter(|_| unit.get(object).is_none())
            {
                baseline.forget(unit);
                has_changed = true;
            }
        }
    }
    has_changed
}

fn predating_units(applied: &AppliedObject) -> Vec<FieldPath> {
    let leaves = applied.baseline.iter().flat_map(|baseline| fields::leaves(&baseline.found));
    let mut units: Vec<_> = leaves.map(|(path, _)| path.removal(&applied.applied)).collect();
    units.dedup();
    units
}

fn predating_entries(applied: &AppliedObject, live: &Live) -> Vec<Drift> {
    let Some(object) = live.get(&applied.key).filter(|_| !applied.obsolete) else {
        return Vec::new();
    };
    let entry = |unit: &FieldPath| {
        let manager = managed_fields::last_writer(object, unit, applied.manager())?;
        let field = Some(unit.to_string());
        Some(Drift { field, manager: Some(manager), ..Drift::of(&applied.key, PREDATES) })
    };
    predating_units(applied).iter().filter_map(entry).collect()
}

/// What no `ignore_drift` covers, since only an apply can clear it up.
fn of_last_write<F>(state: &AppliedState<F>, live: &Live) -> Vec<Drift> {
    let main = &state.objects.main.key;
    let mut found = Vec::from_iter(state.unfinished.then(|| Drift::unfinished(main)));
    if state.unrecorded_write(live.main()).is_some() {
        let change = "was written by an apply that this state does not know: one that was killed, \
                      or another stack's";
        found.push(Drift::of(main, change));
    }
    found
}

fn of_object(
    expected: Expected<'_>,
    live: &Live,
    ignore: &IgnoreDrift,
    attribute_after: &dyn Fn(&Key, Value) -> Option<String>,
) -> Vec<Drift> {
    let (applied, key) = (expected.applied, &expected.applied.key);
    let entry = |difference: &Difference, object: &Value| {
        let entry = expected.entry(difference, object, ignore);
        if ignore.covers(&entry) {
            return entry;
        }
        let mut undone = object.clone();
        difference.undo(&mut undone);
        let attribute = attribute_after(key, undone);
        let quoted = quoted(difference, object).filter(|_| attribute.is_none());
        Drift { attribute, change: quoted.unwrap_or(entry.change), ..entry }
    };
    match live.get(key) {
        Some(object) if applied.obsolete && applied.is_for_pods(object) => Vec::new(),
        Some(_) if applied.obsolete => vec![Drift::of(key, "has yet to be removed")],
        Some(object) if object.is_terminating() => vec![Drift::of(key, "is being deleted")],
        Some(object) => expected.differences(object).iter().map(|it| entry(it, object)).collect(),
        None if applied.obsolete => Vec::new(),
        None => {
            let attribute = attribute_after(key, addressed(key, &applied.applied));
            vec![Drift { attribute, ..Drift::of(key, "was deleted") }]
        }
    }
}

/// The change with both values. Users may pass sensitive values into free text, and a computed copy would not be
/// marked so.
fn quoted(Difference { path, change, .. }: &Difference, object: &Value) -> Option<String> {
    let (Change::From(former), Some(now)) = (change, path.get(object)) else { return None };
    let is_plain =
        |value: &Value| !concealing::may_be_secret(path, value) && !concealing::is_concealed(value);
    (is_plain(former) && is_plain(now)).then(|| format!("was changed from {former} to {now}"))
}
