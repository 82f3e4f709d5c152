//! Quantities, GPU requests, quota translation and fit checks, with no I/O and no Terraform.
//!
//! Every error is a finished sentence for the user: what is wrong, the numbers, and what to do.

#![warn(missing_docs)]

pub mod fit;
pub mod gpu;
pub mod inventory;
mod json;
pub mod names;
mod problem;
pub mod quantity;
pub mod quota;
pub mod scheduler;
pub mod secrets;
mod subject;
mod toleration;
pub mod usage;
pub mod version;

pub use problem::{Attribute, Problem, Step};
pub use quantity::{Amounts, Quantity};
pub use scheduler::Scheduler;
pub use subject::Subject;
pub use toleration::{Operator as TolerationOperator, Toleration};

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod testing;
