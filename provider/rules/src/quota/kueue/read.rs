use serde_json::Value;

use super::{
    ALWAYS_COVERED, ANY_FLAVOR, KueueVersion, NAMESPACE_LABEL, namespace_selector, unlimited,
};
use crate::{
    Quantity,
    gpu::NVIDIA,
    json,
    quota::{
        Kind, Live, Pool, Quota, Share, amount,
        read::{declared, stated},
    },
};

pub fn read(live: Live, prior: &Quota, version: KueueVersion, drift: &mut Vec<String>) -> Quota {
    let spec = &live.main["spec"];
    let is_cohort = live.main["kind"] == "Cohort";
    let parent = json::get(spec, if is_cohort { "/parentName" } else { version.cohort_pointer() });
    let mut quota = Quota {
        parent: parent.filter(|name: &String| !name.is_empty()),
        weight: stated(&prior.weight, json::get(spec, "/fairSharing/weight"), Quantity::ONE),
        reclaimable: prior.reclaimable,
        ..Quota::default()
    };
    let groups = json::items(spec, "/resourceGroups").count();
    if is_cohort {
        if groups > 0 {
            drift.push("The Cohort has a quota of its own, which adds to its children's.".into());
        }
        return Quota { kind: Kind::Parent, ..quota };
    }
    if groups != 1 {
        drift.push(format!("The ClusterQueue has {groups} resource groups instead of one."));
    }
    if quota.parent.is_some() && json::text(spec, "/preemption/reclaimWithinCohort") != "Any" {
        drift.push("The ClusterQueue does not take back all that it lends.".into());
    }
    read_amounts(spec, prior, &mut quota);
    quota.project = read_project(live, drift);
    quota
}

fn read_project(live: Live, drift: &mut Vec<String>) -> Option<String> {
    let selector = &live.main["spec"]["namespaceSelector"];
    let project = json::map::<String>(selector, "/matchLabels").remove(NAMESPACE_LABEL);
    if *selector != namespace_selector(project.as_deref()) {
        drift.push(format!("The ClusterQueue's namespace selector is {selector}."));
    }
    let name = json::text(live.main, "/metadata/name");
    match live.local_queue.map(|local| json::text(local, "/spec/clusterQueue")) {
        None if project.is_some() => drift.push("The LocalQueue is missing.".into()),
        Some(other) if other != name => drift.push(format!("The LocalQueue feeds {other:?}.")),
        _ => {}
    }
    project
}

fn read_amounts(spec: &Value, prior: &Quota, quota: &mut Quota) {
    let flavors = json::items(spec, "/resourceGroups").flat_map(|g| json::items(g, "/flavors"));
    let shares = prior.shares();
    let pools = flavors.map(|flavor| {
        let name = json::text(flavor, "/name");
        let share = shares.iter().find(|share| share.place == Some(&name));
        let share = share.cloned().unwrap_or_else(|| prior.own_share());
        let pool = read_flavor(flavor, quota.parent.is_some(), &share);
        let mut groups = prior.pools.iter().map(|pool| &pool.node_group).chain([&prior.node_group]);
        if groups.any(|group| group.as_ref() == Some(&name)) {
            Pool { node_group: Some(name), ..pool }
        } else {
            Pool { flavor: Some(name), ..pool }
        }
    });
    quota.pools = pools.collect();
    name_gpus_in_every_pool(quota);
    let plain = |pool: &mut Pool| pool.flavor.as_deref().is_none_or(|name| name == ANY_FLAVOR);
    if prior.pools.is_empty()
        && quota.pools.len() == 1
        && let Some(Pool { node_group, limit, guaranteed, reserved, .. }) =
            quota.pools.pop_if(plain)
    {
        *quota = Quota { node_group, limit, guaranteed, reserved, ..quota.clone() };
    }
}

/// Pools must all name GPUs if one does, so there a default figure has to be spelled out.
fn name_gpus_in_every_pool(quota: &mut Quota) {
    let named: Vec<_> = quota.shares().iter().map(|s| s.resources().contains(NVIDIA)).collect();
    let unnamed = quota.pools.iter_mut().zip(&named).filter(|(_, named)| !**named);
    for (pool, _) in unnamed.filter(|_| named.contains(&true)) {
        match quota.parent {
            Some(_) => pool.guaranteed.insert("gpu".to_owned(), Quantity::ZERO),
            None => pool.limit.insert("gpu".to_owned(), unlimited(NVIDIA)),
        };
    }
}

fn read_flavor(flavor: &Value, in_cohort: bool, prior: &Share) -> Pool {
    let mut live = Pool::default();
    for entry in json::items(flavor, "/resources") {
        let resource = json::text(entry, "/name");
        let figure = |pointer| json::get::<Quantity>(entry, pointer);
        let nominal = figure("/nominalQuota").unwrap_or_default();
        let stands_for_unlimited = nominal == unlimited(&resource)
            && ![prior.limit, prior.guaranteed]
                .iter()
                .any(|map| amount(map, &resource) == Some(nominal));
        let limit = if in_cohort {
            figure("/borrowingLimit").map(|borrowed| nominal + borrowed)
        } else {
            Some(nominal).filter(|_| !stands_for_unlimited)
        };
        live.limit.extend(limit.map(|limit| (resource.clone(), limit)));
        live.reserved
            .extend(figure("/lendingLimit").map(|lent| (resource.clone(), nominal - lent)));
        live.guaranteed
            .insert(resource, if stands_for_unlimited { Quantity::MAX } else { nominal });
    }
    // What is not covered cannot be had.
    for resource in ALWAYS_COVERED.into_iter().filter(|name| !live.guaranteed.contains_key(*name)) {
        live.limit.insert(resource.to_owned(), Quantity::ZERO);
    }
    // Any other resource is covered only while the quota names it, so it must not vanish as a default.
    let mut named = live.guaranteed.clone();
    named.retain(|name, _| {
        let elsewhere = live.limit.contains_key(name) || live.reserved.contains_key(name);
        !elsewhere && !ALWAYS_COVERED.contains(&name.as_str())
    });
    let mut pool = declared(live, in_cohort, prior, |share, name| share.default_guarantee(name));
    pool.guaranteed.extend(named);
    pool
}
