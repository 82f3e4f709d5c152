//! The `gpu` attribute. The rules translate it for each sharing system.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use gpufleet_plugin::{AttributeValue, Attributes, Data, Decimal, Parsed, Problem, Result, Shape};
use gpufleet_rules::Quantity;
use gpufleet_rules::gpu::{GpuRequest, Platform, PodGpu, Sharing, product};
use serde_json::json;

use super::{Defaults, Group, LivePod, Pod, PodContext, Template, placement};
use crate::apply::prune;
use crate::problems::refusal;

#[derive(Clone, Attributes)]
pub struct Devices {
    /// The GPUs of each replica: whole cards, or a share of one.
    #[attribute(checked)]
    pub gpu: Option<Gpu>,
}

#[derive(Clone, Attributes)]
pub struct Gpu {
    /// How many cards, MIG slices or time-sliced replicas.
    #[attribute(default = 1)]
    pub count: u32,
    /// The card, as `nvidia-smi` prints it, such as `NVIDIA H100 80GB HBM3`. On Baidu CCE it finds the resource.
    model: Option<Parsed<Model>>,
    /// The resource to ask for, where it is not `nvidia.com/gpu`: `amd.com/gpu`, a MIG profile such as
    /// `nvidia.com/mig-1g.10gb`, or a Baidu card such as `baidu.com/v100_32g_cgpu`.
    resource: Option<String>,
    /// A share of each card's memory, above 0 and at most 1. It is rounded up to thousandths.
    fraction: Option<Fraction>,
    /// An amount of each card's memory, such as `"10Gi"`.
    memory: Option<Parsed<Quantity>>,
    /// A share of each card's compute, under Baidu cGPU, HAMi or Volcano vGPU.
    compute_percent: Option<u32>,
    /// The sharing system, where neither the scheduler nor the resource implies it: `hami` or `volcano-vgpu`.
    sharing: Option<Parsed<Sharing>>,
    /// The name of the process that uses the GPU. Baidu needs it to stop a container that shares compute.
    process_name: Option<String>,
}

/// A card's name, which is the same with spaces as with the dashes of a node's label.
#[derive(Clone)]
struct Model(String);

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        product::label_value(&self.0) == product::label_value(&other.0)
    }
}

impl FromStr for Model {
    type Err = Infallible;

    fn from_str(name: &str) -> Result<Self, Infallible> {
        Ok(Self(name.to_owned()))
    }
}

impl fmt::Display for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A number that is compared as the scheduler gets it, so that `1 / 3` is the same as the 0.334 read back.
#[derive(Clone, Copy, PartialEq)]
struct Fraction(Quantity);

impl AttributeValue for Fraction {
    fn shape() -> Shape {
        Shape::number::<Self>()
    }

    fn decode(data: &Data) -> Result<Self> {
        let number = Decimal::decode(data)?;
        let invalid =
            |_| Problem::invalid(format!("Give a share above 0 and at most 1, not {number}."));
        number.to_string().parse().map(Self).map_err(invalid)
    }

    fn encode(&self) -> Data {
        self.0.to_number(Quantity::ONE).to_string().parse::<Decimal>().ok().encode()
    }
}

impl Gpu {
    pub fn request(&self) -> GpuRequest {
        GpuRequest {
            count: Some(self.count),
            model: self.model.as_ref().map(ToString::to_string),
            resource: self.resource.clone(),
            fraction: self.fraction.map(|fraction| fraction.0),
            memory: self.memory.map(|memory| *memory),
            compute_percent: self.compute_percent,
            sharing: self.sharing.map(|sharing| *sharing),
            process_name: self.process_name.clone(),
        }
    }

    /// Its `model`, as a node's label spells it.
    pub fn product(&self) -> Option<String> {
        self.model.as_ref().map(|model| product::label_value(&model.0.0))
    }

    pub fn names_only_a_model(&self) -> bool {
        self.model.is_some() && self.resource.is_none() && self.sharing.is_none()
    }

    pub fn translate(&self, platform: Platform) -> Result<PodGpu> {
        self.request().translate(platform).map_err(refusal)
    }
}

impl From<GpuRequest> for Gpu {
    fn from(request: GpuRequest) -> Self {
        Self {
            count: request.devices(),
            model: request.model.map(|name| Parsed(Model(name))),
            resource: request.resource,
            fraction: request.fraction.map(Fraction),
            memory: request.memory.map(Parsed),
            compute_percent: request.compute_percent,
            sharing: request.sharing.map(Parsed),
            process_name: request.process_name,
        }
    }
}

impl Devices {
    pub fn translate(&self, platform: Platform) -> Result<PodGpu> {
        self.gpu.as_ref().map_or_else(|| Ok(PodGpu::default()), |gpu| gpu.translate(platform))
    }

    fn read(&mut self, cx: &PodContext, live: &LivePod, with_model: bool) {
        let declared = self.gpu.as_ref().map(Gpu::request);
        let mut gpu = PodGpu::from_json(live.template, live.container);
        // A model in `nodeSelector` belongs to `node_selector` or to the node group.
        if !cx.facts.foreign.selects_model() {
            let required =
                json!({ "spec": { "affinity": with_model.then_some(&live.spec["affinity"]) } });
            gpu.products = PodGpu::from_json(&required, live.container).products;
        }
        self.gpu = GpuRequest::read(&gpu, declared.as_ref(), cx.platform).map(Gpu::from);
    }
}

impl Group for Devices {
    /// The card's model and its taints are rendered with the rest of the placement.
    fn render(&self, _: &Pod, cx: &PodContext, template: &mut Template) -> Result<()> {
        let PodGpu { resources, annotations, pre_stop, products: _, tolerated: _ } =
            self.translate(cx.platform)?;
        template.add_to_metadata(json!({ "annotations": annotations }));
        template.add_to_container(json!({
            // Kubernetes wants a device's request and limit equal.
            "resources": { "requests": resources, "limits": resources },
            "lifecycle": { "preStop": { "exec": { "command": pre_stop } } },
        }));
        Ok(())
    }

    fn observe(&mut self, _: &Pod, cx: &PodContext, live: &LivePod) {
        let has_model = self.gpu.as_ref().is_some_and(|gpu| gpu.model.is_some());
        self.read(cx, live, has_model || cx.facts.defaults != Defaults::Imported);
    }

    /// A hand-made affinity is a `model` only where that renders the very same one. Any other goes in the patch.
    fn import(&mut self, _: &Pod, cx: &PodContext, found: &LivePod) -> Result<()> {
        self.read(cx, found, true);
        let gpu = self.translate(cx.platform).unwrap_or_default();
        let mut affinity = placement::affinity(&gpu, cx.facts);
        prune(&mut affinity);
        if affinity != found.spec["affinity"] {
            self.gpu = None;
            self.read(cx, found, false);
        }
        Ok(())
    }
}
