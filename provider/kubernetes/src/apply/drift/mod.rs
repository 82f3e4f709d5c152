//! Drift: any difference from what the server stored at our last write or at import, unless it is harmless.
//!
//! What we declared is in each [`AppliedObject`], and the rest of what the server stored in its [`Baseline`].
//! [`compare`] finds the differences from both, less the [`harmless`] ones. [`report`] turns them into the
//! attributes `drift` and `accepted_drift`, and an update puts back what its plan showed: see [`Revert`].

mod baseline;
mod compare;
mod entry;
pub(super) mod harmless;
mod ignore;
mod intruders;
mod pattern;
mod report;
mod revert;

pub use baseline::Baseline;
pub use compare::{Expected, as_declared};
pub use entry::Drift;
pub use ignore::IgnoreDrift;
pub use intruders::{Intruder, find as find_intruders};
pub use report::{refresh, tolerate_or_report};
pub use revert::{ApprovedPlan, Revert};
