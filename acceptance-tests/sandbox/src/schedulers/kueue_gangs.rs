//! What Kueue does with a LeaderWorkerSet: it fixes the shape of its pods, and admits each group whole or not at all.
//! Here only a ClusterQueue's own quota of GPUs bounds that.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::{Value, json};

use super::kueue::{CLUSTER_QUEUES, LOCAL_QUEUES, QUEUE_LABEL, is_gated};
use super::kueue_webhooks::check_queue_label;
use crate::leader_worker_set::SIZE_ANNOTATION;
use crate::object::Object;
use crate::stand_ins::admission::{Action, Review, Verdict, Webhook, require};
use crate::stand_ins::kubelet::{PODS, requests};
use crate::stand_ins::{Snapshot, StandIns, Write};
use crate::{GROUP_LABEL, LEADER_WORKER_SETS, SET_LABEL, quantity};

const GPU: &str = "nvidia.com/gpu";
const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";
const TEMPLATES: [&str; 2] = ["leaderTemplate", "workerTemplate"];

pub(super) fn install(stand_ins: &StandIns) -> Result<()> {
    let (collection, admission) = (LEADER_WORKER_SETS, &stand_ins.admission);
    let validate = Action::Validate(403, Box::new(check_update));
    let webhooks = vec![
        Webhook {
            name: "mleaderworkerset.kb.io",
            collection,
            operations: &["CREATE", "UPDATE"],
            action: Action::Edit(pass_queue_to_pods),
        },
        Webhook {
            name: "vleaderworkerset.kb.io",
            collection,
            operations: &["UPDATE"],
            action: validate,
        },
    ];
    admission.register("kueue-sets", webhooks, "", Value::Null)?;
    let gate = Webhook {
        name: "mpod.kueue.kb.io",
        collection: PODS,
        operations: &["CREATE"],
        action: Action::Edit(gate),
    };
    admission.register_for_set_pods(gate)?;
    stand_ins.add_controller(&[CLUSTER_QUEUES, LOCAL_QUEUES, LEADER_WORKER_SETS, PODS], admit);
    Ok(())
}

fn pass_queue_to_pods(set: &mut Value) {
    let Some(queue) = set.label(QUEUE_LABEL).map(str::to_owned) else { return };
    for role in TEMPLATES {
        if let Some(template) = set["spec"]["leaderWorkerTemplate"].get_mut(role) {
            template["metadata"]["labels"][QUEUE_LABEL] = queue.as_str().into();
            let annotations = &mut template["metadata"]["annotations"];
            annotations[SUSPENDING_PARENT] = "leaderworkerset.x-k8s.io/leaderworkerset".into();
            annotations["kueue.x-k8s.io/pod-group-serving"] = "true".into();
        }
    }
}

fn check_update(review: &Review) -> Verdict {
    check_queue_label(review)?;
    let shape = |set: &Value| {
        let templates = &set["spec"]["leaderWorkerTemplate"];
        let pods = TEMPLATES.map(|role| {
            let pod = &templates[role];
            let containers = pod
                .items("/spec/containers")
                .iter()
                .map(|it| [&it["resources"]["requests"], &it["ports"]]);
            let placement =
                ["affinity", "nodeSelector", "tolerations"].map(|field| &pod["spec"][field]);
            json!([containers.collect::<Vec<_>>(), placement])
        });
        json!([templates["size"], pods])
    };
    let is_allowed =
        review.new.label(QUEUE_LABEL).is_none() || shape(review.new) == shape(review.old);
    require(is_allowed, "spec.leaderWorkerTemplate", "", "field is immutable")
}

fn gate(pod: &mut Value) {
    if pod.annotation(SUSPENDING_PARENT).is_some() {
        pod["spec"]["schedulingGates"] = json!([{ "name": "kueue.x-k8s.io/admission" }]);
    }
}

/// Admits one group, since the snapshot does not show the quota that an admission takes.
fn admit(cluster: &Snapshot) -> Vec<Write> {
    let queue_of = |pod: &Value| {
        let local = cluster.find(LOCAL_QUEUES, pod.namespace(), pod.label(QUEUE_LABEL)?)?;
        cluster.find(CLUSTER_QUEUES, "", local.text("/spec/clusterQueue"))
    };
    let gpus = |pod: &Value| requests(pod).get(GPU).copied().unwrap_or_default();
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for pod in cluster
        .all(PODS)
        .filter(|pod| pod.annotation(SIZE_ANNOTATION).is_some() && !pod.is_deleted())
    {
        groups
            .entry((pod.namespace(), pod.label(SET_LABEL), pod.label(GROUP_LABEL)))
            .or_default()
            .push(pod);
    }
    let is_admissible = |group: &Vec<&Value>| {
        let Some(queue) = queue_of(group[0]) else { return false };
        let admitted =
            cluster.all(PODS).filter(|pod| !is_gated(pod) && queue_of(pod) == Some(queue));
        let needed: i128 =
            admitted.chain(group.iter().copied().filter(|pod| is_gated(pod))).map(gpus).sum();
        let quotas = queue
            .items("/spec/resourceGroups/0/flavors")
            .iter()
            .flat_map(|it| it.items("/resources"));
        let quota = quotas
            .filter(|it| it["name"] == GPU)
            .filter_map(|it| quantity::parse(&it["nominalQuota"]));
        group[0].annotation(SIZE_ANNOTATION) == Some(&group.len().to_string())
            && needed <= quota.sum()
    };
    // Kueue takes its Workload from a rollout's extra group before that is of any use.
    let is_desired = |pod: &Value| {
        let set = cluster.find(LEADER_WORKER_SETS, pod.namespace(), pod.label(SET_LABEL)?)?;
        Some(pod.label(GROUP_LABEL)?.parse::<u64>().ok()? < set["spec"]["replicas"].as_u64()?)
    };
    groups.retain(|_, group| is_desired(group[0]) == Some(true));
    let next = groups
        .into_values()
        .filter(|group| group.iter().any(|pod| is_gated(pod)))
        .find(is_admissible);
    let ungate =
        |pod| Write::patch(PODS, pod, "kueue", json!({ "spec": { "schedulingGates": null } }));
    next.into_iter().flatten().filter(|pod| is_gated(pod)).filter_map(ungate).collect()
}
