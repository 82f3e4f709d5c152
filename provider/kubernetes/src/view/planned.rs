//! What this process has planned so far. The CLI plans a resource after those that it refers to.

use std::collections::BTreeMap;

use gpufleet_plugin::{Context, Value};
use gpufleet_rules::fit::{Arrivals, Company, Growth, Load};
use gpufleet_rules::quota::Quota;

use super::node_group::{NodeGroupPolicy, PlannedMembers};
use super::project::PlannedProject;
use super::removals::Removals;

/// All of it. A `Value` is unknown if any part of the resource is.
#[derive(Default)]
struct Memory {
    removals: Removals,
    projects: BTreeMap<String, PlannedProject>,
    policies: BTreeMap<String, Value<NodeGroupPolicy>>,
    members: BTreeMap<String, PlannedMembers>,
    /// Each is here under its own project, and under none.
    quotas: BTreeMap<QuotaName, Value<Quota>>,
    /// The default quotas of each project, by their names.
    defaults: BTreeMap<String, BTreeMap<String, Quota>>,
    loads: BTreeMap<QuotaName, Load>,
    growth: BTreeMap<QuotaName, Growth>,
    company: Company,
    arrivals: Arrivals,
    has_denied_trial: bool,
}

/// A quota's project, where that tells it from its namesakes, and its name.
type QuotaName = (Option<String>, String);

fn quota_name(project: Option<&str>, name: &str) -> QuotaName {
    (project.map(str::to_owned), name.to_owned())
}

/// The resources of this plan, as they will be.
#[derive(Clone, Copy)]
pub struct Planned<'a> {
    cx: &'a Context,
    is_empty: bool,
}

impl<'a> Planned<'a> {
    pub fn of(cx: &'a Context) -> Self {
        Self { cx, is_empty: false }
    }

    /// A plan with no resources.
    pub(super) fn nothing(cx: &'a Context) -> Self {
        Self { cx, is_empty: true }
    }

    pub(super) fn cx(self) -> &'a Context {
        self.cx
    }

    fn with<T>(self, access: impl FnOnce(&mut Memory) -> T) -> T {
        if self.is_empty { access(&mut Memory::default()) } else { self.cx.revise("", access) }
    }

    pub(super) fn with_removals<T>(self, access: impl FnOnce(&mut Removals) -> T) -> T {
        self.with(|memory| access(&mut memory.removals))
    }

    pub fn project(self, name: &str) -> Option<PlannedProject> {
        self.with(|memory| memory.projects.get(name).cloned())
    }

    pub fn set_project(self, name: String, project: PlannedProject) {
        self.with(|memory| memory.projects.insert(name, project));
    }

    pub fn policy(self, group: &str) -> Option<Value<NodeGroupPolicy>> {
        self.with(|memory| memory.policies.get(group).cloned())
    }

    pub fn policies(self) -> BTreeMap<String, Value<NodeGroupPolicy>> {
        self.with(|memory| memory.policies.clone())
    }

    pub fn set_policy(self, group: &str, policy: Value<NodeGroupPolicy>) {
        self.with(|memory| memory.policies.insert(group.to_owned(), policy));
    }

    pub fn members(self, group: &str) -> Option<PlannedMembers> {
        self.with(|memory| memory.members.get(group).cloned())
    }

    /// Other groups are being planned meanwhile, so one decision must rest on one such list.
    pub fn all_members(self) -> Vec<PlannedMembers> {
        self.with(|memory| memory.members.values().cloned().collect())
    }

    pub fn set_members(self, members: PlannedMembers) {
        self.with(|memory| memory.members.insert(members.group.clone(), members));
    }

    /// As [`set_members`](Self::set_members), unless a resource of that name has been planned.
    pub fn set_members_if_absent(self, members: PlannedMembers) {
        self.with(|memory| _ = memory.members.entry(members.group.clone()).or_insert(members));
    }

    /// The quota of this name in one project, or in any.
    pub fn quota(self, project: Option<&str>, name: &str) -> Option<Value<Quota>> {
        self.with(|memory| memory.quotas.get(&quota_name(project, name)).cloned())
    }

    /// All quotas by their names, unless one of them is not known yet.
    pub fn quotas(self) -> Option<BTreeMap<String, Quota>> {
        self.with(|memory| {
            let all = memory.quotas.iter().take_while(|((project, _), _)| project.is_none());
            all.map(|((_, name), quota)| Some((name.clone(), quota.clone().as_option()?))).collect()
        })
    }

    /// The quotas of a project, with their names.
    pub fn quotas_of(self, project: &str) -> Vec<(String, Value<Quota>)> {
        self.with(|memory| {
            let from_first = memory.quotas.range(quota_name(Some(project), "")..);
            let its = from_first.take_while(|((of, _), _)| of.as_deref() == Some(project));
            its.map(|((_, name), quota)| (name.clone(), quota.clone())).collect()
        })
    }

    /// The quotas that are to be a project's default, with their names. More than one is an error.
    pub fn defaults_of(self, project: &str) -> Vec<(String, Quota)> {
        self.with(|memory| memory.defaults.get(project).cloned()).into_iter().flatten().collect()
    }

    pub fn set_quota(self, project: Option<&str>, name: &str, quota: Option<Quota>) {
        if let Some((project, quota)) = project.zip(quota.clone().filter(|quota| quota.default)) {
            self.with(|memory| {
                memory
                    .defaults
                    .entry(project.to_owned())
                    .or_default()
                    .insert(name.to_owned(), quota)
            });
        }
        // Where a quota lists its LocalQueues, a project knows it by their names alone.
        let local_queues =
            quota.as_ref().map(|quota| quota.local_queues.clone()).unwrap_or_default();
        let own = [project.filter(|_| local_queues.is_empty()), None]
            .map(|project| quota_name(project, name));
        let names =
            local_queues.into_iter().map(|local| (Some(local.project), local.name)).chain(own);
        let quota = quota.map_or(Value::Unknown, Value::Value);
        let entries = names.map(|name| (name, quota.clone()));
        self.with(|memory| memory.quotas.extend(entries));
    }

    /// Works on how the changed functions will change the use of a budget, with no other call in between.
    pub fn with_growth<T>(
        self,
        project: Option<&str>,
        budget: &str,
        access: impl FnOnce(&mut Growth) -> T,
    ) -> T {
        self.with(|memory| access(memory.growth.entry(quota_name(project, budget)).or_default()))
    }

    /// Works on what the changed functions need of the nodes, with no other call in between.
    pub fn with_company<T>(self, access: impl FnOnce(&mut Company) -> T) -> T {
        self.with(|memory| access(&mut memory.company))
    }

    /// Works on what the changed functions will do in their queues, with no other call in between.
    pub fn with_arrivals<T>(self, access: impl FnOnce(&mut Arrivals) -> T) -> T {
        self.with(|memory| access(&mut memory.arrivals))
    }

    /// Notes that the user may not send a trial pod, and tells whether that is news.
    pub fn is_first_denied_trial(self) -> bool {
        self.with(|memory| !std::mem::replace(&mut memory.has_denied_trial, true))
    }

    /// Works on what the functions of a quota need together, with no other call in between.
    pub fn with_load<T>(
        self,
        project: Option<&str>,
        quota: &str,
        access: impl FnOnce(&mut Load) -> T,
    ) -> T {
        self.with(|memory| access(memory.loads.entry(quota_name(project, quota)).or_default()))
    }
}
