//! What a cluster has installed. Only the groups in use are ever asked about.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use http::Method;
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Api, ApiError, Json, Kind, Request};

/// The versions of each API group, the preferred one first.
type Groups = Result<Arc<BTreeMap<String, Vec<String>>>, ApiError>;
type Plurals = Result<Arc<Vec<String>>, ApiError>;

const DEFINITION: Kind =
    Kind::new("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions");

/// A group that was just installed is listed a moment before it answers.
const NEW_GROUP_LAG: Duration = Duration::from_secs(3);

impl Api<'_> {
    /// The kind at its own version if the cluster serves that, or else at the best one that it does.
    /// Asked once a run; see [`served_now`](Self::served_now).
    pub async fn served(self, kind: &Kind) -> Result<Option<Kind>, ApiError> {
        let groups = self.cached("groups", Box::pin(self.groups())).await?;
        let mut versions: Vec<_> = groups.get(kind.group()).into_iter().flatten().collect();
        versions.sort_by_key(|version| **version != kind.api_version);
        for version in versions {
            if self
                .cached(version, Box::pin(self.plurals(version)))
                .await?
                .iter()
                .any(|plural| *plural == kind.plural)
            {
                return Ok(Some(Kind { api_version: version.clone().into(), ..kind.clone() }));
            }
        }
        Ok(None)
    }

    /// As [`served`](Self::served), but asks again: the same run may have installed it since.
    pub async fn served_now(self, kind: &Kind) -> Result<Option<Kind>, ApiError> {
        self.forget::<Groups>("groups").await;
        for version in self
            .cached("groups", Box::pin(self.groups()))
            .await?
            .get(kind.group())
            .into_iter()
            .flatten()
        {
            self.forget::<Plurals>(version).await;
        }
        self.served(kind).await
    }

    /// Where a kind is after a 404 that named no object. `None` means that it is not installed, and so has no
    /// objects. Discovery can lag on a server that has just started, so the kind's definition has the last word.
    pub(super) async fn relocated(self, kind: &Kind) -> Result<Option<Kind>, ApiError> {
        if let Some(served) = self.served_now(kind).await? {
            return Ok(Some(served));
        }
        let key = DEFINITION.named(&format!("{}.{}", kind.plural, kind.group()));
        let definition = match self.get_served(&key).await {
            Err(error) if error.lacks_right() => None,
            outcome => outcome?,
        };
        let is_in_force =
            |it: &Value| it.condition("Established")["status"] == "True" && !it.is_terminating();
        Ok(definition.filter(is_in_force).map(|_| kind.clone()))
    }

    /// The fields that a `part` of a custom kind, `spec` or `status`, may have, by the schema that the server publishes to every user. `None`
    /// if it publishes none, or one that takes any field.
    pub async fn fields_of(self, kind: &Kind, part: &str) -> Option<Arc<BTreeSet<String>>> {
        let path = format!("/openapi/v3/apis/{}", kind.api_version);
        let request = Request::new(Method::GET, &path, format!("read the schema of {}", kind.name));
        let read = async {
            self.served(kind).await.ok()??;
            let document: Value =
                self.call(&request, |it: &Value| it["components"].is_object()).await.ok()?;
            let mut schemas = document["components"]["schemas"].as_object()?.values();
            let schema = schemas
                .find(|it| it["x-kubernetes-group-version-kind"][0]["kind"] == *kind.name)?;
            let part = Some(&schema["properties"][part])
                .filter(|it| it["x-kubernetes-preserve-unknown-fields"] != true)?;
            Some(Arc::new(part["properties"].as_object()?.keys().cloned().collect()))
        };
        self.once(&format!("{path} {} {part}", kind.name), Box::pin(read)).await
    }

    /// Makes the next question about what is installed go to the server.
    pub async fn forget_discovery(self) {
        self.forget::<Groups>("groups").await;
        self.forget_all::<Plurals>().await;
    }

    pub(super) async fn groups(self) -> Groups {
        let request = Request::new(Method::GET, "/apis", "find out what the cluster has installed");
        let reply: Value =
            self.call(&request, |reply: &Value| reply["kind"] == "APIGroupList").await?;
        let versions = |group: &Value| {
            let versions = group["versions"]
                .items()
                .iter()
                .filter_map(|version| version["groupVersion"].string());
            (group["name"].text().to_owned(), versions.collect())
        };
        Ok(Arc::new(reply["groups"].items().iter().map(versions).collect()))
    }

    async fn plurals(self, api_version: &str) -> Plurals {
        let request = Request::new(
            Method::GET,
            format!("/apis/{api_version}"),
            format!("list the kinds of {api_version}"),
        );
        let started = Instant::now();
        let reply: Value = loop {
            match self.call(&request, |reply: &Value| reply["kind"] == "APIResourceList").await {
                Err(error) if error.is_404() && started.elapsed() < NEW_GROUP_LAG => {
                    sleep(NEW_GROUP_LAG / 10).await;
                }
                outcome => break outcome?,
            }
        };
        Ok(Arc::new(
            reply["resources"]
                .items()
                .iter()
                .filter_map(|resource| resource["name"].string())
                .collect(),
        ))
    }
}
