//! Whether a function can run on a cluster that Run:ai schedules.
//!
//! There, all functions count against one project, at a priority that cannot be preempted.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Plan, Problem};
use gpufleet_rules::Quantity;

use super::deployment::Deployment;
use super::template::Template;
use super::{Function, Rollout, Version};
use crate::nvcf::offers::size_of;
use crate::runai::{Allowance, Share};

const WHY: &str = "On Run:ai, functions run at the fixed priority very-high and cannot be preempted. So all of \
    them together must fit in this project's deserved GPUs at their maximum instances. Its limit does not help, \
    and no other project's quota counts.";

/// The GPUs that a function takes on one cluster.
#[derive(Clone)]
struct Demand {
    function: String,
    least: Quantity,
    most: Quantity,
}

impl Demand {
    /// An entry that names other clusters too may run elsewhere, so it does not count.
    fn of(function: &str, deployment: &Deployment, cluster: &str) -> Self {
        let mut demand =
            Self { function: function.to_owned(), least: Quantity::ZERO, most: Quantity::ZERO };
        for entry in deployment.specifications.iter().filter(|it| it.clusters.iter().eq([cluster]))
        {
            let (gpus, nodes) = size_of(&entry.instance_type).unwrap_or_default();
            let each = Quantity::from(gpus) * nodes.into();
            demand.least += each * entry.min_instances.into();
            demand.most += each * entry.max_instances.into();
        }
        demand
    }
}

pub async fn check(plan: &mut Plan<Function>, cx: &Context) {
    let known = plan.known(Template::NAME).zip(plan.given(Version::DEPLOYMENT));
    let Some((name, deployment)) = known.filter(|_| cx.checks_enabled()) else { return };
    let clusters: BTreeSet<_> =
        deployment.specifications.iter().flat_map(|it| &it.clusters).collect();
    for cluster in clusters {
        let Some(project) = Allowance::for_nvcf(cluster, cx).await else { continue };
        let demand = Demand::of(&name, &deployment, cluster);
        if plan.is_set(Template::HELM_CHART) {
            plan.finding(helm_is_unsupported(cluster));
        } else if let Some(share) = project.share(&[]).filter(|_| !demand.most.is_zero()) {
            let others = other_functions(plan, &demand, cluster, &project, cx).await;
            Fit { demand, others, project: project.project, share }.report(plan, cluster);
        }
    }
}

fn helm_is_unsupported(cluster: &str) -> Problem {
    let detail = format!(
        "Run:ai schedules the cluster {cluster:?}, and does not support Helm functions. Use a \
         `container_image`, or another cluster."
    );
    Problem::new("A Helm function cannot run on Run:ai", detail).at(Template::HELM_CHART)
}

/// The project's other functions: planned ones at their maximum, and the rest with the GPUs that they hold now.
async fn other_functions(
    plan: &Plan<Function>,
    own: &Demand,
    cluster: &str,
    project: &Allowance,
    cx: &Context,
) -> Vec<Demand> {
    // Versions can share a name, and a replacement is planned twice: the key tells the one from the other.
    let key =
        (&own.function, plan.given(Template::CONTAINER_IMAGE), plan.is_null(Function::FUNCTION_ID));
    let (prefix, key) = (format!("{cluster:?}"), format!("{cluster:?}{key:?}"));
    let running = if plan.is_change() { project.running_functions(cx).await } else { None };

    cx.remember(key.clone(), (key.clone(), own.clone()));
    let planned = cx.recall_all::<(String, Demand)>(&prefix);
    let was_named =
        |name: &String| plan.prior().is_some_and(|prior| prior.version.template.name == *name);
    let unplanned: Vec<_> = running
        .into_iter()
        .flatten()
        .filter(|(name, _)| !was_named(name) && planned.iter().all(|(_, it)| it.function != *name))
        .map(|(function, gpus)| Demand { function, least: gpus, most: gpus })
        .collect();
    planned
        .into_iter()
        .filter(|(other, _)| *other != key)
        .map(|(_, demand)| demand)
        .chain(unplanned)
        .collect()
}

struct Fit {
    demand: Demand,
    others: Vec<Demand>,
    project: String,
    share: Share,
}

impl Fit {
    /// What involves other functions depends on the order of planning, so it is only advice.
    fn report(&self, plan: &mut Plan<Function>, cluster: &str) {
        let Demand { function, least, most } = &self.demand;
        let together = *most + self.others.iter().map(|other| other.most).sum();
        let surge = outgoing(plan, cluster)
            .map(|old| old + *least + self.others.iter().map(|other| other.least).sum());
        if *most > self.share.gpus {
            let found = format!("At its maximum instances it needs {most} GPUs");
            let remedy =
                format!("Lower max_instances, or raise the project's deserved.gpu to {most}.");
            plan.finding(self.problem(
                &format!("The function {function:?} does not fit"),
                &found,
                &remedy,
            ));
        } else if together > self.share.gpus {
            let others: Vec<_> =
                self.others.iter().map(|it| format!("{} for {:?}", it.most, it.function)).collect();
            let found =
                format!("{most} GPUs for {function:?} and {} make {together}", others.join(", "));
            let remedy = format!(
                "Lower a max_instances, or raise the project's deserved.gpu to {together}."
            );
            plan.advise(self.problem("The functions together do not fit", &found, &remedy));
        } else if let Some(surge) = surge.filter(|surge| *surge > self.share.gpus) {
            let found = format!(
                "While both versions of {function:?} run, functions need at least {surge} GPUs"
            );
            let remedy = format!(
                "Set `rollout = \"recreate\"`, or raise the project's deserved.gpu to {surge}."
            );
            plan.advise(self.problem(
                "A new version beside the old one does not fit",
                &found,
                &remedy,
            ));
        }
    }

    fn problem(&self, summary: &str, found: &str, remedy: &str) -> Problem {
        let detail =
            format!("{found}, and the project {}.\n\n{WHY}\n\n{remedy}", self.share.describe());
        Problem::new(format!("{summary} the Run:ai project {:?}", self.project), detail)
            .at(Version::DEPLOYMENT)
    }
}

/// What the old version holds while a new one starts, if this plan rolls one out beside it.
fn outgoing(plan: &Plan<Function>, cluster: &str) -> Option<Quantity> {
    let prior = &plan.prior()?.version;
    let surges =
        plan.known(Function::ROLLOUT)? == Rollout::Surge && plan.changes(Version::VERSION_ID);
    Some(
        Demand::of(&prior.template.name, prior.deployment.as_ref().filter(|_| surges)?, cluster)
            .least,
    )
}
