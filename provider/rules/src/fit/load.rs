//! What the functions on one quota need together.

use super::{Workload, tally::Tallies};
use crate::{Quantity, gpu::Platform};

/// Running totals for the functions of a quota, by resource.
#[derive(Debug, Default)]
pub struct Load {
    all: Tallies<String>,
    /// Of those that cannot be preempted.
    guarded: Tallies<String>,
}

impl Load {
    /// Counts a function at its fewest replicas, in place of any that had its project and name.
    pub fn insert(&mut self, function: &Workload, platform: Platform) {
        let id = function.id();
        self.all.remove(&id);
        self.guarded.remove(&id);
        for (resource, each) in function.charge(platform).unwrap_or_default() {
            let need = each * function.replicas.into();
            if !function.preemptible {
                self.guarded.add(&id, resource.clone(), need);
            }
            self.all.add(&id, resource, need);
        }
    }

    /// What all but the function `id` need, and their ids.
    pub(super) fn others<'a>(
        &'a self,
        id: &'a str,
        resource: &str,
        only_guarded: bool,
    ) -> (Quantity, impl Iterator<Item = &'a str> + use<'a>) {
        let tallies = if only_guarded { &self.guarded } else { &self.all };
        tallies.others(id, &resource.to_owned())
    }
}
