//! Refusing to write over what is not this resource's.

use gpufleet_plugin::{Problem, Result};
use serde_json::Value;

use super::record::Part;
use super::{Composite, Live, MANAGER, Manifest, ownership};
use crate::api::{Key, MANAGED_BY};

/// Whether this provider wrote the object, for whichever stack.
pub fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_BY.0] == MANAGED_BY.1
        || ownership::has_applied(object, MANAGER)
}

/// Judges every object before the first is written. `known` are the parts that state has.
pub fn may_write<R: Composite>(
    manifests: &[Manifest],
    found: &Live,
    known: &[Part],
    import_id: &str,
) -> Result<()> {
    let is_main_borrowed = manifests.first().is_some_and(|main| main.borrower.is_some());
    for (position, Manifest { key, borrower, .. }) in manifests.iter().enumerate() {
        let part = known.iter().find(|part| part.key.is_same_object(key));
        match (found.get(key), part) {
            (None, _) if borrower.is_some() => {
                let summary = format!("{key} does not exist");
                return Err(Problem::new(summary, "Nothing was changed. Check the name."));
            }
            (Some(object), Some(part)) if !part.is(object) => return Err(in_the_way(key)),
            (Some(object), None) if borrower.is_none() => {
                // Beside a main object of its own, one of ours is left over from this very resource.
                if position == 0 || (is_main_borrowed && is_ours(object)) {
                    return Err(already_exists::<R>(key, object, import_id));
                }
                if !is_ours(object) {
                    return Err(in_the_way(key));
                }
            }
            _ => {}
        }
    }
    Ok(())
}

fn already_exists<R: Composite>(key: &Key, object: &Value, import_id: &str) -> Problem {
    let problem = Problem::already_exists(R::TYPE_NAME, key, import_id);
    if !is_ours(object) {
        return problem;
    }
    problem.note(
        "This provider made it, for another stack or in a run that was killed. \
         Import it only if no other stack has it.",
    )
}

pub fn in_the_way(key: &Key) -> Problem {
    Problem::new(
        format!("{key} already exists"),
        "This resource needs an object of that name, but someone else made this one. \
         Remove it, or choose another name.",
    )
}
