//! What tests that share a server need.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// Only there to turn a hang into a failure, on however busy a machine.
pub(crate) const TIMEOUT: Duration = Duration::from_secs(180);

/// `prefix` with a suffix that no other call in this process gets. No result is the start of another.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    format!("{prefix}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

/// Waits until `condition` holds. `what` completes "gave up waiting until ...".
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < TIMEOUT, "gave up waiting until {what}");
        std::thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(20), Duration::from_millis(250)),
        );
    }
}
