//! The checks of a plan: whether what it describes will run.
//!
//! Each is a pure function that returns its findings. Call one only when its inputs are known. A function is
//! judged by its pod: see [`Workload::of_pod`].
//!
//! | For a | Check | Against |
//! |---|---|---|
//! | function | [`Workload::in_quota`] | its quota, and the quota's [`Load`] |
//! | function | [`Workload::in_ancestors`] | the quotas above its own |
//! | function | [`Workload::in_budget`] | what other work leaves of any quota that binds it |
//! | function | [`Workload::in_company`] | the plan's other functions, on the nodes |
//! | function | [`Workload::surge_on_nodes`], [`Workload::surge_in`] | its own running pods, in a rollout |
//! | function | [`Workload::forecast`] | what it can borrow or take back, and what others have reserved |
//! | function | [`Workload::on_shared_cards`] | the system that divides its cards |
//! | function | [`Workload::in_pools`] | the pool that Kueue will choose |
//! | function | [`Workload::on_nodes`] | the nodes, and their [`UseByNode`] |
//! | function | [`Workload::as_gang`] | whether the scheduler starts a replica of several pods whole |
//! | function | [`Autoscalers::prospect`] | the nodes that may come, which [`GrowingGroup`] gives the other checks |
//! | function | [`Workload::in_node_group`], [`Workload::in_project`] | what they permit |
//! | function | [`Workload::under_volcano`], [`Workload::under_kueue`] | the scheduler's configuration |
//! | quota | [`NamedQuota::in_ancestors`], [`NamedQuota::over_children`] | its family |
//! | quota | [`NamedQuota::on_nodes`], [`NamedQuota::over_use`] | the hardware, and what runs |
//! | quota | [`NamedQuota::under_volcano`], [`NamedQuota::under_kueue`] | the scheduler's configuration |
//! | quota | [`NamedQuota::beside_nvcf`] | what NVCF's agent needs |
//! | either | [`missing_scheduler`] | what is installed |

mod access;
mod budget;
mod cards;
mod claims;
mod company;
mod configuration;
mod family;
mod forecast;
mod gang;
mod growth;
mod hardware;
mod load;
mod offer;
mod placement;
mod pods;
mod pools;
mod quota;
mod references;
mod replica;
mod selection;
mod sharing;
mod siblings;
mod source;
mod surge;
mod tally;
mod template;
#[cfg(test)]
mod tests;
mod volcano;
mod workload;

pub use access::{GroupRules, HostAccess};
pub use budget::{Budget, Growth};
pub use cards::footprint_with_shares;
pub(crate) use cards::portion_of_card;
pub use claims::{Access, Claim};
pub use company::{Company, Occupancy};
pub use configuration::{KueueConfiguration, missing_scheduler};
pub use family::LOWERING_A_FAMILY;
pub use forecast::{Arrivals, Forecast, Membership, Neighbour, Queue, QueueTree, Scene};
pub use gang::{Gang, GangSupport, LeaderWorkerSetConfiguration};
pub use growth::{Autoscaled, Autoscalers, GrowingGroup, Prospect};
pub use load::Load;
pub use pods::{UseByNode, footprint, occupy, pod_requests};
pub use pools::Place;
pub use references::{Reference, Referent};
pub use selection::selects_node;
pub use siblings::Siblings;
pub use source::Source;
pub use surge::{Room, Running};
pub use volcano::VolcanoConfiguration;
pub use workload::Workload;

use crate::{Problem, Quantity, gpu::NVIDIA, quota::Quota};

/// What a check found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// Where it belongs, and what to tell the user.
    pub problem: Problem,
    /// Whether it may only ever be a warning, because it rests on what can change by itself or
    /// within the same apply: other pods, node health, or siblings that are planned in any order.
    pub advisory: bool,
}

impl Problem {
    fn certain(self) -> Finding {
        Finding { problem: self, advisory: false }
    }

    fn advisory(self) -> Finding {
        Finding { problem: self, advisory: true }
    }
}

/// A quota, planned or live, with its name.
#[derive(Clone, Copy, Debug)]
pub struct NamedQuota<'a> {
    /// Its name.
    pub name: &'a str,
    /// Its settings.
    pub quota: &'a Quota,
}

/// An amount in a sentence: `4 GPUs`, `1 CPU`, `8Gi of memory`.
fn amount_of(amount: Quantity, resource: &str) -> String {
    let plural = if amount == Quantity::ONE { "" } else { "s" };
    match resource {
        NVIDIA => format!("{amount} GPU{plural}"),
        "cpu" => format!("{amount} CPU{plural}"),
        "pods" => format!("{amount} pod{plural}"),
        _ => format!("{amount} of {resource}"),
    }
}

fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of some names.
pub fn listed<T: ToString>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(5).map(|name| name.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
