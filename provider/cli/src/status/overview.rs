//! The words of a cluster's status.

use gpufleet_rules::fit::listed;
use gpufleet_rules::usage::{Capacity, Fault, Gpus, Holder, QuotaUsage, Report, Trouble, Waiting};

use super::document::{Document, Entry, List, Row, Section, Table, Tone};
use crate::printing::counted;

pub fn document(report: &Report) -> Document {
    let tables = [quotas(&report.quotas), projects(report), node_groups(report)];
    let lists = findings(report).into_iter().chain(remarks(report));
    let sections = tables.into_iter().map(Section::Table).chain(lists.map(Section::List));
    Document { subject: subject(report), summary: summary(report), sections: sections.collect() }
}

pub fn subject(report: &Report) -> String {
    match (report.only_projects.as_slice(), &report.cluster) {
        ([], Some(cluster)) => format!("Cluster {cluster}"),
        ([], None) => "Cluster".to_owned(),
        (projects, cluster) => format!(
            "Project{} {}{}",
            if projects.len() == 1 { "" } else { "s" },
            listed(projects),
            cluster.as_ref().map(|name| format!(" in cluster {name}")).unwrap_or_default()
        ),
    }
}

fn summary(report: &Report) -> Vec<String> {
    let totals = report.totals;
    let work = format!(
        "Work holds {} ({} outside any queue) and waits for {}.",
        totals.held.counted(),
        totals.outside_queues,
        totals.waiting
    );
    let nodes = report.capacity.map(|Capacity { gpus, held, free, unavailable, free_nodes, nodes, .. }| {
        let gpus = gpus.counted();
        format!("{gpus}: {held} held, {free} free, {unavailable} unavailable. Free nodes: {free_nodes} of {nodes}.")
    });
    nodes.into_iter().chain([work]).collect()
}

pub fn count(number: u64, noun: &str) -> String {
    counted(number.try_into().unwrap_or(usize::MAX), noun)
}

fn figures<const N: usize>(figures: [Option<Gpus>; N]) -> Vec<Option<String>> {
    figures.into_iter().map(|figure| Some(figure?.to_string())).collect()
}

pub fn quotas(quotas: &[QuotaUsage]) -> Table {
    let has_several_schedulers = quotas.windows(2).any(|it| it[0].scheduler != it[1].scheduler);
    let row = |it: &QuotaUsage| Row {
        name: if has_several_schedulers && it.depth == 0 && !it.scheduler.is_built_in() {
            format!("{} ({})", it.name, it.scheduler.title())
        } else {
            it.name.clone()
        },
        depth: it.depth,
        figures: figures([
            Some(it.held),
            it.guaranteed,
            it.guaranteed.and(Some(it.borrowed)),
            it.limit,
            Some(it.waiting),
        ]),
    };
    Table {
        title: "Quotas",
        columns: &["Quota", "Held", "Guaranteed", "Borrowed", "Limit", "Waiting"],
        rows: quotas.iter().map(row).collect(),
    }
}

pub fn projects(report: &Report) -> Table {
    let rows = report.projects.iter().map(|it| Row {
        name: it.name.clone(),
        depth: 0,
        figures: figures([
            Some(it.totals.held),
            it.guaranteed,
            it.guaranteed.and(Some(it.borrowed)),
            Some(it.totals.waiting),
            Some(it.totals.outside_queues),
        ]),
    });
    Table {
        title: "Projects",
        columns: &["Project", "Held", "Guaranteed", "Borrowed", "Waiting", "Outside queues"],
        rows: rows.collect(),
    }
}

fn node_groups(report: &Report) -> Table {
    let rows = report.node_groups.iter().map(|it| Row {
        name: it.name.clone(),
        depth: 0,
        figures: figures([
            Some(Gpus::whole(it.capacity.nodes)),
            Some(Gpus::whole(it.capacity.free_nodes)),
            Some(it.capacity.gpus),
            Some(it.capacity.held),
            Some(it.capacity.free),
            it.guaranteed,
            it.guaranteed.and(Some(it.borrowed)),
            Some(it.waiting),
        ]),
    });
    Table {
        title: "Node groups",
        columns: &[
            "Node group",
            "Nodes",
            "Free nodes",
            "GPUs",
            "Held",
            "Free",
            "Guaranteed",
            "Borrowed",
            "Waiting",
        ],
        rows: rows.collect(),
    }
}

/// What someone may have to act on. What waits comes first.
pub fn findings(report: &Report) -> [List; 6] {
    let fault = |it: &Fault| Entry {
        subject: it.name.clone(),
        detail: it.reason.clone(),
        ..Entry::default()
    };
    let trouble = |it: &Trouble| Entry {
        subject: it.workload.to_string(),
        facts: it.workload.kind.clone(),
        detail: it.reason.clone(),
    };
    let outside = report.holders.iter().filter(|it| it.quota.is_none());
    [
        list("Waiting", Tone::Warning, report.waiting.iter().map(waiting)),
        list("Closed quotas", Tone::Warning, report.closed_quotas.iter().map(fault)),
        list("Unhealthy nodes", Tone::Fault, report.unhealthy_nodes.iter().map(fault)),
        list("Failing while holding GPUs", Tone::Fault, report.failing.iter().map(trouble)),
        list("Could not restart", Tone::Fault, report.cannot_restart.iter().map(trouble)),
        list("Held outside any queue", Tone::Plain, outside.map(holder)),
    ]
}

/// What is only good to know.
pub fn remarks(report: &Report) -> [List; 3] {
    let autoscaled = report.autoscaled.iter().map(|it| Entry {
        subject: it.workload.to_string(),
        facts: format!(
            "{}, {} ready, between {} and {}",
            count(it.replicas.into(), "replica"),
            it.ready,
            it.min,
            it.max
        ),
        ..Entry::default()
    });
    [
        list("Autoscaled", Tone::Plain, autoscaled),
        sentences("Notes", Tone::Plain, &report.notes),
        not_visible(&report.not_visible),
    ]
}

pub fn not_visible(losses: &[String]) -> List {
    sentences("Not visible to this user", Tone::Warning, losses)
}

pub fn sentences(title: &'static str, tone: Tone, all: &[String]) -> List {
    list(title, tone, all.iter().map(|it| Entry { detail: it.clone(), ..Entry::default() }))
}

pub fn list(title: &'static str, tone: Tone, entries: impl Iterator<Item = Entry>) -> List {
    List { title, tone, entries: entries.collect() }
}

fn waiting(it: &Waiting) -> Entry {
    let quota = it.quota.as_ref().map(|name| format!(", quota {name}")).unwrap_or_default();
    Entry {
        subject: it.workload.to_string(),
        facts: format!(
            "{}, {} for {}{quota}",
            it.workload.kind,
            it.gpus.counted(),
            count(it.pods, "pod")
        ),
        detail: it.reason.clone(),
    }
}

pub fn holder(it: &Holder) -> Entry {
    Entry {
        subject: it.workload.to_string(),
        facts: format!("{}, {} in {}", it.workload.kind, it.gpus.counted(), count(it.pods, "pod")),
        ..Entry::default()
    }
}
