//! Exact numbers. Terraform's `0.1` is a decimal, and no float can hold it.

use std::fmt;
use std::str::FromStr;

use bigdecimal::{BigDecimal, ToPrimitive};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

/// Terraform's own numbers have about 155 digits. Far more than that would only make arithmetic slow.
const MOST_DIGITS: usize = 1000;

/// An exact number of any precision, compared by value.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Decimal(BigDecimal);

impl Decimal {
    /// The number, if it is whole and fits.
    pub fn to_integer<T: TryFrom<i128>>(&self) -> Option<T> {
        self.0.is_integer().then(|| self.0.to_i128()).flatten()?.try_into().ok()
    }

    /// The shortest decimal that reads back as this float, which is what its writer meant.
    pub fn from_f64(value: f64) -> Option<Self> {
        value.to_string().parse().ok()
    }
}

impl<T: Into<i128>> From<T> for Decimal {
    fn from(value: T) -> Self {
        Self(value.into().into())
    }
}

impl FromStr for Decimal {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let too_long = || format!("A number can have at most {MOST_DIGITS} digits.");
        if text.len() > MOST_DIGITS {
            return Err(too_long());
        }
        let number: BigDecimal = text.parse().map_err(|_| format!("{text:?} is not a number."))?;
        if number.fractional_digit_count().unsigned_abs() > MOST_DIGITS as u64 {
            return Err(too_long());
        }
        // It travels written out, and must be readable then too.
        Some(Self(number.normalized()))
            .filter(|number| number.to_string().len() <= MOST_DIGITS)
            .ok_or_else(too_long)
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.write_plain_string(formatter)
    }
}

/// As a JSON number: an integer when it is whole, and otherwise the nearest float.
impl Serialize for Decimal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_string()
            .parse::<serde_json::Number>()
            .map_err(ser::Error::custom)?
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::Number::deserialize(deserializer)?
            .to_string()
            .parse()
            .map_err(de::Error::custom)
    }
}
