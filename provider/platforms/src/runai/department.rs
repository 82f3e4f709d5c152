//! `gpufleet_runai_department`.

use gpufleet_plugin::{Attributes, Context, Draft, Listed, Plan, Problem, Resource, Result};
use serde_json::json;

use super::Runai;
use super::api::{self, non_empty};
use super::terms::{Terms, check_name, checks};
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
    terms: Terms,
    /// The department's id.
    #[attribute(computed, stable)]
    id: String,
}

impl Department {
    fn new(unit: api::OrgUnit, terms: Terms) -> Self {
        Self {
            cluster_id: unit.cluster_id,
            name: unit.name,
            description: non_empty(unit.description),
            terms,
            id: unit.id,
        }
    }

    fn imported(api::Department { unit }: api::Department) -> Self {
        let terms = Terms::assigned(&unit);
        Self::new(unit, terms)
    }

    fn with(self, api::Department { unit }: api::Department) -> Self {
        let terms = self.terms.refreshed(&unit);
        Self::new(unit, terms)
    }

    fn written(self, reply: api::Department, cx: &Context) -> Self {
        self.terms.warn_of_dropped_limits(&reply.unit, cx);
        self.with(reply)
    }
}

impl Resource for Department {
    const TYPE_NAME: &str = "gpufleet_runai_department";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        Terms::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if let Some(prior) = plan.prior() {
            Terms::remember::<api::Department, _>(plan, &prior.id, &prior.terms, cx);
        }
        if let Some(cluster_id) = plan.known(Self::CLUSTER_ID)
            && let Some(runai) = plan.service_for_checks::<Runai>(cx).await
        {
            checks::pools_exist(plan, &cluster_id, &runai, cx).await;
        }
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        let mut body = self.terms.to_create(&self.cluster_id, runai, cx).await?;
        merge(&mut body, json!({ "description": self.description }));
        let made = runai.create_named(&self.cluster_id, &self.name, body, cx).await?;
        Ok(self.written(made, cx))
    }

    async fn read(self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        Ok(runai.find_own(&self.id, &self.cluster_id, cx).await?.map(|live| self.with(live)))
    }

    async fn update(self, prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        let live: api::Department = runai.get_own(&self.id, &self.cluster_id, cx).await?;
        let mut body = self.terms.to_update(&prior.terms, &live.unit, runai, cx).await?;
        merge(&mut body, json!({ "description": self.description }));
        let request = runai.client.put(api::path::<api::Department>(&self.id));
        let changed = request.json(&without_nulls(body)).send(cx).await?;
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
