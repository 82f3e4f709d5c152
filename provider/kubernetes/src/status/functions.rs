//! Reading the functions, whoever made them, with their autoscalers and the objects that they name.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use gpufleet_rules::fit::Referent;
use gpufleet_rules::usage::{Autoscaler, Function, Owner};
use serde::Deserialize;
use serde_json::Value;

use super::reader::Reader;
use crate::client::{ApiError, Json, Kind, MANAGED_BY, Selection};
use crate::view::node_group::{GROUP_KEY, NodeGroupPolicy};
use crate::view::references::kind_of_referent;
use crate::workload::pod::may_use_gpus;
use crate::workload::{LeaderWorkerSet, kind_of, queue, template_of};

/// The fields of a snapshot that come from the functions.
#[derive(Default)]
pub struct Functions {
    pub all: Vec<Function>,
    pub autoscalers: Vec<Autoscaler>,
    pub existing: BTreeMap<Referent, HashSet<(String, String)>>,
}

/// A workload that uses GPUs, or is ours.
#[derive(Deserialize)]
#[serde(from = "Value")]
struct Listed(Option<Box<Function>>);

impl From<Value> for Listed {
    fn from(workload: Value) -> Self {
        Self(function(&workload).map(Box::new))
    }
}

fn function(workload: &Value) -> Option<Function> {
    let (kind, template) = (kind_of(workload), template_of(workload));
    if !may_use_gpus(template) && workload["metadata"]["labels"][MANAGED_BY.0] != MANAGED_BY.1 {
        return None;
    }
    let (scheduler, progress) = (queue::scheduler_of(workload), kind.progress(workload));
    let mut function = Function::new(
        workload["metadata"]["namespace"].text(),
        Owner::new(&kind.api_kind().name, workload.name()),
        template,
        scheduler,
        queue::quota_of(scheduler, workload, true),
    )?;
    (function.replicas, function.ready) = (progress.desired, progress.available);
    function.gang_size = Some(kind.pods_per_replica(workload)).filter(|size| *size > 1);
    let failure = workload.condition("ReplicaFailure");
    if failure["status"] == "True" && failure["reason"] == "FailedCreate" {
        // The message starts with the name that the pod would have had, which tells nothing.
        let message = failure["message"].text();
        let reason = message.split_once(" is forbidden: ").map_or(message, |(_, reason)| reason);
        let missing = progress.desired.saturating_sub(progress.existing).max(1);
        function.refused = Some((missing, format!("Its pods are refused: {reason}")));
    }
    Some(function)
}

#[derive(Deserialize)]
struct Named {
    metadata: Name,
}

#[derive(Deserialize)]
struct Name {
    #[serde(default)]
    namespace: String,
    name: String,
}

pub async fn read(reader: &Reader<'_>) -> Result<Functions, ApiError> {
    let mut found = Functions::default();
    for kind in
        [Kind::DEPLOYMENT].into_iter().chain(reader.api.served(&LeaderWorkerSet::KIND).await?)
    {
        let loss = format!(
            "{}s, so those that could not restart, or whose pods are refused, are left out.",
            kind.name
        );
        let listed = reader.in_projects::<Listed>(Selection::all(kind), &loss).await?;
        found.all.extend(listed.into_iter().flatten().filter_map(|it| Some(*it.0?)));
    }
    if found.all.is_empty() {
        return Ok(found);
    }
    let loss = "HorizontalPodAutoscalers, so autoscaled functions are left out.";
    found.autoscalers =
        reader.in_projects(Selection::all(Kind::AUTOSCALER), loss).await?.unwrap_or_default();
    let named: BTreeSet<_> = found.all.iter().flat_map(Function::needs).map(|it| it.kind).collect();
    for referent in named {
        let kind = kind_of_referent(referent);
        let loss =
            format!("The list of {}, so a function that lacks one is not found.", kind.plural);
        let names = Selection::all(kind).metadata_only();
        let existing = if referent.is_namespaced() {
            reader.in_projects::<Named>(names, &loss).await?
        } else {
            reader.in_cluster(names, &loss).await?
        };
        let key = |it: Named| (it.metadata.namespace, it.metadata.name);
        found.existing.extend(existing.map(|all| (referent, all.into_iter().map(key).collect())));
    }
    Ok(found)
}

/// Marks the functions whose next pod the admission policy of an exclusive node group would refuse.
pub fn under_policies(
    mut functions: Vec<Function>,
    policies: &BTreeMap<String, NodeGroupPolicy>,
) -> Vec<Function> {
    for function in &mut functions {
        let (project, tolerations) = (&function.workload.project, &function.workload.tolerations);
        let shuts_out = |policy: &NodeGroupPolicy| {
            policy.exclusive && policy.used_by.as_ref().is_some_and(|it| !it.contains(project))
        };
        let mut groups = tolerations.iter().filter(|it| it.key == GROUP_KEY).map(|it| &it.value);
        function.barred = groups
            .find(|group| policies.get(*group).is_some_and(shuts_out))
            .map(|group| format!("Node group {group:?} is no longer for its project."));
    }
    functions
}
