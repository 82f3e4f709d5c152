//! Changing a version in place.

use gpufleet_plugin::{Context, Result};
use serde_json::{Map, Value, json};

use super::api::Reply;
use super::deploy::{DEPLOYING, ERROR, INACTIVE};
use super::models::{self, InvocationConfig};
use super::{Function, secrets};
use crate::http::Ignored;
use crate::nvcf::{Nvcf, wire};

impl Function {
    pub(super) async fn update_in_place(
        &self,
        prior: &Self,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        self.update_settings(prior, nvcf, cx).await?;
        self.update_secrets(prior, nvcf, cx).await?;
        if self.version.authorized_parties != prior.version.authorized_parties {
            let parties = self.version.authorized_parties.clone().unwrap_or_default();
            self.address().share_with(&parties, nvcf, cx).await?;
        }
        self.update_deployment(prior, nvcf, cx).await
    }

    async fn update_settings(&self, prior: &Self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let (wanted, prior, address) = (&self.version, &prior.version, self.address());
        if wanted.tags != prior.tags {
            address.set_tags(&wanted.tags, nvcf, cx).await?;
        }
        if wanted.rate_limit.is_none() && prior.rate_limit.is_some() {
            nvcf.api.delete(address.under("ratelimit")).send::<Ignored>(cx).await?;
        }
        let rate_limit =
            wanted.rate_limit.as_ref().filter(|_| wanted.rate_limit != prior.rate_limit);
        let invocation = (wanted.llm_priority != prior.llm_priority)
            .then(|| InvocationConfig { priority: wanted.llm_priority.clone() });
        let live = if rate_limit.is_some() || invocation.is_some() {
            nvcf.api.get(address.path()).send::<Reply<Map<_, _>>>(cx).await?.function
        } else {
            Map::new()
        };
        let live = |field| live.get(field).unwrap_or(&Value::Null);
        let changes = wire::compact(json!({
            "rateLimit": rate_limit.map(|it| wire::keeping_unmodelled(it, live("rateLimit"))),
            "modelUpdates": models::updates(&wanted.models, &prior.models),
            "llmInvocationConfig": invocation.map(|it| wire::keeping_unmodelled(&it, live("llmInvocationConfig"))),
        }));
        if changes != json!({}) {
            nvcf.api.put(address.path()).json(&changes).send::<Ignored>(cx).await?;
        }
        Ok(())
    }

    /// A refresh can tell how far the rest of an update got, but not which value a secret has.
    async fn update_secrets(&self, prior: &Self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let changed = secrets::changed(&self.secrets, &prior.secrets);
        if !changed.is_empty() {
            let request =
                nvcf.api.put(self.address().under("secrets")).json(&json!({ "secrets": changed }));
            let secrets = secrets::without_changed_values(&prior.secrets, &changed);
            cx.checkpoint(&Self { secrets, ..prior.clone() });
            wire::hiding(request, &changed, cx).send::<Ignored>(cx).await?;
        }
        cx.checkpoint(&Self { secrets: self.secrets.clone(), ..prior.clone() });
        Ok(())
    }

    async fn update_deployment(&self, prior: &Self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        if self.version.deployment.is_none() && prior.version.deployment.is_none() {
            return Ok(());
        }
        let address = self.address();
        match (&self.version.deployment, address.deployment(nvcf, cx).await?) {
            (Some(wanted), Some(live))
                if ![ERROR, INACTIVE].contains(&live.function_status.as_str()) =>
            {
                let is_scaled = live.scale_to(wanted, nvcf, cx).await?;
                if self.wait && live.function_status == DEPLOYING {
                    address.wait_until_active(nvcf, cx).await?;
                }
                if self.wait && is_scaled {
                    address.wait_for_instances(wanted, nvcf, cx).await?;
                }
                Ok(())
            }
            (_, live) => {
                address.undeploy(live, self.graceful_deletion, nvcf, cx).await?;
                self.deploy(self.wait, nvcf, cx).await
            }
        }
    }

    /// Shares and deploys a version that has just been registered.
    pub(super) async fn launch(&self, wait: bool, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        if let Some(parties) = self.version.authorized_parties.as_ref().filter(|it| !it.is_empty())
        {
            self.address().share_with(parties, nvcf, cx).await?;
        }
        self.deploy(wait, nvcf, cx).await
    }

    async fn deploy(&self, wait: bool, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let Some(deployment) = &self.version.deployment else { return Ok(()) };
        self.address().deploy(deployment, nvcf, cx).await?;
        if wait { self.address().wait_until_active(nvcf, cx).await } else { Ok(()) }
    }
}
