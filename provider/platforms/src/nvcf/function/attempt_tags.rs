//! The tags that say which apply made a version.
//!
//! Names are not unique, so only a tag can tell which version a create with a lost reply made, or which one an
//! apply made before it was killed. Versions keep their tags, so these formats cannot change.

use std::collections::BTreeSet;

/// Followed by a random number. The create removes this tag when it ends, and so does any later update.
const CREATING: &str = "gpufleet-creating:";

/// Followed by the id of the version that a rollout replaces, and a random number. This tag stays.
const REPLACES: &str = "gpufleet-replaces:";

/// A tag that no other version has.
pub fn unique(predecessor: Option<&str>) -> String {
    let number = fastrand::u64(..);
    match predecessor {
        Some(version_id) => format!("{REPLACES}{version_id}:{number:016x}"),
        None => format!("{CREATING}{number:016x}"),
    }
}

/// The tag of a create that has not ended.
pub fn unfinished(tags: &BTreeSet<String>) -> Option<&String> {
    tags.iter().find(|tag| tag.starts_with(CREATING))
}

/// The id of the version that this tag says was replaced.
pub fn predecessor(tag: &str) -> Option<&str> {
    Some(tag.strip_prefix(REPLACES)?.split_once(':')?.0)
}
