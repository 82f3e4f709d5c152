//! Refusing to write over what is not this resource's.

use gpufleet_plugin::{Problem, Result};
use serde_json::Value;

use super::objects::{Live, Objects};
use super::owner::{self, Owner, OwnerAnnotation, is_other_partys, owner_of};
use super::state::AppliedState;
use super::{Composite, Manifest};
use crate::client::{Api, Key};

/// Judges every object before the first is written.
pub fn may_write<R: Composite>(
    manifests: &Objects<Manifest>,
    found: &Live,
    state: Option<&AppliedState<R::Facts>>,
    import_id: &str,
) -> Result<()> {
    let is_missing = |it: &&Manifest| it.borrower.is_some() && found.get(&it.key).is_none();
    if let Some(Manifest { key, .. }) = manifests.iter().find(is_missing) {
        let summary = format!("{key} does not exist");
        return Err(Problem::new(summary, "Nothing was changed. Check the name."));
    }
    let applied = |key: &Key| state.and_then(|state| state.object(key));
    let unknown = |manifest: &Manifest| {
        let object = found.get(&manifest.key);
        object.filter(|object| !applied(&manifest.key).is_some_and(|applied| applied.is(object)))
    };

    let main = &manifests.main;
    let is_main_borrowed = main.borrower.is_some();
    match unknown(main) {
        Some(_) if applied(&main.key).is_some() => return Err(in_the_way(&main.key)),
        Some(object) if !is_main_borrowed => {
            let is_ours = owner_of(object) != Owner::Stranger;
            return Err(already_exists::<R>(&main.key, is_ours, import_id));
        }
        // All borrowers share a field manager, so a second one would erase the first one's fields.
        Some(object) if OwnerAnnotation::on(object, true).is_some() => {
            return Err(already_exists::<R>(&main.key, true, import_id));
        }
        _ => {}
    }

    for child in manifests.children.iter().filter(|child| child.borrower.is_none()) {
        let Some(object) = unknown(child) else { continue };
        match owner_of(object) {
            Owner::Stranger => return Err(in_the_way(&child.key)),
            _ if is_main_borrowed => return Err(already_exists::<R>(&child.key, true, import_id)),
            Owner::MainOf(_) => return Err(in_the_way(&child.key)),
            _ if is_other_partys(object, found.main(), false) || has_other_parent(object, main) => {
                return Err(in_the_way(&child.key));
            }
            // The child is named after a main object that is ours to write, so an earlier resource of that name left it.
            Owner::Provider | Owner::ChildOf(_) => {}
        }
    }
    Ok(())
}

/// Two resources can arrive at one name: the function `a` with a volume `b-c`, and `a-b` with a volume `c`.
fn has_other_parent(object: &Value, main: &Manifest) -> bool {
    owner::references(object, &main.key).0.iter().any(|parent| parent["name"] != *main.key.name)
}

/// Refuses a kept child that another resource still has.
pub async fn may_take_up(manifests: &Objects<Manifest>, found: &Live, api: Api<'_>) -> Result<()> {
    for Manifest { key, .. } in &manifests.children {
        let annotation = found.get(key).and_then(|object| OwnerAnnotation::on(object, false));
        let Some(OwnerAnnotation { owner, main: Some(holder), .. }) = annotation else { continue };
        if holder.is_same_object(&manifests.main.key) {
            continue;
        }
        let theirs = api.get(&holder).await?.and_then(|it| OwnerAnnotation::on(&it, false));
        if theirs.is_some_and(|theirs| theirs.owner == owner && theirs.lists(key)) {
            let detail = format!("{holder} uses it. Nothing was changed. Choose another name.");
            return Err(Problem::new(format!("{key} already exists"), detail));
        }
    }
    Ok(())
}

fn already_exists<R: Composite>(key: &Key, is_ours: bool, import_id: &str) -> Problem {
    let problem = Problem::already_exists(R::TYPE_NAME, key, import_id);
    if !is_ours {
        return problem;
    }
    problem.note(
        "This provider wrote it, for another stack or in a run that was killed. \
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
