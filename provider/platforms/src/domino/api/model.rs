//! Model APIs and their versions.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Domino;
use crate::http::{Client, Error, Ignored, OnRepeat, Request};

const MODELS: [&str; 4] = ["api", "modelServing", "v1", "modelApis"];

/// What Domino says, with a 500, when asked to archive a Model API that runs.
pub const STILL_RUNNING: &str = "is running";

/// The sidecar's lines are many, and crowd the model's own out of a smaller window.
const LOG_WINDOW: u32 = 3000;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub id: String,
    pub name: String,
    pub description: String,
    pub environment_id: String,
    pub replicas: u32,
    pub hardware_tier_id: Option<String>,
    pub resource_quota_id: Option<String>,
    pub is_async: bool,
    pub strict_node_anti_affinity: bool,
    pub is_archived: bool,
    pub routing_mode: String,
    pub active_version: Option<ActiveVersion>,
    #[serde(flatten)]
    pub others: Value,
}

#[derive(Clone, Deserialize)]
pub struct ActiveVersion {
    pub id: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Version {
    pub id: String,
    #[serde(default)]
    pub number: i64,
    pub project_id: String,
    pub source: Source,
    pub commit_id: String,
    pub log_http_request_response: bool,
    pub monitoring_enabled: bool,
    /// Absent before the first deployment, and after a stop.
    pub deployment: Option<Deployment>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Source {
    pub r#type: String,
    pub file: Option<String>,
    pub function: Option<String>,
    pub exclude_files: Option<BTreeSet<String>>,
    pub registered_model_name: Option<String>,
    pub registered_model_version: Option<u32>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Deployment {
    pub status: String,
    pub is_pending: bool,
}

#[derive(Deserialize)]
pub struct Log {
    logs: Vec<LogLine>,
}

#[derive(Deserialize)]
struct LogLine {
    log: String,
    tags: Vec<Tag>,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    value: String,
}

impl Log {
    /// The log's lines, less those of any container but the model's.
    pub fn lines(&self) -> impl Iterator<Item = &str> {
        let is_sidecar =
            |tag: &Tag| tag.key == "kubernetes.container_name" && !tag.value.starts_with("model-");
        let own = self.logs.iter().filter(move |entry| !entry.tags.iter().any(is_sidecar));
        own.flat_map(|entry| entry.log.lines())
    }
}

impl Model {
    pub fn is_active(&self, version: &Version) -> bool {
        self.active_version.as_ref().is_some_and(|active| active.id == version.id)
    }

    /// Whether a new version takes over by itself. Otherwise someone promotes it.
    pub fn has_basic_routing(&self) -> bool {
        self.routing_mode == "Basic"
    }

    pub fn url_under(&self, domino: &Client) -> Result<String> {
        let (sync, r#async) = (
            ["models", &self.id, "latest", "model"],
            ["api", "modelApis", "async", "v1", &self.id],
        );
        let path: &[&str] = if self.is_async { &r#async } else { &sync };
        Ok(domino.under(path)?.base().to_string())
    }
}

fn path<'a>(rest: &'a [&'a str]) -> impl Iterator<Item = &'a str> {
    MODELS.into_iter().chain(rest.iter().copied())
}

impl Domino {
    /// The Model APIs of one project, or of all.
    pub async fn models(&self, project_id: Option<&str>, cx: &Context) -> Result<Vec<Model>> {
        let query = project_id.map(|id| ("projectId", id));
        let mut models: Vec<Model> = self.list(&MODELS, query.as_slice(), "items", cx).await?;
        models.retain(|model| !model.is_archived);
        Ok(models)
    }

    /// The server's own filter would read the name as a regular expression.
    pub async fn model_named(
        &self,
        project_id: &str,
        name: &str,
        cx: &Context,
    ) -> Result<Option<Model>> {
        Ok(self.models(Some(project_id), cx).await?.into_iter().find(|model| model.name == name))
    }

    /// A gateway's 404 can look like Domino's, so the list has the last word.
    pub async fn model(&self, id: &str, cx: &Context) -> Result<Option<Model>> {
        match self.client.get(path(&[id])).find::<Model>(cx).await? {
            Some(model) => Ok(Some(model).filter(|model| !model.is_archived)),
            None => Ok(self.models(None, cx).await?.into_iter().find(|model| model.id == id)),
        }
    }

    pub fn model_creation(&self, body: &Value) -> Request<'_> {
        self.client.post(MODELS).json(body)
    }

    pub async fn change_model(&self, wanted: &Model, cx: &Context) -> Result<Model> {
        let body = json!({
            "name": wanted.name,
            "description": wanted.description,
            "environmentId": wanted.environment_id,
            "replicas": wanted.replicas,
            "hardwareTierId": wanted.hardware_tier_id,
            "resourceQuotaId": wanted.resource_quota_id,
        });
        Ok(self.client.put(path(&[&wanted.id])).json(&body).send(cx).await?)
    }

    pub async fn archive_model(&self, id: &str, cx: &Context) -> Result<(), Error> {
        let request = self.client.delete(path(&[id])).expecting(500, STILL_RUNNING);
        request.remove(cx, || self.model(id, cx)).await
    }

    /// Oldest first.
    pub async fn versions(&self, id: &str, cx: &Context) -> Result<Vec<Version>> {
        let mut versions: Vec<Version> = self.client.get(path(&[id, "versions"])).send(cx).await?;
        versions.sort_by_key(|version| version.number);
        Ok(versions)
    }

    pub async fn version(&self, id: &str, version_id: &str, cx: &Context) -> Result<Version> {
        Ok(self.client.get(path(&[id, "versions", version_id])).send(cx).await?)
    }

    pub async fn publish(&self, id: &str, body: &Value, cx: &Context) -> Result<Version> {
        let earlier = self.versions(id, cx).await?;
        let is_new = |version: &Version| earlier.iter().all(|earlier| earlier.id != version.id);
        let find = || async { Ok(self.versions(id, cx).await?.into_iter().find(is_new)) };
        let request = self.client.post(path(&[id, "versions"])).json(body);
        Ok(request.create(cx, OnRepeat::Duplicates, find).await?)
    }

    pub async fn build_log(&self, id: &str, version_id: &str, cx: &Context) -> Result<Log, Error> {
        self.client.get(path(&[id, "versions", version_id, "buildLogs"])).send(cx).await
    }

    pub async fn instance_log(
        &self,
        id: &str,
        version_id: &str,
        cx: &Context,
    ) -> Result<Log, Error> {
        let request = self.client.get(path(&[id, "versions", version_id, "instanceLogs"]));
        request.query("maxResults", LOG_WINDOW).send(cx).await
    }

    pub async fn stop(&self, id: &str, version_id: &str, cx: &Context) -> Result<(), Error> {
        let request = self.client.post(["v4", "models", id, version_id, "stopModelDeployment"]);
        request.json(&json!({})).repeatable(true).send::<Ignored>(cx).await.map(drop)
    }

    pub async fn start(&self, id: &str, version_id: &str, cx: &Context) -> Result<(), Error> {
        let request = self.client.post(["v4", "models", id, version_id, "startModelDeployment"]);
        // `Running` proves nothing: it may be left over from before a stop.
        let started = || async {
            let deployment = self.version(id, version_id, cx).await?.deployment;
            Ok(deployment.filter(|it| it.status == "Starting").map(|_| Ignored::default()))
        };
        request.create(cx, OnRepeat::Refused, started).await.map(drop)
    }

    /// Where clients send their requests, if Domino's address for them is known.
    pub async fn model_url(&self, model: &Model, cx: &Context) -> Result<Option<String>> {
        let Some(base) = self.public_url(cx).await else { return Ok(None) };
        model.url_under(&self.client.at(base.clone())).map(Some)
    }
}
