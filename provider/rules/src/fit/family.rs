//! A quota against its parent and its children.

use std::collections::BTreeSet;

use super::{Finding, NamedQuota, amount_of, listed};
use crate::{
    Quantity,
    quota::{Backend, amount},
};

/// What to do, since Volcano refuses to lower a parent first and Terraform applies it first.
pub const LOWERING_A_FAMILY: &str = "To lower a parent and its children takes two applies: put the \
    parent's amounts back as they were and apply the children's, then lower the parent and apply again.";

/// A way in which children exceed their parent.
struct Excess<'a> {
    map: &'static str,
    resource: &'a str,
    children: Vec<&'a str>,
    theirs: Quantity,
    parents: Quantity,
}

impl<'a> NamedQuota<'a> {
    /// Whether it stays within its parent, alone and with `siblings`, the parent's other children.
    pub fn in_parent(self, parent: Self, siblings: &[Self], backend: Backend) -> Vec<Finding> {
        let summary = format!("Quota {:?} exceeds its parent {:?}", self.name, parent.name);
        let alone = parent.excesses(&[self], backend);
        let others = siblings.iter().copied().filter(|sibling| sibling.name != self.name);
        let family: Vec<_> = [self].into_iter().chain(others).collect();
        let advisory = alone.is_empty();
        let found = if advisory { parent.excesses(&family, backend) } else { alone };
        let own = found.iter().filter(|excess| excess.children.contains(&self.name));
        own.map(|excess| {
            let at = self.quota.own_share().attribute(excess.map, excess.resource);
            Finding { problem: at.problem(&summary, parent.explain(excess)), advisory }
        })
        .collect()
    }

    /// Whether it still holds its children. They are planned after it, and may be about to shrink.
    pub fn over_children(self, children: &[Self], backend: Backend) -> Vec<Finding> {
        let order = match backend {
            Backend::Volcano => format!("\nVolcano will refuse this. {LOWERING_A_FAMILY}"),
            _ => String::new(),
        };
        let findings = self.excesses(children, backend).into_iter().map(|excess| {
            let at = self.quota.own_share().attribute(excess.map, excess.resource);
            let summary = format!("Quota {:?} is smaller than its children", self.name);
            at.problem(summary, self.explain(&excess) + &order).advisory()
        });
        findings.collect()
    }

    fn excesses(self, children: &[Self], backend: Backend) -> Vec<Excess<'a>> {
        let resources: BTreeSet<_> = children.iter().flat_map(|c| c.quota.resources()).collect();
        let mut found = Vec::new();
        for resource in resources {
            for map in ["limit", "guaranteed", "reserved"] {
                let Some(parents) = self.bound(map, resource, backend) else { continue };
                let claims = children.iter().filter_map(|child| {
                    let claim = child.claim(map, resource, backend)?;
                    // Limits may overlap, so each is compared alone.
                    let counts = if map == "limit" { claim > parents } else { !claim.is_zero() };
                    counts.then_some((child.name, claim))
                });
                let (children, claims): (Vec<_>, Vec<_>) = claims.unzip();
                let claims = claims.into_iter();
                let theirs =
                    if map == "limit" { claims.max().unwrap_or_default() } else { claims.sum() };
                if theirs > parents {
                    found.push(Excess { map, resource, children, theirs, parents });
                }
            }
        }
        found
    }

    /// What it asks of its parent.
    fn claim(self, map: &str, resource: &str, backend: Backend) -> Option<Quantity> {
        match (map, backend) {
            ("limit", _) => amount(&self.quota.limit, resource),
            ("reserved", _) => amount(&self.quota.reserved, resource),
            (_, Backend::Volcano) => amount(&self.quota.deserved(), resource),
            _ => amount(&self.quota.guaranteed, resource),
        }
    }

    /// What it allows its children. A Kueue Cohort bounds nothing.
    fn bound(self, map: &str, resource: &str, backend: Backend) -> Option<Quantity> {
        match (map, backend) {
            (_, Backend::Kueue(_) | Backend::Native) => None,
            (_, Backend::Volcano) if self.name == "root" => None,
            ("limit", _) => amount(&self.quota.limit, resource),
            (_, Backend::Volcano) => Some(self.claim(map, resource, backend).unwrap_or_default()),
            ("guaranteed", _) => Some(self.quota.own_share().guarantee(resource)),
            _ => None,
        }
    }

    fn explain(self, Excess { map, resource, children, theirs, parents }: &Excess) -> String {
        let at = self.quota.own_share().attribute(map, resource);
        format!(
            "{at} comes to {} in {}, and is {parents} in the parent.\nLower it there, or raise the \
             parent's to {theirs}.",
            amount_of(*theirs, resource),
            listed(children.iter().map(|name| format!("{name:?}"))),
        )
    }
}
