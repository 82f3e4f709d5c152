//! Random text for the reader of Run:ai's durations.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::duration;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_duration_is_refused_or_adds_to_what_precedes_it(
        text in "([0-9.]{0,22}(w|d|h|m|s|ms|µs|ns|é|)){1,3}",
    ) {
        if let Some(read) = duration::parse(&text) {
            let longer = read.checked_add(Duration::from_hours(24));
            prop_assert_eq!(duration::parse(&format!("1d{text}")), longer);
        }
    }
}
