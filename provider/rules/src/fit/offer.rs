//! Whether any node offers what a function or a quota names.

use std::collections::BTreeSet;

use super::{listed, pods::is_host_port};
use crate::{
    Attribute, Problem, Quantity,
    gpu::{self, GpuRequest, NVIDIA, PodGpu, System, product},
    inventory::Node,
    names::{did_you_mean, nearest},
};

/// What a node can give of a resource. Cards published through dynamic resource allocation can
/// answer to NVIDIA's resource name.
pub(super) fn supply(node: &Node, resource: &str) -> Quantity {
    if is_host_port(resource) {
        return Quantity::ONE;
    }
    let answers = resource == NVIDIA && !node.devices_need_claims;
    node.offers(resource).max(if answers { published_cards(node) } else { Quantity::ZERO })
}

pub(super) fn published_cards(node: &Node) -> Quantity {
    Quantity::whole(node.devices.iter().filter(|device| !device.is_slice).count() as u64)
}

pub(super) fn missing_resource(nodes: &[Node], resource: &str, at: Attribute) -> Option<Problem> {
    if nodes.iter().any(|node| !supply(node, resource).is_zero()) {
        return None;
    }
    let offered = nodes.iter().flat_map(|node| &node.allocatable);
    let offered = offered.filter(|(name, amount)| name.contains('/') && !amount.is_zero());
    let offered: BTreeSet<_> = offered.map(|(name, _)| name.as_str()).collect();
    let detail = if resource == NVIDIA && nodes.iter().any(|it| !published_cards(it).is_zero()) {
        "The nodes publish their cards only through dynamic resource allocation, and no DeviceClass has this as its \
         extendedResourceName. That takes Kubernetes 1.36, or the feature gate DRAExtendedResource. Until then, claim \
         a card in pod_patch, or install NVIDIA's device plugin."
            .into()
    } else if offered.is_empty() {
        "The nodes offer no devices at all. Add nodes that have it, or install its device plugin."
            .into()
    } else {
        format!(
            "The nodes offer {}. Use one of those, or install the device plugin for this one.{}",
            listed(&offered),
            did_you_mean(nearest(resource, offered.iter().copied()))
        )
    };
    Some(at.problem(format!("No node offers {resource}"), detail))
}

/// The sharing component, resource or card model that no node has.
pub(super) fn missing_gpu(
    nodes: &[Node],
    request: &GpuRequest,
    system: &System,
    pod: &PodGpu,
    origin: Attribute,
) -> Option<Problem> {
    let is_named = request.resource.is_some() && origin == Attribute::new("gpu");
    let at = if is_named { gpu::at("resource") } else { origin };
    missing_component(nodes, system)
        .or_else(|| missing_resource(nodes, system.resource(), at))
        .or_else(|| missing_model(nodes, pod.products.first()?, pod))
}

fn missing_component(nodes: &[Node], system: &System) -> Option<Problem> {
    let offers = |wanted: &dyn Fn(&str) -> bool| {
        nodes
            .iter()
            .flat_map(|node| &node.allocatable)
            .any(|(name, n)| wanted(name) && !n.is_zero())
    };
    let (at, name, remedy) = match system {
        System::Hami if !nodes.iter().any(Node::has_hami) => {
            (gpu::at("sharing"), "HAMi", "Install HAMi, with its device plugin on the GPU nodes.")
        }
        System::VolcanoVgpu if !offers(&|name| name == system.resource()) => (
            gpu::at("sharing"),
            "Volcano vGPU",
            "Install volcano-vgpu-device-plugin on the GPU nodes.",
        ),
        System::Baidu(_) if !offers(&gpu::baidu::is_card) => (
            Attribute::new("gpu"),
            "Baidu cGPU",
            "Install the components CCE GPU Manager and CCE AI Job Scheduler, and switch on GPU \
             memory sharing for the nodes.",
        ),
        _ => return None,
    };
    Some(at.problem(
        format!("{name} is not installed"),
        format!("No node offers cards through it. {remedy}"),
    ))
}

pub(super) fn has_model(node: &Node, pod: &PodGpu) -> bool {
    pod.products.is_empty()
        || node.product().is_some_and(|has| pod.products.iter().any(|it| it == has))
}

fn missing_model(nodes: &[Node], model: &str, pod: &PodGpu) -> Option<Problem> {
    if nodes.iter().any(|node| has_model(node, pod)) {
        return None;
    }
    let models: BTreeSet<_> = nodes.iter().filter_map(Node::product).collect();
    let detail = if models.is_empty() {
        format!(
            "No node has the label {}. Install GPU Feature Discovery, which the GPU operator \
             includes, or remove model.",
            product::LABEL
        )
    } else {
        let hint = did_you_mean(nearest(model, models.iter().copied()));
        format!("The nodes have {}. Use one of those, or add such a node.{hint}", listed(&models))
    };
    Some(gpu::at("model").problem(format!("No node has the card {model}"), detail))
}
