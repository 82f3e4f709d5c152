//! Whether a cluster offers what a deployment asks for.

use std::collections::BTreeSet;

use gpufleet_plugin::{AttributePath, Context, Plan, Problem, not_one_of};

use super::deployment::{Deployment, Specification};
use super::template::Template;
use super::{Function, Version};
use crate::nvcf::offers::{Offer, Offers, size_of};
use crate::nvcf::{Nvcf, cluster};

/// The attribute that no ready cluster satisfies, and why.
pub fn shortfall(wanted: &Specification, offers: &[Offer]) -> Option<(&'static str, String)> {
    if offers.is_empty() {
        return Some((Specification::GPU.name(), "This account has no ready cluster.".to_owned()));
    }
    type Choices<'a> = (&'static str, Vec<&'a String>, fn(&Offer) -> Option<&String>);
    let steps: [Choices<'_>; 5] = [
        (Specification::CLUSTERS.name(), wanted.clusters.iter().collect(), |it| Some(&it.cluster)),
        (Specification::BACKEND.name(), wanted.backend.iter().collect(), |it| {
            Some(&it.cluster_group)
        }),
        (Specification::REGIONS.name(), wanted.regions.iter().collect(), |it| it.region.as_ref()),
        (Specification::GPU.name(), vec![&wanted.gpu], |it| Some(&it.gpu)),
        (Specification::INSTANCE_TYPE.name(), vec![&wanted.instance_type], |it| {
            Some(&it.instance_type)
        }),
    ];
    let mut left: Vec<_> = offers.iter().collect();
    for (attribute, choices, offered) in steps {
        let Some(first) = choices.first() else { continue };
        let on_offer: BTreeSet<_> = left.iter().filter_map(|it| offered(it)).collect();
        left.retain(|offer| {
            offered(offer)
                .is_none_or(|it| choices.iter().any(|choice| choice.eq_ignore_ascii_case(it)))
        });
        if left.is_empty() {
            let reason = not_one_of(first, &Vec::from_iter(on_offer));
            return Some((
                attribute,
                format!("For `{attribute}`, of what ready clusters offer: {reason}"),
            ));
        }
    }
    None
}

/// Reports the new specifications that cannot be placed.
pub async fn check(plan: &mut Plan<Function>, cx: &Context) {
    if !cx.checks_enabled() || !plan.changes(Version::DEPLOYMENT) {
        return;
    }
    let Some(deployment) = plan.given(Version::DEPLOYMENT) else { return };
    let Ok(nvcf) = cx.service::<Nvcf>().await else { return };
    let Some(offers) = Offers::at_plan(&nvcf, cx).await else { return };

    for (index, wanted) in deployment.specifications.iter().enumerate() {
        let may_use = |name: &str| wanted.clusters.is_empty() || wanted.clusters.contains(name);
        // What a cluster will offer is not known until its agent has connected.
        let is_undecided =
            cluster::is_planned(cx, may_use) || offers.waiting.iter().any(|it| may_use(it));
        let is_multi_node = size_of(&wanted.instance_type).is_some_and(|(_, nodes)| nodes > 1);
        let fault = if is_multi_node && plan.is_null(Template::HELM_CHART) {
            Some((
                Specification::INSTANCE_TYPE.name(),
                "Only a Helm function can run on an instance of several nodes.".to_owned(),
            ))
        } else {
            shortfall(wanted, &offers.ready).filter(|_| !is_undecided)
        };
        if let Some((attribute, reason)) = fault {
            let problem = Problem::new("No cluster can run this deployment", reason)
                .at(AttributePath::new(attribute));
            plan.finding(
                problem.at(Deployment::SPECIFICATIONS.index(index)).at(Version::DEPLOYMENT),
            );
        }
    }
}
