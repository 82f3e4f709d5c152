//! Checks of an endpoint against its workspace. A plan reports what they find, and apply refuses it before any write.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Draft, Plan, Problem, Result};

use super::nested::AppProtocol;
use super::placement::Placement;
use super::spec::Spec;
use super::{Endpoint, Family};
use crate::lepton::Lepton;
use crate::lepton::api::Group;
use crate::lepton::secret::PlannedSecret;
use crate::names::no_such;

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

/// The settings that this family lacks, which Lepton would drop without a word.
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
