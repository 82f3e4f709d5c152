//! A document for a job summary or a comment. All that comes from the cluster goes into code spans.

use std::fmt::{self, Write};

use super::document::{Document, Entry, List, Section, Table};
use crate::printing::code;

/// The most rows or entries in a section, since a job summary or a comment that is too long is refused whole.
const MOST: usize = 100;

pub fn render(document: &Document) -> Result<String, fmt::Error> {
    let mut out = format!("## {}\n\n", code(&document.subject));
    document.summary.iter().try_for_each(|line| writeln!(out, "- {line}"))?;
    for section in document.sections.iter().filter(|it| !it.is_empty()) {
        let count = match section {
            Section::Table(it) => table(&mut out, it).map(|()| it.rows.len())?,
            Section::List(it) => list(&mut out, it).map(|()| it.entries.len())?,
        };
        if count > MOST {
            writeln!(out, "\nAnd {} more, which `--format html` and `json` list.", count - MOST)?;
        }
    }
    Ok(out)
}

fn table(out: &mut String, table: &Table) -> fmt::Result {
    writeln!(out, "\n### {}\n\n| {} |", table.title, table.columns.join(" | "))?;
    writeln!(out, "|---|{}", "--:|".repeat(table.columns.len().saturating_sub(1)))?;
    for row in table.rows.iter().take(MOST) {
        // A bar ends a cell even within a code span, and a backslash before it would undo its escape.
        let name = code(&row.name.replace('|', "¦"));
        let figures: Vec<_> = row.figures.iter().map(|it| it.as_deref().unwrap_or("-")).collect();
        writeln!(out, "| {}{name} | {} |", "&emsp;".repeat(row.depth), figures.join(" | "))?;
    }
    Ok(())
}

fn list(out: &mut String, list: &List) -> fmt::Result {
    writeln!(out, "\n### {}\n", list.title)?;
    for Entry { subject, facts, detail } in list.entries.iter().take(MOST) {
        let head = match (subject.is_empty(), facts.is_empty()) {
            (true, _) => None,
            (false, true) => Some(format!("**{}**", code(subject))),
            (false, false) => Some(format!("**{}** {}", code(subject), code(facts))),
        };
        let lines: Vec<_> = head.into_iter().chain(detail.lines().map(code)).collect();
        writeln!(out, "- {}", lines.join("\n  - "))?;
    }
    Ok(())
}
