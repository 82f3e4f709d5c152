//! Each server caches credentials for a minute, and only the one that served a write drops its cache.

use std::time::{Duration, Instant};

use gpufleet_plugin::Context;
use jiff::Timestamp;

const CACHED_FOR: Duration = Duration::from_secs(75);

/// When this process last wrote a credential for a host.
#[derive(Clone)]
struct Written(Instant);

/// Whether a server may not have heard yet of a credential for this host.
pub fn is_settling(hostname: &str, cx: &Context) -> bool {
    cx.recall::<Written>(hostname).is_some_and(|Written(at)| at.elapsed() < CACHED_FOR)
}

pub fn note_write(hostname: &str, cx: &Context) {
    cx.remember(hostname, Written(Instant::now()));
}

/// Whether a cache may be older than a credential that was created at this time.
pub fn may_lack(created_at: &str) -> bool {
    let age = created_at.parse().map(|created| Timestamp::now().duration_since(created));
    age.is_ok_and(|age| age.unsigned_abs() < CACHED_FOR)
}
