//! `gpufleet_node_group`: a set of nodes, who may use them, and what runs on them inherits.

mod terms;

pub use terms::{GROUP_KEY, Terms, shared_name};
