use std::collections::BTreeMap;
use std::time::Duration;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rmpv::Value;

use super::{json, msgpack};
use crate::{AttributeValue, Attributes, Data, Decimal, Json};

#[derive(Clone, Debug, PartialEq, Attributes)]
struct Sample {
    /// A number.
    number: Option<Decimal>,
    /// Strings by key.
    names: BTreeMap<String, Vec<String>>,
}

fn sent(number: Value) -> crate::Result<Data> {
    let mut bytes = Vec::new();
    rmpv::encode::write_value(&mut bytes, &Value::Map(vec![("number".into(), number)])).unwrap();
    msgpack::decode(&Sample::attributes(), &bytes).map(|object| object.get("number").clone())
}

fn number(text: &str) -> Data {
    Data::Number(text.parse().unwrap())
}

#[test]
fn a_number_is_exact_however_it_arrives() {
    let third = format!("0.{}", "3".repeat(155));
    assert_eq!(sent(2.into()), Ok(number("2.0")));
    assert_eq!(sent(u64::MAX.into()), Ok(number("18446744073709551615")));
    assert_eq!(sent(0.5.into()), Ok(number("0.5")));
    assert_eq!(sent("0.1".into()), Ok(number("0.1")));
    assert_eq!(sent(third.as_str().into()).unwrap().to_string(), third);
    assert_eq!(json::decode(third.as_bytes()).unwrap().to_string(), third);
}

#[test]
fn both_extensions_are_unknown() {
    assert_eq!(
        [sent(Value::Ext(0, vec![0])), sent(Value::Ext(12, vec![0x80]))],
        [Ok(Data::Unknown), Ok(Data::Unknown)]
    );
}

#[test]
fn absurd_numbers_and_nesting_are_refused() {
    assert!(sent(f64::INFINITY.into()).is_err() && sent("1e999999999".into()).is_err());
    assert!(json::decode(format!("{}{}", "[".repeat(100), "]".repeat(100)).as_bytes()).is_err());
    assert!(msgpack::decode(&Sample::attributes(), &[0x91; 100_000]).is_err());
}

#[test]
fn durations_read_as_terraform_users_write_them() {
    let read = |text: &str| {
        Duration::decode(&Data::String(text.to_owned())).ok().map(|duration| duration.as_secs())
    };
    assert_eq!(
        [read("90s"), read("1h30m"), read("1.5h"), read("20m")],
        [90, 5400, 5400, 1200].map(Some)
    );
    assert_eq!([read("10"), read("-5m"), read("1d"), read(""), read("999999999h")], [None; 5]);
}

#[test]
fn json_is_compared_by_meaning() {
    let read = |text: &str| Json::decode(&Data::String(text.to_owned())).unwrap();
    assert_eq!(read(r#"{"a": [1, 3.0], "b": null}"#), read(r#"{"b":null,"a":[1.0,3]}"#));
    assert_ne!(read("[1, 2]"), read("[2, 1]"));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_survives_the_wire(digits in "-?[0-9]{1,40}(\\.[0-9]{1,160})?", names in btree_map(".{0,4}", vec(".{0,4}", 0..3), 0..3)) {
        let (sample, attributes) = (Sample { number: digits.parse().ok(), names }, Sample::attributes());
        let data = msgpack::decode(&attributes, &msgpack::encode(&attributes, &sample.encode())).unwrap();
        prop_assert_eq!(Sample::decode(&data), Ok(sample));
    }

    #[test]
    fn a_damaged_value_is_an_error_or_a_value_and_never_a_panic(damage: Vec<(prop::sample::Index, u8)>) {
        let sample = Sample { number: "0.25".parse().ok(), names: [("a".to_owned(), vec!["b".to_owned()])].into() };
        let stored = br#"{"number": 0.25e1, "names": {"a": ["b"]}}"#.to_vec();
        for mut bytes in [msgpack::encode(&Sample::attributes(), &sample.encode()), stored] {
            damage.iter().take(3).for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
            for data in [msgpack::decode(&Sample::attributes(), &bytes), json::decode(&bytes)].into_iter().flatten() {
                prop_assert!(Sample::decode(&data).map_or(true, |sample| sample.encode().is_known()));
            }
        }
    }
}
