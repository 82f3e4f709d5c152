//! The report as JUnit XML: a suite for what was not looked at, and one for each category.

use std::fmt::{self, Write};

use super::wording::{self, Span};
use crate::drift::coverage::Mode;
use crate::drift::finding::{Category, Finding};
use crate::drift::report::Report;
use crate::printing::printable;

struct Case {
    name: String,
    /// The lines of what is wrong. Empty if it passes.
    problem: Vec<String>,
}

pub fn write(out: &mut String, report: &Report, fail_on: &[Category]) -> fmt::Result {
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(out, r#"<testsuites name="gpufleet drift">"#)?;
    let is_state = report.mode == Mode::State;
    if is_state {
        let case =
            |it: &Span| Case { name: it.text(), problem: vec![wording::UNCHECKED.1.to_owned()] };
        let cases: Vec<_> = wording::unchecked(report).iter().map(case).collect();
        suite(out, wording::UNCHECKED.0, "skipped", &cases)?;
    } else {
        let plan = Case { name: "The plan is complete".to_owned(), problem: report.gaps.clone() };
        suite(out, "Plan", "error", &[plan])?;
    }
    for category in Category::ALL.into_iter().filter(|it| !(is_state && *it == Category::Unapplied))
    {
        let mut cases: Vec<_> = report.in_category(category).map(case).collect();
        if cases.is_empty() && report.gaps.is_empty() {
            cases.push(Case { name: "Nothing found".to_owned(), problem: Vec::new() });
        }
        let element = if fail_on.contains(&category) { "failure" } else { "skipped" };
        suite(out, wording::heading(category).0, element, &cases)?;
    }
    writeln!(out, "</testsuites>")
}

fn case(finding: &Finding) -> Case {
    let plain = |spans: &[Span]| spans.iter().map(Span::text).collect::<String>();
    let rows = finding.changes.iter().map(|difference| {
        let (name, spans) = wording::difference(finding.category, difference);
        format!("{} {}", name.text(), plain(&spans))
    });
    let summary = Some(plain(&wording::summary(finding))).filter(|it| !it.is_empty());
    let lines = finding.accept_with.iter().map(|line| format!("{} {line}", wording::TO_ACCEPT));
    Case { name: finding.address.clone(), problem: rows.chain(summary).chain(lines).collect() }
}

/// `element` is how a case with a problem is marked.
fn suite(out: &mut String, name: &str, element: &str, cases: &[Case]) -> fmt::Result {
    let problems = cases.iter().filter(|case| !case.problem.is_empty()).count();
    let [failures, errors, skipped] =
        ["failure", "error", "skipped"].map(|it| if it == element { problems } else { 0 });
    let tests = cases.len();
    writeln!(
        out,
        r#"  <testsuite name="{name}" tests="{tests}" failures="{failures}" errors="{errors}" skipped="{skipped}">"#
    )?;
    for case in cases {
        write!(out, r#"    <testcase classname="{name}" name="{}">"#, escaped(&case.name))?;
        let lines: Vec<_> = case.problem.iter().map(|line| escaped(line)).collect();
        if let Some(first) = lines.first() {
            write!(out, r#"<{element} message="{first}">{}</{element}>"#, lines.join("\n"))?;
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "  </testsuite>")
}

fn escaped(text: &str) -> String {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&quot;")];
    entities.into_iter().fold(printable(text), |text, (raw, entity)| text.replace(raw, entity))
}
