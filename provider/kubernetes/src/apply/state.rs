//! What we last wrote, kept in Terraform's private state.
//!
//! Drift is measured against it, so a release that renders an object differently reports none. It is in
//! users' state: add only fields with defaults. It holds no versions or times, which would make every
//! refresh a change.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::drift::{Baseline, Expected};
use super::fields::{self, FieldPath};
use super::manifest::{CLAIM, Lifetime, MANAGER, Manifest, prune};
use super::objects::Objects;
use super::owner::OwnerAnnotation;
use super::{managed_fields, schema};
use crate::client::{Json, Key, Kind};

#[derive(Clone, Serialize, Deserialize)]
pub struct AppliedState<F> {
    pub facts: F,
    #[serde(rename = "parts")]
    pub objects: Objects<AppliedObject>,
    /// The last write failed or was stopped on the way, so it must not pass for done.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The id of the last write that state knows of, as in the main object's [`OwnerAnnotation`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub write: Option<String>,
    /// The fingerprints of the intruders that were there at the first refresh, which sets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerated: Option<Vec<String>>,
    /// Whether the objects were ours before they had baselines, as under 0.1.0 or after the CLI lost this state.
    /// What their first baselines found is then someone else's addition, and is reported as accepted.
    #[serde(default = "yes")]
    pub predates_baselines: bool,
}

fn yes() -> bool {
    true
}

/// An [`AppliedState`] as a plan reads it. The objects are most of its size.
#[derive(Deserialize)]
pub struct FactsOnly<F> {
    pub facts: F,
}

impl<F> AppliedState<F> {
    /// The annotation of a write that reached `main`, and never reached state.
    pub fn unrecorded_write(&self, main: &Value) -> Option<OwnerAnnotation> {
        let applied = Some(&self.objects.main).filter(|applied| applied.is(main))?;
        let annotation = applied.annotation_on(main).filter(|it| it.write != self.write)?;
        // `kubectl rollout undo` brings back an old annotation along with the others.
        let path = OwnerAnnotation::path(applied.borrower.is_some());
        managed_fields::has_set_field(main, applied.manager(), &path).then_some(annotation)
    }

    /// Takes in an [unrecorded write](Self::unrecorded_write).
    pub fn catch_up(&mut self, live: &Value) {
        let Some(annotation) = self.unrecorded_write(live) else { return };
        let main = &mut self.objects.main;
        // On a borrowed object that write may have begun an override or ended one, and state may since
        // have taken the owner's value for ours. Only the object knows which fields we hold.
        let declared = fields::leaves(&main.applied).into_iter().map(|(path, _)| path);
        let overridden = main.overridden.iter().chain(&annotation.overridden);
        let doubted: Vec<_> = declared
            .filter(|_| main.borrower.is_some())
            .chain(overridden.map(|(path, _)| path.clone()))
            .collect();
        for path in &doubted {
            let is_ours = managed_fields::has_applied_field(live, main.manager(), path);
            match path.get(live).filter(|_| is_ours) {
                Some(ours) => path.set(&mut main.applied, ours.clone()),
                None => path.remove(&mut main.applied),
            }
        }
        main.overridden.clone_from(&annotation.overridden);
        self.add_unrecorded_children(&annotation);
    }

    /// Adds the children that a killed run may have made. Each counts only if it bears the resource's mark.
    pub fn add_unrecorded_children(&mut self, annotation: &OwnerAnnotation) {
        for key in &annotation.others {
            if self.object(key).is_none() {
                self.objects.children.push(AppliedObject {
                    owner: Some(annotation.owner.clone()),
                    obsolete: true,
                    ..AppliedObject::intended(&Manifest::new(key.clone(), Value::Null), None)
                });
            }
        }
    }

    pub fn object(&self, key: &Key) -> Option<&AppliedObject> {
        self.objects.iter().find(|applied| applied.key.is_same_object(key))
    }
}

/// One of the objects that a resource is made of.
#[derive(Clone, Serialize, Deserialize)]
pub struct AppliedObject {
    pub key: Key,
    /// The object's UID, once we have seen it.
    #[serde(default)]
    pub uid: Option<String>,
    /// The resource's mark, as in the object's [`OwnerAnnotation`].
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// The declared fields, with the values that the server stored for them.
    pub applied: Value,
    /// The rest of what the server stored. `None` until the first refresh after an import or an upgrade.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Baseline>,
    /// The declared fields whose values state does not hold. Each is intact while we own it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub opaque: Vec<FieldPath>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub borrower: Option<String>,
    #[serde(default, skip_serializing_if = "Lifetime::is_declared")]
    pub lifetime: Lifetime,
    /// Where an imported object differs from what we would have written, and what that was. We send none of
    /// these until the configuration changes it, so that adopting a Deployment does not restart it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untouched: Vec<(FieldPath, Value)>,
    /// The owner's values that ours have replaced on a borrowed object, to be put back.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub overridden: Vec<(FieldPath, Value)>,
    /// The resource no longer declares the object, which has yet to be removed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub obsolete: bool,
}

impl AppliedObject {
    /// An object that is about to be written.
    pub fn intended(manifest: &Manifest, previous: Option<&Self>) -> Self {
        let mut untouched = previous.map(|it| it.untouched.clone()).unwrap_or_default();
        untouched.retain(|(unit, value)| unit.get(&manifest.body) == Some(value));
        let content = fields::leaves_where(&manifest.body, |path, _| {
            manifest.lifetime == Lifetime::Revision && path.is_under_any(&schema::DATA)
        });
        let mut intended = Self {
            key: manifest.key.clone(),
            uid: previous.and_then(|it| it.uid.clone()),
            owner: previous.and_then(|it| it.owner.clone()),
            applied: Value::Null,
            baseline: previous.and_then(|it| it.baseline.clone()),
            opaque: content.into_iter().map(|(path, _)| path).collect(),
            borrower: manifest.borrower.clone(),
            lifetime: manifest.lifetime,
            untouched,
            overridden: Vec::new(),
            obsolete: false,
        };
        intended.applied = manifest.storable(intended.to_send(manifest));
        intended
    }

    /// An object that a write finds, and that state lacks. What others added to a predecessor's object is drift.
    /// A borrowed object and a claim are taken as they are.
    pub fn taken_up(manifest: &Manifest, live: &Value) -> Self {
        let intended = Self::intended(manifest, None);
        if manifest.borrower.is_some() || manifest.key.kind == CLAIM {
            return intended;
        }
        let expected = Expected { applied: &intended, manifest: Some(manifest) };
        Self { baseline: expected.admitted_baseline(live), ..intended }
    }

    /// An object that we wrote, and that state has lost.
    pub fn written_earlier(manifest: &Manifest, live: &Value) -> Self {
        let mut written = Self::intended(manifest, None);
        // The server fills defaults into a value that it takes whole, such as `fieldRef`. Whoever changes such a
        // value takes it from us.
        let is_completed = |path: &FieldPath, value: &Value| {
            (value.is_object() || value.is_array())
                && !fields::holds(live, path, value)
                && managed_fields::has_applied_field(live, manifest.manager(), path)
        };
        let intended = written.applied.clone();
        for (path, _) in fields::leaves_where(&intended, is_completed) {
            if let Some(stored) = path.get(live) {
                path.set(&mut written.applied, stored.clone());
            }
        }
        Self { uid: Some(live.uid().to_owned()), ..written }
    }

    /// An object that exists already, and that we have not written.
    pub fn adopted(manifest: &Manifest, live: &Value) -> Self {
        let body = manifest.storable(manifest.body.clone());
        let differing = fields::leaves_where(&body, |path, value| {
            !fields::holds(live, path, value)
                && !managed_fields::has_applied_field(live, manifest.manager(), path)
        });
        let mut adopted = Self::intended(manifest, None);
        for unit in
            differing.iter().map(|(path, _)| path.item_missing_from(live).unwrap_or(path.unit()))
        {
            unit.remove(&mut adopted.applied);
            // The object's own labels restart nothing, and ours is how a refresh finds it.
            let is_new = !unit.is_under_any(&["metadata"])
                && !adopted.untouched.iter().any(|(known, _)| *known == unit);
            if let Some(value) = unit.get(&body).filter(|_| is_new) {
                adopted.untouched.push((unit, value.clone()));
            }
        }
        adopted.applied = fields::project(live, &adopted.applied);
        adopted.uid = Some(live.uid().to_owned());
        adopted
    }

    /// An [adopted](Self::adopted) child. Once we have written it, it must have the main object's labels and
    /// annotations, since every write sends them to both.
    pub fn adopted_child(manifest: &Manifest, live: &Value) -> Self {
        let mut adopted = Self::adopted(manifest, live);
        if managed_fields::has_applied(live, manifest.manager()) {
            let is_metadata = |path: &FieldPath, _: &Value| path.is_under_any(&["metadata"]);
            for (path, value) in fields::leaves_where(&manifest.body, is_metadata) {
                path.set(&mut adopted.applied, value.clone());
            }
        }
        adopted
    }

    /// The manifest without what is to stay untouched.
    pub fn to_send(&self, manifest: &Manifest) -> Value {
        let mut body = manifest.body.clone();
        self.untouched.iter().for_each(|(unit, _)| unit.remove(&mut body));
        prune(&mut body);
        body
    }

    /// Whether the values of the object's data must stay out of state.
    pub fn is_opaque(&self) -> bool {
        self.key.kind == Kind::SECRET || self.lifetime == Lifetime::Revision
    }

    /// Whether this is the object, and not a stranger's or another stack's under its name.
    /// A restore from backup changes the UID, but keeps the annotation.
    pub fn is(&self, object: &Value) -> bool {
        self.uid.as_deref() == Some(object.uid())
            || match self.annotation_on(object) {
                Some(annotation) => self.owner == Some(annotation.owner),
                None => self.borrower.is_some(),
            }
    }

    pub fn annotation_on(&self, object: &Value) -> Option<OwnerAnnotation> {
        OwnerAnnotation::on(object, self.borrower.is_some())
    }

    /// The longer of what state and the object say, since a killed run can leave either behind the other.
    pub fn lifetime_of(&self, object: &Value) -> Lifetime {
        self.annotation_on(object).map_or(self.lifetime, |it| it.lifetime.max(self.lifetime))
    }

    /// Whether the object must stay for as long as the resource's pods may use it.
    pub fn is_for_pods(&self, object: &Value) -> bool {
        match self.lifetime_of(object) {
            Lifetime::Declared => self.key.kind == CLAIM,
            Lifetime::Revision => true,
            Lifetime::Kept => false,
        }
    }

    /// Notes the values of `live` that this object is about to replace. Returns the owner's values to put back.
    pub fn note_overrides(
        &mut self,
        previous: Option<&Self>,
        live: &Value,
    ) -> Vec<(FieldPath, Value)> {
        let was_ours = |path: &FieldPath| {
            previous.is_some_and(|previous| path.get(&previous.applied).is_some())
                || managed_fields::has_applied_field(live, self.manager(), path)
        };
        let is_declared = |path: &FieldPath| path.get(&self.applied).is_some();
        let replaced =
            fields::leaves(&self.applied).into_iter().filter(|(path, _)| !was_ours(path));
        let replaced =
            replaced.filter_map(|(path, _)| path.get(live).cloned().map(|theirs| (path, theirs)));
        let earlier = previous.into_iter().flat_map(|previous| previous.overridden.clone());
        let overridden = earlier.filter(|(path, _)| is_declared(path)).chain(replaced).collect();

        let mut ended = previous.map(|it| it.overrides_in_force(live)).unwrap_or_default();
        ended.retain(|(path, _)| !is_declared(path));
        self.overridden = overridden;
        ended
    }

    /// The owner's values, where `live` still has ours in their place.
    pub fn overrides_in_force(&self, live: &Value) -> Vec<(FieldPath, Value)> {
        let is_in_force =
            |(path, _): &&(FieldPath, Value)| path.get(live) == path.get(&self.applied);
        self.overridden.iter().filter(is_in_force).cloned().collect()
    }

    pub fn manager(&self) -> &str {
        self.borrower.as_deref().unwrap_or(MANAGER)
    }
}
