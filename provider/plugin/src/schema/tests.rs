use std::collections::BTreeMap;

use super::{secrets, with_defaults};
use crate::value::json;
use crate::{Attributes, Data, Secret};

#[derive(Clone, Attributes)]
struct Gateway {
    /// Plain.
    #[attribute(default = "main")]
    name: String,
    /// Secret as a whole.
    headers: BTreeMap<String, Secret>,
    /// Holds a secret.
    admin: Option<Login>,
    /// Each holds a secret.
    users: Vec<Login>,
    /// Each holds a secret.
    by_region: BTreeMap<String, Login>,
}

#[derive(Clone, Attributes)]
struct Login {
    /// Plain.
    #[attribute(default = "guest")]
    user: String,
    /// Secret.
    password: Option<Secret>,
}

fn data(text: &str) -> Data {
    json::decode(text.as_bytes()).unwrap()
}

#[test]
fn secrets_are_found_at_any_depth_and_nothing_else_is() {
    let mut gateway = data(
        r#"{
          "name": "plain",
          "headers": { "plain": "one" },
          "admin": { "user": "plain", "password": "two" },
          "users": [{ "password": "three" }, { "password": null }, null],
          "by_region": { "plain": { "password": "four" } }
        }"#,
    );
    assert_eq!(secrets(&Gateway::attributes(), &gateway), ["one", "two", "three", "four"]);
    gateway.set("admin", Data::Unknown);
    assert_eq!(secrets(&Gateway::attributes(), &gateway), ["one", "three", "four"]);
}

#[test]
fn an_object_comes_out_with_exactly_the_declared_attributes() {
    let stored = data(r#"{ "retired": 1, "admin": { "retired": 2, "password": "kept" } }"#);
    let expected = r#"{
      "name": "main", "headers": null, "users": null, "by_region": null,
      "admin": { "user": "guest", "password": "kept" }
    }"#;
    assert_eq!(with_defaults(&Gateway::attributes(), stored), data(expected));
}
