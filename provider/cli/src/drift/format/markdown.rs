//! The report for a job summary or a comment.
//!
//! All that comes from the plan goes into code spans. Backslashes would not do: GitHub and GitLab still turn
//! escaped text into links and mentions.

use std::fmt::{self, Write};

use super::picture;
use super::wording::{self, Span};
use crate::drift::finding::{Category, Difference, Finding};
use crate::drift::report::Report;
use crate::printing::{code, fence};

/// The most entries in a section, since a job summary or a comment that is too long is refused whole.
const MOST_ENTRIES: usize = 100;

pub fn write(out: &mut String, report: &Report) -> fmt::Result {
    let mark = if report.is_clean() { '✅' } else { '❌' };
    writeln!(out, "## {mark} {}\n", wording::verdict(report))?;
    writeln!(out, "{}", code(&wording::scope(report)))?;
    for gap in &report.gaps {
        writeln!(out, "\n> {}", code(gap))?;
    }
    for category in Category::ALL {
        let entries = report.in_category(category).map(finding).collect();
        section(out, wording::heading(category), entries)?;
    }
    let accepted = report.accepted.iter().map(|address| {
        let changes = report.accepted_changes.get(address).into_iter().flatten();
        [code(address)].into_iter().chain(changes.map(|it| row(Category::Drift, it))).collect()
    });
    section(out, wording::ACCEPTED, accepted.collect())?;
    section(out, wording::UNCHECKED, wording::unchecked(report).chunks(1).map(inline).collect())?;

    let lines = picture::lines(report);
    let picture: String = lines.iter().map(|it| format!("{}{}\n", it.text, it.note())).collect();
    if !picture.is_empty() {
        let ((title, caption), fence) = (wording::FLEET, fence(&picture, 3));
        writeln!(out, "\n### {title}\n\n{caption}\n\n{fence}text\n{picture}{fence}")?;
    }
    Ok(())
}

fn section(out: &mut String, (title, advice): (&str, &str), entries: Vec<String>) -> fmt::Result {
    if entries.is_empty() {
        return Ok(());
    }
    writeln!(out, "\n### {title}\n\n{advice}\n")?;
    entries.iter().take(MOST_ENTRIES).try_for_each(|entry| writeln!(out, "- {entry}"))?;
    match entries.len().saturating_sub(MOST_ENTRIES) {
        0 => Ok(()),
        more => writeln!(out, "- and {more} more, which the other formats list"),
    }
}

fn finding(finding: &Finding) -> String {
    let head = format!("**{}** {}", code(&finding.address), inline(&wording::summary(finding)));
    let rows = finding.changes.iter().map(|difference| row(finding.category, difference));
    let lines =
        finding.accept_with.iter().map(|it| format!("\n  - {} {}", wording::TO_ACCEPT, code(it)));
    [head.trim_end().to_owned()].into_iter().chain(rows).chain(lines).collect()
}

fn row(category: Category, difference: &Difference) -> String {
    let (name, spans) = wording::difference(category, difference);
    format!("\n  - {} {}", code(&name.text()), inline(&spans))
}

fn inline(spans: &[Span]) -> String {
    let piece = |span: &Span| match span {
        Span::Words(words) => (*words).to_owned(),
        other => code(&other.text()),
    };
    spans.iter().map(piece).collect()
}
