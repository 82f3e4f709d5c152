//! The provider's settings as a subcommand takes them, which has no provider block.

use std::collections::BTreeSet;
use std::sync::Arc;

use gpufleet_plugin::{Context, Parsed, Result, configuration_of_settings};
use gpufleet_rules::Scheduler;

use super::settings::Settings;
use crate::apply::IgnoreDrift;
use crate::client::Kubernetes;
use crate::client::connection::{Access, SYSTEM_NAMESPACE};

/// Follows an error that names a setting of the provider block.
pub const SETTINGS_ARE_OPTIONS: &str =
    "This command takes these settings as options: --kubeconfig, --context and --scheduler.";

/// Which cluster a subcommand reads. The `KUBE_*` variables apply as they do to the provider.
#[derive(Default)]
pub struct ConnectionOptions {
    /// The provider's `kubernetes.config_path`.
    pub kubeconfig: Option<String>,
    /// The provider's `kubernetes.config_context`.
    pub context: Option<String>,
    /// The provider's `kubernetes.system_namespace`.
    pub system_namespace: Option<String>,
    /// The provider's `scheduler`.
    pub scheduler: Option<Scheduler>,
}

impl ConnectionOptions {
    pub(crate) fn settings(&self) -> Settings {
        let system_namespace = self.system_namespace.as_deref().unwrap_or(SYSTEM_NAMESPACE);
        let access = Access {
            config_path: self.kubeconfig.clone(),
            config_context: self.context.clone(),
            system_namespace: system_namespace.to_owned(),
            ..Access::default()
        };
        let is_given = [&self.kubeconfig, &self.context, &self.system_namespace];
        Settings {
            kubernetes: is_given.iter().any(|it| it.is_some()).then_some(access),
            scheduler: self.scheduler.map(Parsed),
            ignore_drift: None,
        }
    }

    /// A run under these settings, whose provider block has this `ignore_drift`.
    pub fn run_ignoring(
        &self,
        managers: BTreeSet<String>,
        fields: BTreeSet<String>,
    ) -> Result<Context> {
        let ignore_drift = Some(IgnoreDrift { managers, fields });
        let settings = Settings { ignore_drift, ..self.settings() };
        configuration_of_settings(&settings)?;
        Ok(Context::configured::<Kubernetes>(&settings))
    }

    /// A run under these settings, and its cluster. No request is sent yet.
    pub(crate) async fn connect(&self) -> Result<(Context, Arc<Kubernetes>)> {
        let cx = Context::configured::<Kubernetes>(&self.settings());
        let cluster = cx.service::<Kubernetes>().await;
        Ok((cx, cluster.map_err(|problem| problem.note(SETTINGS_ARE_OPTIONS))?))
    }
}
