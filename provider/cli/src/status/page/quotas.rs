//! The tree of quotas, with a bar for each.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::iter::successors;

use gpufleet_rules::usage::{Gpus, QuotaUsage};

use super::ROWS_SHOWN;
use super::markup::{Text, figure, legend, percent, segment};
use crate::status::document::Row;
use crate::status::overview;

const MARKS: [(&str, &str); 5] = [
    ("held", "held"),
    ("borrowed", "borrowed"),
    ("waiting", "waiting"),
    ("guaranteed", "guaranteed"),
    ("limit", "limit"),
];

/// Deeper levels would leave no room for the name.
const DEEPEST_INDENT: usize = 5;

pub fn write(out: &mut String, quotas: &[QuotaUsage]) -> fmt::Result {
    if quotas.is_empty() {
        return Ok(());
    }
    let table = overview::quotas(quotas);
    let rows: Vec<_> = quotas.iter().zip(&table.rows).collect();
    write!(out, "<section><div class=head><h2>{} <small>{}</small></h2>", table.title, rows.len())?;
    legend(out, &MARKS)?;
    write!(out, "</div><div class=wide>")?;
    if rows.len() <= ROWS_SHOWN * 3 / 2 {
        tree(out, table.columns, rows.iter())?;
    } else {
        tree(out, table.columns, busiest(quotas).into_iter().filter_map(|index| rows.get(index)))?;
        write!(out, "<details><summary>These are the busiest. Show all {}</summary>", rows.len())?;
        tree(out, table.columns, rows.iter())?;
        write!(out, "</details>")?;
    }
    writeln!(out, "</div></section>")
}

/// The places of the quotas that most need a look, and of those above them.
fn busiest(quotas: &[QuotaUsage]) -> BTreeSet<usize> {
    let (mut parents, mut lineage) = (Vec::new(), Vec::new());
    for (index, quota) in quotas.iter().enumerate() {
        lineage.truncate(quota.depth);
        parents.push(lineage.last().copied());
        lineage.push(index);
    }
    let mut ranked: Vec<_> = quotas.iter().enumerate().collect();
    ranked.sort_by_key(|(_, it)| {
        Reverse((it.closed, it.kind == "parent", it.waiting, it.borrowed, it.held))
    });
    let lineage_of = |(index, _): &(usize, _)| successors(Some(*index), |it| *parents.get(*it)?);
    ranked.iter().take(ROWS_SHOWN).flat_map(lineage_of).collect()
}

fn tree<'a>(
    out: &mut String,
    columns: &[&str],
    rows: impl Iterator<Item = &'a (&'a QuotaUsage, &'a Row)>,
) -> fmt::Result {
    write!(out, "<table class=quotas><thead><tr>")?;
    for (position, column) in columns.iter().enumerate() {
        write!(out, "<th>{column}{}", if position == 0 { "<td>" } else { "" })?;
    }
    write!(out, "<tbody>")?;
    for (quota, row) in rows {
        let (kind, depth, name) = (quota.kind, row.depth.min(DEEPEST_INDENT), Text(&row.name));
        let closed = if quota.closed { " <mark>closed</mark>" } else { "" };
        write!(out, "<tr class={kind}><th scope=row style=--depth:{depth}>{name}{closed}<td>")?;
        bar(out, quota)?;
        row.figures.iter().try_for_each(|it| figure(out, it.as_deref()))?;
    }
    write!(out, "</table>")
}

/// Each bar has its own scale, so that a small quota beside a large one still shows how full it is.
fn bar(out: &mut String, quota: &QuotaUsage) -> fmt::Result {
    let (guaranteed, limit) =
        (quota.guaranteed.unwrap_or_default(), quota.limit.unwrap_or_default());
    let room = quota.held.max(guaranteed).max(limit);
    // A long backlog may take as much of the bar as all the rest, and no more.
    let waiting =
        if room.is_zero() { quota.waiting } else { quota.waiting.min(room + room - quota.held) };
    let (scale, own) = (room.max(quota.held + waiting), quota.held - quota.borrowed);
    write!(out, "<div class=bar aria-hidden=true>")?;
    segment(out, "track", Gpus::ZERO, room, scale)?;
    segment(out, "held", Gpus::ZERO, own, scale)?;
    segment(out, "borrowed", own, quota.borrowed, scale)?;
    segment(out, "waiting", quota.held, waiting, scale)?;
    segment(out, "guaranteed", Gpus::ZERO, guaranteed, scale)?;
    if quota.limit.is_some() {
        write!(out, "<i class=limit style=\"left:{:.2}%\"></i>", percent(limit, scale))?;
    }
    write!(out, "</div>")
}
