use serde_json::Value;

use super::{
    ALWAYS_COVERED, ANY_FLAVOR, KueueVersion, NAMESPACE_LABEL, namespace_selector, unlimited,
    within_cluster_queue,
};
use crate::{
    Amounts, Quantity,
    gpu::NVIDIA,
    json,
    quota::{
        Kind, Pool, Preemption, Quota, Share, amount,
        model::by_resource,
        read::{declared, stated},
        resource_of, short_key,
    },
};

pub fn read(main: &Value, prior: &Quota) -> Quota {
    read_with(main, prior, prior.has_covers())
}

/// A queue that is not one resource group of the usual resources, as we write by default, reads with `covers`.
pub fn import(main: &Value, declared: &Quota) -> Quota {
    let groups: Vec<_> = json::items(main, "/spec/resourceGroups").collect();
    let covered = |group| json::list::<&str>(group, "/coveredResources");
    let preempts = preemption(main).filter(|it| *it != Preemption::Never);
    let declared = &Quota { preemption: preempts.or(declared.preemption), ..declared.clone() };
    match groups.as_slice() {
        [] => read(main, &Quota { limit: nothing(), ..declared.clone() }),
        [only] if ALWAYS_COVERED.iter().all(|it| covered(only).contains(it)) => {
            read(main, declared)
        }
        _ => read_with(main, declared, true),
    }
}

/// The limits of a queue that admits nothing, as one with no resource groups does.
fn nothing() -> Amounts {
    ALWAYS_COVERED.map(|resource| (short_key(resource).to_owned(), Quantity::ZERO)).into()
}

fn read_with(main: &Value, prior: &Quota, has_covers: bool) -> Quota {
    let spec = &main["spec"];
    let mut quota = Quota {
        parent: parent(main),
        weight: stated(&prior.weight, json::get(spec, "/fairSharing/weight"), Quantity::ONE),
        reclaimable: prior.reclaimable,
        cap_namespace: prior.cap_namespace,
        default: prior.default,
        preemption: prior.preemption.map(|stated| preemption(main).unwrap_or(stated)),
        local_queues: prior.local_queues.clone(),
        ..Quota::default()
    };
    if is_cohort(main) {
        return Quota { kind: Kind::Parent, ..quota };
    }
    read_amounts(spec, prior, has_covers, &mut quota);
    if json::items(spec, "/resourceGroups").next().is_none()
        && by_resource(&prior.limit) == by_resource(&nothing())
    {
        quota.limit.clone_from(&prior.limit);
    }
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

/// `None` for a policy that the attribute cannot spell.
fn preemption(main: &Value) -> Option<Preemption> {
    let live = main["spec"]["preemption"]["withinClusterQueue"].as_str().unwrap_or("Never");
    Preemption::ALL.into_iter().find(|policy| within_cluster_queue(*policy) == live)
}

fn is_cohort(main: &Value) -> bool {
    main["kind"] == "Cohort"
}

pub(super) fn parent(main: &Value) -> Option<String> {
    let version = KueueVersion::of(&json::text(main, "/apiVersion"));
    let field = if is_cohort(main) { "parentName" } else { version.cohort_field() };
    main["spec"][field].as_str().filter(|name| !name.is_empty()).map(str::to_owned)
}

fn selected_project(spec: &Value) -> Option<String> {
    json::map(spec, "/namespaceSelector/matchLabels").remove(NAMESPACE_LABEL)
}

fn read_amounts(spec: &Value, prior: &Quota, has_covers: bool, quota: &mut Quota) {
    let flavors = json::items(spec, "/resourceGroups").flat_map(|g| json::items(g, "/flavors"));
    let shares = prior.shares();
    let pools = flavors.map(|flavor| {
        let name = json::text(flavor, "/name");
        let share = shares.iter().find(|share| share.place == Some(&name));
        let share = share.cloned().unwrap_or_else(|| prior.own_share());
        let pool = read_flavor(flavor, quota.parent.is_some(), has_covers, &share);
        let mut groups = prior.pools.iter().map(|pool| &pool.node_group).chain([&prior.node_group]);
        if groups.any(|group| group.as_ref() == Some(&name)) {
            Pool { node_group: Some(name), ..pool }
        } else {
            Pool { flavor: Some(name), ..pool }
        }
    });
    quota.pools = pools.collect();
    if has_covers {
        interleave_like(&shares, &mut quota.pools);
        return;
    }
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

/// Puts the pools in the user's order, which may mix those of several groups, unless a group's own order differs.
fn interleave_like(prior: &[Share], pools: &mut [Pool]) {
    let position = |pool: &Pool| {
        prior
            .iter()
            .position(|share| share.place == pool.node_group.as_deref().or(pool.flavor.as_deref()))
    };
    let is_one_group = |one: &Pool, next: &Pool| {
        next.covers
            .iter()
            .any(|key| one.covers.iter().any(|own| resource_of(own) == resource_of(key)))
    };
    if pools.chunk_by(is_one_group).all(|group| group.is_sorted_by_key(position)) {
        pools.sort_by_key(position);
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

fn read_flavor(flavor: &Value, in_cohort: bool, has_covers: bool, prior: &Share) -> Pool {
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
    let default = |share: &Share, name: &str| share.default_guarantee(name);
    if has_covers {
        return Pool { covers: covers(flavor, prior), ..declared(live, in_cohort, prior, default) };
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
    let mut pool = declared(live, in_cohort, prior, default);
    pool.guaranteed.extend(named);
    pool
}

/// The resources that a flavor gives, as `prior` lists them if those are the same.
fn covers(flavor: &Value, prior: &Share) -> Vec<String> {
    let live: Vec<&str> =
        json::items(flavor, "/resources").filter_map(|it| it["name"].as_str()).collect();
    if live.len() == prior.covers.len() && live.iter().all(|resource| prior.gives(resource)) {
        return prior.covers.to_vec();
    }
    live.into_iter().map(|resource| short_key(resource).to_owned()).collect()
}
