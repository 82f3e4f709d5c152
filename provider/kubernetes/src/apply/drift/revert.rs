//! What one write does about the drift of its object. Pure.
//!
//! Any apply puts back what we declare. The rest is done in the same request, so that pods roll once: additions are
//! made ours and then not sent, and the baseline's values are sent and then released.

use serde_json::Value;

use super::baseline::{Baseline, Written};
use super::compare::{Change, Difference, Expected};
use super::entry::Drift;
use super::ignore::IgnoreDrift;
use crate::apply::fields::{self, FieldPath};
use crate::apply::manifest::Manifest;
use crate::apply::state::AppliedObject;
use crate::apply::{concealing, managed_fields};

/// What the user has agreed to by applying a plan.
#[derive(Default)]
pub struct ApprovedPlan {
    /// The drift that the plan showed, less what is ignored. What came after the plan is left for the next one.
    pub shown: Vec<Drift>,
    pub ignore: IgnoreDrift,
}

#[derive(Default)]
pub struct Revert {
    /// The additions to remove.
    pub removed: Vec<FieldPath>,
    /// The baseline's values to put back.
    pub restored: Vec<(FieldPath, Value)>,
    /// The baseline's fields that cannot be put back, since state does not hold their values.
    pub unrestorable: Vec<FieldPath>,
    /// The owner's fields on a borrowed object that begin to count with this write, with the values that they then have.
    retaken: Vec<FieldPath>,
    /// The ignored changes to declared fields, which the write must not undo.
    kept: Vec<Difference>,
    /// The baseline before the write.
    baseline: Baseline,
}

impl Revert {
    /// `old` is state's entry for the `found` object, or what is to be applied if state has no entry.
    pub fn new(
        old: &AppliedObject,
        manifest: &Manifest,
        found: &Value,
        approved: &ApprovedPlan,
    ) -> Self {
        let first = Expected { applied: old, manifest: Some(manifest) };
        let first = first.first_baseline(found, &approved.shown);
        let baseline = first.or_else(|| old.baseline.clone()).unwrap_or_default();
        let old = AppliedObject { baseline: Some(baseline.clone()), ..old.clone() };
        let expected = Expected { applied: &old, manifest: Some(manifest) };

        let is_shown =
            |path: &FieldPath| approved.shown.iter().any(|it| expected.is_about(it, path));
        let added = expected.additions(&baseline, found, &manifest.body).into_iter();
        let removed = added.map(|it| it.path).filter(is_shown).collect();
        let mut revert = Self { removed, ..Self::default() };
        // The server fills in `serviceAccountName` and `serviceAccount` from each other.
        let accounts = revert.removed.iter().filter(|path| path.ends_with("serviceAccountName"));
        let aliases: Vec<_> = accounts.filter_map(|path| path.sibling("serviceAccount")).collect();
        revert.removed.extend(aliases);

        if old.borrower.is_some() {
            let is_owners = |path: &FieldPath, _: &Value| {
                !expected.is_in_scope(path) || path.get(&old.applied).is_some()
            };
            let owners = fields::leaves_where(found, is_owners).into_iter();
            revert.retaken = owners.map(|(path, _)| path).collect();
        }

        let mut last_sent = old.applied.clone();
        baseline.sent.iter().for_each(|(path, sent)| path.set(&mut last_sent, sent.clone()));
        for difference in expected.differences(found) {
            let (path, Change::From(former)) = (&difference.path, &difference.change) else {
                continue;
            };
            if difference.is_declared {
                let is_redeclared = !fields::same_at(path, &last_sent, &manifest.body);
                let entry = expected.entry(&difference, found, &approved.ignore);
                if approved.ignore.covers(&entry) && !is_redeclared {
                    revert.kept.push(difference);
                } else if is_shown(path) {
                    revert.removed.extend(added_within(path, found, manifest));
                }
            } else if is_shown(path) && !is_now_declared(path, &old, manifest) {
                revert.put_back(path, former, &baseline, &manifest.body);
            }
        }
        Self { baseline, ..revert }
    }

    fn put_back(&mut self, path: &FieldPath, former: &Value, baseline: &Baseline, ours: &Value) {
        let is_held = !concealing::is_concealed(former)
            && !fields::leaves(former).iter().any(|(_, value)| concealing::is_concealed(value));
        if is_held {
            self.restored.push((path.clone(), former.clone()));
        } else if path.removal(ours).get(&baseline.found).is_none() {
            // Admission added this structure, and adds it again once the whole of it is removed.
            self.removed.push(path.removal(ours));
        } else {
            self.unrestorable.push(path.clone());
        }
    }

    /// Leaves out the baseline's values within fields that the write removes anyway. A field that admission had set is
    /// among those only because an attribute showed the drift, and gets its value back: not every webhook sees updates.
    pub fn skip_removed(&mut self, gone: &[FieldPath]) {
        let mut gone = gone.to_vec();
        gone.retain(|path| {
            !self.restored.iter().any(|(it, _)| it == path)
                || path.get(&self.baseline.found).is_some()
        });
        gone.extend(self.removed.iter().cloned());
        self.restored.retain(|(path, _)| !gone.iter().any(|it| path.starts_with(it)));
    }

    /// Gives the ignored fields their live values in what is to be sent.
    pub fn keep_ignored(&self, body: &mut Value, found: &Value) {
        for Difference { path, .. } in &self.kept {
            match path.get(found) {
                Some(theirs) => path.set(body, theirs.clone()),
                None => path.remove(body),
            }
        }
    }

    pub fn keeps(&self, path: &FieldPath) -> bool {
        self.kept.iter().any(|kept| kept.path.starts_with(path) || path.starts_with(&kept.path))
    }

    /// Takes a write's reply into `applied`. `intended` is what was declared, and `seized` what was not to stay.
    pub fn take_reply(
        &mut self,
        applied: &mut AppliedObject,
        manifest: &Manifest,
        intended: &Value,
        seized: &[FieldPath],
        [before, reply]: [&Value; 2],
    ) {
        let mut reply = reply.clone();
        self.kept.iter().for_each(|difference| difference.undo(&mut reply));
        let mut admission = Baseline::default();
        applied.applied = admission.note_admission(intended, &reply, manifest.manager());

        let mut old = self.baseline.clone();
        let undeclared = Expected { applied, manifest: Some(manifest) }.undeclared(&reply);
        for unit in self.unrestorable.iter().chain(&self.retaken) {
            old.forget(unit);
            let now = undeclared.iter().filter(|(path, _)| path.starts_with(unit));
            now.for_each(|(path, value)| path.set_leaf(&mut old.found, value));
        }
        let restored = self.restored.iter().map(|(path, _)| path);
        let attempted: Vec<_> =
            seized.iter().chain(&self.removed).chain(restored).cloned().collect();
        let written = Written {
            before,
            reply: &reply,
            manager: manifest.manager(),
            declared: &applied.applied,
            attempted: &attempted,
        };
        let mut next = old.after(written, undeclared);
        next.sent = admission.sent;
        applied.baseline = Some(next.clone());
        self.baseline = next;
    }
}

/// Whether the configuration has taken over a field of the baseline. What an import left untouched is not sent.
fn is_now_declared(path: &FieldPath, old: &AppliedObject, manifest: &Manifest) -> bool {
    let is_untouched = |(unit, value): &(FieldPath, Value)| {
        path.starts_with(unit) && unit.get(&manifest.body) == Some(value)
    };
    path.get(&manifest.body).is_some() && !old.untouched.iter().any(is_untouched)
}

/// What others added to a map that we take for one value, and that the server merges, such as `emptyDir`.
fn added_within(map: &FieldPath, found: &Value, manifest: &Manifest) -> Vec<FieldPath> {
    let entries = map.get(found).and_then(Value::as_object).into_iter().flatten();
    let is_merged = managed_fields::has_others_items(found, map, manifest.manager());
    let paths = entries.map(|(name, _)| map.field(name));
    paths.filter(|path| is_merged && path.get(&manifest.body).is_none()).collect()
}
