//! Creating a tier whose id an archived one still holds, as after a destroy.
//!
//! Domino documents no way to do it. Its API leaves room for two, so both are tried, and reading back decides.

use gpufleet_plugin::{Context, Problem, Result};

use super::HardwareTier;
use crate::domino::Domino;
use crate::domino::api::Tier;
use crate::http::Error;

pub async fn reuse_id(
    wanted: &HardwareTier,
    archived: Tier,
    domino: &Domino,
    cx: &Context,
) -> Result<Tier> {
    let id = &wanted.id;
    let changes = wanted.changes_to(&archived.fields);
    let revival = answer(domino.change_tier(archived, changes, cx).await)?;
    if let Some(revived) = domino.active_tier(id, cx).await? {
        let detail = format!(
            "An archived tier had the id {id:?}, so it was unarchived and given this configuration. \
             Settings that have no attribute here, such as overprovisioning, are as it had them."
        );
        cx.warn(Problem::new("An archived hardware tier was brought back", detail));
        return Ok(revived);
    }

    let creation = answer(domino.create_tier(id, wanted.to_api(), cx).await)?;
    domino.active_tier(id, cx).await?.ok_or_else(|| {
        let detail = format!(
            "Domino never deletes a tier, and this deployment does not give up the id {id:?}.\n\n\
             Asked to unarchive the tier, it {revival}\n\
             Asked to create another with that id, it {creation}\n\n\
             Choose another `id`. The `name` that users see can stay the same."
        );
        Problem::new("An archived hardware tier holds this id", detail).at(HardwareTier::ID)
    })
}

/// What Domino said, to complete "it …". A failure that says nothing about the id is passed on.
fn answer(outcome: Result<Tier, Error>) -> Result<String> {
    let Err(error) = outcome else { return Ok("agreed, but the tier stayed archived.".to_owned()) };
    match error.status() {
        Some(status @ (400 | 404 | 409 | 422 | 500)) => {
            Ok(format!("answered {status}: {}", error.message()))
        }
        _ => Err(error.into()),
    }
}
