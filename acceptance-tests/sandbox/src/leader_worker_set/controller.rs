//! The objects that a set is made of: its revisions, a headless Service, and StatefulSets of leaders and of workers.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use serde_json::{Value, json};

use super::groups::{self, Group, Pace, count};
use super::{
    GROUP_KEY_LABEL, GROUP_LABEL, LEADER_WORKER_SETS, REVISION_LABEL, REVISIONS, SERVICES,
    SET_LABEL, SIZE_ANNOTATION, STATEFUL_SETS, WORKER_LABEL,
};
use crate::is_serving;
use crate::object::Object;
use crate::stand_ins::kubelet::PODS;
use crate::stand_ins::{Snapshot, Write};

const MANAGER: &str = "lws";

pub(super) fn reconcile(cluster: &Snapshot) -> Vec<Write> {
    let sets = cluster.all(LEADER_WORKER_SETS).filter(|set| !set.is_deleted());
    sets.flat_map(|object| Set::new(cluster, object).writes()).flatten().collect()
}

struct Set<'a> {
    cluster: &'a Snapshot,
    object: &'a Value,
    /// Of its templates as they are now.
    hash: String,
    /// Oldest first.
    revisions: Vec<&'a Value>,
}

impl<'a> Set<'a> {
    fn new(cluster: &'a Snapshot, object: &'a Value) -> Self {
        let templates = object["spec"]["leaderWorkerTemplate"].to_string();
        let hash =
            format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(templates) >> 32);
        let mut revisions: Vec<_> =
            cluster.all(REVISIONS).filter(|it| is_owned_by(it, object)).collect();
        revisions.sort_by_key(|it| it["revision"].as_u64());
        Self { cluster, object, hash, revisions }
    }

    fn writes(&self) -> Vec<Option<Write>> {
        let Some((_, older)) =
            self.revisions.split_last().filter(|(last, _)| self.is_current(last))
        else {
            return vec![Write::create(REVISIONS, self.next_revision())];
        };
        let Some(leaders) = self.find(STATEFUL_SETS, self.object.name()) else {
            let pace = Pace { replicas: count(&self.object["spec"]["replicas"]), partition: 0 };
            return vec![Write::create(STATEFUL_SETS, self.leaders(pace))];
        };
        let pace = Pace {
            replicas: count(&leaders["spec"]["replicas"]),
            partition: count(&leaders["spec"]["updateStrategy"]["rollingUpdate"]["partition"]),
        };
        let leader = |index| self.find(PODS, &format!("{}-{index}", self.object.name()));
        let pods: Vec<_> = (0..pace.replicas).map(leader).collect();
        let groups: Vec<_> =
            pods.iter().map(|pod| pod.map(|it| self.group(it)).unwrap_or_default()).collect();
        let next = pace.next(self.object, &groups, !self.is_current(leaders));
        let mut writes = vec![
            self.headless_service(),
            Write::status(
                LEADER_WORKER_SETS,
                self.object,
                MANAGER,
                groups::status(self.object, leaders, &groups),
            ),
            Write::replace(STATEFUL_SETS, leaders, self.leaders(next))
                .filter(|_| next != pace || !self.is_current(leaders)),
        ];
        for leader in pods.into_iter().flatten().filter(|pod| !pod.is_deleted()) {
            writes.push(self.workers(leader).and_then(|it| Write::create(STATEFUL_SETS, it)));
            writes.extend(self.recreation(leader).into_iter().flatten());
        }
        if groups::is_rolled_out(self.object, &groups) {
            writes.extend(older.iter().map(|revision| Write::delete_now(REVISIONS, revision)));
        }
        writes
    }

    fn find(&self, collection: &str, name: &str) -> Option<&'a Value> {
        self.cluster.find(collection, self.object.namespace(), name)
    }

    fn is_current(&self, object: &Value) -> bool {
        object.label(REVISION_LABEL) == Some(&self.hash)
    }

    fn group(&self, leader: &Value) -> Group {
        let Some(workers) =
            self.find(STATEFUL_SETS, leader.name()).filter(|it| is_owned_by(it, leader))
        else {
            return Group::default();
        };
        Group {
            is_ready: is_serving(leader)
                && workers["status"]["availableReplicas"] == workers["spec"]["replicas"],
            is_updated: self.is_current(leader),
        }
    }

    /// Of an object of the set's, at the revision with this hash.
    fn metadata(&self, name: &str, hash: &str, owner: Value) -> Value {
        json!({
            "name": name,
            "namespace": self.object.namespace(),
            "labels": { SET_LABEL: self.object.name(), REVISION_LABEL: hash },
            "ownerReferences": [owner],
        })
    }

    fn own_metadata(&self, name: &str) -> Value {
        self.metadata(
            name,
            &self.hash,
            reference("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", self.object),
        )
    }

    fn next_revision(&self) -> Value {
        let number = self.revisions.last().map_or(0, |last| count(&last["revision"])) + 1;
        let mut templates = self.object["spec"]["leaderWorkerTemplate"].clone();
        templates["$patch"] = "replace".into();
        json!({
            "metadata": self.own_metadata(&format!("{}-{}-{number}", self.object.name(), self.hash)),
            "revision": number,
            "data": { "spec": { "leaderWorkerTemplate": templates } },
        })
    }

    /// None is made where a Service has the name already.
    fn headless_service(&self) -> Option<Write> {
        let name = self.object.name();
        let spec = json!({ "clusterIP": "None", "publishNotReadyAddresses": true, "selector": { SET_LABEL: name } });
        Write::create(SERVICES, json!({ "metadata": self.own_metadata(name), "spec": spec }))
            .filter(|_| self.find(SERVICES, name).is_none())
    }

    fn leaders(&self, Pace { replicas, partition }: Pace) -> Value {
        let templates = &self.object["spec"]["leaderWorkerTemplate"];
        let role =
            if templates["leaderTemplate"].is_null() { "workerTemplate" } else { "leaderTemplate" };
        let mut spec = self.spec(templates, role, &self.hash, json!({ WORKER_LABEL: "0" }));
        spec["replicas"] = replicas.into();
        spec["updateStrategy"] = json!({ "rollingUpdate": { "partition": partition } });
        json!({ "metadata": self.own_metadata(self.object.name()), "spec": spec })
    }

    /// The StatefulSet that a leader still lacks, at that leader's revision.
    fn workers(&self, leader: &Value) -> Option<Value> {
        let hash = leader
            .label(REVISION_LABEL)
            .filter(|_| self.find(STATEFUL_SETS, leader.name()).is_none())?;
        let revision = self.revisions.iter().find(|it| it.label(REVISION_LABEL) == Some(hash))?;
        let templates = &revision["data"]["spec"]["leaderWorkerTemplate"];
        let group = json!({ GROUP_LABEL: leader.label(GROUP_LABEL), GROUP_KEY_LABEL: leader.label(GROUP_KEY_LABEL) });
        let mut spec = self.spec(templates, "workerTemplate", hash, group);
        spec["replicas"] = (count(&templates["size"]) - 1).into();
        spec["ordinals"] = json!({ "start": 1 });
        Some(
            json!({ "metadata": self.metadata(leader.name(), hash, reference("v1", "Pod", leader)), "spec": spec }),
        )
    }

    fn spec(&self, templates: &Value, role: &str, hash: &str, mut selector: Value) -> Value {
        selector[SET_LABEL] = self.object.name().into();
        let mut template = templates[role].clone();
        for (key, value) in selector.as_object().into_iter().flatten() {
            template["metadata"]["labels"][key] = value.clone();
        }
        template["metadata"]["labels"][REVISION_LABEL] = hash.into();
        template["metadata"]["annotations"][SIZE_ANNOTATION] = templates["size"].to_string().into();
        json!({
            "serviceName": self.object.name(),
            "podManagementPolicy": "Parallel",
            "selector": { "matchLabels": selector },
            "template": template,
        })
    }

    /// Deletes a leader, and with it its workers, once any of their containers has restarted. Only an Event tells.
    fn recreation(&self, leader: &Value) -> Option<[Option<Write>; 2]> {
        let workers = self.find(STATEFUL_SETS, leader.name()).filter(|it| is_owned_by(it, leader));
        let members =
            self.cluster.all(PODS).filter(|pod| workers.is_some_and(|it| is_owned_by(pod, it)));
        let has_restarted = |pod: &&Value| {
            pod.items("/status/containerStatuses").iter().any(|it| it["restartCount"] != 0)
        };
        members.chain([leader]).find(has_restarted)?;
        let namespace = self.object.namespace();
        let event = json!({
            "metadata": { "name": leader["metadata"]["uid"], "namespace": namespace },
            "involvedObject": { "kind": "LeaderWorkerSet", "namespace": namespace, "uid": self.object["metadata"]["uid"] },
            "related": { "kind": "Pod", "namespace": namespace, "name": leader.name() },
            "eventTime": format!("{:.6}", jiff::Timestamp::now()),
            "type": "Normal", "reason": "RecreateGroup", "action": "Delete",
            "reportingComponent": MANAGER, "reportingInstance": MANAGER,
        });
        Some([Write::create("/api/v1/events", event), Write::delete_now(PODS, leader)])
    }
}

fn reference(api_version: &str, kind: &str, owner: &Value) -> Value {
    json!({
        "apiVersion": api_version, "kind": kind, "name": owner.name(), "uid": owner["metadata"]["uid"],
        "controller": true, "blockOwnerDeletion": true,
    })
}

fn is_owned_by(object: &Value, owner: &Value) -> bool {
    object.items("/metadata/ownerReferences").iter().any(|it| it["uid"] == owner["metadata"]["uid"])
}
