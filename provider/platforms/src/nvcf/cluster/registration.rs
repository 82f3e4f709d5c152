//! Writing a cluster's record, and reading it back into the resource.

use gpufleet_plugin::{AttributeValue, Context, Data, Problem, Resource, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::agent::{Mode, helm_values};
use super::catalogue::Catalogue;
use super::key::{Key, USUAL_LIFETIME};
use super::{Cluster, Gpu, Record, Source};
use crate::http::{Ignored, OnRepeat};
use crate::json::merge;
use crate::names::gone;
use crate::nvcf::service::Hosted;
use crate::nvcf::{Nvcf, wire};

pub const DISCOVERY: &str = "DynamicGPUDiscovery";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Registered {
    cluster_id: String,
}

impl Cluster {
    pub(super) fn group(&self) -> &str {
        self.group_name.as_ref().unwrap_or(&self.name)
    }

    /// `live` supplies what the configuration leaves open, since a write replaces the whole record.
    fn body(&self, live: &Record, key_id: Option<&str>) -> Value {
        let discovery = self.gpus.is_empty().then_some(DISCOVERY);
        let modelled = json!({
            "clusterName": self.name,
            "clusterGroupName": self.group(),
            "clusterDescription": self.description,
            "ncaId": live.nca_id,
            "cloudProvider": self.cloud_provider.as_str(),
            "region": self.region,
            "nvcaVersion": self.nvca_version.as_ref().unwrap_or(&live.nvca_version),
            "clusterSource": self.cluster_source.as_str(),
            "capabilities": Vec::from_iter(self.capabilities.iter().map(String::as_str).chain(discovery)),
            "gpus": Vec::from_iter(self.gpus.iter().map(|(name, gpu)| gpu.to_stored(name, &live.gpus))),
            "attributes": self.attributes,
            "customAttributes": self.custom_attributes,
            "authorizedNCAIds": self.authorized_nca_ids,
            "oAuthClientId": self.oauth_client_id,
            "clusterKeyId": key_id,
        });
        let mut body = live.unmodelled.clone().into();
        merge(&mut body, modelled);
        wire::compact(body)
    }

    /// Whether the two would write different records.
    pub(super) fn differs_from(&self, other: &Self, live: &Record) -> bool {
        self.body(live, None) != other.body(live, None)
    }

    fn identity(&self) -> Option<Value> {
        let jwks = self.jwks.as_ref()?.0.to_string();
        Some(wire::compact(json!({ "jwks": jwks, "oidcIssuer": self.oidc_issuer })))
    }

    pub(super) async fn register(self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        if let Some(taken) = Record::named(&self.name, nvcf, cx).await? {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("{:?}", self.name),
                &taken.cluster_id,
            )
            .at(Self::NAME));
        }
        let nca_id = nvcf.account(cx).await?.to_owned();
        let nvca_version = match &self.nvca_version {
            Some(version) => version.clone(),
            None => Catalogue::read(nvcf, cx).await?.newest().to_owned(),
        };
        let mut body =
            self.body(&Record { nca_id: nca_id.clone(), nvca_version, ..Record::default() }, None);
        if let Some(identity) = self.identity() {
            merge(&mut body, identity);
        }
        let find = || async {
            Ok(Record::named(&self.name, nvcf, cx)
                .await?
                .map(|it| Registered { cluster_id: it.cluster_id }))
        };
        let made = nvcf
            .cluster_api()?
            .post(["clusters"])
            .json(&body)
            .create(cx, OnRepeat::Refused, find)
            .await?;
        Ok(Self { id: made.cluster_id, nca_id, ..self })
    }

    pub(super) async fn replace_record(
        &self,
        live: &Record,
        key_id: Option<&str>,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let request =
            nvcf.cluster_api()?.put(["clusters", &self.id]).json(&self.body(live, key_id));
        Ok(request.send::<Ignored>(cx).await.map(drop)?)
    }

    /// Writes the record with a new key, and then revokes the keys that are not to be kept.
    pub(super) async fn renew_key(
        &mut self,
        live: &Record,
        hosted: &Hosted,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let lifetime = self.key_lifetime.unwrap_or(USUAL_LIFETIME);
        let key = Key::issue(&self.name, &self.id, lifetime, hosted, cx).await?;
        if let Err(problem) = self.replace_record(live, Some(&key.key_id), nvcf, cx).await {
            Key::revoke(&key.key_id, hosted, cx).await;
            return Err(problem);
        }
        (self.key_id, self.service_key, self.key_expires_at) =
            (Some(key.key_id), Some(key.value), Some(key.expires_at));
        let mut replaced = live.cluster_key_id.clone();
        let kept = replaced.take_if(|_| self.keep_previous_key);
        let older = std::mem::replace(&mut self.previous_key_id, kept);
        cx.checkpoint(self);
        for id in replaced.iter().chain(&older) {
            Key::revoke(id, hosted, cx).await;
        }
        Ok(())
    }

    pub(super) async fn send_jwks(&self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let Some(identity) = self.identity() else { return Ok(()) };
        nvcf.agent_api()?
            .put(["clusters", &self.id, "jwks"])
            .json(&identity)
            .send::<Ignored>(cx)
            .await?;
        Ok(())
    }

    /// `None` if the cluster is gone from the account and the installation that it was in.
    pub(super) async fn find_record(&self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Record>> {
        let found = Record::find(&self.id, nvcf, cx).await?;
        if found.is_none() {
            nvcf.check_cluster_account(&self.nca_id, cx).await?;
        }
        nvcf.cluster_installation().check(found, cx)
    }

    pub(super) async fn record(&self, nvcf: &Nvcf, cx: &Context) -> Result<Record> {
        self.find_record(nvcf, cx).await?.ok_or_else(|| gone("cluster", &self.name))
    }

    pub(super) async fn refreshed(self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let record = self.record(nvcf, cx).await?;
        self.with(record, nvcf, cx).await
    }

    pub(super) async fn imported(record: Record, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let mut required = Data::Map(Default::default());
        required.set(Self::CLOUD_PROVIDER.name(), super::CloudProvider::OnPrem.encode());
        required.set(Self::CLUSTER_SOURCE.name(), Source::Ngc.encode());
        required.set(Self::KEEP_PREVIOUS_KEY.name(), true.encode());
        Self::decode(&required)?.with(record, nvcf, cx).await
    }

    pub(super) async fn with(
        mut self,
        mut record: Record,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<Self> {
        let cluster_source =
            record.cluster_source.as_deref().map_or(Ok(Source::Ngc), wire::choice)?;
        let is_upgraded = self.status.nvca_version != record.nvca_version;
        if nvcf.hosted().is_some() && (self.helm_chart.is_none() || is_upgraded) {
            self.helm_chart = Catalogue::read(nvcf, cx).await?.chart(&record.nvca_version);
        }
        if self.key_id != record.cluster_key_id && self.service_key.take().is_some() {
            self.key_expires_at = None;
            cx.warn(Problem::new(
                "The cluster has another key",
                "Something else replaced it, so `service_key` is now null. Change `key_version` \
                 to issue a new one.",
            ));
        }
        let mode = Mode::of(&record, self.nvca_version.as_deref(), nvcf);
        let helm_values = helm_values(&record, mode, &self.helm_values);
        let is_discovered = record.capabilities.remove(DISCOVERY);
        let has_own_group =
            self.group_name.is_none() && record.cluster_group_name == record.cluster_name;
        Ok(Self {
            helm_values,
            status: record.status(),
            cluster_source,
            cloud_provider: wire::choice(&record.cloud_provider)?,
            name: record.cluster_name,
            group_name: (!has_own_group).then_some(record.cluster_group_name),
            description: record.cluster_description.filter(|it| !it.trim().is_empty()),
            region: record.region,
            nvca_version: self.nvca_version.and(Some(record.nvca_version)),
            capabilities: record.capabilities,
            gpus: record
                .gpus
                .into_iter()
                .filter(|_| !is_discovered)
                .map(Gpu::from_stored)
                .collect(),
            attributes: record.attributes,
            custom_attributes: record.custom_attributes,
            authorized_nca_ids: record.authorized_nca_ids,
            oauth_client_id: record.oauth_client_id.filter(|it| !it.is_empty()),
            id: record.cluster_id,
            group_id: record.cluster_group_id,
            nca_id: record.nca_id,
            key_id: record.cluster_key_id,
            ..self
        })
    }
}
