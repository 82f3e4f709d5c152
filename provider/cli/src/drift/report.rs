//! What the report says, whatever its format.

use std::collections::BTreeMap;

use anyhow::Result;

use super::classify;
use super::coverage::{self, Mode};
use super::finding::{Category, Difference, Finding, Unchecked};
use super::fleet::Fleet;
use super::instance::Instance;
use super::mentions::Mentions;
use super::plan::Plan;
use super::refresh::Refresh;
use super::secrets::Secrets;

#[derive(Default)]
pub struct Report {
    pub mode: Mode,
    pub planned_at: Option<String>,
    /// Why the plan cannot prove that all is well.
    pub gaps: Vec<String>,
    /// The resources of a state that were not read.
    pub unchecked: Vec<Unchecked>,
    /// How many resources each provider has, of those that were checked.
    pub resources: BTreeMap<String, usize>,
    pub findings: Vec<Finding>,
    /// The resources that changed outside in a way that the configuration accepts.
    pub accepted: Vec<String>,
    /// By address, the changes that the provider has accepted.
    pub accepted_changes: BTreeMap<String, Vec<Difference>>,
    pub fleet: Fleet,
}

impl Report {
    /// Parses one instance at a time.
    pub fn of_plan(plan: &Plan<'_>, is_refresh_only: bool) -> Result<Self> {
        let all = Mentions::all(plan);
        let mut secrets = Secrets::default();
        for variable in plan.sensitive_variables() {
            secrets.add(&variable.parse()?, &true.into());
        }
        // The provider copies values between its resources, as from a node group to its functions.
        for mentions in all.iter().filter(|it| it.identity.is_ours() && it.may_have_secrets()) {
            secrets.share(&mentions.instance()?.secrets);
        }
        let secrets = secrets.into_shared();

        let mode = Mode::of(plan, &all, is_refresh_only);
        let (planned_at, gaps) = (plan.timestamp.clone(), coverage::gaps(plan, &all, mode)?);
        let mut report = Self { mode, planned_at, gaps, ..Self::default() };
        for mentions in &all {
            report.add(mentions.instance()?, &secrets);
        }
        let outputs = classify::outputs(plan, mode, !report.findings.is_empty(), &secrets)?;
        report.findings.extend(outputs.into_iter().chain(classify::checks(plan, &secrets)));
        Ok(report)
    }

    pub fn of_state(Refresh { instances, unchecked }: Refresh<'_>) -> Self {
        let mut secrets = Secrets::default();
        instances.iter().for_each(|instance| secrets.share(&instance.secrets));
        let secrets = secrets.into_shared();
        let mut report = Self { mode: Mode::State, unchecked, ..Self::default() };
        instances.into_iter().for_each(|instance| report.add(instance, &secrets));
        report
    }

    fn add(&mut self, mut instance: Instance<'_>, shared: &Secrets) {
        instance.secrets.join(shared);
        *self.resources.entry(instance.identity.provider().to_owned()).or_default() += 1;
        let found = classify::resource(&instance, self.mode);
        let has_drifted = found.iter().any(|it| it.category == Category::Drift);
        let (address, changes) = (instance.identity.address, classify::accepted(&instance));
        if !changes.is_empty() || !has_drifted && classify::changed_outside(&instance) {
            self.accepted.push(address.to_owned());
        }
        self.accepted_changes.extend((!changes.is_empty()).then(|| (address.to_owned(), changes)));
        self.findings.extend(found);
        self.fleet.add(&instance);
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
