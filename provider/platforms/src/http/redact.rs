//! Makes a server's words fit to show.

const HIDDEN: &str = "(hidden)";

/// Hiding anything shorter would garble ordinary words and numbers.
const SHORTEST_SECRET: usize = 6;

/// This many of a secret's first characters mark a quotation of it, even one that was cut short.
const OPENING: usize = 12;

const LONGEST_MESSAGE: usize = 2000;

/// Removes each secret, whether it is quoted whole, cut short, or escaped as in JSON.
pub(super) fn redact(text: &str, secrets: &[String]) -> String {
    let mut spellings: Vec<String> = secrets
        .iter()
        .map(|secret| secret.trim())
        .filter(|secret| secret.len() >= SHORTEST_SECRET)
        .flat_map(|secret| [secret.to_owned(), json_escaped(secret)])
        .collect();
    spellings.dedup();

    let (mut shown, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let quoted = spellings.iter().filter_map(|secret| quoted_length(rest, secret)).max();
        match quoted {
            Some(_) => shown.push_str(HIDDEN),
            None => shown.push(next),
        }
        rest = rest.get(quoted.unwrap_or(next.len_utf8())..).unwrap_or_default();
    }
    shown
}

/// How many bytes at the start of `text` quote `secret`, if enough do.
fn quoted_length(text: &str, secret: &str) -> Option<usize> {
    let common = text.chars().zip(secret.chars()).take_while(|(left, right)| left == right);
    let length: usize = common.map(|(character, _)| character.len_utf8()).sum();
    (length >= OPENING.min(secret.len())).then_some(length)
}

fn json_escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned()
}

/// Drops control characters, and cuts a long text between words, so that no secret is cut in two.
pub fn sanitize(text: &str) -> String {
    let printable = text.trim().chars().filter(|it| !it.is_control() || *it == '\n');
    let mut printable = printable.peekable();
    let mut shown: String = printable.by_ref().take(LONGEST_MESSAGE).collect();
    if printable.peek().is_some() {
        shown.truncate(shown.rfind(char::is_whitespace).unwrap_or(0));
        shown.push_str(" [...]");
    }
    shown
}

/// Describes a reply that did not decode, without the value that serde quotes: it may be a token.
pub(super) fn without_values(error: &serde_json::Error) -> String {
    let text = error.to_string();
    match (text.split_once('"'), text.rsplit_once('"')) {
        (Some((before, _)), Some((_, after))) => format!("{}{after}", before.trim_end()),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_whole_cut_short_or_escaped() {
        let secrets = ["première-ligne\n\"seconde\"".to_owned(), "hunter2".to_owned()];
        for (text, shown) in [
            ("got première-ligne\n\"seconde\"!", "got (hidden)!"),
            ("got première-lig...", "got (hidden)..."),
            (r#"{"v":"première-ligne\n\"seconde\""}"#, r#"{"v":"(hidden)"}"#),
            ("hunter2hunter2 and hunter", "(hidden)(hidden) and hunter"),
        ] {
            assert_eq!(redact(text, &secrets), shown);
        }
    }

    #[test]
    fn a_short_secret_does_not_garble_the_message() {
        assert_eq!(redact("404 not found", &["4".to_owned(), String::new()]), "404 not found");
    }

    #[test]
    fn a_long_message_is_cut_between_words_and_loses_its_control_characters() {
        let text = format!("\u{1b}[2Jé {}", "x".repeat(LONGEST_MESSAGE));
        assert_eq!(sanitize(&text), "[2Jé [...]");
    }
}
