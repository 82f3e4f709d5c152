use super::{Backend, Kind, Quota, Share, amount, kai, kueue, native, volcano};
use crate::{Attribute, Problem, Quantity, gpu::NVIDIA, names};

/// Collects problems under one headline.
pub(super) struct Refusals {
    summary: String,
    problems: Vec<Problem>,
}

impl Refusals {
    fn new(summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), problems: Vec::new() }
    }

    pub fn add(&mut self, at: Attribute, detail: impl Into<String>) {
        self.problems.push(at.problem(&self.summary, detail));
    }

    /// Refuses an attribute at the root of the resource.
    pub fn when(&mut self, refused: bool, name: &'static str, detail: &str) {
        if refused {
            self.add(Attribute::new(name), detail);
        }
    }

    fn check_name(&mut self, at: Attribute, name: Option<&str>) {
        if let Some(Err(error)) = name.map(names::dns_subdomain) {
            self.add(at, error);
        }
    }
}

impl Quota {
    /// What is wrong on any scheduler. Call it only when every attribute is known.
    pub fn validate(&self) -> Vec<Problem> {
        let mut refuse = Refusals::new("Invalid quota");
        self.shares().iter().for_each(|share| check_share(share, &mut refuse));
        self.check_pools(&mut refuse);
        kueue::validate(self, &mut refuse);
        refuse.check_name(Attribute::new("parent"), self.parent.as_deref());
        refuse.check_name(Attribute::new("node_group"), self.node_group.as_deref());
        refuse.when(
            self.kind == Kind::Parent && self.project.is_some(),
            "project",
            "A parent takes no work, so no project can use it. Set project on its children.",
        );
        refuse.when(
            self.default && self.project.is_none(),
            "default",
            "A quota is the default of one project. Set project, or remove default.",
        );
        refuse.when(
            self.kind == Kind::Parent && self.preemption.is_some(),
            "preemption",
            "A parent takes no work. Set preemption on its children.",
        );
        if self.cap_namespace {
            refuse.when(
                self.project.is_none(),
                "cap_namespace",
                "There is no namespace to cap. Set project, or remove cap_namespace.",
            );
            refuse.when(
                self.resources().iter().all(|resource| self.total_limit(resource).is_none()),
                "cap_namespace",
                "There is no limit to cap the namespace at. Set limit, or remove cap_namespace.",
            );
        }
        refuse.problems
    }

    fn check_pools(&self, refuse: &mut Refusals) {
        if self.pools.is_empty() {
            return;
        }
        let own = self.own_share().maps().map(|(name, amounts)| (name, !amounts.is_empty()));
        for (name, set) in own.into_iter().chain([("node_group", self.node_group.is_some())]) {
            refuse.when(
                set,
                name,
                &format!("pools takes the place of {name}. Move it into a pool."),
            );
        }
        let shares = self.shares();
        for (index, (pool, share)) in self.pools.iter().zip(&shares).enumerate() {
            refuse.check_name(share.at.name("node_group"), pool.node_group.as_deref());
            refuse.check_name(share.at.name("flavor"), pool.flavor.as_deref());
            if pool.node_group.is_some() == pool.flavor.is_some() {
                refuse.add(share.at.clone(), "A pool is in one place. Set node_group or flavor.");
            } else if let Some(twin) = shares.iter().take(index).find(|s| s.place == share.place) {
                let detail = format!("{} is in the same place. Merge the two pools.", twin.at);
                refuse.add(share.at.clone(), detail);
            }
        }
    }

    /// What is wrong in the quota, or else what the backend cannot express and the nearest thing that it can.
    pub fn refusals(&self, name: &str, backend: Backend) -> Vec<Problem> {
        let invalid = self.validate();
        if !invalid.is_empty() {
            return invalid;
        }
        let title = backend.scheduler().title();
        let mut refuse = Refusals::new(format!("{title} cannot express this quota"));
        match backend {
            Backend::Volcano => volcano::check(self, &mut refuse),
            Backend::Kai => kai::check(self, &mut refuse),
            Backend::Kueue(_) => kueue::check(self, &mut refuse),
            Backend::Native => native::check(self, &mut refuse),
        }
        refuse.when(
            self.parent.as_deref() == Some(name),
            "parent",
            "A quota cannot be its own parent. Name another, or remove parent.",
        );
        refuse.when(
            !self.pools.is_empty() && !matches!(backend, Backend::Kueue(_)),
            "pools",
            "Only Kueue keeps amounts by pool. Make one quota for each pool, and set node_group on \
             the functions that use it.",
        );
        refuse.when(
            !self.local_queues.is_empty() && !matches!(backend, Backend::Kueue(_)),
            "local_queues",
            "Only Kueue has LocalQueues. Remove local_queues: work names the quota itself.",
        );
        for share in self.shares().iter().filter(|_| backend != Backend::Kai) {
            for (at, resource, amount) in share.entries() {
                let whole = amount.round_up_to(Quantity::ONE);
                if whole != amount && (resource.contains('/') || resource == "pods") {
                    let detail =
                        format!("Only KAI has quotas of part of a device, such as {amount}.");
                    refuse.add(at, format!("{detail} Use {whole}."));
                }
            }
        }
        refuse.problems
    }
}

fn check_share(share: &Share, refuse: &mut Refusals) {
    for (at, resource, _) in share.entries().filter(|(_, resource, _)| *resource != "pods") {
        if let Err(error) = names::resource_name(resource) {
            refuse.add(at, error);
        }
    }
    for (at, resource, amount) in share.entries() {
        if let ("memory" | "ephemeral-storage", Err(error)) = (resource, amount.check_size()) {
            refuse.add(at, error);
        }
    }
    for (name, amounts) in share.maps() {
        if amounts.contains_key("gpu") && amounts.contains_key(NVIDIA) {
            let detail = format!("gpu is short for {NVIDIA}, and both are given. Remove one.");
            refuse.add(share.at.name(name).key("gpu"), detail);
        }
    }
    for resource in share.resources() {
        let maps = share.maps().into_iter();
        let given: Vec<_> =
            maps.filter_map(|(name, map)| Some((name, amount(map, resource)?))).collect();
        for (&(upper, most), &(lower, asked)) in given.iter().zip(given.iter().skip(1)) {
            let (upper, lower) =
                (share.attribute(upper, resource), share.attribute(lower, resource));
            if asked > most {
                let detail = format!(
                    "{lower} is {asked}, and {upper} is only {most}. Lower the first to {most}, or \
                     raise the second to {asked}."
                );
                refuse.add(lower, detail);
            }
        }
    }
}
