//! What several types say in the same words.

use gpufleet_plugin::Problem;
use gpufleet_rules::names::{did_you_mean, nearest};

/// A longer list would bury the message.
const MOST_LISTED: usize = 20;

/// Says that Domino has no `noun` called `given`, and which it has.
pub fn no_such(noun: &str, given: &str, existing: &[String]) -> Problem {
    let mut detail = format!("Domino shows these credentials no {noun} {given:?}.");
    if !existing.is_empty() {
        let hint = did_you_mean(nearest(given, existing.iter().map(String::as_str)));
        detail = format!("{detail}{hint} It has {}.", listing(existing));
    }
    Problem::new(format!("No such {noun}"), detail)
}

pub fn listing(names: &[String]) -> String {
    let shown: Vec<_> = names.iter().take(MOST_LISTED).map(|name| format!("{name:?}")).collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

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

/// The `check` of a name that is also part of an import id.
pub fn check_word(name: &str) -> Result<(), String> {
    let is_unfit =
        |character: char| character.is_whitespace() || character.is_control() || character == '/';
    if matches!(name, "" | "." | "..") || name.contains(is_unfit) {
        return Err(format!(
            "{name:?} cannot be used here. Give one word, with no space and no `/`."
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_list_is_cut_and_the_nearest_name_is_offered() {
        let names: Vec<_> =
            (0..25).map(|n| format!("tier-{n}")).chain(["h100-large".into()]).collect();
        let text = no_such("hardware tier", "h100-lrage", &names).to_string();
        assert!(
            text.contains("Did you mean \"h100-large\"?") && text.ends_with("and 6 more."),
            "{text}"
        );
    }

    #[test]
    fn a_word_can_be_one_segment_of_an_import_id() {
        assert_eq!(check_word("com.cerebro.uWsgi_1-é"), Ok(()));
        for name in ["", "..", "a b", "a/b", "a\n", "a\u{1b}"] {
            assert!(check_word(name).is_err(), "{name:?}");
        }
    }
}
