//! Keeping the secrets that people put in plain fields out of exported files, and out of state at an import.
//!
//! Images, names, paths, selectors and numbers are written in clear. A value in an environment, a command line, a
//! header or an annotation is written only if it is [plainly harmless](is_harmless_setting).

use gpufleet_plugin::{Body, Data, Expression};
use gpufleet_rules::secrets::{harmless_arguments, has_token, is_harmless_setting};
use serde_json::Value;

/// The attributes and fields that hold settings: a map of them, or a list of objects with a `name` and a `value`.
const SETTINGS: [&str; 8] = [
    "annotations",
    "default_env",
    "env",
    "files",
    "httpHeaders",
    "options",
    "pod_annotations",
    "volumeAttributes",
];

/// The fields whose text is free, and is judged as a setting of that name is.
const FREE_TEXT: [&str; 3] = ["body", "expect_json", "repository"];

/// The lists from which one item, or a field of one, can be left out.
const DIVISIBLE: [&str; 4] = ["containers", "env", "initContainers", "volumes"];

const PATCH: &str = "pod_patch";

/// Replaces each value that may be a secret. A patch becomes a document, so that only such values need replacing.
pub fn hide(body: &mut Body) {
    for (_, expression) in body.iter_mut().filter(|(attribute, _)| *attribute == PATCH) {
        if let Some(document) = text_of(expression).and_then(|text| serde_json::from_str(text).ok())
        {
            *expression = Expression::Yaml(Box::new(expression_of(&document)));
        }
    }
    hide_in_fields(body.iter_mut().map(|(name, value)| (*name, value)).collect());
}

/// Takes what may be a secret out of a part of an object. Returns the paths of the fields that went.
pub fn withhold(document: &mut Value) -> Vec<String> {
    let (mut judged, mut paths) = (expression_of(document), Vec::new());
    hide_within("", &mut judged);
    remove_hidden(document, &judged, "", &mut paths);
    paths
}

fn hide_in_fields(mut fields: Vec<(&str, &mut Expression)>) {
    // Arguments go on from where the command ends.
    fields.sort_by_key(|(name, _)| !matches!(*name, "command" | "worker_command"));
    let mut command_line = Vec::new();
    for (name, value) in fields {
        match (name, value) {
            ("command" | "args" | "worker_command" | "worker_args", Expression::List(words)) => {
                command_line.extend(words)
            }
            (name, value) => hide_within(name, value),
        }
    }
    let verdicts =
        harmless_arguments(command_line.iter().map(|it| text_of(it).unwrap_or_default()));
    command_line
        .into_iter()
        .zip(verdicts)
        .for_each(|(word, is_harmless)| hide_unless(is_harmless, word));
}

fn hide_within(field: &str, expression: &mut Expression) {
    match expression {
        Expression::Literal(Data::String(text)) => {
            let is_free = FREE_TEXT.contains(&field) || field == "path" && text.contains('?');
            let is_harmless =
                if is_free { is_harmless_setting(field, text) } else { !has_token(text) };
            hide_unless(is_harmless, expression);
        }
        Expression::Map(entries) if SETTINGS.contains(&field) => {
            entries.iter_mut().for_each(|(name, value)| hide_setting(name, value));
        }
        Expression::List(items) if SETTINGS.contains(&field) => {
            items.iter_mut().for_each(hide_named_value)
        }
        Expression::List(items) => items.iter_mut().for_each(|item| hide_within("", item)),
        Expression::Map(entries) => {
            hide_in_fields(
                entries.iter_mut().map(|(name, value)| (name.as_str(), value)).collect(),
            );
        }
        Expression::Object(body) => hide(body),
        Expression::Yaml(document) => hide_within("", document),
        Expression::Literal(_) | Expression::Secret | Expression::WriteOnly => {}
    }
}

fn hide_named_value(item: &mut Expression) {
    let Expression::Map(fields) = item else { return };
    let name = fields.iter().find(|(field, _)| field == "name").and_then(|(_, name)| text_of(name));
    let name = name.unwrap_or_default().to_owned();
    fields
        .iter_mut()
        .filter(|(field, _)| field == "value")
        .for_each(|(_, value)| hide_setting(&name, value));
}

fn hide_setting(name: &str, value: &mut Expression) {
    hide_unless(text_of(value).is_none_or(|text| is_harmless_setting(name, text)), value);
}

fn hide_unless(is_harmless: bool, expression: &mut Expression) {
    if !is_harmless {
        *expression = Expression::Secret;
    }
}

fn text_of(expression: &Expression) -> Option<&str> {
    if let Expression::Literal(Data::String(text)) = expression { Some(text) } else { None }
}

fn expression_of(document: &Value) -> Expression {
    match document {
        Value::Null => Expression::Literal(Data::Null),
        Value::Bool(switch) => Expression::Literal(Data::Bool(*switch)),
        Value::Number(number) => {
            Expression::Literal(number.to_string().parse().map_or(Data::Null, Data::Number))
        }
        Value::String(text) => Expression::Literal(Data::String(text.clone())),
        Value::Array(items) => Expression::List(items.iter().map(expression_of).collect()),
        Value::Object(fields) => {
            // An item reads best with its name first.
            let (name, rest): (Vec<_>, Vec<_>) =
                fields.iter().partition(|(field, _)| *field == "name");
            Expression::Map(
                name.into_iter()
                    .chain(rest)
                    .map(|(key, it)| (key.clone(), expression_of(it)))
                    .collect(),
            )
        }
    }
}

fn has_hidden(expression: &Expression) -> bool {
    match expression {
        Expression::List(items) => items.iter().any(has_hidden),
        Expression::Map(entries) => entries.iter().any(|(_, value)| has_hidden(value)),
        other => *other == Expression::Secret,
    }
}

/// Removes from an object the smallest parts that hold what is hidden in `judged`, and that Kubernetes can take apart.
fn remove_hidden(object: &mut Value, judged: &Expression, path: &str, paths: &mut Vec<String>) {
    let (Value::Object(fields), Expression::Map(judged)) = (object, judged) else { return };
    for (name, judged) in judged.iter().filter(|(_, value)| has_hidden(value)) {
        let path = if path.is_empty() { name.clone() } else { format!("{path}.{name}") };
        match (fields.get_mut(name), judged) {
            (Some(object), Expression::Map(_)) => remove_hidden(object, judged, &path, paths),
            (Some(Value::Array(items)), Expression::List(judged))
                if DIVISIBLE.contains(&name.as_str()) =>
            {
                let mut judged = judged.iter();
                items.retain_mut(|item| {
                    let Some(judged) = judged.next().filter(|it| has_hidden(it)) else {
                        return true;
                    };
                    let path = format!("{path}[{}]", item["name"].as_str().unwrap_or_default());
                    if name == "env" {
                        paths.push(path);
                        return false;
                    }
                    remove_hidden(item, judged, &path, paths);
                    true
                });
            }
            _ => {
                fields.remove(name);
                paths.push(path);
            }
        }
    }
}
