//! The report for a terminal.

use std::fmt::{self, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::UnicodeWidthStr;

use super::picture;
use super::wording::{self, Span};
use crate::drift::finding::{Action, Category, Difference, Finding};
use crate::drift::report::Report;
use crate::printing::printable;

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const CYAN: Style = AnsiColor::Cyan.on_default();

/// A longer name does not push its neighbours' values to the right.
const NAME_WIDTH: usize = 36;

pub fn write(out: &mut String, report: &Report) -> fmt::Result {
    let (mark, style) = if report.is_clean() { ('✓', GREEN.bold()) } else { ('✗', RED.bold()) };
    writeln!(out, "{style}{mark} {}{style:#}", wording::verdict(report))?;
    writeln!(out, "  {DIM}{}{DIM:#}", wording::scope(report))?;
    for gap in &report.gaps {
        writeln!(out, "  {RED}{}{RED:#}", printable(gap))?;
    }

    for category in Category::ALL.into_iter().filter(|&category| report.count(category) > 0) {
        heading(out, wording::heading(category), colour(category))?;
        report.in_category(category).try_for_each(|it| finding(out, it))?;
    }
    if !report.accepted.is_empty() {
        heading(out, wording::ACCEPTED, Style::new())?;
        for address in &report.accepted {
            writeln!(out, "  = {}", printable(address))?;
            let changes = report.accepted_changes.get(address).map_or(&[][..], Vec::as_slice);
            rows(out, Category::Drift, changes)?;
        }
    }
    let unchecked = wording::unchecked(report);
    if !unchecked.is_empty() {
        heading(out, wording::UNCHECKED, Style::new())?;
        unchecked.iter().try_for_each(|entry| writeln!(out, "  ? {}", entry.text()))?;
    }
    fleet(out, &picture::lines(report))
}

fn fleet(out: &mut String, lines: &[picture::Line]) -> fmt::Result {
    if !lines.is_empty() {
        heading(out, wording::FLEET, Style::new())?;
    }
    lines.iter().try_for_each(|line| {
        let style = if line.is_faint { DIM } else { Style::new() };
        if !line.text.is_empty() {
            write!(out, "  {style}{}{style:#}", line.text)?;
        }
        writeln!(out, "{YELLOW}{}{YELLOW:#}", line.note())
    })
}

fn heading(out: &mut String, (title, advice): (&str, &str), colour: Style) -> fmt::Result {
    let style = colour.bold();
    writeln!(out, "\n{style}{title}{style:#}  {DIM}{advice}{DIM:#}")
}

fn finding(out: &mut String, finding: &Finding) -> fmt::Result {
    let mark = match finding.action {
        _ if finding.category == Category::Health => '!',
        _ if finding.category == Category::Drift => '~',
        Some(Action::Create | Action::Import) => '+',
        Some(Action::Delete | Action::Forget) => '-',
        Some(Action::Replace) => '±',
        Some(Action::Update | Action::Move) | None => '~',
    };
    let (colour, address) = (colour(finding.category), printable(&finding.address));
    let summary = styled(&wording::summary(finding));
    let line = format!("  {colour}{mark}{colour:#} {BOLD}{address}{BOLD:#}  {summary}");
    writeln!(out, "{}", line.trim_end())?;
    rows(out, finding.category, &finding.changes)?;
    finding.accept_with.iter().try_for_each(|line| {
        writeln!(out, "      {DIM}{}{DIM:#} {}", wording::TO_ACCEPT, printable(line))
    })
}

fn rows(out: &mut String, category: Category, changes: &[Difference]) -> fmt::Result {
    let rows = changes.iter().map(|it| wording::difference(category, it));
    let rows: Vec<_> = rows.map(|(name, spans)| (name.text(), styled(&spans))).collect();
    let widths = rows.iter().map(|(name, _)| name.width());
    let width = widths.filter(|&width| width <= NAME_WIDTH).max().unwrap_or(0);
    rows.iter().try_for_each(|(name, rest)| {
        writeln!(out, "      {name}{}  {rest}", " ".repeat(width.saturating_sub(name.width())))
    })
}

fn styled(spans: &[Span]) -> String {
    let styled = spans.iter().map(|span| {
        let style = match span {
            Span::Live(_) => RED,
            Span::Declared(_) => GREEN,
            Span::Manager(_) => BOLD,
            Span::Words(_) | Span::Name(_) | Span::Message(_) => Style::new(),
        };
        format!("{style}{}{style:#}", span.text())
    });
    styled.collect()
}

fn colour(category: Category) -> Style {
    match category {
        Category::Drift => YELLOW,
        Category::Unapplied => CYAN,
        Category::Health => RED,
    }
}
