//! What a resource's plan hook works on.

use std::ops::Deref;
use std::sync::Arc;

use tf_provider::AttributePath;

use crate::schema::{Attribute, same_attribute};
use crate::{AttributeValue, Attributes, Context, Data, Draft, Field, Problem, Service};

/// A planned create, update or no-op. It dereferences to the planned values, in which the computed
/// attributes still hold their prior values.
#[derive(Debug)]
pub struct Plan<T> {
    pub(crate) planned: Draft<T>,
    prior: Option<T>,
    /// The top-level attributes whose meaning differs from the prior state's.
    changed: Vec<&'static str>,
    pub(crate) verdict: Verdict,
}

/// What the hook decided.
#[derive(Debug, Default)]
pub(crate) struct Verdict {
    /// Computed attributes that the hook set, and that are not to become unknown.
    pub pinned: Vec<&'static str>,
    pub replace: Vec<AttributePath>,
    pub findings: Vec<Problem>,
    pub advice: Vec<Problem>,
}

impl<T: Attributes> Plan<T> {
    pub(crate) fn new(
        attributes: &[Attribute],
        planned: Data,
        prior_data: &Data,
        prior: Option<T>,
    ) -> Self {
        let differs = |attribute: &&Attribute| {
            !same_attribute(attribute, planned.get(attribute.name), prior_data.get(attribute.name))
        };
        let changed = attributes
            .iter()
            .filter(|attribute| !attribute.local)
            .filter(differs)
            .map(|a| a.name)
            .collect();
        Self { planned: Draft::new(planned), prior, changed, verdict: Verdict::default() }
    }

    /// The refreshed state, or `None` for a create. A replacement is planned again as a create.
    pub fn prior(&self) -> Option<&T> {
        self.prior.as_ref()
    }

    /// Whether apply will call create or update.
    pub fn is_change(&self) -> bool {
        self.prior.is_none() || !self.changed.is_empty()
    }

    /// Whether that holds however the unknown values turn out.
    pub fn is_sure_change(&self) -> bool {
        self.prior.is_none() || self.changed().any(|name| self.planned.data.get(name).is_known())
    }

    /// Whether the attribute's meaning differs from the prior state's, or may.
    pub fn changes<V>(&self, field: Field<V>) -> bool {
        self.changes_name(field.name())
    }

    /// The names of the attributes that an update changes.
    pub fn changed(&self) -> impl Iterator<Item = &'static str> {
        self.changed.iter().copied()
    }

    pub(crate) fn changes_name(&self, name: &str) -> bool {
        self.prior.is_none() || self.changed.contains(&name)
    }

    /// A service, for checks that only a change needs: `None` if nothing changes, if `checks` is off, or if
    /// its settings are not known yet.
    pub async fn service_for_checks<S: Service>(&self, cx: &Context) -> Option<Arc<S>> {
        if self.is_change() && cx.checks_enabled() { cx.service().await.ok() } else { None }
    }

    /// Promises a computed attribute's value. One that differs from the prior state plans an update.
    pub fn set<V: AttributeValue>(&mut self, field: Field<V>, value: &V) {
        self.pin(field.name(), value.encode());
    }

    /// Leaves a computed attribute to apply, and so plans an update.
    pub fn set_unknown<V>(&mut self, field: Field<V>) {
        self.pin(field.name(), Data::Unknown);
    }

    /// Replaces the object because of a change at this attribute.
    pub fn replace(&mut self, path: impl Into<AttributePath>) {
        self.verdict.replace.push(path.into());
    }

    /// Reports something that will not work. It follows the provider's `checks`: it can be an error on create,
    /// or when an attribute that is declared [`checked`](Attribute::checked) changes.
    pub fn finding(&mut self, problem: Problem) {
        self.verdict.findings.push(problem);
    }

    /// Reports something that may not work, such as a finding that depends on the order of planning.
    /// It is never an error.
    pub fn advise(&mut self, problem: Problem) {
        self.verdict.advice.push(problem);
    }

    fn pin(&mut self, name: &'static str, value: Data) {
        if *self.planned.data.get(name) != value {
            self.changed.push(name);
        }
        self.planned.data.set(name, value);
        self.verdict.pinned.push(name);
    }
}

impl<T> Deref for Plan<T> {
    type Target = Draft<T>;

    fn deref(&self) -> &Draft<T> {
        &self.planned
    }
}
