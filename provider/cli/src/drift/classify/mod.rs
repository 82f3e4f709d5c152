//! Sorting what a plan holds into drift, unapplied changes and ill health.

mod attributes;
mod entries;
mod silencing;

use anyhow::Result;
use attributes::Comparison;
pub use entries::accepted;
use serde_json::Value;

use super::coverage::Mode;
use super::diff::Path;
use super::finding::{Action, Category, Difference, Finding, Shown};
use super::instance::Instance;
use super::plan::Plan;
use super::secrets::Secrets;

/// At most one finding of each category.
pub fn resource(instance: &Instance<'_>, mode: Mode) -> Vec<Finding> {
    let action = instance.action();
    let Comparison { drift, unapplied } = match action {
        _ if instance.was_deleted() => Comparison::of_deleted(instance),
        Some(Action::Update | Action::Replace) => Comparison::with_plan(instance),
        Some(Action::Delete) => Comparison::with_stored(instance),
        _ if mode.plans_nothing() => Comparison::with_stored(instance),
        _ => Comparison::default(),
    };
    let finding = |category, action, message, changes| Finding {
        provider: Some(instance.identity.provider().to_owned()),
        action,
        message,
        changes,
        ..Finding::new(category, instance.identity.address.to_owned())
    };
    let mut findings = Vec::new();

    // What is gone from the configuration as well is no loss, and nor is an old object that was to go.
    let is_wanted = action.is_some() || mode.plans_nothing() && instance.identity.deposed.is_none();
    let is_lost = instance.was_deleted() && is_wanted;
    if is_lost || !drift.is_empty() {
        let accept_with = silencing::lines(instance, &drift);
        let message = is_lost.then(|| "was deleted".into());
        findings.push(Finding { accept_with, ..finding(Category::Drift, action, message, drift) });
    }

    let cause = instance.own_cause.clone();
    let is_repair = !findings.is_empty() && action != Some(Action::Delete);
    if cause.is_some() || !unapplied.is_empty() || (action.is_some() && !is_repair) {
        let (implied, message) = cause.unzip();
        findings.push(finding(Category::Unapplied, action.or(implied), message, unapplied));
    }

    if let Some(illness) = illness(instance) {
        findings.push(finding(Category::Health, None, Some(illness), Vec::new()));
    }
    findings
}

/// Whether anything but its health changed outside, be that a finding or not.
pub fn changed_outside(instance: &Instance<'_>) -> bool {
    let is_planned = instance.planned.is_some();
    is_planned && (instance.was_deleted() || !Comparison::with_stored(instance).drift.is_empty())
}

fn illness(instance: &Instance<'_>) -> Option<String> {
    let status = &instance.live["status"];
    if !instance.is_ours() || status["ready"] != false {
        return None;
    }
    let words = ["phase", "reason"].into_iter().filter_map(|name| instance.quote(&status[name]));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    Some(if words.is_empty() { "is not ready".to_owned() } else { words.join(": ") })
}

/// The outputs that apply would change, except for those that only follow from other findings.
pub fn outputs(
    plan: &Plan<'_>,
    mode: Mode,
    has_findings: bool,
    secrets: &Secrets,
) -> Result<Vec<Finding>> {
    let (root, mut findings) = (Path::default(), Vec::new());
    for (name, change) in &plan.output_changes {
        let Some(action) = Action::of(&change.actions) else { continue };
        let is_unknown = root.is_flagged(&change.after_unknown.parse()?);
        if has_findings && action == Action::Update && (is_unknown || mode == Mode::RefreshOnly) {
            continue;
        }
        let mut finding = Finding::new(Category::Unapplied, format!("output.{name}"));
        if action == Action::Update {
            let marks = [change.before_sensitive.parse()?, change.after_sensitive.parse()?];
            let is_marked = marks.iter().any(|marks| root.is_flagged(marks));
            let show = |value: Value| Shown::of(&value, is_marked, secrets);
            finding.changes.push(Difference {
                attribute: Some("value".to_owned()),
                live: Some(show(change.before.parse()?)),
                declared: Some(if is_unknown {
                    Shown::Unknown
                } else {
                    show(change.after.parse()?)
                }),
                ..Difference::default()
            });
        }
        findings.push(Finding { action: Some(action), ..finding });
    }
    Ok(findings)
}

/// The `check` blocks and conditions that do not hold.
pub fn checks(plan: &Plan<'_>, secrets: &Secrets) -> Vec<Finding> {
    let instances = plan.checks.iter().flat_map(|check| &check.instances);
    let failed = instances.filter(|check| matches!(check.status.as_str(), "fail" | "error"));
    failed
        .map(|check| {
            let problems = check.problems.iter().map(|problem| secrets.mask(&problem.message));
            let words: Vec<_> = ["Check failed".to_owned()].into_iter().chain(problems).collect();
            Finding {
                message: Some(words.join(": ")),
                ..Finding::new(Category::Health, check.address.to_display.clone())
            }
        })
        .collect()
}
