//! Logs in the form that `TF_LOG` understands: one JSON object a line, on standard error.

use std::fmt;
use std::io::Write;

use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Subscriber, span};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::util::SubscriberInitExt;

pub fn start() {
    // The default hook would print the message, which may quote a secret. The diagnostic has it, redacted.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(
            location = panic.location().map(ToString::to_string),
            "the provider panicked"
        );
    }));

    let setting = ["TF_LOG_PROVIDER", "TF_LOG"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|v| !v.is_empty()));
    // As in the CLI, `json` and anything else that is not a level mean trace.
    let level =
        setting.map_or(LevelFilter::OFF, |level| level.parse().unwrap_or(LevelFilter::TRACE));
    // Only our own crates: libraries log headers and bodies.
    let ours = Targets::new().with_target("gpufleet", level);
    _ = tracing_subscriber::registry().with(JsonLines.with_filter(ours)).try_init();
}

struct JsonLines;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for JsonLines {
    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, cx: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = cx.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, cx: Context<'_, S>) {
        let mut line = Fields::default();
        for span in cx.event_scope(event).into_iter().flatten() {
            line.0.extend(
                span.extensions()
                    .get::<Fields>()
                    .map(|fields| fields.0.clone())
                    .unwrap_or_default(),
            );
        }
        event.record(&mut line);
        line.set("@level", event.metadata().level().as_str().to_lowercase());
        line.set("@module", "gpufleet".to_owned());
        // With any other number of digits, the CLI shows the line raw.
        line.set("@timestamp", format!("{:.6}", jiff::Timestamp::now()));
        _ = std::io::stderr().write_all(format!("{}\n", Value::Object(line.0)).as_bytes());
    }
}

#[derive(Default)]
struct Fields(Map<String, Value>);

impl Fields {
    fn set(&mut self, name: &str, value: String) {
        self.0.insert(if name == "message" { "@message" } else { name }.to_owned(), value.into());
    }
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.set(field.name(), format!("{value:?}"));
    }
}
