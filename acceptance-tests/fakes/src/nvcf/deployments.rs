//! Deployments, and the phases that they pass through.

use serde_json::{Value, json};

use super::account::{Account, Deployment, Version};
use super::functions::public;
use super::gateway::{Call, no_route};
use super::reply::*;
use super::{CRASH_LOG, CRASHES, NEVER_READY};
use crate::uuid;

const FIELDS: [&str; 14] = [
    "gpu",
    "instanceType",
    "minInstances",
    "maxInstances",
    "maxRequestConcurrency",
    "clusters",
    "regions",
    "attributes",
    "backend",
    "availabilityZones",
    "preferredOrder",
    "configuration",
    "helmValidationPolicy",
    "autoscalingConfiguration",
];

/// The reads that a start or a drain takes.
const SLOW: u32 = 2;

impl Account {
    pub(super) fn serve_deployments(&mut self, call: &Call<'_>) -> Reply {
        match (call.method, call.path) {
            ("POST", [_, "functions", id, "versions", version]) => {
                self.deploy(id, version, call.body)
            }
            ("GET", [_, "functions", id, "versions", version]) => {
                let is_stuck = self.queues_are_stuck;
                let version = self.version(id, version)?;
                version.advance(is_stuck);
                version.describe_deployment()
            }
            ("DELETE", [_, "functions", id, "versions", version]) => {
                let is_graceful = call.query.get("graceful").is_some_and(|it| it == "true");
                let version = self.version(id, version)?;
                version.describe_deployment()?;
                let has_queue = ["ACTIVE", "INACTIVE"].contains(&version.status());
                version.function["status"] = json!("INACTIVE");
                version.deployment.take_if(|_| !(is_graceful && has_queue));
                version.deployment.iter_mut().for_each(|it| it.looks_left = SLOW);
                let reply = json!({ "function": public(version) });
                self.undrained_deletions += usize::from(has_queue && !is_graceful);
                Ok(reply)
            }
            ("PATCH", [_, deployment, "gpu-specifications", specification]) => {
                self.scale(deployment, specification, call.body)
            }
            _ => no_route(),
        }
    }

    fn deploy(&mut self, id: &str, version_id: &str, request: &Value) -> Reply {
        let version = self.version(id, version_id)?;
        ensure(version.deployment.is_none(), 400, "Function already has a deployment")?;
        let function = version.function.clone();
        let wanted = &request["deploymentSpecifications"];
        validate(!items(wanted).is_empty(), "deploymentSpecifications", wanted)?;
        let specifications = items(wanted)
            .iter()
            .map(|it| specification(it, &function))
            .collect::<Reply<Vec<_>>>()?;
        self.check_artifacts(&function)?;
        self.check_offer(&specifications, &format!("Function id '{id}', version '{version_id}'"))?;

        let version = self.version(id, version_id)?;
        let deployment = Deployment {
            id: uuid(),
            specifications,
            health_info: Vec::new(),
            running: 0,
            looks_left: SLOW,
        };
        version.function["status"] =
            json!(if deployment.least() == 0 { "ACTIVE" } else { "DEPLOYING" });
        version.deployment = Some(deployment);
        version.describe_deployment()
    }

    fn scale(&mut self, deployment: &str, id: &str, request: &Value) -> Reply {
        let is_its =
            |it: &&mut Version| it.deployment.as_ref().is_some_and(|it| it.id == deployment);
        let Some(version) = self.versions.values_mut().find(is_its) else {
            return refuse(404, format!("Deployment id '{deployment}': Deployment not found"));
        };
        ensure(
            !["ERROR", "INACTIVE"].contains(&version.status()),
            400,
            format!("Invalid status '{}'", version.status()),
        )?;
        let mut specifications =
            version.deployment.iter_mut().flat_map(|it| &mut it.specifications);
        let Some(stored) = specifications.find(|it| it["gpuSpecificationId"] == id) else {
            return refuse(404, format!("GPU spec id '{id}' not found"));
        };
        let mut merged = stored.clone();
        let changes = pick(request, &["minInstances", "maxInstances", "autoscalingConfiguration"]);
        merged.as_object_mut().unwrap().extend(changes.as_object().cloned().unwrap());
        if request["autoscalingConfigurationPolicy"] == "PLATFORM_CONFIGURATION" {
            remove(&mut merged, "autoscalingConfiguration");
        }
        check_scaling(&mut merged)?;
        *stored = merged;
        Ok(json!({ "gpuSpecification": stored }))
    }

    /// Puts a running deployment into `ERROR`.
    pub fn fail_deployment(&mut self, version_id: &str) {
        let version = self.versions.get_mut(version_id).unwrap();
        version.function["status"] = json!("ERROR");
        version.advance(false);
    }
}

impl Deployment {
    fn least(&self) -> u64 {
        self.specifications.iter().filter_map(|it| it["minInstances"].as_u64()).sum()
    }
}

impl Version {
    fn advance(&mut self, is_queue_stuck: bool) {
        let Some(deployment) = &mut self.deployment else { return };
        deployment.looks_left = deployment.looks_left.saturating_sub(1);
        match (text(&self.function["status"]), text(&self.function["containerImage"])) {
            // The message is saved only after the status.
            ("ERROR", _) => {
                let first = &deployment.specifications[0];
                deployment.running = 0;
                deployment.health_info = vec![json!({
                    "icmsRequestId": "00000000-0000-0000-0000-000000000000", "gpu": first["instanceType"],
                    "backend": "OCI", "instanceType": first["instanceType"], "error": CRASH_LOG,
                })];
            }
            _ if deployment.looks_left > 0 => {}
            ("DEPLOYING", NEVER_READY) => {}
            ("DEPLOYING", CRASHES) => self.function["status"] = json!("ERROR"),
            ("DEPLOYING", _) => {
                deployment.running = deployment.least();
                self.function["status"] = json!("ACTIVE");
            }
            ("INACTIVE", _) if !is_queue_stuck => self.deployment = None,
            _ => {}
        }
    }

    /// Scaling goes by one instance for each look, and leaves the status alone.
    pub(super) fn look_at_instances(&mut self) -> Option<Value> {
        let is_active = self.status() == "ACTIVE";
        let deployment = self.deployment.as_mut().filter(|_| is_active)?;
        let instance =
            |index| json!({ "instanceId": format!("i-{index}"), "instanceStatus": "ACTIVE" });
        let instances = (0..deployment.running).map(instance).collect();
        deployment.running = deployment.least().min(deployment.running + 1);
        Some(instances)
    }

    fn describe_deployment(&self) -> Reply {
        let function = &self.function;
        let Some(deployment) = &self.deployment else {
            return refuse(
                404,
                format!(
                    "Function version '{}': Deployment not found",
                    text(&function["versionId"])
                ),
            );
        };
        let mut reply = json!({
            "deploymentId": deployment.id, "functionId": function["id"], "functionVersionId": function["versionId"],
            "functionName": function["name"], "ncaId": function["ncaId"], "functionStatus": function["status"],
            "deploymentSpecifications": shuffled(&deployment.specifications),
            "createdAt": function["createdAt"], "lastUpdatedAt": function["createdAt"],
        });
        if !deployment.health_info.is_empty() {
            reply["healthInfo"] = json!(deployment.health_info);
        }
        Ok(json!({ "deployment": reply }))
    }
}

fn specification(request: &Value, function: &Value) -> Reply {
    require(request, &["gpu", "instanceType", "minInstances", "maxInstances"])?;
    let mut stored = pick(request, &FIELDS);
    if stored["backend"] == "" {
        remove(&mut stored, "backend");
    }
    ensure(
        stored["backend"].is_null() || stored["clusters"].is_null(),
        400,
        "Cannot specify both 'backend' and 'clusters'",
    )?;
    for field in ["configuration", "helmValidationPolicy"] {
        let is_allowed = stored[field].is_null()
            || (stored[field].is_object() && !function["helmChart"].is_null());
        ensure(
            is_allowed,
            400,
            format!("Invalid request: '{field}' is only for functions with a Helm chart"),
        )?;
    }
    check_scaling(&mut stored)?;
    shuffle_fields(&mut stored, &["clusters", "regions", "attributes", "availabilityZones"]);
    let added = [
        ("gpuSpecificationId", json!(uuid())),
        ("maxRequestConcurrency", json!(1)),
        ("preferredOrder", json!(1)),
        ("cpuArch", json!("amd64")),
    ];
    for (field, value) in added {
        stored.as_object_mut().unwrap().entry(field).or_insert(value);
    }
    Ok(stored)
}

fn check_scaling(specification: &mut Value) -> Reply<()> {
    let [least, most] =
        ["minInstances", "maxInstances"].map(|it| specification[it].as_i64().unwrap_or(-1));
    let detail = format!(
        "Invalid request: minInstances '{least}' must be lesser than or equal to maxInstances '{most}'"
    );
    ensure(0 <= least && least <= most && most >= 1, 400, detail)?;
    for (direction, range) in [("scaleUpDetails", 1.0..f64::MAX), ("scaleDownDetails", 0.0..1.0)] {
        let Some(rule) =
            specification.pointer_mut(&format!("/autoscalingConfiguration/{direction}"))
        else {
            continue;
        };
        let is_valid = rule["factor"].as_f64().is_some_and(|it| range.start < it && it < range.end)
            && rule["threshold"].is_u64();
        ensure(
            is_valid,
            400,
            format!("Invalid request: Missing or invalid factor/threshold in {direction}."),
        )?;
        if let Some(window) = rule.get_mut("stickiness") {
            let (size, threshold) = (
                normalize_duration(&mut window["size"])?,
                normalize_duration(&mut window["threshold"])?,
            );
            ensure(
                threshold < size && size.as_secs() <= 3600,
                400,
                "Invalid request: Invalid stickiness window",
            )?;
        }
    }
    Ok(())
}
