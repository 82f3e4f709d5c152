//! Creating and changing a Model API, in an order that keeps state true wherever it stops.

use gpufleet_plugin::{Context, Problem, Resource, Result};
use serde_json::json;

use super::rollout::Rollout;
use super::status::{Status, is_running_or_starting};
use super::{Awaited, ModelApi, Private, checks, unmodelled};
use crate::domino::Domino;
use crate::domino::api::{Model, Version};
use crate::drift;
use crate::http::OnRepeat;
use crate::json::without_nulls;
use crate::names::gone;

pub async fn create(wanted: ModelApi, domino: &Domino, cx: &Context) -> Result<ModelApi> {
    Problem::all(
        checks::missing(
            Some(&wanted.environment_id),
            wanted.hardware_tier_id.as_deref(),
            domino,
            cx,
        )
        .await,
    )?;
    let existing = || domino.model_named(&wanted.code.project_id, &wanted.name, cx);
    if let Some(existing) = existing().await? {
        return Err(Problem::already_exists(
            ModelApi::TYPE_NAME,
            format!("The Model API {:?}", wanted.name),
            &existing.id,
        ));
    }
    let variables = || wanted.environment_variables.iter().chain(&wanted.environment_variables_wo);
    let body = without_nulls(json!({
        "name": wanted.name,
        "description": wanted.description,
        "environmentId": wanted.environment_id,
        "hardwareTierId": wanted.hardware_tier_id,
        "resourceQuotaId": wanted.resource_quota_id,
        "replicas": wanted.replicas,
        "isAsync": wanted.r#async,
        "strictNodeAntiAffinity": wanted.strict_node_anti_affinity,
        "environmentVariables": variables().map(|(key, value)| json!({ "key": key, "value": value })).collect::<Vec<_>>(),
        "version": wanted.code.to_api(&wanted.environment_id),
    }));
    let request = variables()
        .fold(domino.model_creation(&body), |request, (_, value)| request.hiding(value.expose()));
    let model = request.create(cx, OnRepeat::Duplicates, existing).await?;
    let mut state = ModelApi { id: model.id.clone(), ..wanted };
    cx.checkpoint(&state);
    // A replacement inherits the private state of what it replaces.
    Private::default().store(cx)?;
    drift::save_baseline(&unmodelled::of(&model, &[&state]), cx)?;
    state.url = state.url(&model, domino, cx).await?;

    let (version, _) = state.current(&model, domino, cx).await?;
    let status = Status::starting(&model, &version, false);
    let mut write = Write { domino, cx, state, model, version, status };
    write.checkpoint();
    write.settle().await?;
    Ok(write.state())
}

pub async fn update(
    wanted: ModelApi,
    prior: ModelApi,
    domino: &Domino,
    cx: &Context,
) -> Result<ModelApi> {
    let environment = Some(wanted.environment_id.as_str()).filter(|id| *id != prior.environment_id);
    let tier = wanted
        .hardware_tier_id
        .as_deref()
        .filter(|_| wanted.hardware_tier_id != prior.hardware_tier_id);
    Problem::all(checks::missing(environment, tier, domino, cx).await)?;
    let model = domino.model(&prior.id, cx).await?.ok_or_else(|| gone("Model API", &prior.name))?;
    let (version, status) = prior.current(&model, domino, cx).await?;
    if !wanted.environment_variables.is_empty() || !wanted.environment_variables_wo.is_empty() {
        Private { variables_are_unread: false, ..Private::of(cx) }.store(cx)?;
    }

    let mut write = Write { domino, cx, state: wanted.clone(), model, version, status };
    write.store_settings(&wanted, &prior).await?;
    if !wanted.code.is_in(&write.version) || wanted.environment_id != write.model.environment_id {
        write.publish(&wanted).await?;
    } else if write.status.is_stopped() {
        write.start().await?;
    }
    if write.status.restart_pending && wanted.allow_restart {
        write.restart().await?;
    } else if write.status.restart_pending {
        cx.warn(checks::not_restarted());
    }
    Ok(write.state())
}

/// What is true of a Model API while it is being changed.
struct Write<'a> {
    domino: &'a Domino,
    cx: &'a Context,
    /// Supplies what Domino does not report.
    state: ModelApi,
    model: Model,
    version: Version,
    status: Status,
}

impl Write<'_> {
    fn state(&self) -> ModelApi {
        self.state.clone().with(&self.model, &self.version, self.status.clone())
    }

    fn checkpoint(&self) {
        self.cx.checkpoint(&self.state());
    }

    fn rollout(&self) -> Rollout<'_> {
        Rollout { domino: self.domino, cx: self.cx, model: &self.model, version: &self.version }
    }

    async fn settle(&mut self) -> Result<()> {
        if self.state.wait {
            self.status = self.rollout().until_ready(&self.status).await?;
        }
        Ok(())
    }

    /// Comes before a new version, which may then start at the new size.
    async fn store_settings(&mut self, wanted: &ModelApi, prior: &ModelApi) -> Result<()> {
        let live = &self.model;
        let undeclared = unmodelled::of(live, &[wanted, prior]);
        let repair = wanted.tracking.repair(&prior.tracking, undeclared, self.cx);
        // An id that was never declared is not ours to remove.
        let id = |wanted: &Option<String>, prior: &Option<String>, field: &str| {
            let kept = repair.restored[field].as_str().filter(|_| prior.is_none());
            wanted.as_deref().or(kept).map(str::to_owned)
        };
        let next = Model {
            name: wanted.name.clone(),
            description: wanted.description.clone(),
            replicas: wanted.replicas,
            hardware_tier_id: id(
                &wanted.hardware_tier_id,
                &prior.hardware_tier_id,
                unmodelled::TIER,
            ),
            resource_quota_id: id(
                &wanted.resource_quota_id,
                &prior.resource_quota_id,
                unmodelled::QUOTA,
            ),
            ..live.clone()
        };
        let size = |model: &Model| {
            (model.replicas, model.hardware_tier_id.clone(), model.resource_quota_id.clone())
        };
        let is_resized = size(&next) != size(live);
        if is_resized || next.name != live.name || next.description != live.description {
            self.model = self.domino.change_model(&next, self.cx).await?;
            self.status.restart_pending |=
                is_resized && !self.status.is_stopped() && !self.status.has_failed();
            self.checkpoint();
        }
        repair.finish(&unmodelled::of(&self.model, &[wanted]), self.cx)
    }

    /// State keeps the old version and environment until the new version has taken over, so that a failure
    /// leaves the change in the next plan.
    async fn publish(&mut self, wanted: &ModelApi) -> Result<()> {
        self.version = match self.left_waiting(wanted).await? {
            Some(version) => version,
            None => {
                let request = wanted.code.to_api(&wanted.environment_id);
                self.domino.publish(&self.model.id, &request, self.cx).await?
            }
        };
        self.status = Status::starting(&self.model, &self.version, self.status.restart_pending);
        let cx = self.cx;
        let note = |awaited| Private { awaited, ..Private::of(cx) }.store(cx);
        note(Some(Awaited {
            version_id: self.version.id.clone(),
            environment_id: wanted.environment_id.clone(),
        }))?;
        let outcome = self.settle().await;
        // After the version's own failure the next apply must build again, since the head may have moved.
        if cx.interruptible(async {}).await.is_ok() {
            note(None)?;
        }
        outcome?;
        self.checkpoint();
        if self.model.environment_id != wanted.environment_id {
            self.model.environment_id.clone_from(&wanted.environment_id);
            self.model = self.domino.change_model(&self.model, self.cx).await?;
            self.checkpoint();
        }
        if !self.model.has_basic_routing() {
            let detail = format!(
                "The Model API has advanced routing. Promote version {} in Domino to make it the \
                 production one.",
                self.version.number
            );
            self.cx.warn(Problem::new("The new version is not promoted", detail));
        }
        Ok(())
    }

    /// The version of this code that an earlier apply did not see to its end.
    async fn left_waiting(&self, wanted: &ModelApi) -> Result<Option<Version>> {
        let awaited = Private::of(self.cx).awaited;
        let Some(awaited) = awaited.filter(|it| it.environment_id == wanted.environment_id) else {
            return Ok(None);
        };
        let newest = self.domino.versions(&self.model.id, self.cx).await?.pop();
        Ok(newest.filter(|it| {
            it.id == awaited.version_id && wanted.code.is_in(it) && is_running_or_starting(it)
        }))
    }

    async fn start(&mut self) -> Result<()> {
        self.status = self.rollout().start().await?;
        self.checkpoint();
        self.settle().await
    }

    async fn restart(&mut self) -> Result<()> {
        // A version that is still being built has nothing to stop.
        if !self.status.has_instances() && !self.status.has_failed() {
            self.status = self.rollout().until_ready(&self.status).await?;
        }
        self.rollout().stop().await?;
        self.version.deployment = None;
        self.status = Status::default().next(&self.model, &self.version);
        self.checkpoint();
        self.start().await
    }
}
