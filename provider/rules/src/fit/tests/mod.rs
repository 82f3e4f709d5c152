mod budgets;
mod gangs;
mod growth;
mod nodes;
mod pods;
mod quotas;
mod schedulers;
mod surges;

use super::*;
use crate::gpu::GpuRequest;

fn function(replicas: u32, gpus: u32) -> Workload {
    let gpu = Some(GpuRequest { count: Some(gpus), ..GpuRequest::default() });
    Workload { name: "detect".into(), project: "p".into(), replicas, gpu, ..Workload::default() }
}

fn with_gpu(replicas: u32, gpu: GpuRequest) -> Workload {
    Workload { gpu: Some(gpu), ..function(replicas, 1) }
}

/// Asserts that there is one finding, at `place` (with a `?` if advisory), which says `words`.
#[track_caller]
fn finds(findings: impl IntoIterator<Item = Finding>, place: &str, words: &str) {
    let findings: Vec<_> = findings.into_iter().collect();
    let [Finding { problem, advisory }] = &findings[..] else { panic!("{findings:#?}") };
    assert_eq!(
        format!("{}{}", problem.attribute, if *advisory { "?" } else { "" }),
        place,
        "{problem}"
    );
    assert!(problem.to_string().contains(words), "{problem}");
}

#[test]
fn host_access_needs_the_groups_and_the_projects_leave() {
    let at = Some(crate::Attribute::new("rdma"));
    let host = HostAccess { rdma: at.clone(), locks_memory: at, ..HostAccess::default() };
    let rdma = Workload { host, ..function(1, 1) };
    finds(rdma.in_node_group(&GroupRules::default()), "rdma", "infiniband = true");
    finds(rdma.in_project(Some("baseline")), "rdma", "IPC_LOCK");
    assert_eq!(rdma.in_project(Some("privileged")), []);
    let group = |project: &str| GroupRules {
        used_by: Some(vec![project.into()]),
        infiniband: true,
        ..GroupRules::default()
    };
    finds(rdma.in_node_group(&group("other")), "node_group", "used_by is [other]");
    assert_eq!(rdma.in_node_group(&group("p")), []);
}

#[test]
fn a_missing_scheduler_is_named_as_the_cluster_names_it() {
    use crate::Scheduler::{Native, Volcano};
    let cce = crate::gpu::Platform { scheduler: Volcano, cce: true };
    finds(missing_scheduler(cce, &[]), "", "CCE AI Job Scheduler");
    assert_eq!(
        (missing_scheduler(cce, &[Volcano]), missing_scheduler(Native.into(), &[])),
        (None, None)
    );
}
