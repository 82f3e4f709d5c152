//! A function against its quota, the other queues, and its scheduler's configuration.

use std::borrow::Cow;

use gpufleet_plugin::Value;
use gpufleet_rules::Attribute;
use gpufleet_rules::fit::{Finding, Forecast, GangSupport, NamedQuota, Running, Scene};
use gpufleet_rules::quota::{Backend, Quota, Requirement};
use gpufleet_rules::scheduler::{Feature, Scheduler, Scope};

use super::{Checks, Nodes};
use crate::client::{Api, Json, Kind};
use crate::view::queues::neighbours;
use crate::view::{backend, scheduler};
use crate::workload::queue::quota_of;
use crate::workload::trial::Template;

const KAI_CONFIG: Kind = Kind::new("kai.scheduler/v1", "Config", "configs");

/// The quota that a function's pods will be in.
pub struct Assigned<'a> {
    name: Cow<'a, str>,
    pub quota: Quota,
    /// Whether it is the scheduler's choice for a function that names none.
    is_default: bool,
}

impl Assigned<'_> {
    fn named(&self) -> NamedQuota<'_> {
        NamedQuota { name: &self.name, quota: &self.quota }
    }
}

impl<'a> Checks<'a> {
    /// Its quota, if that is known.
    pub(super) async fn assigned(&mut self) -> Option<Assigned<'a>> {
        let Template { quota: named, project, platform, .. } = self.function.template;
        let name = match named {
            Some(name) => Cow::from(name),
            None if self.function.has_quota || !self.function.is_change => return None,
            None => {
                let own = self.view.default_quota(project, platform.scheduler).await;
                own.map(Cow::from).or(platform.scheduler.profile().default_queue.map(Cow::from))?
            }
        };
        let quota = self.view.quota(&name, project).await;
        if quota.is_null() && named.is_some() {
            let detail = "Check the name. If this configuration makes the quota, refer to its \
                `name` attribute, so that it comes first. Under Kueue, it must have this `project`.";
            let problem =
                Attribute::new("quota").problem(format!("There is no quota {name:?}"), detail);
            self.findings.push(Finding { problem, advisory: false });
        }
        let is_elsewhere = |quota: &Quota| {
            platform.scheduler.profile().queue_scope == Scope::Project
                && quota.project.as_ref().is_some_and(|its| its != project)
        };
        let quota = quota.as_option().filter(|quota| named.is_some() || !is_elsewhere(quota))?;
        Some(Assigned { name, quota, is_default: named.is_none() })
    }

    /// Against its project's `require_quota`, as this plan will leave the project and its quotas.
    pub(super) async fn under_requirement(&self) -> Option<Finding> {
        let (Template { name, project, pod, quota, platform, .. }, view) =
            (self.function.template, self.view);
        if !Requirement::binds(pod) || !view.requires_quota(project).await {
            return None;
        }
        let mut advisory = false;
        let remedy = match quota {
            Some(name) if let quota = view.quota(name, project).await.as_option()? && quota.is_open_to(project) => {
                if quota.project.is_some() || !view.lacks_declaration(name, platform.scheduler).await {
                    return None;
                }
                // The same apply may be making that first update.
                advisory = true;
                format!("Quota {name:?} is one of them only once a gpufleet_quota has updated it. Give that a label.")
            }
            Some(quota) => format!("Quota {quota:?} is not one of them. Name another."),
            None if self.function.has_quota || view.default_quota(project, platform.scheduler).await.is_some() => return None,
            None => "Set quota. If this configuration gives the project a default quota, `depends_on` that.".to_owned(),
        };
        let problem = Attribute::new("quota").problem(
            format!("The cluster would refuse the pods of function {name:?}"),
            format!("Project {project:?} gives GPUs only through its quotas. {remedy}"),
        );
        Some(Finding { problem, advisory })
    }

    /// Against its own quota's settings, and those above it.
    pub(super) async fn in_quota(&mut self, assigned: &Assigned<'_>) {
        let (Template { project, platform, .. }, workload) =
            (self.function.template, &self.workload);
        // A LocalQueue or a ResourceQuota is its namespace's, and another namespace may have one of the same name.
        let scope = (platform.scheduler.profile().queue_scope == Scope::Project).then_some(project);
        let mut findings = self.view.planned.with_load(scope, &assigned.name, |load| {
            load.insert(workload, platform);
            workload.in_quota(assigned.named(), load, platform)
        });
        let view = self.view.offline_unless(self.function.is_change);
        if findings.is_empty()
            && assigned.quota.parent.is_some()
            && view.ancestors_bind(platform.scheduler).await
            && let Ok(backend) = Backend::new(platform.scheduler, Default::default())
        {
            let ancestors = view.ancestors(&assigned.quota, backend).await;
            let ancestors = ancestors.iter().map(|(name, quota)| NamedQuota { name, quota });
            findings.extend(workload.in_ancestors(ancestors, platform));
        }
        if assigned.is_default {
            // The function does not refer to that quota, which this plan may yet change.
            findings.truncate(1);
            for Finding { problem, advisory } in &mut findings {
                let title = platform.scheduler.title();
                problem.detail +=
                    &format!("\nThe function names no quota, so {title} puts it in this one.");
                *advisory = true;
            }
        }
        self.findings.extend(findings);
    }

    /// What its scheduler will do with it among the other queues.
    pub(super) async fn forecast(
        &self,
        assigned: &Assigned<'_>,
        nodes: &Nodes,
        running: &[Running],
        api: Api<'_>,
    ) -> Option<Forecast> {
        let (Template { project, platform, .. }, view) = (self.function.template, self.view);
        let backend = backend::of_scheduler(platform.scheduler, api).await.ok()?;
        let volcano = match backend {
            Backend::Native => return None,
            Backend::Volcano => api.volcano_configuration().await,
            Backend::Kai | Backend::Kueue(_) => None,
        };
        let local_queues = view.local_queues(backend).await;
        let behind = local_queues.get(project).and_then(|it| it.get(&*assigned.name));
        let others = nodes.pods.iter().enumerate().filter(|(_, pod)| !self.is_own(pod));
        let scene = Scene {
            queue: behind.map_or(&*assigned.name, String::as_str),
            tree: view.queue_tree(backend).await?,
            cluster: &nodes.placement.all,
            nodes: nodes.placement.nodes(),
            places: &nodes.placement.places,
            used: &nodes.used,
            neighbours: &neighbours(others, platform.scheduler, &local_queues),
            running,
            volcano: volcano.as_deref(),
        };
        view.planned.with_arrivals(|arrivals| self.workload.forecast(scene, arrivals, platform))
    }

    /// Against what other work leaves of every quota that binds it, whose count it joins. If it `starts_by_reclaim`,
    /// no queue's limit is in its way.
    pub(super) async fn in_budgets(
        &mut self,
        assigned: Option<&Assigned<'_>>,
        running: &[Running],
        starts_by_reclaim: bool,
    ) -> Option<Finding> {
        let (Template { project, platform, .. }, workload) =
            (self.function.template, &self.workload);
        let capped = self.view.resource_quotas(workload, platform).await.unwrap_or_default();
        let mut budgets: Vec<_> =
            capped.into_iter().map(|budget| (Some(project), budget)).collect();
        if let Some(Assigned { name, quota, .. }) = assigned
            && let Value::Value(queue) = self.view.live_queue(name, project, platform).await
        {
            self.findings
                .extend(queue.hold.as_ref().map(|hold| workload.in_held_queue(name, hold)));
            let of_queue = self.view.queue_budgets(&queue, quota, workload, platform).await;
            budgets.extend(of_queue.into_iter().map(|budget| (None, budget)));
        }
        let findings = budgets.iter().filter_map(|(scope, budget)| {
            let finding = self.view.planned.with_growth(*scope, &budget.title, |growth| {
                workload.in_budget(budget, running, growth, platform)
            });
            finding.filter(|_| !(starts_by_reclaim && budget.may_yield))
        });
        Vec::from_iter(findings).into_iter().next()
    }

    pub(super) async fn under_scheduler(
        &self,
        assigned: Option<&Assigned<'_>>,
        api: Api<'_>,
    ) -> Option<Finding> {
        let scheduler = self.function.template.platform.scheduler;
        if let Some(missing) = scheduler::missing(scheduler, api).await.ok()? {
            return Some(missing);
        }
        match scheduler {
            Scheduler::Volcano => Box::pin(self.under_volcano(assigned, api)).await,
            Scheduler::Kueue => Box::pin(self.under_kueue(assigned, api)).await,
            Scheduler::Kai => Box::pin(self.under_kai(api)).await,
            Scheduler::Runai | Scheduler::Native => None,
        }
    }

    async fn under_volcano(
        &self,
        assigned: Option<&Assigned<'_>>,
        api: Api<'_>,
    ) -> Option<Finding> {
        let (function, workload, view) = (self.function, &self.workload, self.view);
        let platform = function.template.platform;
        if let Some(conf) = api.volcano_configuration().await {
            let nodes = view.nodes().await.unwrap_or_default();
            if let Some(finding) =
                workload.under_volcano(assigned.map(|it| &it.quota), &conf, &nodes)
            {
                return Some(finding);
            }
        }
        if let Some(live) = function.live
            && let Some(finding) =
                workload.in_gang(&live["metadata"]["annotations"], function.batch)
        {
            return Some(finding);
        }
        let config = Kind::CONFIG_MAP.within("kube-system", "volcano-vgpu-device-config");
        if workload.needs_vgpu_unit(platform)
            && let Some(Some(config)) = view.object(&config).await
            && let Some(finding) =
                workload.in_vgpu_units(config["data"]["device-config.yaml"].text())
        {
            return Some(finding);
        }
        let finding =
            workload.under_old_volcano(assigned?.named(), function.batch.is_some(), platform)?;
        view.lacks(Feature::VOLCANO_DESERVED).await.then_some(finding)
    }

    async fn under_kueue(&self, assigned: Option<&Assigned<'_>>, api: Api<'_>) -> Option<Finding> {
        if self.function.has_quota {
            return self.workload.under_kueue(&*api.kueue_configuration().await?);
        }
        let (default, scheduler) = (&assigned?.name, self.function.template.platform.scheduler);
        let is_outside = quota_of(scheduler, self.function.live?, true).is_none();
        is_outside.then(|| self.workload.captured_by(default, scheduler))
    }

    async fn under_kai(&self, api: Api<'_>) -> Option<Finding> {
        // Where a trial pod was sent, KAI's webhook has said the same.
        let is_refused_already = self.findings.iter().any(|finding| !finding.advisory);
        if is_refused_already || !self.workload.has_fraction(self.function.template.platform) {
            return None;
        }
        let config = api.served(&KAI_CONFIG).await.ok()??.named("kai-config");
        self.workload.under_kai(&*self.view.object(&config).await??)
    }

    /// Whether its scheduler starts a replica of several pods whole. It `has_queue` if its quota is known.
    pub(super) async fn as_gang(&self, has_queue: bool, api: Api<'_>) -> Option<Finding> {
        self.workload.gang.as_ref().filter(|_| !api.cx.is_applying())?;
        let configuration = api.leader_worker_set_configuration().await;
        let support = GangSupport {
            is_queued: has_queue || self.function.has_quota,
            leader_worker_set: configuration.as_deref(),
        };
        self.workload.as_gang(self.function.template.platform.scheduler, support)
    }
}
