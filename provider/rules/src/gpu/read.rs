use serde_json::Value;

use super::{
    GpuRequest, NVIDIA, Platform, PodGpu, Sharing, System, VGPU_NUMBER, baidu, is_device,
    pod::{DEVICES, FRACTION, MEMORY, memory_unit},
    product,
};
use crate::{Amounts, Quantity, json};

const NODE_TERMS: &str =
    "/spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms";

impl PodGpu {
    /// The annotations that belong to `gpu`, and so not to a function's `pod_annotations`.
    pub const ANNOTATIONS: [&str; 3] = [FRACTION, MEMORY, DEVICES];

    /// What a pod or pod template, and one of its containers, hold that may bear on GPUs.
    pub fn from_json(pod: &Value, container: &Value) -> Self {
        let mut resources: Amounts = json::map(container, "/resources/limits");
        resources.retain(|name, amount| name.contains('/') && !amount.is_zero());
        let mut annotations = json::map(pod, "/metadata/annotations");
        annotations.retain(|key, _| Self::ANNOTATIONS.contains(&key.as_str()));
        let selected = json::map(pod, "/spec/nodeSelector").remove(product::LABEL);
        let products = json::items(pod, NODE_TERMS)
            .flat_map(|term| json::items(term, "/matchExpressions"))
            .find(|rule| rule["key"] == product::LABEL && rule["operator"] == "In")
            .and_then(|rule| json::get(rule, "/values"))
            .unwrap_or_else(|| selected.into_iter().collect());
        let tolerated = json::items(pod, "/spec/tolerations")
            .filter_map(|toleration| json::get(toleration, "/key"))
            .collect();
        let pre_stop = json::get(container, "/lifecycle/preStop/exec/command");
        Self { resources, annotations, products, tolerated, pre_stop }
    }
}

impl GpuRequest {
    /// The request that a live pod makes, or `None` if it asks for no GPU.
    ///
    /// Whatever still means what `prior` said keeps its spelling; an import has no `prior`.
    /// Resources that are not GPUs, such as RDMA devices, are ignored.
    pub fn read(pod: &PodGpu, prior: Option<&Self>, platform: impl Into<Platform>) -> Option<Self> {
        let platform = platform.into();
        let resource = prior.and_then(|prior| prior.resource.as_deref());
        let live = Self::plainly(pod, resource, platform)?;
        let Some(prior) = prior else { return Some(live) };
        let written = prior.translate(platform).ok();
        let Some(was) = written.and_then(|pod| Self::plainly(&pod, resource, platform)) else {
            return Some(live);
        };
        let same_system = (&live.resource, live.sharing) == (&was.resource, was.sharing);
        if !same_system {
            let model = keep(&prior.model, &was.model, live.model.clone());
            return Some(Self { model: model.filter(|_| live.model.is_some()), ..live });
        }
        Some(Self {
            count: keep(&prior.count, &was.count, live.count),
            model: keep(&prior.model, &was.model, live.model),
            // A whole card may have been written as `fraction = 1`.
            fraction: match live.memory {
                None => keep(&prior.fraction, &was.fraction, live.fraction),
                Some(_) => live.fraction,
            },
            resource: prior.resource.clone(),
            sharing: prior.sharing,
            ..live
        })
    }

    /// The plainest spelling of what a pod asks for.
    fn plainly(pod: &PodGpu, declared: Option<&str>, platform: Platform) -> Option<Self> {
        let model = pod.products.first().cloned();
        let fraction = pod.annotation(FRACTION);
        let memory = pod.annotation(MEMORY).map(Quantity::from_mib);
        if fraction.is_some() || memory.is_some() {
            let count = pod.annotation(DEVICES).filter(|count| *count != 1);
            return Some(Self { count, model, fraction, memory, ..Self::default() });
        }

        let system = system_of(&pod.resources, declared)?;
        let whole = |name: &str| pod.resources.get(name).and_then(|amount| amount.to_whole());
        let small = |name: &str| whole(name).map(|n| u32::try_from(n).unwrap_or(u32::MAX));
        let mut request = Self { count: small(system.resource()), model, ..Self::default() };
        if let Some(names) = system.share_resources() {
            request.memory = whole(&names.memory).map(|units| memory_unit(&system) * units);
            request.fraction = whole(&names.memory_percent).map(|n| Quantity::from_milli(10) * n);
            request.compute_percent = small(&names.compute);
        }
        match system {
            System::Hami => request.sharing = Some(Sharing::Hami),
            System::VolcanoVgpu => request.sharing = Some(Sharing::VolcanoVgpu),
            System::Baidu(card) => {
                request.resource = Some(card);
                request.process_name = (pod.pre_stop.as_deref().and_then(baidu::stopped_process))
                    .filter(|_| request.compute_percent.is_some());
            }
            // On CCE a model alone would mean cGPU.
            System::Plain(resource)
                if resource != NVIDIA || platform.cce && !pod.products.is_empty() =>
            {
                request.resource = Some(resource)
            }
            System::Plain(_) | System::Fractions => {}
        }
        Some(request)
    }
}

fn system_of(resources: &Amounts, declared: Option<&str>) -> Option<System> {
    let hami = System::Hami.share_resources()?;
    let shares = [hami.memory, hami.memory_percent, hami.compute];
    let declared = declared.filter(|name| resources.contains_key(*name));
    let device = declared.or_else(|| resources.keys().map(String::as_str).find(|n| is_device(n)));
    match device {
        None | Some(NVIDIA) if shares.iter().any(|name| resources.contains_key(name)) => {
            Some(System::Hami)
        }
        Some(VGPU_NUMBER) => Some(System::VolcanoVgpu),
        Some(card) if baidu::is_card(card) => Some(System::Baidu(card.to_owned())),
        other => other.map(|name| System::Plain(name.to_owned())),
    }
}

fn keep<T: Clone + PartialEq>(spelling: &T, meant: &T, live: T) -> T {
    if live == *meant { spelling.clone() } else { live }
}
