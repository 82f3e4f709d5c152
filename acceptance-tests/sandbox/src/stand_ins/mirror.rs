//! Copies of collections, kept current by watches.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::{AsyncBufReadExt, TryStreamExt};
use serde_json::Value;
use tokio::sync::watch;

use crate::Api;
use crate::object::Object;
use crate::runtime::Task;

/// By namespace and name.
type Objects = BTreeMap<(String, String), Arc<Value>>;

/// Some collections at one moment.
pub(crate) struct Snapshot(HashMap<&'static str, Arc<Objects>>);

impl Snapshot {
    pub(crate) fn all(&self, collection: &str) -> impl Iterator<Item = &Value> + use<'_> {
        self.0[collection].values().map(Arc::as_ref)
    }

    pub(crate) fn find(&self, collection: &str, namespace: &str, name: &str) -> Option<&Value> {
        self.0[collection].get(&(namespace.to_owned(), name.to_owned())).map(Arc::as_ref)
    }
}

#[derive(Default)]
struct Collection {
    /// `None` until the first list.
    objects: Option<Arc<Objects>>,
    followers: Vec<watch::Sender<()>>,
}

impl Collection {
    fn change(&mut self, change: impl FnOnce(&mut Objects)) {
        change(Arc::make_mut(self.objects.get_or_insert_default()));
        self.followers.iter().for_each(|follower| follower.send_replace(()));
    }
}

type Shared = Arc<Mutex<Collection>>;

pub(super) struct Mirror {
    api: Api,
    watches: Mutex<HashMap<&'static str, (Shared, Task)>>,
}

impl Mirror {
    pub(super) fn new(api: &Api) -> Self {
        Self { api: api.clone(), watches: Mutex::default() }
    }

    /// A way to take snapshots once all the collections are listed, and a signal of their changes.
    pub(super) fn follow(
        &self,
        paths: &[&'static str],
    ) -> (impl Fn() -> Option<Snapshot> + use<>, watch::Receiver<()>) {
        let (follower, mut changes) = watch::channel(());
        changes.mark_changed();
        let collections: Vec<_> = paths.iter().map(|path| (*path, self.collection(path))).collect();
        for (_, collection) in &collections {
            collection.lock().unwrap().followers.push(follower.clone());
        }
        let snapshot = move || {
            let copies = collections
                .iter()
                .map(|(path, it)| Some((*path, it.lock().unwrap().objects.clone()?)));
            copies.collect::<Option<_>>().map(Snapshot)
        };
        (snapshot, changes)
    }

    fn collection(&self, path: &'static str) -> Shared {
        let mut watches = self.watches.lock().unwrap();
        let (collection, _) = watches.entry(path).or_insert_with(|| {
            let collection = Shared::default();
            (collection.clone(), Task::spawn(keep_current(self.api.clone(), path, collection)))
        });
        collection.clone()
    }
}

async fn keep_current(api: Api, path: &str, collection: Shared) {
    loop {
        // Watches end now and then, and a test may remove the CRD.
        let _ = list_and_watch(&api, path, &collection).await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

async fn list_and_watch(api: &Api, path: &str, collection: &Shared) -> Result<()> {
    // Any version will do, and the server's cache may not reach a newer one until the kind changes.
    let list =
        api.send("GET", &format!("{path}?resourceVersion=0"), Value::Null).await?.success()?;
    let listed =
        list.items("/items").iter().map(|object| (key(object), Arc::new(object.clone()))).collect();
    collection.lock().unwrap().change(|objects| *objects = listed);

    let watch =
        format!("{path}?watch=true&resourceVersion={}", list.text("/metadata/resourceVersion"));
    let mut lines = std::pin::pin!(api.stream(&watch).await?.lines());
    while let Some(line) = lines.try_next().await? {
        let mut event: Value = serde_json::from_str(&line)?;
        let object = event["object"].take();
        match event.text("/type") {
            "ERROR" => bail!("the watch of {path} failed: {object}"),
            "DELETED" => {
                collection.lock().unwrap().change(|objects| drop(objects.remove(&key(&object))))
            }
            _ => collection
                .lock()
                .unwrap()
                .change(|objects| drop(objects.insert(key(&object), Arc::new(object)))),
        }
    }
    Ok(())
}

fn key(object: &Value) -> (String, String) {
    (object.namespace().to_owned(), object.name().to_owned())
}
