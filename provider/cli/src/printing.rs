//! Making text fit to print, and printing it.

use std::io::{self, ErrorKind, IsTerminal, Write};

use anstream::{AutoStream, ColorChoice};

/// The text on one line, without what a terminal would obey or XML forbids.
pub fn printable(text: &str) -> String {
    let uncoloured = anstream::adapter::strip_str(text).flat_map(str::chars);
    let spaced = uncoloured.map(|it| if it.is_whitespace() { ' ' } else { it });
    spaced.filter(|&it| !is_unprintable(it)).collect()
}

/// Controls, those that reorder text, and the two that are not characters.
pub fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// As in `1 resource` and `2 resources`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The text as a code span of Markdown, in which nothing is a link, a mention or a tag.
pub fn code(text: &str) -> String {
    let text = printable(text);
    let fence = fence(&text, 1);
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A run of backticks that nothing in the text can close.
pub fn fence(text: &str, shortest: usize) -> String {
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(shortest.max(longest + 1))
}

/// Writes to standard output, in colour only where that is a terminal.
pub fn print(text: &str) -> io::Result<()> {
    let stdout = io::stdout().lock();
    // `Auto` honours NO_COLOR and TERM.
    let colour = if stdout.is_terminal() { ColorChoice::Auto } else { ColorChoice::Never };
    let mut stdout = AutoStream::new(stdout, colour);
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader such as `head` has seen enough, and the exit code still tells the result.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// The first few names, and how many more there are.
pub fn some_of(names: &[String]) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{} and {} more", first.join(", "), rest.len())
        }
        _ => names.join(", "),
    }
}

/// An HCL string that stays text.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace("${", "$${").replace("%{", "%%{")
}
