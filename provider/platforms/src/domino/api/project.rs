//! Projects. Their public routes are spread over three versions of the API.

use gpufleet_plugin::{Context, Problem, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Domino;
use crate::http::{Error, Ignored, OnRepeat};
use crate::json::{merge, without_nulls};

const ENVIRONMENT: &str = "defaultEnvironmentId";
const REVISION: &str = "defaultEnvironmentRevisionSpec";

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Project {
    pub id: String,
    pub name: String,
    pub description: String,
    pub visibility: String,
    pub owner_id: String,
    pub owner_username: String,
    pub collaborators: Vec<Collaborator>,
}

#[derive(Clone, Deserialize)]
pub struct Collaborator {
    pub id: String,
    pub role: String,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProjectDefaults {
    pub default_hardware_tier_id: Option<String>,
    pub default_environment_id: Option<String>,
}

#[derive(Deserialize)]
struct Envelope {
    project: Project,
}

#[derive(Deserialize)]
struct Caller {
    user: User,
}

#[derive(Deserialize)]
struct User {
    id: String,
}

fn path<'a>(version: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
    [&["api", "projects", version, "projects"], rest].concat()
}

impl Domino {
    pub async fn caller_id(&self, cx: &Context) -> Result<String> {
        Ok(self.client.get(["api", "users", "v1", "self"]).send::<Caller>(cx).await?.user.id)
    }

    pub async fn projects(&self, cx: &Context) -> Result<Vec<Project>> {
        self.list(&path("beta", &[]), &[], "projects", cx).await
    }

    pub async fn project_named(
        &self,
        owner_id: &str,
        name: &str,
        cx: &Context,
    ) -> Result<Option<Project>> {
        let is_it = |project: &Project| project.owner_id == owner_id && project.name == name;
        Ok(self.projects(cx).await?.into_iter().find(is_it))
    }

    /// A gateway's 404 can look like Domino's, so the list has the last word.
    pub async fn project(&self, id: &str, cx: &Context) -> Result<Option<Project>> {
        match self.client.get(path("v1", &[id])).find::<Envelope>(cx).await? {
            Some(envelope) => Ok(Some(envelope.project)),
            None => Ok(self.projects(cx).await?.into_iter().find(|project| project.id == id)),
        }
    }

    /// Whether the list has the project now.
    pub async fn lists_project(&self, id: &str, cx: &Context) -> Result<bool> {
        Ok(self.projects(cx).await?.iter().any(|project| project.id == id))
    }

    /// As [`lists_project`](Self::lists_project), from a cached list. A miss is confirmed with a fresh list.
    pub async fn lately_listed_project(&self, id: &str, cx: &Context) -> Result<bool> {
        let ids = || async {
            self.projects(cx).await.map(|all| all.into_iter().map(|project| project.id).collect())
        };
        Ok(self.listed_projects.get_or_try_init(ids).await?.contains(id)
            || self.lists_project(id, cx).await?)
    }

    pub async fn create_project(
        &self,
        owner_id: &str,
        name: &str,
        body: Value,
        cx: &Context,
    ) -> Result<Project, Error> {
        let find = || async {
            Ok(self.project_named(owner_id, name, cx).await?.map(|project| Envelope { project }))
        };
        let request = self.client.post(path("v2", &[])).json(&without_nulls(body));
        Ok(request.create(cx, OnRepeat::Refused, find).await?.project)
    }

    /// Changes the `name`, the `description` or the `visibility`.
    pub async fn edit_project(
        &self,
        id: &str,
        field: &str,
        value: &str,
        cx: &Context,
    ) -> Result<()> {
        let key = if field == "name" { "newName" } else { field };
        let request = self.client.patch(["v4", "projects", id, field]).json(&json!({ key: value }));
        request.repeatable(true).send::<Ignored>(cx).await?;
        Ok(())
    }

    pub async fn project_defaults(&self, id: &str, cx: &Context) -> Result<ProjectDefaults> {
        Ok(self.client.get(["v4", "projects", id, "settings"]).send(cx).await?)
    }

    pub async fn set_project_defaults(
        &self,
        id: &str,
        defaults: &ProjectDefaults,
        cx: &Context,
    ) -> Result<()> {
        // Domino does not say whether a setting that is left out stays, so each one is sent.
        let path = ["v4", "projects", id, "settings"];
        let live: Value = self.client.get(path).send(cx).await?;
        let mut body = json!({
            ENVIRONMENT: live[ENVIRONMENT],
            "defaultHardwareTierId": live["defaultHardwareTierId"],
            "defaultVolumeSizeGiB": live["defaultVolumeSizeGiB"],
        });
        merge(&mut body, without_nulls(json!(defaults)));
        // A revision belongs to one environment.
        if body[ENVIRONMENT] == live[ENVIRONMENT] {
            merge(&mut body, json!({ REVISION: live[REVISION] }));
        }
        self.client.put(path).json(&without_nulls(body)).send::<Ignored>(cx).await?;
        Ok(())
    }

    pub async fn add_collaborator(
        &self,
        id: &str,
        user_id: &str,
        role: &str,
        cx: &Context,
    ) -> Result<()> {
        let request = self.client.post(path("v1", &[id, "collaborators"]));
        let request = request.json(&json!({ "id": user_id, "role": role }));
        request.create(cx, OnRepeat::Refused, || self.membership(id, user_id, cx)).await?;
        Ok(())
    }

    pub async fn remove_collaborator(&self, id: &str, user_id: &str, cx: &Context) -> Result<()> {
        let request = self.client.delete(path("v1", &[id, "collaborators", user_id]));
        Ok(request.remove(cx, || self.membership(id, user_id, cx)).await?)
    }

    async fn membership(&self, id: &str, user_id: &str, cx: &Context) -> Result<Option<Ignored>> {
        let collaborators = self.project(id, cx).await?.into_iter().flat_map(|it| it.collaborators);
        Ok(collaborators.into_iter().any(|it| it.id == user_id).then(Ignored::default))
    }

    pub async fn archive_project(&self, id: &str, cx: &Context) -> Result<()> {
        let reply: Value = self.client.delete(path("beta", &[id])).send(cx).await?;
        if reply["success"] != true {
            let detail = "Domino did not say that it had archived it, and gave no reason.";
            return Err(Problem::new("The project was not archived", detail));
        }
        Ok(())
    }
}
