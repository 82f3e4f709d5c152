use proptest::test_runner::{Config, RngSeed};

use crate::Quantity;

pub fn q(text: &str) -> Quantity {
    text.parse().unwrap()
}

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn amounts(entries: &[(&str, &str)]) -> crate::Amounts {
    entries.iter().map(|(name, amount)| (name.to_string(), q(amount))).collect()
}

/// The attributes that the problems are at.
pub fn places(problems: &[crate::Problem]) -> Vec<String> {
    problems.iter().map(|problem| problem.attribute.to_string()).collect()
}
