//! What differs between kinds of workload.

use std::collections::BTreeMap;

use futures::future::BoxFuture;
use serde_json::Value;

use super::diagnosis::Cause;
use super::{Deployment, LeaderWorkerSet, RolloutProgress};
use crate::apply::FieldPath;
use crate::client::{Api, ApiError, Kind, Selection};

/// Every kind of workload that a function can be.
pub const KINDS: [&dyn WorkloadKind; 2] = [&Deployment, &LeaderWorkerSet];

/// A kind of object that keeps a function's pods running. Only its implementation knows how such an object
/// spells its spec and its status.
pub trait WorkloadKind: Sync {
    fn api_kind(&self) -> Kind;

    /// Where it has its revision: all that its pods are made from, and replaced for.
    fn revision_field(&self) -> &'static [&'static str];

    /// The template, within a revision, of the pods that take requests.
    fn template_in<'a>(&self, revision: &'a Value) -> &'a Value;

    /// Where it has `maxSurge` and `maxUnavailable`. A strategy that stops all replicas first has no such field.
    fn bounds_field(&self) -> &'static [&'static str];

    /// All that it stores in that field for these two bounds.
    fn stored_bounds(&self, bounds: Value) -> Value;

    /// The labels by which it finds its pods, if it has any that cannot change.
    fn selector(&self, workload: &Value) -> Option<BTreeMap<String, String>>;

    /// The labels that its controller adds to the pods which take requests.
    fn serving_labels(&self, name: &str) -> BTreeMap<String, String>;

    /// Its pods, of every revision.
    fn pods(&self, workload: &Value) -> Selection;

    fn pods_per_replica(&self, workload: &Value) -> u32;

    /// How far its controller has come.
    fn progress(&self, workload: &Value) -> RolloutProgress;

    /// What its controllers themselves say is in their way. What cannot be read is left out of account.
    fn obstacle<'a>(&self, workload: &'a Value, api: Api<'a>) -> BoxFuture<'a, Option<Cause>>;

    /// The revisions that its controller still keeps, oldest first.
    fn revisions<'a>(
        &self,
        workload: &'a Value,
        api: Api<'a>,
    ) -> BoxFuture<'a, Result<Vec<Revision>, ApiError>>;

    /// The revision that it has now.
    fn revision<'a>(&self, workload: &'a Value) -> &'a Value {
        FieldPath::new(self.revision_field()).get(workload).unwrap_or(&Value::Null)
    }

    /// The template of the pods that take requests.
    fn template<'a>(&self, workload: &'a Value) -> &'a Value {
        self.template_in(self.revision(workload))
    }
}

/// Told by its spec, since the items of a list of Deployments name no kind.
pub fn kind_of(workload: &Value) -> &'static dyn WorkloadKind {
    if LeaderWorkerSet.revision(workload).is_null() { &Deployment } else { &LeaderWorkerSet }
}

/// The template of the pods that take requests, in a workload of any kind.
pub fn template_of(workload: &Value) -> &Value {
    kind_of(workload).template(workload)
}

/// One revision that a workload has had.
pub struct Revision {
    /// Whether it is the one that the workload has now.
    pub is_current: bool,
    pub pods: Selection,
    /// As the workload had it in its [revision field](WorkloadKind::revision_field).
    pub content: Value,
    /// How many of its replicas serve.
    pub available: u32,
}
