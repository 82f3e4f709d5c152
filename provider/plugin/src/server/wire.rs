//! Values, paths and diagnostics in the protocol's form.

use tf_provider::{AttributePath, AttributePathStep, Diagnostic, Diagnostics};

use super::proto::diagnostic::Severity;
use super::proto::path::Step;
use super::proto::path::step::Selector;
use super::proto::{self, deferred};
use crate::value::{json, msgpack};
use crate::{Attribute, Context, Data, Result, schema};

/// Reads a value, and keeps the secrets in it out of the call's diagnostics.
pub fn data(attributes: &[Attribute], value: Option<&proto::Value>, cx: &Context) -> Result<Data> {
    let data = msgpack::decode(attributes, value.map_or(&[], |value| &value.msgpack))?;
    schema::secrets(attributes, &data).iter().for_each(|secret| cx.hide(secret));
    Ok(data)
}

pub fn stored(value: Option<proto::StoredValue>) -> Result<Data> {
    json::decode(&value.unwrap_or_default().json)
}

pub fn value(attributes: &[Attribute], data: &Data) -> Option<proto::Value> {
    Some(proto::Value { msgpack: msgpack::encode(attributes, data) })
}

pub fn path(path: AttributePath) -> proto::Path {
    let selector = |step| match step {
        AttributePathStep::Attribute(name) => Selector::Attribute(name.into_owned()),
        AttributePathStep::Key(key) => Selector::Key(key.into_owned()),
        AttributePathStep::Index(index) => Selector::Index(index),
    };
    proto::Path {
        steps: path.steps.into_iter().map(|step| Step { selector: Some(selector(step)) }).collect(),
    }
}

pub fn diagnostics(Diagnostics { errors, warnings }: Diagnostics) -> Vec<proto::Diagnostic> {
    let errors = errors.into_iter().map(|error| diagnostic(Severity::Error, error));
    errors
        .chain(warnings.into_iter().map(|warning| diagnostic(Severity::Warning, warning)))
        .collect()
}

/// The CLIs cannot find a nested attribute in the source, and would point at the whole block. So the path
/// ends at the outer attribute, and the detail names the inner one.
fn diagnostic(
    severity: Severity,
    Diagnostic { summary, detail, mut attribute }: Diagnostic,
) -> proto::Diagnostic {
    let is_nested =
        attribute.steps.iter().skip(1).any(|step| matches!(step, AttributePathStep::Attribute(_)));
    let detail =
        if is_nested { format!("In `{attribute}`: {detail}") } else { detail.into_owned() };
    attribute.steps.truncate(if is_nested { 1 } else { 2 });
    proto::Diagnostic {
        severity: severity.into(),
        summary: summary.into_owned(),
        detail,
        attribute: (!attribute.steps.is_empty()).then(|| path(attribute)),
    }
}

/// Puts a call off until the provider's settings are known, if the CLI offers that.
pub fn deferral(client: Option<proto::ClientCapabilities>) -> Option<proto::Deferred> {
    let deferred = proto::Deferred { reason: deferred::Reason::ProviderConfigUnknown.into() };
    client.is_some_and(|client| client.deferral_allowed).then_some(deferred)
}
