//! The rules of Kueue's webhooks, with its Deployment integration on.

use std::collections::HashSet;

use serde_json::Value;

use super::DEPLOYMENTS;
use super::kueue::{CLUSTER_QUEUES, COHORTS, IN_USE, QUEUE_LABEL, RESOURCE_FLAVORS, local_queues};
use crate::object::Object;
use crate::quantity;
use crate::stand_ins::admission::{Action, Review, Verdict, Webhook, require};

const CREATE: &[&str] = &["CREATE"];
const WRITE: &[&str] = &["CREATE", "UPDATE"];
const NOT_NEGATIVE: &str = "must be greater than or equal to 0";

pub(super) fn all() -> Vec<Webhook> {
    let validate = |check: fn(&Review) -> Verdict| Action::Validate(403, Box::new(check));
    [
        ("mclusterqueue.kb.io", CLUSTER_QUEUES, CREATE, Action::Mutate(add_finalizer)),
        ("mresourceflavor.kb.io", RESOURCE_FLAVORS, CREATE, Action::Mutate(add_finalizer)),
        ("mdeployment.kb.io", DEPLOYMENTS, WRITE, Action::Mutate(pass_queue_to_pods)),
        ("mjob.kb.io", "/apis/batch/v1/jobs", CREATE, Action::Mutate(admit_job)),
        (
            "vclusterqueue.kb.io",
            CLUSTER_QUEUES,
            WRITE,
            validate(|it| check_quotas(&it.new["spec"], "cohortName", "cohort")),
        ),
        (
            "vcohort.kb.io",
            COHORTS,
            WRITE,
            validate(|it| check_quotas(&it.new["spec"], "parentName", "parent")),
        ),
        ("vdeployment.kb.io", DEPLOYMENTS, &["UPDATE"], validate(check_queue_label)),
    ]
    .into_iter()
    .map(|(name, collection, operations, action)| Webhook { name, collection, operations, action })
    .collect()
}

fn add_finalizer(review: &Review) -> Value {
    let others =
        review.new.items("/metadata/finalizers").iter().filter(|finalizer| *finalizer != IN_USE);
    let mut object = review.new.clone();
    object["metadata"]["finalizers"] = others.cloned().chain([IN_USE.into()]).collect();
    object
}

fn pass_queue_to_pods(&Review { api, new, .. }: &Review) -> Value {
    let default =
        || api.exists(&format!("{}/default", local_queues(new.namespace()))).then_some("default");
    let mut deployment = new.clone();
    if let Some(queue) = new.label(QUEUE_LABEL).or_else(default) {
        deployment["metadata"]["labels"][QUEUE_LABEL] = queue.into();
        let pod = &mut deployment["spec"]["template"]["metadata"];
        pod["labels"][QUEUE_LABEL] = queue.into();
        pod["labels"]["kueue.x-k8s.io/managed"] = "true".into();
        pod["annotations"]["kueue.x-k8s.io/pod-suspending-parent"] = "deployment".into();
    }
    deployment
}

/// The pods of a Job that Kueue has admitted have these labels, and not the one that names its queue.
fn admit_job(&Review { new, .. }: &Review) -> Value {
    let mut job = new.clone();
    if let Some(queue) = new.label(QUEUE_LABEL) {
        let labels = &mut job["spec"]["template"]["metadata"]["labels"];
        labels["kueue.x-k8s.io/podset"] = "main".into();
        labels["kueue.x-k8s.io/local-queue-name"] = queue.into();
    }
    job
}

pub(super) fn check_queue_label(&Review { new, old, .. }: &Review) -> Verdict {
    let queue = new.label(QUEUE_LABEL);
    let may_change =
        queue.is_some() && old["status"]["readyReplicas"].as_u64().unwrap_or_default() == 0;
    let field = format!("metadata.labels[{QUEUE_LABEL}]");
    require(
        may_change || queue == old.label(QUEUE_LABEL),
        &field,
        queue.unwrap_or_default(),
        "field is immutable",
    )
}

/// For a ClusterQueue or a Cohort. `parent_field` names what it borrows from, and `parent` is the refusal's word for that.
fn check_quotas(spec: &Value, parent_field: &str, parent: &str) -> Verdict {
    check_amount(
        &spec["fairSharing"]["weight"],
        "spec.fairSharing.weight",
        |it| it >= 0,
        NOT_NEGATIVE,
    )?;
    let (mut resources, mut flavors) = (HashSet::new(), HashSet::new());
    for (g, group) in spec.items("/resourceGroups").iter().enumerate() {
        let covered = group.items("/coveredResources");
        if let Some((r, name)) =
            covered.iter().enumerate().find(|(_, name)| !resources.insert(*name))
        {
            return Err(format!(
                "spec.resourceGroups[{g}].coveredResources[{r}]: Duplicate value: {name}"
            ));
        }
        for (f, flavor) in group.items("/flavors").iter().enumerate() {
            let field = format!("spec.resourceGroups[{g}].flavors[{f}]");
            if !flavors.insert(&flavor["name"]) {
                return Err(format!("{field}.name: Duplicate value: {}", flavor["name"]));
            }
            for (r, (quota, name)) in flavor.items("/resources").iter().zip(covered).enumerate() {
                let field = format!("{field}.resources[{r}]");
                let rule = "must match the name in coveredResources";
                require(
                    quota["name"] == *name,
                    &format!("{field}.name"),
                    quota.text("/name"),
                    rule,
                )?;
                check_quota(quota, &field, spec[parent_field].is_string(), parent)?;
            }
        }
    }
    Ok(())
}

fn check_quota(quota: &Value, field: &str, has_parent: bool, parent: &str) -> Verdict {
    let check = |name: &str, holds: &dyn Fn(i128) -> bool, rule: &str| {
        check_amount(&quota[name], &format!("{field}.{name}"), holds, rule)
    };
    check("nominalQuota", &|it| it >= 0, NOT_NEGATIVE)?;
    for limit in ["borrowingLimit", "lendingLimit"] {
        check(limit, &|it| it >= 0, NOT_NEGATIVE)?;
        check(limit, &|_| has_parent, &format!("must be nil when {parent} is empty"))?;
    }
    let nominal = quantity::parse(&quota["nominalQuota"]).unwrap_or_default();
    check("lendingLimit", &|it| it <= nominal, "must be less than or equal to the nominalQuota")
}

/// An absent amount passes.
fn check_amount(value: &Value, field: &str, holds: impl Fn(i128) -> bool, rule: &str) -> Verdict {
    quantity::parse(value)
        .map_or(Ok(()), |amount| require(holds(amount), field, &quantity::format(amount), rule))
}
