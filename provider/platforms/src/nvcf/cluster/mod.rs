//! `gpufleet_nvcf_cluster`.

mod agent;
mod agent_settings;
mod catalogue;
mod gpus;
mod key;
mod lookup;
mod plan;
mod record;
mod registration;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Choice, Context, Draft, Json, Listed, Plan, Progress, Resource, Result, Secret,
};

use self::gpus::Gpu;
pub use self::gpus::StoredGpu;
use self::key::Key;
pub use self::lookup::ClusterLookup;
pub use self::plan::is_planned;
pub use self::record::Record;
use self::record::Status;
use super::{Nvcf, rules};
use crate::drift::{self, Tracking};
use crate::http::Ignored;
use crate::names::only_one;

/// The registration of one of your Kubernetes clusters with NVCF.
///
/// It gives the values for the Helm chart of NVIDIA's cluster agent. The cluster becomes ready only once that
/// agent runs, which the data source of the same name can wait for. The Helm provider fetches that chart while
/// it plans, so on NGC the release belongs in a second configuration, which is applied after this one.
///
/// NGC lets only a user's login session write clusters, and refuses a service key.
#[derive(Clone, Attributes)]
pub struct Cluster {
    /// Its name, unique in the account.
    #[attribute(forces_replacement, check = rules::cluster_name)]
    name: String,
    /// The cluster group that it joins or creates. Its own name unless set.
    #[attribute(non_empty, check = rules::cluster_text)]
    group_name: Option<String>,
    /// Up to 32 characters about it.
    #[attribute(non_empty, check = rules::cluster_text)]
    description: Option<String>,
    /// Where it runs. All clusters of a group have the same.
    #[attribute(forces_replacement)]
    cloud_provider: CloudProvider,
    /// One of NVCF's regions, such as `us-west-1`.
    #[attribute(check = rules::region, checked)]
    region: String,
    /// The version of the agent. Unless set, the newest at registration, and then whatever it is upgraded to.
    #[attribute(non_empty, checked)]
    nvca_version: Option<String>,
    /// Whether the agent takes its settings from NVCF or from its Helm values.
    #[attribute(default = Source::Ngc)]
    cluster_source: Source,
    /// The agent's features, such as `CachingSupport` or `LogPosting`. `DynamicGPUDiscovery` follows from `gpus`.
    #[attribute(check = plan::capability)]
    capabilities: BTreeSet<String>,
    /// The GPUs to offer, by name. Leave it out to let the agent discover them.
    #[attribute(validate = Gpu::validate)]
    gpus: BTreeMap<String, Gpu>,
    /// Traits from NVCF's own list, such as `CacheOptimized`, that a deployment can ask for.
    attributes: BTreeSet<String>,
    /// Traits of your own that a deployment can ask for.
    custom_attributes: BTreeSet<String>,
    /// Other accounts that may deploy on it.
    authorized_nca_ids: BTreeSet<String>,
    /// The agent's OAuth client, if it has one.
    #[attribute(non_empty, forces_replacement)]
    oauth_client_id: Option<String>,
    /// Self-hosted: the cluster's public service account keys, from `kubectl get --raw /openid/v1/jwks`.
    /// NVCF never returns them.
    jwks: Option<Json>,
    /// Self-hosted: the issuer of the cluster's service account tokens.
    #[attribute(non_empty, requires = Self::JWKS)]
    oidc_issuer: Option<String>,
    /// Hosted: change this number to issue a new `service_key`.
    key_version: Option<i64>,
    /// Hosted: how long the next key is valid. Twelve weeks unless set.
    #[attribute(local)]
    key_lifetime: Option<Duration>,
    /// Hosted: leaves the key that `key_version` replaces valid until the next such change, so that the agent
    /// stays connected until it is given the new one. Turning this off revokes that key.
    #[attribute(default = true)]
    keep_previous_key: bool,
    #[attribute(flatten)]
    tracking: Tracking,

    /// Its id.
    #[attribute(computed, stable)]
    id: String,
    /// The id of its group.
    #[attribute(computed, stable)]
    group_id: String,
    /// The account that it is in.
    #[attribute(computed, stable)]
    nca_id: String,
    /// The values for the chart `nvca-operator`, without the key.
    #[attribute(computed)]
    helm_values: String,
    /// Hosted: the address of that chart.
    #[attribute(computed)]
    helm_chart: Option<String>,
    /// Hosted: the key, for the value `ngcConfig.serviceKey` and as the chart's password. NGC shows it once,
    /// so it is kept in state, and is null after an import.
    #[attribute(computed, stable)]
    service_key: Option<Secret>,
    /// Hosted: the key's id.
    #[attribute(computed, stable)]
    key_id: Option<String>,
    /// Hosted: the id of the key that `keep_previous_key` has kept.
    #[attribute(computed, stable)]
    previous_key_id: Option<String>,
    /// Hosted: when the key expires. Every plan warns from two weeks before.
    #[attribute(computed, stable)]
    key_expires_at: Option<String>,
    /// What NVCF knows of the agent.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum CloudProvider {
    #[choice("ON-PREM")]
    OnPrem,
    #[choice("AWS")]
    Aws,
    #[choice("AZURE")]
    Azure,
    #[choice("DGX-CLOUD")]
    DgxCloud,
    #[choice("GCP")]
    Gcp,
    #[choice("GDN")]
    Gdn,
    #[choice("GFN")]
    Gfn,
    #[choice("NCP")]
    Ncp,
    #[choice("OCI")]
    Oci,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Source {
    #[choice("ngc-managed")]
    Ngc,
    #[choice("helm-managed")]
    Helm,
}

impl Resource for Cluster {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_cluster";
    const IDENTITY: &'static [&'static str] = &["id"];
    type Service = Nvcf;

    fn validate(config: &Draft<Self>) -> Result<()> {
        plan::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        Tracking::plan(plan);
        plan::adjust(plan, cx).await
    }

    async fn create(self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        nvcf.cluster_installation().save(cx)?;
        let mut cluster = self.register(nvcf, cx).await?;
        cx.checkpoint(&cluster);
        let record = cluster.record(nvcf, cx).await?;
        drift::save_baseline(&agent_settings::of(&record), cx)?;
        if let Some(hosted) = nvcf.hosted() {
            cluster.renew_key(&record, hosted, nvcf, cx).await?;
        }
        cluster.refreshed(nvcf, cx).await
    }

    async fn read(mut self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        let Some(record) = self.find_record(nvcf, cx).await? else {
            let keys = self.key_id.iter().chain(&self.previous_key_id);
            keys.for_each(|id| cx.warn(Key::left_behind(id)));
            return Ok(None);
        };
        self.refresh_settings(&record, nvcf, cx).await?;
        let installed = self.helm_values.clone();
        let mut cluster = self.with(record, nvcf, cx).await?;
        if agent::only_adds_to(&installed, &cluster.helm_values) {
            cluster.helm_values = installed;
        }
        Ok(Some(cluster))
    }

    async fn update(mut self, prior: Self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let record = prior.whole_record(nvcf, cx).await?;
        self.helm_values.clone_from(&prior.helm_values);
        self.previous_key_id.clone_from(&prior.previous_key_id);
        // A move to another group rebuilds the record without its keys, and no refresh can see them.
        let sends_jwks = self.jwks != prior.jwks
            || self.oidc_issuer != prior.oidc_issuer
            || self.group() != prior.group();
        let renews_key = self.key_version.is_some() && self.key_version != prior.key_version;
        // Accepting drift writes nothing, and so takes no login session.
        let is_changed = self.differs_from(&prior, &record);
        let repair = self.tracking.repair(&prior.tracking, agent_settings::of(&record), cx);
        if sends_jwks {
            cx.checkpoint(&Self { jwks: None, ..prior });
        }
        match nvcf.hosted().filter(|_| renews_key) {
            Some(hosted) => self.renew_key(&record, hosted, nvcf, cx).await?,
            None if is_changed => {
                self.replace_record(&record, record.cluster_key_id.as_deref(), nvcf, cx).await?
            }
            None => {}
        }
        repair.finish(&agent_settings::of(&record), cx)?;
        if sends_jwks {
            self.send_jwks(nvcf, cx).await?;
        }
        if let Some(hosted) = nvcf.hosted()
            && let Some(id) = self.previous_key_id.take_if(|_| !self.keep_previous_key)
        {
            Key::revoke(&id, hosted, cx).await;
        }
        self.refreshed(nvcf, cx).await
    }

    async fn delete(self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        // The record names the key in use, which may have been replaced since the last refresh.
        let record = self.find_record(nvcf, cx).await?;
        let request = nvcf.cluster_api()?.delete(["clusters", &self.id]);
        let unregister = || async {
            match request.find::<Ignored>(cx).await {
                Err(error) if error.is(409, "instances") => {
                    Ok(Progress::Waiting(error.message().to_owned()))
                }
                outcome => Ok(Progress::Done(outcome.map(drop)?)),
            }
        };
        if record.is_some() {
            cx.wait("the cluster's instances to end", unregister).await?;
        }
        if let Some(hosted) = nvcf.hosted() {
            let current = record.and_then(|it| it.cluster_key_id).or(self.key_id);
            for id in current.iter().chain(&self.previous_key_id) {
                Key::revoke(id, hosted, cx).await;
            }
        }
        Ok(())
    }

    async fn import(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let record = only_one("cluster", id, Record::list(nvcf, cx).await?, |it| {
            (&it.cluster_id, &it.cluster_name)
        })?;
        Self::imported(record, nvcf, cx).await
    }
}

impl Listed for Cluster {
    async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        let records = Record::list(nvcf, cx).await?;
        futures::future::try_join_all(records.into_iter().map(|it| Self::imported(it, nvcf, cx)))
            .await
    }
}
