//! The unit of every figure.

use std::{fmt, iter::Sum, ops};

use serde::{Serialize, Serializer};

use crate::{Amounts, Quantity, gpu};

/// A number of GPUs as pods ask for them: cards, slices or replicas, and under KAI fractions too.
/// It is a number in JSON, and its arithmetic saturates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpus(pub Quantity);

impl Gpus {
    /// None.
    pub const ZERO: Self = Self(Quantity::ZERO);

    /// So many whole ones.
    pub const fn whole(count: u64) -> Self {
        Self(Quantity::whole(count))
    }

    /// The devices of every kind among these amounts.
    pub(super) fn among(amounts: &Amounts) -> Self {
        let devices = amounts.iter().filter(|(resource, _)| gpu::is_device(resource));
        Self(devices.map(|(_, amount)| *amount).sum())
    }

    /// Whether there are none.
    pub const fn is_zero(self) -> bool {
        self.0.is_zero()
    }

    /// As in `1 GPU` and `0.5 GPUs`.
    pub fn counted(self) -> String {
        format!("{self} GPU{}", if self.0 == Quantity::ONE { "" } else { "s" })
    }
}

impl ops::Add for Gpus {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl ops::AddAssign for Gpus {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

impl ops::Sub for Gpus {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Sum for Gpus {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        Self(counts.map(|count| count.0).sum())
    }
}

impl fmt::Display for Gpus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_number(Quantity::ONE).fmt(f)
    }
}

impl Serialize for Gpus {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.to_number(Quantity::ONE).serialize(serializer)
    }
}

/// The sum of those figures that are set, if any is.
pub(super) fn sum_of_set(figures: impl IntoIterator<Item = Option<Gpus>>) -> Option<Gpus> {
    figures.into_iter().flatten().reduce(ops::Add::add)
}
