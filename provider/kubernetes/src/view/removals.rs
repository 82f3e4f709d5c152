//! The resources that this plan destroys, so that their objects do not pass for obstacles to another's destroy.

use std::collections::BTreeSet;
use std::time::Duration;

use gpufleet_plugin::{Context, Result};
use serde_json::Value;
use tokio::time::Instant;

use super::Planned;
use crate::apply::{self, Common, DeletionPolicy, Owner};
use crate::client::Json;

/// Resources that have left the configuration are planned in any order, so one waits this long to hear of another.
const PLANNING_LAG: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Removals {
    /// The `owner_mark` of each resource that goes.
    owners: BTreeSet<String>,
    /// The names of the queues that lose a function or a child.
    vacated: BTreeSet<String>,
}

/// Notes that this plan destroys a resource, which runs on `queue` or is its child.
pub fn note(resource: &Common, queue: Option<&str>, cx: &Context) {
    if resource.deletion_policy == DeletionPolicy::Delete {
        Planned::of(cx).with_removals(|removals| {
            removals.owners.extend(resource.owner_mark.clone());
            removals.vacated.extend(queue.map(str::to_owned));
        });
    }
}

/// Whether the object is of a resource that this plan is known to destroy. The mark of one that was imported is
/// its main object's UID.
pub fn includes(object: &Value, cx: &Context) -> bool {
    let mark = owner_mark_on(object).unwrap_or_else(|| object.uid().to_owned());
    Planned::of(cx).with_removals(|removals| removals.owners.contains(&mark))
}

/// The `owner_mark` of the resource that wrote the object.
pub fn owner_mark_on(object: &Value) -> Option<String> {
    match apply::owner_of(object) {
        Owner::MainOf(mark) | Owner::ChildOf(mark) => Some(mark),
        Owner::Stranger | Owner::Provider => None,
    }
}

/// Gives the resources that wrote these objects a moment to be planned, so that [`includes`] knows of them.
pub async fn await_owners(objects: &[&Value], cx: &Context) -> Result<()> {
    let is_settled = |it: &&Value| owner_mark_on(it).is_none() || includes(it, cx);
    soon(|| objects.iter().all(is_settled), cx).await.map(drop)
}

/// Whether this plan destroys a function or a child of a queue that goes by any of these names.
pub async fn vacates(names: &[&str], cx: &Context) -> Result<bool> {
    let is_vacated =
        |removals: &mut Removals| names.iter().any(|name| removals.vacated.contains(*name));
    soon(|| Planned::of(cx).with_removals(is_vacated), cx).await
}

/// Whether something comes to hold while this plan's other resources are being planned.
pub(super) async fn soon(holds: impl Fn() -> bool, cx: &Context) -> Result<bool> {
    let started = Instant::now();
    while !holds() && started.elapsed() < PLANNING_LAG {
        cx.sleep(Duration::from_millis(50)).await?;
    }
    Ok(holds())
}
