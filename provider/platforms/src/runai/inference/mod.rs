//! `gpufleet_runai_inference`.

mod checks;
mod nested;
mod reply;
mod request;
mod rollout;
mod spec;
mod unmodelled;

use std::collections::BTreeSet;
use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Context, Draft, Listed, Plan, Problem, Progress, Resource, Result, split_import_id,
};
use gpufleet_rules::names;
use gpufleet_rules::secrets::is_harmless_setting;
use serde_json::json;

use super::Runai;
use super::api::{self, Object};
use super::status::Status;
use super::workloads::status_of;
use crate::drift::{self, Tracking};
use crate::http::{Error, OnRepeat, Request};
use crate::names::no_such_id;
use crate::private;
use rollout::{BeforeUpdate, Report};
use spec::Spec;

/// A Run:ai inference workload: a container that serves requests and scales, on whole GPUs or on a share of one.
///
/// An update takes over only once it is ready, so a failed one leaves the earlier revision serving. What a template or
/// a policy adds to the workload is kept, and is no drift. Run:ai cannot unset `command`,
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
    #[attribute(flatten)]
    tracking: Tracking,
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
            tracking: Tracking::default(),
            id: live.workload_id.clone(),
            cluster_id: live.cluster_id.clone(),
            url: None,
            status: Status::new(&live.actual_phase, &["Running"], None),
        }
    }

    fn with(self, live: &api::Inference) -> Self {
        let spec = self.spec.refreshed(Spec::from_api(&live.spec), &reply::withheld(&live.spec));
        Self { wait: self.wait, tracking: self.tracking, url: self.url, ..Self::new(live, spec) }
    }

    /// The address, and the reason for a phase, are only in the listing of all workloads.
    async fn workload(&self, runai: &Runai, cx: &Context) -> Result<Option<api::Workload>, Error> {
        runai.find(&self.id, cx).await
    }

    fn with_report(self, workload: &api::Workload) -> Self {
        Self {
            status: status_of(workload),
            url: workload.urls.first().cloned().or(self.url),
            ..self
        }
    }

    async fn reported(mut self, runai: &Runai, cx: &Context) -> Result<Self> {
        let Some(workload) = self.workload(runai, cx).await? else { return Ok(self) };
        if let Some(reason) = Report::of(&workload).failed_update() {
            let change = format!("serves an earlier revision, since its update failed: {reason}");
            self.tracking.report(&format!("inference {}", self.name), change);
        }
        Ok(self.with_report(&workload))
    }

    fn write_only_names(&self) -> BTreeSet<String> {
        self.spec.sensitive_env_wo.keys().cloned().collect()
    }

    async fn find(&self, runai: &Runai, cx: &Context) -> Result<Option<api::Inference>> {
        let found = runai.installation.check(runai.find(&self.id, cx).await?, cx)?;
        if found.is_none() {
            // A workload outside the caller's scope is "not found" too, where its project is refused.
            runai.find::<api::Project>(&self.project_id, cx).await?;
        }
        Ok(found)
    }

    async fn imported(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Inference = runai.get(id, cx).await?;
        let (inference, left_out) = Self::without_secrets(&live);
        if !left_out.is_empty() {
            let detail = format!(
                "These may hold secrets, so they stay on the workload and out of state: {}. To manage \
                 one, give it in `sensitive_env_wo`, `sensitive_env` or `env`.",
                left_out.join(", ")
            );
            cx.warn(Problem::new("Some variables were not imported", detail));
        }
        inference.reported(runai, cx).await
    }

    /// Run:ai shows a secret variable as it does any other. Also returns the names of those that may be one.
    fn without_secrets(live: &api::Inference) -> (Self, Vec<String>) {
        let mut spec = Spec::from_api(&live.spec);
        let doubtful = spec.env.iter().filter(|(name, value)| !is_harmless_setting(name, value));
        let left_out = Vec::from_iter(doubtful.map(|(name, _)| name.clone()));
        spec.env.retain(|name, _| !left_out.contains(name));
        (Self::new(live, spec), left_out)
    }

    fn hiding<'a>(&self, request: Request<'a>) -> Request<'a> {
        let secrets = self.spec.sensitive_env.values().chain(self.spec.sensitive_env_wo.values());
        secrets.fold(request, |request, secret| request.hiding(secret.expose()))
    }

    async fn written(
        self,
        reply: &api::Inference,
        earlier: Option<BeforeUpdate>,
        runai: &Runai,
        cx: &Context,
    ) -> Result<Self> {
        private::set(WRITE_ONLY, Vec::from_iter(self.write_only_names()), cx)?;
        let state = self.with(reply);
        cx.checkpoint(&state);
        if !state.wait || reply.desired_phase == "Stopped" {
            return Ok(state);
        }
        state.until_running(earlier, runai, cx).await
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
        Tracking::plan(plan);
        checks::replace_to_unset(plan, cx);
        checks::check(plan, cx).await;
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_mins(20) + self.spec.initialization_timeout.unwrap_or_default()
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        runai.installation.save(cx)?;
        let project: api::Project = runai
            .get(&self.project_id, cx)
            .await
            .map_err(|problem| problem.at(Self::PROJECT_ID))?;
        let existing = || named(&self.project_id, &self.name, runai, cx);
        cx.wait("the name to be free", || async {
            match existing().await? {
                None => Ok(Progress::Done(())),
                Some(old) if old.is_deleting() => {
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
        drift::save_baseline(&unmodelled::of(&made, &[&self.spec], &self.write_only_names()), cx)?;
        self.written(&made, None, runai, cx).await
    }

    async fn read(mut self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        // Nothing can undo a deletion, so one that someone has asked for is as good as done.
        let Some(live) = self.find(runai, cx).await?.filter(|live| !live.is_deleting()) else {
            return Ok(None);
        };
        self.tracking.refresh(unmodelled::of(&live, &[&self.spec], &write_only_names(cx)), cx)?;
        let mut state = self.with(&live);
        let present: BTreeSet<_> =
            request::items(&live.spec["environmentVariables"]).map(request::name).collect();
        if write_only_names(cx).iter().any(|name| !present.contains(name.as_str())) {
            // The only way to show that a write-only variable was removed.
            state.spec.sensitive_env_wo_version = None;
        }
        state.reported(runai, cx).await.map(Some)
    }

    async fn update(self, mut prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Inference = runai.get(&self.id, cx).await?;
        let report = self.workload(runai, cx).await?.as_ref().map(Report::of).unwrap_or_default();
        let write_only = write_only_names(cx);
        let undeclared = unmodelled::of(&live, &[&prior.spec, &self.spec], &write_only);
        let repair = self.tracking.repair(&prior.tracking, undeclared, cx);
        let mut patch = self.spec.to_patch(&prior.spec, &write_only, &live.spec, &repair.restored);
        if patch.get("nodePools") == Some(&json!([])) {
            let project: api::Project = runai.get(&self.project_id, cx).await?;
            patch.insert("nodePools".to_owned(), project.effective.default_node_pools.into());
        }
        let request = runai
            .client
            .patch(api::path::<api::Inference>(&self.id))
            .json(&json!({ "spec": patch }));
        let changes_variables = self.spec.sensitive_env != prior.spec.sensitive_env
            || self.spec.sensitive_env_wo_version != prior.spec.sensitive_env_wo_version
            || self.spec.env != prior.spec.env;
        prior.spec.forget_changed_secrets(&self.spec);
        cx.checkpoint(&prior);
        let changed: api::Inference = self.hiding(request).repeatable(true).send(cx).await?;
        repair.finish(&unmodelled::of(&changed, &[&self.spec], &self.write_only_names()), cx)?;
        // A reply leaves out the values of some variables. If nothing changed, the report still holds.
        let is_changed = changed.spec != live.spec || changes_variables;
        let earlier = is_changed.then(|| BeforeUpdate::new(report, &live, &changed));
        self.written(&changed, earlier, runai, cx).await
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        if self.find(runai, cx).await?.is_none() {
            return Ok(());
        }
        runai.delete::<api::Inference>(&self.id, None, cx).await?;
        runai.wait_until_deleted::<api::Inference>(&self.id, cx).await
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
                found.push(Self::without_secrets(&live).0);
            }
        }
        Ok(found)
    }
}
