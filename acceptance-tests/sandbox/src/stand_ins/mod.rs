//! What the stand-ins have in common: watches, a reconcile loop and a webhook server.

pub(crate) mod admission;
pub(crate) mod kubelet;
mod mirror;

use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use tokio::sync::watch;

use self::admission::Admission;
use self::mirror::Mirror;
pub(crate) use self::mirror::Snapshot;
use crate::Api;
use crate::object::Object;
use crate::runtime::Task;
use crate::tls::Authority;

/// The stand-in controllers leave an object with this annotation alone, so a test can set its status.
pub const HANDS_OFF: &str = "sandbox.test/hands-off";

/// A controller is a pure function from what exists to the writes that are still due.
pub(crate) type Reconcile = fn(&Snapshot) -> Vec<Write>;

pub(crate) struct StandIns {
    pub(crate) api: Api,
    pub(crate) admission: Admission,
    mirror: Mirror,
    controllers: Mutex<Vec<Task>>,
}

impl StandIns {
    pub(crate) fn start(api: &Api, authority: &Authority) -> Result<Self> {
        Ok(Self {
            api: api.clone(),
            admission: Admission::start(api, authority)?,
            mirror: Mirror::new(api),
            controllers: Mutex::default(),
        })
    }

    /// Runs `reconcile` whenever one of the collections changes.
    pub(crate) fn add_controller(&self, collections: &[&'static str], reconcile: Reconcile) {
        let (snapshot, changes) = self.mirror.follow(collections);
        let controller = Task::spawn(run(self.api.clone(), snapshot, changes, reconcile));
        self.controllers.lock().unwrap().push(controller);
    }
}

async fn run(
    api: Api,
    snapshot: impl Fn() -> Option<Snapshot>,
    mut changes: watch::Receiver<()>,
    reconcile: Reconcile,
) {
    while changes.changed().await.is_ok() {
        let start = Instant::now();
        let writes = snapshot().map(|snapshot| reconcile(&snapshot)).unwrap_or_default();
        // Resting in proportion to the work bounds the share of a core that a large cluster takes.
        let rest = Duration::from_millis(20).max(start.elapsed() * 10);
        let settled: Vec<bool> =
            stream::iter(writes).map(|write| write.send(&api)).buffer_unordered(16).collect().await;
        tokio::time::sleep(rest).await;
        if settled.contains(&false) {
            tokio::time::sleep(Duration::from_millis(500)).await;
            changes.mark_changed();
        }
    }
}

/// A change to one object, which holds only if the object is still as it was seen.
pub(crate) struct Write {
    method: &'static str,
    path: String,
    body: Value,
}

impl Write {
    /// Replaces the status, if that changes it.
    pub(crate) fn status(
        collection: &str,
        object: &Value,
        manager: &str,
        status: Value,
    ) -> Option<Self> {
        if object["status"] == status {
            return None;
        }
        let mut body = object.clone();
        body["status"] = status;
        Self::new("PUT", collection, object, &format!("/status?fieldManager={manager}"), body)
    }

    pub(crate) fn create(collection: &str, object: Value) -> Option<Self> {
        let (group, plural) = collection.rsplit_once('/')?;
        let path = format!("{group}/namespaces/{}/{plural}", object.namespace());
        Some(Self { method: "POST", path, body: object })
    }

    pub(crate) fn replace(collection: &str, object: &Value, mut new: Value) -> Option<Self> {
        new["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        Self::new("PUT", collection, object, "", new)
    }

    pub(crate) fn patch(
        collection: &str,
        object: &Value,
        manager: &str,
        mut patch: Value,
    ) -> Option<Self> {
        patch["metadata"]["resourceVersion"] = object["metadata"]["resourceVersion"].clone();
        Self::new("PATCH", collection, object, &format!("?fieldManager={manager}"), patch)
    }

    pub(crate) fn delete_now(collection: &str, object: &Value) -> Option<Self> {
        let options = json!({ "gracePeriodSeconds": 0, "preconditions": { "uid": object["metadata"]["uid"] } });
        Self::new("DELETE", collection, object, "", options)
    }

    fn new(
        method: &'static str,
        collection: &str,
        object: &Value,
        suffix: &str,
        body: Value,
    ) -> Option<Self> {
        let (group, plural) = collection.rsplit_once('/')?;
        let path = match object.namespace() {
            "" => format!("{collection}/{}{suffix}", object.name()),
            namespace => {
                format!("{group}/namespaces/{namespace}/{plural}/{}{suffix}", object.name())
            }
        };
        object.annotation(HANDS_OFF).is_none().then_some(Self { method, path, body })
    }

    /// Whether it needs no retry. After a conflict or a deletion the watch brings the news.
    async fn send(self, api: &Api) -> bool {
        let reply = api.send(self.method, &self.path, self.body).await;
        reply.is_ok_and(|reply| reply.is_success() || matches!(reply.status, 404 | 409))
    }
}
