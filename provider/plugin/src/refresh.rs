//! Refreshing an object of a state file, with no CLI in between.

use std::any::TypeId;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::context::READ_TIMEOUT;
use crate::value::json;
use crate::{Attribute, Context, Data, Problem, Provider, Result, Shape, schema};

/// One object, as a state file has it.
pub struct Stored<'a> {
    /// Its type's name in a configuration.
    pub type_name: &'a str,
    /// The version of the schema that wrote `attributes`.
    pub schema_version: i64,
    /// As JSON.
    pub attributes: &'a str,
    /// The private state, in base64.
    pub private: &'a str,
}

/// An object before and after a refresh, in the JSON of `show -json`.
#[derive(Debug)]
pub struct Refreshed {
    /// The stored attributes in the current schema. `None` if the refresh changed nothing.
    pub before: Option<Value>,
    /// Null if the object is gone.
    pub after: Value,
    /// For `before` and for `after`, a tree with `true` at the attributes that the schema declares sensitive.
    pub sensitive: Vec<Value>,
    /// The same for the attributes that it declares computed.
    pub computed: Vec<Value>,
}

impl Provider {
    /// Upgrades and reads an object, as a CLI has it done before a plan. `run` holds the provider's settings.
    pub async fn refresh(&self, stored: Stored<'_>, run: &Context) -> Result<Refreshed> {
        let (resource, cx) = (self.resource_type(stored.type_name)?, &run.sibling());
        let private = STANDARD.decode(stored.private);
        cx.set_private_bytes(private.map_err(|_| json::damaged("`private` is not base64."))?);
        let attributes = resource.attributes();
        let work = async {
            let prior = json::decode(stored.attributes.as_bytes())?;
            let prior = resource.upgrade(stored.schema_version, prior)?;
            schema::secrets(attributes, &prior).iter().for_each(|secret| cx.hide(secret));
            Ok((resource.read(&prior, cx).await?, prior))
        };
        let outcome = cx.guard(READ_TIMEOUT, work).await;
        let (live, prior) = outcome.map_err(|problem| cx.without_secrets(problem))?;

        let prior = Some(&prior).filter(|prior| **prior != live);
        let sides = || prior.into_iter().chain([&live]);
        let flags = |is_flagged| sides().map(|it| flags(attributes, it, is_flagged)).collect();
        Ok(Refreshed {
            before: prior.map(|prior| object(attributes, prior)),
            after: object(attributes, &live),
            sensitive: flags(|attribute| attribute.sensitive),
            computed: flags(|attribute| attribute.computed),
        })
    }

    /// What the types that live in the same system have in common.
    pub fn service_of(&self, type_name: &str) -> Option<TypeId> {
        Some(self.resources.get(type_name)?.service())
    }
}

impl Context {
    fn without_secrets(&self, mut problem: Problem) -> Problem {
        self.fail(problem.clone());
        problem.diagnostics = self.take_diagnostics().errors;
        problem
    }
}

/// An object with every declared attribute, null or not.
fn object(attributes: &[Attribute], data: &Data) -> Value {
    let entry = |it: &Attribute| (it.name, tree(&it.shape, data.get(it.name), &object));
    if data.is_set() { attributes.iter().map(entry).collect() } else { Value::Null }
}

fn flags(attributes: &[Attribute], data: &Data, is_flagged: fn(&Attribute) -> bool) -> Value {
    let entry = |it: &Attribute| {
        let within = |nested: &[Attribute], data: &Data| flags(nested, data, is_flagged);
        let inner = || it.shape.nested().map(|_| tree(&it.shape, data.get(it.name), &within));
        let flags = if is_flagged(it) { Some(true.into()) } else { inner() };
        Some((it.name, flags.filter(|flags| !flags.is_null())?))
    };
    if data.is_set() { attributes.iter().filter_map(entry).collect() } else { Value::Null }
}

/// A value as JSON, with what `of_object` makes of each object in it.
fn tree(shape: &Shape, data: &Data, of_object: &dyn Fn(&[Attribute], &Data) -> Value) -> Value {
    match (shape, data) {
        (Shape::Object(attributes), _) => of_object(attributes, data),
        (Shape::List(element) | Shape::Set(element), Data::List(elements)) => {
            elements.iter().map(|data| tree(element, data, of_object)).collect()
        }
        (Shape::Map(element), Data::Map(entries)) => {
            entries.iter().map(|(key, data)| (key, tree(element, data, of_object))).collect()
        }
        (_, Data::Bool(value)) => json!(value),
        (_, Data::String(text)) => json!(text),
        // Only a number past the range of a float has no JSON number.
        (_, Data::Number(it)) => serde_json::to_value(it).unwrap_or_else(|_| it.to_string().into()),
        _ => Value::Null,
    }
}
