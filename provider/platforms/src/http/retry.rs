//! When a failed request is sent again.

use std::time::Duration;

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;

use super::error::{Error, Kind};

const FIRST_PAUSE: Duration = Duration::from_millis(if cfg!(test) { 1 } else { 100 });

/// How long one kind of failure is waited out.
#[derive(Clone, Copy)]
pub(super) struct RetryPolicy {
    pub attempts: u32,
    longest_pause: Duration,
}

/// With one request in five failing, this many fail in a row about once in 400,000 times. A failure that
/// lasts longer is most often a wrong setting or an outage, which the user should hear of soon.
pub(super) const TRANSIENT: RetryPolicy =
    RetryPolicy { attempts: 8, longest_pause: Duration::from_secs(2) };

/// Each attempt may take as long as a connection is given.
const UNREACHABLE: RetryPolicy = RetryPolicy { attempts: 6, ..TRANSIENT };

/// Throttling passes by itself.
const THROTTLED: RetryPolicy = RetryPolicy { attempts: 14, longest_pause: Duration::from_secs(15) };

/// How long to wait after this many attempts, or `None` to give up.
pub(super) fn pause(error: &Error, attempts: u32, is_repeatable: bool) -> Option<Duration> {
    let policy = match error.status() {
        Some(429) => THROTTLED,
        // The server gave up before it had the whole request.
        Some(408) => TRANSIENT,
        _ if matches!(error.kind, Kind::Unreachable) => UNREACHABLE,
        _ if is_repeatable && error.is_transient() => TRANSIENT,
        _ => return None,
    };
    let pause = error.retry_after().unwrap_or_else(|| policy.backoff(attempts));
    (attempts < policy.attempts).then_some(pause)
}

impl RetryPolicy {
    /// Doubles each time, with jitter, so that parallel calls do not return together.
    pub fn backoff(self, attempts: u32) -> Duration {
        let full = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(attempts.saturating_sub(1)));
        full.min(self.longest_pause).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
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
        assert!(TRANSIENT.backoff(u32::MAX) <= TRANSIENT.longest_pause);
    }
}
