//! Projects.

use serde_json::{Value, json};

use super::Deployment;
use super::call::{Call, Outcome, envelope, new_id, no_route, ok, over};
use super::deployment::{ADMIN, STANDARD_ENVIRONMENT, user_name};

pub struct Project {
    pub json: Value,
    pub settings: Value,
    pub is_archived: bool,
}

impl Project {
    fn collaborators(&mut self) -> &mut Vec<Value> {
        self.json["collaborators"].as_array_mut().unwrap()
    }
}

impl Deployment {
    /// A project that exists, to look at or to change.
    #[track_caller]
    pub fn project(&mut self, id: &str) -> &mut Project {
        self.projects.get_mut(id).expect("the project exists")
    }

    pub(super) fn add_project(&mut self, id: &str, new: &Value) -> Value {
        let mut json = over(
            json!({ "id": id, "ownerId": ADMIN, "isRestricted": false, "collaborators": [] }),
            new,
        );
        json["ownerUsername"] = user_name(&json["ownerId"]).into();
        let settings = json!({
            "defaultEnvironmentId": STANDARD_ENVIRONMENT, "defaultEnvironmentRevisionSpec": "ActiveRevision",
            "defaultHardwareTierId": "small-k8s", "sparkClusterMode": "Local", "defaultVolumeSizeGiB": 10,
            "maxVolumeSizeGiB": 200, "minVolumeSizeGiB": 4, "recommendedVolumeSizeGiB": 10,
        });
        self.projects
            .insert(id.to_owned(), Project { json: json.clone(), settings, is_archived: false });
        json
    }

    pub(super) fn active_project(&mut self, id: &str, call: &Call) -> Outcome<&mut Project> {
        let found = self.projects.get_mut(id).filter(|project| !project.is_archived);
        found.ok_or_else(|| call.refuse(404, "Project not found"))
    }

    pub(super) fn serve_projects(
        &mut self,
        method: &str,
        version: &str,
        path: &[&str],
        call: &Call,
    ) -> Outcome {
        match (method, version, path) {
            ("GET", "beta", []) => {
                let is_shown = |it: &Value| {
                    self.behaviour.lists_all_projects
                        || it["ownerId"] == ADMIN
                        || it["visibility"] != "Private"
                };
                let active = self.projects.values().filter(|project| !project.is_archived);
                self.page(
                    "projects",
                    active.map(|project| project.json.clone()).filter(is_shown).collect(),
                    call,
                )
            }
            ("POST", "v2" | "beta", []) => {
                call.require("/name /description /visibility")?;
                let owner_id = call.body.get("ownerId").cloned().unwrap_or(ADMIN.into());
                user_name(&owner_id).ok_or_else(|| call.refuse(404, "User not found"))?;
                self.check_project_name(&owner_id, &call.body["name"], call)?;
                ok(envelope("project", self.add_project(&new_id(), &call.body)))
            }
            ("GET", "v1", [id]) => match self.projects.get(*id) {
                Some(project) if self.behaviour.serves_archived => {
                    ok(envelope("project", project.json.clone()))
                }
                _ => ok(envelope("project", self.active_project(id, call)?.json.clone())),
            },
            ("DELETE", "beta", [id]) => {
                self.active_project(id, call)?.is_archived = true;
                ok(envelope("success", true.into()))
            }
            ("POST", "v1", [id, "collaborators"]) => {
                call.require("/id /role")?;
                user_name(&call.body["id"]).ok_or_else(|| call.refuse(404, "User not found"))?;
                let collaborators = self.active_project(id, call)?.collaborators();
                if collaborators.iter().any(|it| it["id"] == call.body["id"]) {
                    return Err(call.refuse(400, "The user is a collaborator already"));
                }
                collaborators.push(call.body.clone());
                ok(envelope("collaborator", call.body.clone()))
            }
            ("DELETE", "v1", [id, "collaborators", user_id]) => {
                self.active_project(id, call)?.collaborators().retain(|it| it["id"] != *user_id);
                ok(envelope("success", true.into()))
            }
            _ => no_route(),
        }
    }

    fn check_project_name(&self, owner_id: &Value, name: &Value, call: &Call) -> Outcome<()> {
        let holds_name = |project: &Project| {
            (!project.is_archived || !self.behaviour.frees_archived_names)
                && project.json["ownerId"] == *owner_id
                && project.json["name"] == *name
        };
        if self.projects.values().any(holds_name) {
            return Err(call.refuse(500, "A project with this name exists"));
        }
        Ok(())
    }

    pub(super) fn edit_project(
        &mut self,
        method: &str,
        id: &str,
        part: &str,
        call: &Call,
    ) -> Outcome {
        let owner_id = self.active_project(id, call)?.json["ownerId"].clone();
        match (method, part) {
            ("GET", "settings") => return ok(self.project(id).settings.clone()),
            ("PUT", "settings") => {
                let settings = &mut self.project(id).settings;
                *settings = over(settings.take(), &call.body);
            }
            ("PATCH", "name") => {
                call.require("/newName")?;
                self.check_project_name(&owner_id, &call.body["newName"], call)?;
                self.project(id).json["name"] = call.body["newName"].clone();
            }
            ("PATCH", "description" | "visibility") => {
                call.require(&format!("/{part}"))?;
                self.project(id).json[part] = call.body[part].clone();
            }
            _ => return no_route(),
        }
        ok(Value::Null)
    }
}
