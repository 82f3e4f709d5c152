//! What a version is made from. A version cannot be changed, so any difference here means a new one.

use std::collections::BTreeSet;

use gpufleet_plugin::{Attributes, Draft, Problem, Result};
use serde_json::{Value, json};

use crate::domino::api;
use crate::domino::ids::{check_id, is_hex};
use crate::json::without_nulls;

#[derive(Clone, PartialEq, Attributes)]
pub struct Code {
    /// The id of the project that it is published from. A change publishes a new version.
    #[attribute(check = check_id)]
    pub project_id: String,
    /// A function in the project's files, or a registered model. Domino cannot serve a ready-made image.
    /// A change publishes a new version.
    #[attribute(validate = Source::validate)]
    source: Source,
    /// The project's commit to build. A change publishes a new version. Left out, each new version takes the
    /// project's head, and a new commit alone publishes nothing.
    #[attribute(check = check_commit)]
    commit_id: Option<String>,
    /// Whether requests and replies are logged. A change publishes a new version.
    #[attribute(default = false)]
    log_http_request_response: bool,
    /// Whether Domino monitors the model. A change publishes a new version.
    #[attribute(default = false)]
    monitoring_enabled: bool,
}

#[derive(Clone, Default, PartialEq, Attributes)]
struct Source {
    /// The file that holds the function, such as `model.py`.
    #[attribute(non_empty, requires = Self::FUNCTION, conflicts_with = Self::REGISTERED_MODEL_NAME)]
    file: Option<String>,
    /// The function that answers requests.
    #[attribute(non_empty, requires = Self::FILE)]
    function: Option<String>,
    /// Files and folders to keep out of the image.
    #[attribute(requires = Self::FILE)]
    exclude_files: BTreeSet<String>,
    /// The name of a model in Domino's registry.
    #[attribute(non_empty, requires = Self::REGISTERED_MODEL_VERSION)]
    registered_model_name: Option<String>,
    /// The version of that model.
    #[attribute(range = 1..=1_000_000, requires = Self::REGISTERED_MODEL_NAME)]
    registered_model_version: Option<u32>,
}

fn check_commit(commit: &str) -> Result<(), String> {
    if (7..=64).contains(&commit.len()) && is_hex(commit) {
        return Ok(());
    }
    Err(format!(
        "{commit:?} is not the id of a commit. Give its hash, as `git rev-parse HEAD` prints it."
    ))
}

impl Source {
    fn validate(config: &Draft<Self>) -> Result<()> {
        if config.is_null(Self::FILE) && config.is_null(Self::REGISTERED_MODEL_NAME) {
            let detail = "Set `file` and `function`, or `registered_model_name` and \
                `registered_model_version`.";
            return Err(Problem::new("Missing attribute", detail));
        }
        Ok(())
    }

    fn to_api(&self) -> Value {
        json!({
            "type": if self.file.is_some() { "File" } else { "Registry" },
            "file": self.file,
            "function": self.function,
            "excludeFiles": self.file.as_ref().map(|_| &self.exclude_files),
            "registeredModelName": self.registered_model_name,
            "registeredModelVersion": self.registered_model_version,
        })
    }
}

/// Only the fields of its own kind count, whatever else Domino fills in.
impl From<api::Source> for Source {
    fn from(live: api::Source) -> Self {
        let api::Source {
            r#type,
            file,
            function,
            exclude_files,
            registered_model_name,
            registered_model_version,
        } = live;
        if r#type == "Registry" {
            return Self { registered_model_name, registered_model_version, ..Self::default() };
        }
        Self { file, function, exclude_files: exclude_files.unwrap_or_default(), ..Self::default() }
    }
}

impl Code {
    /// A request for a version of this code.
    pub fn to_api(&self, environment_id: &str) -> Value {
        without_nulls(json!({
            "projectId": self.project_id,
            "source": self.source.to_api(),
            "commitId": self.commit_id,
            "environmentId": environment_id,
            "logHttpRequestResponse": self.log_http_request_response,
            "monitoringEnabled": self.monitoring_enabled,
            "shouldDeploy": true,
        }))
    }

    /// The version's code, with its commit only if this names one, and as short as this names it.
    pub fn with(self, version: &api::Version) -> Self {
        let is_same = |commit: &String| version.commit_id.starts_with(commit);
        let commit_id = self
            .commit_id
            .map(|commit| if is_same(&commit) { commit } else { version.commit_id.clone() });
        Self { commit_id, ..Self::imported(version) }
    }

    pub fn imported(version: &api::Version) -> Self {
        let source = Source::from(version.source.clone());
        Self {
            project_id: version.project_id.clone(),
            commit_id: source.file.is_some().then(|| version.commit_id.clone()),
            source,
            log_http_request_response: version.log_http_request_response,
            monitoring_enabled: version.monitoring_enabled,
        }
    }

    pub fn is_in(&self, version: &api::Version) -> bool {
        self.clone().with(version) == *self
    }
}
