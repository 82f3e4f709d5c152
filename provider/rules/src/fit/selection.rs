//! Kubernetes' rules for selecting nodes and pods by their labels.

use std::collections::BTreeMap;

use k8s_openapi::{
    api::core::v1::{NodeSelector, NodeSelectorRequirement, NodeSelectorTerm},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};

use crate::inventory::Node;

/// Whether a node meets any one of the terms. An empty term selects nothing.
pub fn selects_node(selector: &NodeSelector, node: &Node) -> bool {
    selector.node_selector_terms.iter().any(|term| {
        let holds = |rule: &NodeSelectorRequirement, value| {
            meets(value, &rule.operator, rule.values.as_deref())
        };
        let mut labels = term.match_expressions.iter().flatten();
        // The only field that Kubernetes takes is `metadata.name`.
        let mut fields = term.match_fields.iter().flatten();
        rules(term).next().is_some()
            && labels.all(|rule| holds(rule, node.label(&rule.key)))
            && fields.all(|rule| holds(rule, Some(&node.name)))
    })
}

pub(super) fn selects_labels(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    let value = |key: &String| labels.get(key).map(String::as_str);
    selector.match_labels.iter().flatten().all(|(key, wanted)| value(key) == Some(wanted))
        && (selector.match_expressions.iter().flatten())
            .all(|rule| meets(value(&rule.key), &rule.operator, rule.values.as_deref()))
}

/// As in `zone In (a, b) and rack Exists or pool In (c)`.
pub(super) fn describe(selector: &NodeSelector) -> String {
    let rule = |rule: &NodeSelectorRequirement| {
        let values = rule.values.as_ref().map(|values| format!(" ({})", values.join(", ")));
        format!("{} {}{}", rule.key, rule.operator, values.unwrap_or_default())
    };
    let term = |term| rules(term).map(rule).collect::<Vec<_>>().join(" and ");
    selector.node_selector_terms.iter().map(term).collect::<Vec<_>>().join(" or ")
}

pub(super) fn meets(value: Option<&str>, operator: &str, values: Option<&[String]>) -> bool {
    let values = values.unwrap_or_default();
    let is_among = values.iter().any(|wanted| Some(wanted.as_str()) == value);
    let order = || Some(value?.parse::<i64>().ok()?.cmp(&values.first()?.parse().ok()?));
    match operator {
        "In" => is_among,
        "NotIn" => !is_among,
        "Exists" => value.is_some(),
        "DoesNotExist" => value.is_none(),
        "Gt" => order().is_some_and(|order| order.is_gt()),
        "Lt" => order().is_some_and(|order| order.is_lt()),
        // Only Karpenter's requirements have these two.
        "Gte" => order().is_some_and(|order| order.is_ge()),
        "Lte" => order().is_some_and(|order| order.is_le()),
        _ => false,
    }
}

fn rules(term: &NodeSelectorTerm) -> impl Iterator<Item = &NodeSelectorRequirement> {
    term.match_expressions.iter().chain(&term.match_fields).flatten()
}
