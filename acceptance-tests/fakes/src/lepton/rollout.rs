//! What an endpoint reports as it starts, stops and goes. Time passes by reads, so no test depends on a clock.

use serde_json::{Value, json};

use super::endpoints::{Endpoint, Family};
use super::{Quirks, USER, Workspace};

/// An image whose container exits, so that the endpoint ends in `Error`.
pub const CRASHES: &str = "lepton.test/crashes";
/// An image for which no node is ever found.
pub const NO_CAPACITY: &str = "lepton.test/no-capacity";

impl Workspace {
    pub fn phase(&self, name: &str) -> &'static str {
        self.endpoints[name].phase()
    }

    pub fn set_phase(&mut self, name: &str, phase: &'static str) {
        self.endpoints.get_mut(name).unwrap().phases = [phase].into();
    }

    /// Stops an endpoint as its `no_traffic_timeout` would.
    pub fn let_idle(&mut self, name: &str) {
        self.set_phase(name, "Stopped");
        if self.quirks.lowers_minimum_when_idle {
            let resources = self.family.resources();
            self.endpoint(name).pointer_mut(resources).unwrap()["min_replicas"] = 0.into();
        }
    }

    pub(super) fn look_at(&mut self, name: &str) -> Value {
        let endpoint = self.endpoints.get_mut(name).unwrap();
        let reply = endpoint.render(self.quirks);
        if endpoint.phases.len() > 1 {
            endpoint.phases.pop_front();
        } else if endpoint.phase() == "Deleting" {
            self.endpoints.remove(name);
            self.held_names.insert(name.to_owned(), self.quirks.holds_names.into());
        }
        reply
    }
}

impl Endpoint {
    pub fn phase(&self) -> &'static str {
        self.phases[0]
    }

    pub fn min_replicas(&self) -> u64 {
        self.at(self.family.resources(), "min_replicas").as_u64().unwrap_or_default()
    }

    fn runs(&self, image: &str) -> bool {
        self.at(self.family.container(), "image") == image
    }

    /// The phase that a rollout ends in.
    pub fn outcome(&self) -> &'static str {
        match self.min_replicas() {
            0 => "Stopped",
            _ if self.runs(CRASHES) => "Error",
            _ if self.runs(NO_CAPACITY) => "NotReady",
            _ => "Ready",
        }
    }

    pub fn render(&self, quirks: Quirks) -> Value {
        let (mut json, phase) = (self.json.clone(), self.phase());
        let name = json["metadata"]["name"].as_str().unwrap().to_owned();
        let url = format!("https://{name}.lepton.test");
        json["metadata"]["semantic_version"] =
            format!("{}.{}", self.version.0, self.version.1).into();
        if self.family == Family::Deployments {
            let phase = phase.replace("NotReady", "Not Ready");
            let state = if phase.starts_with("Stop") { "Not Ready" } else { &phase };
            let endpoint =
                json!({ "internal_endpoint": format!("http://{name}"), "external_endpoint": url });
            json["metadata"]["owner"] = USER.into();
            json["status"] = json!({ "state": state, "phase": phase, "endpoint": endpoint });
        } else {
            json["metadata"]["lepton_metadata"]["owner"] = USER.into();
            json["status"] = json!({ "state": phase });
            if phase == "Deleting" {
                (json["metadata"]["deleted_at"], json["status"]["state"]) =
                    (1_767_607_200_000_u64.into(), "Ready".into());
            }
            // With no port there is no service.
            if json["spec"]["ingress_enabled"] != false
                && !self.at(self.family.container(), "ports/0").is_null()
            {
                json["status"]["external_url"] = url.into();
            }
        }
        let tokens = json
            .pointer_mut("/spec/api_tokens")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for value in
            tokens.filter_map(|token| token.get_mut("value")).filter(|_| quirks.masks_tokens)
        {
            *value = "***".into();
        }
        json
    }

    /// The reply of `readiness`, `termination` or `events`.
    pub fn detail(&self, route: &str) -> Option<Value> {
        let (crashes, is_unplaced) = (self.runs(CRASHES), self.runs(NO_CAPACITY));
        let issue = |reason, message| json!({ "replica-0": [{ "reason": reason, "message": message, "creationTimestamp": "2026-01-05T10:00:00Z" }] });
        let event = |kind, reason| json!({ "type": kind, "reason": reason, "count": 3, "last_observed_time": "2026-01-05T10:00:00Z" });
        Some(match (route, self.family) {
            ("readiness", Family::Deployments) if is_unplaced => {
                issue("NoCapacity", "no node has room")
            }
            ("readiness", Family::Deployments) if self.phase() == "Ready" => issue("Ready", ""),
            ("readiness", Family::Deployments) => issue("InProgress", "the container is starting"),
            ("termination", Family::Deployments) if crashes => {
                json!({ "replica-0": [{ "started_at": 1, "finished_at": 2, "exit_code": 137, "reason": "OOMKilled", "message": "" }] })
            }
            ("termination", Family::Deployments) => json!({}),
            ("events", _) if crashes => {
                json!([event("Normal", "Pulled"), event("Warning", "BackOff")])
            }
            ("events", _) if is_unplaced => json!([event("Warning", "FailedScheduling")]),
            ("events", _) => json!([event("Normal", "Pulled")]),
            _ => return None,
        })
    }
}
