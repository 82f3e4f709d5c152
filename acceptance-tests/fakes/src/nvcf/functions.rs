//! Functions, their versions and their secrets.

use serde_json::{Value, json};

use super::account::{Account, Version};
use super::function_rules::{
    check_request, check_sibling, check_tags_and_rate_limit, secrets, with_defaults,
};
use super::gateway::{Call, no_route};
use super::reply::*;
use crate::uuid;

impl Account {
    pub(super) fn serve_versions(&mut self, call: &Call<'_>) -> Reply {
        match (call.method, call.path) {
            ("POST", ["functions"]) => self.register(uuid(), call.body),
            ("GET", ["functions"]) => {
                Ok(json!({ "functions": shuffled(self.versions.values().map(public)) }))
            }
            (_, ["functions", id, "versions"]) => {
                let versions = shuffled(self.siblings(id).map(|it| public(it)));
                ensure(
                    !versions.is_empty(),
                    404,
                    format!("Function id '{id}': Not found in account '{}'", self.nca_id),
                )?;
                if call.method == "GET" {
                    Ok(json!({ "functions": versions }))
                } else {
                    self.register(id.to_string(), call.body)
                }
            }
            ("GET", ["functions", id, "versions", version]) => self.describe(id, version),
            (
                "PUT",
                ["functions", id, "versions", version]
                | ["metadata", "functions", id, "versions", version],
            ) => self.update(id, version, call.body),
            ("DELETE", ["functions", id, "versions", version]) => {
                let found = self.version(id, version)?;
                let is_cut_off =
                    found.deployment.is_some() && ["ACTIVE", "INACTIVE"].contains(&found.status());
                self.undrained_deletions += usize::from(is_cut_off);
                self.versions.remove(*version);
                Ok(Value::Null)
            }
            ("DELETE", ["ratelimit", "functions", id, "versions", version]) => {
                remove(&mut self.version(id, version)?.function, "rateLimit");
                Ok(Value::Null)
            }
            ("PUT", ["secrets", "functions", id, "versions", version]) => {
                let (version, secrets) =
                    (self.version(id, version)?, secrets(&call.body["secrets"])?);
                ensure(!secrets.is_empty(), 400, "Missing secrets in the payload")?;
                ensure(
                    !version.secrets.is_empty() || version.status() == "INACTIVE",
                    400,
                    "Function does not have secrets",
                )?;
                version.secrets.extend(secrets);
                Ok(Value::Null)
            }
            _ => no_route(),
        }
    }

    pub(super) fn version(&mut self, id: &str, version: &str) -> Reply<&mut Version> {
        let detail = format!(
            "Function id '{id}', version '{version}': Not found in account '{}'",
            self.nca_id
        );
        self.versions
            .get_mut(version)
            .filter(|it| it.function["id"] == id)
            .map_or(refuse(404, detail), Ok)
    }

    fn siblings<'a>(&'a mut self, id: &'a str) -> impl Iterator<Item = &'a mut Version> {
        self.versions.values_mut().filter(move |it| it.function["id"] == id)
    }

    fn describe(&mut self, id: &str, version: &str) -> Reply {
        let shows_details = !self.missing_scopes.contains("list_functions_details");
        let version = self.version(id, version)?;
        let mut function = public(version);
        if shows_details && !version.secrets.is_empty() {
            function["secrets"] = json!(shuffled(version.secrets.keys()));
        }
        if let Some(instances) = version.look_at_instances().filter(|_| shows_details) {
            function["activeInstances"] = instances;
        }
        Ok(json!({ "function": function }))
    }

    fn register(&mut self, id: String, request: &Value) -> Reply {
        check_request(request)?;
        let mut function = with_defaults(request)?;
        self.check_artifacts(&function)?;
        self.check_telemetries(&request["telemetries"])?;
        let secrets = secrets(&request["secrets"])?;
        for sibling in self.siblings(&id) {
            check_sibling(&function, &sibling.function)?;
            if function["llmInvocationConfig"].is_null()
                && !sibling.function["llmInvocationConfig"].is_null()
            {
                function["llmInvocationConfig"] = sibling.function["llmInvocationConfig"].clone();
            }
        }
        let updates = items(&function["models"])
            .iter()
            .map(|it| json!({ "modelName": it["name"], "llmConfig": it["llmConfig"] }));
        self.spread_llm_settings(&id, &Vec::from_iter(updates), &function["llmInvocationConfig"]);

        let version = uuid();
        let identity = [
            ("id", &*id),
            ("versionId", &version),
            ("ncaId", &self.nca_id),
            ("status", "INACTIVE"),
            ("createdAt", &self.now),
        ];
        identity.into_iter().for_each(|(field, value)| function[field] = value.into());
        self.versions.insert(
            version.clone(),
            Version { function, secrets, parties: Default::default(), deployment: None },
        );
        self.describe(&id, &version)
    }

    fn update(&mut self, id: &str, version: &str, request: &Value) -> Reply {
        let is_given = |field: &&str| !request[field].is_null();
        let detail = "Invalid request: at least one of 'tags', 'rateLimit', 'modelUpdates', or 'llmInvocationConfig' must be specified";
        ensure(
            ["tags", "rateLimit", "modelUpdates", "llmInvocationConfig"].iter().any(is_given),
            400,
            detail,
        )?;
        check_tags_and_rate_limit(request)?;
        let function = &mut self.version(id, version)?.function;
        let is_about_llms = ["modelUpdates", "llmInvocationConfig"].iter().any(is_given);
        ensure(
            !is_about_llms || function["functionType"] == "LLM",
            400,
            "Only LLM functions support model config updates",
        )?;
        for field in ["tags", "rateLimit"].into_iter().filter(is_given) {
            function[field] = request[field].clone();
        }
        if items(&function["tags"]).is_empty() {
            remove(function, "tags");
        }
        self.spread_llm_settings(
            id,
            items(&request["modelUpdates"]),
            &request["llmInvocationConfig"],
        );
        Ok(json!({ "function": public(self.version(id, version)?) }))
    }

    /// These belong to the whole function. What an update omits stays as it is.
    fn spread_llm_settings(&mut self, id: &str, updates: &[Value], invocation: &Value) {
        for Version { function, .. } in self.siblings(id) {
            if !invocation.is_null() {
                function["llmInvocationConfig"] = invocation.clone();
            }
            for model in
                function.get_mut("models").and_then(Value::as_array_mut).into_iter().flatten()
            {
                let Some(update) = updates.iter().find(|it| it["modelName"] == model["name"])
                else {
                    continue;
                };
                for field in ["tokenRateLimit", "routingMethod"]
                    .into_iter()
                    .filter(|it| !update["llmConfig"][it].is_null())
                {
                    model["llmConfig"][field] = update["llmConfig"][field].clone();
                }
            }
        }
    }
}

pub fn public(version: &Version) -> Value {
    let mut function = version.function.clone();
    shuffle_fields(&mut function, &["tags", "models", "resources"]);
    function
}
