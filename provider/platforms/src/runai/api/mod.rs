//! Run:ai's objects as the API has them, and the calls that all of them share.
//!
//! The server refuses a field that it does not know, so a reply is never sent back as it came.

mod access;
mod cluster;
mod lookup;
mod org_unit;
mod workload;

use gpufleet_plugin::{Context, Problem, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

pub use access::{AccessRule, Role};
pub use cluster::{Cluster, InstallInfo, Node, NodePool};
pub use lookup::{
    already_exists, check_cluster_id, check_numeric_id, is_uuid, not_found, same_object,
};
pub use org_unit::{
    Amounts, Department, OrgUnit, PoolRef, PoolResources, Project, QuotaStatus, SchedulingRules,
    Usage,
};
pub use workload::{Inference, NVCF_FUNCTION, Workload};

use super::Runai;
use crate::http::{Error, Ignored, OnRepeat, Page, Request, all_pages};

const PAGE_SIZE: usize = 500;

/// A kind of object with a collection of its own.
pub trait Object: DeserializeOwned + Send + Sync {
    /// As a sentence names it.
    const NOUN: &'static str;
    /// The path of the collection under `/api`.
    const PATH: &'static [&'static str];
    /// The key under which a page lists them.
    const LIST_KEY: &'static str = "";

    /// Some objects are still served after they were deleted.
    fn is_deleted(&self) -> bool {
        false
    }
}

/// An object whose name is unique in its cluster.
pub trait Named: Object {
    fn id(&self) -> &str;
    fn name(&self) -> &str;
}

pub fn path<T: Object>(id: &str) -> impl Iterator<Item = &str> {
    T::PATH.iter().copied().chain([id])
}

impl Runai {
    /// `None` only when Run:ai says that the object is gone.
    pub(super) async fn find<T: Object>(&self, id: &str, cx: &Context) -> Result<Option<T>, Error> {
        match self.client.get(path::<T>(id)).send::<T>(cx).await {
            Err(error) if error.is_gone() => self.confirm_gone(&error, cx).await.map(|()| None),
            outcome => Ok(Some(outcome?).filter(|object| !object.is_deleted())),
        }
    }

    /// A 404 in other words than the usual ones may be about the tenant, and then every path has it.
    async fn confirm_gone(&self, refusal: &Error, cx: &Context) -> Result<(), Error> {
        if refusal.message().contains("requested resource does not exist") {
            return Ok(());
        }
        match self
            .client
            .get(Cluster::PATH)
            .query("verbosity", "metadata")
            .send::<Ignored>(cx)
            .await
        {
            Err(error) if error.status() != Some(403) => Err(error),
            _ => Ok(()),
        }
    }

    pub(super) async fn get<T: Object>(&self, id: &str, cx: &Context) -> Result<T> {
        let missing = || {
            Problem::new(
                format!("No such {}", T::NOUN),
                format!("Run:ai has no {} with the id {id:?}.", T::NOUN),
            )
        };
        self.find(id, cx).await?.ok_or_else(missing)
    }

    /// Every object whose fields have these values. A value that a filter cannot hold is not sent,
    /// and the server may ignore case, so a caller compares users' text again.
    pub(super) async fn list<T: Object>(
        &self,
        filters: &[(&str, &str)],
        cx: &Context,
    ) -> Result<Vec<T>> {
        let filter = &filter_by(filters);
        let listed: Vec<T> = all_pages(|offset| async move {
            let mut request =
                self.client.get(T::PATH).query("offset", offset).query("limit", PAGE_SIZE);
            if !filter.is_empty() {
                request = request.query("filterBy", filter);
            }
            let mut envelope: serde_json::Map<String, Value> = request.send(cx).await?;
            let items =
                or_default(envelope.remove(T::LIST_KEY).unwrap_or_default()).map_err(|error| {
                    Problem::new(
                        "Unexpected reply from Run:ai",
                        format!("A listed {} cannot be read: {error}.", T::NOUN),
                    )
                })?;
            Ok(Page::of_at_most(PAGE_SIZE, items))
        })
        .await?;
        Ok(listed.into_iter().filter(|object| !object.is_deleted()).collect())
    }

    /// Creates an object in a cluster, unless its name is taken.
    pub(super) async fn create_named<T: Named>(
        &self,
        cluster_id: &str,
        name: &str,
        mut body: Value,
        cx: &Context,
    ) -> Result<T> {
        let existing = || self.find_named::<T>(cluster_id, name, cx);
        if let Some(existing) = existing().await? {
            return Err(already_exists(T::NOUN, name, existing.id()));
        }
        extend(&mut body, serde_json::json!({ "clusterId": cluster_id, "name": name }));
        let request = self.client.post(T::PATH).json(&without_nulls(body));
        Ok(request.create(cx, OnRepeat::Refused, existing).await?)
    }

    pub(super) fn deletion<T: Object>(&self, id: &str) -> Request<'_> {
        self.client.delete(path::<T>(id))
    }

    /// Deletes an object that goes at once, or is gone.
    pub(super) async fn delete<T: Object>(&self, id: &str, cx: &Context) -> Result<(), Error> {
        self.deletion::<T>(id).find::<Ignored>(cx).await.map(drop)
    }
}

/// Filters are joined by commas and offer alternatives with `||`. Neither can be escaped.
fn filter_by(filters: &[(&str, &str)]) -> String {
    let sendable =
        filters.iter().filter(|(_, value)| !value.is_empty() && !value.contains([',', '|']));
    sendable.map(|(field, value)| format!("{field}=={value}")).collect::<Vec<_>>().join(",")
}

/// Leaves out what is not set, so that no generation is sent a field that it lacks.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => {
            let set = fields.into_iter().filter(|(_, value)| !value.is_null());
            set.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// Adds the fields of one JSON object to another.
pub fn extend(body: &mut Value, more: Value) {
    if let (Value::Object(body), Value::Object(more)) = (body, more) {
        body.extend(more);
    }
}

/// The server has `""` for much that is not set.
pub fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

/// Reads null as empty.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_cannot_add_to_a_filter() {
        let filters = [
            ("name", "a,phase==Ready"),
            ("type", "a||b"),
            ("phase", ""),
            ("projectId", "7"),
            ("x", "y z"),
        ];
        assert_eq!(filter_by(&filters), "projectId==7,x==y z");
    }
}
