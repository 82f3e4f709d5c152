//! `gpufleet_domino_model_api`.

mod checks;
mod code;
mod rollout;
mod status;
mod unmodelled;
mod writes;

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Context, Draft, Listed, Plan, Problem, Resource, Result, Secret,
};
use gpufleet_rules::names;
use serde::{Deserialize, Serialize};

use self::code::Code;
use self::status::Status;
use super::ids::check_id;
use super::{Domino, api};
use crate::drift::Tracking;
use crate::names::{check_word, no_such_id};
use crate::private;

/// A Domino Model API, which newer releases call an endpoint.
///
/// New code or another environment is a new version, which takes over with no downtime. A change of `replicas` or of
/// the tier needs a restart, which is downtime: see `allow_restart`. Each operation may take 30 minutes unless
/// `timeouts` says otherwise. Stopping and starting use Domino's internal API.
#[derive(Clone, Attributes)]
pub struct ModelApi {
    /// The name that users see.
    #[attribute(non_empty)]
    name: String,
    /// What it is for.
    #[attribute(default = "")]
    description: String,
    #[attribute(flatten)]
    code: Code,
    /// The id of the compute environment that it is built on. A change publishes a new version.
    #[attribute(checked, check = check_id)]
    environment_id: String,
    /// The hardware tier of each instance. Needed unless `resource_quota_id` is set, because Domino would
    /// otherwise not choose its default tier for Model APIs.
    #[attribute(checked, check = check_word)]
    hardware_tier_id: Option<String>,
    /// Passed to Domino as it is, for a deployment that has resource quotas. Left out, one that is set stays.
    #[attribute(non_empty)]
    resource_quota_id: Option<String>,
    /// The number of instances. Domino allows 32 unless it is configured otherwise, and does not autoscale.
    #[attribute(default = 2, range = 1..=1000)]
    replicas: u32,
    /// Whether requests are queued and their results fetched later.
    #[attribute(default = false, forces_replacement)]
    r#async: bool,
    /// Whether no two instances may share a node.
    #[attribute(default = false, forces_replacement)]
    strict_node_anti_affinity: bool,
    /// Variables for the model. Domino takes them only at creation and never shows them, so a change replaces
    /// the resource, and one made in Domino goes unseen.
    #[attribute(check_keys = names::env_name, conflicts_with = Self::ENVIRONMENT_VARIABLES_WO)]
    environment_variables: BTreeMap<String, Secret>,
    /// The same, never stored in state.
    #[attribute(write_only, check_keys = names::env_name)]
    environment_variables_wo: BTreeMap<String, Secret>,
    /// Change this to send `environment_variables_wo` again, which replaces the resource.
    #[attribute(requires = Self::ENVIRONMENT_VARIABLES_WO)]
    environment_variables_wo_version: Option<i64>,
    /// Lets apply stop and start the Model API, so that a change of `replicas`, `hardware_tier_id` or
    /// `resource_quota_id` takes effect. It answers no request meanwhile. Otherwise the change is only stored.
    #[attribute(local, default = false)]
    allow_restart: bool,
    /// Waits until a new or restarted version runs and is the active one.
    #[attribute(local, default = true)]
    wait: bool,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The Model API's id.
    #[attribute(computed, stable)]
    id: String,
    /// The address of the Domino that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    deployment_url: String,
    /// Where clients send requests. They need an access token, which only Domino's UI shows.
    #[attribute(computed, stable)]
    url: String,
    /// The version that this resource stands for.
    #[attribute(computed)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Private {
    /// Set by an import, which cannot read them, until the configuration says what they are.
    variables_are_unread: bool,
    /// A version that an apply published, and was stopped or timed out while waiting for.
    awaited: Option<Awaited>,
}

#[derive(Serialize, Deserialize)]
struct Awaited {
    version_id: String,
    /// Domino does not say which environment a version has.
    environment_id: String,
}

impl Private {
    fn of(cx: &Context) -> Self {
        cx.private().unwrap_or_default()
    }

    fn store(self, cx: &Context) -> Result<()> {
        private::set("variables_are_unread", self.variables_are_unread, cx)?;
        private::set("awaited", serde_json::json!(self.awaited), cx)
    }
}

impl ModelApi {
    /// Takes the version's state from `status`, and all else from Domino.
    fn with(self, model: &api::Model, version: &api::Version, status: Status) -> Self {
        Self {
            name: model.name.clone(),
            description: model.description.clone(),
            code: self.code.with(version),
            environment_id: model.environment_id.clone(),
            hardware_tier_id: self.hardware_tier_id.and(model.hardware_tier_id.clone()),
            resource_quota_id: self.resource_quota_id.and(model.resource_quota_id.clone()),
            replicas: model.replicas,
            r#async: model.is_async,
            strict_node_anti_affinity: model.strict_node_anti_affinity,
            id: model.id.clone(),
            status,
            ..self
        }
    }

    /// The version that state stands for now, and how it is.
    async fn current(
        &self,
        model: &api::Model,
        domino: &Domino,
        cx: &Context,
    ) -> Result<(api::Version, Status)> {
        let versions = domino.versions(&model.id, cx).await?;
        let version = self.status.follow(model, &versions).ok_or_else(|| {
            Problem::new(
                "Unexpected reply from Domino",
                format!("The Model API {:?} has no version.", model.name),
            )
        })?;
        if let Some(failure) = self.status.failure_behind(version, &versions) {
            cx.warn(failure);
        }
        Ok((version.clone(), self.status.next(model, version)))
    }

    /// Where clients send their requests. If Domino does not tell, the address in state stands.
    async fn url(&self, model: &api::Model, domino: &Domino, cx: &Context) -> Result<String> {
        let known = Some(self.url.clone()).filter(|url| !url.is_empty());
        let internal = model.url_under(&domino.client)?;
        let url = domino.model_url(model, cx).await?.or(known.filter(|url| *url != internal));
        Ok(url.unwrap_or_else(|| {
            let detail = "This runs inside Domino, which did not tell its public address. Set \
                `domino.public_url` to the address that you open in a browser.";
            cx.warn(Problem::new("The Model API's `url` is an internal address", detail));
            internal
        }))
    }

    async fn imported(model: api::Model, domino: &Domino, cx: &Context) -> Result<Self> {
        let mut seed = Self {
            hardware_tier_id: model.hardware_tier_id.clone(),
            resource_quota_id: model.resource_quota_id.clone(),
            deployment_url: domino.url(),
            ..Self::blank()?
        };
        seed.url = seed.url(&model, domino, cx).await?;
        let (version, status) = seed.current(&model, domino, cx).await?;
        Ok(Self { code: Code::imported(&version), ..seed.with(&model, &version, status) })
    }
}

impl Resource for ModelApi {
    const TYPE_NAME: &str = "gpufleet_domino_model_api";
    const IDENTITY: &[&str] = &["id"];
    type Service = Domino;

    fn validate(config: &Draft<Self>) -> Result<()> {
        if config.is_null(Self::HARDWARE_TIER_ID) && config.is_null(Self::RESOURCE_QUOTA_ID) {
            let detail = "Set `hardware_tier_id`. Without it Domino picks a small tier, and not \
                its default for Model APIs.";
            return Err(Problem::new("Missing attribute", detail));
        }
        Ok(())
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        Tracking::plan(plan);
        checks::plan(plan, cx).await;
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_mins(30)
    }

    async fn create(mut self, domino: &Domino, cx: &Context) -> Result<Self> {
        self.deployment_url = domino.url();
        writes::create(self, domino, cx).await
    }

    async fn read(mut self, domino: &Domino, cx: &Context) -> Result<Option<Self>> {
        domino.check_deployment(&self.deployment_url)?;
        self.deployment_url = domino.url();
        let Some(model) = domino.model(&self.id, cx).await? else { return Ok(None) };
        let (version, status) = self.current(&model, domino, cx).await?;
        self.url = self.url(&model, domino, cx).await?;
        self.tracking.refresh(unmodelled::of(&model, &[&self]), cx)?;
        Ok(Some(self.with(&model, &version, status)))
    }

    async fn update(self, prior: Self, domino: &Domino, cx: &Context) -> Result<Self> {
        domino.check_deployment(&self.deployment_url)?;
        writes::update(self, prior, domino, cx).await
    }

    async fn delete(self, domino: &Domino, cx: &Context) -> Result<()> {
        domino.check_deployment(&self.deployment_url)?;
        rollout::stop_and_archive(&self.id, domino, cx).await
    }

    async fn import(id: &str, domino: &Domino, cx: &Context) -> Result<Self> {
        check_id(id).map_err(|reason| Problem::new("Invalid import id", reason))?;
        let model = domino.model(id, cx).await?.ok_or_else(|| no_such_id("Model API", id))?;
        Private { variables_are_unread: true, awaited: None }.store(cx)?;
        Self::imported(model, domino, cx).await
    }
}

impl Listed for ModelApi {
    async fn list(domino: &Domino, cx: &Context) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for model in domino.models(None, cx).await? {
            all.push(Self::imported(model, domino, cx).await?);
        }
        Ok(all)
    }
}
