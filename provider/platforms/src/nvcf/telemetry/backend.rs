//! The services that can receive telemetry, and what each takes.

use std::collections::BTreeSet;

use gpufleet_plugin::{Choice, Problem, Secret};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Choice)]
pub enum Signal {
    #[choice("LOGS")]
    Logs,
    #[choice("METRICS")]
    Metrics,
    #[choice("TRACES")]
    Traces,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum Backend {
    #[choice("AZURE_MONITOR")]
    AzureMonitor,
    #[choice("DATADOG")]
    Datadog,
    #[choice("GRAFANA_CLOUD")]
    GrafanaCloud,
    #[choice("KRATOS")]
    Kratos,
    #[choice("KRATOS_THANOS")]
    KratosThanos,
    #[choice("OTEL_COLLECTOR")]
    OtelCollector,
    #[choice("PROMETHEUS")]
    Prometheus,
    #[choice("SERVICENOW")]
    ServiceNow,
    #[choice("SPLUNK")]
    Splunk,
    #[choice("TIMESTREAM")]
    Timestream,
    #[choice("VICTORIAMETRICS")]
    VictoriaMetrics,
}

/// The server checks neither of these rules. NVIDIA's own client does.
impl Backend {
    pub fn check_types(self, types: &BTreeSet<Signal>) -> Option<Problem> {
        let only = match self {
            Self::Prometheus | Self::KratosThanos => Signal::Metrics,
            Self::ServiceNow => Signal::Traces,
            Self::Kratos => Signal::Logs,
            _ => return None,
        };
        let detail =
            format!("NVIDIA's own client allows only {only} for {self}. Remove the other types.");
        types
            .iter()
            .any(|it| *it != only)
            .then(|| Problem::new("This provider may drop some types", detail))
    }

    pub fn check_secret(self, secret: &Secret) -> Option<Problem> {
        let keys: &[&str] = match self {
            Self::GrafanaCloud => &["instanceId", "apiKey"],
            Self::AzureMonitor => &["instrumentationKey", "liveEndpoint", "applicationId"],
            Self::Prometheus | Self::KratosThanos => &["clientKey", "clientCert"],
            _ => &[],
        };
        let object: Value = serde_json::from_str(secret.expose()).unwrap_or_default();
        let detail = format!(
            "For {self}, NVIDIA's own client sends `jsonencode({{ {} }})`.",
            keys.join(", ")
        );
        keys.iter()
            .any(|key| object.get(key).is_none())
            .then(|| Problem::new("This secret may not work", detail))
    }
}
