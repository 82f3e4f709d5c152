//! What the quotas under one parent claim together.

use std::collections::BTreeMap;

use super::{NamedQuota, hardware::promise};
use crate::{Quantity, quota::Backend};

/// Running totals for the quotas that have the same parent, or none, so that checking one more
/// costs the same however many there are.
#[derive(Debug, Default)]
pub struct Siblings(BTreeMap<(Claim, String), Tally>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// On the parent's map of this name.
    OnParent(&'static str),
    /// On the nodes of a node group or flavor, or on any nodes.
    OnNodes(Option<String>),
}

#[derive(Debug, Default)]
struct Tally {
    total: Quantity,
    by_quota: BTreeMap<String, Quantity>,
}

/// The maps whose amounts add up. Limits may overlap.
pub(super) const SUMMED: [&str; 2] = ["guaranteed", "reserved"];

impl Siblings {
    /// Counts a quota, in place of any that had its name.
    pub fn insert(&mut self, quota: NamedQuota, backend: Backend) {
        for tally in self.0.values_mut() {
            if tally.by_quota.remove(quota.name).is_some() {
                tally.total = tally.by_quota.values().copied().sum();
            }
        }
        let mut add = |claim, resource: &str, amount: Option<Quantity>| {
            let Some(amount) = amount.filter(|amount| !amount.is_zero()) else { return };
            let tally = self.0.entry((claim, resource.to_owned())).or_default();
            tally.total += amount;
            *tally.by_quota.entry(quota.name.to_owned()).or_default() += amount;
        };
        for resource in quota.quota.resources() {
            for map in SUMMED {
                add(Claim::OnParent(map), resource, quota.claim(map, resource, backend));
            }
            for share in quota.quota.shares() {
                let promised = promise(&share, resource).map(|(_, amount)| amount);
                add(Claim::OnNodes(None), resource, promised);
                if let Some(place) = share.place {
                    add(Claim::OnNodes(Some(place.to_owned())), resource, promised);
                }
            }
        }
    }

    /// What all but the quota `name` claim, and their names.
    pub(super) fn others<'a>(
        &'a self,
        name: &'a str,
        claim: Claim,
        resource: &str,
    ) -> (Quantity, impl Iterator<Item = &'a str> + use<'a>) {
        let tally = self.0.get(&(claim, resource.to_owned()));
        let own = tally.and_then(|tally| tally.by_quota.get(name).copied()).unwrap_or_default();
        let names = tally.into_iter().flat_map(|tally| tally.by_quota.keys().map(String::as_str));
        (tally.map_or(Quantity::ZERO, |tally| tally.total - own), names.filter(move |n| *n != name))
    }
}
