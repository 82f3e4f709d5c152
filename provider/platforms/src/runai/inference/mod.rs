//! `gpufleet_runai_inference`.

mod checks;
mod parts;
mod reply;
mod request;
mod spec;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Context, Draft, Listed, Plan, Problem, Progress, Resource, Result, split_import_id,
};
use gpufleet_rules::names;
use serde_json::json;
use tokio::time::Instant;

use super::Runai;
use super::api::{self, Object};
use super::status::Status;
use super::workloads::status_of;
use crate::http::{Error, OnRepeat, Request};
use crate::names::no_such_id;
use crate::private;
use spec::Spec;

/// Nothing ties a phase to a revision. After an update the old one is doubted until it changes, or for this long.
const STALE_FOR: Duration = Duration::from_secs(20);

/// A Run:ai inference workload: a container that serves requests and scales, on whole GPUs or on a share of one.
///
/// What a template or a policy adds to the workload is left alone, and is no drift. Run:ai cannot unset `command`,
/// `args`, `working_dir` or `image_pull_policy`, so removing one replaces the workload.
#[derive(Clone, Attributes)]
pub struct Inference {
    /// The id of the project.
    #[attribute(forces_replacement, check = api::check_numeric_id)]
    project_id: String,
    /// The workload's name.
    #[attribute(forces_replacement, check = check_name)]
    name: String,
    #[attribute(flatten)]
    spec: Spec,
    /// Waits until it is `Running`, and fails with Run:ai's reason if it fails.
    #[attribute(default = true, local)]
    wait: bool,
    /// The workload's UUID.
    #[attribute(computed, stable)]
    id: String,
    /// The UUID of its cluster.
    #[attribute(computed, stable)]
    cluster_id: String,
    /// The address at which it serves, once it has one.
    #[attribute(computed, stable)]
    url: Option<String>,
    /// What the cluster last reported.
    #[attribute(computed)]
    status: Status,
}

fn check_name(name: &str) -> Result<(), String> {
    const LONGEST: usize = 50;
    if name.len() > LONGEST {
        return Err(format!(
            "The name has {} characters. Run:ai takes at most {LONGEST}.",
            name.len()
        ));
    }
    names::dns_1035_label(name)
}

/// Keeps the names in `sensitive_env_wo` at the last write, which state does not have.
const WRITE_ONLY: &str = "write_only_variables";

fn write_only_names(cx: &Context) -> BTreeSet<String> {
    private::get(WRITE_ONLY, cx).unwrap_or_default()
}

impl Inference {
    fn new(live: &api::Inference, spec: Spec) -> Self {
        Self {
            project_id: live.project_id.clone(),
            name: live.name.clone(),
            spec,
            wait: true,
            id: live.workload_id.clone(),
            cluster_id: live.cluster_id.clone(),
            url: None,
            status: Status::new(&live.actual_phase, &["Running"], None),
        }
    }

    fn with(self, live: &api::Inference) -> Self {
        let spec = self.spec.refreshed(Spec::from_api(&live.spec), &reply::withheld(&live.spec));
        Self { wait: self.wait, url: self.url, ..Self::new(live, spec) }
    }

    /// The address, and the reason for a phase, are only in the listing of all workloads.
    async fn with_report(self, runai: &Runai, cx: &Context) -> Result<Self, Error> {
        let Some(workload) = runai.find::<api::Workload>(&self.id, cx).await? else {
            return Ok(self);
        };
        Ok(Self {
            status: status_of(&workload),
            url: workload.urls.into_iter().next().or(self.url),
            ..self
        })
    }

    async fn find(&self, runai: &Runai, cx: &Context) -> Result<Option<api::Inference>> {
        let found = runai.home.check(runai.find(&self.id, cx).await?, cx)?;
        if found.is_none() {
            // A workload outside the caller's scope is "not found" too, where its project is refused.
            runai.find::<api::Project>(&self.project_id, cx).await?;
        }
        Ok(found)
    }

    async fn imported(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Inference = runai.get(id, cx).await?;
        Ok(Self::new(&live, Spec::from_api(&live.spec)).with_report(runai, cx).await?)
    }

    fn hiding<'a>(&self, request: Request<'a>) -> Request<'a> {
        let secrets = self.spec.sensitive_env.values().chain(self.spec.sensitive_env_wo.values());
        secrets.fold(request, |request, secret| request.hiding(secret.expose()))
    }

    /// `stale` is the phase from before an update.
    async fn written(
        self,
        reply: &api::Inference,
        stale: Option<&str>,
        runai: &Runai,
        cx: &Context,
    ) -> Result<Self> {
        private::set(WRITE_ONLY, Vec::from_iter(self.spec.sensitive_env_wo.keys().cloned()), cx)?;
        let state = self.with(reply);
        cx.checkpoint(&state);
        if !state.wait || reply.desired_phase == "Stopped" {
            return Ok(state);
        }
        let (start, has_moved) = (Instant::now(), AtomicBool::new(false));
        cx.watch(&format!("the inference {:?}", state.name), || async {
            let seen = state.clone().with_report(runai, cx).await?;
            cx.checkpoint(&seen);
            has_moved.fetch_or(
                stale != Some(&seen.status.phase) || start.elapsed() > STALE_FOR,
                Ordering::Relaxed,
            );
            match seen.status.phase.as_str() {
                _ if !has_moved.load(Ordering::Relaxed) => {
                    Ok(Progress::Waiting("the cluster has not taken in the change.".to_owned()))
                }
                "Running" => Ok(Progress::Done(seen)),
                "Failed" | "Completed" | "Deleting" => Err(Problem::new(
                    "The inference does not run",
                    format!("Run:ai says of {:?} that {}", seen.name, seen.status.describe()),
                )),
                _ => Ok(Progress::Waiting(seen.status.describe())),
            }
        })
        .await
    }
}

/// A name is unique among all workloads of a project.
async fn named(
    project_id: &str,
    name: &str,
    runai: &Runai,
    cx: &Context,
) -> Result<Option<api::Workload>> {
    let listed =
        runai.list::<api::Workload>(&[("projectId", project_id), ("name", name)], cx).await?;
    Ok(listed.into_iter().find(|workload| workload.name == name))
}

impl Resource for Inference {
    const TYPE_NAME: &str = "gpufleet_runai_inference";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        Spec::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        checks::replace_to_unset(plan, cx);
        checks::check(plan, cx).await;
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_mins(20) + self.spec.initialization_timeout.unwrap_or_default()
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        runai.home.record(cx)?;
        let project: api::Project = runai
            .get(&self.project_id, cx)
            .await
            .map_err(|problem| problem.at(Self::PROJECT_ID))?;
        let existing = || named(&self.project_id, &self.name, runai, cx);
        cx.wait("the name to be free", || async {
            match existing().await? {
                None => Ok(Progress::Done(())),
                Some(old) if old.is_leaving() => {
                    Ok(Progress::Waiting("a workload of that name is being deleted.".to_owned()))
                }
                Some(other) if other.r#type == "Inference" => {
                    Err(api::already_exists("inference", &self.name, &other.id))
                }
                Some(other) => Err(Problem::invalid(format!(
                    "The project has a workload of the type {} with this name. Choose another.",
                    other.r#type
                ))
                .at(Self::NAME)),
            }
        })
        .await?;

        let body = json!({
            "name": self.name,
            "projectId": self.project_id,
            "clusterId": project.unit.cluster_id,
            "spec": self.spec.to_api(),
        });
        let made = || async {
            let Some(workload) = existing().await? else { return Ok(None) };
            Ok(runai.find(&workload.id, cx).await?)
        };
        let made = self
            .hiding(runai.client.post(api::Inference::PATH).json(&body))
            .create(cx, OnRepeat::Refused, made)
            .await?;
        self.written(&made, None, runai, cx).await
    }

    async fn read(self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        // Nothing can undo a deletion, so one that someone has asked for is as good as done.
        let Some(live) = self.find(runai, cx).await?.filter(|live| !live.is_leaving()) else {
            return Ok(None);
        };
        let mut state = self.with(&live);
        let present: BTreeSet<_> =
            request::items(&live.spec["environmentVariables"]).map(request::name).collect();
        if write_only_names(cx).iter().any(|name| !present.contains(name.as_str())) {
            // The only way to show that a write-only variable was removed.
            state.spec.sensitive_env_wo_version = None;
        }
        Ok(Some(state.with_report(runai, cx).await?))
    }

    async fn update(self, mut prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Inference = runai.get(&self.id, cx).await?;
        let mut patch = self.spec.to_patch(&prior.spec, &write_only_names(cx), &live.spec);
        if self.spec.node_pools.is_empty() && !prior.spec.node_pools.is_empty() {
            let project: api::Project = runai.get(&self.project_id, cx).await?;
            patch.insert("nodePools".to_owned(), project.effective.default_node_pools.into());
        }
        let request = runai
            .client
            .patch(api::path::<api::Inference>(&self.id))
            .json(&json!({ "spec": patch }));
        prior.spec.doubt_secrets(&self.spec);
        cx.checkpoint(&prior);
        let changed: api::Inference = self.hiding(request).repeatable(true).send(cx).await?;
        self.written(&changed, Some(&live.actual_phase), runai, cx).await
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        if self.find(runai, cx).await?.is_none() {
            return Ok(());
        }
        runai.delete::<api::Inference>(&self.id, None, cx).await?;
        runai.removal::<api::Inference>(&self.id, cx).await
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        if api::is_uuid(id) {
            return Self::imported(id, runai, cx).await;
        }
        let [cluster, project, name] = split_import_id(id, "CLUSTER/PROJECT/NAME or a UUID")?;
        let project: api::Project =
            runai.get_named(&runai.cluster(cluster, cx).await?.uuid, project, cx).await?;
        let workload = named(&project.unit.id, name, runai, cx).await?;
        Self::imported(&workload.ok_or_else(|| no_such_id("inference", name))?.id, runai, cx).await
    }
}

impl Listed for Inference {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for workload in runai.list::<api::Workload>(&[("type", "Inference")], cx).await? {
            // One that was submitted to the cluster directly is listed, but cannot be read.
            if let Some(live) = runai.find::<api::Inference>(&workload.id, cx).await? {
                found.push(Self::new(&live, Spec::from_api(&live.spec)));
            }
        }
        Ok(found)
    }
}
