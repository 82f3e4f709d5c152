//! Create and update: look before the first write, and leave state true after every one.

mod undo;

use futures::future::try_join_all;
use gpufleet_plugin::{Problem, Result, differences};
use serde_json::{Value, json};
pub use undo::{Reversible, update_or_undo};

use super::drift::{self, ApprovedPlan, IgnoreDrift, Intruder};
use super::manifest::Lifetime;
use super::objects::{Live, Objects};
use super::owner::{self, OwnerAnnotation, random_id, reference_to};
use super::state::{AppliedObject, AppliedState};
use super::write_plan::{Prior, WritePlan};
use super::{
    Composite, Drift, MANAGER, Manifest, delete, enrolment, guard, observed, rebuild, rendered,
    requests,
};
use crate::client::{Api, Json, Kind};

pub async fn create<R: Composite>(desired: R, api: Api<'_>) -> Result<R> {
    let mut write = Box::pin(Write::prepare(desired, None, api)).await?;
    let Err(problem) = api.cx.with_grace(Box::pin(write.run())).await else {
        return Ok(write.resource());
    };
    let exists = !write.live.main().is_null();
    if !exists && !api.cx.is_stopped() {
        return Err(problem);
    }
    write.assume_remaining_writes()?;
    if R::TAINTS {
        return Err(problem);
    }
    let mut resource = write.resource();
    resource.common_mut().drift =
        Some(vec![Drift::unfinished(&write.plan.writes.main.manifest.key)]);
    api.cx.warn(problem.note(format!(
        "It {} and is in state, but is not finished. The next apply goes on from here.",
        if exists { "exists" } else { "may exist," }
    )));
    Ok(resource)
}

pub async fn update<R: Composite>(desired: R, prior: R, api: Api<'_>) -> Result<R> {
    let mut write = Box::pin(Write::for_update(desired, prior, api)).await?;
    Box::pin(write.run()).await?;
    Ok(write.resource())
}

struct Write<'a, R: Composite> {
    api: Api<'a>,
    desired: R,
    facts: R::Facts,
    plan: WritePlan,
    /// The state before an update.
    old: Option<AppliedState<R::Facts>>,
    /// Empty until the main object is written.
    live: Live,
    is_settled: bool,
    ignore: IgnoreDrift,
    /// The intruders that the plan showed.
    intruders: Vec<Intruder>,
    /// As in [`AppliedState`].
    tolerated: Option<Vec<String>>,
    predates_baselines: bool,
}

impl<'a, R: Composite> Write<'a, R> {
    async fn for_update(mut desired: R, prior: R, api: Api<'a>) -> Result<Self> {
        desired.common_mut().cluster_uid.clone_from(&prior.common().cluster_uid);
        desired.common_mut().owner_mark.clone_from(&prior.common().owner_mark);
        Self::prepare(desired, Some(prior), api).await
    }

    async fn prepare(mut desired: R, prior: Option<R>, api: Api<'a>) -> Result<Self> {
        let recorded_uid = desired.common().cluster_uid.clone();
        desired.common_mut().cluster_uid = api.identify(recorded_uid.as_deref()).await?;
        if let Some(name) = &desired.common().cluster {
            enrolment::verify_enrolment(name, api).await?;
        }
        desired.common_mut().owner_mark.get_or_insert_with(random_id);
        let mut old = match &prior {
            Some(prior) => rebuild::load(prior, api).await?,
            None => None,
        };
        let facts = match prior.as_ref().zip(old.as_ref()) {
            Some((prior, old)) => desired.facts_for_update(prior, &old.facts, api).await?,
            None => desired.facts(None, api).await?,
        };
        let manifests = rendered(&desired, &facts)?;
        let mut found = read_objects(&manifests, api).await?;
        old.iter_mut().for_each(|old| old.catch_up(found.main()));
        let approved = approved_plan(&desired, prior.as_ref(), api);
        let intruders = match &old {
            Some(old) => Box::pin(shown_intruders(&desired, &facts, old, &approved, api)).await?,
            None => Vec::new(),
        };
        intruders.iter().filter(|it| it.label.is_none()).for_each(|it| found.remove(&it.key));
        guard::may_write::<R>(&manifests, &found, old.as_ref(), &desired.import_id(&facts))?;
        guard::may_take_up(&manifests, &found, api).await?;

        let live = Live::of(&manifests.main.key, []);
        let prior =
            prior.as_ref().zip(old.as_ref()).map(|(resource, state)| Prior { resource, state });
        let plan = WritePlan::new(&desired, &facts, manifests, &found, prior, &approved);
        for write in plan.writes.iter().filter(|write| write.recreates) {
            requests::try_recreation(write, api).await?;
        }
        Ok(Self {
            tolerated: old.as_ref().map_or(Some(Vec::new()), |old| old.tolerated.clone()),
            predates_baselines: old.as_ref().is_some_and(|old| old.predates_baselines),
            ignore: approved.ignore,
            is_settled: false,
            api,
            desired,
            facts,
            plan,
            old,
            live,
            intruders,
        })
    }

    async fn run(&mut self) -> Result<()> {
        for intruder in &self.intruders {
            Box::pin(intruder.remove(self.api)).await?;
        }
        Box::pin(self.prepare_children()).await?;
        Box::pin(self.write_main()).await?;
        Box::pin(self.write_children()).await?;
        self.warn_of_differences();
        let for_pods = Box::pin(self.remove_obsolete()).await?;

        let settled = self.desired.settle(&self.facts, &mut self.live, self.api).await;
        self.is_settled = settled.is_ok();
        for (child, object) in for_pods.into_iter().filter(|_| settled.is_ok()) {
            // The update has succeeded, and the next one tries again.
            if let Err(problem) = Box::pin(self.remove_if_unused(&child, object)).await {
                self.api
                    .cx
                    .warn(problem.note(format!("{} stays, though it may be unused.", child.key)));
            }
        }
        self.checkpoint().and(settled)
    }

    /// What an update does before it touches the main object: it writes the revisions that the new template names,
    /// and detaches the children from a main object that is about to be deleted.
    async fn prepare_children(&mut self) -> Result<()> {
        let Some(mut old) = self.old.take() else { return Ok(()) };
        let (api, annotation) = (self.api, self.plan.annotation());
        let Objects { main, children } = &mut self.plan.writes;
        let mut revisions: Vec<_> =
            children.iter_mut().filter(|it| it.manifest.lifetime == Lifetime::Revision).collect();

        // However the run ends from here on, state or the main object says what may be left to clear up.
        if main.recreates || revisions.iter().any(|revision| revision.found.is_none()) {
            old.add_unrecorded_children(&annotation);
            (old.unfinished, old.write) = (true, annotation.write.clone());
            api.cx.set_private(&old)?;
            if let Some(found) = &mut main.found {
                let mut patch = json!({ "metadata": { "uid": found.uid() } });
                annotation.attach(&mut patch, false);
                *found = api.patch(&main.manifest.key, MANAGER, &patch).await?;
            }
        }
        let lasting = main.found.as_ref().filter(|_| !main.recreates);
        for revision in &mut revisions {
            let parent = lasting.map(|found| reference_to(&main.manifest.key, found));
            let stored = requests::write::<R>(revision, parent, api).await?;
            revision.done(&stored);
        }
        let own = old.objects.children.iter().filter(|child| child.borrower.is_none());
        for child in own.filter(|_| main.recreates) {
            let Some(object) = delete::find(child, api).await? else { continue };
            let detached = OwnerAnnotation {
                owner: annotation.owner.clone(),
                others: annotation.others.clone(),
                detached: true,
                ..child.annotation_on(&object).unwrap_or_default()
            };
            requests::reparent(&child.key, object, &main.manifest.key, None, Some(&detached), api)
                .await?;
        }
        Ok(())
    }

    async fn write_main(&mut self) -> Result<()> {
        let Objects { main, children } = &mut self.plan.writes;
        let stored = requests::write::<R>(main, None, self.api).await?;
        main.done(&stored);
        self.live.put(&main.manifest.key, stored);
        // Until their own turn, the children are as they were found.
        for child in children {
            child.found.iter().for_each(|found| self.live.put(&child.manifest.key, found.clone()));
        }
        self.checkpoint()
    }

    async fn write_children(&mut self) -> Result<()> {
        let main = self.plan.writes.main.manifest.clone();
        let reference = reference_to(&main.key, self.live.main());
        for position in 0..self.plan.writes.children.len() {
            let Some(child) = self.plan.writes.children.get_mut(position) else { break };
            let key = child.manifest.key.clone();
            // Apply would leave a reference that another manager owns, as after a restore from backup.
            if let Some(found) =
                child.found.clone().filter(|_| child.applied.lifetime == Lifetime::Kept)
            {
                requests::reparent(&key, found, &main.key, None, None, self.api).await?;
            }
            let parent = child.goes_with(&main).then(|| reference.clone());
            let stored = requests::write::<R>(child, parent, self.api).await?;
            child.done(&stored);
            self.live.put(&key, stored);
            self.checkpoint()?;
        }
        Ok(())
    }

    /// Removes the obsolete children, and returns those that are kept because pods may use them.
    async fn remove_obsolete(&mut self) -> Result<Vec<(AppliedObject, Value)>> {
        let main = self.plan.writes.main.manifest.key.clone();
        let reference = reference_to(&main, self.live.main());
        let mut for_pods = Vec::new();
        for child in self.plan.obsolete.clone().into_iter().rev() {
            match delete::find(&child, self.api).await? {
                // A Service that a rollback had to make again would have lost its address.
                Some(object) if child.is_for_pods(&object) || child.key.kind == Kind::SERVICE => {
                    if !owner::references(&object, &main).0.contains(&&reference) {
                        let attached = child.annotation_on(&object).map(|annotation| {
                            OwnerAnnotation { detached: false, others: Vec::new(), ..annotation }
                        });
                        let (parent, attached) = (Some(&reference), attached.as_ref());
                        requests::reparent(
                            &child.key,
                            object.clone(),
                            &main,
                            parent,
                            attached,
                            self.api,
                        )
                        .await?;
                    }
                    for_pods.push((child, object));
                }
                object => self.remove(&child, object).await?,
            }
        }
        Ok(for_pods)
    }

    async fn remove_if_unused(&mut self, child: &AppliedObject, object: Value) -> Result<()> {
        if self.desired.is_in_use(&child.key, &self.live, self.api).await? {
            return Ok(());
        }
        self.remove(child, Some(object)).await
    }

    async fn remove(&mut self, child: &AppliedObject, object: Option<Value>) -> Result<()> {
        if let Some(object) = object {
            delete::remove::<R>(child, object, &self.plan.writes.main.manifest.key, self.api)
                .await?;
        }
        self.plan.obsolete.retain(|obsolete| obsolete.key != child.key);
        self.checkpoint()
    }

    /// Puts what a create meant to make in state, since a write that got no answer may have happened. The next
    /// refresh finds what is missing, and tells by its annotation whether the main object is this resource's.
    fn assume_remaining_writes(&mut self) -> Result<()> {
        for write in self.plan.writes.iter().filter(|write| write.applied.uid.is_none()) {
            self.live.put(&write.manifest.key, write.object());
        }
        self.checkpoint()
    }

    /// Says where the objects are not as configured, or as they were, since no later plan will.
    fn warn_of_differences(&self) {
        for write in self.plan.writes.iter() {
            for field in &write.revert.unrestorable {
                let detail = format!(
                    "{field} of {} was changed outside. It may hold a secret, so state does not have its former \
                     value. It stays as it is now. Declare it in the configuration to control it.",
                    write.manifest.key
                );
                self.api.cx.warn(Problem::new("A change could not be undone", detail));
            }
        }
        let has_sent =
            |it: &AppliedObject| it.baseline.as_ref().is_some_and(|it| !it.sent.is_empty());
        if !self.plan.writes.iter().any(|write| has_sent(&write.applied)) || !self.ignore.is_empty()
        {
            return;
        }
        let stored = observed(&self.desired, &self.facts, &self.live);
        let changed: Vec<_> =
            differences(&self.resource(), &stored).iter().map(|it| format!("`{it}`")).collect();
        if !changed.is_empty() {
            let detail = format!(
                "The cluster's admission stored other values for {}. That is not drift, so no plan will show it.",
                changed.join(", ")
            );
            self.api.cx.warn(Problem::new("The server changed a declared value", detail));
        }
    }

    fn resource(&self) -> R {
        let live = drift::as_declared(&self.plan.expectations(), &self.live, &self.ignore);
        observed(&self.desired, &self.facts, &live)
    }

    fn state(&self) -> AppliedState<&R::Facts> {
        AppliedState {
            facts: &self.facts,
            objects: self.plan.applied(),
            unfinished: !self.is_settled,
            write: self.plan.annotation().write,
            tolerated: self.tolerated.clone(),
            predates_baselines: self.predates_baselines,
        }
    }

    fn checkpoint(&self) -> Result<()> {
        self.api.cx.checkpoint(&self.resource());
        self.api.cx.set_private(&self.state())
    }
}

fn approved_plan<R: Composite>(desired: &R, prior: Option<&R>, api: Api<'_>) -> ApprovedPlan {
    let ignore = desired.common().ignored(api.cx);
    let mut shown =
        prior.map(|it| it.common().drift_undone_by(desired.common())).unwrap_or_default();
    shown.retain(|entry| !ignore.covers(entry));
    ApprovedPlan { shown, ignore }
}

/// The intruders that are still there, of those that the plan showed.
async fn shown_intruders<R: Composite>(
    desired: &R,
    facts: &R::Facts,
    old: &AppliedState<R::Facts>,
    approved: &ApprovedPlan,
    api: Api<'_>,
) -> Result<Vec<Intruder>> {
    if approved.shown.is_empty() {
        return Ok(Vec::new());
    }
    let children = old.objects.children.iter().map(|child| child.key.clone()).collect();
    let mut found = drift::find_intruders(desired, facts, children, &Live::default(), api).await?;
    found.retain(|intruder| approved.shown.contains(&intruder.entry()));
    Ok(found)
}

/// Reads the objects. Waits until terminating ones are gone, since their children may go with them.
async fn read_objects(manifests: &Objects<Manifest>, api: Api<'_>) -> Result<Live> {
    let keys: Vec<_> = manifests.iter().map(|manifest| &manifest.key).collect();
    loop {
        let found = try_join_all(keys.iter().map(|key| api.get(key))).await?;
        let dying = keys.iter().zip(&found).find_map(|(key, object)| {
            Some((key, object.as_ref().filter(|object| object.is_terminating())?))
        });
        match dying {
            Some((key, object)) => api.wait_until_gone(key, object.uid()).await?,
            None => return Ok(Live::of(&manifests.main.key, keys.into_iter().zip(found))),
        }
    }
}
