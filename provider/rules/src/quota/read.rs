use serde_json::Value;

use super::{Backend, Pool, Quota, Share, amount, kai, kueue, model::key_in, native, volcano};
use crate::{Amounts, Attribute, Quantity};

/// A quota's objects as the server has them; `None` for one that does not exist.
#[derive(Clone, Copy, Debug)]
pub struct Live<'a> {
    /// The Queue, ClusterQueue, Cohort or ResourceQuota.
    pub main: &'a Value,
    /// Kueue's LocalQueue of the same name, in the project.
    pub local_queue: Option<&'a Value>,
    /// The ResourceQuota of the same name, in the project, if it is ours.
    pub cap: Option<&'a Value>,
}

impl<'a> From<&'a Value> for Live<'a> {
    fn from(main: &'a Value) -> Self {
        Self { main, local_queue: None, cap: None }
    }
}

/// What live objects mean.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// Equal to the prior quota unless something has changed.
    pub quota: Quota,
    /// Sentences on the changes that no attribute can show.
    pub drift: Vec<String>,
}

impl Quota {
    /// Reads a quota back. Defaults, ours and the server's, read as unset unless `prior` states them.
    ///
    /// What the objects cannot show comes from `prior`: `kind` and `project` under Volcano and KAI,
    /// and whether a Kueue flavor is a node group's. An import has no prior, or one with only those.
    pub fn read(backend: Backend, live: Live, prior: Option<&Self>) -> Reading {
        let blank = Self::default();
        let prior = prior.unwrap_or(&blank);
        let mut drift = Vec::new();
        let mut quota = match backend {
            Backend::Volcano => volcano::read(live.main, prior, &mut drift),
            Backend::Kai => kai::read(live.main, prior),
            Backend::Kueue(version) => kueue::read(live, prior, version, &mut drift),
            Backend::Native => native::read(live.main, prior, &mut drift),
        };
        if backend != Backend::Native {
            quota.cap_namespace = live.cap.is_some();
            if let Some(cap) = live.cap {
                native::compare_cap(cap, [prior, &quota], &mut drift);
            }
        }
        Reading { quota, drift }
    }
}

/// Live amounts by resource, under the keys that `prior` uses.
pub(super) fn spelled_like(prior: &Amounts, live: Amounts) -> Amounts {
    live.iter().map(|(resource, amount)| (key_in(prior, resource).to_owned(), *amount)).collect()
}

/// A live setting, which is unset if it has its default and the user did not state it.
pub(super) fn stated<T: PartialEq>(prior: &Option<T>, live: Option<T>, default: T) -> Option<T> {
    match live {
        Some(live) if live != default => Some(live),
        _ => prior.is_some().then_some(default),
    }
}

/// Turns live amounts by resource into the user's, without the guarantees that `default` derives.
pub(super) fn declared(
    live: Pool,
    has_parent: bool,
    prior: &Share,
    default: impl Fn(&Share, &str) -> Quantity,
) -> Pool {
    let Pool { limit, guaranteed, reserved, .. } = &live;
    let now =
        Share { at: Attribute::default(), place: None, limit, guaranteed, reserved, has_parent };
    let mut guaranteed = guaranteed.clone();
    guaranteed.retain(|resource, figure| {
        // When only the limit was changed, the figure is still the one derived from the old limit.
        let stale = !prior.limit.is_empty() && *figure == default(prior, resource);
        amount(prior.guaranteed, resource).is_some() || !stale && *figure != default(&now, resource)
    });
    Pool {
        guaranteed: spelled_like(prior.guaranteed, guaranteed),
        limit: spelled_like(prior.limit, live.limit),
        reserved: spelled_like(prior.reserved, live.reserved),
        ..live
    }
}
