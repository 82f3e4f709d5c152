//! Undoing an update that has failed.
//!
//! Each object goes back to what the server had, and not to what the prior attributes render. Only that is sure to
//! be the template of the pods that still run: it has what an import left undeclared, and what admission added.

use std::time::Duration;

use gpufleet_plugin::{Problem, Result};
use serde_json::{Value, json};

use super::Write;
use crate::apply::drift::{Expected, as_declared};
use crate::apply::fields::FieldPath;
use crate::apply::manifest::{CLAIM, Lifetime};
use crate::apply::objects::Live;
use crate::apply::owner::{self, OwnerAnnotation, reference_to};
use crate::apply::state::{AppliedObject, AppliedState};
use crate::apply::{Composite, MANAGER, addressed, delete, observed, requests};
use crate::client::{Api, Json, Key};

/// A resource whose update can be undone. In each method `self` is the resource before the update,
/// and `facts` are those of the update.
pub trait Reversible: Composite {
    /// The main object to go back to, given what it was `before` the update and is `now`. `None` leaves the update
    /// to `failed` in place.
    fn rollback_target(
        &self,
        failed: &Self,
        facts: &Self::Facts,
        before: &Value,
        now: &Value,
    ) -> Option<Value>;

    /// The least time that a rollback gets, however short the update's own timeout is.
    fn rollback_timeout(&self) -> Duration;

    /// Waits until what was put back is usable. Put what is read on the way into `live`.
    fn settle_rollback(
        &self,
        facts: &Self::Facts,
        live: &mut Live,
        api: Api<'_>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Sentences on what is usable while the main object is like this.
    fn condition(&self, main: &Value) -> String;
}

/// An [update](super::update) that is undone if it fails [definitely](Problem::definite).
pub async fn update_or_undo<R: Reversible>(desired: R, prior: R, api: Api<'_>) -> Result<R> {
    let mut write = Box::pin(Write::for_update(desired, prior.clone(), api)).await?;
    let (state, before) = (write.old.clone(), Box::pin(snapshot(&write)).await?);
    let Err(problem) = Box::pin(write.run()).await else { return Ok(write.resource()) };
    if write.live.main().is_null() {
        return Err(problem);
    }
    let target = prior
        .rollback_target(&write.desired, &write.facts, before.main(), write.live.main())
        .filter(|_| problem.is_definite() && !api.cx.is_stopped() && !before.main().is_null());
    let Some((target, state)) = target.zip(state) else {
        let condition = prior.condition(write.live.main());
        return Err(problem.note(format!(
            "The update stays in place, and the next apply goes on from here. {condition}"
        )));
    };

    api.cx.restart_timeout(prior.rollback_timeout());
    let mut undo = Undo { live: write.live.clone(), write, prior, state, before };
    let outcome = Box::pin(undo.run(target)).await;
    let condition = undo.prior.condition(undo.live.main());
    Err(match outcome {
        Ok(()) => problem.note(format!(
            "The update was rolled back, and the next plan shows it again. {condition}"
        )),
        Err(second) => {
            problem.note(format!("Its rollback did not finish. {second}")).note(condition)
        }
    })
}

/// The objects that an update is about to write or to remove, as they are.
async fn snapshot<R: Composite>(write: &Write<'_, R>) -> Result<Live> {
    let writes = &write.plan.writes;
    let found = writes.iter().map(|it| (&it.manifest.key, it.found.clone()));
    let mut before = Live::of(&writes.main.manifest.key, found);
    for child in write.plan.obsolete.iter().filter(|it| it.lifetime.is_declared()) {
        if let Some(object) = delete::find(child, write.api).await? {
            before.put(&child.key, object);
        }
    }
    Ok(before)
}

struct Undo<'a, R: Composite> {
    /// The update that failed.
    write: Write<'a, R>,
    prior: R,
    /// The state before the update, which becomes the state again.
    state: AppliedState<R::Facts>,
    before: Live,
    live: Live,
}

impl<R: Reversible> Undo<'_, R> {
    async fn run(&mut self, target: Value) -> Result<()> {
        let (api, was_unfinished) = (self.write.api, self.state.unfinished);
        let children = self.state.objects.children.clone();
        let added = self.added_children();
        Box::pin(self.put_back_main(target)).await?;
        self.state.objects.children.extend(added.iter().cloned());
        (self.state.unfinished, self.state.write) = (true, self.write.plan.annotation().write);
        self.checkpoint()?;

        for child in &children {
            Box::pin(self.put_back_child(child)).await?;
        }
        // A claim that the failed pods may have written to stays, until an update finds it unused.
        let (revisions, others): (Vec<_>, Vec<_>) = added
            .iter()
            .filter(|child| child.key.kind != CLAIM || child.lifetime == Lifetime::Kept)
            .partition(|child| child.lifetime == Lifetime::Revision);
        for child in others {
            Box::pin(self.remove(child)).await?;
        }
        let settled = self.prior.settle_rollback(&self.write.facts, &mut self.live, api).await;
        self.checkpoint().and(settled)?;
        for child in revisions {
            if !self.prior.is_in_use(&child.key, &self.live, api).await? {
                Box::pin(self.remove(child)).await?;
            }
        }
        self.state.unfinished = was_unfinished;
        self.checkpoint()
    }

    /// The children that only the failed update declared.
    fn added_children(&self) -> Vec<AppliedObject> {
        let written = self.write.plan.writes.children.iter().map(|child| &child.applied);
        let added = written.filter(|child| self.state.object(&child.key).is_none());
        added.map(|child| AppliedObject { obsolete: true, ..child.clone() }).collect()
    }

    async fn put_back_main(&mut self, mut target: Value) -> Result<()> {
        let (api, key) = (self.write.api, self.main_key());
        // The annotation of the update stays, since it lists what a killed rollback leaves to be cleared up.
        self.write.plan.annotation().attach(&mut target, false);
        let written = self.write.plan.writes.main.found.clone().unwrap_or_default();
        let stored = if written.uid() == target.uid() {
            put_back(&key, &target, &written, self.live.main().clone(), api).await?
        } else {
            Box::pin(self.attach_children(None)).await?;
            requests::delete::<R>(&key, &written, api).await?;
            let stored = make_again(&key, &target, api).await?;
            Box::pin(self.attach_children(Some(reference_to(&key, &stored)))).await?;
            stored
        };
        self.state.objects.main.uid = Some(stored.uid().to_owned());
        self.live.put(&key, stored);
        Ok(())
    }

    /// With no `parent`, the children are detached, and outlive the main object.
    async fn attach_children(&self, parent: Option<Value>) -> Result<()> {
        let (api, main) = (self.write.api, self.write.plan.annotation());
        for child in self.write.plan.applied().children.iter().filter(|it| it.borrower.is_none()) {
            let Some(object) = delete::find(child, api).await? else { continue };
            let annotation = OwnerAnnotation {
                owner: main.owner.clone(),
                others: if parent.is_none() { main.others.clone() } else { Vec::new() },
                detached: parent.is_none(),
                ..child.annotation_on(&object).unwrap_or_default()
            };
            let parent = parent.as_ref().filter(|_| child.lifetime_of(&object) != Lifetime::Kept);
            requests::reparent(
                &child.key,
                object,
                &self.main_key(),
                parent,
                Some(&annotation),
                api,
            )
            .await?;
        }
        Ok(())
    }

    async fn put_back_child(&mut self, child: &AppliedObject) -> Result<()> {
        let (api, key) = (self.write.api, &child.key);
        let Some(mut target) = self.before.get(key).filter(|it| child.is(it)).cloned() else {
            return Ok(());
        };
        // The main object may have been made anew.
        let main = self.main_key();
        let (to_main, others) = owner::references(&target, &main);
        let parent = to_main.first().map(|_| reference_to(&main, self.live.main()));
        let references: Vec<_> = others.into_iter().cloned().chain(parent).collect();
        let references = json!(Some(references).filter(|it| !it.is_empty()));
        FieldPath::new(&["metadata", "ownerReferences"]).set(&mut target, references);

        let written = self.write.live.get(key).cloned();
        let stored = match (api.get(key).await?, written) {
            (Some(now), Some(written)) if now.uid() == written.uid() => {
                put_back(key, &target, &written, now, api).await?
            }
            (Some(now), _) if child.is(&now) => now,
            (Some(_), _) => return Ok(()),
            (None, _) if child.obsolete || !child.lifetime.is_declared() || key.kind == CLAIM => {
                return Ok(());
            }
            (None, _) => make_again(key, &target, api).await?,
        };
        for known in self.state.objects.children.iter_mut().filter(|it| it.key == *key) {
            known.uid = Some(stored.uid().to_owned());
        }
        self.live.put(key, stored);
        Ok(())
    }

    async fn remove(&mut self, child: &AppliedObject) -> Result<()> {
        if let Some(object) = delete::find(child, self.write.api).await? {
            delete::remove::<R>(child, object, &self.main_key(), self.write.api).await?;
        }
        self.state.objects.children.retain(|known| known.key != child.key);
        Ok(())
    }

    fn main_key(&self) -> Key {
        self.write.plan.writes.main.manifest.key.clone()
    }

    fn checkpoint(&self) -> Result<()> {
        let cx = self.write.api.cx;
        let expectations: Vec<_> =
            self.state.objects.iter().map(|applied| Expected { applied, manifest: None }).collect();
        let live = as_declared(&expectations, &self.live, &self.prior.common().ignored(cx));
        cx.checkpoint(&observed(&self.prior, &self.state.facts, &live));
        cx.set_private(&self.state)
    }
}

/// Changes the object `now` back into `target`, and returns what the server stored.
async fn put_back(
    key: &Key,
    target: &Value,
    written: &Value,
    now: Value,
    api: Api<'_>,
) -> Result<Value> {
    if reversal(key, target, written, &now).is_none() {
        return Ok(now);
    }
    requests::edit(key, now.clone(), api, |now| reversal(key, target, written, now)).await?;
    restore_managers(key, target, now.uid(), api).await
}

/// The merge patch that gives an object the spec of `target`, and takes back what became of its labels and
/// annotations when it was `written`. What others have put there since stays. So do data, and a claim's size.
fn reversal(key: &Key, target: &Value, written: &Value, now: &Value) -> Option<Value> {
    let part = |object: &Value, of_write: &Value| {
        let entries = |map: &str| of_write["metadata"][map].string_map();
        json!({
            "metadata": {
                "labels": entries("labels"),
                "annotations": entries("annotations"),
                "ownerReferences": object["metadata"]["ownerReferences"],
            },
            "spec": if key.kind == CLAIM { &Value::Null } else { &object["spec"] },
        })
    };
    requests::merge_patch(&part(now, written), &part(target, target))
}

/// Creates an object that the update deleted.
async fn make_again(key: &Key, target: &Value, api: Api<'_>) -> Result<Value> {
    let metadata = &target["metadata"];
    let body = json!({
        "metadata": {
            "labels": metadata["labels"],
            "annotations": metadata["annotations"],
            "ownerReferences": metadata["ownerReferences"],
        },
        "spec": target["spec"],
    });
    let made = api.apply(key, MANAGER, &addressed(key, &body)).await?;
    restore_managers(key, target, made.uid(), api).await
}

/// Gives each field back to whoever had it, so that the next apply removes what it would have, and no more.
async fn restore_managers(key: &Key, target: &Value, uid: &str, api: Api<'_>) -> Result<Value> {
    let managers = &target["metadata"]["managedFields"];
    let patch = json!({ "metadata": { "uid": uid, "managedFields": managers } });
    api.patch(key, MANAGER, &patch).await.map_err(Problem::from)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::Kind;

    #[test]
    fn a_reversal_takes_back_the_write_and_keeps_what_others_added_since() {
        let object =
            |labels: Value, spec: Value| json!({ "metadata": { "labels": labels }, "spec": spec });
        let target = object(json!({ "a": "1", "gone": "1" }), json!({ "size": 1 }));
        let written = object(json!({ "a": "2", "new": "2" }), json!({ "size": 2, "more": true }));
        let now = object(json!({ "a": "2", "new": "2", "theirs": "3" }), written["spec"].clone());
        let metadata = json!({ "labels": { "a": "1", "gone": "1", "new": null } });

        let (service, claim) = (Kind::SERVICE.within("a", "b"), CLAIM.within("a", "b"));
        assert_eq!(
            reversal(&service, &target, &written, &now),
            Some(json!({ "metadata": metadata, "spec": { "size": 1, "more": null } }))
        );
        assert_eq!(
            reversal(&claim, &target, &written, &now),
            Some(json!({ "metadata": metadata }))
        );
        assert_eq!(reversal(&service, &written, &written, &now), None);
    }
}
