//! What can be read of one version of a function.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Context, Result};

use super::api::{Address, Stored};
use super::attempt_tags;
use super::deploy::{ACTIVE, INACTIVE, can_be_invoked};
use super::deployment::Deployment;
use super::models::{LlmPriority, Model};
use super::rate_limit::RateLimit;
use super::template::Template;
use crate::nvcf::{Nvcf, rules};

#[derive(Clone, Attributes)]
pub struct Version {
    #[attribute(flatten)]
    pub template: Template,
    /// The models to mount or, for an `LLM` function, to route requests to, by name.
    pub models: BTreeMap<String, Model>,
    /// Up to 64 tags.
    #[attribute(check = rules::tag)]
    pub tags: BTreeSet<String>,
    /// Limits on invocations.
    #[attribute(validate = RateLimit::validate)]
    pub rate_limit: Option<RateLimit>,
    /// For an `LLM` function, the priority of each caller's requests. All versions share it.
    #[attribute(validate = LlmPriority::validate)]
    pub llm_priority: Option<LlmPriority>,
    /// The NCA ids of other accounts that may invoke this version. Left out, the key needs no
    /// `authorize_clients`, and if it has that scope, a new version is shared as the old one was. `[]` keeps
    /// the version private.
    #[attribute(check = rules::nca_id)]
    pub authorized_parties: Option<BTreeSet<String>>,
    /// Where it runs. Left out, the version is registered but not deployed.
    #[attribute(checked)]
    pub deployment: Option<Deployment>,

    /// The function's id, which all its versions share.
    #[attribute(computed, stable)]
    pub id: String,
    /// The version's id. It is unknown in a plan that makes a new version.
    #[attribute(computed, stable)]
    pub version_id: String,
    /// The id of its deployment. Null while it has none.
    #[attribute(computed)]
    pub deployment_id: Option<String>,
    /// The id of each of the deployment's `specifications`, in their order. Null while it has none.
    #[attribute(computed)]
    pub gpu_specification_ids: Option<Vec<String>>,
    /// The account that it is in.
    #[attribute(computed, stable)]
    pub nca_id: String,
    /// Where the function is invoked. Null for an installation whose API is not named `api.DOMAIN`.
    #[attribute(computed, stable)]
    pub invocation_url: Option<String>,
    /// The state of its deployment.
    #[attribute(computed)]
    pub status: Status,
}

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether it can be invoked.
    pub ready: bool,
    /// `INACTIVE`, `DEPLOYING`, `ACTIVE`, `DEGRADING`, `DEGRADED` or `ERROR`.
    pub phase: String,
    /// Where NVCF reports trouble, when it is not active. Its message can hold a container's log, and is not stored.
    pub reason: Option<String>,
}

impl Version {
    pub fn address(&self) -> Address {
        Address { id: self.id.clone(), version_id: self.version_id.clone() }
    }

    /// Notes which version this has become.
    pub fn identify(&mut self, stored: &Stored, nvcf: &Nvcf) {
        self.id.clone_from(&stored.id);
        self.version_id.clone_from(&stored.version_id);
        self.nca_id.clone_from(&stored.nca_id);
        self.invocation_url = nvcf.invocation_url(&stored.id);
        let ready = can_be_invoked(&stored.status);
        self.status = Status { ready, phase: stored.status.clone(), reason: None };
    }

    /// Everything but the sharing, with the server's defaults spelt out.
    pub async fn read(stored: Stored, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let mut version = Self::blank()?;
        version.identify(&stored, nvcf);
        // Reading a deployment needs `deploy_function`, which a key that never deploys may lack.
        if stored.status != INACTIVE
            && !stored.owned_by_different_account
            && let Some(live) = version.address().deployment(nvcf, cx).await?
        {
            version.status.reason = live.unhealthy_placements().filter(|_| stored.status != ACTIVE);
            version.deployment = Some(live.to_deployment());
            version.gpu_specification_ids = Some(live.specification_ids());
            version.deployment_id = Some(live.deployment_id);
        }
        Ok(Self {
            models: stored.models.iter().map(Model::from_stored).collect(),
            tags: stored
                .tags
                .iter()
                .filter(|tag| attempt_tags::predecessor(tag).is_none())
                .cloned()
                .collect(),
            rate_limit: stored.rate_limit.filter(RateLimit::limits_anything),
            llm_priority: stored.llm_invocation_config.and_then(|config| config.priority),
            template: Template::from_stored(stored.template)?,
            ..version
        })
    }

    /// Leaves out the defaults that `known` leaves out, and lists specifications in its order.
    pub fn spelt_like(mut self, known: &Self) -> Self {
        self.template = self.template.spelt_like(&known.template);
        if let Some((live, known)) = self.deployment.as_mut().zip(known.deployment.as_ref()) {
            let as_read = live.specifications.clone();
            live.order_like(known);
            self.gpu_specification_ids = self.gpu_specification_ids.and_then(|ids| {
                live.counterparts(&as_read).into_iter().map(|it| ids.get(it?).cloned()).collect()
            });
        }
        self
    }
}
