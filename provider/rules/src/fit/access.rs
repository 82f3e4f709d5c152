//! A function or a quota against what its node group and its project permit.

use std::collections::BTreeSet;

use super::{Finding, NamedQuota, Workload, listed};
use crate::Attribute;

/// What a function asks of its host, its node group's defaults included.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HostAccess {
    /// The host's network.
    pub host_network: bool,
    /// A privileged container.
    pub privileged: bool,
    /// RDMA, which needs the capability `IPC_LOCK`.
    pub rdma: bool,
    /// The keys of the `volumes` that have a `host_path`.
    pub host_paths: Vec<String>,
}

/// What a node group permits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GroupRules {
    /// The group's name.
    pub name: String,
    /// The projects that may use it; `None` for any.
    pub used_by: Option<Vec<String>>,
    /// Its `host_network`.
    pub host_network: bool,
    /// Its `privileged`.
    pub privileged: bool,
    /// Its `infiniband`.
    pub infiniband: bool,
}

impl Workload {
    /// Whether the node group lets this function in, with all that it asks of its host.
    pub fn in_node_group(&self, group: &GroupRules) -> Vec<Finding> {
        let summary =
            format!("Node group {:?} does not allow function {:?}", group.name, self.name);
        let outside = group.used_by.as_ref().filter(|projects| !projects.contains(&self.project));
        let outside = outside.map(|projects| {
            let detail = format!(
                "Its used_by is [{}], without project {:?}. Add the project there, or choose \
                 another node group.",
                listed(projects),
                self.project
            );
            Attribute::new("node_group").problem(&summary, detail)
        });
        let asked = [
            ("host_network", self.host.host_network, "host_network", group.host_network),
            ("privileged", self.host.privileged, "privileged", group.privileged),
            ("rdma", self.host.rdma, "infiniband", group.infiniband),
        ];
        let forbidden = asked.into_iter().filter(|(_, asked, _, allowed)| *asked && !allowed);
        let forbidden = forbidden.map(|(name, _, setting, _)| {
            let detail = format!("Set {setting} = true on the node group, or remove {name} here.");
            Attribute::new(name)
                .problem(&summary, format!("The function asks for {name}. {detail}"))
        });
        outside.into_iter().chain(forbidden).map(|problem| problem.certain()).collect()
    }

    /// Whether the level that the project's pod security enforces allows what it asks of its host.
    pub fn in_project(&self, pod_security: Option<&str>) -> Vec<Finding> {
        let Some(level @ ("baseline" | "restricted")) = pod_security else { return Vec::new() };
        let host = &self.host;
        let flags = [
            ("host_network", host.host_network, "the host's network"),
            ("privileged", host.privileged, "privileged containers"),
            ("rdma", host.rdma, "the capability IPC_LOCK, which RDMA needs"),
        ];
        let flags = flags.into_iter().filter(|(_, asked, _)| *asked);
        let flags = flags.map(|(name, _, what)| (Attribute::new(name), what));
        let volumes = host.host_paths.iter().map(|volume| {
            (Attribute::new("volumes").key(volume).name("host_path"), "paths of the host")
        });
        let findings = flags.chain(volumes).map(|(at, what)| {
            at.problem(
                format!(
                    "Project {:?} would refuse the pods of function {:?}",
                    self.project, self.name
                ),
                format!(
                    "Its pod security level, {level}, forbids {what}. Set pod_security = \
                     \"privileged\" on the project, or do without {at}."
                ),
            )
        });
        findings.map(|problem| problem.certain()).collect()
    }
}

impl NamedQuota<'_> {
    /// Whether its project is among those that may use a node group, which it names `at` an attribute.
    pub fn outside_node_group(
        self,
        at: &Attribute,
        group: &str,
        used_by: &BTreeSet<String>,
    ) -> Option<Finding> {
        let project = self.quota.project.as_ref().filter(|project| !used_by.contains(*project))?;
        let problem = at.problem(
            format!("Node group {group:?} is not for the project of quota {:?}", self.name),
            format!(
                "Its used_by is [{}], without project {project:?}. Add the project there, or choose \
                 another node group.",
                listed(used_by)
            ),
        );
        Some(problem.certain())
    }
}
