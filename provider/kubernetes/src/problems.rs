//! The rules' findings as diagnostics.

use gpufleet_plugin::{AttributePath, Attributes, Plan, Problem};
use gpufleet_rules::Step;
use gpufleet_rules::fit::Finding;

/// A finding of the rules, at the attribute that it names.
pub fn diagnostic(finding: gpufleet_rules::Problem) -> Problem {
    let path =
        finding.attribute.steps().iter().fold(AttributePath::root(), |path, step| match step {
            Step::Name(name) => path.attribute(*name),
            Step::Key(key) => path.key(key.clone()),
            Step::Index(index) => path.index(i64::try_from(*index).unwrap_or(i64::MAX)),
        });
    Problem::new(finding.summary, finding.detail).at(path)
}

/// Fails with all of these findings, if there is any.
pub fn refuse(findings: Vec<gpufleet_rules::Problem>) -> gpufleet_plugin::Result<()> {
    Problem::all(findings.into_iter().map(diagnostic))
}

/// The findings of a translation that failed, as one error.
pub fn refusal(findings: Vec<gpufleet_rules::Problem>) -> Problem {
    refuse(findings)
        .err()
        .unwrap_or_else(|| Problem::bug("A translation failed and gave no reason."))
}

/// Adds the findings of checks to a plan, where the provider's `checks` decides what they become.
pub fn report<T: Attributes>(plan: &mut Plan<T>, findings: impl IntoIterator<Item = Finding>) {
    for Finding { problem, advisory } in findings {
        if advisory { plan.advise(diagnostic(problem)) } else { plan.finding(diagnostic(problem)) }
    }
}
