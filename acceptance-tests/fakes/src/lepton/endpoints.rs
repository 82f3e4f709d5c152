//! `/deployments` and `/endpoints`: what they accept, and what they store.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::{Reply, Workspace, refuse};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    Deployments,
    Endpoints,
}

impl Family {
    pub const ALL: [Self; 2] = [Self::Deployments, Self::Endpoints];

    pub fn path(self) -> &'static str {
        self.pick("deployments", "endpoints")
    }

    /// The first for the older family, and the second for the newer.
    pub fn pick<T>(self, deployments: T, endpoints: T) -> T {
        if self == Self::Deployments { deployments } else { endpoints }
    }

    /// The JSON pointer of the object that holds the shape, the replicas and the placement.
    pub fn resources(self) -> &'static str {
        self.pick("/spec/resource_requirement", "/spec/components/0")
    }

    pub fn container(self) -> &'static str {
        self.pick("/spec/container", "/spec/components/0")
    }

    pub fn autoscaler(self) -> &'static str {
        self.pick("/spec/auto_scaler", "/spec/components/0/autoscaling")
    }
}

pub(super) struct Endpoint {
    pub family: Family,
    /// Its metadata and its spec.
    pub json: Value,
    pub version: (u32, u32),
    /// Each read moves on to the next phase, and the last one stays.
    pub phases: VecDeque<&'static str>,
}

impl Endpoint {
    pub fn at(&self, object: &str, key: &str) -> &Value {
        self.json.pointer(&format!("{object}/{key}")).unwrap_or(&Value::Null)
    }

    /// What a replica is made from. A change to it restarts them.
    fn template(&self) -> Value {
        let (container, workload) =
            (self.family.container(), self.family.pick("/spec", "/spec/components/0"));
        json!([
            self.at(container, "image"),
            self.at(container, "command"),
            self.at(workload, "envs"),
            self.at(self.family.resources(), "resource_shape"),
        ])
    }
}

/// Applies a JSON merge patch.
pub fn merge(target: &mut Value, patch: &Value) {
    match patch {
        Value::Object(changes) => {
            let mut entries = target.as_object().cloned().unwrap_or_default();
            for (key, change) in changes {
                let mut value = entries.remove(key).unwrap_or_default();
                merge(&mut value, change);
                entries.extend((!value.is_null()).then(|| (key.clone(), value)));
            }
            *target = entries.into();
        }
        _ => *target = patch.clone(),
    }
}

impl Workspace {
    /// The stored metadata and spec of an endpoint.
    pub fn endpoint(&mut self, name: &str) -> &mut Value {
        &mut self
            .endpoints
            .get_mut(name)
            .unwrap_or_else(|| panic!("there is no endpoint {name}"))
            .json
    }

    pub fn endpoint_names(&self) -> Vec<String> {
        self.endpoints.keys().cloned().collect()
    }

    pub fn remove_endpoint(&mut self, name: &str) {
        self.endpoints.remove(name).unwrap();
    }

    /// Stores an endpoint that is ready, unchecked, in place of any other of its name.
    pub fn put_endpoint(&mut self, json: Value) {
        let name = json["metadata"]["name"].as_str().unwrap().to_owned();
        self.endpoints.insert(
            name,
            Endpoint { family: self.family, json, version: (1, 0), phases: ["Ready"].into() },
        );
    }

    pub(super) fn serve(
        &mut self,
        family: Family,
        method: &str,
        path: &[&str],
        body: Value,
    ) -> Option<Reply> {
        if family == Family::Endpoints && self.family != family {
            return Some(refuse(403, "the new deployment API is not enabled for this workspace"));
        }
        let [name, rest @ ..] = path else {
            let listed = self.endpoints.values().filter(|it| it.family == family);
            return match method {
                "GET" => Some(Ok(listed.map(|it| it.render(self.quirks)).collect())),
                "POST" => Some(self.create(family, body)),
                _ => None,
            };
        };
        let Some(endpoint) = self.endpoints.get_mut(*name).filter(|it| it.family == family) else {
            return Some(refuse(404, format!("endpoint {name} not found")));
        };
        match (method, rest) {
            ("GET", []) => Some(Ok(self.look_at(name))),
            ("GET", [detail]) => endpoint.detail(detail).map(Ok),
            ("PATCH", []) => Some(self.update(name, &body)),
            ("DELETE", []) => {
                endpoint.phases = ["Deleting"; 2].into();
                Some(Ok(Value::Null))
            }
            _ => None,
        }
    }

    fn create(&mut self, family: Family, json: Value) -> Reply {
        if family != self.family {
            return refuse(400, "create endpoints through /endpoints in this workspace");
        }
        let Some(name) = json["metadata"]["name"].as_str().map(str::to_owned) else {
            return refuse(400, "name is required");
        };
        let held = self.held_names.get_mut(&name).filter(|left| **left > 0).map(|left| *left -= 1);
        if held.is_some() || self.endpoints.contains_key(&name) {
            return refuse(409, format!("endpoint {name} already exists"));
        }
        let mut endpoint = Endpoint { family, json, version: (1, 0), phases: VecDeque::new() };
        self.validate(&endpoint)?;
        let spec = &mut endpoint.json["spec"];
        if self.quirks.secure_defaults
            && spec["allow_unauthenticated_access"] != true
            && spec["api_tokens"][0].is_null()
        {
            spec["api_tokens"] = json!([{ "value": crate::uuid() }]);
        }
        self.fill_defaults(&mut endpoint);
        endpoint.phases = ["Starting", "Starting", endpoint.outcome()].into();
        let reply = if self.quirks.answers_create_with_nothing {
            Value::Null
        } else {
            endpoint.render(self.quirks)
        };
        self.endpoints.insert(name, endpoint);
        Ok(reply)
    }

    fn update(&mut self, name: &str, patch: &Value) -> Reply {
        let old = &self.endpoints[name];
        let mut new = Endpoint { json: old.json.clone(), phases: old.phases.clone(), ..*old };
        merge(&mut new.json, patch);
        if new.json == old.json {
            return refuse(400, "no valid field to update");
        }
        let (flag, tokens) =
            (&patch["spec"]["allow_unauthenticated_access"], &patch["spec"]["api_tokens"]);
        if flag.is_boolean() != tokens.is_array() || (*flag == false && tokens[0].is_null()) {
            return refuse(400, "api_tokens and allow_unauthenticated_access must change together");
        }
        self.validate(&new)?;
        self.fill_defaults(&mut new);

        let restarts = new.template() != old.template();
        new.version =
            if restarts { (old.version.0 + 1, 0) } else { (old.version.0, old.version.1 + 1) };
        if restarts || new.min_replicas() != old.min_replicas() {
            let stale = vec![old.phase(); if self.quirks.reports_late { 2 } else { 0 }];
            new.phases = stale
                .into_iter()
                .chain([if restarts { "Updating" } else { "Scaling" }, new.outcome()])
                .collect();
        }
        let reply = new.render(self.quirks);
        self.endpoints.insert(name.to_owned(), new);
        Ok(reply)
    }

    fn validate(&self, endpoint: &Endpoint) -> Result<(), (u16, String)> {
        let (family, spec) = (endpoint.family, &endpoint.json["spec"]);
        let resource = |key| endpoint.at(family.resources(), key);
        let target = |key| endpoint.at(family.autoscaler(), key).as_f64().unwrap_or_default();
        let has_target =
            target("target_gpu_utilization_percentage") + target("target_throughput/qpm") > 0.0;
        let groups =
            resource("affinity/allowed_dedicated_node_groups").as_array().into_iter().flatten();
        let tokens = spec["api_tokens"].as_array().cloned().unwrap_or_default();
        let faults = [
            (!endpoint.at(family.container(), "image").is_string(), "image is required"),
            (
                family == Family::Endpoints && !resource("name").is_string(),
                "a component needs a name",
            ),
            (
                resource("max_replicas").as_u64().is_some_and(|max| max < endpoint.min_replicas()),
                "min_replicas exceeds max_replicas",
            ),
            (
                family == Family::Endpoints && has_target && endpoint.min_replicas() == 0,
                "min_replicas must be at least 1 with a target",
            ),
            (
                groups
                    .into_iter()
                    .any(|id| self.groups.iter().all(|it| it.json["metadata"]["id"] != *id)),
                "node group not found",
            ),
            (
                spec["allow_unauthenticated_access"] == true && !tokens.is_empty(),
                "an open endpoint cannot have tokens",
            ),
            (tokens.iter().any(|token| token["value"] == "***"), "a masked token cannot be stored"),
        ];
        faults
            .into_iter()
            .find(|(is_so, _)| *is_so)
            .map_or(Ok(()), |(_, message)| refuse(400, message))
    }

    fn fill_defaults(&self, endpoint: &mut Endpoint) {
        let family = endpoint.family;
        let mut fill = |object: &str, key: &str, default: Value| {
            let slot = &mut endpoint.json.pointer_mut(object).unwrap()[key];
            if slot.is_null() {
                *slot = default;
            }
        };
        if family == Family::Deployments {
            fill(family.container(), "ports", json!([{ "container_port": 40000 }]));
        }
        if self.quirks.fills_defaults {
            let workload = family.pick("/spec", "/spec/components/0");
            fill(
                workload,
                family.pick("auto_scaler", "autoscaling"),
                json!({ "scale_down": { "no_traffic_timeout": 3600 } }),
            );
            fill(workload, "health", json!({ "liveness": { "initial_delay_seconds": 600 } }));
            fill(workload, "queue_config", json!({ "priority_class": "mid-4000" }));
            fill(workload, "scheduling_policy", json!({ "replica_spread": "Preferred" }));
            fill(
                "/spec",
                family.pick("load_balance_config", "load_balancing"),
                json!({ "least_request": {} }),
            );
            fill("/spec", "ingress_timeout_seconds", json!(300));
        }
    }
}
