use std::str::FromStr;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::{MULTIPLES, Quantity};
use crate::names::quoted;

/// Leaves room for the 155 digits with which Terraform writes `1/3`.
const MAX_LENGTH: usize = 400;
const MAX_EXPONENT: u64 = 400;

enum Fault {
    Malformed,
    Negative,
    OutOfRange,
}

impl FromStr for Quantity {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!(
                "{} is too long for a quantity. Use at most {MAX_LENGTH} characters.",
                quoted(text)
            ));
        }
        parse(text).map_err(|fault| {
            let complaint = match fault {
                Fault::Negative => "is negative. Use an amount of 0 or more.".to_owned(),
                Fault::OutOfRange => {
                    "is out of range. Use 0, or an amount from 0.001 to just under 8Ei.".to_owned()
                }
                Fault::Malformed => format!("is not a quantity. {}", advice(text)),
            };
            format!("{} {complaint}", quoted(text))
        })
    }
}

fn parse(text: &str) -> Result<Quantity, Fault> {
    let (number, suffix) = split(text.strip_prefix(['+', '-']).unwrap_or(text));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = format!("{whole}{fraction}").parse().map_err(|_| Fault::Malformed)?;
    let amount = BigDecimal::new(digits, fraction.len() as i64) * factor(suffix)?;
    let milli = (amount * 1000_u32).with_scale_round(0, RoundingMode::Up).to_u128();
    match milli {
        Some(0) => Ok(Quantity::ZERO),
        _ if text.starts_with('-') => Err(Fault::Negative),
        Some(milli) if milli <= Quantity::MAX.milli => Ok(Quantity { milli }),
        _ => Err(Fault::OutOfRange),
    }
}

fn split(text: &str) -> (&str, &str) {
    text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()))
}

fn factor(suffix: &str) -> Result<BigDecimal, Fault> {
    if let Some((_, factor)) = MULTIPLES.iter().find(|(name, _)| *name == suffix) {
        return Ok(BigDecimal::from(*factor));
    }
    let exponent: i64 = match suffix {
        "" => 0,
        "m" => -3,
        "u" => -6,
        "n" => -9,
        _ => {
            let exponent = suffix.strip_prefix(['e', 'E']).and_then(|digits| digits.parse().ok());
            exponent.ok_or(Fault::Malformed)?
        }
    };
    if exponent.unsigned_abs() > MAX_EXPONENT {
        return Err(Fault::OutOfRange);
    }
    Ok(BigDecimal::new(1.into(), -exponent))
}

fn advice(text: &str) -> String {
    let spellings: Vec<_> = respellings(text).iter().map(|text| format!("{text:?}")).collect();
    if spellings.is_empty() {
        return r#"Write a number with an optional suffix, such as "2", "500m" or "16Gi"."#.into();
    }
    format!("Write {}.", spellings.join(" or "))
}

/// The valid quantities that a malformed one may have meant, likeliest first.
fn respellings(text: &str) -> Vec<String> {
    let is_filler = |c: char| c.is_whitespace() || matches!(c, '_' | '\u{200b}' | '\u{feff}');
    let compact = text.replace(is_filler, "");
    let groups_thousands = compact.split(',').skip(1).all(|group| {
        group.chars().take_while(char::is_ascii_digit).count() == 3 && !compact.starts_with('0')
    });
    // Whether "1,500" is more or less than 2 depends on the country.
    let grouped = groups_thousands.then(|| compact.replace(',', ""));
    let decimal = compact.contains(',').then(|| compact.replace(',', "."));
    grouped.into_iter().chain(decimal).flat_map(|text| with_known_suffix(&text)).collect()
}

fn with_known_suffix(text: &str) -> Vec<String> {
    if parse(text).is_ok() {
        return vec![text.to_owned()];
    }
    let (number, unit) = split(text);
    let unit = unit.to_ascii_uppercase();
    let unit = unit.strip_suffix('B').unwrap_or(&unit);
    let suffixes = MULTIPLES.iter().map(|(suffix, _)| *suffix).chain([""]).filter(|suffix| {
        suffix.eq_ignore_ascii_case(unit) || suffix.strip_suffix('i') == Some(unit)
    });
    suffixes.map(|suffix| format!("{number}{suffix}")).filter(|text| parse(text).is_ok()).collect()
}
