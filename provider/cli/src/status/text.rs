//! A document for a terminal. It comes in colour, for the stream to strip where that is not wanted.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::document::{Document, Entry, List, Section, Table, Tone};
use crate::printing::printable;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();

/// A longer list would push the figures off the screen.
const MOST_ENTRIES: usize = 20;

pub fn render(document: &Document) -> Result<String, fmt::Error> {
    let mut out = format!("{BOLD}{}{BOLD:#}\n", printable(&document.subject));
    document.summary.iter().try_for_each(|line| writeln!(out, "{line}"))?;
    for section in document.sections.iter().filter(|it| !it.is_empty()) {
        out.push('\n');
        match section {
            Section::Table(it) => table(&mut out, it)?,
            Section::List(it) => list(&mut out, it)?,
        }
    }
    Ok(out)
}

fn table(out: &mut String, table: &Table) -> fmt::Result {
    let header: Vec<_> = table.columns.iter().map(|it| it.to_uppercase()).collect();
    let rows = table.rows.iter().map(|row| {
        let name = "  ".repeat(row.depth) + &printable(&row.name);
        let figures = row.figures.iter().map(|it| it.clone().unwrap_or_else(|| "-".to_owned()));
        [name].into_iter().chain(figures).collect()
    });
    let lines: Vec<Vec<_>> = [header].into_iter().chain(rows).collect();
    let width =
        |column| lines.iter().filter_map(|it| it.get(column)).map(|it: &String| it.width()).max();
    let widths: Vec<_> = (0..table.columns.len()).filter_map(width).collect();
    for (number, cells) in lines.iter().enumerate() {
        let style = if number == 0 { DIM } else { Style::new() };
        write!(out, "{style}")?;
        for (column, (cell, width)) in cells.iter().zip(&widths).enumerate() {
            let padding = " ".repeat(width - cell.width());
            match column {
                0 => write!(out, "{cell}{padding}")?,
                _ => write!(out, "  {padding}{cell}")?,
            }
        }
        writeln!(out, "{style:#}")?;
    }
    Ok(())
}

fn list(out: &mut String, list: &List) -> fmt::Result {
    let style = match list.tone {
        Tone::Plain => BOLD,
        Tone::Warning => AnsiColor::Yellow.on_default().bold(),
        Tone::Fault => AnsiColor::Red.on_default().bold(),
    };
    writeln!(out, "{style}{}{style:#}", list.title)?;
    for Entry { subject, facts, detail } in list.entries.iter().take(MOST_ENTRIES) {
        let mut indent = "  ";
        if !subject.is_empty() {
            let gap = if facts.is_empty() { "" } else { "  " };
            writeln!(out, "  {BOLD}{}{BOLD:#}{gap}{}", printable(subject), printable(facts))?;
            indent = "    ";
        }
        detail.lines().try_for_each(|line| writeln!(out, "{indent}{}", printable(line)))?;
    }
    match list.entries.len().saturating_sub(MOST_ENTRIES) {
        0 => Ok(()),
        more => writeln!(out, "  {DIM}and {more} more, which --format html and json list{DIM:#}"),
    }
}
