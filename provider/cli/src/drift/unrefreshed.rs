//! The resources that a plan could not refresh, because their provider's settings were not known.
//!
//! The provider warns of that, but `show -json` has no warnings. So this follows the settings'
//! references to a value that the plan leaves unknown. The JSON has no locals, so one hides it.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;

use super::identity::without_keys;
use super::mentions::Mentions;
use super::plan::Plan;

/// Their addresses, by the attribute that is not known.
pub fn by_cause(
    plan: &Plan<'_>,
    instances: &[Mentions<'_>],
) -> Result<BTreeMap<String, Vec<String>>> {
    let unknown = unknown_attributes(plan)?;
    let (mut causes, mut found) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for instance in instances.iter().filter(|it| it.identity.is_ours() && !it.live().is_null()) {
        let Some(key) = instance.block.map(|block| &block.provider_config_key) else { continue };
        let cause = match causes.entry((key, instance.identity.type_name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(unknown_in_settings(plan, key, service(instance)?, &unknown))
            }
        };
        if let Some(cause) = cause {
            found.entry(cause.clone()).or_default().push(instance.identity.address.to_owned());
        }
    }
    Ok(found)
}

/// The provider's attribute that says how to reach it, such as `runai` for `gpufleet_runai_project`.
fn service<'a>(mentions: &Mentions<'a>) -> Result<&'a str> {
    let vendor = mentions.identity.type_name.split('_').nth(1).unwrap_or_default();
    Ok(if mentions.instance()?.is_kubernetes() { "kubernetes" } else { vendor })
}

/// As in `module.oke.oci_containerengine_cluster.main.endpoints`. Data sources count too.
fn unknown_attributes(plan: &Plan<'_>) -> Result<BTreeSet<String>> {
    let mut unknown = BTreeSet::new();
    for planned in
        plan.resource_changes.iter().filter(|it| it.change.after_unknown.may_have_flags())
    {
        let (flags, block) =
            (planned.change.after_unknown.parse()?, planned.identity().block_address());
        let flags = flags.as_object().into_iter().flatten();
        let names = flags.filter(|(_, flag)| **flag == true).map(|(name, _)| name);
        unknown.extend(names.map(|name| format!("{block}.{name}")));
    }
    Ok(unknown)
}

fn unknown_in_settings(
    plan: &Plan<'_>,
    provider_key: &str,
    service: &str,
    unknown: &BTreeSet<String>,
) -> Option<String> {
    let provider = plan.configuration.provider_config.get(provider_key)?;
    let settings =
        provider.expressions.get(service).filter(|_| provider.module_address.is_none())?;
    let mut pending = vec![(String::new(), &plan.configuration.root_module, settings)];
    let mut seen = BTreeSet::new();
    while let Some((prefix, module, expression)) = pending.pop() {
        for reference in references(expression) {
            let address = format!("{prefix}{reference}");
            if unknown.contains(&address) {
                return Some(address);
            }
            if let ["module", name, output] = reference.split('.').collect::<Vec<_>>()[..]
                && let Some(called) = module.module_calls.get(name).map(|call| &call.module)
                && let Some(output) = called.outputs.get(output)
                && seen.insert(address)
            {
                pending.push((format!("{prefix}module.{name}."), called, &output.expression));
            }
        }
    }
    None
}

/// The CLIs list every start of a reference too: `a.b.c.d` comes with `a.b.c` and `a.b`.
fn references(expression: &Value) -> impl Iterator<Item = String> {
    let references = expression["references"].as_array().into_iter().flatten();
    references.filter_map(Value::as_str).map(without_keys)
}
