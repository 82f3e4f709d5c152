//! Checks of an endpoint against its workspace. A plan reports what they find, and apply refuses it before any write.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Draft, Plan, Problem, Result};

use super::nested::AppProtocol;
use super::spec::Spec;
use super::{Endpoint, Family};
use crate::lepton::Lepton;
use crate::lepton::api::{Gpus, Group, Node, Shape};
use crate::lepton::secret::PlannedSecret;
use crate::lepton::shapes::Purpose;
use crate::names::no_such;

/// What is known of where an endpoint would run. A list that Lepton did not give is `None`.
struct Placement<'a> {
    groups: Vec<&'a Group>,
    shapes: Option<Vec<Shape>>,
    nodes: Option<Vec<Node>>,
}

pub async fn at_plan(plan: &mut Plan<Endpoint>, cx: &Context) {
    if let Some(prior) =
        plan.prior().filter(|prior| !plan.is_change() && !prior.is_in_desired_phase())
    {
        let problem = Problem::new(
            format!("The endpoint {:?} is not ready", prior.name),
            format!("It is as configured, but Lepton says that {}", prior.describe()),
        );
        plan.advise(problem);
    }
    // A workspace that cannot be reached yet skips the checks.
    let Some(lepton) = plan.service_for_checks::<Lepton>(cx).await else { return };
    let Ok(family) = lepton.family(cx).await else { return };
    let family = plan.prior().and_then(|prior| prior.api_family).unwrap_or(family);

    let (mut findings, mut advice) =
        (unsupported(plan, family), missing_secrets(plan, &lepton, cx).await);
    if let Some(names) = plan.known(Spec::NODE_GROUPS)
        && (names.is_empty() || lepton.groups(cx).await.is_ok())
    {
        match find_groups(&names, &lepton, cx).await {
            Ok(groups) => {
                let placement = Placement::read(groups, &lepton, cx).await;
                findings.extend(placement.errors(plan));
                advice.extend(placement.shortage(plan).or_else(|| placement.crowding(plan)));
                advice.extend(placement.over_quota(plan, &lepton, cx).await);
            }
            Err(problem) => findings.push(problem),
        }
    }
    findings.into_iter().for_each(|problem| plan.finding(problem));
    advice.into_iter().for_each(|problem| plan.advise(problem));
}

/// Returns the spec with the ids of its node groups.
pub async fn at_apply(
    endpoint: &Endpoint,
    prior: Option<&Endpoint>,
    family: Family,
    lepton: &Lepton,
    cx: &Context,
) -> Result<Spec> {
    let (spec, config) = (&endpoint.spec, Draft::of(endpoint));
    Problem::all(unsupported(&config, family))?;
    let groups = find_groups(&spec.node_groups, lepton, cx).await?;
    let ids = groups.iter().map(|group| group.metadata.id.clone()).collect();
    if cx.checks_enabled() {
        let placement = Placement::read(groups, lepton, cx).await;
        // An endpoint that stays where it is can still be changed once its shape is withdrawn or a node has left.
        let staying = prior.filter(|prior| prior.spec.node_groups == spec.node_groups);
        let old = staying.map(|prior| placement.errors(&Draft::of(prior))).unwrap_or_default();
        Problem::all(
            placement.errors(&config).into_iter().filter(|problem| !old.contains(problem)),
        )?;
    }
    Ok(Spec { node_groups: ids, ..spec.clone() })
}

/// Lepton stops an endpoint by scaling every component to zero, and nothing here could bring the others back.
pub fn cannot_stop() -> Problem {
    Problem::new(
        "The endpoint has other components",
        "`replicas` is that of the front component, so the others would keep running and keep \
         their GPUs. Stop the endpoint in Lepton's console, and apply again.",
    )
    .at(Spec::REPLICAS)
}

/// Lepton would drop these without a word.
fn unsupported(config: &Draft<Endpoint>, family: Family) -> Vec<Problem> {
    let lacking = match family {
        Family::Endpoints => vec![(
            Spec::LABELS.name(),
            config.known(Spec::LABELS).is_some_and(|labels| !labels.is_empty()),
        )],
        Family::Deployments => vec![
            (
                Spec::APP_PROTOCOL.name(),
                config.known(Spec::APP_PROTOCOL) == Some(AppProtocol::Grpc),
            ),
            (Spec::INGRESS_ENABLED.name(), config.known(Spec::INGRESS_ENABLED) == Some(false)),
        ],
    };
    let refuse = |name: &'static str| {
        let detail = format!(
            "This workspace uses the API family `{family}`, which has no `{name}`. Remove it."
        );
        Problem::new("Not available in this workspace", detail)
            .at(gpufleet_plugin::AttributePath::new(name))
    };
    lacking.into_iter().filter(|(_, is_used)| *is_used).map(|(name, _)| refuse(name)).collect()
}

async fn missing_secrets(config: &Draft<Endpoint>, lepton: &Lepton, cx: &Context) -> Vec<Problem> {
    let mut wanted = config.known(Spec::SECRET_ENV).unwrap_or_default();
    wanted.retain(|_, secret| cx.recall::<PlannedSecret>(secret).is_none());
    if wanted.is_empty() {
        return Vec::new();
    }
    let Ok(listed) = lepton.secrets(cx).await else { return Vec::new() };
    let names: Vec<_> = listed.into_iter().map(|entry| entry.name).collect();
    let missing = wanted.iter().filter(|(_, secret)| !names.contains(secret));
    missing
        .map(|(variable, secret)| {
            no_such("secret", secret, &names).at(Spec::SECRET_ENV.key(variable))
        })
        .collect()
}

async fn find_groups<'a>(
    names: &BTreeSet<String>,
    lepton: &'a Lepton,
    cx: &Context,
) -> Result<Vec<&'a Group>> {
    let mut groups: Vec<&Group> = Vec::new();
    for name in names {
        let group =
            lepton.groups(cx).await?.find(name).map_err(|problem| problem.at(Spec::NODE_GROUPS))?;
        if groups.iter().all(|other| other.metadata.id != group.metadata.id) {
            groups.push(group);
        }
    }
    Ok(groups)
}

impl<'a> Placement<'a> {
    async fn read(groups: Vec<&'a Group>, lepton: &Lepton, cx: &Context) -> Self {
        let purpose = Some(Purpose::Deployment.as_str());
        let (mut shapes, mut nodes) = (Vec::new(), Vec::new());
        for group in &groups {
            shapes.push(lepton.shapes(Some(group), purpose, cx).await.ok());
            nodes.push(lepton.nodes(group, cx).await.ok());
        }
        if groups.is_empty() {
            shapes.push(lepton.shapes(None, purpose, cx).await.ok());
            nodes.push(None);
        }
        Self {
            groups,
            shapes: whole(shapes).filter(|shapes| !shapes.is_empty()),
            nodes: whole(nodes),
        }
    }

    fn shape(&self, config: &Draft<Endpoint>) -> Option<&Shape> {
        let name = config.known(Spec::RESOURCE_SHAPE)?.to_string();
        self.shapes.as_ref()?.iter().find(|shape| shape.name().to_lowercase() == name)
    }

    /// What cannot work.
    fn errors(&self, config: &Draft<Endpoint>) -> Vec<Problem> {
        let mut problems = Vec::new();
        match (self.shape(config), config.known(Spec::RESOURCE_SHAPE).zip(self.shapes.as_ref())) {
            (None, Some((name, shapes))) => {
                let names = Vec::from_iter(shapes.iter().map(Shape::name).collect::<BTreeSet<_>>());
                let problem = no_such("shape", &name.to_string(), &names)
                    .note("These are the shapes that an endpoint can have there.");
                problems.push(problem.at(Spec::RESOURCE_SHAPE));
            }
            (Some(shape), _)
                if shape.spec.accelerator_type.is_empty()
                    && shape.spec.accelerator_num <= 0.0
                    && scales_by_gpu(config) =>
            {
                let detail = format!(
                    "The shape {:?} has no GPU to scale by. Use `queries_per_minute`.",
                    shape.name()
                );
                problems.push(Problem::invalid(detail).at(Spec::AUTOSCALING));
            }
            _ => {}
        }
        if let Some(nodes) = &self.nodes {
            let ids: Vec<_> = nodes.iter().map(|node| &node.metadata.id).collect();
            let wanted = config.known(Spec::NODES).unwrap_or_default();
            problems.extend(
                wanted
                    .iter()
                    .filter(|id| !ids.contains(id))
                    .map(|id| no_such("node", id, &ids).at(Spec::NODES)),
            );
        }
        if let Some(group) = self
            .groups
            .iter()
            .find(|group| config.is_set(Spec::QUEUE) && !group.status.quota_enabled)
        {
            let detail = format!(
                "The node group {:?} has no quotas, and so no queue. Remove `queue`, or enable \
                 quotas in Lepton's console.",
                group.metadata.name
            );
            problems.push(Problem::invalid(detail).at(Spec::QUEUE));
        }
        problems
    }

    /// The least replicas, and the whole GPUs of each.
    fn demand(&self, config: &Draft<Endpoint>) -> Option<(f64, f64)> {
        let shape = &self.shape(config)?.spec;
        let is_shared = shape.accelerator_fraction > 0.0 && shape.accelerator_fraction < 1.0;
        let replicas =
            config.given(Spec::REPLICAS).or_else(|| Some(config.given(Spec::AUTOSCALING)?.min))?;
        (shape.accelerator_num >= 1.0 && !is_shared)
            .then(|| (replicas.into(), shape.accelerator_num))
    }

    /// How many replicas of `each` GPUs the usable nodes hold, in the GPUs that `available` counts.
    fn room(
        &self,
        config: &Draft<Endpoint>,
        each: f64,
        available: fn(&Gpus) -> f64,
    ) -> Option<f64> {
        let chosen = config.known(Spec::NODES)?;
        let usable = self.nodes.as_ref()?.iter().filter(|node| {
            node.is_usable() && (chosen.is_empty() || chosen.contains(&node.metadata.id))
        });
        let room = |node: &Node| (available(&node.spec.resource.gpu).max(0.0) / each).floor();
        Some(usable.fold(0.0, |sum, node| sum + room(node)))
    }

    /// Machines may yet join, so too few GPUs is only ever a warning.
    fn shortage(&self, config: &Draft<Endpoint>) -> Option<Problem> {
        let (replicas, each) = self.demand(config)?;
        let room = self.room(config, each, |gpus| gpus.total).filter(|room| *room < replicas)?;
        let detail = format!(
            "It needs {replicas} replicas x {each} GPUs, and their usable nodes would hold {room} such replicas with \
             nothing else on them. Lower the replicas, choose a smaller shape, or add machines."
        );
        Some(
            Problem::new("The endpoint does not fit its node groups", detail).at(Spec::NODE_GROUPS),
        )
    }

    /// Only for new replicas beside those that stay as they are: where others' GPUs come free is not known.
    fn crowding(&self, plan: &Plan<Endpoint>) -> Option<Problem> {
        let (replicas, each) = self.demand(plan)?;
        let more = match plan.prior() {
            None => replicas,
            Some(_) if plan.changes(Spec::RESOURCE_SHAPE) => return None,
            Some(prior) => replicas - self.demand(&Draft::of(prior))?.0,
        };
        let free = |gpus: &Gpus| gpus.total - gpus.allocated;
        let room = self.room(plan, each, free).filter(|room| *room < more)?;
        let detail = format!(
            "It needs {more} more replicas x {each} GPUs, and the GPUs that are free now would hold {room}. The \
             others wait until work ends or machines join."
        );
        Some(Problem::new("The node groups are too full", detail).at(Spec::NODE_GROUPS))
    }

    /// Lepton does not say which work counts against the workspace's quota, so this too is only a warning.
    async fn over_quota(
        &self,
        plan: &Plan<Endpoint>,
        lepton: &Lepton,
        cx: &Context,
    ) -> Option<Problem> {
        let gpus = |config: &Draft<Endpoint>| self.demand(config).map(|(count, each)| count * each);
        let held = plan.prior().and_then(|prior| gpus(&Draft::of(prior))).unwrap_or_default();
        let more = Some(gpus(plan)? - held).filter(|more| *more > 0.0)?;
        let quota = lepton.quota(cx).await.ok()?;
        let (limit, used) = (quota.limit.accelerator_num, quota.used.accelerator_num);
        (limit > 0.0 && used + more > limit).then(|| {
            let detail = format!(
                "It needs {more} more GPUs, and the workspace uses {used} of its {limit}. Ask for less, stop \
                 other work, or have the quota raised."
            );
            Problem::new("The endpoint exceeds the workspace's quota", detail).at(Spec::RESOURCE_SHAPE)
        })
    }
}

fn scales_by_gpu(config: &Draft<Endpoint>) -> bool {
    config.given(Spec::AUTOSCALING).is_some_and(|scaling| scaling.gpu_utilization_percent.is_some())
}

/// All the lists as one, if none is missing.
fn whole<T>(lists: Vec<Option<Vec<T>>>) -> Option<Vec<T>> {
    Some(lists.into_iter().collect::<Option<Vec<_>>>()?.into_iter().flatten().collect())
}
