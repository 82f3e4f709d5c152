//! What is wrong in a group's configuration alone.

use gpufleet_plugin::{AttributePath, Draft, Problem, Result};
use gpufleet_rules::quota::VOLCANO_NODE_GROUP_LABEL;

use super::NodeGroup as Group;
use super::autoscaled::Autoscaled;
use super::record::INTERFACE_VARIABLES;

/// Linux's limit.
const LONGEST_INTERFACE: usize = 15;

pub fn validate(config: &Draft<Group>) -> Result<()> {
    let mut problems = Problems(Vec::new());
    members(config, &mut problems);
    growth(config, &mut problems);
    access(config, &mut problems);
    environment(config, &mut problems);
    Problem::all(problems.0)
}

/// The names are joined with commas, and NCCL gives a meaning to other signs.
pub fn interface_name(name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    if (1..=LONGEST_INTERFACE).contains(&name.len()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} is not the name of an interface. Give each by itself, such as \"eth0\", in at most \
         {LONGEST_INTERFACE} letters, digits, \"-\", \"_\" and \".\"."
    ))
}

struct Problems(Vec<Problem>);

impl Problems {
    fn add(&mut self, at: impl Into<AttributePath>, detail: &str) {
        self.0.push(Problem::invalid(detail).at(at));
    }
}

fn members(config: &Draft<Group>, problems: &mut Problems) {
    if config.is_null(Group::NODES) && config.is_null(Group::NODE_SELECTOR) {
        problems.add(Group::NAME, "A node group needs members. Set `nodes` or `node_selector`.");
    }
    let selector = config.given(Group::NODE_SELECTOR);
    if selector.as_ref().is_some_and(|selector| selector.is_empty()) {
        problems
            .add(Group::NODE_SELECTOR, "An empty selector would take every node. Give a label.");
    }
    let selector = selector.unwrap_or_default();
    let volcano = selector.get(VOLCANO_NODE_GROUP_LABEL).zip(config.known(Group::NAME));
    if volcano.is_some_and(|(value, name)| *value != name) {
        problems.add(
            Group::NODE_SELECTOR.key(VOLCANO_NODE_GROUP_LABEL),
            "The provider sets this label to the group's name. Name the group so, or select by another label.",
        );
    }
    for key in config.known(Group::NODE_LABELS).unwrap_or_default().keys() {
        let at = Group::NODE_LABELS.key(key);
        if key == VOLCANO_NODE_GROUP_LABEL {
            problems.add(at, "Under Volcano, the provider sets this label itself. Remove it.");
        } else if selector.contains_key(key) {
            problems
                .add(at, "A group cannot set a label by which it selects its members. Remove it.");
        }
    }
}

fn growth(config: &Draft<Group>, problems: &mut Problems) {
    let Some(autoscaled) = config.nested(Group::AUTOSCALED) else { return };
    if config.is_set(Group::NODES) {
        problems.add(
            Group::AUTOSCALED,
            "Nodes that come and go cannot be listed. Use `node_selector` in place of `nodes`.",
        );
    }
    if config.known(Group::NODE_LABELS).is_some_and(|labels| !labels.is_empty()) {
        problems.add(
            Group::NODE_LABELS,
            "The provider cannot label a node that joins between two applies. Have the pool give these labels.",
        );
    }
    let Some(node) = autoscaled.known(Autoscaled::NODE) else { return };
    if node.is_empty() {
        problems.add(Group::AUTOSCALED, "Say what each node offers, such as `node = { gpu = 8 }`.");
    }
    if let Some(Err(error)) = node.get("memory").map(|amount| amount.check_size()) {
        problems.add(Group::AUTOSCALED, &format!("In node.memory, {error}"));
    }
}

fn access(config: &Draft<Group>, problems: &mut Problems) {
    if config.known(Group::EXCLUSIVE) == Some(true) && config.is_null(Group::USED_BY) {
        problems.add(
            Group::EXCLUSIVE,
            "`exclusive` needs `used_by`: the projects to keep the nodes for.",
        );
    }
    if config.is_set(Group::RDMA_RESOURCE) && config.known(Group::INFINIBAND) == Some(false) {
        problems
            .add(Group::RDMA_RESOURCE, "`rdma_resource` needs `infiniband = true`. Set it too.");
    }
}

fn environment(config: &Draft<Group>, problems: &mut Problems) {
    let plain = config.known(Group::DEFAULT_ENV).unwrap_or_default();
    let stored = config.known(Group::DEFAULT_SECRET_ENV).unwrap_or_default();
    let (secret, at) = match config.given(Group::DEFAULT_SECRET_ENV_WO) {
        Some(write_only) => (write_only, AttributePath::from(Group::DEFAULT_SECRET_ENV_WO)),
        None => (stored.clone(), Group::DEFAULT_SECRET_ENV.into()),
    };
    if !stored.is_empty() && config.is_set(Group::DEFAULT_SECRET_ENV_WO) {
        problems.add(
            at.clone(),
            "Give the secrets in `default_secret_env` or in `default_secret_env_wo`, not both.",
        );
    }
    if !secret.is_empty() && config.is_null(Group::USED_BY) {
        problems.add(
            at.clone(),
            "Secrets need `used_by`: a pod can read only a Secret in its own project.",
        );
    }
    for name in plain.keys().filter(|name| secret.contains_key(*name)) {
        problems.add(
            Group::DEFAULT_ENV.key(name),
            "This variable is among the secrets too. Keep one of them.",
        );
    }
    if config.known(Group::PRIVATE_NET_INTERFACES).is_some_and(|names| !names.is_empty()) {
        let is_given = |name: &&str| plain.contains_key(*name) || secret.contains_key(*name);
        for name in INTERFACE_VARIABLES.into_iter().filter(is_given) {
            let detail = format!(
                "This sets {name}, which the default environment has too. Keep one of them."
            );
            problems.add(Group::PRIVATE_NET_INTERFACES, &detail);
        }
    }
}
