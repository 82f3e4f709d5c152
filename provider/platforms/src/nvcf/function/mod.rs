//! `gpufleet_nvcf_function`.

mod api;
mod attempt_tags;
mod deploy;
mod deployment;
mod lookup;
mod models;
mod moved;
mod on_runai;
mod placement;
mod plan;
mod rate_limit;
mod recovery;
mod register;
mod rollout;
mod scaling;
mod secrets;
mod sharing;
mod template;
mod update;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::{Attributes, Choice, Context, Draft, Listed, Plan, Resource, Result};

use self::api::{Address, Stored, Summary};
pub use self::lookup::FunctionLookup;
use self::secrets::FunctionSecret;
use self::version::Version;
use super::{Nvcf, rules};

/// A function on NVIDIA Cloud Functions: one version of it, and that version's deployment.
///
/// Tags, rate limits, sharing, secrets' values and instance counts change in place. Any other change makes a
/// new version under the same function id, deploys it, and only then drains and deletes the old one. So the
/// invocation URL stays, and a version that fails to start leaves the old one serving.
///
/// Create, update and delete may each take an hour unless `timeouts` says otherwise.
#[derive(Clone, Attributes)]
pub struct Function {
    #[attribute(flatten)]
    version: Version,
    /// Makes this another version of an existing function, such as a canary. Changing it to another
    /// function replaces the resource.
    #[attribute(local, check = rules::uuid)]
    function_id: Option<String>,
    /// The function's secrets, by name. Values change in place; removing a secret makes a new version.
    #[attribute(check_keys = rules::secret_name)]
    secrets: BTreeMap<String, FunctionSecret>,
    /// How a new version takes over. `surge` needs GPUs for both versions for a while. `recreate` drains the
    /// old version first, so the function is down until the new one has started.
    #[attribute(local, default = Rollout::Surge)]
    rollout: Rollout,
    /// What becomes of a new version that fails to start. `rollback` deletes it. `keep` leaves it for
    /// inspection, in `stale_version_ids`. Either way the old version stays.
    #[attribute(local, default = OnFailure::Rollback)]
    on_failure: OnFailure,
    /// Waits until the deployment is active. A `surge` always does.
    #[attribute(local, default = true)]
    wait: bool,
    /// Lets a deployment finish its queued requests before it is removed.
    #[attribute(local, default = true)]
    graceful_deletion: bool,
    /// Versions that an interrupted rollout left behind, or that `on_failure` kept. The next apply removes them.
    #[attribute(computed)]
    stale_version_ids: BTreeSet<String>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Rollout {
    Surge,
    Recreate,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum OnFailure {
    Rollback,
    Keep,
}

impl Function {
    fn address(&self) -> Address {
        self.version.address()
    }

    /// Takes in what NVCF has, and keeps whatever in `self` means the same or cannot be read.
    async fn with(self, stored: Stored, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        stored.refuse_foreign()?;
        let secrets = secrets::as_named(self.secrets, stored.secrets.clone());
        let mut version = Version::read(stored, nvcf, cx).await?.spelt_like(&self.version);
        // Reading `authorized_parties` needs a scope of its own, so they are read only if configured.
        if self.version.authorized_parties.is_some() {
            version.authorized_parties = Some(version.address().parties(nvcf, cx).await?);
        }
        Ok(Self { version, secrets, ..self })
    }

    async fn refreshed(self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let stored = self.address().get(nvcf, cx).await?;
        self.with(stored, nvcf, cx).await
    }

    async fn imported(address: Address, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let mut function = Self::blank()?.with(address.get(nvcf, cx).await?, nvcf, cx).await?;
        let parties = address.parties_if_allowed(nvcf, cx).await?;
        function.version.authorized_parties = parties.filter(|parties| !parties.is_empty());
        Ok(function)
    }
}

impl Resource for Function {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_function";
    const IDENTITY: &'static [&'static str] = &["id", "version_id"];
    const MOVES_FROM: &'static [&'static str] = &["ngc_cloud_function"];
    type Service = Nvcf;

    fn validate(config: &Draft<Self>) -> Result<()> {
        plan::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        plan::adjust(plan)?;
        placement::check(plan, cx).await;
        on_runai::check(plan, cx).await;
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_hours(1)
    }

    async fn create(mut self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        nvcf.installation.save(cx)?;
        self.look_for_namesakes(nvcf, cx).await?;
        let stored = self.register(None, nvcf, cx).await?;
        self.version.identify(&stored, nvcf);
        cx.checkpoint(&self);
        let launched = self.launch(self.wait, nvcf, cx).await;
        // Launched or not, the version is about to be in state, so the create's tag can go.
        let unmarked = self.address().set_tags(&self.version.tags, nvcf, cx).await;
        launched?;
        if let Err(problem) = unmarked {
            cx.warn(problem.note("The next apply removes the tag that marks this create."));
        }
        self.refreshed(nvcf, cx).await
    }

    async fn read(mut self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        for version_id in self.stale_version_ids.clone() {
            let stale = self.address().sibling(&version_id);
            if stale.find(&self.version.nca_id, nvcf, cx).await?.is_none() {
                self.stale_version_ids.remove(&version_id);
            }
        }
        let own = self.address().find(&self.version.nca_id, nvcf, cx).await?;
        match self.recover_rollout(own, nvcf, cx).await? {
            Some(stored) => self.with(stored, nvcf, cx).await.map(Some),
            None => {
                rollout::warn_of_orphans(&self, cx);
                Ok(None)
            }
        }
    }

    async fn update(mut self, mut prior: Self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        prior.graceful_deletion = self.graceful_deletion;
        prior.remove_stale_versions(nvcf, cx).await?;
        self.stale_version_ids.clear();
        self.version.version_id.clone_from(&prior.version.version_id);
        if self.needs_new_version(&prior) {
            self.roll_out(prior, nvcf, cx).await?;
        } else {
            self.update_in_place(&prior, nvcf, cx).await?;
        }
        self.refreshed(nvcf, cx).await
    }

    async fn delete(mut self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        self.remove_stale_versions(nvcf, cx).await?;
        self.address().retire(&self.version.nca_id, self.graceful_deletion, nvcf, cx).await
    }

    async fn import(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        Self::imported(Address::from_import_id(id, nvcf, cx).await?, nvcf, cx).await
    }

    fn moved(_source_type: &str, state: serde_json::Value) -> Result<Self> {
        moved::from_ngc(&state)
    }
}

impl Listed for Function {
    async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for summary in Summary::list(None, nvcf, cx).await? {
            all.push(Self::imported(summary.address(), nvcf, cx).await?);
        }
        Ok(all)
    }
}
