//! The forms of ids.

use gpufleet_plugin::{Problem, Result};

/// Numeric ids repeat from one control plane to the next, so that state could name a stranger's object.
pub fn same_object(noun: &str, id: &str, is_same: bool) -> Result<()> {
    if is_same {
        return Ok(());
    }
    Err(Problem::new(
        "This may be another control plane",
        format!(
            "The {noun} with the id {id} is not the one in state. Check `runai.url`. If the move \
             is meant, use `state rm` and import."
        ),
    ))
}

pub fn is_uuid(text: &str) -> bool {
    let is_digit = |c: char| matches!(c, '0'..='9' | 'a'..='f' | '-');
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(is_digit)
}

/// The `check` of a `cluster_id`, where a name is an easy mistake.
pub fn check_cluster_id(id: &str) -> Result<(), String> {
    let advice = "Use the `id` of a `gpufleet_runai_cluster` resource or data source.";
    if is_uuid(id) { Ok(()) } else { Err(format!("{id:?} is not a UUID in lower case. {advice}")) }
}

/// The `check` of the id of a project or a department.
pub fn check_numeric_id(id: &str) -> Result<(), String> {
    if id.parse::<u64>().is_ok_and(|number| number.to_string() == id) {
        return Ok(());
    }
    Err(format!("{id:?} is not an id, which is a number. Use the resource's `id`, not its `name`."))
}
