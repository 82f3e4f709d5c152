//! The sentences that the formats for people share.

use serde_json::Value;

use crate::drift::coverage::Mode;
use crate::drift::finding::{Action, Category, Difference, Finding, Shown};
use crate::drift::report::Report;
use crate::drift::secrets::MASK;
use crate::printing::{counted, printable};

/// The most characters of a value that are shown, and how many of them lead up to its first difference.
const VALUE_WIDTH: usize = 100;
const LEAD_IN: usize = 20;

/// A piece of a line. All but `Words` comes from the plan, and must stay text in every format.
pub enum Span {
    Words(&'static str),
    Name(String),
    Live(String),
    Declared(String),
    Manager(String),
    Message(String),
}

impl Span {
    pub fn text(&self) -> String {
        match self {
            Self::Words(words) => (*words).to_owned(),
            Self::Name(text)
            | Self::Live(text)
            | Self::Declared(text)
            | Self::Manager(text)
            | Self::Message(text) => printable(text),
        }
    }
}

pub fn verdict(report: &Report) -> String {
    let counts = Category::ALL.into_iter().zip(["drifted", "unapplied", "unhealthy"]);
    let counts: Vec<_> = counts
        .filter(|(category, _)| report.count(*category) > 0)
        .map(|(category, word)| format!("{} {word}", report.count(category)))
        .collect();
    let verdict = match (report.gaps.is_empty(), counts.is_empty()) {
        (true, true) if report.mode.plans_nothing() => "No drift, nothing unhealthy".to_owned(),
        (true, true) => "No drift, nothing unapplied, nothing unhealthy".to_owned(),
        (true, false) => counts.join(", "),
        (false, true) => "Incomplete plan".to_owned(),
        (false, false) => format!("Incomplete plan, with {} so far", counts.join(", ")),
    };
    match report.unchecked.iter().map(|it| it.addresses.len()).sum() {
        0 => verdict,
        unchecked => format!("{verdict}; {} not checked", counted(unchecked, "resource")),
    }
}

/// What the report rests on.
pub fn scope(report: &Report) -> String {
    let mut scope = counted(report.resources.values().sum(), "resource");
    if report.resources.keys().any(|provider| !provider.ends_with("/gpufleet")) {
        let shares = report.resources.iter().map(|(provider, count)| format!("{count} {provider}"));
        scope += &format!(" ({})", shares.collect::<Vec<_>>().join(", "));
    }
    scope += match report.mode {
        Mode::Normal => " in a plan",
        Mode::RefreshOnly => " in a refresh-only plan",
        Mode::Destroy => " in a destroy plan",
        Mode::State => " in a state",
    };
    scope.extend(report.planned_at.iter().map(|time| format!(" of {time}")));
    printable(&scope)
}

/// A section's title, and what to do about it.
pub fn heading(category: Category) -> (&'static str, &'static str) {
    match category {
        Category::Drift => {
            ("Drift", "Changed outside. Apply to undo it, or change the configuration to keep it.")
        }
        Category::Unapplied => ("Unapplied", "In the configuration, and waiting for an apply."),
        Category::Health => ("Health", "Not working as it should."),
    }
}

pub const ACCEPTED: (&str, &str) =
    ("Accepted", "Changed outside, but the configuration ignores it or agrees. No finding.");

pub const UNCHECKED: (&str, &str) = ("Not checked", "A plan checks these.");

/// What a state cannot tell.
pub const BEYOND_STATE: &str = "The configuration: changes to it, check blocks, ignore_changes, and the provider block's ignore_drift";

/// The entries under [`UNCHECKED`]. A plan has none.
pub fn unchecked(report: &Report) -> Vec<Span> {
    let resources = report.unchecked.iter().map(|it| Span::Message(it.to_string()));
    resources.chain((report.mode == Mode::State).then_some(Span::Words(BEYOND_STATE))).collect()
}

/// Leads up to a line of [`Finding::accept_with`].
pub const TO_ACCEPT: &str = "To keep it, add:";

pub const FLEET: (&str, &str) = ("Fleet", "As the refresh found it.");

/// What follows a finding's address.
pub fn summary(finding: &Finding) -> Vec<Span> {
    let remedy = finding.action.map(|action| match action {
        Action::Create => "apply will create it",
        Action::Update => "apply will update it",
        Action::Replace => "apply will replace it",
        Action::Delete => "apply will destroy it",
        Action::Forget => "apply will drop it from the state",
        Action::Import => "apply will import it",
        Action::Move => "apply will record that",
    });
    let mut spans = Vec::from_iter(finding.message.clone().map(Span::Message));
    if let Some(remedy) = remedy {
        spans.extend((!spans.is_empty()).then_some(Span::Words("; ")));
        spans.push(Span::Words(remedy));
    }
    spans
}

/// What differs, and how.
pub fn difference(category: Category, difference: &Difference) -> (Span, Vec<Span>) {
    let Difference { attribute, object, field, change, manager, .. } = difference;
    let [live, declared] = excerpts([&difference.live, &difference.declared].map(literal));
    let mut spans = match (live, declared) {
        (Some(live), Some(declared)) if category == Category::Unapplied => {
            vec![Span::Live(live), Span::Words(" → "), Span::Declared(declared)]
        }
        (Some(live), Some(declared)) => {
            let (live, declared) = (Span::Live(live), Span::Declared(declared));
            vec![Span::Words("is "), live, Span::Words(", declared "), declared]
        }
        (Some(live), None) => vec![Span::Words("is "), Span::Live(live)],
        (None, _) => Vec::new(),
    };

    // Values say all that there is to say of a field, but not that a whole object went.
    let event = match (attribute, field) {
        (None, _) => [field, change],
        (Some(_), None) => [object, change],
        (Some(_), Some(_)) if spans.is_empty() => [&None, change],
        (Some(_), Some(_)) => [&None, &None],
    };
    let event: Vec<_> = event.into_iter().filter_map(Option::as_deref).collect();
    if !event.is_empty() {
        spans.extend((!spans.is_empty()).then_some(Span::Words(": ")));
        spans.push(Span::Message(event.join(" ")));
    }
    if let Some(manager) = manager {
        let by = if event.is_empty() { ", changed by " } else { " by " };
        spans.extend([Span::Words(by), Span::Manager(manager.clone())]);
    }
    (Span::Name(attribute.clone().or_else(|| object.clone()).unwrap_or_default()), spans)
}

fn literal(shown: &Option<Shown>) -> Option<String> {
    shown.as_ref().map(|shown| match shown {
        Shown::Known(Value::Null) => "unset".to_owned(),
        Shown::Known(value) => value.to_string(),
        Shown::Sensitive => MASK.to_owned(),
        Shown::Unknown => "(known after apply)".to_owned(),
    })
}

/// Shortens long values to the part where they begin to differ.
fn excerpts(values: [Option<String>; 2]) -> [Option<String>; 2] {
    let [left, right] = values.each_ref().map(|value| value.as_deref().unwrap_or_default().chars());
    let shared = left.zip(right).take_while(|(left, right)| left == right).count();
    values.map(|value| {
        let value = value?;
        let length = value.chars().count();
        let start = if length > VALUE_WIDTH { shared.saturating_sub(LEAD_IN) } else { 0 };
        let excerpt: String = value.chars().skip(start).take(VALUE_WIDTH).collect();
        let dots = |is_cut| if is_cut { "…" } else { "" };
        Some(format!("{}{excerpt}{}", dots(start > 0), dots(start + VALUE_WIDTH < length)))
    })
}
