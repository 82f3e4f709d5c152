//! What the server refuses in a function, and what it adds to one.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::reply::*;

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
const TRITON: &str = "tritonserver --model-repository /config/models --model-control-mode none \
    --allow-metrics 1 --allow-gpu-metrics 1 --allow-cpu-metrics 1 --metrics-interval-ms 500 \
    --strict-readiness 1 --log-error 1 --log-warning 1 --log-info 1";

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

pub fn check_request(request: &Value) -> Reply<()> {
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

pub fn check_sibling(function: &Value, sibling: &Value) -> Reply<()> {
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

pub fn with_defaults(request: &Value) -> Reply {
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
        defaults.push(("containerArgs", json!(TRITON)));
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
