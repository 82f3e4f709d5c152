//! `gpufleet_cluster`: the record that enrols a cluster, and the gate that waits for it to be fit.

mod enrolment;

pub use enrolment::verify_enrolment;
