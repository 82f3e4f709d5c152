//! The part of a version that cannot change once it exists.

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_plugin::{Attributes, Choice, Draft, Problem, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::nvcf::{rules, wire};

const USUAL_PORT: u16 = 8000;
const USUAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The arguments that the server gives to a function of nothing but models.
const TRITON: &str = "tritonserver --model-repository /config/models --model-control-mode none \
    --allow-metrics 1 --allow-gpu-metrics 1 --allow-cpu-metrics 1 --metrics-interval-ms 500 \
    --strict-readiness 1 --log-error 1 --log-warning 1 --log-info 1";

#[derive(Clone, PartialEq, Attributes)]
pub struct Template {
    /// Its name, which need not be unique.
    #[attribute(check = rules::function_name)]
    pub name: String,
    /// Up to 256 characters about it. NVCF shows the name unless this is set.
    #[attribute(non_empty, check = rules::description)]
    description: Option<String>,
    /// How it is invoked. A change to or from `LLM` replaces the resource.
    #[attribute(default = FunctionType::Default)]
    pub function_type: FunctionType,
    /// The path that invocations are sent to, such as `/v1/infer`.
    #[attribute(check = rules::uri)]
    inference_url: String,
    /// The port that invocations are sent to: the container's, or that of the chart's Service.
    #[attribute(range = 1..=65535)]
    inference_port: Option<u16>,
    /// The format of an invocation's body.
    #[attribute(default = BodyFormat::Custom)]
    api_body_format: BodyFormat,
    /// The image to run.
    #[attribute(check = rules::uri, conflicts_with = Self::HELM_CHART)]
    pub container_image: Option<String>,
    /// The container's arguments, as one string.
    #[attribute(non_empty, conflicts_with = Self::HELM_CHART)]
    container_args: Option<String>,
    /// The container's environment variables.
    pub container_environment: BTreeMap<String, String>,
    /// The address of a Helm chart to run in place of an image. Its values belong to the deployment.
    #[attribute(check = rules::absolute_uri, requires = Self::HELM_CHART_SERVICE_NAME, checked)]
    pub helm_chart: Option<String>,
    /// The chart's Service that receives invocations.
    #[attribute(non_empty, requires = Self::HELM_CHART)]
    helm_chart_service_name: Option<String>,
    /// How an instance is probed. Unless set, `/v2/health/ready` on the inference port.
    health: Option<Health>,
    /// Files to mount, by name.
    resources: BTreeMap<String, Artifact>,
    /// The ids of the telemetry endpoints that receive its data.
    #[attribute(validate = Telemetries::validate)]
    telemetries: Option<Telemetries>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum FunctionType {
    #[choice("DEFAULT")]
    Default,
    #[choice("STREAMING")]
    Streaming,
    #[choice("LLM")]
    Llm,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum BodyFormat {
    #[choice("CUSTOM")]
    Custom,
    #[choice("PREDICT_V2")]
    PredictV2,
}

#[derive(Clone, PartialEq, Attributes, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Health {
    /// The path to probe.
    #[attribute(check = rules::uri)]
    uri: String,
    /// The protocol of the probe.
    #[attribute(default = HealthProtocol::Http)]
    protocol: HealthProtocol,
    /// The port to probe. The inference port unless set, or else 8000.
    #[attribute(range = 1..=65535)]
    port: Option<u16>,
    /// How long a probe may take.
    #[attribute(default = USUAL_TIMEOUT)]
    #[serde(with = "wire::iso_duration")]
    timeout: Duration,
    /// The status that means healthy.
    #[attribute(default = 200, range = 0..=599)]
    expected_status_code: u16,
}

#[derive(Clone, Copy, PartialEq, Choice, Serialize, Deserialize)]
enum HealthProtocol {
    #[choice("HTTP")]
    #[serde(rename = "HTTP")]
    Http,
    #[choice("gRPC")]
    #[serde(rename = "gRPC", alias = "GRPC")]
    Grpc,
}

#[derive(Clone, PartialEq, Attributes, Deserialize)]
struct Artifact {
    /// Its version.
    #[attribute(non_empty)]
    version: String,
    /// The address of its files.
    #[attribute(check = rules::absolute_uri)]
    uri: String,
}

#[derive(Clone, PartialEq, Attributes, Serialize, Deserialize)]
struct Telemetries {
    /// Where its logs go.
    #[attribute(check = rules::uuid)]
    #[serde(rename = "logsTelemetryId")]
    logs: Option<String>,
    /// Where its metrics go.
    #[attribute(check = rules::uuid)]
    #[serde(rename = "metricsTelemetryId")]
    metrics: Option<String>,
    /// Where its traces go.
    #[attribute(check = rules::uuid)]
    #[serde(rename = "tracesTelemetryId")]
    traces: Option<String>,
}

impl Telemetries {
    fn validate(config: &Draft<Self>) -> Result<()> {
        if [Self::LOGS, Self::METRICS, Self::TRACES].into_iter().all(|it| config.is_null(it)) {
            return Err(Problem::invalid(
                "Set `logs`, `metrics` or `traces`, or leave `telemetries` out.",
            ));
        }
        Ok(())
    }
}

/// Most fields are withheld from another account's function.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StoredTemplate {
    name: String,
    description: Option<String>,
    function_type: String,
    inference_url: Option<String>,
    inference_port: Option<i64>,
    api_body_format: Option<String>,
    container_image: Option<String>,
    container_args: Option<String>,
    #[serde(default)]
    container_environment: Vec<Variable>,
    helm_chart: Option<String>,
    helm_chart_service_name: Option<String>,
    health: Option<Health>,
    #[serde(default)]
    resources: Vec<NamedArtifact>,
    telemetries: Option<Telemetries>,
}

#[derive(Deserialize)]
struct Variable {
    key: String,
    value: String,
}

#[derive(Deserialize)]
struct NamedArtifact {
    name: String,
    #[serde(flatten)]
    artifact: Artifact,
}

impl Template {
    pub fn from_stored(stored: StoredTemplate) -> Result<Self> {
        let not_blank = |text: Option<String>| text.filter(|it| !it.trim().is_empty());
        // NVIDIA's provider stores a port that was left out as 0.
        let inference_port =
            stored.inference_port.and_then(|it| u16::try_from(it).ok()).filter(|it| *it > 0);
        let health =
            stored.health.map(|it| Health { port: it.port.filter(|port| *port > 0), ..it });
        Ok(Self {
            name: stored.name,
            description: not_blank(stored.description),
            function_type: wire::choice(&stored.function_type)?,
            inference_url: stored.inference_url.unwrap_or_default(),
            inference_port,
            api_body_format: stored
                .api_body_format
                .as_deref()
                .map_or(Ok(BodyFormat::Custom), wire::choice)?,
            container_image: not_blank(stored.container_image),
            container_args: not_blank(stored.container_args),
            container_environment: stored
                .container_environment
                .into_iter()
                .map(|it| (it.key, it.value))
                .collect(),
            helm_chart: not_blank(stored.helm_chart),
            helm_chart_service_name: not_blank(stored.helm_chart_service_name),
            health,
            resources: stored.resources.into_iter().map(|it| (it.name, it.artifact)).collect(),
            telemetries: stored.telemetries,
        })
    }

    pub fn to_json(&self) -> Value {
        let environment = self
            .container_environment
            .iter()
            .map(|(key, value)| json!({ "key": key, "value": value }));
        let resources = self
            .resources
            .iter()
            .map(|(name, it)| json!({ "name": name, "version": it.version, "uri": it.uri }));
        json!({
            "name": self.name,
            "description": self.description,
            "functionType": self.function_type.as_str(),
            "inferenceUrl": self.inference_url,
            "inferencePort": self.inference_port,
            "apiBodyFormat": self.api_body_format.as_str(),
            "containerImage": self.container_image,
            "containerArgs": self.container_args,
            "containerEnvironment": Vec::from_iter(environment),
            "helmChart": self.helm_chart,
            "helmChartServiceName": self.helm_chart_service_name,
            "health": self.health.clone().map(|it| Health { port: it.port.or(Some(self.port())), ..it }),
            "resources": Vec::from_iter(resources),
            "telemetries": self.telemetries.as_ref().map(|it| wire::compact(json!(it))),
        })
    }

    /// Whether the two differ at most in spelling out a default.
    pub fn is_equivalent_to(&self, other: &Self) -> bool {
        self.clone().without_defaults() == other.clone().without_defaults()
    }

    pub fn spelt_like(mut self, known: &Self) -> Self {
        // A version never changes, so arguments that it was not given are the server's, in any release.
        if known.name == self.name && known.container_args.is_none() {
            self.container_args = None;
        }
        if self.is_equivalent_to(known) { known.clone() } else { self.without_defaults() }
    }

    fn port(&self) -> u16 {
        self.inference_port.unwrap_or(USUAL_PORT)
    }

    fn without_defaults(mut self) -> Self {
        let usual_health = Health {
            uri: "/v2/health/ready".to_owned(),
            protocol: if self.inference_url == "/grpc" {
                HealthProtocol::Grpc
            } else {
                HealthProtocol::Http
            },
            port: None,
            timeout: USUAL_TIMEOUT,
            expected_status_code: 200,
        };
        let port = self.port();
        let health =
            self.health.take().map(|it| Health { port: it.port.filter(|it| *it != port), ..it });
        self.health = health.filter(|health| *health != usual_health);
        self.description.take_if(|description| *description == self.name);
        self.container_args.take_if(|args| self.container_image.is_none() && args == TRITON);
        self
    }
}
