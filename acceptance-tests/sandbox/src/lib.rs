//! A real Kubernetes control plane on loopback, with stand-ins for what needs hardware.
//!
//! etcd, the API server, the controller manager and the scheduler are the real programs. The
//! kubelet, and the controllers and webhooks of Volcano, KAI, Kueue and LeaderWorkerSet, are stand-ins in this
//! process: no container runs and no queue is enforced. Given a folder of the real schedulers, a sandbox runs
//! those in place of their stand-ins.
//!
//! The interface is synchronous and made for tests, so it panics on a surprise.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod api;
mod connection;
mod control_plane;
mod crds;
mod fleet;
mod history;
mod leader_worker_set;
mod node;
mod object;
mod paths;
mod proxy;
mod quantity;
mod random_faults;
mod real;
mod runtime;
mod sandbox;
mod schedulers;
mod stand_ins;
mod still;
mod testing;
mod tls;

pub use api::{Api, Reply};
pub use connection::{Connection, User};
pub use gpufleet_random_faults::{FaultKind, InjectedFault, RandomFaults};
pub use history::{History, is_serving};
pub use leader_worker_set::{GROUP_LABEL, LEADER_WORKER_SETS, SET_LABEL};
pub use node::Node;
pub use paths::{repository_root, tool, upstream};
pub use proxy::{Answer, Proxy, Request};
pub use real::has_real_schedulers;
pub use sandbox::Sandbox;
pub use schedulers::{
    CLUSTER_QUEUES, COHORTS, KAI_QUEUES, RESOURCE_FLAVORS, Scheduler, VOLCANO_CONFIG,
    VOLCANO_CONFIG_KEY, VOLCANO_QUEUES, local_queues,
};
pub use stand_ins::HANDS_OFF;
pub use stand_ins::kubelet::{LOADED, image};
pub use still::StillCluster;
pub use testing::{eventually, unique};
pub use tls::Identity;
