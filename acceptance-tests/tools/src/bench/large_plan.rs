//! A large plan: a tenant's real one, with its resources repeated under other names.

use std::process::Command;

use anyhow::{Context, Result};
use gpufleet_suite::provider_executable;

use super::measure::{Measure, in_turn};
use super::tenants::Tenants;

/// Where a plan lists the resources of modules.
const LISTS: [&str; 3] = [
    "/planned_values/root_module/child_modules",
    "/prior_state/values/root_module/child_modules",
    "/resource_changes",
];

/// Also returns the plan's size in bytes.
pub fn measure(tenant: &Tenants, mebibytes: u32) -> Result<(Measure, usize)> {
    let mut plan = tenant.stack.replan(&[]).json().clone();
    let mut lists = Vec::new();
    for pointer in LISTS {
        let list =
            plan.pointer_mut(pointer).with_context(|| format!("no {pointer} in the plan"))?;
        let text = std::mem::replace(list, pointer.into()).to_string();
        lists.push((format!("{pointer:?}"), text[1..text.len() - 1].to_owned()));
    }
    let copies = ((mebibytes as usize) << 20) / lists.iter().map(|(_, it)| it.len()).sum::<usize>();
    let mut text = plan.to_string();
    for (placeholder, items) in lists {
        let name = tenant.name(0);
        let copies: Vec<_> =
            (0..=copies).map(|n| items.replace(&name, &format!("copy-{n:08}"))).collect();
        text = text.replace(&placeholder, &format!("[{}]", copies.join(",")));
    }
    let file = tenant.stack.write("plan.json", &text);
    let drift = || Measure::of_program(Command::new(provider_executable()).arg("drift").arg(&file));
    let [drift] = in_turn([(1, &drift)])?;
    Ok((drift, text.len()))
}
