//! Names of vendors' objects: what one may be, and what to say when it finds none or several.

use gpufleet_plugin::{Problem, Result};
use gpufleet_rules::names::{did_you_mean, nearest};

/// A longer list would bury the message.
const MOST_LISTED: usize = 20;

/// The `check` of a name that is also a segment of a path and of an import id.
pub fn check_word(name: &str) -> Result<(), String> {
    let is_unfit = |c: char| c == '/' || c.is_whitespace() || c.is_control();
    if matches!(name, "" | "." | "..") || name.contains(is_unfit) {
        return Err(format!(
            "{name:?} cannot be a name. Give one word, with no space and no \"/\"."
        ));
    }
    Ok(())
}

/// The `check` of a path that starts at the root.
pub fn check_absolute(path: &str) -> Result<(), String> {
    if path.starts_with('/') { Ok(()) } else { Err(format!("{path:?} must start with \"/\".")) }
}

/// Says that there is no `noun` called `given`, offers the nearest of those that exist, and lists them.
pub fn no_such(noun: &str, given: &str, existing: &[impl AsRef<str>]) -> Problem {
    let mut detail = format!("These credentials can see no {noun} {given:?}.");
    if !existing.is_empty() {
        let hint = did_you_mean(nearest(given, existing.iter().map(AsRef::as_ref)));
        detail = format!("{detail}{hint} They can see {}.", listing(existing));
    }
    Problem::new(format!("No such {noun}"), detail)
}

/// As [`no_such`], for an id that the vendor made, beside which other ids would be no help.
pub fn no_such_id(noun: &str, id: &str) -> Problem {
    no_such(noun, id, &[""; 0])
}

/// Says that an object which an apply is working on has been deleted.
pub fn gone(noun: &str, name: &str) -> Problem {
    Problem::new(
        format!("The {noun} {name:?} is gone"),
        "Something else removed it after the plan was made. Plan again.",
    )
}

/// Picks the one object that an id or a name stands for. `keys` gives an object's id and name.
pub fn only_one<T>(
    noun: &str,
    given: &str,
    all: impl IntoIterator<Item = T>,
    keys: fn(&T) -> (&str, &str),
) -> Result<T> {
    let mut all = Vec::from_iter(all);
    if let Some(index) = all.iter().position(|it| keys(it).0 == given) {
        return Ok(all.swap_remove(index));
    }
    let (mut named, others): (Vec<_>, Vec<_>) = all.into_iter().partition(|it| keys(it).1 == given);
    if named.len() > 1 {
        let ids = listing(&Vec::from_iter(named.iter().map(|it| keys(it).0)));
        let detail =
            format!("More than one {noun} is named {given:?}. Give one of their ids: {ids}.");
        return Err(Problem::new("Ambiguous name", detail));
    }
    let names = Vec::from_iter(others.iter().map(|it| keys(it).1));
    named.pop().ok_or_else(|| no_such(noun, given, &names))
}

/// The first few names, in quotes.
pub fn listing(names: &[impl AsRef<str>]) -> String {
    let shown = names.iter().take(MOST_LISTED).map(|name| format!("{:?}", name.as_ref()));
    let shown = Vec::from_iter(shown).join(", ");
    match names.len().saturating_sub(MOST_LISTED) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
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
    fn an_id_wins_over_a_name_and_a_shared_name_picks_nothing() {
        let all = [("1", "twin"), ("2", "twin"), ("3", "1"), ("4", "single")];
        let pick = |given| only_one("thing", given, all, |it| *it).map_err(|it| it.to_string());
        assert_eq!((pick("1"), pick("single")), (Ok(all[0]), Ok(all[3])));
        assert!(pick("twin").unwrap_err().ends_with(r#"their ids: "1", "2"."#));
        assert!(pick("singel").unwrap_err().contains("Did you mean \"single\"?"));
    }

    #[test]
    fn a_word_can_be_one_segment_of_an_import_id() {
        assert_eq!(check_word("com.cerebro.uWsgi_1-é"), Ok(()));
        for name in ["", "..", "a b", "a/b", "a\n", "a\u{1b}"] {
            assert!(check_word(name).is_err(), "{name:?}");
        }
    }
}
