//! What is wrong with a tier, or may be.

use gpufleet_plugin::{AttributePath, Context, Draft, Field, Plan, Problem, Result};
use gpufleet_rules::{Quantity, names};

use super::{Amount, HardwareTier as Tier};
use crate::domino::Domino;
use crate::names::{listing, no_such};

const REQUESTS_AND_LIMITS: [(Field<Amount>, Field<Option<Amount>>); 2] =
    [(Tier::CORES, Tier::CORES_LIMIT), (Tier::MEMORY, Tier::MEMORY_LIMIT)];

/// A tier that this plan has seen, and that may not exist yet.
#[derive(Clone)]
struct Planned {
    for_model_apis: Option<bool>,
}

/// The id of the tier that this plan makes a default, remembered under the flag's name.
#[derive(Clone)]
struct PlannedDefault(String);

pub fn gpu_resource(name: &str) -> Result<(), String> {
    if !name.contains('/') {
        return Err(format!(
            "{name:?} is not the name of a GPU resource. Give one with a domain, such as \"nvidia.com/gpu\"."
        ));
    }
    names::resource_name(name)
}

pub fn quantity(text: &str) -> Result<(), String> {
    text.parse::<Quantity>().map(drop)
}

pub(super) fn validate(config: &Draft<Tier>) -> Result<()> {
    let mut problems = Vec::new();
    let mut refuse = |name: &'static str, detail: String| {
        problems.push(Problem::invalid(detail).at(AttributePath::new(name)));
    };
    if config.known(Tier::CORES).is_some_and(|cores| cores.is_zero()) {
        refuse(
            Tier::CORES.name(),
            "A tier needs some CPU. Give `cores` a value above zero.".into(),
        );
    }
    for (name, amount) in [
        (Tier::MEMORY.name(), config.known(Tier::MEMORY)),
        (Tier::SHARED_MEMORY_LIMIT.name(), config.given(Tier::SHARED_MEMORY_LIMIT)),
    ] {
        if let Some(amount) = amount.filter(|amount| amount.0 < Quantity::from_mib(1)) {
            refuse(
                name,
                format!("This is {amount} bytes. Give it a unit, as in \"16Gi\" or \"512Mi\"."),
            );
        }
    }
    for (request, limit) in REQUESTS_AND_LIMITS {
        if let Some((asked, most)) =
            config.known(request).zip(config.given(limit)).filter(|(asked, most)| most < asked)
        {
            let (request, limit) = (request.name(), limit.name());
            refuse(
                limit,
                format!(
                    "`{limit}` is {most}, below `{request}`, which is {asked}. Raise it, or leave \
                     it out to make them equal."
                ),
            );
        }
    }
    if config.known(Tier::GPU_COUNT).is_some_and(|count| count > 0)
        && config.is_null(Tier::GPU_RESOURCE)
    {
        refuse(
            Tier::GPU_COUNT.name(),
            "GPUs need a resource name. Set `gpu_resource`, such as \"nvidia.com/gpu\".".into(),
        );
    }
    for (name, is_set, needed) in [
        (
            Tier::DEFAULT_FOR_MODEL_APIS.name(),
            config.known(Tier::DEFAULT_FOR_MODEL_APIS) == Some(true),
            Tier::FOR_MODEL_APIS,
        ),
        (
            Tier::SHARED_MEMORY_LIMIT.name(),
            config.is_set(Tier::SHARED_MEMORY_LIMIT),
            Tier::ALLOW_SHARED_MEMORY_TO_EXCEED_DEFAULT,
        ),
    ] {
        if is_set && config.known(needed) == Some(false) {
            refuse(name, format!("`{name}` needs `{} = true`.", needed.name()));
        }
    }
    Problem::all(problems)
}

pub(super) async fn plan(plan: &mut Plan<Tier>, cx: &Context) {
    advise_equal_limits(plan);
    let id = plan.known(Tier::ID);
    if let Some(id) = &id {
        cx.remember(id, Planned { for_model_apis: plan.known(Tier::FOR_MODEL_APIS) });
        advise_one_default(id, plan, cx);
    }
    let Some(domino) = plan.service_for_checks::<Domino>(cx).await else { return };
    if let Some(pool) = plan.known(Tier::NODE_POOL).filter(|_| plan.changes(Tier::NODE_POOL))
        && let Some(problem) = empty_pool(&pool, &domino, cx).await
    {
        plan.advise(problem.at(Tier::NODE_POOL));
    }
    if let Some(id) = id.filter(|_| plan.prior().is_none())
        && let Ok(Some(holder)) = domino.tier(&id, cx).await
        && holder.fields.flags.is_archived
    {
        let detail = format!(
            "Apply will ask Domino to bring {id:?} back. If it refuses, the tier needs another `id`."
        );
        plan.advise(Problem::new("An archived hardware tier holds this id", detail).at(Tier::ID));
    }
}

fn advise_equal_limits(plan: &mut Plan<Tier>) {
    for (request, limit) in REQUESTS_AND_LIMITS {
        if let Some((asked, most)) = plan.known(request).zip(plan.given(limit))
            && most > asked
            && (plan.changes(request) || plan.changes(limit))
        {
            let detail = format!(
                "`{}` is {most} and `{}` is {asked}. Kubernetes may evict a pod whose limits exceed its requests \
                 when its node runs short. Domino advises equal values: leave the limit out to get them.",
                limit.name(),
                request.name()
            );
            plan.advise(Problem::new("The limit differs from the request", detail).at(limit));
        }
    }
}

fn advise_one_default(id: &str, plan: &mut Plan<Tier>, cx: &Context) {
    for flag in [Tier::DEFAULT, Tier::DEFAULT_FOR_MODEL_APIS] {
        if plan.known(flag) != Some(true) {
            continue;
        }
        cx.remember(format!("{}/{id}", flag.name()), PlannedDefault(id.to_owned()));
        let planned = cx.recall_all::<PlannedDefault>(&format!("{}/", flag.name()));
        let ids: Vec<_> = planned.into_iter().map(|PlannedDefault(id)| id).collect();
        if ids.len() > 1 {
            let detail =
                format!("{} all set `{}`. Set it on one of them.", listing(&ids), flag.name());
            plan.advise(Problem::new("Several tiers claim to be the default", detail).at(flag));
        }
    }
}

async fn empty_pool(pool: &str, domino: &Domino, cx: &Context) -> Option<Problem> {
    let pools = domino
        .node_pools(cx)
        .await
        .ok()
        .filter(|pools| !pools.is_empty() && !pools.contains(pool))?;
    let hint = names::did_you_mean(names::nearest(pool, pools.iter().map(String::as_str)));
    let detail = format!(
        "Domino sees no node with the label dominodatalab.com/node-pool={pool}, so pods on this tier would wait.{hint} \
         It has nodes in {}. Ignore this if the pool scales from zero, or if this apply labels its nodes.",
        listing(&Vec::from_iter(pools))
    );
    Some(Problem::new("The node pool has no nodes", detail))
}

/// Whether a new default clears the old one is not known, so look.
pub(super) async fn warn_of_other_defaults(tier: &Tier, domino: &Domino, cx: &Context) {
    if !tier.default && !tier.default_for_model_apis {
        return;
    }
    for other in
        domino.active_tiers(cx).await.unwrap_or_default().iter().filter(|other| other.id != tier.id)
    {
        for (flag, is_shared) in [
            (Tier::DEFAULT, tier.default && other.flags.is_default),
            (
                Tier::DEFAULT_FOR_MODEL_APIS,
                tier.default_for_model_apis && other.flags.is_default_for_model_api,
            ),
        ] {
            if is_shared {
                let detail = format!(
                    "Domino left {:?} a default as well, and may pick either. Turn it off there.",
                    other.id
                );
                cx.warn(Problem::new("Another tier is still the default", detail).at(flag));
            }
        }
    }
}

/// Whether a tier is offered for Model APIs once this plan is applied. `None` if that cannot be told.
pub async fn is_for_model_apis(id: &str, domino: &Domino, cx: &Context) -> Option<bool> {
    match cx.recall::<Planned>(id) {
        Some(planned) => planned.for_model_apis,
        None => Some(domino.active_tier(id, cx).await.ok()??.fields.flags.is_model_api_tier),
    }
}

/// Says so if a tier is known not to exist, and this plan does not make it.
pub async fn missing(id: &str, domino: &Domino, cx: &Context) -> Option<Problem> {
    if cx.recall::<Planned>(id).is_some() {
        return None;
    }
    let ids: Vec<_> = domino.active_tiers(cx).await.ok()?.into_iter().map(|tier| tier.id).collect();
    (!ids.iter().any(|known| known == id)).then(|| no_such("hardware tier", id, &ids))
}
