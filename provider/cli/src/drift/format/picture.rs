//! The picture of the fleet, in lines for a font of fixed width.

use std::collections::{BTreeMap, BTreeSet};

use unicode_width::UnicodeWidthStr;

use crate::drift::finding::Category;
use crate::drift::fleet::{Amount, Cluster, NodeGroup, Quota, Share};
use crate::drift::report::Report;
use crate::drift::secrets::MASK;
use crate::printing::{counted, printable};

const BAR_WIDTH: usize = 24;

/// A picture of thousands of quotas would bury the findings above it.
const MOST_ROWS: usize = 60;

const LEGEND: &str = "█ guaranteed  ▒ up to the limit  · the rest of the hardware";
const NO_HARDWARE: &str =
    "Where the hardware is not known, a bar is drawn against the largest figure.";

pub struct Line {
    pub text: String,
    pub is_faint: bool,
    warnings: Vec<String>,
}

/// Empty if the plan has no cluster, node group or quota.
pub fn lines(report: &Report) -> Vec<Line> {
    let mut lines = Vec::new();
    for cluster in report.fleet.clusters() {
        for block in [title(cluster), node_groups(cluster, report), quotas(cluster, report)] {
            if !lines.is_empty() && !block.is_empty() {
                lines.push(Line::plain(String::new()));
            }
            lines.extend(block);
        }
    }
    lines
}

impl Line {
    /// What goes after the text if the line deserves a look.
    pub fn note(&self) -> String {
        let warnings = self.warnings.join(", ");
        if warnings.is_empty() { warnings } else { format!("  ← {warnings}") }
    }

    fn plain(text: String) -> Self {
        Self { text, is_faint: false, warnings: Vec::new() }
    }
}

fn title(cluster: &Cluster) -> Vec<Line> {
    let models: Vec<_> = cluster.gpus.iter().map(|(model, n)| format!("{n} × {model}")).collect();
    let models = if models.is_empty() { "no GPUs".to_owned() } else { models.join(", ") };
    let title = cluster.name.iter().map(|name| printable(&format!("Cluster {name}: {models}")));
    title.map(Line::plain).collect()
}

fn node_groups(cluster: &Cluster, report: &Report) -> Vec<Line> {
    let row = |group: &NodeGroup| {
        let mut warnings = marks(report, &group.address);
        if !group.unhealthy_nodes.is_empty() {
            warnings.push(format!("{} unhealthy", counted(group.unhealthy_nodes.len(), "node")));
        }
        let accelerator = group.accelerator_type.clone().unwrap_or_default();
        (
            [group.name.clone(), group.nodes.to_string(), group.gpus.to_string(), accelerator],
            warnings,
        )
    };
    let rows = cluster.node_groups.iter().take(MOST_ROWS).map(row).collect();
    table(["Node group", "Nodes", "GPUs", "Accelerator"], rows, cluster.node_groups.len())
}

fn quotas(cluster: &Cluster, report: &Report) -> Vec<Line> {
    let amounts = cluster.quotas.iter().flat_map(|quota| &quota.shares);
    let amounts = amounts.flat_map(|share| [known(share.guaranteed), known(share.limit)]);
    let largest = amounts.flatten().fold(0.0, f64::max);

    let (mut rows, mut lacks_hardware) = (Vec::new(), false);
    for (branch, below, quota) in tree(&cluster.quotas) {
        let (mut label, mut warnings) = (branch + &quota.name, marks(report, &quota.address));
        for share in &quota.shares {
            let hardware = cluster.hardware(share.place.as_deref());
            lacks_hardware |= hardware.is_none();
            warnings.extend(hardware.and_then(|hardware| excess(share, hardware as f64)));
            let mut drawing = bar(share, hardware.map_or(largest, |hardware| hardware as f64));
            drawing.extend(hardware.map(|hardware| format!(" of {hardware}")));
            drawing.extend(share.place.as_ref().map(|place| format!(" in {place}")));
            let (guaranteed, limit) = (figure(share.guaranteed, "-"), figure(share.limit, "none"));
            rows.push(([label, guaranteed, limit, drawing], warnings));
            (label, warnings) = (below.clone(), Vec::new());
        }
    }
    let mut lines = table(["Quota", "Guaranteed", "Limit", "GPUs"], rows, cluster.quotas.len());
    let legend = [LEGEND].into_iter().chain(lacks_hardware.then_some(NO_HARDWARE));
    if !lines.is_empty() {
        lines.extend(legend.map(|it| Line { is_faint: true, ..Line::plain(it.to_owned()) }));
    }
    lines
}

/// The first quotas, each after its parent, with the branches that lead to it and that go on below it.
fn tree(quotas: &[Quota]) -> Vec<(String, String, &Quota)> {
    let mut children = BTreeMap::<_, Vec<_>>::new();
    for quota in quotas {
        children.entry(quota.parent.as_deref()).or_default().push(quota);
    }
    // Those with a parent come last. They are left over if it is not in the plan, or is their own descendant.
    let mut roots: Vec<_> = quotas.iter().collect();
    let names: BTreeSet<_> = quotas.iter().map(|quota| &quota.name).collect();
    roots.sort_by_cached_key(|quota| quota.parent.as_ref().is_some_and(|it| names.contains(it)));

    let mut pending: Vec<_> =
        roots.into_iter().rev().map(|root| (String::new(), String::new(), root)).collect();
    let mut rows: Vec<(_, _, &Quota)> = Vec::new();
    while let Some((branch, below, quota)) = pending.pop().filter(|_| rows.len() < MOST_ROWS) {
        if rows.iter().any(|(_, _, shown)| std::ptr::eq(*shown, quota)) {
            continue;
        }
        let own = children.remove(&Some(quota.name.as_str())).filter(|_| quota.name != MASK);
        for (from_last, child) in own.into_iter().flatten().rev().enumerate() {
            let (fork, stem) =
                if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((below.clone() + fork, below.clone() + stem, child));
        }
        rows.push((branch, below, quota));
    }
    rows
}

/// The whole bar stands for `scale` GPUs. Even the length of a sensitive amount is not drawn.
fn bar(share: &Share, scale: f64) -> String {
    if [share.guaranteed, share.limit].iter().any(|it| matches!(it, Some(Amount::Sensitive))) {
        return "?".repeat(BAR_WIDTH);
    }
    let cells = |gpus: f64| ((gpus / scale * BAR_WIDTH as f64).ceil() as usize).min(BAR_WIDTH);
    let guaranteed = known(share.guaranteed).map_or(0, cells);
    let limit = known(share.limit).map_or(BAR_WIDTH, cells).max(guaranteed);
    ["█".repeat(guaranteed), "▒".repeat(limit - guaranteed), "·".repeat(BAR_WIDTH - limit)].concat()
}

fn excess(share: &Share, hardware: f64) -> Option<String> {
    let amounts = [("guarantee", share.guaranteed), ("limit", share.limit)];
    let (name, _) =
        amounts.into_iter().find(|(_, it)| known(*it).is_some_and(|it| it > hardware))?;
    Some(format!("{name} exceeds the hardware"))
}

fn known(amount: Option<Amount>) -> Option<f64> {
    match amount? {
        Amount::Known(gpus) => Some(gpus),
        Amount::Sensitive => None,
    }
}

fn figure(amount: Option<Amount>, missing: &str) -> String {
    let unknown = if amount.is_some() { MASK } else { missing };
    known(amount).map_or_else(|| unknown.to_owned(), |gpus| gpus.to_string())
}

fn marks(report: &Report, address: &str) -> Vec<String> {
    let findings = report.findings.iter().filter(|finding| finding.address == address);
    let words = findings.filter_map(|finding| match finding.category {
        Category::Drift => Some("drifted"),
        // A failed condition has the resource's address too, but no provider.
        Category::Health => finding.provider.as_ref().map(|_| "not ready"),
        Category::Unapplied => None,
    });
    words.map(str::to_owned).collect()
}

/// A name, two figures and a description in each row, for the first of `total` things.
fn table(header: [&str; 4], rows: Vec<([String; 4], Vec<String>)>, total: usize) -> Vec<Line> {
    if rows.is_empty() {
        return Vec::new();
    }
    let rows = rows.into_iter().map(|(cells, warnings)| (cells.map(|it| printable(&it)), warnings));
    let rows: Vec<_> = [(header.map(str::to_owned), Vec::new())].into_iter().chain(rows).collect();
    let [names, firsts, seconds] = [0, 1, 2]
        .map(|column| rows.iter().map(|(cells, _)| cells[column].width()).max().unwrap_or(0));
    let pad = |cell: &str, width: usize| " ".repeat(width.saturating_sub(cell.width()));

    let lines =
        rows.into_iter().enumerate().map(|(position, ([name, first, second, rest], warnings))| {
            let pads = [pad(&name, names) + &pad(&first, firsts), pad(&second, seconds)];
            let text = format!("{name}  {}{first}  {}{second}  {rest}", pads[0], pads[1]);
            Line { text: text.trim_end().to_owned(), is_faint: position == 0, warnings }
        });
    let more = total.saturating_sub(MOST_ROWS);
    lines.chain((more > 0).then(|| Line::plain(format!("and {more} more")))).collect()
}
