use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::testing::{q, seeded};

#[test]
fn spellings_of_one_amount_are_equal_and_print_alike() {
    for (canonical, spellings) in [
        ("1", &["1000m", "+1", "1.", "1e0", "0.001k", "1000000u"][..]),
        ("0.5", &["500m", ".5", "5E-1"]),
        ("1536Mi", &["1.5Gi", "1610612736"]),
        ("1024", &["1Ki"]),
        ("10G", &["1e10", "10000M"]),
        ("1E", &["1e18"]),
        ("0", &["-0", "0Gi"]),
    ] {
        for spelling in spellings {
            assert_eq!(q(spelling), q(canonical));
            assert_eq!(q(spelling).to_string(), canonical);
        }
    }
}

#[test]
fn what_is_finer_than_a_thousandth_rounds_up() {
    assert_eq!(q(&format!("0.{}", "3".repeat(155))), q("334m"));
    assert_eq!(q("1n"), q("1m"));
    assert_eq!(q("1.1Gi"), q("1181116006400m"));
}

#[test]
fn errors_say_what_to_write() {
    for (text, advice) in [
        ("10GB", r#"Write "10Gi" or "10G"."#),
        ("10 Gi", r#"Write "10Gi"."#),
        ("10gi", r#"Write "10Gi"."#),
        ("10GiB", r#"Write "10Gi"."#),
        ("1,5", r#"Write "1.5"."#),
        ("1,5 GB", r#"Write "1.5Gi" or "1.5G"."#),
        ("0,500", r#"Write "0.500"."#),
        ("1,500Mi", r#"Write "1500Mi" or "1.500Mi"."#),
        ("1,500,000", r#"Write "1500000"."#),
        ("1\u{202f}500", r#"Write "1500"."#),
        ("\u{feff}16Gi\r\n", r#"Write "16Gi"."#),
        ("512mb", r#"Write "512Mi" or "512M"."#),
        ("4K", r#"Write "4Ki" or "4k"."#),
        ("", "such as"),
        ("Gi", "such as"),
        ("1.2.3", "such as"),
        ("-1", "is negative"),
        ("8Ei", "out of range"),
        ("1e999999999", "out of range"),
        ("1e-999999999", "out of range"),
        (&"9".repeat(100_000), "too long"),
    ] {
        let error = text.parse::<Quantity>().unwrap_err();
        assert!(error.contains(advice) && error.len() < 200, "{error}");
    }
}

#[test]
fn a_size_of_a_few_bytes_lacks_its_unit() {
    for text in ["512m", "64", "1.5"] {
        assert!(check_size(text).unwrap_err().contains("Give a unit"), "{text}");
    }
    assert_eq!(["0", "1Mi", "512M"].map(check_size), [Ok(()), Ok(()), Ok(())]);
}

#[test]
fn arithmetic_is_exact_and_saturates() {
    assert_eq!(q("0.1") + q("0.2"), q("0.3"));
    assert_eq!(q("1") - q("2"), Quantity::ZERO);
    assert_eq!(Quantity::MAX * u64::MAX + Quantity::MAX, Quantity::MAX);
    assert_eq!((q("0.3").holds(q("0.1")), q("1").holds(q("0"))), (3, u64::MAX));
    assert_eq!((q("1.5Gi").to_mib(), q("1.5Gi").to_gib()), (Some(1536), None));
}

#[test]
fn json_may_hold_a_string_or_a_number() {
    let read: Vec<Quantity> = serde_json::from_value(json!(["2Gi", 4, 0.1])).unwrap();
    assert_eq!(json!(read), json!(["2Gi", "4", "0.1"]));
    assert_eq!(json!(q("16Gi").to_number(q("1M"))), json!(17179.869184));
    assert_eq!(Quantity::from_number(&(-1).into(), Quantity::ONE), None);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_printed_parses_back(milli: u64, shift in 0..60_u32) {
        for amount in [Quantity::from_milli(milli), Quantity::whole(milli >> shift << shift)] {
            prop_assert_eq!(q(&amount.to_string()), amount);
        }
    }

    #[test]
    fn bytes_survive_being_megabytes_in_json(bytes in 0..10_u64.pow(15)) {
        let sent = Quantity::whole(bytes).to_number(q("1M")).to_string();
        let read = Quantity::from_number(&sent.parse().unwrap(), q("1M"));
        prop_assert_eq!(read, Some(Quantity::whole(bytes)));
    }
}
