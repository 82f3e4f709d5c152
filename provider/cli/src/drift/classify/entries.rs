//! The provider's own lists, `drift` and `accepted_drift`.
//!
//! A refresh sorts changes into them by the `ignore_drift` of the last apply. The planned `accepted_drift` follows
//! the configuration's, and so decides.

use serde_json::Value;

use crate::drift::diff::Path;
use crate::drift::finding::Difference;
use crate::drift::instance::Instance;
use crate::drift::secrets::MASK;

const DRIFT: &str = "drift";
const ACCEPTED: &str = "accepted_drift";

fn list<'a>(it: &Instance<'_>, side: &'a Value, name: &str) -> &'a [Value] {
    side[name].as_array().filter(|_| it.is_ours()).map_or(&[], Vec::as_slice)
}

fn staying<'a>(it: &'a Instance<'_>) -> &'a [Value] {
    let is_planned = it.declared().get(ACCEPTED).is_some();
    list(it, if is_planned { it.declared() } else { &it.live }, ACCEPTED)
}

/// The drift that the state had before the refresh.
pub fn stored<'a>(it: &'a Instance<'_>) -> impl Iterator<Item = &'a Value> {
    list(it, it.stored(), DRIFT).iter()
}

/// The changes that apply would undo.
pub fn undone<'a>(it: &'a Instance<'_>) -> impl Iterator<Item = &'a Value> {
    let (all, staying) =
        (list(it, &it.live, DRIFT).iter().chain(list(it, &it.live, ACCEPTED)), staying(it));
    all.filter(move |entry| !staying.contains(entry))
}

/// The changes that apply would keep.
pub fn accepted(it: &Instance<'_>) -> Vec<Difference> {
    staying(it).iter().map(|entry| Difference { attribute: None, ..described(it, entry) }).collect()
}

/// Whether an attribute shows drift that the configuration has just come to ignore.
pub fn is_newly_accepted(it: &Instance<'_>, path: &Path<'_>) -> bool {
    entry_at(staying(it).iter(), path).is_some() && entry_at(undone(it), path).is_none()
}

/// The entry for an attribute, preferring one that names a manager.
pub fn entry_at<'a>(
    entries: impl Iterator<Item = &'a Value>,
    path: &Path<'_>,
) -> Option<&'a Value> {
    entries
        .filter(|entry| entry["attribute"].as_str().is_some_and(|it| path.overlaps(it)))
        .min_by_key(|entry| entry["manager"].is_null())
}

/// An entry of `drift`, without the key that it would give away of a sensitive map.
pub fn described(it: &Instance<'_>, entry: &Value) -> Difference {
    let attribute = entry["attribute"].as_str();
    let hidden = attribute.and_then(|attribute| it.marks.hiding(attribute));
    Difference {
        field: match hidden {
            Some(_) => entry["field"].is_string().then(|| MASK.to_owned()),
            None => it.quote(&entry["field"]),
        },
        attribute: hidden.map(|path| path.to_string()).or(attribute.map(str::to_owned)),
        object: it.quote(&entry["object"]),
        change: it.quote(&entry["change"]),
        manager: it.quote(&entry["manager"]),
        ..Difference::default()
    }
}
