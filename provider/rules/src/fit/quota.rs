//! A function against its quota.

use super::{Finding, Load, NamedQuota, Workload, amount_of, cards, counted, listed};
use crate::{
    Amounts, Attribute, Problem, Quantity, Scheduler,
    gpu::{NVIDIA, Platform},
    quota::{Kind, Share, amount},
    scheduler::{Ancestors, Enforcement, Scope},
};

/// One of a quota's bounds on one resource, in each pool that the function can use.
struct Bound {
    name: &'static str,
    at: Attribute,
    pools: Vec<Quantity>,
}

impl Bound {
    fn total(&self) -> Quantity {
        self.pools.iter().copied().sum()
    }

    /// The end of a sentence on the numbers, and then the remedies.
    fn explain(&self, remedy: &str, needed: Quantity) -> String {
        let (name, total, at) = (self.name, self.total(), &self.at);
        let (split, raise) = match self.pools.len() {
            1 => (String::new(), format!("raise {at} to {needed}")),
            _ => (
                format!(" in pools of {}, none of which a replica can span", listed(&self.pools)),
                format!("raise {at}"),
            ),
        };
        let preempt = if name == GUARANTEE { ", or set preemptible = true" } else { "" };
        format!("and the quota's {name} is {total}{split}.\n{remedy}, or {raise}{preempt}.")
    }
}

const GUARANTEE: &str = "guarantee, within which work that cannot be preempted must stay,";

impl Workload {
    /// Whether the quota admits the function: alone, while it surges, at its autoscaling maximum,
    /// and with the other functions in the quota's `load`.
    pub fn in_quota(&self, quota: NamedQuota, load: &Load, platform: Platform) -> Vec<Finding> {
        let Some(charge) = self.charge(platform) else { return Vec::new() };
        let summary = format!("Function {:?} does not fit quota {:?}", self.name, quota.name);
        let scheduler = platform.scheduler;
        if let Some(detail) = self.shut_out(quota, scheduler) {
            return vec![Attribute::new("quota").problem(summary, detail).certain()];
        }
        let mut findings = self.unnamed_resources(quota, &charge, scheduler, &summary);
        let (all, usable) = (quota.quota.shares(), self.usable_shares(quota));
        for (resource, &each) in &charge {
            let guarded = self.is_guarded(scheduler);
            let mut alone = bounds(&usable, resource, guarded).into_iter();
            let alone = alone.find_map(|bound| self.exceeds(&bound, resource, each, &summary));
            let together = || {
                bounds(&all, resource, guarded)
                    .iter()
                    .find_map(|bound| self.crowds(bound, resource, each, load, &summary))
            };
            findings
                .extend(alone.map(Problem::certain).or_else(|| together().map(Problem::advisory)));
        }
        findings
    }

    /// Whether the quotas above its own, nearest first, admit the function by itself. Under Volcano they
    /// bind only if its hierarchy is on.
    pub fn in_ancestors<'a>(
        &self,
        ancestors: impl IntoIterator<Item = NamedQuota<'a>>,
        platform: Platform,
    ) -> Option<Finding> {
        let advisory = match platform.scheduler.profile().ancestors {
            Ancestors::Bind => false,
            Ancestors::MayBind => true,
            Ancestors::DoNotBind => return None,
        };
        let (charge, guarded) = (self.charge(platform)?, self.is_guarded(platform.scheduler));
        let problem = ancestors.into_iter().find_map(|NamedQuota { name, quota }| {
            let summary =
                format!("Function {:?} does not fit quota {name:?}, above its own", self.name);
            charge.iter().find_map(|(resource, &each)| {
                let bounds = bounds(&quota.shares(), resource, guarded);
                bounds.iter().find_map(|bound| self.exceeds(bound, resource, each, &summary))
            })
        })?;
        Some(Finding { problem, advisory })
    }

    /// Whether it must stay within its quota's guarantee, because the scheduler may not preempt it.
    pub(super) fn is_guarded(&self, scheduler: Scheduler) -> bool {
        scheduler.profile().preemptibility.is_some() && !self.preemptible
    }

    /// What one replica counts against a quota.
    pub(super) fn charge(&self, platform: Platform) -> Option<Amounts> {
        self.pod_charge(platform).map(|each| self.for_a_replica(each))
    }

    /// The amounts of one pod, for all the pods of one replica.
    pub(super) fn for_a_replica(&self, mut amounts: Amounts) -> Amounts {
        amounts.values_mut().for_each(|each| *each = *each * self.pods_per_replica());
        amounts
    }

    /// What one pod counts against a quota.
    pub(super) fn pod_charge(&self, platform: Platform) -> Option<Amounts> {
        let mut charge = self.requests.clone();
        if let Some(gpu) = &self.gpu {
            charge.extend(gpu.translate(platform).ok()?.charge(platform.scheduler));
            if let Some((memory, card)) = gpu.memory.zip(self.card_memory) {
                charge
                    .insert(NVIDIA.to_owned(), cards::portion(memory, card) * gpu.devices().into());
            }
        }
        // Neither Volcano nor KAI holds a queue to a count of pods.
        if platform.scheduler.profile().enforcement != Enforcement::Scheduling {
            charge.insert("pods".to_owned(), Quantity::ONE);
        }
        charge.retain(|_, amount| !amount.is_zero());
        Some(charge)
    }

    pub(super) fn usable_shares<'a>(&self, quota: NamedQuota<'a>) -> Vec<Share<'a>> {
        let mut shares = quota.quota.shares();
        if let Some(group) = self.node_group.as_deref() {
            // Which nodes someone else's flavor selects is not known.
            let foreign =
                |place| quota.quota.pools.iter().any(|p| p.flavor.as_deref() == Some(place));
            shares.retain(|share| share.place.is_none_or(|place| place == group || foreign(place)));
        }
        shares
    }

    /// Why the quota takes none of this function's pods, whatever their size.
    fn shut_out(&self, named: NamedQuota, scheduler: Scheduler) -> Option<String> {
        let quota = named.quota;
        let by_namespace = scheduler.profile().queue_scope == Scope::Project;
        if quota.kind == Kind::Parent {
            Some("That quota is a parent, and takes no work. Name one of its children.".into())
        } else if self.usable_shares(named).is_empty() {
            Some(format!(
                "The quota applies only on {}. Run the function there, or name another quota.",
                listed(quota.shares().iter().filter_map(|share| share.place))
            ))
        } else {
            let other =
                quota.project.as_ref().filter(|other| by_namespace && **other != self.project)?;
            Some(format!(
                "The quota is for project {other:?}, and the function is in {:?}. Name a quota of \
                 its own project.",
                self.project
            ))
        }
    }

    /// Resources that the function and the quota must either both name or both leave out.
    fn unnamed_resources(
        &self,
        NamedQuota { quota, .. }: NamedQuota,
        charge: &Amounts,
        scheduler: Scheduler,
        summary: &str,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        let enforcement = scheduler.profile().enforcement;
        let capped = enforcement == Enforcement::ResourceQuota
            || quota.cap_namespace && quota.project.as_ref() == Some(&self.project);
        for resource in ["cpu", "memory"].into_iter().filter(|_| capped) {
            if quota.total_limit(resource).is_some() && !self.requests.contains_key(resource) {
                let detail = format!(
                    "The quota limits {resource}, so Kubernetes refuses pods that request none, \
                     unless a LimitRange gives them a default. Set resources.{resource}."
                );
                findings.push(self.attribute_for(resource).problem(summary, detail).advisory());
            }
        }
        let covered = quota.covered();
        for resource in charge.keys().filter(|_| enforcement == Enforcement::Admission) {
            if resource != "pods" && !covered.contains(resource.as_str()) {
                let detail = format!(
                    "The quota does not name {resource}, and by default Kueue holds back a pod that \
                     requests anything its queue does not cover. Add it to the quota's limit."
                );
                findings.push(self.attribute_for(resource).problem(summary, detail).advisory());
            }
        }
        findings
    }

    fn exceeds(
        &self,
        bound: &Bound,
        resource: &str,
        each: Quantity,
        summary: &str,
    ) -> Option<Problem> {
        let room =
            bound.pools.iter().fold(0_u64, |room, pool| room.saturating_add(pool.holds(each)));
        let demand = self.demands().into_iter().find(|demand| demand.replicas > room)?;
        let needed = each * demand.replicas;
        let detail = format!(
            "{}{} x {} = {needed}, {}",
            demand.preamble(),
            counted(demand.replicas, "replica"),
            amount_of(each, resource),
            bound.explain(&demand.remedy(room), needed)
        );
        Some(
            if room == 0 { self.attribute_for(resource) } else { demand.at }
                .problem(summary, detail),
        )
    }

    fn crowds(
        &self,
        bound: &Bound,
        resource: &str,
        each: Quantity,
        load: &Load,
        summary: &str,
    ) -> Option<Problem> {
        let surge = u64::from(self.must_surge && self.replicas > 0);
        let (id, own) = (self.id(), each * (u64::from(self.replicas) + surge));
        let (theirs, others) = load.others(&id, resource, bound.name == GUARANTEE);
        (!own.is_zero() && own + theirs > bound.total()).then(|| {
            let detail = format!(
                "It needs {}{} and the quota's other functions ({}) need {theirs}. That is {}, {}",
                amount_of(own, resource),
                if surge > 0 { " while it surges," } else { "" },
                listed(others),
                own + theirs,
                bound.explain("Run fewer replicas", own + theirs)
            );
            Attribute::new("quota").problem(summary, detail)
        })
    }
}

/// The limit, if every pool has one, and then the guarantee if the work must stay within it.
fn bounds(shares: &[Share], resource: &str, guarded: bool) -> Vec<Bound> {
    let shares: Vec<_> = shares.iter().filter(|share| share.gives(resource)).cloned().collect();
    let bound = |name, map, figure: &dyn Fn(&Share) -> Option<Quantity>| {
        let pools = shares.iter().map(figure).collect::<Option<_>>()?;
        Some(Bound { name, at: shares.first()?.attribute(map, resource), pools })
    };
    let limit = bound("limit", "limit", &|share| amount(share.limit, resource));
    let counted_by_kai = ["cpu", "memory", NVIDIA].contains(&resource);
    let guarantee = bound(GUARANTEE, "guaranteed", &|share| Some(share.guarantee(resource)));
    limit.into_iter().chain(guarantee.filter(|_| guarded && counted_by_kai)).collect()
}
