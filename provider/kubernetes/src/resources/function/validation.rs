//! What is wrong with a function in the configuration alone.

use gpufleet_plugin::{Draft, Problem, Result};

use super::{Autoscaling, Exposure, Function, Portion, multi_node};
use crate::workload::pod::{Compute, Metadata, Pod, Resources};

pub fn across_attributes(config: &Draft<Function>) -> Result<()> {
    let container =
        config.known(Function::CONTAINER_NAME).and_then(|it| it.or(config.known(Function::NAME)));
    let rules = [Exposure::validate, smoke_test, scaling_targets, disruption_budget, labels];
    let found = rules.iter().filter_map(|rule| rule(config)).chain(multi_node::problems(config));
    Problem::all(Pod::problems(config, container.as_deref()).into_iter().chain(found))
}

fn smoke_test(config: &Draft<Function>) -> Option<Problem> {
    let is_unsent =
        config.is_set(Function::SMOKE_TEST) && config.known(Function::WAIT) == Some(false);
    let detail = "A smoke test follows the wait for the rollout. Remove `wait = false`.";
    is_unsent.then(|| Problem::invalid(detail).at(Function::SMOKE_TEST))
}

/// The autoscaler does nothing about a percentage of a request that is not there.
fn scaling_targets(config: &Draft<Function>) -> Option<Problem> {
    let scaling = config.nested(Function::AUTOSCALING)?;
    let requests = config.known(Compute::RESOURCES)?.unwrap_or_default().requests();
    let targets = [
        (Autoscaling::TARGET_CPU_PERCENT, Resources::CPU),
        (Autoscaling::TARGET_MEMORY_PERCENT, Resources::MEMORY),
    ];
    let (target, request) = targets.into_iter().find(|(target, request)| {
        scaling.is_set(*target) && !requests.contains_key(request.name())
    })?;
    let detail = format!("This is a percentage of `resources.{}`. Set that too.", request.name());
    Some(Problem::invalid(detail).at(Function::AUTOSCALING.child(target)))
}

/// A budget that can never be met lets no node be drained. A stopped function has no pods for it to hold.
fn disruption_budget(config: &Draft<Function>) -> Option<Problem> {
    let Portion::Count(needed) = *config.given(Function::MIN_AVAILABLE)? else { return None };
    let most = config
        .given(Function::REPLICAS)
        .or(config.given(Function::AUTOSCALING).map(|it| it.max))?;
    let detail = format!(
        "It has at most {most} replicas, so {needed} can never stay up, and no node that it runs on could be \
         drained. Lower this, or run more."
    );
    (most > 0 && u32::from(needed) > most)
        .then(|| Problem::invalid(detail).at(Function::MIN_AVAILABLE))
}

fn labels(config: &Draft<Function>) -> Option<Problem> {
    let (labels, selector) =
        (config.known(Metadata::POD_LABELS)?, config.known(Function::SELECTOR)?);
    let (key, _) = labels
        .iter()
        .find(|(key, value)| selector.get(*key).is_some_and(|selected| selected != *value))?;
    Some(
        Problem::invalid("`selector` gives this label another value. Remove it here.")
            .at(Metadata::POD_LABELS.key(key)),
    )
}
