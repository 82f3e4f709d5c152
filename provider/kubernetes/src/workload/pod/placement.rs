//! Which nodes the pod may land on, and before which other pods.

use std::collections::BTreeMap;

use gpufleet_plugin::{Attributes, Parsed, Problem, Result};
use gpufleet_rules::gpu::{ModelLabel, PodGpu, product};
use gpufleet_rules::{Toleration, names};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Defaults, Group, LivePod, Pod, PodContext, PodFacts, Template};
use crate::client::Json;
use crate::view::node_group::{self, GROUP_KEY};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

#[derive(Clone, Attributes)]
pub struct Placement {
    /// Labels that its nodes must have, besides those of its node group.
    #[attribute(checked, check_keys = names::label_key, check_keys = not_a_node_groups, check = names::label_value)]
    pub node_selector: BTreeMap<String, String>,
    /// The taints that it tolerates, besides its node group's and its GPU's own. Each is `KEY[=VALUE][:EFFECT]`, as
    /// `kubectl taint` spells it. With no value or no effect, it tolerates any.
    #[attribute(checked, check = node_group::not_a_groups_taint)]
    pub tolerations: Vec<Parsed<Toleration>>,
    /// A node label, such as `topology.kubernetes.io/zone`, over whose values the replicas spread where there is room.
    #[attribute(check = names::label_key)]
    pub spread_by: Option<String>,
    /// The PriorityClass of its pods.
    #[attribute(checked, check = names::dns_subdomain)]
    pub priority_class: Option<String>,
}

/// A group's label comes with its permissions, which only `node_group` asks for.
fn not_a_node_groups(key: &str) -> Result<(), String> {
    if key == GROUP_KEY {
        return Err(format!("{GROUP_KEY:?} is a node group's. Set `node_group` to run on it."));
    }
    Ok(())
}

/// The placement that 0.1.0 imported with no attribute to hold it. Kubernetes takes each of these whole, so ours is
/// merged into it.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Foreign {
    node_selector: BTreeMap<String, String>,
    tolerations: Vec<Value>,
    /// The terms of its required node affinity, less the card model.
    node_terms: Vec<Value>,
}

impl Foreign {
    /// Whether it chose its card by `nodeSelector`, where a change of `gpu.model` must then go too.
    pub fn selects_model(&self) -> bool {
        self.node_selector.contains_key(product::LABEL)
    }

    /// Lets go of what the configuration now declares, so that removing it there removes it from the pod.
    pub fn hand_over_to(&mut self, placement: &Placement) {
        self.node_selector.retain(|key, _| !placement.node_selector.contains_key(key));
        self.tolerations.retain(|entry| {
            Toleration::from_json(entry)
                .is_none_or(|it| !placement.tolerations.contains(&Parsed(it)))
        });
    }
}

impl Placement {
    fn selector(
        &self,
        pod: &Pod,
        gpu: &PodGpu,
        cx: &PodContext,
    ) -> Result<BTreeMap<String, String>> {
        let mut selector = cx.facts.foreign.node_selector.clone();
        if cx.facts.foreign.selects_model() && pod.devices.gpu.is_some() {
            selector.remove(product::LABEL);
            selector.extend(gpu.products.first().map(|it| (product::LABEL.to_owned(), it.clone())));
        }
        selector.extend(self.node_selector.clone());
        for (key, value) in cx.inherited.iter().flat_map(|inherited| &inherited.node_selector) {
            if let Some(own) = self.node_selector.get(key).filter(|own| *own != value) {
                let detail = format!(
                    "Its node group selects {key}={value}, so no node can have {key}={own} too. Remove it \
                     here, or choose another node group."
                );
                return Err(Problem::invalid(detail).at(Self::NODE_SELECTOR.key(key)));
            }
            selector.insert(key.clone(), value.clone());
        }
        Ok(selector)
    }

    fn all_tolerations(&self, pod: &Pod, gpu: &PodGpu, cx: &PodContext) -> Vec<Value> {
        let is_chosen = cx.facts.defaults == Defaults::Imported
            || pod.patch_document()["spec"].get("tolerations").is_some();
        let mut all = cx.facts.foreign.tolerations.clone();
        all.extend(gpu.tolerations().into_iter().filter(|_| !is_chosen));
        for entry in inherited_tolerations(cx).chain(self.tolerations.iter().map(|it| it.to_json()))
        {
            if !all.contains(&entry) {
                all.push(entry);
            }
        }
        all
    }
}

fn inherited_tolerations(cx: &PodContext) -> impl Iterator<Item = Value> + use<> {
    let is_exclusive = cx.inherited.is_some_and(|inherited| inherited.exclusive);
    let own_taint = cx.node_group.filter(|_| is_exclusive).map(node_group::toleration);
    let others = cx.inherited.iter().flat_map(|inherited| &inherited.tolerations);
    let others: Vec<_> =
        others.filter_map(|it| Some(it.parse::<Toleration>().ok()?.to_json())).collect();
    own_taint.into_iter().chain(others)
}

pub fn affinity(gpu: &PodGpu, facts: &PodFacts) -> Value {
    let by_product = gpu.node_requirement().filter(|_| !facts.foreign.selects_model());
    let product = gpu.products.first().filter(|_| by_product.is_some());
    let by_others = facts.model_labels.iter().filter_map(|label| label.term(product?));
    let ways: Vec<Vec<Value>> =
        [by_product.into_iter().collect()].into_iter().chain(by_others).collect();
    let mut terms = facts.foreign.node_terms.clone();
    if terms.is_empty() && product.is_some() {
        terms.push(json!({}));
    }
    // Terms are alternatives, so each way to select the model goes into each.
    let with_model = |term: &Value, way: &[Value]| {
        let rules: Vec<_> = term["matchExpressions"].items().iter().chain(way).collect();
        json!({ "matchExpressions": rules, "matchFields": term["matchFields"] })
    };
    let terms: Value =
        terms.iter().flat_map(|term| ways.iter().map(move |way| with_model(term, way))).collect();
    json!({ "nodeAffinity": { REQUIRED: { "nodeSelectorTerms": terms } } })
}

impl PodFacts {
    /// Notes the ways by which an imported template selects its card.
    pub fn read_model_labels(&mut self, template: &Value) {
        let terms = &template["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"];
        let products = PodGpu::from_json(template, &Value::Null).products;
        self.model_labels =
            products.first().map(|it| ModelLabel::among(it, terms.items())).unwrap_or_default();
    }
}

fn spread(label: &str, cx: &PodContext) -> Value {
    json!({
        "topologyKey": label,
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": { "matchLabels": cx.selector },
    })
}

/// The label of the first constraint that `spread_by` would write.
fn spread_in(spec: &Value, cx: &PodContext) -> Option<String> {
    let mut constraints = spec["topologySpreadConstraints"].items().iter();
    constraints.find(|it| **it == spread(it["topologyKey"].text(), cx))?["topologyKey"].string()
}

/// Those of a pod's tolerations that the attribute can spell.
fn spellable(spec: &Value) -> Vec<Parsed<Toleration>> {
    spec["tolerations"].items().iter().filter_map(Toleration::from_json).map(Parsed).collect()
}

impl Group for Placement {
    fn render(&self, pod: &Pod, cx: &PodContext, template: &mut Template) -> Result<()> {
        let Self { node_selector: _, tolerations: _, spread_by, priority_class } = self;
        let gpu = pod.devices.translate(cx.platform)?;
        template.add_to_spec(json!({
            // Named even when it is the default, so that a change of it is drift.
            "schedulerName": cx.platform.scheduler.profile().pod_scheduler_name.unwrap_or("default-scheduler"),
            "nodeSelector": self.selector(pod, &gpu, cx)?,
            "affinity": affinity(&gpu, cx.facts),
            "tolerations": self.all_tolerations(pod, &gpu, cx),
            "topologySpreadConstraints": spread_by.as_ref().map(|label| [spread(label, cx)]),
            "priorityClassName": priority_class,
        }));
        Ok(())
    }

    fn observe(&mut self, _: &Pod, cx: &PodContext, live: &LivePod) {
        let Self { node_selector, tolerations, spread_by, priority_class } = self;
        *node_selector = crate::apply::declared(node_selector, &live.spec["nodeSelector"]);
        let tolerated = spellable(live.spec);
        tolerations.retain(|toleration| tolerated.contains(toleration));
        *spread_by = spread_by.as_ref().and_then(|_| spread_in(live.spec, cx));
        *priority_class = priority_class.as_ref().and(live.spec["priorityClassName"].string());
    }

    fn import(&mut self, pod: &Pod, cx: &PodContext, found: &LivePod) -> Result<()> {
        let Self { node_selector, tolerations, spread_by, priority_class } = self;
        let is_inherited =
            |key: &String| cx.inherited.is_some_and(|it| it.node_selector.contains_key(key));
        *node_selector = found.spec["nodeSelector"].string_map();
        node_selector.retain(|key, _| !is_inherited(key) && not_a_node_groups(key).is_ok());

        let mut implied: Vec<_> = inherited_tolerations(cx).collect();
        if cx.facts.defaults != Defaults::Imported {
            implied.extend(pod.devices.translate(cx.platform).unwrap_or_default().tolerations());
        }
        *tolerations = spellable(found.spec);
        tolerations.retain(|it| !implied.contains(&it.to_json()) && it.key != GROUP_KEY);

        *spread_by = spread_in(found.spec, cx);
        *priority_class = found.spec["priorityClassName"].string();
        Ok(())
    }
}
