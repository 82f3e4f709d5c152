//! What a create or an update is going to write, as a pure function of what is desired, applied and found.

use gpufleet_plugin::differences;
use serde_json::Value;

use super::drift::{ApprovedPlan, Baseline, Expected, Revert};
use super::fields::{self, FieldPath};
use super::manifest::{CLAIM, Lifetime};
use super::objects::{Live, Objects};
use super::owner::{MOST_LISTED, OwnerAnnotation, random_id};
use super::state::{AppliedObject, AppliedState};
use super::{Composite, Manifest, addressed, managed_fields, merging, observed, rendered, schema};
use crate::client::{Json, Key, Kind};

pub struct WritePlan {
    pub writes: Objects<ObjectWrite>,
    /// The children that the resource no longer declares.
    pub obsolete: Vec<AppliedObject>,
}

pub struct ObjectWrite {
    pub manifest: Manifest,
    pub found: Option<Value>,
    /// What state will say of the object.
    pub applied: AppliedObject,
    /// Whether `found` is deleted first, since it cannot be changed into the manifest.
    pub recreates: bool,
    body: Value,
    /// The declared fields of `body`, as state may hold them.
    intended: Value,
    /// What the write does about drift.
    pub revert: Revert,
    /// A borrowed child has none.
    pub annotation: Option<OwnerAnnotation>,
    /// The fields to make ours alone first, so that apply removes what we do not send of them.
    pub seized: Vec<FieldPath>,
    /// The owner's values to put back, where we no longer override them.
    pub restored: Vec<(FieldPath, Value)>,
    /// Our other manager, when the object goes from owned to borrowed or back.
    pub former_manager: Option<String>,
}

/// The resource before an update.
pub struct Prior<'a, R: Composite> {
    pub resource: &'a R,
    pub state: &'a AppliedState<R::Facts>,
}

impl WritePlan {
    pub fn new<R: Composite>(
        desired: &R,
        facts: &R::Facts,
        manifests: Objects<Manifest>,
        found: &Live,
        prior: Option<Prior<'_, R>>,
        approved: &ApprovedPlan,
    ) -> Self {
        let owner = desired.common().owner_mark.clone().unwrap_or_default();
        let shown = prior.as_ref().and_then(|it| rendered(it.resource, &it.state.facts).ok());
        let mut obsolete: Vec<_> =
            prior.iter().flat_map(|prior| prior.state.objects.iter()).cloned().collect();
        let mut plan = |manifest: Manifest, is_main: bool| {
            let is_same = |key: &Key| key.is_same_object(&manifest.key);
            let position = obsolete.iter().position(|old| is_same(&old.key));
            let mut old = position.map(|position| obsolete.remove(position));
            let object = found.get(&manifest.key).cloned();
            let recreates =
                object.as_ref().is_some_and(|it| must_recreate::<R>(facts, &manifest, it));
            if let Some(AppliedObject { key, untouched, .. }) = &mut old {
                untouched.retain(|(unit, value)| {
                    !recreates && !is_needed(desired, facts, found, key, unit, value)
                });
            }
            let shown = shown.iter().flat_map(Objects::iter).find(|shown| is_same(&shown.key));
            let mut write = ObjectWrite::new(manifest, is_main, object, old, shown, approved);
            write.applied.owner = Some(owner.clone());
            if recreates { write.recreating() } else { write }
        };
        let mut writes = Objects {
            main: plan(manifests.main, true),
            children: manifests.children.into_iter().map(|child| plan(child, false)).collect(),
        };
        obsolete.iter_mut().for_each(|child| child.obsolete = true);

        let of_resource = OwnerAnnotation { owner, ..OwnerAnnotation::default() };
        for child in writes.children.iter_mut().filter(|it| it.manifest.borrower.is_none()) {
            let lifetime = child.manifest.lifetime;
            let main = (lifetime == Lifetime::Kept).then(|| writes.main.manifest.key.clone());
            child.annotation = Some(OwnerAnnotation { lifetime, main, ..of_resource.clone() });
        }
        let children = writes.children.iter().map(|child| &child.applied).chain(&obsolete);
        let own = children.filter(|child| child.borrower.is_none());
        writes.main.annotation = Some(OwnerAnnotation {
            write: Some(random_id()),
            others: own.take(MOST_LISTED).map(|child| child.key.clone()).collect(),
            overridden: writes.main.applied.overridden.clone(),
            ..of_resource
        });
        Self { writes, obsolete }
    }

    /// The main object's annotation.
    pub fn annotation(&self) -> OwnerAnnotation {
        self.writes.main.annotation.clone().unwrap_or_default()
    }

    pub fn expectations(&self) -> Vec<Expected<'_>> {
        let writes = self.writes.iter();
        writes.map(|it| Expected { applied: &it.applied, manifest: Some(&it.manifest) }).collect()
    }

    /// What state says of each object, as far as the writes have got.
    pub fn applied(&self) -> Objects<AppliedObject> {
        let children = self.writes.children.iter().map(|child| &child.applied);
        Objects {
            main: self.writes.main.applied.clone(),
            children: children.chain(&self.obsolete).cloned().collect(),
        }
    }
}

impl ObjectWrite {
    /// `shown` is the object as the prior attributes describe it.
    fn new(
        mut manifest: Manifest,
        is_main: bool,
        found: Option<Value>,
        old: Option<AppliedObject>,
        shown: Option<&Manifest>,
        approved: &ApprovedPlan,
    ) -> Self {
        let mut revert = Revert::default();
        if let Some(found) = &found {
            let known = old.clone().filter(|old| old.is(found) && !old.obsolete);
            let known = known.unwrap_or_else(|| AppliedObject::taken_up(&manifest, found));
            revert = Revert::new(&known, &manifest, found, approved);
            let mut cleared = found.clone();
            revert.removed.iter().for_each(|addition| addition.remove(&mut cleared));
            keep_what_cannot_go(&mut manifest, &cleared);
        }
        let mut applied = AppliedObject::intended(&manifest, old.as_ref());
        if found.is_none() {
            applied.baseline = Some(Baseline::default());
        }
        let mut body = applied.to_send(&manifest);
        let last_applied = old.as_ref().map_or(&Value::Null, |old| &old.applied);

        let earlier = std::iter::once(last_applied).chain(shown.map(|shown| &shown.body));
        let gone = earlier
            .flat_map(fields::leaves)
            .map(|(path, _)| path)
            .filter(|path| path.get(&manifest.body).is_none() && !manifest.released.contains(path));
        let mut seized: Vec<_> = gone.map(|path| path.removal(&manifest.body)).collect();

        let mut restored = Vec::new();
        if let Some(found) = &found {
            // Not `body`: a variable whose source an import left untouched would pass for a plain one.
            seized.extend(merging::clashes(&manifest.body, last_applied, found));
            seized.retain(|path| !revert.keeps(path));
            revert.skip_removed(&seized);
            revert.keep_ignored(&mut body, found);
            if manifest.borrower.is_none() {
                seized.extend(revert.removed.iter().cloned());
                revert.restored.iter().for_each(|(path, it)| path.set(&mut body, it.clone()));
            }
            merging::keep_order(&mut body, found);
            // Not on nodes, where the value that a group overrides may be another group's.
            if is_main && manifest.borrower.is_some() {
                restored = applied.note_overrides(old.as_ref(), found);
            }
        }
        let former_manager =
            old.as_ref().map(AppliedObject::manager).filter(|old| *old != manifest.manager());
        let former_manager = former_manager.map(str::to_owned);
        Self {
            manifest,
            found,
            intended: applied.applied.clone(),
            revert,
            applied,
            recreates: false,
            body,
            annotation: None,
            seized,
            restored,
            former_manager,
        }
    }

    /// A released field, such as the replica count that an autoscaler chose, carries over to the new object.
    fn recreating(mut self) -> Self {
        for path in &self.manifest.released {
            if let Some(value) = self.found.as_ref().and_then(|found| path.get(found)) {
                path.set(&mut self.body, value.clone());
            }
        }
        self.applied.baseline = Some(Baseline::default());
        Self { recreates: true, revert: Revert::default(), ..self }
    }

    /// The object to send.
    pub fn object(&self) -> Value {
        let mut object = addressed(&self.manifest.key, &self.body);
        if let Some(annotation) = &self.annotation {
            annotation.attach(&mut object, self.manifest.borrower.is_some());
        }
        object
    }

    /// The object as it should be, where `stored` shows that apply has not undone all the drift. Apply cannot on a
    /// borrowed object, nor where the server divides fields otherwise than [`schema`] says.
    pub fn completed(&self, stored: &Value) -> Value {
        let mut object = stored.clone();
        for addition in &self.revert.removed {
            addition.remove_and_prune(&mut object, &self.body);
        }
        for (path, value) in
            self.revert.restored.iter().filter(|_| self.manifest.borrower.is_some())
        {
            path.set(&mut object, value.clone());
        }
        let is_merged_with_others = |list: &FieldPath, value: &Value| {
            value.is_array()
                && managed_fields::has_others_items(stored, list, self.manifest.manager())
        };
        for (list, ours) in fields::leaves_where(&self.body, is_merged_with_others) {
            list.set(&mut object, ours.clone());
        }
        object
    }

    /// The baseline's fields that were sent to put them back. They must not stay ours, or the next apply, which
    /// does not send them, would remove them.
    pub fn to_release(&self) -> Vec<FieldPath> {
        self.revert.restored.iter().map(|(path, _)| path.removal(&self.intended)).collect()
    }

    /// Takes in the server's reply, after which the write can be repeated.
    pub fn done(&mut self, stored: &Value) {
        let before = self.found.as_ref().filter(|found| found.uid() == stored.uid());
        let readings = [before.unwrap_or(&Value::Null), stored];
        self.revert.take_reply(
            &mut self.applied,
            &self.manifest,
            &self.intended,
            &self.seized,
            readings,
        );
        self.applied.uid = Some(stored.uid().to_owned());
        self.found = Some(stored.clone());
        self.recreates = false;
    }

    /// Whether Kubernetes is to remove this child along with `main`, so that nothing is left when that is
    /// deleted outside.
    pub fn goes_with(&self, main: &Manifest) -> bool {
        let child = &self.manifest;
        let is_in_reach = main.key.namespace.is_none() || main.key.namespace == child.key.namespace;
        is_in_reach
            && main.borrower.is_none()
            && child.borrower.is_none()
            && child.lifetime != Lifetime::Kept
    }
}

fn must_recreate<R: Composite>(facts: &R::Facts, manifest: &Manifest, live: &Value) -> bool {
    let has_other_role =
        manifest.key.kind == Kind::ROLE_BINDING && manifest.body["roleRef"] != live["roleRef"];
    manifest.borrower.is_none()
        && manifest.key.kind != CLAIM
        && (has_other_role || R::must_recreate(facts, manifest, live))
}

/// Declares what the object has, where the manifest must not take it away: the size that a claim has grown to,
/// and the content of a revision whose values are not at hand.
fn keep_what_cannot_go(manifest: &mut Manifest, found: &Value) {
    let mut kept = Vec::new();
    let size = FieldPath::new(&["spec", "resources", "requests", "storage"]);
    let size_of = |claim| size.get(claim).and_then(Json::quantity);
    if manifest.key.kind == CLAIM && size_of(found) > size_of(&manifest.body) {
        kept.push(size.clone());
    }
    let has_content = schema::DATA.iter().any(|map| !manifest.body[map].is_null());
    if manifest.lifetime == Lifetime::Revision && !has_content {
        kept.extend(schema::DATA.map(|map| FieldPath::new(&[map])));
    }
    for path in kept {
        path.get(found).into_iter().for_each(|value| path.set(&mut manifest.body, value.clone()));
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
