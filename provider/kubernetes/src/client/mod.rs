//! The connection to a cluster, and the Kubernetes API, as much of it as the resources need.

mod cache;
pub mod connection;
mod discovery;
mod error;
mod identity;
mod json;
mod kind;
mod list;
mod namespaced;
mod objects;
mod request;
mod retry;
mod retry_for;
mod snapshot;
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

pub use error::ApiError;
use gpufleet_plugin::{Context, Result};
pub use json::Json;
pub use kind::{Key, Kind, escape};
pub use list::Selection;
pub use request::Request;
pub use retry_for::{BRIEF, INSTALLATION, retry_for};

use crate::client::connection::{Access, Connection, SYSTEM_NAMESPACE};

/// The label on everything that we make, and its value.
pub const MANAGED_BY: (&str, &str) = ("app.kubernetes.io/managed-by", "gpufleet");

/// A cluster, and what this run has learnt of it.
pub struct Kubernetes {
    connection: Arc<Connection>,

    accepted_uid: Option<String>,
    system_namespace: String,
    /// Whether anything has answered at its address in this run.
    has_answered: AtomicBool,
    cache: cache::Cache,
    snapshot: snapshot::Snapshot,
    watches: watch::Watches,
}

impl Kubernetes {
    /// Without `access`, the `KUBE_*` variables say where the cluster is.
    pub(crate) async fn new(access: Option<Access>) -> Result<Self> {
        let unset =
            || Access { system_namespace: SYSTEM_NAMESPACE.to_owned(), ..Access::default() };
        let access = access.unwrap_or_else(unset);
        Ok(Self {
            connection: Arc::new(Connection::new(&access).await?),

            accepted_uid: access.accept_cluster_uid,
            system_namespace: access.system_namespace,
            has_answered: AtomicBool::new(false),
            cache: cache::Cache::default(),
            snapshot: snapshot::Snapshot::default(),
            watches: watch::Watches::default(),
        })
    }

    /// The API, for the length of one call.
    pub(crate) fn api<'a>(&'a self, cx: &'a Context) -> Api<'a> {
        Api { cluster: self, cx }
    }
}

/// A cluster's API within one call, whose deadline and stop it obeys.
#[derive(Clone, Copy)]
pub struct Api<'a> {
    cluster: &'a Kubernetes,
    pub cx: &'a Context,
}

impl<'a> Api<'a> {
    pub fn cluster(self) -> &'a Kubernetes {
        self.cluster
    }

    /// The namespace in which kubectl would work with these credentials.
    pub fn own_namespace(self) -> &'a str {
        self.cluster.connection.namespace()
    }

    /// Where the records of the cluster and of its node groups live.
    pub fn system_namespace(self) -> &'a str {
        &self.cluster.system_namespace
    }
}
