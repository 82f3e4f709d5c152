//! Run:ai's objects as the API has them, and the calls that all of them share.
//!
//! The server refuses a field that it does not know, so a reply is never sent back as it came.

mod access;
mod cluster;
mod ids;
mod lookup;
mod org_unit;
mod workload;

use gpufleet_plugin::{Context, Problem, Progress, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use access::{AccessRule, Role};
pub use cluster::{Cluster, InstallInfo, Node, NodePool};
pub use ids::{check_cluster_id, check_numeric_id, is_uuid, same_object};
pub use lookup::already_exists;
pub use org_unit::{
    Amounts, Department, OrgUnit, PoolRef, PoolResources, Project, QuotaStatus, SchedulingRules,
    Usage,
};
pub use workload::{Inference, NVCF_FUNCTION, Workload};

use super::Runai;
use crate::http::{Error, Ignored, OnRepeat, Page, all_pages};
use crate::json::{merge, or_default, without_nulls};
use crate::names::no_such_id;

const PAGE_SIZE: usize = 500;

/// The phase of an object whose deletion was accepted.
pub const DELETING: &str = "Deleting";

/// A kind of object with a collection of its own.
pub trait Object: DeserializeOwned + Send + Sync {
    /// As a sentence names it.
    const NOUN: &'static str;
    /// The path of the collection under `/api`.
    const PATH: &'static [&'static str];
    /// The key under which a page lists them.
    const LIST_KEY: &'static str = "";
    /// Whether an empty page may lack that key. Otherwise such a reply is not the API's.
    const OMITS_EMPTY_LIST: bool = false;

    /// Some objects are still served after they were deleted.
    fn is_deleted(&self) -> bool {
        false
    }

    /// Whether its deletion was accepted, and has yet to finish. Nothing can undo that.
    fn is_deleting(&self) -> bool {
        false
    }
}

/// An object whose name is unique in its cluster.
pub trait Named: Object {
    fn id(&self) -> &str;
    fn name(&self) -> &str;
    fn cluster_id(&self) -> &str;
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

    /// The object that a resource's state names. `None` only if it is gone from where it was.
    pub(super) async fn find_own<T: Named>(
        &self,
        id: &str,
        cluster_id: &str,
        cx: &Context,
    ) -> Result<Option<T>> {
        let found = self.find::<T>(id, cx).await?;
        same_object(T::NOUN, id, found.as_ref().is_none_or(|it| it.cluster_id() == cluster_id))?;
        self.installation.check(found, cx)
    }

    pub(super) async fn get_own<T: Named>(
        &self,
        id: &str,
        cluster_id: &str,
        cx: &Context,
    ) -> Result<T> {
        self.find_own(id, cluster_id, cx).await?.ok_or_else(|| no_such_id(T::NOUN, id))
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
        self.find(id, cx).await?.ok_or_else(|| no_such_id(T::NOUN, id))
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
            Ok(Page::of_at_most(PAGE_SIZE, items_of(request.send(cx).await?)?))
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
        self.installation.save(cx)?;
        let is_free = || async {
            match self.find_named::<T>(cluster_id, name, cx).await? {
                None => Ok(Progress::Done(())),
                Some(old) if old.is_deleting() => Ok(Progress::Waiting(format!(
                    "a {} of that name is being deleted, which its cluster must confirm.",
                    T::NOUN
                ))),
                Some(other) => Err(already_exists(T::NOUN, name, other.id())),
            }
        };
        cx.wait("the name to be free", is_free).await?;
        merge(&mut body, serde_json::json!({ "clusterId": cluster_id, "name": name }));
        let request = self.client.post(T::PATH).json(&without_nulls(body));
        Ok(request.create(cx, OnRepeat::Refused, || self.read_named(cluster_id, name, cx)).await?)
    }

    /// Asks for an object's deletion. One that is gone or going already is a success.
    pub(super) async fn delete<T: Object>(
        &self,
        id: &str,
        option: Option<(&str, &str)>,
        cx: &Context,
    ) -> Result<(), Error> {
        let mut request = self.client.delete(path::<T>(id));
        if let Some((name, value)) = option {
            request = request.query(name, value);
        }
        let Err(error) = request.send::<Ignored>(cx).await else { return Ok(()) };
        match self.find::<T>(id, cx).await {
            Ok(None) => Ok(()),
            // A second request is refused, and a lost reply is enough for there to be one.
            Ok(Some(left)) if left.is_deleting() && error.status() == Some(400) => Ok(()),
            _ => Err(error),
        }
    }
}

fn items_of<T: Object>(mut page: serde_json::Map<String, Value>) -> Result<Vec<T>> {
    let unexpected = |reason: String| {
        let detail = format!("The list of {}s cannot be read: {reason}.", T::NOUN);
        Problem::new("Unexpected reply from Run:ai", detail)
    };
    let items = page.remove(T::LIST_KEY).or(T::OMITS_EMPTY_LIST.then_some(Value::Null));
    let items = items.ok_or_else(|| unexpected(format!("it has no `{}`", T::LIST_KEY)))?;
    or_default(items).map_err(|error| unexpected(error.to_string()))
}

/// Filters are joined by commas and offer alternatives with `||`. Neither can be escaped.
fn filter_by(filters: &[(&str, &str)]) -> String {
    let sendable =
        filters.iter().filter(|(_, value)| !value.is_empty() && !value.contains([',', '|']));
    sendable.map(|(field, value)| format!("{field}=={value}")).collect::<Vec<_>>().join(",")
}

/// The server has `""` for much that is not set.
pub fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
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
