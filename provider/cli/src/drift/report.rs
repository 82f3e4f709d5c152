//! What the report says, whatever its format.

use std::collections::BTreeMap;

use clap::ValueEnum;
use serde::Serialize;
use serde_json::Value;

use super::classify;
use super::coverage::{self, Mode};
use super::fleet::Cluster;
use super::instance::Instance;
use super::plan::Plan;
use super::secrets::Secrets;

pub struct Report {
    pub mode: Mode,
    pub planned_at: Option<String>,
    /// Why the plan cannot prove that all is well.
    pub gaps: Vec<String>,
    /// How many resources each provider has.
    pub resources: BTreeMap<String, usize>,
    pub findings: Vec<Finding>,
    /// The resources that changed outside in a way that the configuration accepts.
    pub accepted: Vec<String>,
    pub fleet: Vec<Cluster>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Category {
    /// Something was changed outside
    Drift,
    /// The configuration has changes that were not applied
    Unapplied,
    /// Something is not ready, or a check fails
    Health,
}

/// All that one category has to say about one resource, output or check.
#[derive(Debug, Serialize)]
pub struct Finding {
    pub category: Category,
    pub address: String,
    pub provider: Option<String>,
    pub action: Option<Action>,
    /// What holds for it as a whole: `was deleted`, or a status's phase and reason.
    pub message: Option<String>,
    pub changes: Vec<Difference>,
}

/// A difference at an attribute, in a Kubernetes object, or both.
#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub attribute: Option<String>,
    pub live: Option<Shown>,
    pub declared: Option<Shown>,
    pub object: Option<String>,
    pub field: Option<String>,
    pub change: Option<String>,
    pub manager: Option<String>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", content = "value", rename_all = "lowercase")]
pub enum Shown {
    Known(Value),
    Sensitive,
    /// Known after apply.
    Unknown,
}

/// What apply would do.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Update,
    Replace,
    Delete,
    Forget,
    Import,
    Move,
}

impl Report {
    pub fn of(plan: &Plan, is_refresh_only: bool) -> Self {
        let mut instances = Instance::all(plan);
        // The provider copies values between its resources, as from a node group to its functions.
        let ours = instances.iter().filter(|it| it.is_ours());
        let secrets = Secrets::shared(plan, ours.map(|it| &it.secrets));
        instances.iter_mut().for_each(|it| it.secrets.join(&secrets));
        let mode = Mode::of(plan, &instances, is_refresh_only);

        let (mut resources, mut findings, mut accepted) = (BTreeMap::new(), Vec::new(), Vec::new());
        for instance in &instances {
            *resources.entry(instance.identity.provider().to_owned()).or_default() += 1;
            let found = classify::resource(instance, mode);
            let has_drifted = found.iter().any(|it| it.category == Category::Drift);
            if !has_drifted && classify::changed_outside(instance) {
                accepted.push(instance.identity.address.clone());
            }
            findings.extend(found);
        }
        findings.extend(classify::outputs(plan, mode, !findings.is_empty(), &secrets));
        findings.extend(classify::checks(plan, &secrets));

        let gaps = coverage::gaps(plan, &instances, mode);
        let (planned_at, fleet) = (plan.timestamp.clone(), Cluster::all(&instances));
        Self { mode, planned_at, gaps, resources, findings, accepted, fleet }
    }

    pub fn in_category(&self, category: Category) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(move |finding| finding.category == category)
    }

    pub fn count(&self, category: Category) -> usize {
        self.in_category(category).count()
    }

    pub fn is_clean(&self) -> bool {
        self.gaps.is_empty() && self.findings.is_empty()
    }
}

impl Category {
    pub const ALL: [Self; 3] = [Self::Drift, Self::Unapplied, Self::Health];
}

impl Finding {
    pub fn new(category: Category, address: String) -> Self {
        Self { category, address, provider: None, action: None, message: None, changes: Vec::new() }
    }
}

impl Shown {
    pub fn of(value: &Value, is_marked: bool, secrets: &Secrets) -> Self {
        if !value.is_null() && (is_marked || secrets.appear_in(value)) {
            return Self::Sensitive;
        }
        Self::Known(value.clone())
    }
}

impl Action {
    /// `None` for a no-op. An action that a later CLI adds counts as an update, never as nothing.
    pub fn of(actions: &[String]) -> Option<Self> {
        match actions {
            [only] => match only.as_str() {
                "no-op" => None,
                "create" => Some(Self::Create),
                "delete" => Some(Self::Delete),
                "forget" => Some(Self::Forget),
                _ => Some(Self::Update),
            },
            [] => Some(Self::Update),
            _ => Some(Self::Replace),
        }
    }
}
