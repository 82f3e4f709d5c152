//! Why a queue holds a pod back. A pod's own status says little of that under Kueue and Volcano.

use std::time::Duration;

use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::{Gang, Load, Membership, NamedQuota, Source, Workload};
use gpufleet_rules::quota::{Backend, Status};
use k8s_openapi::api::core::v1::{Event, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::Value;

use super::pod::text;
use super::{Cause, Outlook};
use crate::client::{Api, Json, Kind, Selection};
use crate::view::View;
use crate::view::backend::queue_key;
use crate::workload::leader_worker_set::SIZE_ANNOTATION;

pub const KUEUE_WORKLOAD: Kind = Kind::new("kueue.x-k8s.io/v1beta2", "Workload", "workloads");

/// Names the Workload that Kueue made for a pod's whole group: a label, or in newer versions an annotation.
const KUEUE_GROUP_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";

/// Only a change to a quota can help. The same apply may be making one that the function does not refer to.
const BEYOND_QUOTA: Outlook = Outlook::FailsAfter(Duration::from_secs(10));

/// What Kueue says of a flavor that will never take the pod.
const FINAL_REFUSALS: [&str; 4] = [
    "> maximum capacity",
    "unavailable in ClusterQueue",
    "untolerated taint",
    "doesn't match node affinity",
];

/// What holds back a pod that has no node, of a function that needs so many replicas. `own` is what the pod's own
/// status says. `None` if there is nothing to add to that.
pub async fn cause(pod: &Pod, own: &Cause, needed: u32, api: Api<'_>) -> Option<Cause> {
    let membership = Membership::of(&pod.metadata, pod.spec.as_ref()?)?;
    let reason = match membership.scheduler {
        Scheduler::Kueue => of_kueue(pod, api).await,
        Scheduler::Volcano => of_volcano(pod, &membership.queue, own, api).await,
        Scheduler::Kai | Scheduler::Runai | Scheduler::Native => None,
    };
    let is_judged = reason.is_some() || own.outlook != Outlook::Starting;
    let beyond =
        if is_judged { Box::pin(beyond_quota(pod, &membership, needed, api)).await } else { None };
    match beyond {
        Some(numbers) => Some(Cause::new(
            BEYOND_QUOTA,
            format!("{}\n{numbers}", reason.as_ref().unwrap_or(own).text),
        )),
        None => reason,
    }
}

/// Why the pod's quota could not hold that many even if nothing else ran in it.
async fn beyond_quota(
    pod: &Pod,
    membership: &Membership,
    needed: u32,
    api: Api<'_>,
) -> Option<String> {
    let (project, platform) = (text(&pod.metadata.namespace), membership.scheduler.into());
    let quota = View::fresh(api).queue_of(&membership.queue, project, membership.scheduler).await?;
    let workload =
        Workload::of_pod(&serde_json::to_value(pod).ok()?, Source::default(), platform).ok()?;
    let size =
        pod.metadata.annotations.as_ref().and_then(|it| it.get(SIZE_ANNOTATION)?.parse().ok());
    let gang = size.map(|size| Gang { size, same: None });
    let workload = Workload { project: project.to_owned(), replicas: needed, gang, ..workload };
    let findings = workload.in_quota(
        NamedQuota { name: &membership.queue, quota: &quota },
        &Load::default(),
        platform,
    );
    findings.into_iter().find(|finding| !finding.advisory).map(|finding| finding.problem.detail)
}

async fn of_kueue(pod: &Pod, api: Api<'_>) -> Option<Cause> {
    pod.spec.as_ref()?.scheduling_gates.as_ref()?.first()?;
    let kind = api.served(&KUEUE_WORKLOAD).await.ok()??;
    let workloads: Vec<Value> =
        api.list(&Selection::all(kind).within(text(&pod.metadata.namespace))).await.ok()?;
    of_kueue_workload(text(&pod.metadata.name), judged_for(&pod.metadata, &workloads)?)
}

/// The Workload that has Kueue's verdict on a pod. Of several that ask the same of one queue, Kueue judges only one.
fn judged_for<'a>(pod: &ObjectMeta, workloads: &'a [Value]) -> Option<&'a Value> {
    let of_group = [&pod.labels, &pod.annotations]
        .into_iter()
        .flatten()
        .find_map(|it| it.get(KUEUE_GROUP_WORKLOAD));
    let own = workloads.iter().find(|it| match of_group {
        Some(name) => it.name() == name,
        None => it["metadata"]["labels"]["kueue.x-k8s.io/job-uid"] == text(&pod.uid),
    })?;
    let demand = |workload: &'a Value| {
        let pod = &workload["spec"]["podSets"][0]["template"]["spec"];
        let resources: Vec<_> =
            pod["containers"].items().iter().map(|it| &it["resources"]["requests"]).collect();
        (
            &workload["spec"]["queueName"],
            resources,
            &pod["nodeSelector"],
            &pod["affinity"],
            &pod["tolerations"],
        )
    };
    if own.condition("QuotaReserved").is_object() {
        return Some(own);
    }
    workloads
        .iter()
        .find(|it| it.condition("QuotaReserved")["status"] == "False" && demand(it) == demand(own))
}

fn of_kueue_workload(pod: &str, workload: &Value) -> Option<Cause> {
    let (reserved, queue) =
        (workload.condition("QuotaReserved"), workload["spec"]["queueName"].text());
    let checks =
        workload["status"]["admissionChecks"].items().iter().filter(|it| it["state"] != "Ready");
    let reason = match reserved["status"].as_str()? {
        "True" => checks
            .map(|it| {
                format!(
                    "admission check {} is {}: {}",
                    it["name"],
                    it["state"].text(),
                    it["message"].text()
                )
            })
            .next()?,
        _ => reserved["message"].string()?,
    };
    let is_final =
        FINAL_REFUSALS.iter().any(|it| reason.contains(it)) && !reason.contains("unused quota");
    let outlook = if is_final { BEYOND_QUOTA } else { Outlook::Blocked };
    Some(Cause::new(outlook, format!("Kueue holds pod {pod} back in quota {queue:?}: {reason}")))
}

async fn of_volcano(pod: &Pod, queue: &str, own: &Cause, api: Api<'_>) -> Option<Cause> {
    let group = pod.metadata.annotations.as_ref()?.get("scheduling.k8s.io/group-name")?;
    let about_group = Selection::all(Kind::of::<Event>())
        .within(text(&pod.metadata.namespace))
        .with_fields(format!("involvedObject.kind=PodGroup,involvedObject.name={group}"));
    let events = api.list(&about_group).await.unwrap_or_default();
    let main =
        api.get(&queue_key(Backend::Volcano, Default::default(), queue)).await.ok().flatten();
    of_volcano_group(text(&pod.metadata.name), own, &events, main.as_ref())
}

/// Volcano says why it does not take up a group only in a normal Event of that. Once it has taken one up, it gives
/// no reason at all for a pod that its queue has no room for.
fn of_volcano_group(
    pod: &str,
    own: &Cause,
    events: &[Event],
    queue: Option<&Value>,
) -> Option<Cause> {
    let is_about_nodes = own.text.contains("nodes are");
    if own.outlook == Outlook::Starting || is_about_nodes {
        return None;
    }
    let refusals = events
        .iter()
        .filter(|it| text(&it.reason) == "Unschedulable" && text(&it.type_) == "Normal");
    let refusal = refusals
        .max_by_key(|it| it.last_timestamp.clone())
        .map(|it| format!(": {}", text(&it.message)));
    let state = queue.map(|queue| {
        let status = Status::read(Backend::Volcano, queue);
        let limits = queue["spec"]["capability"].as_object().into_iter().flatten();
        let held = limits.filter_map(|(resource, limit)| {
            let used = status.used.get(resource).copied().unwrap_or_default();
            Some(format!(" It holds {used} of its limit of {} {resource}.", limit.quantity()?))
        });
        let fact =
            status.reason.clone().map_or_else(|| held.collect(), |reason| format!(" {reason}"));
        format!(
            " in quota {:?}{}.{fact}",
            queue.name(),
            refusal.as_deref().unwrap_or(", which has used up its share")
        )
    });
    Some(Cause::new(
        Outlook::Blocked,
        format!("Volcano holds pod {pod} back{}", state.or(refusal)?),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn kueue_is_final_only_if_no_flavor_could_ever_take_the_pod() {
        let too_large = "insufficient quota for nvidia.com/gpu in flavor x, current podset request (4) > maximum capacity (2)";
        let taken = "insufficient unused quota for nvidia.com/gpu in flavor y, 2 more needed";
        for (message, outlook) in [
            (too_large, BEYOND_QUOTA),
            ("resource rdma/ib unavailable in ClusterQueue", BEYOND_QUOTA),
            (taken, Outlook::Blocked),
            (&format!("{too_large}, {taken}"), Outlook::Blocked),
            ("ClusterQueue a is inactive", Outlook::Blocked),
        ] {
            let conditions =
                json!([{ "type": "QuotaReserved", "status": "False", "message": message }]);
            let cause =
                of_kueue_workload("p", &json!({ "status": { "conditions": conditions } })).unwrap();
            assert!(cause.outlook == outlook && cause.text.ends_with(message), "{cause:?}");
        }
    }

    #[test]
    fn a_workload_that_kueue_skipped_has_the_verdict_of_one_like_it() {
        let workload = |uid: &str, gpus: u32, conditions: Value| {
            let pod = json!({ "containers": [{ "resources": { "requests": { "nvidia.com/gpu": gpus } } }] });
            json!({
                "metadata": { "labels": { "kueue.x-k8s.io/job-uid": uid } },
                "spec": { "queueName": "a", "podSets": [{ "template": { "spec": pod } }] },
                "status": { "conditions": conditions },
            })
        };
        let refused = json!([{ "type": "QuotaReserved", "status": "False" }]);
        let all = [
            workload("ours", 1, json!([])),
            workload("larger", 2, refused.clone()),
            workload("twin", 1, refused),
        ];
        let pod = ObjectMeta { uid: Some("ours".into()), ..ObjectMeta::default() };
        assert_eq!(judged_for(&pod, &all), Some(&all[2]));
        assert_eq!(judged_for(&pod, &all[..2]), None);
    }

    #[test]
    fn a_workload_that_has_its_quota_waits_only_for_an_admission_check() {
        let with_check = |state: &str| {
            let checks =
                json!([{ "name": "provisioning", "state": state, "message": "no capacity" }]);
            let conditions = json!([{ "type": "QuotaReserved", "status": "True" }]);
            of_kueue_workload(
                "p",
                &json!({ "status": { "conditions": conditions, "admissionChecks": checks } }),
            )
        };
        assert!(
            with_check("Pending")
                .unwrap()
                .text
                .ends_with("\"provisioning\" is Pending: no capacity")
        );
        assert_eq!(with_check("Ready"), None);
    }

    #[test]
    fn volcanos_reason_is_its_groups_normal_event_unless_the_nodes_are_to_blame() {
        let event = |kind: &str, message: &str| Event {
            type_: Some(kind.into()),
            reason: Some("Unschedulable".into()),
            message: Some(message.into()),
            ..Event::default()
        };
        let events = [
            event("Normal", "queue resource quota insufficient"),
            event("Warning", "1/1 tasks in gang"),
        ];
        let queue = json!({
            "metadata": { "name": "a" },
            "spec": { "capability": { "cpu": "4" } },
            "status": { "state": "Open", "allocated": { "cpu": "3" } },
        });
        let cause = |own: &str| {
            of_volcano_group("p", &Cause::new(Outlook::Blocked, own.into()), &events, Some(&queue))
        };
        assert_eq!(
            cause("pod group is not ready").unwrap().text,
            "Volcano holds pod p back in quota \"a\": queue resource quota insufficient. It holds 3 of its limit of 4 cpu."
        );
        assert_eq!(cause("0/1 nodes are unavailable: 1 Insufficient cpu."), None);
    }
}
