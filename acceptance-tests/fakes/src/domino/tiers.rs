//! Hardware tiers.

use serde_json::{Value, json};

use super::call::{Call, Outcome, envelope, no_route, ok, over};
use super::deployment::LOCAL_DATA_PLANE;
use super::{Deployment, Revival};

const ALWAYS_REQUIRED: &str = "/id /name /resources/cores /resources/memory/value /resources/memory/units \
                               /resources/allowSharedMemoryToExceedDefault";
const REQUIRED_IN_PUT: &str = "/centsPerMinute /podCustomization /creationTime /updateTime /metadata /flags/isDefault \
                               /flags/isVisible /flags/isGlobal /flags/isArchived /flags/isDataAnalystTier";
const DEFAULT_FLAGS: [&str; 2] = ["isDefault", "isDefaultForModelApi"];
const TIME: &str = "2026-01-05T10:00:00Z";

fn is_archived(tier: &Value) -> bool {
    tier["flags"]["isArchived"] == true
}

fn with_defaults(new: &Value) -> Value {
    let flags = json!({ "isDefault": false, "isVisible": true, "isGlobal": true, "isArchived": false, "isDataAnalystTier": false });
    let defaults = json!({
        "centsPerMinute": 0.0, "podCustomization": {}, "metadata": {}, "dataPlaneId": LOCAL_DATA_PLANE,
        "gpuConfiguration": { "numberOfGpus": 0, "gpuKey": "nvidia.com/gpu" }, "creationTime": TIME, "updateTime": TIME,
    });
    over(over(defaults, new), &json!({ "flags": over(flags, &new["flags"]) }))
}

fn rewrite_amounts(resources: &mut Value) {
    for amount in
        resources.as_object_mut().unwrap().values_mut().filter(|amount| amount.is_object())
    {
        let gibibyte = f64::from(1 << 30);
        let unit = match amount["units"].as_str() {
            Some("MB") => 1e6,
            Some("GB") => 1e9,
            Some("MiB") => f64::from(1 << 20),
            _ => gibibyte,
        };
        *amount =
            json!({ "value": amount["value"].as_f64().unwrap() * unit / gibibyte, "units": "GiB" });
    }
    for (request, limit) in [("cores", "coresLimit"), ("memory", "memoryLimit")] {
        if resources[request] == resources[limit] {
            resources.as_object_mut().unwrap().remove(limit);
        }
    }
}

impl Deployment {
    /// Adds a tier of one core and 4 GiB in the default pool.
    pub fn add_tier(&mut self, id: &str, flags: Value) {
        let resources = json!({ "cores": 1.0, "memory": { "value": 4.0, "units": "GiB" }, "allowSharedMemoryToExceedDefault": false });
        let new = json!({ "id": id, "name": id, "nodePool": "default", "resources": resources, "flags": flags });
        self.tiers.insert(id.to_owned(), with_defaults(&new));
    }

    /// A tier that exists, to look at or to change.
    #[track_caller]
    pub fn tier(&mut self, id: &str) -> &mut Value {
        self.tiers.get_mut(id).expect("the tier exists")
    }

    pub(super) fn has_tier(&self, id: &Value) -> bool {
        self.tiers.values().any(|tier| tier["id"] == *id && !is_archived(tier))
    }

    pub(super) fn serve_tiers(&mut self, method: &str, path: &[&str], call: &Call) -> Outcome {
        let tier = match (method, path) {
            ("GET", []) => {
                let is_shown = |tier: &&Value| {
                    !is_archived(tier) || call.parameter("includeArchived") == Some("true")
                };
                return self.page(
                    "hardwareTiers",
                    self.tiers.values().filter(is_shown).cloned().collect(),
                    call,
                );
            }
            ("GET", [id]) => self
                .tiers
                .get(*id)
                .filter(|tier| self.behaviour.serves_archived || !is_archived(tier))
                .cloned(),
            ("POST", []) => Some(self.create_tier(call)?),
            ("PUT", []) => self.replace_tier(call)?,
            ("DELETE", [id]) => self.archive_tier(id, call)?,
            _ => return no_route(),
        };
        ok(envelope(
            "hardwareTier",
            tier.ok_or_else(|| call.refuse(404, "Hardware tier not found"))?,
        ))
    }

    fn holder(&self, call: &Call) -> Option<&Value> {
        self.tiers.get(call.body["id"].as_str()?)
    }

    fn create_tier(&mut self, call: &Call) -> Outcome<Value> {
        call.require(ALWAYS_REQUIRED)?;
        call.require("/nodePool")?;
        if self
            .holder(call)
            .is_some_and(|holder| !is_archived(holder) || !self.behaviour.frees_archived_names)
        {
            return Err(call.refuse(400, "A hardware tier with this id already exists"));
        }
        self.store_tier(with_defaults(&call.body), call)
    }

    fn replace_tier(&mut self, call: &Call) -> Outcome<Option<Value>> {
        call.require(ALWAYS_REQUIRED)?;
        call.require(REQUIRED_IN_PUT)?;
        match (self.holder(call), self.behaviour.revival) {
            (None, _) => Ok(None),
            (Some(old), Revival::IsRefused) if is_archived(old) => {
                Err(call.refuse(400, "An archived hardware tier cannot be edited"))
            }
            (Some(old), Revival::IsIgnored) if is_archived(old) => Ok(Some(old.clone())),
            _ => self.store_tier(call.body.clone(), call).map(Some),
        }
    }

    fn store_tier(&mut self, mut tier: Value, call: &Call) -> Outcome<Value> {
        if self.behaviour.checks_node_pools
            && !self.node_pools.iter().any(|pool| tier["nodePool"] == *pool)
        {
            return Err(call.refuse(400, "Unknown node pool"));
        }
        if self.behaviour.rewrites_amounts {
            rewrite_amounts(&mut tier["resources"]);
        }
        for flag in DEFAULT_FLAGS {
            if self.behaviour.new_default_clears_the_old && tier["flags"][flag] == true {
                self.tiers.values_mut().for_each(|other| other["flags"][flag] = false.into());
            }
        }
        self.tiers.insert(tier["id"].as_str().unwrap().to_owned(), tier.clone());
        Ok(tier)
    }

    fn archive_tier(&mut self, id: &str, call: &Call) -> Outcome<Option<Value>> {
        let is_in_use = self.models.values().any(|model| model.json["hardwareTierId"] == id);
        let Some(tier) = self.tiers.get_mut(id) else { return Ok(None) };
        let is_default = DEFAULT_FLAGS.iter().any(|flag| tier["flags"][flag] == true);
        let obstacles = [
            (is_archived(tier), "archived already"),
            (is_default, "a default"),
            (is_in_use, "in use"),
        ];
        if let Some((_, obstacle)) =
            obstacles.iter().find(|(holds, _)| *holds && self.behaviour.guards_archiving)
        {
            return Err(call.refuse(400, format!("The hardware tier is {obstacle}")));
        }
        tier["flags"]["isArchived"] = true.into();
        Ok(Some(tier.clone()))
    }
}
