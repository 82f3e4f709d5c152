//! A version of a Model API: its phases and its logs.

use serde_json::{Value, json};

use super::call::{new_id, over};
use super::deployment::{ADMIN, LOCAL_DATA_PLANE};

/// A version with this source file ends as `Failed`.
pub const BREAKS_THE_BUILD: &str = "breaks_the_build.py";

/// A version with this source file shows `Running` between crashes, and never becomes the active one.
pub const CRASHES_ON_START: &str = "crashes_on_start.py";

const HEAD: &str = "feedfacefeedfacefeedfacefeedfacefeedface";

/// What a version's instances run with: replicas and tier.
pub type Size = (u64, String);

pub struct Version {
    pub json: Value,
    pub environment_id: Value,
    pub size: Size,
    pub phase: Phase,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Queued,
    Preparing,
    Building,
    Starting,
    Running,
    Failed,
    /// The version shows as stopped, and this many calls will still find it running.
    Stopping(u8),
    Stopped,
}

impl Version {
    pub fn new(model: &Value, number: usize, request: &Value, size: Size) -> Self {
        let commit = request["commitId"].as_str().unwrap_or(HEAD);
        let mut json = json!({
            "id": new_id(), "modelApiId": model["id"], "number": number, "commitId": format!("{commit:0<40}"),
            "environmentRevisionId": new_id(), "dataPlaneId": LOCAL_DATA_PLANE, "labels": [], "recordInvocation": false,
            "metadata": { "created": 1_767_607_200_000_u64, "createdBy": ADMIN },
        });
        for field in ["projectId", "source", "logHttpRequestResponse", "monitoringEnabled"] {
            json[field] = request[field].clone();
        }
        let deploys = request["shouldDeploy"] == true || number == 1;
        let environment_id =
            request.get("environmentId").unwrap_or(&model["environmentId"]).clone();
        Self {
            json,
            environment_id,
            size,
            phase: if deploys { Phase::Queued } else { Phase::Stopped },
        }
    }

    fn has_file(&self, file: &str) -> bool {
        self.json["source"]["file"] == file
    }

    /// Moves one phase on, and says whether that brought it up.
    pub fn advance(&mut self) -> bool {
        let before = self.phase;
        self.phase = match before {
            Phase::Queued => Phase::Preparing,
            Phase::Preparing => Phase::Building,
            Phase::Building if self.has_file(BREAKS_THE_BUILD) => Phase::Failed,
            Phase::Building => Phase::Starting,
            Phase::Starting => Phase::Running,
            phase => phase,
        };
        (before, self.phase) == (Phase::Starting, Phase::Running)
            && !self.has_file(CRASHES_ON_START)
    }

    /// Whether a stop has still to settle. Each call counts towards that.
    pub fn is_settling(&mut self) -> bool {
        let Phase::Stopping(calls) = self.phase else { return false };
        self.phase = if calls > 1 { Phase::Stopping(calls - 1) } else { Phase::Stopped };
        true
    }

    /// An object with `deployment`, or an empty one.
    pub fn deployment(&self) -> Value {
        let (status, is_pending) = match self.phase {
            Phase::Queued | Phase::Stopping(_) | Phase::Stopped => return json!({}),
            Phase::Preparing => ("Preparing to build", true),
            Phase::Building => ("Building", true),
            Phase::Starting => ("Starting", true),
            Phase::Running => ("Running", false),
            Phase::Failed => ("Failed", false),
        };
        json!({ "deployment": { "status": status, "isPending": is_pending } })
    }

    pub fn shown(&self) -> Value {
        over(self.json.clone(), &self.deployment())
    }

    fn log(
        &self,
        lines: impl Iterator<Item = (Option<&'static str>, String)>,
        more: &Value,
    ) -> Value {
        let entry = |(container, line): (Option<&str>, String)| {
            let tags = Vec::from_iter(
                container.map(|name| json!({ "key": "kubernetes.container_name", "value": name })),
            );
            json!({ "log": line, "streamType": "stdout", "tags": tags, "timeNano": 0, "timestamp": 0 })
        };
        let logs: Vec<_> = lines.map(entry).collect();
        over(
            json!({ "modelId": self.json["modelApiId"], "modelVersionId": self.json["id"], "logs": logs }),
            more,
        )
    }

    pub fn build_log(&self) -> Value {
        let failure = (self.phase == Phase::Failed)
            .then(|| "\u{1b}[31mERROR: No matching distribution found for torhc".to_owned());
        let lines = (1..=40).map(|step| format!("Step {step}/40")).chain(failure);
        self.log(lines.map(|line| (None, line)), &json!({ "status": "complete" }))
    }

    /// A crash prints the model's variables, as careless code does. Only a file's function runs under uWSGI here.
    pub fn instance_log(&self, variables: &Value) -> Value {
        let own = match self.phase {
            Phase::Running if self.has_file(CRASHES_ON_START) => vec![
                format!("starting with {variables}"),
                "FileNotFoundError: model.pkl".to_owned(),
                "*** no app loaded. GAME OVER ***".to_owned(),
            ],
            Phase::Running if self.json["source"]["type"] == "File" => {
                vec!["WSGI app 0 (mountpoint='') ready in 2 seconds".to_owned()]
            }
            _ => Vec::new(),
        };
        let sidecar = (0..30).map(|_| (Some("istio-proxy"), "envoy is ready".to_owned()));
        self.log(
            own.into_iter().map(|line| (Some("model-0"), line)).chain(sidecar),
            &json!({ "maxResults": 3000 }),
        )
    }
}
