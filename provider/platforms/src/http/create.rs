//! Creating an object when the reply may be lost.

use gpufleet_plugin::{Context, Result};
use serde::de::DeserializeOwned;

use super::{Error, Request, retry};

/// A server may finish a write after the connection broke, so one look is not enough.
const LOOKS: u32 = 3;
const SENDS: u32 = 3;

/// What the server does with a second copy of a create.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnRepeat {
    /// It refuses it, as the name is taken. A create that left no trace is sent again.
    Refused,
    /// It makes a second object. The create is never sent again.
    Duplicates,
}

impl Request<'_> {
    /// Sends a create. When it is unclear whether the server carried it out, `find` looks for the object.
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
            let error = match self.send(cx).await {
                // A repeat may have been refused because the first copy arrived late.
                Err(error) if error.may_have_happened() || sends > 1 => error,
                outcome => return outcome,
            };
            match look_for(&mut find, cx).await {
                Ok(Some(found)) => return Ok(found),
                Ok(None) if !error.may_have_happened() => return Err(error),
                Ok(None) if on_repeat == OnRepeat::Refused && sends < SENDS => {}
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

async fn look_for<T, F>(find: &mut impl FnMut() -> F, cx: &Context) -> Result<Option<T>>
where
    F: Future<Output = Result<Option<T>>>,
{
    for looks in 1..LOOKS {
        if let Some(found) = find().await? {
            return Ok(Some(found));
        }
        cx.sleep(retry::backoff(looks)).await?;
    }
    find().await
}
