//! Functions, their versions and their secrets.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::account::{Account, Version};
use super::gateway::{Call, no_route};
use super::reply::*;
use crate::uuid;

const FIELDS: [&str; 18] = [
    "name",
    "inferenceUrl",
    "inferencePort",
    "containerImage",
    "containerArgs",
    "containerEnvironment",
    "helmChart",
    "helmChartServiceName",
    "models",
    "resources",
    "health",
    "apiBodyFormat",
    "functionType",
    "description",
    "telemetries",
    "tags",
    "rateLimit",
    "llmInvocationConfig",
];
const RATE: &str = r"[1-9][0-9]*-[SMHD](, *[1-9][0-9]*-[SMHD])*";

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

pub fn secrets(list: &Value) -> Reply<BTreeMap<String, Value>> {
    let secret = |(index, secret): (usize, &Value)| {
        validate_pattern(
            r"[a-z0-9A-Z][a-z0-9A-Z_.\-]{0,47}",
            &format!("secrets[{index}].name"),
            &secret["name"],
        )?;
        let value = &secret["value"];
        let is_valid = value.is_object() || (1..=32_768).contains(&text(value).trim().len());
        validate(is_valid, &format!("secrets[{index}].value"), value)?;
        Ok((text(&secret["name"]).to_owned(), value.clone()))
    };
    items(list).iter().enumerate().map(secret).collect()
}

pub fn check_tags_and_rate_limit(request: &Value) -> Reply<()> {
    validate(items(&request["tags"]).len() <= 64, "tags", &request["tags"])?;
    items(&request["tags"])
        .iter()
        .try_for_each(|tag| validate_pattern(r"[a-zA-Z0-9\-_:=]{1,128}", "tags", tag))?;
    let limit = &request["rateLimit"];
    let per_account = limit["perNcaIdRate"].as_object().into_iter().flat_map(|it| it.values());
    let rates: Vec<_> = per_account
        .chain([&limit["rateLimit"], &limit["perUserRate"]])
        .filter(|it| !it.is_null())
        .collect();
    validate(limit.is_null() || !rates.is_empty(), "rateLimit", limit)?;
    rates.into_iter().try_for_each(|rate| validate_pattern(RATE, "rateLimit", rate))
}

fn check_request(request: &Value) -> Reply<()> {
    let is_given = |field: &str| !request[field].is_null();
    validate_pattern(r"[a-z0-9A-Z][a-z0-9A-Z\-_]{0,127}", "name", &request["name"])?;
    require(request, &["inferenceUrl"])?;
    ensure(
        request.get("apiBodyFormat") != Some(&Value::Null),
        500,
        "'apiBodyFormat' in create function payload should not be null",
    )?;
    let detail = "Invalid request: One of the following properties 'containerImage', 'models', or 'helmChart' must be specified in the payload";
    ensure(["containerImage", "helmChart", "models"].into_iter().any(is_given), 400, detail)?;
    for field in ["containerImage", "containerArgs", "containerEnvironment"] {
        let detail = format!(
            "Invalid request: Cannot specify both 'helmChart' and '{field}' properties in the payload"
        );
        ensure(!is_given("helmChart") || !is_given(field), 400, detail)?;
    }
    let detail = "Invalid request: Either both or none of 'helmChart' and 'helmChartServiceName' properties must be specified";
    ensure(is_given("helmChart") == is_given("helmChartServiceName"), 400, detail)?;
    if is_given("health") {
        require(&request["health"], &["protocol", "uri", "port", "timeout", "expectedStatusCode"])?;
    }
    let is_llm = request["functionType"] == "LLM";
    ensure(
        is_llm || !is_given("llmInvocationConfig"),
        400,
        "Only LLM functions support llmInvocationConfig",
    )?;
    for model in items(&request["models"]) {
        require(model, if is_llm { &["name", "llmConfig"] } else { &["name", "version", "uri"] })?;
    }
    items(&request["resources"])
        .iter()
        .try_for_each(|it| require(it, &["name", "version", "uri"]))?;
    check_tags_and_rate_limit(request)
}

fn check_sibling(function: &Value, sibling: &Value) -> Reply<()> {
    let is_llm = |it: &Value| it["functionType"] == "LLM";
    ensure(is_llm(function) == is_llm(sibling), 400, "LLM and non-LLM versions cannot be mixed")?;
    for model in items(&function["models"]) {
        let Some(other) = items(&sibling["models"]).iter().find(|it| it["name"] == model["name"])
        else {
            continue;
        };
        for field in ["uris", "tokenizer"] {
            let detail = format!(
                "'llmConfig.{field}' for model {} must match existing versions",
                model["name"]
            );
            ensure(model["llmConfig"][field] == other["llmConfig"][field], 400, detail)?;
        }
    }
    Ok(())
}

fn with_defaults(request: &Value) -> Reply {
    let mut function = pick(request, &FIELDS);
    let health = json!({
        "protocol": if request["inferenceUrl"] == "/grpc" { "gRPC" } else { "HTTP" },
        "uri": request["healthUri"].as_str().unwrap_or("/v2/health/ready"),
        "port": request["inferencePort"].as_i64().unwrap_or(8000),
        "timeout": "PT10S",
        "expectedStatusCode": 200,
    });
    let mut defaults = vec![
        ("description", request["name"].clone()),
        ("health", health),
        ("apiBodyFormat", json!("CUSTOM")),
        ("functionType", json!("DEFAULT")),
    ];
    if request["containerImage"].is_null() && request["helmChart"].is_null() {
        defaults.push((
            "containerArgs",
            json!("tritonserver --model-repository /config/models --model-control-mode none"),
        ));
    }
    for (field, value) in defaults {
        function.as_object_mut().unwrap().entry(field).or_insert(value);
    }
    normalize_duration(&mut function["health"]["timeout"])?;
    if text(&function["health"]["protocol"]).eq_ignore_ascii_case("grpc") {
        function["health"]["protocol"] = json!("gRPC");
    }
    if let Some(Value::Object(ids)) = function.get_mut("telemetries") {
        ids.retain(|_, id| !id.is_null());
    }
    function["healthUri"] = function["health"]["uri"].clone();
    Ok(function)
}
