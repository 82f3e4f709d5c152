//! A function whose replica is several pods: its LeaderWorkerSet, put together and taken apart again.

mod spare;
mod support;
mod validation;

use gpufleet_plugin::Attributes;
use gpufleet_rules::names;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
pub use spare::count_without_spare;
pub use support::{confine, plan_change_of_kind, refuse_namesake, require_controller};
pub use validation::problems;

use super::{Facts, Function};
use crate::apply::FieldPath;
use crate::client::Json;
use crate::view::topology::Confinement;
use crate::workload::blocks::{self, OneBlock};
use crate::workload::pod::main_container;
use crate::workload::{LeaderWorkerSet, WorkloadKind};

/// A worker opens no port, and its leader is not ready without it.
const PROBES: [&str; 3] = ["startupProbe", "readinessProbe", "livenessProbe"];

#[derive(Clone, Attributes)]
pub struct MultiNode {
    /// How many pods make one replica, with the leader. Each gets the function's `gpu` and `resources`.
    #[attribute(range = 2..=1000)]
    pub nodes: u32,
    /// The workers' entrypoint. Left out, it is the function's `command`.
    worker_command: Option<Vec<String>>,
    /// The workers' arguments. Left out, they are the function's `args`.
    worker_args: Option<Vec<String>>,
    /// A node label, such as one that names an RDMA block, whose value the nodes of a replica must share.
    #[attribute(check = names::label_key)]
    pub same: Option<String>,
}

/// Stored in private state: add only fields with defaults.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MultiNodeFacts {
    pub confinement: Confinement,
    /// An imported set's name for the workers' main container.
    worker_container: Option<String>,
    /// Whether it was imported with one template for leaders and workers alike.
    has_one_template: bool,
}

impl MultiNodeFacts {
    pub fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

impl MultiNode {
    /// The set's `leaderWorkerTemplate`, given the pod template that the function's other attributes make.
    pub(super) fn revision(&self, template: &Value, name: &str, facts: &Facts) -> Value {
        let has_two = !facts.multi_node.has_one_template
            || self.command_line().iter().any(|(_, words)| words.is_some());
        let mut leader = template.clone();
        self.one_block(facts).inspect(|it| it.add_to(&mut leader, name, has_two));
        let (leader, worker) = if has_two {
            (Some(leader.clone()), self.worker(leader, facts))
        } else {
            (None, leader)
        };
        let mut revision = json!({
            "size": self.nodes,
            // A model's shards find each other only when they start together.
            "restartPolicy": "RecreateGroupOnPodRestart",
            "workerTemplate": worker,
        });
        leader
            .into_iter()
            .for_each(|it| FieldPath::new(&["leaderTemplate"]).set(&mut revision, it));
        revision
    }

    /// The set's `spec`. What its webhook would fill in is written out, so that a change of it is drift.
    pub(super) fn spec(revision: Value, bounds: &Value) -> Value {
        json!({
            "leaderWorkerTemplate": revision,
            "rolloutStrategy": { "type": "RollingUpdate", "rollingUpdateConfiguration": bounds },
            // A leader that waits for its workers is never ready before them.
            "startupPolicy": "LeaderCreated",
            "networkConfig": { "subdomainPolicy": "Shared" },
        })
    }

    pub(super) fn one_block<'a>(&'a self, facts: &'a Facts) -> Option<OneBlock<'a>> {
        Some(OneBlock { label: self.same.as_ref()?, by: &facts.multi_node.confinement })
    }

    fn worker(&self, mut template: Value, facts: &Facts) -> Value {
        let containers = template.pointer_mut("/spec/containers").and_then(Value::as_array_mut);
        let main = containers.into_iter().flatten().find(|it| it["name"] == facts.container);
        if let Some(Value::Object(main)) = main {
            main.retain(|field, _| !PROBES.contains(&field.as_str()));
            let own = self.command_line().into_iter();
            main.extend(
                own.filter_map(|(field, words)| Some((field.into(), json!(words.as_ref()?)))),
            );
            main.extend(
                facts.multi_node.worker_container.as_ref().map(|it| ("name".into(), json!(it))),
            );
        }
        template
    }

    /// The workers' own `command` and `args`, by their fields in a container.
    fn command_line(&self) -> [(&'static str, &Option<Vec<String>>); 2] {
        [("command", &self.worker_command), ("args", &self.worker_args)]
    }

    fn command_line_mut(&mut self) -> [(&'static str, &mut Option<Vec<String>>); 2] {
        [("command", &mut self.worker_command), ("args", &mut self.worker_args)]
    }

    pub(super) fn observe(&mut self, facts: &Facts, set: &Value) {
        self.nodes = LeaderWorkerSet.pods_per_replica(set);
        self.same = self.same.as_ref().and(blocks::read(set)).map(|(label, _)| label);
        let name = facts.multi_node.worker_container.as_ref().unwrap_or(&facts.container);
        let worker = worker_template(set)["spec"]["containers"].item_with("name", name);
        for (field, words) in self.command_line_mut() {
            *words = words.as_ref().map(|_| worker[field].strings());
        }
    }

    /// Declares what a set has. Unless it `is_ours`, its pods' affinity is left to `pod_patch`.
    pub(super) fn import(set: &Value, is_ours: bool) -> (Self, MultiNodeFacts) {
        let templates = [LeaderWorkerSet.template(set), worker_template(set)];
        let [leader, worker] = templates.map(|template| main_container(template, set.name()));
        let own = |field: &str| (worker[field] != leader[field]).then(|| worker[field].strings());
        let belongs_to_same = |by: &Confinement| is_ours || *by != Confinement::PodAffinity;
        let (same, confinement) = blocks::read(set).filter(|(_, by)| belongs_to_same(by)).unzip();
        let attributes = Self {
            nodes: LeaderWorkerSet.pods_per_replica(set),
            worker_command: own("command"),
            worker_args: own("args"),
            same,
        };
        let facts = MultiNodeFacts {
            confinement: confinement.unwrap_or_default(),
            worker_container: worker["name"].string().filter(|name| leader["name"] != **name),
            has_one_template: LeaderWorkerSet.revision(set).get("leaderTemplate").is_none(),
        };
        (attributes, facts)
    }

    /// Forgets each of the workers' `command` and `args` that the `whole` set has, and its `harmless` part lacks.
    pub(super) fn withhold(&mut self, whole: &Value, harmless: &Value) {
        let [before, after] =
            [whole, harmless].map(|it| main_container(worker_template(it), it.name()));
        for (field, words) in self.command_line_mut() {
            words.take_if(|_| before[field] != after[field]);
        }
    }
}

fn worker_template(set: &Value) -> &Value {
    &LeaderWorkerSet.revision(set)["workerTemplate"]
}

impl Function {
    /// Whether its pods would differ from `prior`'s in what Kueue holds fixed in a LeaderWorkerSet.
    pub(super) fn changes_shape(&self, facts: &Facts, prior: &Self, previous: &Facts) -> bool {
        let shape_of = |function: &Self, facts: &Facts| {
            let revision = function.revision(facts, &function.template(facts).ok()?);
            let shapes = ["leaderTemplate", "workerTemplate"].map(|it| revision.get(it).map(shape));
            Some((function.multi_node.as_ref()?.nodes, shapes))
        };
        shape_of(self, facts) != shape_of(prior, previous)
    }
}

/// What Kueue counts and places a pod by (`SpecShape` in its `pkg/util/pod`).
fn shape(template: &Value) -> Value {
    let spec = &template["spec"];
    let containers = ["initContainers", "containers"].map(|list| {
        let shape = |it: &Value| json!([it["resources"]["requests"], it["ports"]]);
        spec[list].items().iter().map(shape).collect::<Value>()
    });
    let placement = [
        "affinity",
        "nodeSelector",
        "overhead",
        "priority",
        "resourceClaims",
        "runtimeClassName",
        "tolerations",
        "topologySpreadConstraints",
    ];
    json!([containers, placement.map(|field| &spec[field]), spec["resources"]["requests"]])
}
