//! A function against what others leave of a quota.

use k8s_openapi::api::core::v1::{ResourceQuota, ScopedResourceSelectorRequirement};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Finding, NamedQuota, Running, Workload, amount_of, counted, listed,
    pods::{add, amounts},
    selection::meets,
    tally::Tallies,
    workload::Occasion,
};
use crate::{
    Amounts, Attribute, Problem, Quantity,
    gpu::{NVIDIA, Platform},
    json,
    quota::{ANY_FLAVOR, Backend, Kind, Quota, Share, Status, amount},
    scheduler::Enforcement,
};

/// One of a quota's bounds, and how much of it is in use now.
#[derive(Clone, Debug, Default)]
pub struct Budget {
    /// What it is called in a sentence, as in `ResourceQuota "team"`. No two in a project have the same.
    pub title: String,
    pub(super) ceilings: Amounts,
    pub(super) used: Amounts,
    /// What is free, but in pools that each have too little of it for a replica.
    pub(super) stranded: Amounts,
    /// Whether it is a ResourceQuota, whose keys are not resources' names.
    is_resource_quota: bool,
    /// Whether it is a limit, below which the scheduler may make room by eviction.
    pub may_yield: bool,
    /// Whether more may be had than it shows, so that being beyond it proves nothing.
    pub(super) is_lower_bound: bool,
}

/// How the functions that a plan changes will change the use of one [`Budget`].
#[derive(Debug, Default)]
pub struct Growth {
    needed: Tallies<String>,
    held: Tallies<String>,
}

impl Budget {
    /// A ResourceQuota, unless its scopes leave this function's pods out. `planned` is what a `gpufleet_quota`
    /// will make of it.
    pub fn of_resource_quota(
        name: &str,
        live: Option<&Value>,
        planned: Option<&Quota>,
        function: &Workload,
    ) -> Option<Self> {
        let live = live.and_then(|live| ResourceQuota::deserialize(live).ok()).unwrap_or_default();
        let spec = live.spec.unwrap_or_default();
        let by_name =
            spec.scopes.into_iter().flatten().map(|scope_name| ScopedResourceSelectorRequirement {
                scope_name,
                operator: "Exists".into(),
                values: None,
            });
        let by_rule = spec.scope_selector.and_then(|it| it.match_expressions).unwrap_or_default();
        if !by_name.chain(by_rule).all(|rule| function.is_in_scope(&rule)) {
            return None;
        }
        let mut ceilings = amounts(spec.hard.as_ref());
        if let Some(object) = planned.and_then(|it| it.objects(name, Backend::Native).pop()) {
            ceilings.retain(|key, _| key.starts_with("limits.") || key.starts_with("count/"));
            ceilings.extend(json::map::<Quantity>(&object.spec, "/hard"));
        }
        Some(Self {
            title: format!("ResourceQuota {name:?}"),
            ceilings,
            used: amounts(live.status.and_then(|status| status.used).as_ref()),
            is_resource_quota: true,
            ..Self::default()
        })
    }

    /// The bounds of a scheduler's queue or of a parent, whose object is `main`: its limit, and its guarantee if
    /// the function must stay within that.
    pub fn of_queue(
        queue: NamedQuota,
        main: &Value,
        backend: Backend,
        function: &Workload,
        platform: Platform,
    ) -> Vec<Self> {
        let titled = |bound| Self {
            title: format!("the {bound} of quota {:?}", queue.name),
            ..Self::default()
        };
        let (mut limit, mut guarantee) = (titled("limit"), titled("guarantee"));
        limit.may_yield = true;
        let shares = function.usable_shares(queue);
        let use_of = |share: &Share| match queue.quota.pools.as_slice() {
            [] => Status::read(backend, main).used,
            _ => flavor_use(main, share),
        };
        let pools: Vec<_> = shares.iter().map(|share| (share, use_of(share))).collect();
        pools.iter().for_each(|(_, used)| add(&mut limit.used, used));
        for (resource, each) in function.charge(platform).unwrap_or_default() {
            let ceilings = pools.iter().map(|(share, _)| amount(share.limit, &resource));
            if let Some(ceilings) = ceilings.collect::<Option<Vec<_>>>() {
                let remainders = ceilings.iter().zip(&pools).map(|(ceiling, (_, used))| {
                    let free = *ceiling - used.get(&resource).copied().unwrap_or_default();
                    free - each * free.holds(each)
                });
                let stranded = remainders.filter(|_| pools.len() > 1).sum();
                limit.stranded.insert(resource.clone(), stranded);
                limit.ceilings.insert(resource.clone(), ceilings.into_iter().sum());
            }
            if ["cpu", "memory", NVIDIA].contains(&resource.as_str()) {
                let guaranteed = shares.iter().map(|share| share.guarantee(&resource)).sum();
                guarantee.ceilings.insert(resource, guaranteed);
            }
        }
        guarantee.used = Status::guarded(main);
        let is_guarded = function.is_guarded(platform.scheduler);
        [limit].into_iter().chain(is_guarded.then_some(guarantee)).collect()
    }

    /// What a Kueue cohort has on the function's flavors, from which its queue borrows. `members` are the Cohort and
    /// all directly in it, with their objects.
    pub fn of_cohort(
        queue: NamedQuota,
        members: &[(NamedQuota, &Value)],
        function: &Workload,
        platform: Platform,
    ) -> Self {
        let cohort = queue.quota.parent.as_deref().unwrap_or_default();
        let is_nested = |(member, _): &(NamedQuota, _)| {
            member.quota.kind == Kind::Parent && member.quota.parent.is_some()
        };
        let mut budget = Self {
            title: format!("the guarantees under quota {cohort:?}"),
            is_lower_bound: members.iter().any(is_nested),
            ..Self::default()
        };
        let usable = function.usable_shares(queue);
        for resource in function.charge(platform).unwrap_or_default().into_keys() {
            let (mut ceiling, mut taken) = (Quantity::ZERO, Quantity::ZERO);
            for (member, main) in members {
                for share in member.quota.shares() {
                    if !usable.iter().any(|own| own.place == share.place) {
                        continue;
                    }
                    ceiling += match member.quota.kind {
                        Kind::Queue => share.guarantee(&resource),
                        Kind::Parent => amount(share.guaranteed, &resource).unwrap_or_default(),
                    };
                    let kept =
                        amount(share.reserved, &resource).filter(|_| member.name != queue.name);
                    taken +=
                        flavor_use(main, &share).remove(&resource).max(kept).unwrap_or_default();
                }
            }
            budget.ceilings.insert(resource.clone(), ceiling);
            budget.used.insert(resource, taken);
        }
        budget
    }

    /// What one replica counts against it, by its own keys.
    pub(super) fn charge(&self, pod: &Workload, platform: Platform) -> Amounts {
        if !self.is_resource_quota {
            return pod.charge(platform).unwrap_or_default();
        }
        let devices = pod.gpu.as_ref().and_then(|gpu| gpu.translate(platform).ok());
        let mut charge =
            Amounts::from(["pods", "count/pods"].map(|key| (key.into(), Quantity::ONE)));
        for (resource, each) in
            pod.requests.iter().chain(devices.iter().flat_map(|it| &it.resources))
        {
            charge.insert(format!("requests.{resource}"), *each);
            charge.extend((!resource.contains('/')).then(|| (resource.clone(), *each)));
        }
        // Kubernetes takes a key for the limits of a device, and never enforces it.
        let limits = pod.limits.iter().filter(|(resource, _)| !resource.contains('/'));
        charge.extend(limits.map(|(resource, each)| (format!("limits.{resource}"), *each)));
        pod.for_a_replica(charge)
    }

    /// What these pods count against it together.
    pub(super) fn held<'a>(
        &self,
        pods: impl IntoIterator<Item = &'a Running>,
        platform: Platform,
    ) -> Amounts {
        let counts = |pod: &&Running| match platform.scheduler.profile().enforcement {
            _ if self.is_resource_quota => true,
            Enforcement::Admission => !pod.is_gated,
            Enforcement::Scheduling | Enforcement::ResourceQuota | Enforcement::ControlPlane => {
                pod.node.is_some()
            }
        };
        let mut held = Amounts::new();
        for running in pods.into_iter().filter(counts) {
            add(&mut held, &self.charge(&running.pod, platform));
        }
        held
    }
}

impl Workload {
    /// Whether its replicas fit into what other work leaves of a budget: what runs now, and the functions that this
    /// plan has changed so far, whose `growth` it joins. `running` are its own pods, whose share is its own.
    pub fn in_budget(
        &self,
        budget: &Budget,
        running: &[Running],
        growth: &mut Growth,
        platform: Platform,
    ) -> Option<Finding> {
        let (id, charge, held) =
            (self.id(), budget.charge(self, platform), budget.held(running, platform));
        let of = |amounts: &Amounts, key: &String| amounts.get(key).copied().unwrap_or_default();
        growth.needed.remove(&id);
        growth.held.remove(&id);
        for key in budget.ceilings.keys() {
            growth.needed.add(&id, key.clone(), of(&charge, key) * self.replicas.into());
            growth.held.add(&id, key.clone(), of(&held, key));
        }
        let demands = self.demands();
        let pairs = demands.iter().flat_map(|demand| charge.iter().map(move |it| (demand, it)));
        pairs.into_iter().find_map(|(demand, (key, &each))| {
            let (ceiling, needed) = (*budget.ceilings.get(key)?, each * demand.replicas);
            let (planned, names) = growth.needed.others(&id, key);
            let others = of(&budget.used, key) - of(&held, key) - growth.held.others(&id, key).0 + planned;
            // What others hold today says little about the day of its peak.
            let others = if demand.occasion == Occasion::Peak { Quantity::ZERO } else { others };
            if needed.is_zero() || needed + others <= ceiling {
                return None;
            }
            let company = match (others.is_zero(), planned.is_zero()) {
                (true, _) => String::new(),
                (false, true) => format!(", of which other work holds {others}"),
                (false, false) => format!(", of which other work holds {others} with this plan's {}", listed(names)),
            };
            let room = (ceiling - others).holds(each);
            let resource = key.trim_start_matches("requests.").trim_start_matches("limits.");
            let at = if room == 0 && others.is_zero() { self.attribute_for(resource) } else { demand.at.clone() };
            let problem = at.problem(
                format!("Function {:?} does not fit {}", self.name, budget.title),
                format!(
                    "{}{} x {} = {needed}, and it allows {ceiling}{company}.\n{}, or raise the quota to {}.",
                    demand.preamble(),
                    counted(demand.replicas, "replica"),
                    amount_of(each, key.trim_start_matches("requests.")),
                    demand.remedy(room),
                    needed + others
                ),
            );
            // Other work comes and goes, and the same apply may raise a quota that the function does not refer to.
            Some(problem.advisory())
        })
    }

    /// Why a budget would refuse one replica even if nothing else ran.
    pub fn beyond(&self, budget: &Budget, platform: Platform) -> Option<Problem> {
        let idle = Budget { used: Amounts::new(), ..budget.clone() };
        let alone = Self { replicas: 1, max_replicas: None, must_surge: false, ..self.clone() };
        alone.in_budget(&idle, &[], &mut Growth::default(), platform).map(|it| it.problem)
    }

    /// What it means that someone closed or held its queue, for this `reason`.
    pub fn in_held_queue(&self, quota: &str, reason: &str) -> Finding {
        let problem = Attribute::new("quota").problem(
            format!("Quota {quota:?} admits no new work"),
            format!(
                "{reason} No new pod of function {:?} starts until it is opened again.",
                self.name
            ),
        );
        problem.advisory()
    }

    fn is_in_scope(&self, rule: &ScopedResourceSelectorRequirement) -> bool {
        let has = |amounts: &Amounts| amounts.contains_key("cpu") || amounts.contains_key("memory");
        let is_best_effort = !has(&self.requests) && !has(&self.limits);
        match rule.scope_name.as_str() {
            // A Deployment's pods have no deadline.
            "NotTerminating" => true,
            "BestEffort" => is_best_effort,
            "NotBestEffort" => !is_best_effort,
            "PriorityClass" => {
                meets(self.priority_class.as_deref(), &rule.operator, rule.values.as_deref())
            }
            _ => false,
        }
    }
}

/// What a ClusterQueue's work holds on one flavor.
pub(super) fn flavor_use(main: &Value, share: &Share) -> Amounts {
    let flavors = json::items(main, "/status/flavorsUsage");
    let flavor = flavors.filter(|flavor| flavor["name"] == share.place.unwrap_or(ANY_FLAVOR));
    let entries = flavor.flat_map(|flavor| json::items(flavor, "/resources"));
    entries.filter_map(|it| Some((json::get(it, "/name")?, json::get(it, "/total")?))).collect()
}
