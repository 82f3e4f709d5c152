//! Removing a resource's objects.

use gpufleet_plugin::Result;
use serde_json::Value;

use super::manifest::Lifetime;
use super::state::{AppliedObject, AppliedState};
use super::{Composite, DeletionPolicy, rebuild, requests};
use crate::client::{Api, Json, Key};

/// Removes a resource's objects, and waits until they are gone. Only what its pods use outlasts the main object.
/// `guard` can refuse, and is not awaited for a resource that is abandoned.
pub async fn delete<R: Composite>(
    resource: &R,
    api: Api<'_>,
    guard: impl Future<Output = Result<()>>,
) -> Result<()> {
    if resource.common().deletion_policy == DeletionPolicy::Abandon {
        return Ok(());
    }
    api.identify(resource.common().cluster_uid.as_deref()).await?;
    let Some(mut state) = rebuild::load(resource, api).await? else { return guard.await };
    let found = api.get(&state.objects.main.key).await?;
    // What a guard looks at, or clears, goes by name, and so belongs to whoever has that name now.
    if found.as_ref().is_none_or(|object| state.objects.main.is(object)) {
        guard.await?;
    }
    let found = found.filter(|object| state.objects.main.is(object));
    found.iter().for_each(|object| state.catch_up(object));

    let main = &state.objects.main;
    let for_pods = remove_children::<R>(&state, api).await?;
    for (applied, object) in found.map(|object| (main, object)).into_iter().chain(for_pods) {
        remove::<R>(applied, object, &main.key, api).await?;
    }
    Ok(())
}

/// Removes a resource's objects, for one whose main object cannot be deleted.
pub async fn delete_all_but_main<R: Composite>(resource: &R, api: Api<'_>) -> Result<()> {
    api.identify(resource.common().cluster_uid.as_deref()).await?;
    let Some(state) = rebuild::load(resource, api).await? else { return Ok(()) };
    remove_children::<R>(&state, api).await.map(drop)
}

/// Returns the children that were kept because pods may still use them.
async fn remove_children<'a, R: Composite>(
    state: &'a AppliedState<R::Facts>,
    api: Api<'_>,
) -> Result<Vec<(&'a AppliedObject, Value)>> {
    let mut for_pods = Vec::new();
    for child in state.objects.children.iter().rev() {
        match find(child, api).await? {
            Some(object) if child.is_for_pods(&object) => for_pods.push((child, object)),
            Some(object) => remove::<R>(child, object, &state.objects.main.key, api).await?,
            None => {}
        }
    }
    Ok(for_pods)
}

/// The object, unless it is gone or another has taken its name.
pub(super) async fn find(applied: &AppliedObject, api: Api<'_>) -> Result<Option<Value>> {
    Ok(api.get(&applied.key).await?.filter(|object| applied.is(object)))
}

/// Deletes an object of ours, lets go of a kept one, or takes our fields off a borrowed one.
pub(super) async fn remove<R: Composite>(
    applied: &AppliedObject,
    object: Value,
    main: &Key,
    api: Api<'_>,
) -> Result<()> {
    // The server may have returned the object at another API version than state has.
    let mut key = applied.key.clone();
    key.kind.api_version = object["apiVersion"].string().map_or(key.kind.api_version, Into::into);
    match &applied.borrower {
        None if applied.lifetime_of(&object) == Lifetime::Kept => {
            requests::reparent(&key, object, main, None, None, api).await
        }
        None => requests::delete::<R>(&key, &object, api).await,
        Some(manager) => {
            requests::restore(&key, &applied.overrides_in_force(&object), api).await?;
            match requests::withdraw(&key, &object, manager, api).await {
                Err(error) if error.is_conflict() => Ok(()),
                outcome => Ok(outcome.map(drop)?),
            }
        }
    }
}
