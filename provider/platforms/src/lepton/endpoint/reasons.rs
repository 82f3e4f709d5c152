//! Lepton's reasons for an endpoint's phase.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::Context;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Family;
use super::live::Live;
use crate::json::first_given;
use crate::lepton::Lepton;
use crate::lepton::common::Status;

#[derive(Deserialize)]
struct Issue {
    reason: String,
    message: String,
}

#[derive(Deserialize)]
struct Exit {
    finished_at: i64,
    exit_code: i64,
    reason: String,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    reason: String,
}

impl Live {
    pub async fn status(&self, lepton: &Lepton, cx: &Context) -> Status {
        let phase = self.phase();
        let reasons = match (phase.as_str(), self.family()) {
            ("Ready" | "Stopped", _) => BTreeSet::new(),
            (_, Family::Deployments) => self.replica_issues(lepton, cx).await,
            (_, Family::Endpoints) => self.warning_events(lepton, cx).await,
        };
        let reason = first_given([&Vec::from_iter(reasons).join("; ")]);
        Status { ready: phase == "Ready", phase, reason }
    }

    async fn replica_issues(&self, lepton: &Lepton, cx: &Context) -> BTreeSet<String> {
        let issues: BTreeMap<String, Vec<Issue>> = self.detail("readiness", lepton, cx).await;
        let exits: BTreeMap<String, Vec<Exit>> = self.detail("termination", lepton, cx).await;
        let issues = issues.into_values().flatten().filter(|issue| issue.reason != "Ready");
        let last_exit = exits.into_values().flatten().max_by_key(|exit| exit.finished_at);
        let last_exit = last_exit
            .map(|exit| format!("last exit: {} with code {}", exit.reason, exit.exit_code));
        issues
            .map(|issue| format!("{}: {}", issue.reason, issue.message))
            .chain(last_exit)
            .collect()
    }

    async fn warning_events(&self, lepton: &Lepton, cx: &Context) -> BTreeSet<String> {
        let events: Vec<Event> = self.detail("events", lepton, cx).await;
        events
            .into_iter()
            .filter(|event| event.r#type == "Warning")
            .map(|event| event.reason)
            .collect()
    }

    /// Not being told why is no reason to fail.
    async fn detail<T: Default + DeserializeOwned>(
        &self,
        what: &str,
        lepton: &Lepton,
        cx: &Context,
    ) -> T {
        lepton
            .client
            .get([self.family().as_str(), &self.name, what])
            .send(cx)
            .await
            .unwrap_or_default()
    }
}
