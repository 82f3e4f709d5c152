//! Checks what a fake received and answered against the vendor's own API document.

mod document;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use gpufleet_fakes::Exchange;
use serde_json::Value;

use self::document::{Document, escape};
use crate::state::items;
use crate::{files, upstream};

/// A place where the vendor's document is known to differ from its server.
pub struct KnownDeviation {
    /// A difference is excused if its description contains all of these.
    pub fragments: &'static [&'static str],
    /// The evidence that the document is the one at fault.
    pub because: &'static str,
}

/// Gathers the differences from an OpenAPI document or a JSON Schema. A field that the schema does not
/// declare counts as one.
///
/// ```text
/// if let Some(mut check) = Conformance::to("runai/openapi-2.24-subset.json") {
///     check.exchanges("", &server.log());
///     check.assert_only(&DEVIATIONS);
/// }
/// ```
pub struct Conformance {
    document: Document,
    differences: BTreeSet<String>,
    checked: usize,
}

impl Conformance {
    /// `None` when `GPUFLEET_UPSTREAM` is not set.
    #[track_caller]
    pub fn to(document: &str) -> Option<Self> {
        let text = files::read(&upstream(document)?);
        let is_json = text.trim_start().starts_with('{');
        let json = if is_json {
            serde_json::from_str(&text).unwrap()
        } else {
            serde_saphyr::from_str(&text).unwrap()
        };
        Some(Self::new(json))
    }

    fn new(json: Value) -> Self {
        Self { document: Document::new(json), differences: BTreeSet::new(), checked: 0 }
    }

    /// Checks a value against the schema at a JSON pointer, such as `/components/schemas/Project`.
    #[track_caller]
    pub fn value(&mut self, label: &str, schema: &str, value: &Value) {
        self.checked += 1;
        let differences = self.document.differences(schema, value);
        self.differences.extend(differences.iter().map(|it| format!("{label} {it}")));
    }

    /// Checks the route, query, body and reply of each exchange whose path starts with `prefix`, which
    /// the document's paths lack. Injected replies are skipped, and so are the bodies of refused requests.
    pub fn exchanges(&mut self, prefix: &str, log: &[Exchange]) {
        for exchange in log.iter().filter(|exchange| !exchange.injected) {
            let Some(path) = exchange.path.strip_prefix(prefix) else { continue };
            match self.document.route(&exchange.method, path) {
                Some(route) => self.exchange(&route, exchange),
                None => {
                    _ = self
                        .differences
                        .insert(format!("{} {path} is not a route", exchange.method))
                }
            }
        }
    }

    fn exchange(&mut self, route: &str, exchange: &Exchange) {
        let Exchange { method, status, .. } = exchange;
        let label = format!("{method} {route}");
        let item = format!("/paths/{}", escape(route));
        let operation = format!("{item}/{}", method.to_lowercase());

        let parameters =
            [&item, &operation].map(|it| self.document.get(&format!("{it}/parameters")));
        let parameters: Vec<_> =
            parameters.into_iter().flat_map(items).map(|it| self.document.resolve(it)).collect();
        for (name, _) in &exchange.query {
            if !parameters.iter().any(|it| it["in"] == "query" && it["name"] == *name) {
                self.differences.insert(format!("{label} has no query parameter '{name}'"));
            }
        }

        if *status < 400 && (exchange.body.is_object() || exchange.body.is_array()) {
            self.body(
                &format!("{label} request"),
                &format!("{operation}/requestBody"),
                &exchange.body,
            );
        }
        let mut replies = [&status.to_string(), "default"]
            .map(|it| format!("{operation}/responses/{it}"))
            .into_iter();
        match replies.find(|it| !self.document.get(it).is_null()) {
            Some(reply) => self.body(&format!("{label} reply {status}"), &reply, &exchange.reply),
            None => _ = self.differences.insert(format!("{label} has no reply {status}")),
        }
    }

    fn body(&mut self, label: &str, declaration: &str, body: &Value) {
        match self.document.body_schema(declaration) {
            Some(schema) => self.value(label, &schema, body),
            None if body.is_null() => self.checked += 1,
            None => _ = self.differences.insert(format!("{label} has no JSON body")),
        }
    }

    /// Asserts that something was checked, and that every difference is a known deviation.
    #[track_caller]
    pub fn assert_only(&self, deviations: &[KnownDeviation]) {
        let is_known = |difference: &&String| {
            deviations
                .iter()
                .any(|deviation| deviation.fragments.iter().all(|it| difference.contains(it)))
        };
        let unknown: Vec<_> = self.differences.iter().filter(|it| !is_known(it)).collect();
        assert!(unknown.is_empty(), "these differ from the vendor's document: {unknown:#?}");
        assert!(self.checked > 0, "nothing was checked against the vendor's document");
    }
}
