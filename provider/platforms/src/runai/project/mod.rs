//! `gpufleet_runai_project`.

mod checks;
mod data_source;

use gpufleet_plugin::{Attributes, Context, Draft, Listed, Plan, Resource, Result, Value};
use gpufleet_rules::names;
use serde_json::json;

pub use data_source::ProjectData;

use super::api::{self, Object, non_empty};
use super::org_unit::{OrgUnitSpec, check_name};
use super::status::{Reported, Status};
use super::{Runai, deletion};
use crate::drift::{self, Tracking, Unmodelled};
use crate::json::{merge, without_nulls};

/// A Run:ai project: a namespace whose workloads Run:ai schedules, and their quota on each node pool.
///
/// Destroy refuses a project that still has workloads, unless `force_destroy` is set. Run:ai keeps the namespace.
#[derive(Clone, Attributes)]
pub struct Project {
    /// The UUID of the cluster.
    #[attribute(forces_replacement, check = api::check_cluster_id)]
    cluster_id: String,
    /// The project's name.
    #[attribute(forces_replacement, check = check_name)]
    name: String,
    /// The id of its department. Without it, the department `default`. A project cannot move, so another
    /// department replaces it.
    #[attribute(check = api::check_numeric_id)]
    department_id: Option<String>,
    /// A namespace to use in place of a new `runai-NAME`. It must exist, with the label `runai/queue` set to
    /// the project's name.
    #[attribute(forces_replacement, check = names::dns_label)]
    existing_namespace: Option<String>,
    /// What it is for.
    #[attribute(non_empty)]
    description: Option<String>,
    #[attribute(flatten)]
    spec: OrgUnitSpec,
    /// Has Run:ai schedule every pod in the namespace, whichever scheduler the pod names.
    #[attribute(default = true)]
    enforce_runai_scheduler: bool,
    /// The name of the NVCF cluster whose functions run in this project. Run:ai is not told: it lets a plan
    /// check the functions that depend on this project against its quota.
    #[attribute(local, non_empty, requires = Self::EXISTING_NAMESPACE)]
    nvcf_cluster: Option<String>,
    /// Waits until the cluster has taken in a change.
    #[attribute(default = true, local)]
    wait: bool,
    /// Lets destroy remove a project that still has workloads, and those with it. Apply it before you destroy.
    #[attribute(default = false, local)]
    force_destroy: bool,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The project's id.
    #[attribute(computed, stable)]
    id: String,
    /// Its namespace.
    #[attribute(computed, stable)]
    namespace: String,
    /// The department that it is in.
    #[attribute(computed, stable)]
    department: DepartmentRef,
    /// What the cluster last reported.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Default, Attributes)]
struct DepartmentRef {
    /// The department's id.
    #[attribute(stable)]
    id: String,
    /// Its name.
    #[attribute(stable)]
    name: String,
}

impl Project {
    fn imported(live: &api::Project) -> Result<Self> {
        let department_id = (live.parent.name != "default").then(|| live.parent_id.clone());
        Ok(Self {
            department_id,
            spec: OrgUnitSpec::assigned(&live.unit),
            ..Self::blank()?.with(live)
        })
    }

    fn with(self, live: &api::Project) -> Self {
        Self {
            cluster_id: live.unit.cluster_id.clone(),
            name: live.unit.name.clone(),
            existing_namespace: non_empty(live.requested_namespace.clone()),
            description: non_empty(live.unit.description.clone()),
            spec: self.spec.refreshed(&live.unit),
            enforce_runai_scheduler: live.enforce_runai_scheduler.unwrap_or(true),
            id: live.unit.id.clone(),
            namespace: live.namespace(),
            department: DepartmentRef {
                id: live.parent_id.clone(),
                name: live.parent.name.clone(),
            },
            status: live.status(),
            ..self
        }
    }

    fn own_fields(&self) -> serde_json::Value {
        json!({ "description": self.description, "enforceRunaiScheduler": self.enforce_runai_scheduler })
    }

    async fn written(self, reply: api::Project, runai: &Runai, cx: &Context) -> Self {
        cx.checkpoint(&self.clone().with(&reply));
        self.spec.warn_of_dropped_limits(&reply.unit, cx);
        let live = if self.wait { runai.settle(reply, cx).await } else { reply };
        self.with(&live)
    }

    /// Naming the default department by its id, or ceasing to, moves nothing.
    fn stays_in(&self, department_id: Value<String>) -> bool {
        match department_id {
            Value::Value(id) => id == self.department.id,
            Value::Null => self.department_id.is_none() || self.department.name == "default",
            Value::Unknown => false,
        }
    }

    /// The query that says how to delete the project, or `None` if an earlier request needs no second one.
    async fn deletion(
        &self,
        live: &api::Project,
        runai: &Runai,
        cx: &Context,
    ) -> Result<Option<(&str, &str)>> {
        Ok(if self.force_destroy && runai.disconnection(&self.cluster_id, cx).await.is_some() {
            Some(("force", "true"))
        } else if live.is_deleting() {
            None
        } else if self.force_destroy {
            Some(("deleteType", "Cascade"))
        } else {
            runai.ensure_no_workloads("project", &self.name, ("projectId", &self.id), cx).await?;
            // The server's own check is not in its public API, but closes the gap after ours.
            Some(("deleteType", "IfEmpty"))
        })
    }
}

fn unmodelled(live: &api::Project, declarations: &[&OrgUnitSpec], cx: &Context) -> Unmodelled {
    OrgUnitSpec::unmodelled::<api::Project>(&live.unit, declarations, cx)
}

impl Reported for api::Project {
    fn status(&self) -> Status {
        let (namespace, name) = (&self.requested_namespace, &self.unit.name);
        let hint = (!namespace.is_empty()).then(|| {
            format!("The namespace {namespace:?} must exist, with the label runai/queue={name}.")
        });
        let reasons: Vec<_> =
            self.status.phase_message.clone().and_then(non_empty).into_iter().chain(hint).collect();
        Status::new(&self.status.phase, &["Ready"], Some(reasons.join(" ")))
    }
}

impl Resource for Project {
    const TYPE_NAME: &str = "gpufleet_runai_project";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        OrgUnitSpec::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if plan.prior().is_some_and(|prior| !prior.stays_in(plan.value(Self::DEPARTMENT_ID))) {
            plan.replace(Self::DEPARTMENT_ID);
        }
        deletion::replace_if_deleting(plan, Self::STATUS, |prior| &prior.status);
        Tracking::plan(plan);
        checks::check(plan, cx).await;
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        let mut body = self.spec.to_create(&self.cluster_id, runai, cx).await?;
        merge(&mut body, self.own_fields());
        merge(
            &mut body,
            json!({ "parentId": self.department_id, "requestedNamespace": self.existing_namespace }),
        );
        let made: api::Project = runai.create_named(&self.cluster_id, &self.name, body, cx).await?;
        drift::save_baseline(&unmodelled(&made, &[&self.spec], cx), cx)?;
        Ok(self.written(made, runai, cx).await)
    }

    async fn read(mut self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        let Some(live) = runai.find_own(&self.id, &self.cluster_id, cx).await? else {
            return Ok(None);
        };
        self.tracking.refresh(unmodelled(&live, &[&self.spec], cx), cx)?;
        Ok(Some(self.with(&live)))
    }

    async fn update(self, prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Project = runai.get_own(&self.id, &self.cluster_id, cx).await?;
        let undeclared = unmodelled(&live, &[&prior.spec, &self.spec], cx);
        let repair = self.tracking.repair(&prior.tracking, undeclared, cx);
        let mut body =
            self.spec.to_update(&prior.spec, &live.unit, &repair.restored, runai, cx).await?;
        merge(&mut body, self.own_fields());
        let request = runai.client.put(api::path::<api::Project>(&self.id));
        let changed = request.json(&without_nulls(body)).send(cx).await?;
        repair.finish(&unmodelled(&changed, &[&self.spec], cx), cx)?;
        Ok(self.written(changed, runai, cx).await)
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        let Some(live) = runai.find_own(&self.id, &self.cluster_id, cx).await? else {
            return Ok(());
        };
        if let Some(query) = self.deletion(&live, runai, cx).await? {
            runai.delete::<api::Project>(&self.id, Some(query), cx).await?;
        }
        runai.wait_until_deleted::<api::Project>(&self.id, cx).await
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        Self::imported(&runai.imported(id, cx).await?)
    }
}

impl Listed for Project {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        runai.list(&[], cx).await?.iter().map(Self::imported).collect()
    }
}
