//! The words on why one workload waits.

use gpufleet_kubernetes::Explanation;

use super::document::{Document, Entry, Section, Tone};
use super::overview::{holder, list, not_visible, quotas, sentences};

pub fn document(explanation: &Explanation) -> Document {
    let Explanation { workload, state, reason, obstacles, .. } = explanation;
    let obstacles = obstacles.iter().map(|it| Entry {
        subject: it.summary.clone(),
        detail: it.detail.clone(),
        ..Entry::default()
    });
    let sections = vec![
        Section::List(sentences("What the cluster says", Tone::Plain, reason.as_slice())),
        Section::List(list("What is in its way", Tone::Warning, obstacles)),
        Section::Table(quotas(&explanation.quotas)),
        Section::List(list(
            "Who holds its quota",
            Tone::Plain,
            explanation.holders.iter().map(holder),
        )),
        Section::List(not_visible(&explanation.not_visible)),
    ];
    Document {
        subject: format!("{} {workload}", workload.kind),
        summary: vec![state.clone()],
        sections,
    }
}
