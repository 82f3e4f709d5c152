use std::collections::BTreeMap;

use super::{keep_planned, secrets, with_defaults};
use crate::value::{json, msgpack};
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
fn an_object_keeps_only_the_declared_attributes_that_have_a_value() {
    let stored = r#"{
      "retired": 1, "users": null, "headers": { "off": null },
      "admin": { "retired": 2, "password": "kept" }
    }"#;
    let expected = r#"{
      "name": "main", "headers": { "off": null }, "admin": { "user": "guest", "password": "kept" }
    }"#;
    assert_eq!(with_defaults(&Gateway::attributes(), data(stored)), data(expected));
}

#[test]
fn a_null_attribute_is_sent_but_not_held_and_a_null_entry_of_a_map_is_both() {
    let attributes = Gateway::attributes();
    let gateway = data(r#"{ "name": "main", "headers": { "off": null } }"#);
    let bytes = msgpack::encode(&attributes, &gateway);
    let sent = rmpv::decode::read_value(&mut bytes.as_slice()).unwrap();
    assert_eq!(sent.as_map().map(Vec::len), Some(attributes.len()));
    assert_eq!(msgpack::decode(&attributes, &bytes), Ok(gateway));
}

#[test]
fn an_undeclared_attribute_from_the_cli_is_refused_even_when_it_is_null() {
    let decode = |name: &str| {
        let mut bytes = Vec::new();
        let object = rmpv::Value::Map(vec![(name.into(), rmpv::Value::Nil)]);
        rmpv::encode::write_value(&mut bytes, &object).unwrap();
        msgpack::decode(&Gateway::attributes(), &bytes)
    };
    assert_eq!(decode("users"), Ok(data("{}")));
    assert!(decode("retired").is_err());
}

#[test]
fn a_value_that_the_server_drops_from_an_object_is_named() {
    let planned = data(r#"{ "admin": { "user": "root", "password": "kept" } }"#);
    let (result, mut altered) = (data(r#"{ "admin": { "password": "kept" } }"#), Vec::new());
    let state = keep_planned(&Gateway::attributes(), planned.clone(), &result, &mut altered);
    assert_eq!(state, planned);
    let altered: Vec<_> = altered.iter().map(ToString::to_string).collect();
    assert!(matches!(&altered[..], [only] if only.contains("`user` was set to")), "{altered:?}");
}
