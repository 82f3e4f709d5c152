//! The scheduler that the provider block asks for, and those that the cluster has.

use std::sync::Arc;

use futures::future::try_join_all;
use gpufleet_plugin::{Context, Problem, Result};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::{
    Finding, KueueConfiguration, LeaderWorkerSetConfiguration, VolcanoConfiguration,
    missing_scheduler,
};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::inventory::Distribution;
use gpufleet_rules::scheduler::ConfigurationFile;

use super::settings::Settings;
use crate::client::{Api, ApiError, Json, Kind, Kubernetes};

/// The scheduler that the provider block names, which can be known before the connection is.
pub fn named(cx: &Context) -> Option<Scheduler> {
    cx.settings::<Kubernetes>().given(Settings::SCHEDULER).map(|scheduler| *scheduler)
}

/// What to install, if the cluster lacks this scheduler. Only then are nodes listed, for the name that it has there.
pub async fn missing(scheduler: Scheduler, api: Api<'_>) -> Result<Option<Finding>, ApiError> {
    let installed = api.schedulers().await?;
    if missing_scheduler(scheduler.into(), &installed).is_none() {
        return Ok(None);
    }
    let cce = api.nodes().await.is_ok_and(|nodes| Distribution::of(&*nodes) == Distribution::Cce);
    Ok(missing_scheduler(Platform { scheduler, cce }, &installed))
}

impl Api<'_> {
    /// The queueing systems that are installed, besides Kubernetes' own.
    pub async fn schedulers(self) -> Result<Vec<Scheduler>, ApiError> {
        let detect = |scheduler: Scheduler| async move {
            let kinds = scheduler.profile().detected_by.iter();
            let served = kinds.map(|kind| async move { self.served(&Kind::from(*kind)).await });
            let is_installed = try_join_all(served).await?.iter().any(Option::is_some);
            Ok::<_, ApiError>(is_installed.then_some(scheduler))
        };
        let mut found: Vec<_> =
            try_join_all(Scheduler::ALL.map(detect)).await?.into_iter().flatten().collect();
        let included: Vec<_> = found.iter().filter_map(|it| it.profile().includes).collect();
        found.retain(|scheduler| !included.contains(scheduler));
        Ok(found)
    }

    /// The scheduler that the provider block names, or else the only one that is installed.
    pub async fn scheduler(self) -> Result<Scheduler> {
        if let Some(named) = named(self.cx) {
            return Ok(named);
        }
        match self.schedulers().await?.as_slice() {
            [] => Ok(Scheduler::Native),
            [only] => Ok(*only),
            several => {
                let names: Vec<_> =
                    several.iter().map(|scheduler| format!("{:?}", scheduler.as_str())).collect();
                Err(Problem::new(
                    "Several schedulers are installed",
                    format!(
                        "Set `scheduler` in the provider block to the one to use: {}, or \"native\".",
                        names.join(", ")
                    ),
                ))
            }
        }
    }

    /// As [`scheduler`](Self::scheduler), but looks again if there was none: this apply may have installed one.
    pub async fn scheduler_at_apply(self) -> Result<Scheduler> {
        if named(self.cx).is_none() && !self.schedulers().await.is_ok_and(|it| !it.is_empty()) {
            self.forget_discovery().await;
        }
        self.scheduler().await
    }

    /// The scheduler itself, unless one that includes it is installed, as Run:ai does KAI.
    pub async fn owner_of_queues(self, scheduler: Scheduler) -> Result<Scheduler, ApiError> {
        let includes_it = |other: &Scheduler| other.profile().includes == Some(scheduler);
        if !Scheduler::ALL.iter().any(includes_it) {
            return Ok(scheduler);
        }
        Ok(self.schedulers().await?.into_iter().find(includes_it).unwrap_or(scheduler))
    }

    /// Volcano's scheduler configuration, if it is where its chart puts it and we can read it.
    pub async fn volcano_configuration(self) -> Option<Arc<VolcanoConfiguration>> {
        self.configuration(Scheduler::Volcano.profile().configuration?, VolcanoConfiguration::parse)
            .await
    }

    /// The same for Kueue's manager.
    pub async fn kueue_configuration(self) -> Option<Arc<KueueConfiguration>> {
        self.configuration(Scheduler::Kueue.profile().configuration?, KueueConfiguration::parse)
            .await
    }

    /// The same for LeaderWorkerSet's.
    pub async fn leader_worker_set_configuration(
        self,
    ) -> Option<Arc<LeaderWorkerSetConfiguration>> {
        let file = ConfigurationFile {
            namespace: "lws-system",
            config_map: "lws-manager-config",
            entry: "controller_manager_config.yaml",
        };
        self.configuration(file, LeaderWorkerSetConfiguration::parse).await
    }

    /// Read and parsed once a run.
    async fn configuration<T: Send + Sync + 'static>(
        self,
        file: ConfigurationFile,
        parse: fn(&str) -> Option<T>,
    ) -> Option<Arc<T>> {
        let key = Kind::CONFIG_MAP.within(file.namespace, file.config_map);
        let read =
            async { parse(self.get(&key).await.ok()??["data"][file.entry].text()).map(Arc::new) };
        self.once(&key.name, read).await
    }
}
