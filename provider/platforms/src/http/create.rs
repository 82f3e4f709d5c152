//! Creating an object when the reply may be lost.

use std::time::Duration;

use gpufleet_plugin::{Context, Result};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::retry::TRANSIENT;
use super::{Error, Request};

/// The least time for which a create that could duplicate is looked for, before it counts as not made.
const SETTLING: Duration = Duration::from_millis(if cfg!(test) { 20 } else { 3000 });

/// What the server does with a second copy of a create.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnRepeat {
    /// The server refuses the copy, as the name is taken.
    Refused,
    /// The server makes a second object.
    Duplicates,
}

impl OnRepeat {
    /// How long to look for the object before the create is sent again. A server that took long to fail may
    /// still be at work, as behind a gateway that has timed out, so it gets as long again.
    fn search_time(self, in_flight: Duration) -> Duration {
        match self {
            Self::Refused => Duration::ZERO,
            Self::Duplicates => SETTLING + in_flight,
        }
    }
}

impl Request<'_> {
    /// Sends a create. When it is unclear whether the server carried it out, `find` looks for the object, and
    /// only a create that left no trace is sent again.
    ///
    /// `find` must match nothing that was there before: match on a mark of this attempt, or make sure
    /// beforehand that the name is free.
    pub async fn create<T: DeserializeOwned, F>(
        &self,
        cx: &Context,
        on_repeat: OnRepeat,
        mut find: impl FnMut() -> F,
    ) -> Result<T, Error>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let mut sends = 0;
        loop {
            sends += 1;
            let sent_at = Instant::now();
            let error = match self.send(cx).await {
                // A repeat may have been refused because the first copy arrived late.
                Err(error) if error.may_have_happened() || sends > 1 => error,
                outcome => return outcome,
            };
            let pause = error.retry_after().unwrap_or_else(|| TRANSIENT.backoff(sends));
            let search_time = pause.max(on_repeat.search_time(sent_at.elapsed()));
            match look_for(&mut find, search_time, cx).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) if !error.may_have_happened() => return Err(error),
                Ok(None) if error.is_transient() && sends < TRANSIENT.attempts => {}
                Ok(None) => {
                    return Err(error.note("The object was not found afterwards, so apply again."));
                }
                Err(problem) => {
                    return Err(error.note(format!(
                        "The object may have been created: if so, import it. Looking for it \
                         failed too. {problem}"
                    )));
                }
            }
        }
    }
}

/// A server may finish a write after the connection broke, so the last look comes once `search_time` has passed.
async fn look_for<T, F>(
    find: &mut impl FnMut() -> F,
    search_time: Duration,
    cx: &Context,
) -> Result<Option<T>>
where
    F: Future<Output = Result<Option<T>>>,
{
    let (start, mut looks) = (Instant::now(), 0);
    loop {
        looks += 1;
        let is_last = start.elapsed() >= search_time;
        let found = find().await?;
        if found.is_some() || is_last {
            return Ok(found);
        }
        cx.sleep(TRANSIENT.backoff(looks).min(search_time.saturating_sub(start.elapsed()))).await?;
    }
}
