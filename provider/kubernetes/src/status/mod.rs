//! Who holds a cluster's GPUs and who waits, for the `status` subcommand and the data source `gpufleet_usage`.
//!
//! [`snapshot`] lists each kind once, through a [`reader`] that notes what the user may not see. The figures are
//! the rules' own. [`why`] explains one [`subject`]. Nothing here writes to the cluster.

mod data_source;
mod functions;
mod queues;
mod reader;
mod snapshot;
mod subject;
mod why;

use std::collections::BTreeSet;

pub use data_source::UsageData;
use gpufleet_plugin::Result;
use gpufleet_rules::usage::Report;
pub use why::{Explanation, explain};

use crate::view::options::ConnectionOptions;

/// The figures of a cluster. With no `projects` they are of all that the user may read.
pub async fn read_status(
    options: &ConnectionOptions,
    projects: BTreeSet<String>,
) -> Result<Report> {
    let (cx, cluster) = &options.connect().await?;
    Ok(Report::of(&Box::pin(snapshot::read(projects, cluster.api(cx))).await?))
}
