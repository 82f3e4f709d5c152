//! Telling drift from unapplied changes, attribute by attribute.
//!
//! An attribute has three values: stored by the last run, live, and declared. Where live is not declared,
//! it has drifted if live is not stored, and has an unapplied change if declared is not stored: both can hold.
//! But `apply -refresh-only` stores drifted values. The provider's `drift` list outlives that, and then decides.

use serde_json::{Value, json};

use super::entries::{self, described, entry_at};
use crate::drift::diff::{Path, differences, same};
use crate::drift::finding::{Action, Difference, Shown};
use crate::drift::instance::Instance;

/// The provider's own attributes that describe a resource, and that nobody declares.
const DESCRIPTIVE: [&str; 4] = ["accepted_drift", "cluster_uid", "drift", "status"];

#[derive(Default)]
pub struct Comparison {
    pub drift: Vec<Difference>,
    pub unapplied: Vec<Difference>,
}

impl Comparison {
    /// For a resource that is to be updated or replaced.
    pub fn with_plan(it: &Instance<'_>) -> Self {
        let (mut found, mut computed) = (Self::default(), Vec::new());
        for path in paths(it, &it.live, it.declared(), it.unknown()) {
            let is_unknown = path.is_flagged(it.unknown());
            let declared =
                || if is_unknown { Shown::Unknown } else { it.show(it.declared(), &path) };
            let unapplied = || at(it, &path, Some(declared()));
            let drift = || drift_at(it, &path, Some(declared()));

            if entries::is_newly_accepted(it, &path) {
                found.unapplied.extend(was_redeclared(it, &path).then(unapplied));
            } else if is_unknown && entry_at(entries::undone(it), &path).is_some() {
                found.drift.push(drift());
            } else if is_unknown && !is_configured(it, &path) {
                computed.push(unapplied());
            } else if !is_unknown && has_drifted(it, &path) {
                found.drift.push(drift());
                if was_redeclared(it, &path) {
                    found.unapplied.push(unapplied());
                }
            } else if is_unknown || !is_reset_by_replacement(it, &path) {
                found.unapplied.push(unapplied());
            }
        }
        let unshown = entries::undone(it).filter(|entry| entry["attribute"].is_null());
        found.drift.extend(unshown.map(|entry| described(it, entry)));
        // Any update computes values anew, so they are news only when nothing else explains it.
        if found.drift.is_empty()
            && found.unapplied.is_empty()
            && it.action() == Some(Action::Update)
        {
            found.unapplied = computed;
        }
        found
    }

    /// For a resource with no planned values, where the stored ones stand for what was declared.
    pub fn with_stored(it: &Instance<'_>) -> Self {
        let mut paths = paths(it, it.stored(), &it.live, &Value::Null);
        paths.retain(|path| has_drifted(it, path));
        let mut drift: Vec<_> = paths
            .iter()
            .map(|path| {
                drift_at(it, path, is_as_applied(it, path).then(|| it.show(it.stored(), path)))
            })
            .collect();
        for entry in entries::undone(it) {
            let attribute = entry["attribute"].as_str();
            if !attribute.is_some_and(|attribute| paths.iter().any(|it| it.overlaps(attribute))) {
                drift.push(described(it, entry));
            }
        }
        Self { drift, unapplied: Vec::new() }
    }

    /// For a resource that was deleted outside. Another provider's create fills in defaults in its own way,
    /// so only ours can be compared with what was stored.
    pub fn of_deleted(it: &Instance<'_>) -> Self {
        if !it.is_ours() || it.action() != Some(Action::Create) {
            return Self::default();
        }
        let paths = paths(it, it.stored(), it.declared(), it.unknown());
        let changed =
            paths.iter().filter(|path| !path.is_flagged(it.unknown()) && was_redeclared(it, path));
        let unapplied = changed.map(|path| at(it, path, Some(it.show(it.declared(), path))));
        Self { drift: Vec::new(), unapplied: unapplied.collect() }
    }
}

fn paths<'a>(
    it: &Instance<'_>,
    left: &'a Value,
    right: &'a Value,
    unknown: &'a Value,
) -> Vec<Path<'a>> {
    let mut paths = differences(left, right, unknown, &it.marks);
    paths.retain(|path| !(it.is_ours() && DESCRIPTIVE.contains(&path.attribute())));
    paths.retain(|path| !it.computed.cover_all_of(path));
    paths
}

fn has_drifted(it: &Instance<'_>, path: &Path<'_>) -> bool {
    if is_as_applied(it, path) {
        !same(path.get(it.stored()), path.get(&it.live))
    } else {
        entry_at(entries::undone(it), path).is_some()
    }
}

fn was_redeclared(it: &Instance<'_>, path: &Path<'_>) -> bool {
    is_as_applied(it, path) && !same(path.get(it.stored()), path.get(it.declared()))
}

/// Whether the stored value is the one that was last applied, and not drift that a refresh has stored.
fn is_as_applied(it: &Instance<'_>, path: &Path<'_>) -> bool {
    entry_at(entries::stored(it), path).is_none()
}

/// Whether a value that is not known yet comes from the configuration. The JSON has no schema, so within a
/// nested attribute that is certain only for the Kubernetes resources, which compute nothing there.
fn is_configured(it: &Instance<'_>, path: &Path<'_>) -> bool {
    it.configures(path.attribute()) && (it.is_kubernetes() || path.0.len() == 1)
}

/// Many providers store a zero for what was left out, and plan a null for it in a new object.
fn is_reset_by_replacement(it: &Instance<'_>, path: &Path<'_>) -> bool {
    it.action() == Some(Action::Replace)
        && !it.is_ours()
        && path.get(it.declared()).is_null()
        && [json!(""), json!(0), json!(false)].contains(path.get(&it.live))
}

fn at(it: &Instance<'_>, path: &Path<'_>, declared: Option<Shown>) -> Difference {
    let (attribute, live) = (Some(path.to_string()), Some(it.show(&it.live, path)));
    Difference { attribute, live, declared, ..Difference::default() }
}

fn drift_at(it: &Instance<'_>, path: &Path<'_>, declared: Option<Shown>) -> Difference {
    let Difference { object, field, change, manager, .. } =
        entry_at(entries::undone(it), path).map(|entry| described(it, entry)).unwrap_or_default();
    Difference { object, field, change, manager, ..at(it, path, declared) }
}
