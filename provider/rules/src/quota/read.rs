use serde_json::Value;

use super::{Backend, Pool, Quota, Share, amount, kai, kueue, model::key_in, native, volcano};
use crate::{Amounts, Attribute, Quantity};

impl Quota {
    /// Reads a quota back from its main object. Defaults, ours and the server's, read as unset unless
    /// `prior` states them. The result equals `prior` unless the meaning has changed.
    ///
    /// What the object cannot show comes from `prior`: `cap_namespace`, `default`, `kind` and `project` under
    /// Volcano and KAI, and whether a Kueue flavor is a node group's. `preemption` is read only if `prior` states it,
    /// since 0.1.0 imported queues that have one.
    pub fn read(backend: Backend, main: &Value, prior: &Self) -> Self {
        match backend {
            Backend::Volcano => volcano::read(main, prior),
            Backend::Kai => kai::read(main, prior),
            Backend::Kueue(_) => kueue::read(main, prior),
            Backend::Native => native::read(main, prior),
        }
    }

    /// As [`read`](Self::read), for an object that no state describes. What it `declared` is only a hint, and
    /// the result has the object's shape.
    pub fn import(backend: Backend, main: &Value, declared: &Self) -> Self {
        match backend {
            Backend::Kueue(_) => kueue::import(main, declared),
            Backend::Kai => {
                let preemption = kai::preemption(main).or(declared.preemption);
                kai::read(main, &Self { preemption, ..declared.clone() })
            }
            Backend::Volcano | Backend::Native => Self::read(backend, main, declared),
        }
    }
}

impl Backend {
    /// Sentences on what an object that something else made does differently from its reading.
    pub fn caveats(self, main: &Value) -> Vec<String> {
        match self {
            Self::Volcano => volcano::caveat(main).into_iter().collect(),
            Self::Kai => Vec::new(),
            Self::Kueue(_) => kueue::caveats(main),
            Self::Native => native::caveat(main).into_iter().collect(),
        }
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
    let now = Share {
        at: Attribute::default(),
        place: None,
        limit,
        guaranteed,
        reserved,
        has_parent,
        covers: &[],
    };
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
