//! What the resources share: each is a few Kubernetes objects, written by server-side apply.
//!
//! A resource implements [`Composite`], which is mostly two pure functions: from its attributes to
//! [`Manifest`]s, and from the [`Live`] objects back. The functions here make create, read, update, delete
//! and import of those, with the guards, the drift report and the partial state.

mod common;
mod composite;
mod concealing;
mod delete;
mod drift;
mod enrolment;
mod fields;
mod guard;
mod managed_fields;
mod manifest;
mod merging;
mod objects;
mod owner;
mod read;
mod rebuild;
mod requests;
mod schema;
mod server_defaults;
mod state;
#[cfg(test)]
mod tests;
mod write;
mod write_plan;

pub use common::{Common, DeletionPolicy, adoptable, declared, is_adoptable, not_reserved};
pub use composite::Composite;
use composite::{observed, rendered};
pub use delete::{delete, delete_all_but_main};
pub use drift::{Drift, IgnoreDrift, Intruder};
pub use enrolment::enrolment_key;
pub use fields::{FieldPath, holds, leaves};
use gpufleet_plugin::{Plan, Problem, Result};
pub use managed_fields::{has_applied, has_applied_field};
pub use manifest::{MANAGER, Manifest, addressed, prune};
pub use objects::Live;
pub use owner::{Owner, is_from_a_create, is_other_partys, owner_of};
pub use read::{has_remains, read};
pub use rebuild::{adopt, recorded_facts};
use serde_json::Value;
pub use server_defaults::is_default;
pub use write::{Reversible, create, update, update_or_undo};

use crate::client::{Api, Key};

/// Plans an update for drift that no attribute shows. Call it once nothing else in the plan hook can plan one.
///
/// Drift at an attribute is left to that attribute, so that `ignore_changes` works.
pub fn plan<R: Composite>(plan: &mut Plan<R>) {
    let Some(prior) = plan.prior().map(|prior| prior.common().clone()) else {
        return plan.set(Common::ACCEPTED_DRIFT, &None);
    };
    match plan.known(Common::IGNORE_DRIFT) {
        Some(ignore) => plan.set(Common::ACCEPTED_DRIFT, &prior.accepted_under(ignore.as_ref())),
        None => plan.set_unknown(Common::ACCEPTED_DRIFT),
    }
    let is_unshown = prior.drift.iter().flatten().any(|drift| drift.attribute.is_none());
    // An update for unknown values can come to nothing at apply, and would then keep the prior drift.
    if is_unshown || plan.is_sure_change() || prior.drift.is_none() {
        plan.set(Common::DRIFT, &None);
    }
}

/// Splits an import id into the `N` names that `format` shows, such as `"PROJECT/NAME"`.
pub fn import_id<'a, const N: usize>(id: &'a str, format: &str) -> Result<[&'a str; N]> {
    let names = gpufleet_plugin::split_import_id(id, format)?;
    let invalid = |reason| {
        Problem::new("Invalid import id", format!("Expected {format}, but got {id:?}. {reason}"))
    };
    names
        .iter()
        .try_for_each(|name| gpufleet_rules::names::dns_subdomain(name))
        .map_err(invalid)?;
    Ok(names)
}

/// The main object of an import or a data source, or an error that it does not exist.
pub async fn existing(key: &Key, api: Api<'_>) -> Result<Value> {
    let missing =
        || Problem::new("No such object", format!("{key} does not exist in this cluster."));
    api.lookup(key).await?.ok_or_else(missing)
}
