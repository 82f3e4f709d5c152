//! Each server caches the list of credentials for a minute, and only the one that served a write drops its
//! cache. A read by id is never cached.

use std::time::{Duration, Instant};

use gpufleet_plugin::Context;

pub const CACHED_FOR: Duration = Duration::from_secs(75);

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
