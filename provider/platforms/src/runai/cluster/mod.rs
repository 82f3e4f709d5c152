//! `gpufleet_runai_cluster`.

mod data_source;
mod install;

use gpufleet_plugin::{
    Attributes, Context, Draft, Listed, Plan, Problem, Progress, Resource, Result,
};
use serde_json::json;

pub use data_source::ClusterData;
pub use install::Install;

use super::api::{self, Object, non_empty};
use super::status::Status;
use super::{Runai, deletion};
use crate::http::{Ignored, OnRepeat};
use crate::json::without_nulls;

/// Registers a Kubernetes cluster with the Run:ai control plane. It creates no machines, and the cluster
/// connects once Run:ai's Helm chart is installed on it.
///
/// The chart's values come from the ephemeral resource of the same name, or from `install` on a CLI that has none.
/// Destroy refuses while the cluster has workloads, projects, or departments and node pools beside the default ones.
#[derive(Clone, Attributes)]
pub struct Cluster {
    /// The cluster's name in Run:ai.
    #[attribute(non_empty, check = check_name)]
    name: String,
    /// The address at which users reach the cluster. It is sent at creation and used for `install`.
    /// What the cluster reports is in `status`.
    #[attribute(non_empty, check = install::check_shell_safe)]
    domain: Option<String>,
    /// The version of Run:ai to install, such as `2.24`. It is sent at creation and used for `install`.
    /// What the cluster reports is in `status`.
    #[attribute(non_empty, check = install::check_shell_safe)]
    version: Option<String>,
    /// Fills `install`, and so keeps a credential in state. Needs `version`.
    #[attribute(default = false)]
    store_install: bool,
    /// Lets destroy remove a cluster with all that it still has. Apply it before you destroy.
    #[attribute(default = false, local)]
    force_destroy: bool,
    /// The cluster's UUID.
    #[attribute(computed, stable)]
    id: String,
    /// The id of the tenant, for an access rule that covers all of it.
    #[attribute(computed, stable)]
    tenant_id: String,
    /// How to install the chart, with `store_install`. It is read at creation and when `version` or
    /// `domain` changes, never in a refresh: on Run:ai 3.0 each read issues a new credential.
    #[attribute(computed)]
    install: Option<Install>,
    /// What the cluster last reported.
    #[attribute(computed)]
    status: ClusterStatus,
}

#[derive(Clone, Default, Attributes)]
struct ClusterStatus {
    #[attribute(flatten)]
    status: Status,
    /// The version of Run:ai in the cluster.
    version: Option<String>,
    /// The cluster's address.
    domain: Option<String>,
    /// The Kubernetes distribution, such as `vanilla`, `openshift` or `eks`.
    platform: Option<String>,
    /// The version of Kubernetes.
    kubernetes_version: Option<String>,
}

impl From<&api::Cluster> for ClusterStatus {
    fn from(cluster: &api::Cluster) -> Self {
        let required = cluster.status.dependencies.required.iter();
        let missing: Vec<_> =
            required.filter(|(_, it)| !it.available).map(|(name, _)| name.as_str()).collect();
        let reason = match cluster.status.state.as_str() {
            "WaitingToConnect" => {
                Some("Run:ai's Helm chart has not been installed on it yet.".to_owned())
            }
            _ => (!missing.is_empty()).then(|| format!("It lacks {}.", missing.join(", "))),
        };
        let phase = if cluster.is_deleting() { api::DELETING } else { &cluster.status.state };
        Self {
            status: Status::new(phase, &["Connected"], reason),
            version: non_empty(cluster.version.clone()),
            domain: non_empty(cluster.domain.clone()),
            platform: cluster.status.platform.r#type.clone(),
            kubernetes_version: cluster.status.platform.kube_version.clone(),
        }
    }
}

fn check_name(name: &str) -> Result<(), String> {
    if name.trim() != name || name.contains(char::is_control) {
        return Err(format!("{name:?} has a control character, or a space at one end. Remove it."));
    }
    Ok(())
}

impl Cluster {
    fn imported(live: api::Cluster) -> Result<Self> {
        let cluster = Self::blank()?.with(&live);
        Ok(Self { domain: non_empty(live.domain), version: non_empty(live.version), ..cluster })
    }

    fn with(self, live: &api::Cluster) -> Self {
        let (name, id) = (live.name.clone(), live.uuid.clone());
        Self { name, id, tenant_id: live.tenant_id.to_string(), status: live.into(), ..self }
    }

    async fn find(&self, runai: &Runai, cx: &Context) -> Result<Option<api::Cluster>> {
        runai.installation.check(runai.find(&self.id, cx).await?, cx)
    }

    /// A graceful delete waits for the cluster, whose chart may have been removed just before.
    async fn request_deletion(
        &self,
        live: &api::Cluster,
        runai: &Runai,
        cx: &Context,
    ) -> Result<()> {
        let force = self.force_destroy || !live.reports();
        if force || !live.is_deleting() {
            runai.delete::<api::Cluster>(&self.id, Some(("force", &force.to_string())), cx).await?;
        }
        Ok(())
    }

    /// Fills `install` if it is wanted and missing.
    async fn with_install(self, runai: &Runai, cx: &Context) -> Result<Self> {
        let Some(version) =
            self.version.as_deref().filter(|_| self.store_install && self.install.is_none())
        else {
            return Ok(self);
        };
        let install = Install::issue(runai, &self.id, version, self.domain.as_deref(), cx).await?;
        Ok(Self { install: Some(install), ..self })
    }
}

impl Resource for Cluster {
    const TYPE_NAME: &str = "gpufleet_runai_cluster";
    const IDENTITY: &[&str] = &["id"];
    type Service = Runai;

    fn validate(config: &Draft<Self>) -> Result<()> {
        if config.known(Self::STORE_INSTALL) == Some(true) && config.is_null(Self::VERSION) {
            let detail =
                "`store_install` needs `version`, the version of Run:ai to install. Set it too.";
            return Err(Problem::new("Missing attribute", detail).at(Self::STORE_INSTALL));
        }
        Ok(())
    }

    async fn plan(plan: &mut Plan<Self>, _cx: &Context) -> Result<()> {
        deletion::replace_if_deleting(plan, Self::STATUS, |prior| &prior.status.status);
        let still_holds = !plan.changes(Self::VERSION) && !plan.changes(Self::DOMAIN);
        let stored = plan.prior().and_then(|prior| prior.install.clone()).filter(|_| still_holds);
        match plan.known(Self::STORE_INSTALL) {
            Some(false) => plan.set(Self::INSTALL, &None),
            Some(true) if stored.is_some() => plan.set(Self::INSTALL, &stored),
            _ => plan.set_unknown(Self::INSTALL),
        }
        Ok(())
    }

    async fn create(self, runai: &Runai, cx: &Context) -> Result<Self> {
        runai.installation.save(cx)?;
        let existing =
            || async { Ok(runai.clusters(cx).await?.into_iter().find(|it| it.name == self.name)) };
        if let Some(existing) = existing().await? {
            return Err(api::already_exists("cluster", &self.name, &existing.uuid));
        }
        let body = without_nulls(
            json!({ "name": self.name, "domain": self.domain, "version": self.version }),
        );
        let made = runai
            .client
            .post(api::Cluster::PATH)
            .json(&body)
            .create(cx, OnRepeat::Duplicates, existing)
            .await?;

        let state = self.with(&made);
        cx.checkpoint(&state);
        Ok(state.clone().with_install(runai, cx).await.unwrap_or_else(|problem| {
            cx.warn(
                problem.note("The cluster is registered. The next apply reads `install` again."),
            );
            state
        }))
    }

    async fn read(self, runai: &Runai, cx: &Context) -> Result<Option<Self>> {
        Ok(self.find(runai, cx).await?.map(|live| self.with(&live)))
    }

    async fn update(self, prior: Self, runai: &Runai, cx: &Context) -> Result<Self> {
        if self.name != prior.name {
            let request = runai.client.put(api::path::<api::Cluster>(&self.id));
            request.json(&json!({ "name": self.name })).send::<Ignored>(cx).await?;
        }
        let live = runai.get(&self.id, cx).await?;
        cx.checkpoint(&prior.with(&live));
        self.with(&live).with_install(runai, cx).await
    }

    async fn delete(self, runai: &Runai, cx: &Context) -> Result<()> {
        let Some(live) = self.find(runai, cx).await? else { return Ok(()) };
        if !self.force_destroy {
            runai.ensure_no_workloads("cluster", &self.name, ("clusterId", &self.id), cx).await?;
            runai.ensure_empty(&self.id, &self.name, cx).await?;
        }
        self.request_deletion(&live, runai, cx).await?;
        cx.wait("the cluster to be deleted", || async {
            let Some(live) = runai.remains::<api::Cluster>(&self.id, cx).await? else {
                return Ok(Progress::Done(()));
            };
            self.request_deletion(&live, runai, cx).await?;
            Ok(Progress::Waiting(
                "it has not confirmed. `force_destroy = true` does not wait for that.".to_owned(),
            ))
        })
        .await
    }

    async fn import(id: &str, runai: &Runai, cx: &Context) -> Result<Self> {
        Self::imported(runai.cluster(id, cx).await?)
    }
}

impl Listed for Cluster {
    async fn list(runai: &Runai, cx: &Context) -> Result<Vec<Self>> {
        runai.clusters(cx).await?.into_iter().map(Self::imported).collect()
    }
}
