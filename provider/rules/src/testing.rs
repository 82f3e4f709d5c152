use proptest::test_runner::{Config, RngSeed};

use crate::Quantity;

pub fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
