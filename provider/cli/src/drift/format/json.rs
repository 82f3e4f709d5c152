//! The report for programs.

use std::fmt::Write;

use serde_json::json;

use crate::drift::finding::Category;
use crate::drift::report::Report;
use crate::printing::is_unprintable;

/// Raised only when a field goes or changes its meaning.
const FORMAT_VERSION: u32 = 1;

pub fn write(out: &mut String, report: &Report) -> anyhow::Result<()> {
    let [drift, unapplied, health] = Category::ALL.map(|category| report.count(category));
    let document = json!({
        "format_version": FORMAT_VERSION,
        "clean": report.is_clean(),
        "mode": report.mode,
        "planned_at": report.planned_at,
        "incomplete": report.gaps,
        "unchecked": report.unchecked,
        "resources": report.resources,
        "counts": { "drift": drift, "unapplied": unapplied, "health": health },
        "findings": report.findings,
        "accepted": report.accepted,
        "accepted_changes": report.accepted_changes,
        "fleet": Vec::from_iter(report.fleet.clusters()),
    });
    // JSON lets a string hold some controls as they are, and this may be printed to a terminal.
    for character in serde_json::to_string_pretty(&document)?.chars() {
        if is_unprintable(character) && character != '\n' {
            write!(out, "\\u{:04x}", u32::from(character))?;
        } else {
            out.push(character);
        }
    }
    Ok(writeln!(out)?)
}
