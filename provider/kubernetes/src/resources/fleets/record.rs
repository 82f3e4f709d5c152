//! What a real scheduler made of some fleets, and how to plan them again without it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use gpufleet_rules::quota::DECLARED_ANNOTATION;
use gpufleet_rules::quota::{ANY_FLAVOR, Backend, KueueVersion, Quota};
use gpufleet_sandbox::{
    CLUSTER_QUEUES, COHORTS, KAI_QUEUES, RESOURCE_FLAVORS, Scheduler, StillCluster, VOLCANO_CONFIG,
    VOLCANO_CONFIG_KEY, VOLCANO_QUEUES, repository_root,
};
use k8s_openapi::api::scheduling::v1::PriorityClass;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fleet::{Fleet, PROJECT, is_default};
use crate::apply;
use crate::client::{Json, Key, Kind};

pub const LOCAL_QUEUES: &str = "/apis/kueue.x-k8s.io/v1beta2/localqueues";

/// A file has the scheduler's version on its first line, and then a record on each.
pub struct Recording {
    pub version: String,
    pub records: Vec<Record>,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub fleet: Fleet,
    /// Others' pods when the plan was made.
    pub pods: Vec<Pod>,
    /// The queues' `status` at that time, by name, and the `spec` of those that the scheduler came with.
    pub queues: BTreeMap<String, Value>,
    /// Why a replica got no node, as apply would say it. `None` if all ran.
    pub obstacle: Option<String>,
    /// Whether apply would have given up on that before its timeout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_final: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Pod {
    /// Its index in [`Fleet::others`]. `None` is a pod by which KAI reserves a shared card.
    pub other: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub is_gated: bool,
    /// KAI's name for the card that it shares.
    #[serde(skip_serializing_if = "is_default")]
    pub card: Option<String>,
    /// What Kueue added from its flavor.
    #[serde(skip_serializing_if = "is_default")]
    pub node_selector: BTreeMap<String, String>,
}

/// The collections that hold a scheduler's queues, those that take work first.
pub fn queue_collections(scheduler: Scheduler) -> &'static [&'static str] {
    match scheduler {
        Scheduler::Kueue => &[CLUSTER_QUEUES, COHORTS],
        Scheduler::Volcano => &[VOLCANO_QUEUES],
        Scheduler::Kai | Scheduler::RunAi => &[KAI_QUEUES],
    }
}

pub fn backend(scheduler: Scheduler) -> Backend {
    Backend::new(super::name(scheduler).parse().unwrap(), KueueVersion::default()).unwrap()
}

fn addressed(key: &Key, body: &Value) -> Value {
    let mut object = apply::addressed(key, body);
    object["metadata"]["namespace"] = json!(key.namespace);
    object
}

impl Recording {
    pub fn load(scheduler: Scheduler, set: &str) -> Self {
        let text =
            fs::read_to_string(Self::file("acceptance-tests/verdicts", scheduler, set)).unwrap();
        let mut lines = text.lines();
        let header: Value = serde_json::from_str(lines.next().unwrap()).unwrap();
        let records = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { version: header["version"].text().to_owned(), records }
    }

    /// Writes it under `target/`, from where it can be copied over the one that is kept.
    pub fn save(&self, scheduler: Scheduler, set: &str) {
        let header = json!({ "scheduler": super::name(scheduler), "version": self.version });
        let records = self.records.iter().map(|it| serde_json::to_string(it).unwrap() + "\n");
        let file = Self::file("target/verdicts", scheduler, set);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{header}\n{}", records.collect::<String>())).unwrap();
    }

    fn file(folder: &str, scheduler: Scheduler, set: &str) -> PathBuf {
        repository_root().join(folder).join(format!("{}-{set}.jsonl", super::name(scheduler)))
    }
}

impl Record {
    /// What a plan says of the fleet's functions in the cluster as it was.
    pub fn replay(&self, scheduler: Scheduler) -> Vec<String> {
        let mut objects = BTreeMap::from_iter(self.fleet.hardware());
        let mut add = |path: String, object| objects.insert(path, object);
        for name in ["kube-system", PROJECT] {
            let key = Kind::NAMESPACE.named(name);
            add(key.path(), addressed(&key, &json!({ "metadata": { "uid": name } })));
        }
        for (index, pod) in self.pods.iter().enumerate() {
            let (namespace, body) = self.pod(pod, scheduler);
            let key = Kind::POD.within(namespace, &format!("pod-{index}"));
            add(key.path(), addressed(&key, &body));
        }
        let mut collections = queue_collections(scheduler).to_vec();
        match scheduler {
            Scheduler::Kueue => {
                collections.extend([LOCAL_QUEUES, RESOURCE_FLAVORS]);
                let key = Kind::from(KueueVersion::default().flavor()).named(ANY_FLAVOR);
                add(key.path(), addressed(&key, &json!({})));
            }
            Scheduler::Volcano => {
                let data = json!({ VOLCANO_CONFIG_KEY: self.fleet.plugins.configuration() });
                let metadata = json!({ "name": VOLCANO_CONFIG.rsplit('/').next() });
                add(
                    VOLCANO_CONFIG.into(),
                    json!({ "kind": "ConfigMap", "metadata": metadata, "data": data }),
                );
            }
            Scheduler::Kai | Scheduler::RunAi => {
                let key = Kind::of::<PriorityClass>().named("train");
                add(key.path(), addressed(&key, &json!({ "value": 50 })));
            }
        }
        objects.extend(self.queue_objects(backend(scheduler)));
        super::plan(&self.fleet, scheduler, &StillCluster::start(&collections, objects).connection)
    }

    fn queue_objects(&self, backend: Backend) -> BTreeMap<String, Value> {
        let mut objects = BTreeMap::new();
        for (name, queue) in self.queues.iter().filter(|(_, queue)| queue.get("spec").is_some()) {
            let key = Kind::from(backend.object_kind(Default::default())).named(name);
            objects.insert(key.path(), addressed(&key, queue));
        }
        for configuration in &self.fleet.quotas {
            let (name, quota) =
                (configuration["name"].text(), Quota::deserialize(configuration).unwrap());
            let metadata = json!({ "annotations": { DECLARED_ANNOTATION: serde_json::to_string(&quota).unwrap() } });
            let status = self.queues.get(name).map(|queue| &queue["status"]);
            for object in quota.objects(name, backend) {
                let kind = Kind::from(object.kind);
                let key =
                    object.namespace.map_or_else(|| kind.named(name), |it| kind.within(&it, name));
                let body = json!({ "metadata": metadata, "spec": object.spec, "status": status });
                objects.insert(key.path(), addressed(&key, &body));
            }
        }
        objects
    }

    /// The pod's namespace and its object.
    fn pod(&self, pod: &Pod, scheduler: Scheduler) -> (&'static str, Value) {
        let (namespace, mut body) = match pod.other {
            Some(index) => (PROJECT, self.fleet.other_pod(index, scheduler)),
            None => {
                let container =
                    json!({ "name": "a", "resources": { "limits": { "nvidia.com/gpu": "1" } } });
                let labels = json!({ "app": "kai-resource-reservation" });
                (
                    "kai-resource-reservation",
                    json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } }),
                )
            }
        };
        pod.card
            .iter()
            .for_each(|card| body["metadata"]["labels"]["runai-gpu-group"] = json!(card));
        let owner = |index| json!({ "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "other", "uid": format!("{index}"), "controller": true });
        body["metadata"]["ownerReferences"] = pod.other.into_iter().map(owner).collect();
        body["spec"]["nodeName"] = json!(pod.node);
        body["spec"]["nodeSelector"] = json!(pod.node_selector);
        if pod.is_gated {
            body["spec"]["schedulingGates"] = json!([{ "name": "kueue.x-k8s.io/admission" }]);
        }
        body["status"]["phase"] = if pod.node.is_some() { "Running" } else { "Pending" }.into();
        (namespace, body)
    }
}
