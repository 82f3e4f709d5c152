//! Where an object lives. Any other installation says "not found" too, which must not pass for a deletion.

use gpufleet_plugin::{Context, Problem, Result, WrongServer};

use crate::private;

const KEY: &str = "installation";

/// The installation that the provider's settings lead to.
pub struct Installation {
    /// As a sentence names it, such as `Run:ai control plane`.
    pub kind: &'static str,
    pub address: String,
}

impl Installation {
    /// Notes beside the resource's state that its object is here.
    pub fn save(&self, cx: &Context) -> Result<()> {
        private::set(KEY, self.address.as_str(), cx)
    }

    /// Judges the result of reading a resource's object. A found object lives here, even if the address is new.
    /// A missing object is gone only if this installation is where it was last seen.
    pub fn check<T>(&self, found: Option<T>, cx: &Context) -> Result<Option<T>> {
        match (found, private::get::<String>(KEY, cx)) {
            (Some(found), _) => self.save(cx).map(|()| Some(found)),
            (None, Some(last)) if last != self.address => Err(Problem::new(
                format!("Connected to another {}", self.kind),
                format!(
                    "This object was last seen at {last}. The provider's settings lead to {}, \
                     which does not have it. Correct them. If the change is meant, remove the \
                     object with `state rm`.",
                    self.address
                ),
            )
            .because_of(WrongServer::Another)),
            (None, _) => Ok(None),
        }
    }
}

/// Fails unless the `place` that state records for an object is the connected one. Elsewhere the object would
/// look deleted, or a stranger's object of the same name would be changed in its stead.
pub fn ensure_same(place: &str, in_state: &str, connected: &str) -> Result<()> {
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
