//! Gathers what the rules need to tell whether a function will run. Whatever is unknown skips its check.

use gpufleet_plugin::{Context, Plan, Problem, Value};
use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::{Finding, HostAccess, NamedQuota, Workload, missing_scheduler};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::inventory::Distribution;

use super::placement::group_toleration;
use super::{Facts, Function, host, inherited};
use crate::api::{Api, Kind};
use crate::node_group::{Terms, planned_members};
use crate::problems::report;
use crate::project::{PlannedProject, PodSecurity};
use crate::usage::{self, Pod};

/// KAI's own priority classes that are below 100, and so preemptible.
const KAI_PREEMPTIBLE_CLASSES: [&str; 2] = ["train", "build-preemptible"];

pub async fn run(
    plan: &mut Plan<Function>,
    facts: Option<&Facts>,
    platform: Option<Platform>,
    api: Option<Api<'_>>,
    cx: &Context,
) {
    let Some(group) = plan.known(Function::NODE_GROUP) else { return };
    let terms = match &group {
        None => Terms::default(),
        Some(name) => match Terms::planned(name, cx).await {
            Value::Value(terms) => terms,
            Value::Null => return plan.finding(inherited::no_such_group(name)),
            Value::Unknown => return,
        },
    };
    let Some(workload) = workload(plan, facts, &terms) else { return };

    if let Some(group) = &group {
        report(plan, workload.in_node_group(&inherited::rules(group, &terms)));
        if let Err(problem) =
            host::check_rdma_route(workload.host.rdma, workload.host.privileged, &terms)
        {
            plan.finding(problem);
        }
    }
    if workload.host != HostAccess::default() {
        let level = pod_security(&workload.project, api, cx).await;
        report(plan, workload.in_project(level.map(|level| level.as_str())));
    }
    let Some(platform) = platform else { return };
    if let Some(quota) = plan.given(Function::QUOTA) {
        in_quota(plan, &workload, &quota, platform, cx).await;
    }
    // A function that stays as it is has had its answer, and `status` tells if that no longer holds.
    if let Some(api) = api.filter(|_| plan.is_change()) {
        report(plan, under_scheduler(&workload, plan.is_set(Function::QUOTA), platform, api).await);
        report(plan, on_nodes(&workload, facts, &terms, platform, api).await);
    }
}

fn workload(plan: &Plan<Function>, facts: Option<&Facts>, terms: &Terms) -> Option<Workload> {
    let (autoscaling, node_group, rdma) = (
        plan.known(Function::AUTOSCALING)?,
        plan.known(Function::NODE_GROUP)?,
        plan.known(Function::RDMA)?,
    );
    let replicas = plan
        .known(Function::REPLICAS)?
        .or(autoscaling.as_ref().map(|scaling| scaling.min))
        .unwrap_or(1);
    let host_network = plan.known(Function::HOST_NETWORK)?.unwrap_or(terms.host_network);
    let foreign = facts.map(|facts| facts.foreign.clone()).unwrap_or_default();

    let mut requests = plan.known(Function::RESOURCES)?.unwrap_or_default().requests();
    requests.extend(terms.rdma_resource.clone().zip(rdma.as_ref().map(|rdma| rdma.count.into())));
    let own_taint = node_group.as_deref().filter(|_| terms.exclusive).map(group_toleration);
    let tolerations = foreign
        .tolerations
        .into_iter()
        .chain(own_taint)
        .filter_map(|entry| serde_json::from_value(entry).ok());
    let volumes = plan.known(Function::VOLUMES).unwrap_or_default();
    let is_low_priority = plan
        .given(Function::PRIORITY_CLASS)
        .is_some_and(|class| KAI_PREEMPTIBLE_CLASSES.contains(&class.as_str()));

    Some(Workload {
        name: plan.known(Function::NAME)?,
        project: plan.known(Function::PROJECT)?,
        replicas,
        max_replicas: autoscaling.map(|scaling| scaling.max),
        requests,
        gpu: plan.known(Function::GPU)?.map(|gpu| gpu.request()),
        node_selector: foreign
            .node_selector
            .into_iter()
            .filter(|(key, _)| key != gpufleet_rules::gpu::product::LABEL)
            .collect(),
        tolerations: tolerations.collect(),
        preemptible: plan.known(Function::PREEMPTIBLE)?.unwrap_or(is_low_priority),
        must_surge: restarts(plan)
            && plan.known(Function::ROLLOUT)?.is_some_and(|rollout| rollout.must_surge(replicas)),
        one_per_node: host_network && plan.is_set(Function::PORT),
        host: HostAccess {
            host_network,
            privileged: plan.known(Function::PRIVILEGED)?,
            rdma: rdma.is_some(),
            host_paths: volumes
                .into_iter()
                .filter(|(_, volume)| volume.host_path.is_some())
                .map(|(name, _)| name)
                .collect(),
        },
        node_group,
    })
}

/// Whether the plan replaces running pods.
fn restarts(plan: &Plan<Function>) -> bool {
    const OUTSIDE_THE_POD: [&str; 11] = [
        Function::REPLICAS.name(),
        Function::AUTOSCALING.name(),
        Function::ROLLOUT.name(),
        Function::MIN_AVAILABLE.name(),
        Function::SERVICE.name(),
        Function::SERVICE_TYPE.name(),
        Function::SMOKE_TEST.name(),
        Function::URL.name(),
        crate::managed::Common::LABELS.name(),
        crate::managed::Common::ANNOTATIONS.name(),
        crate::managed::Common::DRIFT.name(),
    ];
    plan.prior().is_some() && plan.changed().any(|name| !OUTSIDE_THE_POD.contains(&name))
}

async fn pod_security(project: &str, api: Option<Api<'_>>, cx: &Context) -> Option<PodSecurity> {
    match cx.recall::<PlannedProject>(project) {
        Some(planned) if !planned.pod_security.is_null() || planned.is_new => {
            planned.pod_security.as_option()
        }
        _ => PodSecurity::of(&api?.lookup(&Kind::NAMESPACE.named(project)).await.ok()??),
    }
}

async fn in_quota(
    plan: &mut Plan<Function>,
    workload: &Workload,
    name: &str,
    platform: Platform,
    cx: &Context,
) {
    // A LocalQueue or a ResourceQuota is its namespace's, and another namespace may have one of the same name.
    let is_namespaced = matches!(platform.scheduler, Scheduler::Kueue | Scheduler::Native);
    let scope = format!("{}/{name}/", if is_namespaced { &workload.project } else { "" });
    let mut siblings = cx.recall_all::<Workload>(&scope);
    siblings
        .retain(|sibling| (&sibling.project, &sibling.name) != (&workload.project, &workload.name));
    cx.remember(format!("{scope}{}/{}", workload.project, workload.name), workload.clone());

    match crate::quota::planned(name, &workload.project, cx).await {
        Value::Value(quota) => {
            report(plan, workload.in_quota(NamedQuota { name, quota: &quota }, &siblings, platform))
        }
        Value::Unknown => {}
        Value::Null => {
            let detail = "Check the name. If this configuration makes the quota, refer to its \
                `name` attribute, so that it comes first.";
            plan.finding(
                Problem::new(format!("There is no quota {name:?}"), detail).at(Function::QUOTA),
            );
        }
    }
}

async fn under_scheduler(
    workload: &Workload,
    has_quota: bool,
    platform: Platform,
    api: Api<'_>,
) -> Option<Finding> {
    let installed = api.schedulers().await.ok()?;
    if missing_scheduler(platform, &installed).is_some() {
        let cce = api
            .nodes()
            .await
            .is_ok_and(|nodes| Distribution::of(nodes.iter()) == Distribution::Cce);
        return missing_scheduler(Platform { cce, ..platform }, &installed);
    }
    match platform.scheduler {
        Scheduler::Volcano => workload.under_volcano(&api.volcano_configuration().await?),
        Scheduler::Kueue if has_quota => workload.under_kueue(&api.kueue_configuration().await?),
        _ => None,
    }
}

async fn on_nodes(
    workload: &Workload,
    facts: Option<&Facts>,
    terms: &Terms,
    platform: Platform,
    api: Api<'_>,
) -> Option<Finding> {
    if workload.replicas == 0 {
        return None;
    }
    let all = api.nodes().await.ok()?;
    let members =
        workload.node_group.as_ref().map(|group| planned_members(group, terms, &all, api.cx));
    let pods = api.all_pods().await.unwrap_or_default();
    let is_own = |pod: &&Pod| {
        facts.is_some_and(|facts| {
            pod.namespace == workload.project && pod.has_labels(&facts.selector)
        })
    };
    let used = usage::by_node(pods.iter().filter(|pod| !is_own(pod)));
    workload.on_nodes(members.as_ref().unwrap_or(&all), &used, platform)
}
