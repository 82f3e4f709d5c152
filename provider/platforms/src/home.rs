//! Noticing that the provider's settings lead somewhere else than where state's objects are.

use gpufleet_plugin::{Problem, Result, WrongServer};

/// Fails unless the `place` that state records for an object is the connected one. Elsewhere the object would
/// look deleted, or a stranger's object of the same name would be changed in its stead.
pub fn same_home(place: &str, in_state: &str, connected: &str) -> Result<()> {
    if in_state == connected {
        return Ok(());
    }
    Err(Problem::new(
        format!("Connected to another {place}"),
        format!(
            "This object is in the {place} {in_state}, but the provider's settings lead to \
             {connected}. Correct them. To leave the object there and make another here, remove it \
             from state with `state rm`."
        ),
    )
    .because_of(WrongServer::Another))
}
