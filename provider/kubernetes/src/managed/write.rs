//! Create and update: look before the first write, and leave state true after every one.

use futures::future::try_join_all;
use gpufleet_plugin::{Result, differences};
use serde_json::{Value, json};

use super::fields::FieldPath;
use super::record::{Part, Record};
use super::step::{Step, remove};
use super::{Composite, Drift, Live, Manifest, gathered, guard, observed, recall, rendered};
use crate::api::{Api, Json, Key};

pub async fn create<R: Composite>(desired: R, api: Api<'_>) -> Result<R> {
    let mut write = Box::pin(Write::prepare(desired, None, api)).await?;
    match Box::pin(write.run()).await {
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
    Box::pin(write.run()).await?;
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

impl<'a, R: Composite> Write<'a, R> {
    async fn prepare(mut desired: R, prior: Option<R>, api: Api<'a>) -> Result<Self> {
        let recorded_uid = desired.common().cluster_uid.clone();
        desired.common_mut().cluster_uid = api.identify_to_write(recorded_uid.as_deref()).await?;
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
        let found = try_join_all(manifests.iter().map(|it| look(&it.key, api))).await?;
        let found = gathered(manifests.iter().map(|manifest| &manifest.key), found);
        guard::may_write::<R>(&manifests, &found, &old_parts, &desired.import_id(&facts))?;

        let (mut steps, mut parts) = (Vec::new(), Vec::new());
        for manifest in manifests {
            let is_same = |key: &Key| key.is_same_object(&manifest.key);
            let position = old_parts.iter().position(|part| is_same(&part.key));
            let mut old = position.map(|position| old_parts.remove(position));
            if let Some(Part { key, untouched, .. }) = &mut old {
                untouched
                    .retain(|(unit, value)| !is_needed(&desired, &facts, &found, key, unit, value));
            }
            let shown = shown.iter().find(|shown| is_same(&shown.key));
            let object = found.get(&manifest.key).cloned();
            let (step, part) = Step::new(manifest, steps.is_empty(), object, old, shown);
            steps.push(step);
            parts.push(part);
        }
        parts.extend(old_parts.into_iter().map(|part| Part { obsolete: true, ..part }));
        let record = Record { facts, parts, unfinished: true };
        Ok(Self { api, desired, steps, record, live: Live::default() })
    }

    async fn run(&mut self) -> Result<()> {
        let steps = std::mem::take(&mut self.steps);
        let Some((main, others)) = steps.split_first() else { return Ok(()) };
        for (position, step) in steps.iter().enumerate() {
            let owner = (position > 0 && can_own(&main.manifest, &step.manifest))
                .then(|| reference_to(&main.manifest.key, self.live.main()));
            let stored = step.write::<R>(owner, self.api).await?;
            self.record
                .parts
                .get_mut(position)
                .into_iter()
                .for_each(|part| part.stored_as(&stored));
            self.live.put(&step.manifest.key, stored);
            // Until their own turn, the other objects are as they were found.
            for later in others.iter().filter(|_| position == 0) {
                later.found.iter().for_each(|it| self.live.put(&later.manifest.key, it.clone()));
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

/// Whether a field that an import left untouched has to be sent after all, for an attribute to read as desired.
fn is_needed<R: Composite>(
    desired: &R,
    facts: &R::Facts,
    found: &Live,
    key: &Key,
    unit: &FieldPath,
    value: &Value,
) -> bool {
    let Some(mut object) = found.get(key).cloned() else { return true };
    unit.set(&mut object, value.clone());
    let mut sent = found.clone();
    sent.put(key, object);
    let unmet = |live: &Live| differences(desired, &observed(desired, facts, live)).len();
    unmet(&sent) < unmet(found)
}

/// Whether Kubernetes can remove `part` along with `main`, so that nothing is left when that is deleted outside.
fn can_own(main: &Manifest, part: &Manifest) -> bool {
    let is_in_reach = main.key.namespace.is_none() || main.key.namespace == part.key.namespace;
    is_in_reach && main.borrower.is_none() && part.borrower.is_none()
}

fn reference_to(Key { kind, name, .. }: &Key, owner: &Value) -> Value {
    json!({ "apiVersion": kind.api_version, "kind": kind.name, "name": name, "uid": owner.uid() })
}
