use serde_json::Value;

use super::{
    ALWAYS_COVERED, ANY_FLAVOR, KueueVersion, NAMESPACE_LABEL, namespace_selector, unlimited,
};
use crate::{
    Quantity,
    gpu::NVIDIA,
    json,
    quota::{
        Kind, Pool, Quota, Share, amount,
        read::{declared, stated},
    },
};

pub fn read(main: &Value, prior: &Quota) -> Quota {
    let spec = &main["spec"];
    let mut quota = Quota {
        parent: parent(main),
        weight: stated(&prior.weight, json::get(spec, "/fairSharing/weight"), Quantity::ONE),
        reclaimable: prior.reclaimable,
        cap_namespace: prior.cap_namespace,
        ..Quota::default()
    };
    if is_cohort(main) {
        return Quota { kind: Kind::Parent, ..quota };
    }
    read_amounts(spec, prior, &mut quota);
    Quota { project: selected_project(spec).or_else(|| prior.project.clone()), ..quota }
}

pub fn caveats(main: &Value) -> Vec<String> {
    let spec = &main["spec"];
    let groups = json::items(spec, "/resourceGroups").count();
    let selector = &spec["namespaceSelector"];
    let caveats = if is_cohort(main) {
        vec![(groups > 0, "It has a quota of its own, which adds to its children's.".to_owned())]
    } else {
        vec![
            (
                groups > 1,
                format!(
                    "It has {groups} resource groups, whose flavors read as pools. Changing an amount \
                     makes one group of them, and a pod must then find all that it needs in one pool."
                ),
            ),
            (
                parent(main).is_some() && spec["preemption"]["reclaimWithinCohort"] != "Any",
                "It does not take back all that it lends: reclaimWithinCohort is not Any."
                    .to_owned(),
            ),
            (
                *selector != namespace_selector(selected_project(spec).as_deref()),
                format!("Its namespace selector is {selector}. Changing project replaces that."),
            ),
        ]
    };
    caveats.into_iter().filter_map(|(applies, caveat)| applies.then_some(caveat)).collect()
}

fn is_cohort(main: &Value) -> bool {
    main["kind"] == "Cohort"
}

fn parent(main: &Value) -> Option<String> {
    let version = KueueVersion::of(&json::text(main, "/apiVersion"));
    let field = if is_cohort(main) { "parentName" } else { version.cohort_field() };
    main["spec"][field].as_str().filter(|name| !name.is_empty()).map(str::to_owned)
}

fn selected_project(spec: &Value) -> Option<String> {
    json::map(spec, "/namespaceSelector/matchLabels").remove(NAMESPACE_LABEL)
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
