//! The fakes of the vendors' control planes that run beside the sandbox.

use gpufleet_fakes::runai::{FakeRunai, Generation};

pub struct Vendors {
    runai: FakeRunai,
}

impl Vendors {
    pub fn start() -> Self {
        Self { runai: FakeRunai::start(Generation::V3_0) }
    }

    /// The variables that point the provider at them.
    pub fn environment(&self) -> Vec<(&'static str, &str)> {
        self.runai.environment().into()
    }
}
