//! An OpenAPI document, read as JSON Schema.

use boon::{Compiler, Schemas, ValidationError};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::state::items;

const LOCATION: &str = "urn:vendor:document";
const IN_FRAGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'~');

pub struct Document {
    json: Value,
    compiler: Compiler,
    schemas: Schemas,
}

impl Document {
    pub fn new(mut json: Value) -> Self {
        translate(&mut json);
        let mut compiler = Compiler::new();
        compiler.add_resource(LOCATION, json.clone()).unwrap();
        Self { json, compiler, schemas: Schemas::new() }
    }

    /// The value at a JSON pointer, or null.
    pub fn get(&self, pointer: &str) -> &Value {
        self.json.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// What a `$ref` points to, or else the value itself.
    pub fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        reference(value).map_or(value, |target| self.resolve(self.get(target)))
    }

    /// The path template that serves a request. A literal segment wins over a parameter.
    pub fn route(&self, method: &str, path: &str) -> Option<String> {
        let matches = |template: &str| {
            let mut pairs = template.split('/').zip(path.split('/'));
            template.matches('/').count() == path.matches('/').count()
                && pairs.all(|(wanted, it)| wanted == it || wanted.starts_with('{'))
        };
        let routes = self.json["paths"].as_object()?.iter();
        routes
            .filter(|(template, item)| {
                matches(template) && item.get(method.to_lowercase()).is_some()
            })
            .map(|(template, _)| template.clone())
            .min_by_key(|template| template.matches('{').count())
    }

    /// Where the schema of a request body or a response is.
    pub fn body_schema(&self, declaration: &str) -> Option<String> {
        let declaration = reference(self.get(declaration)).unwrap_or(declaration);
        let mut media = self.get(declaration)["content"].as_object()?.keys();
        let media = media.find(|it| it.contains("json") || *it == "*/*")?;
        Some(format!("{declaration}/content/{}/schema", escape(media)))
            .filter(|it| !self.get(it).is_null())
    }

    #[track_caller]
    pub fn differences(&mut self, schema: &str, value: &Value) -> Vec<String> {
        let location = format!("{LOCATION}#{}", utf8_percent_encode(schema, IN_FRAGMENT));
        let compiled = match self.compiler.compile(&location, &mut self.schemas) {
            Ok(compiled) => compiled,
            Err(error) => panic!("cannot use the schema at {schema}: {error:#}"),
        };
        let mut found = Vec::new();
        if let Err(error) = self.schemas.validate(value, compiled) {
            root_causes(&error, &mut found);
        }
        self.find_undeclared(&[self.get(schema)], value, "", &mut found);
        found
    }

    /// Most documents allow any extra field, which would let an invented or misspelt one pass.
    fn find_undeclared(
        &self,
        schemas: &[&Value],
        value: &Value,
        at: &str,
        found: &mut Vec<String>,
    ) {
        let parts: Vec<_> = schemas.iter().flat_map(|schema| self.parts(schema)).collect();
        let all =
            |keyword: &str| -> Vec<_> { parts.iter().filter_map(|it| it.get(keyword)).collect() };
        for (index, element) in items(value).enumerate() {
            self.find_undeclared(&all("items"), element, &format!("{at}/{index}"), found);
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let mut declared: Vec<_> =
                all("properties").iter().filter_map(|it| it.get(name)).collect();
            if declared.is_empty() {
                declared = all("additionalProperties");
            }
            if declared.is_empty() && !all("properties").is_empty() {
                found.push(format!("at '{at}': undeclared field '{name}'"));
            }
            self.find_undeclared(&declared, field, &format!("{at}/{name}"), found);
        }
    }

    /// A schema, and all that it is composed of.
    fn parts<'a>(&'a self, schema: &'a Value) -> Vec<&'a Value> {
        let listed = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|it| items(&schema[it]));
        let inner =
            listed.chain(schema.get("else")).chain(reference(schema).map(|it| self.get(it)));
        inner.flat_map(|it| self.parts(it)).chain([schema]).collect()
    }
}

/// One segment of a JSON pointer.
pub fn escape(key: &str) -> String {
    key.replace('~', "~0").replace('/', "~1")
}

fn reference(value: &Value) -> Option<&str> {
    value["$ref"].as_str()?.strip_prefix('#')
}

fn root_causes(error: &ValidationError<'_, '_>, found: &mut Vec<String>) {
    if error.causes.is_empty() {
        found.push(format!("at '{}': {}", error.instance_location, error.kind));
    }
    error.causes.iter().for_each(|cause| root_causes(cause, found));
}

/// Rewrites OpenAPI 3.0's `nullable`, and drops patterns with look-around, which the validator lacks.
fn translate(value: &mut Value) {
    match value {
        Value::Array(elements) => elements.iter_mut().for_each(translate),
        Value::Object(fields) => {
            fields.values_mut().for_each(translate);
            if fields.get("pattern").and_then(Value::as_str).is_some_and(|it| it.contains("(?")) {
                fields.remove("pattern");
            }
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                *value = json!({ "if": { "type": "null" }, "else": value.take() });
            }
        }
        _ => {}
    }
}
