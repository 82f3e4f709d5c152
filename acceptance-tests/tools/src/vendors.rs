//! The fakes of the vendors' control planes that run beside the sandbox.

use gpufleet_fakes::Server;
use gpufleet_fakes::domino::{Behaviour, FakeDomino};
use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_fakes::nvcf::FakeNvcf;
use gpufleet_fakes::runai::{FakeRunai, Generation};

pub struct Vendors {
    domino: FakeDomino,
    lepton: FakeLepton,
    nvcf: FakeNvcf,
    runai: FakeRunai,
}

impl Vendors {
    pub fn start() -> Self {
        let nvcf = FakeNvcf::hosted().with_cluster("dgx");
        nvcf.account().agents_connect = true;
        Self {
            domino: FakeDomino::start(Behaviour::PLAIN),
            lepton: FakeLepton::start(Family::Endpoints, Quirks::default()),
            nvcf,
            runai: FakeRunai::start(Generation::V3_0),
        }
    }

    /// Each by its vendor's name.
    pub fn servers(&self) -> [(&'static str, &Server); 4] {
        [
            ("domino", &self.domino),
            ("lepton", &self.lepton),
            ("nvcf", &self.nvcf),
            ("runai", &self.runai),
        ]
    }

    /// The variables that point the provider at them.
    pub fn environment(&self) -> Vec<(&'static str, &str)> {
        [
            &self.nvcf.environment()[..],
            &self.runai.environment(),
            &self.domino.environment(),
            &self.lepton.environment(),
        ]
        .concat()
    }
}
