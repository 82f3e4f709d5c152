//! The requests that change one object.

use std::time::Duration;

use gpufleet_plugin::{Problem, Result};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::fields::FieldPath;
use super::owner::{self, OwnerAnnotation};
use super::write_plan::ObjectWrite;
use super::{Composite, MANAGER, Manifest, addressed, guard, managed_fields};
use crate::client::{Api, ApiError, Json, Key};

/// Owns what we have put back on a borrowed object, so that none of our own managers removes it.
const RESTORER: &str = "gpufleet-restored";

/// Returns the object as the server stored it. `parent` is its owner reference to the main object.
pub async fn write<R: Composite>(
    write: &ObjectWrite,
    parent: Option<Value>,
    api: Api<'_>,
) -> Result<Value> {
    let (manifest, key) = (&write.manifest, &write.manifest.key);
    let is_borrowed = manifest.borrower.is_some();
    let mut body = write.object();
    if let Some(parent) = parent {
        body = with_metadata(body, "ownerReferences", json!([parent]));
    }
    let Some(found) = &write.found else { return create::<R>(manifest, body, api).await };
    if write.recreates {
        delete::<R>(key, found, api).await?;
        return create::<R>(manifest, body, api).await;
    }

    if !is_borrowed {
        edit(key, found.clone(), api, |object| {
            let (version, released) = (&key.kind.api_version, &manifest.released);
            let entries =
                managed_fields::rearranged(object, version, MANAGER, &write.seized, released)?;
            Some(json!({ "metadata": { "managedFields": entries } }))
        })
        .await?;
    }
    restore(key, &write.restored, api).await?;
    // With its UID, apply neither creates a phantom nor writes to an object that has taken its name meanwhile.
    let exact = with_metadata(body.clone(), "uid", found.uid().into());
    let stored = match apply::<R>(manifest, &exact, api).await {
        Err(error) if error.is_conflict() && !is_borrowed && api.get(key).await?.is_none() => {
            return create::<R>(manifest, body, api).await;
        }
        outcome => outcome.map_err(|error| with_drift_remedy(write, error))?,
    };
    let stored = complete_revert(write, stored, api).await?;
    match &write.former_manager {
        Some(manager) => Ok(withdraw(key, &stored, manager, api).await?),
        None => Ok(stored),
    }
}

/// Some fields cannot be changed again once someone has set them.
fn with_drift_remedy(write: &ObjectWrite, error: ApiError) -> Problem {
    let fields: Vec<_> = write.revert.removed.iter().map(ToString::to_string).collect();
    if fields.is_empty() || !error.is_invalid() {
        return error.into();
    }
    Problem::from(error).note(format!(
        "This write removes what was added outside: {}. If that is what the server refuses, delete {} and apply \
         again, or name the field in `ignore_drift`.",
        fields.join(", "),
        write.manifest.key
    ))
}

/// What undoing drift takes beyond the apply itself. Mostly that is nothing.
async fn complete_revert(write: &ObjectWrite, stored: Value, api: Api<'_>) -> Result<Value> {
    let key = &write.manifest.key;
    let stored =
        edit(key, stored, api, |object| merge_patch(object, &write.completed(object))).await?;
    let to_release = write.to_release();
    if to_release.is_empty() || write.manifest.borrower.is_some() {
        return Ok(stored);
    }
    edit(key, stored, api, |object| {
        let entries =
            managed_fields::rearranged(object, &key.kind.api_version, MANAGER, &[], &to_release)?;
        Some(json!({ "metadata": { "managedFields": entries } }))
    })
    .await
}

/// The JSON merge patch that makes `to` of `from`, if they differ.
pub fn merge_patch(from: &Value, to: &Value) -> Option<Value> {
    let (Value::Object(old), Value::Object(new)) = (from, to) else {
        return (from != to).then(|| to.clone());
    };
    let patches = old
        .keys()
        .chain(new.keys())
        .filter_map(|name| Some((name.clone(), merge_patch(&from[name], &to[name])?)));
    Some(Value::Object(patches.collect())).filter(|patch| *patch != json!({}))
}

/// Fails if the server would refuse an object that is to be made anew, while the old one is still there.
pub async fn try_recreation(write: &ObjectWrite, api: Api<'_>) -> Result<()> {
    let key = &write.manifest.key;
    match api.dry_run(key, &write.object()).await {
        // The server checks the name last. The deletion frees the name, and any quota that counts objects.
        Err(error) if !error.is_conflict() && !error.message().contains("exceeded quota") => {
            Err(Problem::from(error)
                .note(format!("{key} has to be made anew, and stays as it is.")))
        }
        _ => Ok(()),
    }
}

async fn apply<R: Composite>(
    manifest: &Manifest,
    body: &Value,
    api: Api<'_>,
) -> Result<Value, ApiError> {
    retrying::<R, _, _>(api, || api.apply(&manifest.key, manifest.manager(), body)).await
}

async fn create<R: Composite>(manifest: &Manifest, body: Value, api: Api<'_>) -> Result<Value> {
    let key = &manifest.key;
    // No object has this version, and a new one ignores it: if another writer got in first, we conflict.
    let body = with_metadata(body, "resourceVersion", "1".into());
    match apply::<R>(manifest, &body, api).await {
        // That writer may be our own first try, whose reply was lost.
        Err(error) if error.is_conflict() => {
            let owner = |object: &Value| OwnerAnnotation::on(object, false).map(|it| it.owner);
            let made = api.get(key).await?.filter(|object| owner(object) == owner(&body));
            made.ok_or_else(|| guard::in_the_way(key))
        }
        Err(error) if error.may_have_happened() && !api.cx.is_stopped() => {
            Err(Problem::from(error).note(format!(
                "{key} may have been created all the same. If so, the next apply takes it up, or \
                 says how to import it."
            )))
        }
        outcome => Ok(outcome?),
    }
}

/// Deletes this very object, and waits until it is gone.
pub async fn delete<R: Composite>(key: &Key, object: &Value, api: Api<'_>) -> Result<()> {
    retrying::<R, _, _>(api, || api.delete(key, object)).await?;
    if R::lingers(key, api).await {
        return Ok(());
    }
    api.wait_until_gone(key, object.uid()).await
}

/// Replaces a child's reference to its main object, and its annotation if one is given. Nothing else changes.
pub async fn reparent(
    key: &Key,
    child: Value,
    main: &Key,
    parent: Option<&Value>,
    annotation: Option<&OwnerAnnotation>,
    api: Api<'_>,
) -> Result<()> {
    edit(key, child, api, |child| {
        let (current, mut references) = owner::references(child, main);
        if annotation.is_none() && current.into_iter().eq(parent) {
            return None;
        }
        references.extend(parent);
        let mut patch = json!({ "metadata": { "ownerReferences": references } });
        annotation.into_iter().for_each(|annotation| annotation.attach(&mut patch, false));
        Some(patch)
    })
    .await
    .map(drop)
}

/// Sends the merge patch that `patch_for` makes of the object, and starts again if the object changed meanwhile.
/// Returns the object as it was last seen.
pub async fn edit(
    key: &Key,
    mut object: Value,
    api: Api<'_>,
    patch_for: impl Fn(&Value) -> Option<Value>,
) -> Result<Value> {
    while let Some(patch) = patch_for(&object) {
        let version = object["metadata"]["resourceVersion"].clone();
        match api.patch(key, MANAGER, &with_metadata(patch, "resourceVersion", version)).await {
            Err(error) if error.is_conflict() => api.cx.sleep(Duration::from_millis(20)).await?,
            Err(error) if error.is_absence_of(&key.name) => break,
            outcome => return Ok(outcome?),
        }
        match api.get(key).await? {
            Some(newer) if newer.uid() == object.uid() => object = newer,
            _ => break,
        }
    }
    Ok(object)
}

/// Declares nothing, which removes the fields that only this manager had.
pub async fn withdraw(
    key: &Key,
    object: &Value,
    manager: &str,
    api: Api<'_>,
) -> Result<Value, ApiError> {
    api.apply(key, manager, &addressed(key, &json!({ "metadata": { "uid": object.uid() } }))).await
}

/// Puts an owner's values back on a borrowed object.
pub async fn restore(
    key: &Key,
    values: &[(FieldPath, Value)],
    api: Api<'_>,
) -> Result<(), ApiError> {
    if values.is_empty() {
        return Ok(());
    }
    let mut patch = json!({});
    values.iter().for_each(|(path, value)| path.set(&mut patch, value.clone()));
    api.patch(key, RESTORER, &patch).await.map(drop)
}

fn with_metadata(mut body: Value, field: &str, value: Value) -> Value {
    FieldPath::new(&["metadata", field]).set(&mut body, value);
    body
}

/// Repeats a request for as long as the resource expects its refusal to pass.
async fn retrying<R: Composite, T, F>(api: Api<'_>, request: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let started = Instant::now();
    loop {
        let outcome = request().await;
        let retry_for = outcome.as_ref().err().and_then(R::passing_refusal).unwrap_or_default();
        if started.elapsed() >= retry_for || api.cx.sleep(Duration::from_millis(250)).await.is_err()
        {
            return outcome;
        }
    }
}
