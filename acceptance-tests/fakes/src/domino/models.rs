//! Model APIs. Statuses are the ones seen live, where those differ from the API's document.

use serde_json::{Value, json};

use super::Deployment;
use super::call::{Call, Outcome, Reply, new_id, no_route, ok, over};
use super::deployment::{ADMIN, LOCAL_DATA_PLANE};
use super::versions::{Phase, Size, Version};

const REQUIRED_IN_VERSION: &str =
    "/projectId /source/type /logHttpRequestResponse /monitoringEnabled";

pub struct Model {
    pub json: Value,
    /// As they were sent. No route returns them.
    pub variables: Value,
    pub versions: Vec<Version>,
    /// An index into `versions`.
    pub active: Option<usize>,
}

impl Model {
    /// The active version, if it runs.
    pub fn serving(&self) -> Option<&Version> {
        self.active
            .map(|index| &self.versions[index])
            .filter(|version| version.phase == Phase::Running)
    }

    /// Makes this version the one that runs, as a rollback in the UI does. With `None`, none runs.
    pub fn run_only(&mut self, number: Option<usize>) {
        for (index, version) in self.versions.iter_mut().enumerate() {
            version.phase = if number == Some(index + 1) { Phase::Running } else { Phase::Stopped };
        }
        self.active = number.map(|number| number - 1).or(self.active);
    }

    fn stored_size(&self) -> Size {
        (
            self.json["replicas"].as_u64().unwrap(),
            self.json["hardwareTierId"].as_str().unwrap_or_default().to_owned(),
        )
    }

    /// With basic routing, a version that comes up takes over and the others shut down.
    fn advance(&mut self) {
        for index in 0..self.versions.len() {
            if self.versions[index].advance()
                && (self.json["routingMode"] == "Basic" || self.active.is_none())
                && let Some(old) = self.active.replace(index).filter(|old| *old != index)
            {
                self.versions[old].phase = Phase::Stopped;
            }
        }
    }

    fn shown(&self) -> Value {
        let Some(active) = self.active.map(|index| &self.versions[index]) else {
            return self.json.clone();
        };
        let summary = json!({ "id": active.json["id"], "number": active.json["number"], "dataPlaneId": LOCAL_DATA_PLANE });
        over(self.json.clone(), &json!({ "activeVersion": over(summary, &active.deployment()) }))
    }

    fn version(&mut self, id: &str, call: &Call) -> Outcome<&mut Version> {
        let found = self.versions.iter_mut().find(|version| version.json["id"] == id);
        found.ok_or_else(|| call.refuse(404, "No model API version found"))
    }

    fn publish(&mut self, request: &Value, takes_new_size: bool) -> Value {
        let old_size =
            self.serving().filter(|_| !takes_new_size).map(|version| version.size.clone());
        let size = old_size.unwrap_or_else(|| self.stored_size());
        let version = Version::new(&self.json, self.versions.len() + 1, request, size);
        let shown = version.shown();
        self.versions.push(version);
        shown
    }

    pub(super) fn control(&mut self, version_id: &str, action: &str, call: &Call) -> Outcome {
        let size = self.stored_size();
        let version = self.version(version_id, call)?;
        let status = match action {
            "stopModelDeployment" => {
                version.phase = Phase::Stopping(2);
                "not_running"
            }
            "startModelDeployment" if version.is_settling() => {
                return Err(call.refuse(400, "The model is still stopping"));
            }
            "startModelDeployment" => {
                (version.phase, version.size) = (Phase::Starting, size);
                "starting"
            }
            _ => return no_route(),
        };
        ok(json!({ "modelId": self.json["id"], "modelVersionId": version_id, "status": status }))
    }
}

impl Deployment {
    /// A Model API that exists, to look at or to change.
    #[track_caller]
    pub fn model(&mut self, id: &str) -> &mut Model {
        self.models.get_mut(id).expect("the Model API exists")
    }

    pub(super) fn model_mut(&mut self, id: &str, call: &Call) -> Outcome<&mut Model> {
        self.models.get_mut(id).ok_or_else(|| call.refuse(404, "No model API found"))
    }

    pub(super) fn serve_models(&mut self, method: &str, path: &[&str], call: &Call) -> Outcome {
        let [id, rest @ ..] = path else {
            return match method {
                "GET" => self.list_models(call),
                "POST" => self.create_model(call),
                _ => no_route(),
            };
        };
        if (method, rest) == ("PUT", &[]) {
            self.check_model(call)?;
        }
        let (is_frozen, takes_new_size) =
            (self.is_frozen, self.behaviour.new_version_takes_new_size);
        let model = self.model_mut(id, call)?;
        match (method, rest) {
            ("GET", []) => {
                if !is_frozen {
                    model.advance();
                }
                ok(model.shown())
            }
            ("PUT", []) => {
                call.require("/replicas")?;
                for field in [
                    "name",
                    "description",
                    "environmentId",
                    "replicas",
                    "hardwareTierId",
                    "resourceQuotaId",
                ] {
                    model.json[field] = call.body[field].clone();
                }
                ok(model.shown())
            }
            ("DELETE", []) => {
                let runs = |version: &mut Version| {
                    version.is_settling()
                        || matches!(version.phase, Phase::Starting | Phase::Running)
                };
                if model.versions.iter_mut().any(runs) {
                    return Err(call.refuse(500, format!("Model API with id {id} is running")));
                }
                self.models.remove(*id);
                ok(Value::Null)
            }
            ("GET", ["versions"]) => ok(model.versions.iter().rev().map(Version::shown).collect()),
            ("POST", ["versions"]) => {
                call.require(REQUIRED_IN_VERSION)?;
                Ok(Reply { status: 201, body: model.publish(&call.body, takes_new_size) })
            }
            ("GET", ["versions", version]) => ok(model.version(version, call)?.shown()),
            ("GET", ["versions", version, "buildLogs"]) => {
                ok(model.version(version, call)?.build_log())
            }
            ("GET", ["versions", version, "instanceLogs"]) => {
                let variables = model.variables.clone();
                ok(model.version(version, call)?.instance_log(&variables))
            }
            _ => no_route(),
        }
    }

    fn list_models(&self, call: &Call) -> Outcome {
        let is_in_project = |model: &&Model| {
            call.parameter("projectId").is_none_or(|id| {
                model.versions.iter().any(|version| version.json["projectId"] == id)
            })
        };
        self.page(
            "items",
            self.models.values().filter(is_in_project).map(Model::shown).collect(),
            call,
        )
    }

    fn check_model(&self, call: &Call) -> Outcome<()> {
        call.require("/name /description /environmentId")?;
        let tier = &call.body["hardwareTierId"];
        let refusal = if !self.has_environment(&call.body["environmentId"]) {
            "Environment not found"
        } else if !tier.is_null() && !self.has_tier(tier) {
            "Hardware tier not found"
        } else if call.body["replicas"].as_u64().is_some_and(|replicas| replicas > 32) {
            "At most 32 instances are allowed"
        } else {
            return Ok(());
        };
        Err(call.refuse(400, refusal))
    }

    fn create_model(&mut self, call: &Call) -> Outcome {
        self.check_model(call)?;
        call.require("/isAsync /strictNodeAntiAffinity /environmentVariables")?;
        REQUIRED_IN_VERSION
            .split(' ')
            .try_for_each(|pointer| call.require(&format!("/version{pointer}")))?;
        self.active_project(call.body["version"]["projectId"].as_str().unwrap_or_default(), call)?;
        let id = new_id();
        let defaults = json!({
            "id": id, "replicas": 2, "hardwareTierId": "small-k8s", "resourceQuotaId": null, "isArchived": false,
            "routingMode": "Basic", "access": { "isPublic": false, "accessTokens": [] }, "collaborators": [], "volumes": [],
            "healthCheck": { "initialDelaySeconds": 30, "periodSeconds": 10, "timeoutSeconds": 5, "failureThreshold": 2 },
            "metadata": { "created": 1_767_607_200_000_u64, "lastModified": 1_767_607_200_000_u64, "createdBy": ADMIN },
        });
        let mut json = over(defaults, &call.body);
        let mut take = |field| json.as_object_mut().unwrap().remove(field).unwrap();
        let (variables, version) = (take("environmentVariables"), take("version"));
        let mut model = Model { json, variables, versions: Vec::new(), active: None };
        model.publish(&version, true);
        ok(self.models.entry(id).or_insert(model).shown())
    }
}
