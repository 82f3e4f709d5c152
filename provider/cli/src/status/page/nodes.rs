//! Every node's GPUs, by group. A small fleet gets a named tile for each node, and a large one a map and a list.

use std::cmp::Reverse;
use std::fmt::{self, Write};

use gpufleet_rules::Quantity;
use gpufleet_rules::fit::listed;
use gpufleet_rules::usage::{Gpus, GroupUsage, NodeUsage};

use super::markup::{Text, figure, legend, percent, segment};
use crate::status::overview::count;

/// Beyond this many nodes in all, their names would hide the shape of the fleet.
const MOST_NAMED_NODES: usize = 48;

/// A node that offers more, as slices or replicas, gets one bar in place of a square for each.
const MOST_SQUARES: u64 = 16;

pub fn write(out: &mut String, groups: &[GroupUsage]) -> fmt::Result {
    if groups.is_empty() {
        return Ok(());
    }
    let nodes: usize = groups.iter().map(|group| group.members.len()).sum();
    write!(out, "<section><div class=head><h2>Nodes <small>{nodes}</small></h2>")?;
    let marks = [
        ("held", "held"),
        ("free", "free"),
        ("unavailable", "unavailable"),
        ("sick", "unhealthy node"),
    ];
    legend(out, &marks)?;
    write!(out, "</div>")?;
    for group in groups {
        write!(
            out,
            "<div class=group><h3>{}</h3> <small>{}</small>",
            Text(&group.name),
            Text(&facts(group))
        )?;
        if nodes <= MOST_NAMED_NODES {
            tiles(out, &group.members)?;
        } else {
            map(out, &group.members)?;
            list(out, &group.members)?;
        }
        writeln!(out, "</div>")?;
    }
    writeln!(out, "</section>")
}

fn facts(group: &GroupUsage) -> String {
    let all = group.capacity;
    let model = group.members.first().map(|it| &it.model).filter(|model| {
        **model != group.name
            && !model.is_empty()
            && group.members.iter().all(|it| it.model == **model)
    });
    let unless_zero = |gpus: Gpus, word| (!gpus.is_zero()).then(|| format!("{gpus} {word}"));
    let facts = [
        model.cloned(),
        Some(format!("{} of {} held", all.held, all.gpus)),
        Some(format!("{} of {} free", all.free_nodes, count(all.nodes, "node"))),
        unless_zero(group.guaranteed.unwrap_or_default(), "guaranteed"),
        unless_zero(group.borrowed, "borrowed"),
        unless_zero(group.waiting, "waiting"),
    ];
    facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn tiles(out: &mut String, nodes: &[NodeUsage]) -> fmt::Result {
    write!(out, "<ul class=tiles>")?;
    for node in nodes {
        open(out, node)?;
        write!(out, "<b>{}</b>", Text(&node.name))?;
        squares(out, node)?;
        let remark = match node.faults.first() {
            Some(fault) => fault.clone(),
            None if node.is_free() => "free".to_owned(),
            None if node.held_by.is_empty() => format!("{} held", node.held),
            None => node.held_by.join(", "),
        };
        write!(out, "<small>{}</small>", Text(&remark))?;
    }
    write!(out, "</ul>")
}

/// In order of fullness, so that one sees how much of what is free is scattered.
fn map(out: &mut String, nodes: &[NodeUsage]) -> fmt::Result {
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|node| (node.faults.is_empty(), node.free, Reverse(node.held)));
    write!(out, "<ul class=map aria-hidden=true>")?;
    for node in nodes {
        open(out, node)?;
        squares(out, node)?;
    }
    write!(out, "</ul>")
}

fn list(out: &mut String, nodes: &[NodeUsage]) -> fmt::Result {
    if nodes.is_empty() {
        return Ok(());
    }
    write!(out, "<details><summary>List {}</summary>", count(nodes.len() as u64, "node"))?;
    write!(
        out,
        "<div class=wide><table class=nodes><thead><tr><th>Node<th>Held<th>Free<th>Unavailable"
    )?;
    write!(out, "<th>Held by<tbody>")?;
    for node in nodes {
        let mark = if node.faults.is_empty() { "" } else { " <mark>unhealthy</mark>" };
        write!(out, "<tr><th scope=row>{}{mark}", Text(&node.name))?;
        for gpus in [node.held, node.free, node.unavailable] {
            figure(out, Some(&gpus.to_string()))?;
        }
        write!(out, "<td>{}", Text(&listed(&node.held_by)))?;
    }
    write!(out, "</table></div></details>")
}

/// Opens a node's item, with all that is known of it for a tooltip.
fn open(out: &mut String, node: &NodeUsage) -> fmt::Result {
    let class = if node.faults.is_empty() { "" } else { " class=sick" };
    write!(out, "<li{class} title=\"{}: {} of {} held", Text(&node.name), node.held, node.gpus)?;
    node.faults
        .iter()
        .chain(&node.held_by)
        .try_for_each(|line| write!(out, "&#10;{}", Text(line)))?;
    write!(out, "\">")
}

fn squares(out: &mut String, node: &NodeUsage) -> fmt::Result {
    let count = node.gpus.0.round_up_to(Quantity::ONE).holds(Quantity::ONE);
    if count > MOST_SQUARES {
        write!(out, "<span class=bar>")?;
        segment(out, "held", Gpus::ZERO, node.held, node.gpus)?;
        segment(out, "free", node.held, node.free, node.gpus)?;
        segment(out, "unavailable", node.held + node.free, node.unavailable, node.gpus)?;
        return write!(out, "</span>");
    }
    write!(out, "<span class=cards>")?;
    for before in (0..count).map(Gpus::whole) {
        match node.held - before {
            held if held >= Gpus::whole(1) => write!(out, "<i class=held></i>")?,
            held if !held.is_zero() => {
                write!(
                    out,
                    "<i class=shared style=--part:{:.0}%></i>",
                    percent(held, Gpus::whole(1))
                )?;
            }
            _ if before < node.held + node.free => write!(out, "<i class=free></i>")?,
            _ => write!(out, "<i class=unavailable></i>")?,
        }
    }
    write!(out, "</span>")
}
