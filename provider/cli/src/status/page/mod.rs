//! The status as one HTML file. It has no script, and its policy forbids the browser to fetch anything.
//!
//! Every mark differs by its shape as well as its colour, and every bar has its numbers beside it.

mod markup;
mod nodes;
mod quotas;

use std::cmp::Reverse;
use std::fmt::{self, Write};

use gpufleet_rules::usage::{Gpus, Report};
use jiff::Timestamp;
use markup::{Text, figure, folded, legend, segment};

use super::document::{Entry, List, Row, Table, Tone};
use super::overview;

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

const ENTRIES_SHOWN: usize = 5;
const ROWS_SHOWN: usize = 16;

pub fn render(report: &Report, now: Timestamp) -> Result<String, fmt::Error> {
    let (mut page, subject) = (String::new(), overview::subject(report));
    let (out, subject) = (&mut page, Text(&subject));
    writeln!(out, "<!doctype html>\n<html lang=en>\n<meta charset=utf-8>")?;
    writeln!(out, "<meta http-equiv=Content-Security-Policy content=\"{POLICY}\">")?;
    writeln!(out, "<meta name=viewport content=\"width=device-width, initial-scale=1\">")?;
    writeln!(
        out,
        "<link rel=icon href=\"data:,\">\n<title>{subject}: GPUs</title>\n<style>\n{STYLE}</style>"
    )?;

    let schedulers: String =
        report.schedulers.iter().map(|it| format!("{} · ", it.title())).collect();
    let time = now.strftime("%Y-%m-%d %H:%M UTC");
    writeln!(out, "<header><h1>{subject}</h1><p>{schedulers}as of {time}</header>\n<main>")?;
    totals(out, report)?;

    writeln!(out, "<div class=columns><div class=findings>")?;
    findings(out, report)?;
    writeln!(out, "</div><div class=figures>")?;
    quotas::write(out, &report.quotas)?;
    nodes::write(out, &report.node_groups)?;
    projects(out, report)?;
    writeln!(out, "</div></div></main>")?;
    Ok(page)
}

fn totals(out: &mut String, report: &Report) -> fmt::Result {
    let (totals, all) = (report.totals, report.capacity);
    let of_all = all.map_or("GPUs".to_owned(), |all| format!("of {}", all.gpus.counted()));
    let waiting = overview::count(report.waiting.len() as u64, "workload");
    let unhealthy = overview::count(report.unhealthy_nodes.len() as u64, "unhealthy node");
    let tiles = [
        Some(("Held", totals.held, of_all)),
        all.map(|all| {
            ("Free", all.free, format!("with {}", overview::count(all.free_nodes, "whole node")))
        }),
        Some(("Waiting", totals.waiting, format!("for {waiting}"))),
        all.map(|all| ("Unavailable", all.unavailable, format!("with {unhealthy}"))),
        Some(("Outside queues", totals.outside_queues, "held with no quota".to_owned())),
    ];
    write!(out, "<section class=totals aria-label=\"GPUs in all\"><dl>")?;
    for (title, gpus, remark) in tiles.into_iter().flatten() {
        write!(out, "<div><dt>{title}<dd><b>{gpus}</b> {remark}</div>")?;
    }
    write!(out, "</dl>")?;
    if let Some(all) = all.filter(|all| !all.gpus.is_zero()) {
        write!(out, "<div class=bar aria-hidden=true>")?;
        segment(out, "held", Gpus::ZERO, all.held, all.gpus)?;
        segment(out, "free", all.held, all.free, all.gpus)?;
        segment(out, "unavailable", all.held + all.free, all.unavailable, all.gpus)?;
        write!(out, "</div>")?;
        let held = if report.only_projects.is_empty() { "held" } else { "held by any project" };
        legend(out, &[("held", held), ("free", "free"), ("unavailable", "unavailable")])?;
    }
    writeln!(out, "</section>")
}

fn findings(out: &mut String, report: &Report) -> fmt::Result {
    let (findings, [autoscaled, notes, not_visible]) =
        (overview::findings(report), overview::remarks(report));
    // What the user may not see bears on how to read all the rest.
    list(out, &not_visible)?;
    if findings.iter().all(|it| it.tone == Tone::Plain || it.entries.is_empty()) {
        let scope = if report.not_visible.is_empty() { "" } else { " as far as this user can see" };
        writeln!(
            out,
            "<section><h2>All is well</h2><p>Nothing waits, and nothing is unhealthy{scope}.</section>"
        )?;
    }
    findings.iter().chain([&autoscaled, &notes]).try_for_each(|it| list(out, it))
}

fn list(out: &mut String, List { title, tone, entries }: &List) -> fmt::Result {
    if entries.is_empty() {
        return Ok(());
    }
    let class = match tone {
        Tone::Plain => "plain",
        Tone::Warning => "warning",
        Tone::Fault => "fault",
    };
    write!(out, "<section class={class}><h2>{title} <small>{}</small></h2>", entries.len())?;
    folded(out, entries, ENTRIES_SHOWN, |out, entries| {
        write!(out, "<ul class=entries>")?;
        for Entry { subject, facts, detail } in entries {
            write!(out, "<li>")?;
            if !subject.is_empty() {
                write!(out, "<b>{}</b> <small>{}</small>", Text(subject), Text(facts))?;
            }
            detail.lines().try_for_each(|line| write!(out, "<p>{}</p>", Text(line)))?;
        }
        write!(out, "</ul>")
    })?;
    writeln!(out, "</section>")
}

/// Largest first, since only the first few are in view.
fn projects(out: &mut String, report: &Report) -> fmt::Result {
    let Table { title, columns, rows } = overview::projects(report);
    let mut rows: Vec<_> = report.projects.iter().zip(rows).collect();
    rows.sort_by_key(|(project, _)| Reverse(project.totals.held + project.totals.waiting));
    if rows.is_empty() {
        return Ok(());
    }
    write!(out, "<section><h2>{title} <small>{}</small></h2><div class=wide>", rows.len())?;
    folded(out, &rows, ROWS_SHOWN, |out, rows| {
        write!(out, "<table class=projects><thead><tr>")?;
        columns.iter().try_for_each(|column| write!(out, "<th>{column}"))?;
        write!(out, "<tbody>")?;
        for (_, Row { name, figures, .. }) in rows {
            write!(out, "<tr><th scope=row>{}", Text(name))?;
            figures.iter().try_for_each(|it| figure(out, it.as_deref()))?;
        }
        write!(out, "</table>")
    })?;
    writeln!(out, "</div></section>")
}
