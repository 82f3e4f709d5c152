//! What the quotas under one parent claim together.

use super::{NamedQuota, hardware::promise, tally::Tallies};
use crate::{Quantity, quota::Backend};

/// Running totals for the quotas that have the same parent, or none.
#[derive(Debug, Default)]
pub struct Siblings(Tallies<(Claim, String)>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// On the parent's map of this name.
    OnParent(&'static str),
    /// On the nodes of a node group or flavor, or on any nodes.
    OnNodes(Option<String>),
}

/// The maps whose amounts add up. Limits may overlap.
pub(super) const SUMMED: [&str; 2] = ["guaranteed", "reserved"];

impl Siblings {
    /// Counts a quota, in place of any that had its name.
    pub fn insert(&mut self, quota: NamedQuota, backend: Backend) {
        self.0.remove(quota.name);
        let mut add = |claim, resource: &str, amount: Option<Quantity>| {
            self.0.add(quota.name, (claim, resource.to_owned()), amount.unwrap_or_default());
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
        self.0.others(name, &(claim, resource.to_owned()))
    }
}
