//! When a failed request is sent again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::error::{Error, Kind};

const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 250 });
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// A failure that lasts is most often a wrong setting or an outage, which the user should hear of soon.
pub(super) const ATTEMPTS: u32 = 5;

/// Throttling passes by itself.
const ATTEMPTS_WHEN_THROTTLED: u32 = 12;

/// How long to wait after this many attempts, or `None` to give up.
pub(super) fn pause(error: &Error, attempts: u32, is_repeatable: bool) -> Option<Duration> {
    let (allowed, asked) = match &error.kind {
        Kind::Unreachable => (ATTEMPTS, None),
        Kind::Lost if is_repeatable => (ATTEMPTS, None),
        Kind::Refused { status, retry_after, .. } => match status.as_u16() {
            429 => (ATTEMPTS_WHEN_THROTTLED, *retry_after),
            502..=504 if is_repeatable => (ATTEMPTS, *retry_after),
            _ => return None,
        },
        _ => return None,
    };
    (attempts < allowed).then(|| asked.unwrap_or_else(|| backoff(attempts)))
}

/// Doubles each time, with jitter, so that parallel calls do not return together.
pub(super) fn backoff(attempts: u32) -> Duration {
    let full = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1)));
    full.min(LONGEST_PAUSE).mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Reads `Retry-After`, which is a number of seconds or a date.
pub(super) fn retry_after(header: &str, now: Timestamp) -> Option<Duration> {
    header.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let date = DateTimeParser::new().parse_timestamp(header).ok()?;
        Some(date.duration_since(now).try_into().unwrap_or_default())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        for (header, seconds) in [
            ("65", Some(65)),
            ("Mon, 05 Jan 2026 10:00:30 GMT", Some(30)),
            ("Mon, 05 Jan 2026 09:00:00 GMT", Some(0)),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after(header, now), seconds.map(Duration::from_secs), "{header}");
        }
    }

    #[test]
    fn backoff_is_bounded() {
        assert!(backoff(u32::MAX) <= LONGEST_PAUSE);
    }
}
