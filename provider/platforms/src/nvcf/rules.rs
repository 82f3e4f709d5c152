//! NVCF's rules for single values, so that a plan refuses what an apply would.

use std::collections::BTreeSet;

use gpufleet_plugin::{Attributes, Draft, Field, Problem, not_one_of};

type Verdict = Result<(), String>;

pub const MOST_TAGS: usize = 64;

const ROUTING_METHODS: [&str; 8] = [
    "power-of-two",
    "wait-and-widen",
    "round-robin",
    "random",
    "pulsar",
    "pulsar-wait-and-widen",
    "groq-multiregion",
    "pulsar-multiregion",
];

fn require(holds: bool, text: &str, rule: &str) -> Verdict {
    if holds { Ok(()) } else { Err(format!("{text:?} is not valid. {rule}")) }
}

fn is_word(text: &str, longest: usize, punctuation: &str) -> bool {
    (1..=longest).contains(&text.len())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}

fn is_name(text: &str, longest: usize, punctuation: &str) -> bool {
    is_word(text, longest, punctuation) && text.starts_with(|it: char| it.is_ascii_alphanumeric())
}

fn is_label(text: &str, longest: usize) -> bool {
    is_name(text, longest, "-") && !text.ends_with('-')
}

/// The server counts as Java does.
fn at_most(longest: usize, text: &str) -> Verdict {
    match text.encode_utf16().count() {
        length if length > longest => {
            Err(format!("This has {length} characters, and NVCF allows {longest}."))
        }
        _ => Ok(()),
    }
}

pub fn function_name(text: &str) -> Verdict {
    require(
        is_name(text, 128, "-_"),
        text,
        "Use up to 128 letters, digits, `-` and `_`, starting with a letter or digit.",
    )
}

pub fn secret_name(text: &str) -> Verdict {
    require(
        is_name(text, 48, "-_."),
        text,
        "Use up to 48 letters, digits, `-`, `_` and `.`, starting with a letter or digit.",
    )
}

pub fn secret_value(text: &str) -> Verdict {
    at_most(32_768, text.trim())
}

pub fn tag(text: &str) -> Verdict {
    require(
        is_word(text, 128, "-_:="),
        text,
        "A tag has up to 128 letters, digits, `-`, `_`, `:` and `=`.",
    )
}

pub fn description(text: &str) -> Verdict {
    at_most(256, text)
}

pub fn cluster_text(text: &str) -> Verdict {
    at_most(32, text)
}

pub fn cluster_name(text: &str) -> Verdict {
    let rule = "Use up to 32 lower-case letters, digits and `-`, starting and ending with a letter or digit.";
    require(is_label(text, 32) && text == text.to_lowercase(), text, rule)
}

pub fn region(text: &str) -> Verdict {
    require(
        is_label(text, 64) && text == text.to_lowercase(),
        text,
        "A region is in lower case, such as \"us-west-1\".",
    )
}

pub fn host_name(text: &str) -> Verdict {
    let holds =
        text.len() <= 253 && text.contains('.') && text.split('.').all(|it| is_label(it, 63));
    require(holds, text, "Give a host name such as \"nvcr.io\", with no scheme, port or path.")
}

pub fn uuid(text: &str) -> Verdict {
    let groups =
        text.split('-').map(|it| it.chars().all(|it| it.is_ascii_hexdigit()).then_some(it.len()));
    require(groups.eq([8, 4, 4, 4, 12].map(Some)), text, "Give the object's `id`, which is a UUID.")
}

/// What Java's `URI` can parse.
pub fn uri(text: &str) -> Verdict {
    let is_refused = |it: char| it.is_whitespace() || it.is_control() || "\"<>\\^`{|}".contains(it);
    let rule = "A URI is not empty, and has no spaces, quotes or braces.";
    require(!text.is_empty() && !text.contains(is_refused), text, rule)
}

pub fn absolute_uri(text: &str) -> Verdict {
    uri(text)?;
    require(
        text.contains("://"),
        text,
        "Give the whole address, with its scheme, such as https:// or oci://.",
    )
}

pub fn nca_id(text: &str) -> Verdict {
    let rule = "Give an account's NCA id. Only NVIDIA can share a function with everyone.";
    require(text.starts_with(|it: char| it.is_ascii_alphanumeric()), text, rule)
}

pub fn request_rate(text: &str) -> Verdict {
    rate(text, &["S", "M", "H", "D"])
}

pub fn token_rate(text: &str) -> Verdict {
    rate(text, &["S", "M", "H", "D", "W"])
}

fn rate(text: &str, units: &[&str]) -> Verdict {
    let mut seen = BTreeSet::new();
    let is_limit = |limit: &str| {
        limit.trim_start().split_once('-').is_some_and(|(count, unit)| {
            let is_count = count.starts_with(|it| ('1'..='9').contains(&it))
                && count.bytes().all(|it| it.is_ascii_digit());
            is_count && units.contains(&unit) && seen.insert(unit.to_owned())
        })
    };
    let rule = format!(
        "Write a rate as \"100-S,5000-D\", using each of {} at most once.",
        units.join(", ")
    );
    require(text == text.trim() && text.split(',').all(is_limit), text, &rule)
}

pub fn routing_method(text: &str) -> Verdict {
    let is_known = ROUTING_METHODS.contains(&text.to_lowercase().replace('_', "-").as_str());
    if is_known { Ok(()) } else { Err(not_one_of(text, &ROUTING_METHODS)) }
}

/// Refuses a collection with more than `most` entries.
pub fn too_many<T: Attributes, V>(
    config: &Draft<T>,
    field: Field<V>,
    most: usize,
) -> Option<Problem>
where
    V: gpufleet_plugin::AttributeValue + IntoIterator,
{
    let count = config.known(field)?.into_iter().count();
    (count > most).then(|| {
        Problem::invalid(format!("This has {count} entries, and NVCF allows {most}.")).at(field)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(rule: fn(&str) -> Verdict, good: &[&str], bad: &[&str]) {
        good.iter().for_each(|text| assert_eq!(rule(text), Ok(())));
        bad.iter().for_each(|text| assert!(rule(text).is_err(), "{text:?}"));
    }

    #[test]
    fn names_follow_the_servers_patterns() {
        check(
            function_name,
            &["A_b-1", &"a".repeat(128)],
            &["", "-a", "a.b", "é", &"a".repeat(129)],
        );
        check(secret_name, &["tls.key", &"a".repeat(48)], &["_a", "a b", &"a".repeat(49)]);
        check(tag, &["team:a=b", "_"], &["", "v1.2", "a/b"]);
        check(cluster_name, &["a", "oke-1"], &["Oke", "a-", "a.b", &"a".repeat(33)]);
        check(host_name, &["nvcr.io"], &["localhost", "https://nvcr.io", "nvcr.io:443", "a..b"]);
        check(
            uuid,
            &["0b6f2c1e-7d0a-4c3b-9e55-2f1d8a6b4c70"],
            &["", "logs", "0b6f2c1e-7d0a-4c3b-9e55"],
        );
    }

    #[test]
    fn a_rate_uses_each_unit_once() {
        check(
            request_rate,
            &["1-S", "100-S, 1000-D"],
            &["", "0-S", "1-s", "1-S,2-S", "1-W", "1-S,", " 1-S", "+1-S"],
        );
        check(token_rate, &["1-W"], &["1-Y"]);
    }

    #[test]
    fn length_is_counted_as_the_server_counts_it() {
        check(description, &[&"é".repeat(256)], &[&"😀".repeat(129)]);
    }
}
