//! Reading a cluster into a snapshot. Each object is cut down as it is parsed, so only one page is whole at a time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gpufleet_plugin::{Problem, Result};
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::VOLCANO_QUEUE_ANNOTATION;
use gpufleet_rules::usage::{DeviceClaim, GroupSource, NodeGroup, Pod, Project, Snapshot};
use k8s_openapi::api::core;
use serde::Deserialize;
use serde_json::Value;

use super::reader::{Reader, if_allowed};
use super::{functions, queues};
use crate::apply::enrolment_key;
use crate::client::{Api, ApiError, Json, Kind, MANAGED_BY, Selection};
use crate::resources::node_group::recorded_expectation;
use crate::view::node_group::{NodeGroupPolicy, RECORD_LABEL, shared_name};
use crate::view::project::{PodSecurity, REQUIRE_QUOTA_ANNOTATION};
use crate::view::scheduler;
use crate::view::survey::UNFINISHED;
use crate::workload::diagnosis;

const RESOURCE_CLAIM: Kind = Kind::new("resource.k8s.io/v1", "ResourceClaim", "resourceclaims");

#[derive(Deserialize)]
#[serde(from = "core::v1::Pod")]
struct ListedPod(Pod);

impl From<core::v1::Pod> for ListedPod {
    fn from(whole: core::v1::Pod) -> Self {
        let mut pod = Pod::from(&whole);
        pod.fault = diagnosis::fault(&whole);
        Self(pod)
    }
}

#[derive(Deserialize)]
#[serde(from = "Value")]
struct Namespace(String, Project);

impl From<Value> for Namespace {
    fn from(namespace: Value) -> Self {
        let annotations = &namespace["metadata"]["annotations"];
        let project = Project {
            is_ours: namespace["metadata"]["labels"][MANAGED_BY.0] == MANAGED_BY.1,
            pod_security: PodSecurity::of(&namespace).map(|level| level.as_str()),
            requires_named_quota: annotations[REQUIRE_QUOTA_ANNOTATION].is_string()
                && annotations[VOLCANO_QUEUE_ANNOTATION].is_null(),
        };
        Self(namespace.name().to_owned(), project)
    }
}

/// The cluster, to be reported for these `projects` or else for all that the user may read.
pub async fn read(projects: BTreeSet<String>, api: Api<'_>) -> Result<Snapshot> {
    let mut reader = Reader::new(api, projects);
    let unfinished = Selection::all(Kind::POD).with_fields(UNFINISHED);
    let (schedulers, namespaces, all_pods, nodes) = tokio::try_join!(
        Box::pin(api.schedulers()),
        Box::pin(namespaces(&reader)),
        reader.list::<ListedPod>(unfinished.clone()),
        Box::pin(nodes(&reader)),
    )?;
    if let Some(name) = first_missing(&reader, &namespaces).await? {
        return Err(Problem::new(
            format!("There is no project {name:?}"),
            "Check the name, and that this is the right cluster.",
        ));
    }
    let (pods, nodes) = match all_pods {
        Some(pods) => (pods, nodes),
        None => (pods_by_project(&mut reader, &unfinished, &namespaces).await?, None),
    };
    if nodes.is_none() {
        reader
            .note("Nodes or the pods on them, so free GPUs and the nodes' health are left out.")
            .await;
    }

    let (queues, functions, (mut node_groups, policies), claims, enrolment) = tokio::try_join!(
        Box::pin(queues::read(&schedulers, &reader)),
        Box::pin(functions::read(&reader)),
        Box::pin(node_groups(&reader, nodes.is_some())),
        Box::pin(claims(&reader, nodes.as_deref())),
        async { if_allowed(Box::pin(api.get(&enrolment_key(api.system_namespace()))).await) },
    )?;
    node_groups.extend(queues.flavors.into_iter().filter(|it| !policies.contains_key(&it.name)));
    let now = jiff::Timestamp::now();
    let is_in_transit = |node: &&Node| {
        let mut groups = policies.values().filter(|policy| node.matches(&policy.node_selector));
        groups
            .any(|policy| policy.autoscaled.as_ref().is_some_and(|it| it.is_in_transit(node, now)))
    };
    Ok(Snapshot {
        in_transit: nodes
            .iter()
            .flatten()
            .filter(is_in_transit)
            .map(|node| node.name.clone())
            .collect(),
        cluster: enrolment.flatten().and_then(|record| record["data"]["name"].string()),
        only_scheduler: scheduler::named(api.cx),
        only_projects: reader.projects.clone(),
        projects: namespaces,
        pods: pods.into_iter().map(|pod| pod.0).collect(),
        pod_groups: queues.pod_groups,
        queues: queues.queues,
        unread_queues: queues.unread,
        local_queues: queues.local_queues,
        volcano: queues.volcano,
        functions: functions::under_policies(functions.all, &policies),
        autoscalers: functions.autoscalers,
        existing: functions.existing,
        not_visible: reader.into_notes(),
        schedulers,
        nodes,
        node_groups,
        claims,
    })
}

/// A project's members may read its namespace, though they may not list any.
async fn namespaces(reader: &Reader<'_>) -> Result<BTreeMap<String, Project>, ApiError> {
    let mut all = Vec::new();
    if reader.projects.is_empty() {
        all = reader.list(Selection::all(Kind::NAMESPACE)).await?.unwrap_or_default();
    }
    for name in &reader.projects {
        let namespace = if_allowed(reader.api.get(&Kind::NAMESPACE.named(name)).await)?;
        all.extend(namespace.flatten().map(Namespace::from));
    }
    Ok(all.into_iter().map(|Namespace(name, project)| (name, project)).collect())
}

/// A project that was asked for, and that the server says does not exist.
async fn first_missing<'a>(
    reader: &'a Reader<'_>,
    found: &BTreeMap<String, Project>,
) -> Result<Option<&'a String>, ApiError> {
    for name in reader.projects.iter().filter(|name| !found.contains_key(*name)) {
        if let Some(None) =
            if_allowed(Box::pin(reader.api.get(&Kind::NAMESPACE.named(name))).await)?
        {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

/// For a user who may not list all pods. With no project asked for, the report is narrowed to those that the user
/// may read, among all namespaces if those can be listed, and otherwise the kubeconfig's own.
async fn pods_by_project(
    reader: &mut Reader<'_>,
    pods: &Selection,
    namespaces: &BTreeMap<String, Project>,
) -> Result<Vec<ListedPod>> {
    let mut candidates = reader.projects.clone();
    if candidates.is_empty() {
        candidates
            .extend(namespaces.keys().cloned().chain([reader.api.own_namespace().to_owned()]));
    }
    let (mut readable, mut found) = (BTreeSet::new(), Vec::new());
    for (project, list) in candidates.iter().zip(reader.in_each(pods, &candidates).await?) {
        match list {
            Some(list) => {
                readable.insert(project.clone());
                found.extend(list);
            }
            None if reader.projects.is_empty() => {}
            None => {
                let summary = format!("This user may not list the pods of project {project:?}");
                return Err(Problem::new(
                    summary,
                    "Check the name, or ask to be one of its viewers.",
                ));
            }
        }
    }
    if readable.is_empty() {
        return Err(Problem::new(
            "This user may not list the cluster's pods",
            "Name a project that they may read: with --project, with the data source's `project`, or as the \
             namespace of the kubeconfig's context.",
        ));
    }
    if reader.projects.is_empty() {
        reader.note("Other projects.").await;
    }
    reader.projects = readable;
    Ok(found)
}

async fn nodes(reader: &Reader<'_>) -> Result<Option<Vec<Node>>, ApiError> {
    if let Some(nodes) = if_allowed(reader.api.nodes_now().await)? {
        return Ok(Some(Arc::unwrap_or_clone(nodes)));
    }
    let nodes = reader.list(Selection::all(Kind::NODE)).await?;
    if nodes.is_some() {
        reader.note("ResourceSlices, so cards that only they publish are left out.").await;
    }
    Ok(nodes)
}

/// Read only where some node publishes its cards for claims, or may.
async fn claims(reader: &Reader<'_>, nodes: Option<&[Node]>) -> Result<Vec<DeviceClaim>, ApiError> {
    let Some(kind) = reader.api.served(&RESOURCE_CLAIM).await? else { return Ok(Vec::new()) };
    if nodes.is_some_and(|nodes| nodes.iter().all(|node| node.devices.is_empty())) {
        return Ok(Vec::new());
    }
    let loss = "ResourceClaims, so GPUs that are held by a claim are not counted as held.";
    Ok(reader.widest(Selection::all(kind), loss).await?.unwrap_or_default())
}

type Policies = BTreeMap<String, NodeGroupPolicy>;

async fn node_groups(
    reader: &Reader<'_>,
    has_nodes: bool,
) -> Result<(Vec<NodeGroup>, Policies), ApiError> {
    let label = [(RECORD_LABEL.0.to_owned(), RECORD_LABEL.1.to_owned())].into();
    let records = Selection::all(Kind::CONFIG_MAP).within(reader.api.system_namespace());
    let records = reader.list::<Value>(records.labelled(&label)).await?;
    if records.is_none() && has_nodes {
        reader.note("The records of node groups, so nodes are grouped by their card.").await;
    }
    let groups = records.iter().flatten().filter_map(|record| {
        let name = record.name().strip_prefix(&shared_name(""))?.to_owned();
        let policy = NodeGroupPolicy::of_record(record).ok()?;
        let group = NodeGroup {
            name: name.clone(),
            source: GroupSource::NodeGroup,
            selector: policy.node_selector.clone(),
            expect: recorded_expectation(record),
        };
        Some((group, (name, policy)))
    });
    Ok(groups.unzip())
}
