//! Random and damaged input for the parsers of this crate. `make fuzz` runs every module of this
//! name for longer.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::Duration;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::value::{json, msgpack};
use crate::{AttributeValue, Attributes, Data, Decimal, Json, split_import_id};

const NUMBER: &str = "[-+]?[0-9_]{0,20}\\.?[0-9]{0,20}\
    ([eE][-+]?([0-9]{1,3}|99[0-9]|100[01]|922337203685477580[0-9]|[0-9]{0,40}))?";

const STORED: &str = r#"{"number": 0.25e1, "names": {"a": ["b\u00e9"]},
    "parts": [{"count": 7, "on": true, "wait": "1h"}]}"#;

#[derive(Clone, Debug, PartialEq, Attributes)]
struct Sample {
    /// A number.
    number: Option<Decimal>,
    /// Strings by key.
    names: BTreeMap<String, Vec<String>>,
    /// Objects.
    parts: Vec<Part>,
}

#[derive(Clone, Debug, PartialEq, Attributes)]
struct Part {
    /// An integer.
    count: u64,
    /// A boolean.
    on: bool,
    /// A duration.
    wait: Option<Duration>,
}

fn over_the_wire(sample: &Sample) -> crate::Result<Sample> {
    let attributes = Sample::attributes();
    Sample::decode(&msgpack::decode(&attributes, &msgpack::encode(&attributes, &sample.encode()))?)
}

#[track_caller]
fn assert_refused_or_stable<T: AttributeValue + Debug + PartialEq>(text: String) {
    if let Ok(value) = T::decode(&Data::String(text)) {
        assert_eq!(T::decode(&value.encode()), Ok(value));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_survives_the_wire(
        digits in prop_oneof![NUMBER, "0\\.[0-9]{150,160}"],
        names in btree_map(".{0,4}", vec(".{0,4}", 0..3), 0..3),
        count: u64,
    ) {
        let parts = vec![Part { count, on: true, wait: None }];
        let sample = Sample { number: digits.parse().ok(), names, parts };
        prop_assert_eq!(over_the_wire(&sample), Ok(sample));
    }

    #[test]
    fn a_damaged_value_is_refused_or_survives_the_wire(
        is_stored: bool,
        edits in vec((any::<Index>(), vec(any::<u8>(), 0..3)), 1..4),
    ) {
        let attributes = Sample::attributes();
        let sent = || msgpack::encode(&attributes, &json::decode(STORED.as_bytes()).unwrap());
        let mut bytes = if is_stored { STORED.into() } else { sent() };
        for (place, insertion) in edits {
            let place = place.index(bytes.len());
            bytes.splice(place..=place, insertion);
        }
        let data = if is_stored { json::decode(&bytes) } else { msgpack::decode(&attributes, &bytes) };
        if let Ok(sample) = data.and_then(|data| Sample::decode(&data)) {
            prop_assert_eq!(over_the_wire(&sample), Ok(sample));
        }
    }

    #[test]
    fn a_duration_is_refused_or_prints_as_it_parses(
        text in "[-+]?(PT)?([0-9]{1,12}([.,:][0-9]{0,10})? ?(h|m|s|ms|µs|ns|d|H|min|),? ?){1,3}( ago)?",
    ) {
        assert_refused_or_stable::<Duration>(text);
    }

    #[test]
    fn a_document_is_refused_or_prints_as_it_parses(number in NUMBER, text in ".{0,4}") {
        assert_refused_or_stable::<Json>(format!(r#"{{"{text}": [{number}]}}"#));
    }

    #[test]
    fn an_import_id_is_refused_or_splits_into_clean_parts(id in "[ab./ \r\n\0é\u{feff}]{0,6}") {
        if let Ok(parts) = split_import_id::<2>(&id, "A/B") {
            prop_assert_eq!(&parts.join("/"), &id);
            prop_assert_eq!(id.find(['\r', '\n', '\0', '\u{feff}']), None);
            prop_assert!(parts.iter().all(|part| !["", ".", ".."].contains(&part.trim())));
        }
    }
}
