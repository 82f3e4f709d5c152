//! When a failed request is sent again.

use std::time::Duration;

use http::HeaderMap;
use http::header::RETRY_AFTER;
use tokio::time::Instant;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
const LONGEST_ASKED_PAUSE: Duration = Duration::from_mins(1);

/// An overloaded server takes half a minute to fail, which would use up the window in one try.
const FEWEST_TRIES: u32 = 4;

/// A window this short is meant to give up soon, however few the tries.
const SHORT_WINDOW: Duration = Duration::from_secs(5);

/// The failures of one request so far.
#[derive(Default)]
pub struct Retries {
    failing_since: Option<Instant>,
    tries: u32,
    window: Duration,
    backoff: Duration,
}

impl Retries {
    /// How long to wait after a failure that is retried for `window`, or `None` to give up.
    ///
    /// The longest window so far counts, so that one dropped connection does not end the wait for a webhook.
    pub fn pause(
        &mut self,
        now: Instant,
        window: Duration,
        asked: Option<Duration>,
    ) -> Option<Duration> {
        self.tries += 1;
        self.window = self.window.max(window);
        self.backoff = (self.backoff * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        let failing_for = now - *self.failing_since.get_or_insert(now);
        let jittered = self.backoff.mul_f64(0.5 + fastrand::f64() / 2.0);
        let is_owed_a_try = self.tries < FEWEST_TRIES && self.window > SHORT_WINDOW;
        (!window.is_zero() && (failing_for < self.window || is_owed_a_try))
            .then(|| asked.unwrap_or(jittered))
    }
}

/// The pause that a reply asks for.
pub fn asked_pause(headers: &HeaderMap) -> Option<Duration> {
    let seconds = headers.get(RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds).min(LONGEST_ASKED_PAUSE)).filter(|pause| !pause.is_zero())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether each failure, given as its time and its window in seconds, is followed by another try.
    fn goes_on<const N: usize>(failures: [(u64, u64); N]) -> [bool; N] {
        let (start, mut retries) = (Instant::now(), Retries::default());
        failures.map(|(at, window)| {
            let now = start + Duration::from_secs(at);
            retries.pause(now, Duration::from_secs(window), None).is_some()
        })
    }

    #[test]
    fn the_longest_window_so_far_counts_but_a_denial_ends_it() {
        assert_eq!(
            goes_on([(0, 15), (1, 15), (2, 15), (14, 15), (15, 15)]),
            [true, true, true, true, false]
        );
        assert_eq!(goes_on([(0, 120), (40, 15), (50, 2), (120, 15)]), [true, true, true, false]);
        assert_eq!(goes_on([(0, 120), (1, 0)]), [true, false]);
    }

    #[test]
    fn slow_failures_get_four_tries_unless_the_address_may_be_wrong() {
        assert_eq!(goes_on([(0, 15), (34, 15), (68, 15), (102, 15)]), [true, true, true, false]);
        assert_eq!(goes_on([(0, 2), (30, 2)]), [true, false]);
    }

    #[test]
    fn a_pause_that_is_asked_for_is_bounded() {
        for (header, seconds) in [("3", Some(3)), ("86400", Some(60)), ("0", None), ("soon", None)]
        {
            let headers = HeaderMap::from_iter([(RETRY_AFTER, header.parse().unwrap())]);
            assert_eq!(asked_pause(&headers), seconds.map(Duration::from_secs), "{header}");
        }
    }
}
