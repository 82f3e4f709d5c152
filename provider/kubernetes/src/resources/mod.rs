//! The five resources that live in a cluster, with their data sources.

mod admission;
pub mod adoption;
pub mod cluster;
#[cfg(test)]
mod fleets;
pub mod function;
pub mod node_group;
pub mod project;
pub mod quota;
#[cfg(test)]
mod tests;
