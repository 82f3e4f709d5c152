//! What a function may not have beside `multi_node`.

use gpufleet_plugin::{AttributePath, Draft, Problem};
use gpufleet_rules::names;

use crate::resources::function::{Exposure, Function, Rollout, autoscaling};
use crate::workload::pod::Placement;

/// A worker's StatefulSet is `NAME-GROUP`, and labels its pods `NAME-GROUP-HASH`: 63 characters, of which the
/// hash takes up to ten.
const LONGEST_NAME_AND_INDEX: usize = 51;

pub fn problems(config: &Draft<Function>) -> Vec<Problem> {
    if !config.is_set(Function::MULTI_NODE) {
        return Vec::new();
    }
    let has_min_ready =
        config.nested(Function::ROLLOUT).is_some_and(|it| it.is_set(Rollout::MIN_READY));
    let name = config.known(Function::NAME);
    let conflicts: [(bool, AttributePath, &str); 5] = [
        (
            config.known(Function::SELECTOR).is_some_and(|it| !it.is_empty()),
            Function::SELECTOR.into(),
            "A LeaderWorkerSet selects its pods itself. Remove this, or move it to `pod_labels`.",
        ),
        (
            config.is_set(Function::MIN_AVAILABLE),
            Function::MIN_AVAILABLE.into(),
            "A disruption budget counts pods, and the loss of any one stops a whole replica. Remove this.",
        ),
        (
            config.is_set(Placement::SPREAD_BY),
            Placement::SPREAD_BY.into(),
            "It would also spread the pods of one replica, which belong together. Remove this.",
        ),
        (
            has_min_ready,
            Function::ROLLOUT.child(Rollout::MIN_READY),
            "A LeaderWorkerSet counts a replica as soon as it is ready. Remove this, and set `health`.",
        ),
        (
            name.is_some() && config.given(Exposure::SERVICE_NAME) == name,
            Exposure::SERVICE_NAME.into(),
            "The pods of a replica find each other through a Service of the function's name. Choose another.",
        ),
    ];
    let conflicts = conflicts.into_iter().filter(|(is_given, ..)| *is_given);
    let conflicts =
        conflicts.map(|(_, at, detail)| Problem::new("Not with `multi_node`", detail).at(at));
    conflicts.chain(unusable_name(config)).chain(stuck_rollout(config)).collect()
}

fn unusable_name(config: &Draft<Function>) -> Option<Problem> {
    let name = config.known(Function::NAME)?;
    // A surge adds the group whose index is the count of replicas. Where others choose that, two digits are kept free.
    let highest =
        config.given(Function::REPLICAS).or(config.given(Function::AUTOSCALING).map(|it| it.max));
    let longest = LONGEST_NAME_AND_INDEX - highest.map_or(2, |index| index.to_string().len());
    let detail = match names::dns_1035_label(&name) {
        Err(reason) => format!("With `multi_node` it names a Service too. {reason}"),
        Ok(()) if name.len() > longest => format!(
            "With `multi_node` and this many replicas it can have at most {longest} characters, or no worker would \
             start. Shorten it."
        ),
        Ok(()) => return None,
    };
    Some(Problem::invalid(detail).at(Function::NAME))
}

/// A Deployment takes such bounds to mean one replica at a time, but LeaderWorkerSet's webhook refuses them.
fn stuck_rollout(config: &Draft<Function>) -> Option<Problem> {
    let scaling = config.known(Function::AUTOSCALING)?;
    let replicas = autoscaling::floor(config.known(Function::REPLICAS)?, scaling.as_ref());
    let detail = format!(
        "Of {replicas} replicas this rounds down to none, and with no surge none could be replaced. Raise it, or set \
         `max_surge`."
    );
    (replicas > 0 && config.given(Function::ROLLOUT)?.batch(replicas) == 0)
        .then(|| Problem::invalid(detail).at(Function::ROLLOUT.child(Rollout::MAX_UNAVAILABLE)))
}
