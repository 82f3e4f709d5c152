//! What a plan knows: the cluster as it is, and what this plan has planned so far.
//!
//! Resources learn of each other only here. Each says what it will be in [`Planned`], and asks a [`View`].

pub mod backend;
mod budgets;
pub mod flavors;
mod growth;
pub mod node_group;
pub mod options;
mod placement;
mod planned;
pub mod project;
pub mod queues;
pub mod quota;
pub mod references;
pub mod removals;
pub mod scheduler;
pub mod settings;
pub mod survey;
pub mod topology;
pub mod usage;

use std::sync::Arc;
use std::time::Duration;

use gpufleet_plugin::Context;
use gpufleet_rules::inventory::Node;
pub use placement::Placement;
pub use planned::Planned;
use serde_json::Value;
use tokio::sync::Mutex;
use tokio::time::Instant;
use usage::Pod;

use crate::client::{Api, ApiError, Key, Kind, Selection};

/// An apply may reuse a list of all nodes or pods for this many times as long as it took to read. So a small
/// cluster is always seen afresh, and a large stack does not spend its apply listing a large one.
const REUSE: u32 = 10;

/// A read that took longer than this was held up by something other than its size.
const LONGEST_READ: Duration = Duration::from_secs(3);

/// The cluster as a plan or an apply sees it. Nothing is read until it is asked for, and `None` means that a thing
/// cannot be told: there is no answer, or no right to ask.
#[derive(Clone, Copy)]
pub struct View<'a> {
    /// `None` if the cluster is unknown or does not answer, which leaves what this plan says.
    pub api: Option<Api<'a>>,
    pub planned: Planned<'a>,
    is_fresh: bool,
}

/// A list, and until when it may be reused.
type Recent<T> = Arc<Mutex<Option<(Instant, Arc<Vec<T>>)>>>;

impl<'a> View<'a> {
    /// For a plan: each thing is read once a run, and what has been planned stands in for what is there.
    pub fn planned(api: Option<Api<'a>>, cx: &'a Context) -> Self {
        Self { api, planned: Planned::of(cx), is_fresh: false }
    }

    /// For an apply: the cluster as it is now, whatever was planned.
    pub fn fresh(api: Api<'a>) -> Self {
        Self { api: Some(api), planned: Planned::nothing(api.cx), is_fresh: true }
    }

    /// Only what this plan says, unless the cluster `may_be_asked`.
    pub fn offline_unless(self, may_be_asked: bool) -> Self {
        Self { api: self.api.filter(|_| may_be_asked), ..self }
    }

    /// An object, or `Some(None)` if it does not exist.
    pub async fn object(self, key: &Key) -> Option<Option<Arc<Value>>> {
        let api = self.api?;
        let read = async {
            let object = if self.is_fresh { api.get(key).await } else { api.lookup(key).await };
            object.ok().map(|object| object.map(Arc::new))
        };
        self.read(&key.path(), read).await
    }

    pub async fn nodes(self) -> Option<Arc<Vec<Node>>> {
        let api = self.api?;
        if self.is_fresh { recent(api, api.nodes_now()).await } else { api.nodes().await.ok() }
    }

    /// All pods that have not ended. This is the one large list: ask only when it is needed.
    pub async fn pods(self) -> Option<Arc<Vec<Pod>>> {
        let api = self.api?;
        let all = async { api.pods(Selection::all(Kind::POD)).await.map(Arc::new) };
        if self.is_fresh { recent(api, all).await } else { api.all_pods().await.ok() }
    }

    async fn list(self, selection: Selection) -> Option<Arc<Vec<Value>>> {
        let api = self.api?;
        self.read(&format!("{selection:?}"), async {
            api.list(&selection).await.ok().map(Arc::new)
        })
        .await
    }

    async fn read<T: Clone + Send + Sync + 'static>(
        self,
        key: &str,
        fetch: impl Future<Output = Option<T>>,
    ) -> Option<T> {
        let fetch = Box::pin(fetch);
        if self.is_fresh { fetch.await } else { self.api?.once(key, fetch).await }
    }
}

async fn recent<T: Send + Sync + 'static>(
    api: Api<'_>,
    list: impl Future<Output = Result<Arc<Vec<T>>, ApiError>>,
) -> Option<Arc<Vec<T>>> {
    let slot = api.once("recent", async { Recent::<T>::default() }).await;
    let mut slot = slot.lock().await;
    if let Some((_, items)) = slot.as_ref().filter(|(until, _)| Instant::now() < *until) {
        return Some(Arc::clone(items));
    }
    let started = Instant::now();
    let items = Box::pin(list).await.ok()?;
    *slot =
        Some((Instant::now() + started.elapsed().min(LONGEST_READ) * REUSE, Arc::clone(&items)));
    Some(items)
}
