//! `gpufleet_runai_department`.

use gpufleet_plugin::{Attributes, Context, Draft, Listed, Plan, Problem, Resource, Result};
use serde_json::json;

use super::Runai;
use super::api::{self, non_empty};
use super::org_unit::{OrgUnitSpec, check_name, checks};
use crate::drift::{self, Tracking, Unmodelled};
use crate::http::Ignored;
use crate::json::{merge, without_nulls};

/// A Run:ai department: a group of projects, and the quota that they share.
///
/// Every cluster has a department `default` with unlimited quota. It can be imported and changed, and destroy
/// leaves it as it is. Run:ai refuses to delete a department that still has projects.
#[derive(Clone, Attributes)]
pub struct Department {
    /// The UUID of the cluster.
    #[attribute(forces_replacement, check = api::check_cluster_id)]
    cluster_id: String,
    /// The department's name.
    #[attribute(forces_replacement, check = check_name)]
    name: String,
    /// What it is for.
    #[attribute(non_empty)]
    description: Option<String>,
    #[attribute(flatten)]
    spec: OrgUnitSpec,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The department's id.
    #[attribute(computed, stable)]
    id: String,
}

impl Department {
    fn new(unit: api::OrgUnit, spec: OrgUnitSpec) -> Self {
        Self {
            cluster_id: unit.cluster_id,
            name: unit.name,
            description: non_empty(unit.description),
            spec,
            tracking: Tracking::default(),
            id: unit.id,
        }
    }

    fn imported(api::Department { unit }: api::Department) -> Self {
        let spec = OrgUnitSpec::assigned(&unit);
        Self::new(unit, spec)
    }

    fn with(self, api::Department { unit }: api::Department) -> Self {
        let spec = self.spec.refreshed(&unit);
        Self { tracking: self.tracking, ..Self::new(unit, spec) }
    }

    fn written(self, reply: api::Department, cx: &Context) -> Self {
        self.spec.warn_of_dropped_limits(&reply.unit, cx);
        self.with(reply)
    }
}

fn unmodelled(live: &api::Department, declarations: &[&OrgUnitSpec], cx: &Context) -> Unmodelled {
    OrgUnitSpec::unmodelled::<api::Department>(&live.unit, declarations, cx)
}

impl Resource for Department {
    const TYPE_NAME: &str = "gpufleet_runai_department";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        OrgUnitSpec::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        Tracking::plan(plan);
        if let Some(prior) = plan.prior() {
            OrgUnitSpec::remember::<api::Department, _>(plan, &prior.id, &prior.spec, cx);
        }
        if let Some(cluster_id) = plan.known(Self::CLUSTER_ID)
            && let Some(runai) = plan.service_for_checks::<Runai>(cx).await
        {
            checks::pools_exist(plan, &cluster_id, &runai, cx).await;
        }
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        let mut body = self.spec.to_create(&self.cluster_id, runai, cx).await?;
        merge(&mut body, json!({ "description": self.description }));
        let made = runai.create_named(&self.cluster_id, &self.name, body, cx).await?;
        drift::save_baseline(&unmodelled(&made, &[&self.spec], cx), cx)?;
        Ok(self.written(made, cx))
    }

    async fn read(mut self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        let Some(live) = runai.find_own(&self.id, &self.cluster_id, cx).await? else {
            return Ok(None);
        };
        self.tracking.refresh(unmodelled(&live, &[&self.spec], cx), cx)?;
        Ok(Some(self.with(live)))
    }

    async fn update(self, prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Department = runai.get_own(&self.id, &self.cluster_id, cx).await?;
        let undeclared = unmodelled(&live, &[&prior.spec, &self.spec], cx);
        let repair = self.tracking.repair(&prior.tracking, undeclared, cx);
        let mut body =
            self.spec.to_update(&prior.spec, &live.unit, &repair.restored, runai, cx).await?;
        merge(&mut body, json!({ "description": self.description }));
        let request = runai.client.put(api::path::<api::Department>(&self.id));
        request.json(&without_nulls(body)).send::<Ignored>(cx).await?;
        cx.checkpoint(&self);
        // Only a read by id is sure to have the node types.
        let changed = runai.get(&self.id, cx).await?;
        repair.finish(&unmodelled(&changed, &[&self.spec], cx), cx)?;
        Ok(self.written(changed, cx))
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        if self.name == "default" {
            let detail = "Run:ai deletes it only with its cluster. It has left the state, and \
                keeps its quota and rules.";
            cx.warn(Problem::new("The department \"default\" stays", detail));
            return Ok(());
        }
        if runai.find_own::<api::Department>(&self.id, &self.cluster_id, cx).await?.is_some() {
            runai.delete::<api::Department>(&self.id, None, cx).await?;
        }
        Ok(())
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        runai.imported(id, cx).await.map(Self::imported)
    }
}

impl Listed for Department {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        // The list leaves out the scheduling rules.
        for listed in runai.list::<api::Department>(&[], cx).await? {
            all.extend(runai.find(&listed.unit.id, cx).await?.map(Self::imported));
        }
        Ok(all)
    }
}
