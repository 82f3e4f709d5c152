//! Durations as Run:ai has them.

use std::time::Duration;

/// Reads a duration such as `5d8h40m`, which the server returns as someone wrote it.
pub fn parse(text: &str) -> Option<Duration> {
    let is_digit = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut total) = (text.trim_start_matches('+'), Duration::ZERO);
    while !matches!(rest, "" | "0") {
        let (number, tail) = rest.split_at(rest.find(|c| !is_digit(c))?);
        let (unit, tail) = tail.split_at(tail.find(is_digit).unwrap_or(tail.len()));
        let seconds = match unit {
            "w" => 604_800.0,
            "d" => 86_400.0,
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            "ms" => 1e-3,
            "us" | "µs" | "μs" => 1e-6,
            "ns" => 1e-9,
            _ => return None,
        };
        total = total.checked_add(
            Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds).ok()?,
        )?;
        rest = tail;
    }
    Some(total)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_days_weeks_and_fractions() {
        for (text, seconds) in [
            ("", 0),
            ("0", 0),
            ("5d8h40m", 463_200),
            ("1.5d", 129_600),
            ("+1w", 604_800),
            ("2000ms", 2),
        ] {
            assert_eq!(parse(text), Some(Duration::from_secs(seconds)), "{text}");
        }
        for text in ["5", "h", "1y", "-1s", "1..2s", &format!("{}w", "9".repeat(400))] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
