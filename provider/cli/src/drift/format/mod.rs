//! The four ways to write a report.

mod json;
mod junit;
mod markdown;
mod picture;
mod text;
mod wording;

use clap::ValueEnum;

use super::report::{Category, Report};

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    /// For a terminal or a job's log
    Text,
    /// For a job summary or a comment
    Markdown,
    /// For programs
    Json,
    /// For a CI system's test report
    Junit,
}

impl Format {
    /// Text comes in colour, for the stream to strip where that is not wanted.
    pub fn render(self, report: &Report, fail_on: &[Category]) -> anyhow::Result<String> {
        let mut out = String::new();
        match self {
            Self::Text => text::write(&mut out, report)?,
            Self::Markdown => markdown::write(&mut out, report)?,
            Self::Json => json::write(&mut out, report)?,
            Self::Junit => junit::write(&mut out, report, fail_on)?,
        }
        Ok(out)
    }
}

/// The text on one line, without what a terminal would obey or XML forbids.
pub fn printable(text: &str) -> String {
    let uncoloured = anstream::adapter::strip_str(text).flat_map(str::chars);
    let spaced = uncoloured.map(|it| if it.is_whitespace() { ' ' } else { it });
    spaced.filter(|&it| !is_unprintable(it)).collect()
}

/// Controls, those that reorder text, and the two that are not characters.
fn is_unprintable(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// As in `1 resource` and `2 resources`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
