//! Exact Kubernetes quantities.

mod parse;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt, iter::Sum, ops};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::{Number, Value};

/// Quantities by resource name.
pub type Amounts = BTreeMap<String, Quantity>;

/// An amount of a resource: exact, never negative, and compared by value, so `1Gi` equals `1024Mi`.
///
/// Anything finer than a thousandth is rounded up, as the API server does to the resources of pods
/// and quotas. Arithmetic saturates at zero and at [`Quantity::MAX`].
///
/// ```
/// # use gpufleet_rules::Quantity;
/// let sum = "0.1".parse::<Quantity>()? + "200m".parse()?;
/// assert_eq!(sum.to_string(), "0.3");
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Quantity {
    milli: u128,
}

const MILLI: u128 = 1000;
const MIB: u128 = 1 << 20;
const GIB: u128 = 1 << 30;

/// The suffixes that multiply, each with its factor.
const MULTIPLES: [(&str, u64); 12] = [
    ("Ki", 1 << 10),
    ("Mi", 1 << 20),
    ("Gi", 1 << 30),
    ("Ti", 1 << 40),
    ("Pi", 1 << 50),
    ("Ei", 1 << 60),
    ("k", 10_u64.pow(3)),
    ("M", 10_u64.pow(6)),
    ("G", 10_u64.pow(9)),
    ("T", 10_u64.pow(12)),
    ("P", 10_u64.pow(15)),
    ("E", 10_u64.pow(18)),
];

impl Quantity {
    /// Nothing.
    pub const ZERO: Self = Self::whole(0);
    /// One unit.
    pub const ONE: Self = Self::whole(1);
    /// The most that Kubernetes can represent, 2^63 - 1.
    pub const MAX: Self = Self { milli: i64::MAX as u128 * MILLI };

    /// A number of whole units: cores, bytes or devices.
    pub const fn whole(units: u64) -> Self {
        Self::capped(units as u128 * MILLI)
    }

    /// A number of thousandths.
    pub const fn from_milli(milli: u64) -> Self {
        Self::capped(milli as u128)
    }

    /// A number of mebibytes.
    pub const fn from_mib(mib: u64) -> Self {
        Self::capped(mib as u128 * MIB * MILLI)
    }

    /// A number of gibibytes.
    pub const fn from_gib(gib: u64) -> Self {
        Self::capped(gib as u128 * GIB * MILLI)
    }

    const fn capped(milli: u128) -> Self {
        if milli > Self::MAX.milli { Self::MAX } else { Self { milli } }
    }

    /// Whether this is nothing.
    pub const fn is_zero(self) -> bool {
        self.milli == 0
    }

    /// Refuses a size of a few bytes, which is a forgotten unit, or `m` in place of `Mi`.
    pub fn check_size(self) -> Result<(), String> {
        if self.is_zero() || self >= Self::from_mib(1) {
            return Ok(());
        }
        Err(format!(
            "This is only {self} bytes. Give a unit, as in \"512Mi\" or \"8Gi\": a small \"m\" \
             means thousandths."
        ))
    }

    /// The amount in thousandths.
    pub const fn to_milli(self) -> u128 {
        self.milli
    }

    /// The amount in units, if that is a whole number.
    pub fn to_whole(self) -> Option<u64> {
        self.exactly(MILLI)
    }

    /// The amount in mebibytes, if that is a whole number.
    pub fn to_mib(self) -> Option<u64> {
        self.exactly(MIB * MILLI)
    }

    /// The amount in gibibytes, if that is a whole number.
    pub fn to_gib(self) -> Option<u64> {
        self.exactly(GIB * MILLI)
    }

    fn exactly(self, unit: u128) -> Option<u64> {
        u64::try_from(self.milli / unit).ok().filter(|_| self.milli.is_multiple_of(unit))
    }

    /// The least multiple of `step` that is not below this amount.
    pub fn round_up_to(self, step: Self) -> Self {
        self.milli.checked_next_multiple_of(step.milli).map_or(self, Self::capped)
    }

    /// How many times `each` fits in this amount; `u64::MAX` when `each` is zero.
    pub fn holds(self, each: Self) -> u64 {
        self.milli.checked_div(each.milli).and_then(|n| n.try_into().ok()).unwrap_or(u64::MAX)
    }

    /// The amount as a JSON number of `unit`s, as KAI takes millicores and megabytes.
    /// It is exact up to 15 significant digits, which is a petabyte counted in bytes.
    pub fn to_number(self, unit: Self) -> Number {
        let unit = unit.milli.max(1);
        // Divide exactly and round once: a float division would round its operands too.
        let decimal = || (BigDecimal::from(self.milli) / unit).to_f64().and_then(Number::from_f64);
        self.exactly(unit).map(Number::from).or_else(decimal).unwrap_or_else(|| 0.into())
    }

    /// The amount that a JSON number of `unit`s stands for, or `None` if it is negative.
    /// It rounds to the nearest thousandth, since the number may have been through a float.
    pub fn from_number(number: &Number, unit: Self) -> Option<Self> {
        let number: BigDecimal = number.to_string().parse().ok()?;
        let milli = (&number * unit.milli).with_scale_round(0, RoundingMode::HalfEven);
        (number >= 0).then(|| milli.to_u128().map_or(Self::MAX, Self::capped))
    }
}

/// [`Quantity::check_size`] as the `check` of an attribute, whose type refuses what is no quantity.
pub fn check_size(text: &str) -> Result<(), String> {
    text.parse().map_or(Ok(()), Quantity::check_size)
}

impl From<u32> for Quantity {
    fn from(units: u32) -> Self {
        Self::whole(units.into())
    }
}

impl ops::Add for Quantity {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::capped(self.milli.saturating_add(other.milli))
    }
}

impl ops::AddAssign for Quantity {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl ops::Sub for Quantity {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { milli: self.milli.saturating_sub(other.milli) }
    }
}

impl ops::Mul<u64> for Quantity {
    type Output = Self;

    fn mul(self, times: u64) -> Self {
        Self::capped(self.milli.saturating_mul(times.into()))
    }
}

impl Sum for Quantity {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        amounts.fold(Self::ZERO, ops::Add::add)
    }
}

/// Prints `0.5`, `1024`, `16Gi` or `10G`. Amounts below a million are usually counts, which read
/// best with no suffix; larger ones take the suffix that leaves the smallest whole number.
impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(units) = self.to_whole() else {
            let decimal = format!("{}.{:03}", self.milli / MILLI, self.milli % MILLI);
            return f.write_str(decimal.trim_end_matches('0'));
        };
        let suffixes = MULTIPLES.iter().filter(|(_, factor)| units.is_multiple_of(*factor));
        match suffixes.max_by_key(|(_, factor)| factor) {
            Some((suffix, factor)) if units >= 1_000_000 => write!(f, "{}{suffix}", units / factor),
            _ => write!(f, "{units}"),
        }
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Takes a string or a number, as a custom resource may hold either.
impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => text.parse(),
            other => other.to_string().parse(),
        }
        .map_err(de::Error::custom)
    }
}
