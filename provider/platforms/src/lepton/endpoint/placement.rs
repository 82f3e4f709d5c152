//! Whether an endpoint's node groups have its shape, its nodes and room for its replicas.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Draft, Plan, Problem};

use super::Endpoint;
use super::spec::Spec;
use crate::lepton::Lepton;
use crate::lepton::api::{Gpus, Group, Node, Shape};
use crate::lepton::shapes::Purpose;
use crate::names::no_such;

/// What is known of where an endpoint would run. A list that Lepton did not give is `None`.
pub struct Placement<'a> {
    groups: Vec<&'a Group>,
    shapes: Option<Vec<Shape>>,
    nodes: Option<Vec<Node>>,
}

impl<'a> Placement<'a> {
    pub async fn read(groups: Vec<&'a Group>, lepton: &Lepton, cx: &Context) -> Self {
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
    pub fn errors(&self, config: &Draft<Endpoint>) -> Vec<Problem> {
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
    pub fn shortage(&self, config: &Draft<Endpoint>) -> Option<Problem> {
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
    pub fn crowding(&self, plan: &Plan<Endpoint>) -> Option<Problem> {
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
    pub async fn over_quota(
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
