//! Running totals, so that checking one more member costs the same however many there are.

use std::collections::BTreeMap;

use crate::Quantity;

/// What named members claim, under each key `K`.
#[derive(Debug)]
pub(super) struct Tallies<K>(BTreeMap<K, Tally>);

#[derive(Debug, Default)]
struct Tally {
    total: Quantity,
    by_member: BTreeMap<String, Quantity>,
}

impl<K> Default for Tallies<K> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord> Tallies<K> {
    pub fn remove(&mut self, member: &str) {
        for tally in self.0.values_mut() {
            // Summed anew, since a total saturates.
            if tally.by_member.remove(member).is_some() {
                tally.total = tally.by_member.values().copied().sum();
            }
        }
    }

    pub fn add(&mut self, member: &str, key: K, amount: Quantity) {
        if !amount.is_zero() {
            let tally = self.0.entry(key).or_default();
            tally.total += amount;
            *tally.by_member.entry(member.to_owned()).or_default() += amount;
        }
    }

    /// What all but this member claim, and their names.
    pub fn others<'a>(
        &'a self,
        member: &'a str,
        key: &K,
    ) -> (Quantity, impl Iterator<Item = &'a str> + use<'a, K>) {
        let tally = self.0.get(key);
        let own = tally.and_then(|tally| tally.by_member.get(member).copied()).unwrap_or_default();
        let names = tally.into_iter().flat_map(|tally| tally.by_member.keys().map(String::as_str));
        let total = tally.map_or(Quantity::ZERO, |tally| tally.total - own);
        (total, names.filter(move |name| *name != member))
    }
}
