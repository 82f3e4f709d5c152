//! The ids that Domino makes.

/// The `check` of an id that Domino made.
pub fn check_id(id: &str) -> Result<(), String> {
    if id.len() == 24 && is_hex(id) {
        return Ok(());
    }
    Err(format!(
        "{id:?} is not a Domino id, which has 24 characters from 0-9 and a-f. A name will not do."
    ))
}

pub fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}
