use std::net::IpAddr;
use std::time::Duration;

use rmpv::Value;

use super::{json, msgpack};
use crate::{AttributeValue, Attributes, Data, Decimal, Json, Parsed};

#[derive(Clone, Debug, PartialEq, Attributes)]
struct Sample {
    /// A number.
    number: Option<Decimal>,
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
    assert!(sent("1e999".into()).is_ok() && sent("1e1000".into()).is_err());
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
    assert_eq!([read("1,500s"), read("1h, 30m")], [None, Some(5400)]);
}

#[test]
fn json_is_compared_by_meaning() {
    let read = |text: &str| Json::decode(&Data::String(text.to_owned())).unwrap();
    assert_eq!(read(r#"{"a": [1, 3.0], "b": null}"#), read(r#"{"b":null,"a":[1.0,3]}"#));
    assert_ne!(read("[1, 2]"), read("[2, 1]"));
    assert_ne!(read("9007199254740992"), read("9007199254740993"));
    assert_ne!(read("0.1"), read("0.10000000000001"));

    let long = read("90100051418532040000");
    assert_eq!(Json::decode(&long.encode()), Ok(long), "or it would differ in every plan");
}

#[test]
fn a_document_may_have_a_byte_order_mark_and_a_limited_depth() {
    let read = |text: String| Json::decode(&Data::String(text));
    assert_eq!(read("\u{feff}[]\r\n".to_owned()), read("[]".to_owned()));
    let nested = |levels| read("[".repeat(levels) + &"]".repeat(levels));
    assert!(nested(127).is_ok());
    assert!(nested(128).unwrap_err().to_string().contains("recursion limit"));
}

#[test]
fn a_blank_names_the_attribute_that_has_no_zero_value() {
    #[derive(Clone, Debug, Attributes)]
    struct Listener {
        /// Required.
        address: Parsed<IpAddr>,
    }
    let problem = Listener::blank().unwrap_err().to_string();
    assert!(problem.contains("Listener::blank()") && problem.contains("address"), "{problem}");
}
