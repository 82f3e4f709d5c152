//! Removing an object when the answer cannot be taken at its word.

use gpufleet_plugin::{Context, Result};

use super::{Error, Ignored, Request};

impl Request<'_> {
    /// Sends a delete. If it fails in any way, `find` decides whether the object is gone all the same.
    ///
    /// A gateway's 404 can look like the API's, and a repeat after a lost reply can be refused in any words.
    pub async fn remove<T, F>(&self, cx: &Context, find: impl FnOnce() -> F) -> Result<(), Error>
    where
        F: Future<Output = Result<Option<T>>>,
    {
        let Err(error) = self.send::<Ignored>(cx).await else { return Ok(()) };
        if matches!(find().await, Ok(None)) { Ok(()) } else { Err(error) }
    }
}
