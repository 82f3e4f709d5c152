//! Quantities in thousandths. The provider's parser is not used, so that its mistakes are not mirrored here.

use std::collections::BTreeMap;

use serde_json::Value;

pub(crate) type Amounts = BTreeMap<String, i128>;

pub(crate) const ONE: i128 = 1000;
const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];

/// A string or a number, rounded away from zero. `None` for anything else.
pub(crate) fn parse(value: &Value) -> Option<i128> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let (number, suffix) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;

    let position =
        |suffixes: &[&str]| suffixes.iter().position(|it| *it == suffix).map(|index| index as i32);
    let (factor, exponent) = match (position(&BINARY), position(&DECIMAL)) {
        (Some(index), _) => (1 << (10 * (index + 1)), 0),
        (_, Some(index)) => (1, 3 * index - 9),
        _ => (1, suffix.strip_prefix(['e', 'E'])?.parse().ok()?),
    };
    let exponent = exponent.checked_add(3 - fraction.len() as i32)?;
    let (scaled, power) =
        (digits.checked_mul(factor)?, 10_i128.checked_pow(exponent.unsigned_abs())?);
    if exponent >= 0 {
        scaled.checked_mul(power)
    } else {
        Some(scaled / power + (scaled % power).signum())
    }
}

pub(crate) fn format(milli: i128) -> String {
    if milli % ONE != 0 {
        return format!("{milli}m");
    }
    let whole = milli / ONE;
    let binary =
        (1..=BINARY.len()).rev().find(|power| whole >= 1 << 20 && whole % (1 << (10 * power)) == 0);
    binary.map_or_else(
        || whole.to_string(),
        |power| format!("{}{}", whole >> (10 * power), BINARY[power - 1]),
    )
}

/// A map from resource names to quantities.
pub(crate) fn amounts(map: &Value) -> Amounts {
    map.as_object()
        .into_iter()
        .flatten()
        .filter_map(|(name, value)| Some((name.clone(), parse(value)?)))
        .collect()
}

pub(crate) fn sum(all: impl IntoIterator<Item = Amounts>) -> Amounts {
    let mut total = Amounts::new();
    for (name, amount) in all.into_iter().flatten() {
        *total.entry(name).or_default() += amount;
    }
    total
}

pub(crate) fn to_json(amounts: &Amounts) -> Value {
    amounts.iter().map(|(name, amount)| (name.clone(), format(*amount))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_notation_is_read_exactly() {
        let cases = [
            ("1.5", "1500m"),
            ("-2", "-2"),
            ("2048Mi", "2Gi"),
            ("1e3", "1000"),
            ("1k", "1000"),
            ("1n", "1m"),
        ];
        for (text, canonical) in cases {
            assert_eq!(parse(&text.into()).map(format).as_deref(), Some(canonical));
        }
        assert_eq!(
            (parse(&8.into()), parse(&"many".into()), parse(&Value::Null)),
            (Some(8000), None, None)
        );
    }
}
