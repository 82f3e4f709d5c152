//! Answers a refresh from a few lists instead of a request for each object.
//!
//! A provider is never told how large its stack is, so each page has to be earned: reads go to the server
//! one by one until a few of a kind have missed. A small stack then never lists a large cluster, and a
//! large stack pays a few requests a page.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::sync::Mutex;

use super::{Api, ApiError, Key, Kind, Selection};

const MISSES_PER_PAGE: usize = 3;

#[derive(Default)]
pub struct Snapshot {
    listings: Mutex<HashMap<Kind, Arc<Mutex<Listing>>>>,
    discarded: AtomicBool,
}

/// What has been listed of one kind.
#[derive(Default)]
struct Listing {
    /// As text, which takes a tenth of the memory of a parsed tree.
    objects: HashMap<Place, Box<RawValue>>,
    misses: usize,
    next_page: String,
    is_finished: bool,
}

#[derive(PartialEq, Eq, Hash, Deserialize)]
pub(super) struct Place {
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Deserialize)]
pub(super) struct Placed {
    pub metadata: Place,
}

impl Place {
    pub fn of(key: &Key) -> Self {
        Self { namespace: key.namespace.clone(), name: key.name.clone() }
    }
}

impl Snapshot {
    /// After our first write, nothing that was listed before can be trusted.
    pub fn discard(&self) {
        self.discarded.store(true, Ordering::Relaxed);
    }
}

impl Api<'_> {
    /// The object as of this refresh. Only the server itself says that one is gone.
    pub async fn lookup(self, key: &Key) -> Result<Option<Value>, ApiError> {
        match self.listed(key).await {
            Some(object) => Ok(Some(object)),
            None => self.get(key).await,
        }
    }

    /// An object that most likely does not exist, under a name that many namespaces may use. One list answers for
    /// them all. A user who may not read it finds none.
    pub async fn lookup_if_allowed(self, key: &Key) -> Result<Option<Value>, ApiError> {
        if key.namespace.is_some() && !self.cx.is_applying() && key.kind != Kind::SECRET {
            let namesakes =
                Selection::all(key.kind.clone()).with_fields(format!("metadata.name={}", key.name));
            let list = Box::pin(async { self.list::<Value>(&namesakes).await.map(Arc::new) });
            match self.cached(&format!("{} named {}", key.kind.plural, key.name), list).await {
                Err(error) if error.lacks_right() => {}
                all => {
                    let is_it = |it: &&Value| {
                        it["metadata"]["namespace"].as_str() == key.namespace.as_deref()
                    };
                    return Ok(all?.iter().find(is_it).and_then(|it| whole(it.clone(), &key.kind)));
                }
            }
        }
        match self.get(key).await {
            Err(error) if error.lacks_right() => Ok(None),
            outcome => outcome,
        }
    }

    async fn listed(self, key: &Key) -> Option<Value> {
        let snapshot = &self.cluster.snapshot;
        if snapshot.discarded.load(Ordering::Relaxed) {
            return None;
        }
        let listing =
            Arc::clone(snapshot.listings.lock().await.entry(key.kind.clone()).or_default());
        // Held while a page loads, so that parallel reads wait for it instead of asking too.
        let mut listing = listing.lock().await;
        let place = Place::of(key);
        if !listing.is_finished && !listing.objects.contains_key(&place) {
            listing.misses += 1;
            if listing.misses > MISSES_PER_PAGE {
                self.load_page(&key.kind, &mut listing).await;
            }
        }
        whole(serde_json::from_str(listing.objects.get(&place)?.get()).ok()?, &key.kind)
    }

    async fn load_page(self, kind: &Kind, listing: &mut Listing) {
        // Nodes are never ours, and so never carry our label.
        let selection = if *kind == Kind::NODE {
            Selection::all(kind.clone())
        } else {
            Selection::ours(kind.clone())
        };
        // Without the right to list, or after any other failure, reads go on one by one.
        let page = self.page::<Box<RawValue>>(&selection, &listing.next_page).await.ok();
        let (items, next_page) =
            page.map(|page| (page.items, page.metadata.next)).unwrap_or_default();
        let placed = |raw: Box<RawValue>| {
            Some((serde_json::from_str::<Placed>(raw.get()).ok()?.metadata, raw))
        };
        listing.objects.extend(items.into_iter().flatten().filter_map(placed));
        (listing.misses, listing.is_finished, listing.next_page) =
            (0, next_page.is_empty(), next_page);
    }
}

/// A list's item as a request by name would return it. Lists of the built-in kinds leave out each item's type.
fn whole(mut item: Value, kind: &Kind) -> Option<Value> {
    let fields = item.as_object_mut()?;
    fields.entry("apiVersion").or_insert_with(|| (*kind.api_version).into());
    fields.entry("kind").or_insert_with(|| (*kind.name).into());
    Some(item)
}
