//! What kind of plan it is, and whether it looked at everything.
//!
//! Only newer versions of Terraform say so. For the other CLIs it follows from what the plan leaves out.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Serialize;

use super::finding::Action;
use super::identity::Identity;
use super::mentions::Mentions;
use super::plan::{Check, Plan};
use super::unrefreshed;
use crate::printing::{counted, some_of};

const FAILED: &str = "Planning failed: fix the errors that `plan` printed.";

const AMBIGUOUS: &str = "It plans nothing for any resource, and this CLI does not say why. If it \
    was made with -refresh-only, pass --refresh-only. Otherwise look for an error or a mistyped \
    -target.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Normal,
    RefreshOnly,
    Destroy,
    /// No plan at all: a state, which the command has refreshed itself.
    State,
}

impl Mode {
    /// Whether the stored values have to stand for the configuration.
    pub fn plans_nothing(self) -> bool {
        matches!(self, Self::RefreshOnly | Self::State)
    }

    pub fn of(plan: &Plan<'_>, instances: &[Mentions<'_>], is_refresh_only: bool) -> Self {
        let mut planned = instances.iter().filter_map(|it| Some((it, it.planned?))).peekable();
        if planned.peek().is_none() {
            let is_refresh_only =
                is_refresh_only || (plan.complete == Some(true) && !instances.is_empty());
            return if is_refresh_only { Self::RefreshOnly } else { Self::Normal };
        }
        // Any other plan gives a reason for each deletion.
        let destroys_all = planned.all(|(instance, planned)| {
            instance.action() == Some(Action::Delete)
                && planned.action_reason.is_none()
                && instance.identity.deposed.is_none()
        });
        if destroys_all { Self::Destroy } else { Self::Normal }
    }
}

/// Why the plan cannot prove that all is well. Empty if it can.
pub fn gaps(plan: &Plan<'_>, instances: &[Mentions<'_>], mode: Mode) -> Result<Vec<String>> {
    let failed = plan.errored.unwrap_or_else(|| plan.checks.iter().any(|it| halted(it, mode)));
    let unplanned: Vec<_> = instances
        .iter()
        .filter(|it| mode != Mode::RefreshOnly && it.planned.is_none() && !it.live().is_null())
        .map(|it| it.identity.address.to_owned())
        .collect();
    let outputs = plan.configuration.root_module.outputs.keys();
    let unevaluated = outputs
        .filter(|name| mode != Mode::Destroy && !plan.output_changes.contains_key(*name))
        .map(|name| format!("output.{name}"));

    let mut gaps = Vec::new();
    if failed {
        gaps.push(FAILED.to_owned());
    } else if is_ambiguous(plan, instances, mode) {
        return Ok(vec![AMBIGUOUS.to_owned()]);
    }
    if !plan.deferred_changes.is_empty() {
        let deferred = counted(plan.deferred_changes.len(), "change");
        gaps.push(format!("It defers {deferred} to a later plan: apply, then plan again."));
    }
    let cause = match plan.errored {
        _ if !gaps.is_empty() => "",
        Some(_) => " Plan without -target and -exclude.",
        None => " Either planning failed, or it was limited with -target.",
    };
    let left_out: Vec<_> =
        unplanned.into_iter().chain(unreached(plan, mode)).chain(unevaluated).collect();
    if plan.complete != Some(true) && !left_out.is_empty() {
        gaps.push(format!("It leaves out {}.{cause}", some_of(&left_out)));
    } else if plan.complete == Some(false) && gaps.is_empty() {
        gaps.push(format!("It covers only part of the configuration.{cause}"));
    }
    gaps.extend(unrefreshed::by_cause(plan, instances)?.into_iter().map(|(cause, addresses)| {
        format!(
            "It could not refresh {}: the provider's settings depend on {cause}, which is not \
             known yet. Apply, then plan again.",
            some_of(&addresses)
        )
    }));
    Ok(gaps)
}

/// Whether there was something to plan, and the plan neither has it nor says why.
fn is_ambiguous(plan: &Plan<'_>, instances: &[Mentions<'_>], mode: Mode) -> bool {
    let mut blocks = plan.configuration.single_blocks();
    let has_resources = !instances.is_empty() || blocks.any(|(_, block)| block.mode == "managed");
    plan.complete.is_none()
        && mode == Mode::Normal
        && has_resources
        && instances.iter().all(|it| it.planned.is_none())
}

/// The blocks that left no trace in a plan of Terraform 1.5. In OpenTofu's that proves nothing, since its JSON
/// does not show `enabled = false`.
fn unreached(plan: &Plan<'_>, mode: Mode) -> Vec<String> {
    if plan.errored.is_some() || mode != Mode::Normal {
        return Vec::new();
    }
    let stored = plan.prior_state.resources().into_iter().map(|it| it.identity());
    let planned = plan.resource_changes.iter().map(|it| it.identity());
    // Without keys: the JSON omits a `for_each` that only calls functions, as in `toset(["a"])`.
    let seen: BTreeSet<_> = planned.chain(stored).map(Identity::block_address).collect();
    let blocks = plan.configuration.single_blocks().map(|(address, _)| address);
    blocks.filter(|address| !seen.contains(address)).collect()
}

/// A failed `check` block only warns, and so does any failed condition in a refresh-only plan.
fn halted(check: &Check, mode: Mode) -> bool {
    check.address.kind != "check"
        && (check.status == "error" || (check.status == "fail" && mode != Mode::RefreshOnly))
}
