use anyhow::Context;
use serde_json::{Value, json};

use crate::drift::input::{self, Input};

const OURS: &str = r#"provider["registry.opentofu.org/gpufleet/gpufleet"]"#;

pub fn sample() -> Value {
    let name = |name| json!({ "type": "get_attr", "value": name });
    let key = |key: Value| json!({ "type": "index", "value": { "value": key } });
    let marked = json!({
        "index_key": 0,
        "attributes": { "args": ["a", "b"], "env": { "A": "1" }, "admins": ["c"] },
        "sensitive_attributes": [
            [name("args"), key(json!(1))],
            [name("env"), key(json!("A"))],
            [name("admins"), key(json!("c"))],
            [name("args"), key(json!(u64::MAX))],
        ],
    });
    json!({ "version": 4, "resources": [
        {
            "module": "module.site[\"a\"]", "mode": "managed", "type": "gpufleet_function", "name": "f",
            "provider": format!("module.site.{OURS}"),
            "instances": [{ "index_key": 0, "deposed": "00000001" }, marked],
        },
        { "mode": "data", "type": "gpufleet_quota", "name": "d", "provider": OURS, "instances": [{}] },
        {
            "mode": "managed", "type": "gpufleet_quota", "name": "q",
            "instances": [{ "index_key": "\"${a}\"", "provider": format!("{OURS}.site[\"b\"]") }],
        },
    ] })
}

/// Each object's address, deposed key, provider block and marks.
pub fn read(text: &str) -> anyhow::Result<Vec<Value>> {
    let input = Input::of("it".to_owned(), text.into(), &input::STATE)?;
    let state = input.state()?;
    let entries = state.entries().context("no provider")?;
    let described = entries.iter().map(|entry| {
        let attributes = json!(entry.object.attributes);
        let (identity, marks) =
            (entry.identity(), Value::from_iter(entry.object.marks(&attributes)));
        json!([identity.address, identity.deposed, entry.provider.name, marks])
    });
    Ok(described.collect())
}

#[test]
fn objects_have_a_plans_addresses_and_order_and_a_mark_that_cannot_be_followed_hides_more() {
    let function = r#"module.site["a"].gpufleet_function.f[0]"#;
    let marks = json!([
        { "args": [false, true] }, { "env": { "A": true } }, { "admins": true }, { "args": true },
    ]);
    assert_eq!(
        read(&sample().to_string()).unwrap(),
        [
            json!([r#"gpufleet_quota.q["\"$${a}\""]"#, null, r#"gpufleet.site["b"]"#, []]),
            json!([function, null, "module.site.gpufleet", marks]),
            json!([function, "00000001", "module.site.gpufleet", []]),
        ]
    );
}

#[test]
fn what_only_looks_like_a_state_is_refused() {
    let misspelt = sample().to_string().replace("managed", "Managed");
    for (text, mistake) in [
        (r#"{"version":5,"resources":[]}"#, "not in version 4"),
        (r#"{"version":4}"#, "is JSON, but not a state"),
        (r#"{"version":3,"lineage":"l","backend":{"type":"s3"}}"#, "the backend's settings"),
        (&misspelt, "does not belong"),
    ] {
        let error = read(text).unwrap_err().to_string();
        assert!(error.contains(mistake) && error.contains("state pull"), "{error}");
    }
}
