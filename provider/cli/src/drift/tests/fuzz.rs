use clap::ValueEnum;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{plan_full_of, states, try_report};
use crate::drift::finding::Category;
use crate::drift::format::Format;

/// Words that steer the reader, so that random values get past its first checks.
const WORDS: [&str; 19] = [
    "",
    "é",
    "gpu",
    "limit",
    "drift",
    "status",
    "pools",
    "parent",
    "attribute",
    "before_sensitive",
    "after_unknown",
    "delete",
    "no-op",
    "-1",
    "9e99",
    "limit[\"",
    "references",
    "module.m.o",
    "cloud_cluster.c[\"\\",
];

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        select(vec![
            json!(null),
            json!(true),
            json!(false),
            json!(0),
            json!(u64::MAX),
            json!(-0.5)
        ]),
        select(&WORDS[..]).prop_map(Value::from),
        ".{0,8}".prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((select(&WORDS[..]), inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn pointers(value: &Value, at: String) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(entries) => entries.iter().map(|(name, it)| (name.clone(), it)).collect(),
        Value::Array(elements) => (0..).map(|n: u32| n.to_string()).zip(elements).collect(),
        _ => Vec::new(),
    };
    let below = children.into_iter().flat_map(|(step, it)| pointers(it, format!("{at}/{step}")));
    below.chain([at.clone()]).collect()
}

fn any_edits() -> impl Strategy<Value = Vec<(Index, &'static str, Value)>> {
    prop::collection::vec((any::<Index>(), select(&WORDS[..]), any_json()), 1..6)
}

fn edited(mut document: Value, edits: Vec<(Index, &str, Value)>) -> Value {
    for (place, name, value) in edits {
        let pointer = place.get(&pointers(&document, String::new())).clone();
        match document.pointer_mut(&pointer) {
            Some(Value::Object(entries)) => drop(entries.insert(name.to_owned(), value)),
            Some(slot) => *slot = value,
            None => {}
        }
    }
    document
}

/// Whether the bytes were taken for a plan.
fn reports(bytes: Vec<u8>) -> bool {
    let Ok(report) = try_report(bytes) else { return false };
    Format::value_variants()
        .iter()
        .all(|it| !it.render(&report, &Category::ALL).unwrap().is_empty())
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_value_anywhere_in_a_plan_panics(edits in any_edits()) {
        reports(edited(plan_full_of("é"), edits).to_string().into_bytes());
    }

    #[test]
    fn no_value_anywhere_in_a_state_panics_and_no_cut_passes_for_one(edits in any_edits(), cut: Index) {
        let _ = states::read(&edited(states::sample(), edits).to_string());
        let whole = states::sample().to_string();
        prop_assert!(states::read(&whole[..cut.index(whole.len())]).is_err());
    }

    #[test]
    fn no_damage_to_the_bytes_panics_and_no_cut_passes_for_a_plan(
        is_utf16: bool,
        cut: Index,
        damage in prop::collection::vec(any::<(Index, u8)>(), 1..4),
    ) {
        let text = plan_full_of("é🗼").to_string();
        let utf16 = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let mut bytes: Vec<u8> = if is_utf16 { utf16 } else { text.into_bytes() };
        prop_assert!(!reports(bytes[..cut.index(bytes.len())].to_vec()));
        for (place, byte) in damage {
            *place.get_mut(&mut bytes) = byte;
        }
        reports(bytes);
    }
}

#[test]
fn nesting_without_end_is_refused() {
    let start = r#"{"format_version":"1.2","planned_values":{},"output_changes":{"o":{"after":"#;
    let nested = |levels: usize| {
        let (opening, closing) = ("[".repeat(levels), "]".repeat(levels));
        format!("{start}{opening}{closing}}}}}}}").into_bytes()
    };
    assert!(reports(nested(127)));
    for levels in [128, 100_000] {
        let error = try_report(nested(levels)).err().unwrap();
        assert!(error.to_string().contains("limit of 127 levels"), "{error}");
    }
}
