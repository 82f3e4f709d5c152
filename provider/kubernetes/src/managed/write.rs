//! Create and update: look before the first write, and leave state true after every one.

use std::time::Duration;

use futures::future::try_join_all;
use gpufleet_plugin::{Problem, Result};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::fields::{self, FieldPath};
use super::record::{Part, Record};
use super::{
    Composite, Drift, Live, MANAGER, Manifest, addressed, observed, ownership, recall, rendered,
};
use crate::api::{Api, ApiError, Json, Key, MANAGED_BY};

pub async fn create<R: Composite>(desired: R, api: Api<'_>) -> Result<R> {
    let mut write = Box::pin(Write::prepare(desired, None, api)).await?;
    match write.run().await {
        Ok(()) => Ok(write.state()),
        Err(problem) if R::TAINTS || write.live.main().is_null() => Err(problem),
        Err(problem) => {
            let mut state = write.state();
            state.common_mut().drift = Some(Drift::unfinished(&write.record).into_iter().collect());
            api.cx.warn(problem.note(
                "It exists and is in state, but is not finished. The next apply goes on from here.",
            ));
            Ok(state)
        }
    }
}

pub async fn update<R: Composite>(mut desired: R, prior: R, api: Api<'_>) -> Result<R> {
    desired.common_mut().cluster_uid.clone_from(&prior.common().cluster_uid);
    let mut write = Box::pin(Write::prepare(desired, Some(prior), api)).await?;
    write.run().await?;
    Ok(write.state())
}

struct Write<'a, R: Composite> {
    api: Api<'a>,
    desired: R,
    steps: Vec<Step>,
    /// A part for each step, and then the obsolete ones.
    record: Record<R::Facts>,
    live: Live,
}

/// The write of one object.
struct Step {
    manifest: Manifest,
    found: Option<Value>,
    /// What we declared, or state showed, and the manifest no longer has.
    dropped: Vec<FieldPath>,
    /// Our other manager, when the object goes from owned to borrowed or back.
    former_manager: Option<String>,
}

impl<'a, R: Composite> Write<'a, R> {
    async fn prepare(mut desired: R, prior: Option<R>, api: Api<'a>) -> Result<Self> {
        desired.common_mut().cluster_uid =
            api.identify(desired.common().cluster_uid.as_deref()).await?;
        if let Some(name) = &desired.common().cluster {
            crate::cluster::verify_enrolment(name, api).await?;
        }
        let (old_facts, mut old_parts, shown) = match &prior {
            Some(prior) => {
                let Record { facts, parts, .. } = recall(prior, api).await?;
                let shown = rendered(prior, &facts).unwrap_or_default();
                (Some(facts), parts, shown)
            }
            None => (None, Vec::new(), Vec::new()),
        };
        let facts = desired.facts(old_facts.as_ref(), api).await?;
        let manifests = rendered(&desired, &facts)?;
        let found = try_join_all(manifests.iter().map(|manifest| look(&manifest.key, api))).await?;

        let (mut steps, mut parts) = (Vec::new(), Vec::new());
        for (manifest, found) in manifests.into_iter().zip(found) {
            let is_same = |key: &Key| key.is_same_object(&manifest.key);
            let mut old =
                old_parts.iter().position(|part| is_same(&part.key)).map(|at| old_parts.remove(at));
            match (&found, &manifest.borrower) {
                (None, Some(_)) => return Err(absent(&manifest.key)),
                (Some(object), None) if old.is_none() && steps.is_empty() => {
                    return Err(already_exists::<R>(
                        &manifest.key,
                        object,
                        &desired.import_id(&facts),
                    ));
                }
                // One of ours is left over from this resource, whose main object was deleted.
                (Some(object), None) if old.is_none() && !is_ours(object) => {
                    return Err(in_the_way(&manifest.key));
                }
                _ => {}
            }
            let shown = shown.iter().filter(|shown| is_same(&shown.key)).map(|shown| &shown.body);
            if let Some(old) = &mut old {
                // What has drifted since the import has to be sent after all.
                let is_as_imported = |(unit, value): &(FieldPath, Value)| {
                    shown.clone().all(|body| unit.get(body) == Some(value))
                };
                old.untouched.retain(is_as_imported);
            }
            let dropped = dropped(old.iter().map(|part| &part.applied).chain(shown), &manifest);
            let former_manager = old
                .as_ref()
                .map(|old| old.manager().to_owned())
                .filter(|old| old != manifest.manager());
            parts.push(Part::intended(&manifest, old.as_ref()));
            steps.push(Step { manifest, found, dropped, former_manager });
        }
        parts.extend(old_parts.into_iter().map(|part| Part { obsolete: true, ..part }));
        let record = Record { facts, parts, unfinished: true };
        Ok(Self { api, desired, steps, record, live: Live::default() })
    }

    async fn run(&mut self) -> Result<()> {
        let steps = std::mem::take(&mut self.steps);
        for (position, step) in steps.iter().enumerate() {
            let Some(part) = self.record.parts.get_mut(position) else { break };
            let mut body = addressed(&part.key, &part.to_send(&step.manifest));
            if let Some(owner) =
                steps.first().filter(|main| position > 0 && can_own(&main.manifest, &step.manifest))
            {
                let (kind, name, uid) =
                    (&owner.manifest.key.kind, &owner.manifest.key.name, self.live.main().uid());
                let reference = json!([{ "apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": uid }]);
                FieldPath::new(&["metadata", "ownerReferences"]).set(&mut body, reference);
            }
            let mut stored = step.write::<R>(body, self.api).await?;
            if let Some(manager) = &step.former_manager {
                stored = withdraw(&part.key, &stored, manager, self.api).await?;
            }
            part.stored_as(&stored);
            self.live.put(&part.key, stored);
            // Until their own turn, the other objects are as they were found.
            for later in steps.iter().skip(1).filter(|_| position == 0) {
                later
                    .found
                    .iter()
                    .for_each(|found| self.live.put(&later.manifest.key, found.clone()));
            }
            self.checkpoint()?;
        }
        while let Some(obsolete) = self.record.parts.last().filter(|part| part.obsolete) {
            remove::<R>(obsolete, self.api).await?;
            self.record.parts.pop();
            self.checkpoint()?;
        }
        let settled = self.desired.settle(&self.record.facts, &mut self.live, self.api).await;
        self.record.unfinished = settled.is_err();
        self.checkpoint().and(settled)
    }

    fn state(&self) -> R {
        observed(&self.desired, &self.record.facts, &self.live)
    }

    fn checkpoint(&self) -> Result<()> {
        self.api.cx.checkpoint(&self.state());
        self.api.cx.set_private(&self.record)
    }
}

impl Step {
    async fn write<R: Composite>(&self, mut body: Value, api: Api<'_>) -> Result<Value> {
        let Manifest { key, borrower, .. } = &self.manifest;
        match &self.found {
            // With its UID, apply cannot create a phantom in place of an object that has gone meanwhile.
            Some(found) if borrower.is_some() => {
                FieldPath::new(&["metadata", "uid"]).set(&mut body, json!(found.uid()))
            }
            Some(found) => self.rearrange_owners(found.clone(), api).await?,
            // No object has this version, and a new one ignores it: if another writer got in first, we conflict.
            None => FieldPath::new(&["metadata", "resourceVersion"]).set(&mut body, json!("1")),
        }
        match patiently::<R, _, _>(api, || api.apply(key, self.manifest.manager(), &body)).await {
            // The reply to our own create was lost.
            Err(error) if error.is_conflict() && error.may_have_happened() && self.found.is_none() => {
                api.get(key).await?.filter(is_ours).ok_or_else(|| error.into())
            }
            Err(error) if error.is_conflict() && self.found.is_none() => Err(in_the_way(key)),
            Err(error) if error.may_have_happened() && self.found.is_none() => Err(Problem::from(error)
                .note(format!("{key} may have been created all the same. If so, the next apply says how to import it."))),
            outcome => Ok(outcome?),
        }
    }

    async fn rearrange_owners(&self, mut object: Value, api: Api<'_>) -> Result<()> {
        let Manifest { key, released, .. } = &self.manifest;
        while let Some(entries) =
            ownership::rearranged(&object, &key.kind.api_version, MANAGER, &self.dropped, released)
        {
            let version = &object["metadata"]["resourceVersion"];
            match api.patch(key, MANAGER, &json!({ "metadata": { "resourceVersion": version, "managedFields": entries } })).await {
                Err(error) if error.is_conflict() => api.cx.sleep(Duration::from_millis(20)).await?,
                outcome => return Ok(outcome.map(drop)?),
            }
            object = api.get(key).await?.unwrap_or_default();
        }
        Ok(())
    }
}

/// Deletes an object of ours, or takes our fields off a borrowed one. One that is gone already is fine.
pub(super) async fn remove<R: Composite>(part: &Part, api: Api<'_>) -> Result<()> {
    let Some(object) = api.get(&part.key).await? else { return Ok(()) };
    // It may have been served at another version than the record's.
    let mut key = part.key.clone();
    key.kind.api_version = object["apiVersion"].string().map_or(key.kind.api_version, Into::into);
    let Some(manager) = &part.borrower else {
        patiently::<R, _, _>(api, || api.delete(&key, &object)).await?;
        return api.wait_until_gone(&key, object.uid()).await;
    };
    match withdraw(&key, &object, manager, api).await {
        Err(error) if error.is_conflict() => Ok(()),
        outcome => Ok(outcome.map(drop)?),
    }
}

/// Declares nothing, which removes the fields that only this manager had.
async fn withdraw(
    key: &Key,
    object: &Value,
    manager: &str,
    api: Api<'_>,
) -> Result<Value, ApiError> {
    api.apply(key, manager, &addressed(key, &json!({ "metadata": { "uid": object.uid() } }))).await
}

/// Repeats a request for as long as the resource expects its refusal to pass.
async fn patiently<R: Composite, T, F>(api: Api<'_>, request: impl Fn() -> F) -> Result<T, ApiError>
where
    F: Future<Output = Result<T, ApiError>>,
{
    let started = Instant::now();
    loop {
        let outcome = request().await;
        let patience = outcome.as_ref().err().and_then(R::passing_refusal).unwrap_or_default();
        if started.elapsed() >= patience || api.cx.sleep(Duration::from_millis(250)).await.is_err()
        {
            return outcome;
        }
    }
}

/// Reads an object. A dying one is waited out, since nothing can be done with it.
async fn look(key: &Key, api: Api<'_>) -> Result<Option<Value>> {
    match api.get(key).await? {
        Some(object) if object.is_terminating() => {
            api.wait_until_gone(key, object.uid()).await?;
            Ok(api.get(key).await?)
        }
        found => Ok(found),
    }
}

fn dropped<'a>(earlier: impl Iterator<Item = &'a Value>, manifest: &Manifest) -> Vec<FieldPath> {
    let paths = earlier.flat_map(fields::leaves).map(|(path, _)| path);
    let gone = paths
        .filter(|path| path.get(&manifest.body).is_none() && !manifest.released.contains(path));
    gone.map(|path| path.removal(&manifest.body)).collect()
}

/// Whether Kubernetes can remove `part` along with `main`, so that nothing is left when that is deleted outside.
fn can_own(main: &Manifest, part: &Manifest) -> bool {
    let is_in_reach = main.key.namespace.is_none() || main.key.namespace == part.key.namespace;
    is_in_reach && main.borrower.is_none() && part.borrower.is_none()
}

fn is_ours(object: &Value) -> bool {
    object["metadata"]["labels"][MANAGED_BY.0] == MANAGED_BY.1
        || ownership::has_applied(object, MANAGER)
}

fn already_exists<R: Composite>(key: &Key, object: &Value, id: &str) -> Problem {
    let origin = if is_ours(object) {
        "This provider made it, for another stack or in a run that was killed. If no other stack has it, import it"
    } else {
        "Choose another name, or import it"
    };
    let block = format!("import {{\n    to = {}.NAME\n    id = {id:?}\n  }}", R::TYPE_NAME);
    Problem::new(
        format!("{key} already exists"),
        format!("Nothing was changed. {origin}:\n\n  {block}"),
    )
}

fn in_the_way(key: &Key) -> Problem {
    Problem::new(
        format!("{key} already exists"),
        "This resource needs an object of that name, but someone else made this one. Remove it, or choose another name.",
    )
}

fn absent(key: &Key) -> Problem {
    Problem::new(format!("{key} does not exist"), "Nothing was changed. Check the name.")
}
