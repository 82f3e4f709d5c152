use std::collections::BTreeMap;

use serde_json::Value;

use super::Node;
use crate::{
    Amounts, Quantity,
    gpu::{self, AMD, MIG_PREFIX, NVIDIA, VGPU_NUMBER, baidu, product},
    json,
};

/// The model of cards that nothing names, as under a device plugin with no feature discovery.
pub const UNKNOWN_MODEL: &str = "unknown";

const HAMI_REGISTER: &str = "hami.io/node-nvidia-register";
/// The annotations in which HAMi and Volcano vGPU list a node's cards.
pub(super) const REGISTERS: [&str; 2] = [HAMI_REGISTER, "volcano.sh/node-vgpu-register"];

/// The GPUs of one model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gpus {
    /// Physical cards, however they are divided.
    pub cards: u64,
    /// Whether there are more cards than that, in a number that nothing shows. It is so under the
    /// MIG strategy `single`.
    pub cards_hidden: bool,
    /// The cards that pods can get: healthy and on offer, on a node that is ready and not cordoned.
    pub usable_cards: u64,
    /// MIG slices.
    pub slices: u64,
    /// The shares on offer under time-slicing, MPS, HAMi or Volcano vGPU.
    pub replicas: u64,
    /// The memory of one card, where it is known.
    pub memory: Option<Quantity>,
}

impl Gpus {
    pub(super) fn add(&mut self, other: Self) {
        self.cards = self.cards.saturating_add(other.cards);
        self.cards_hidden |= other.cards_hidden;
        self.usable_cards = self.usable_cards.saturating_add(other.usable_cards);
        self.slices = self.slices.saturating_add(other.slices);
        self.replicas = self.replicas.saturating_add(other.replicas);
        self.memory = self.memory.max(other.memory);
    }
}

/// The GPUs of these nodes, by model as the product label spells it, without suffixes.
pub fn gpus_by_model<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> BTreeMap<String, Gpus> {
    tally(nodes.into_iter().flat_map(Node::gpus))
}

fn tally(found: impl Iterator<Item = (String, Gpus)>) -> BTreeMap<String, Gpus> {
    let mut models = BTreeMap::<_, Gpus>::new();
    for (model, gpus) in found {
        let model = if model.is_empty() { UNKNOWN_MODEL.to_owned() } else { model };
        models.entry(model).or_default().add(gpus);
    }
    models
}

impl Node {
    /// This node's GPUs by model; empty for a node with none.
    pub fn gpus(&self) -> BTreeMap<String, Gpus> {
        // Several sources can describe the same cards, so only the most telling one counts.
        let mut found = self.registered_gpus();
        if found.is_empty() && count(&self.capacity, gpu::is_device) == 0 {
            found = self.published_gpus();
        }
        if found.is_empty() {
            found.extend(self.advertised_gpus());
        }
        if !self.is_ready() || self.unschedulable {
            found.iter_mut().for_each(|(_, gpus)| gpus.usable_cards = 0);
        }
        tally(found.into_iter())
    }

    /// Whether HAMi's device plugin has registered cards here.
    pub fn has_hami(&self) -> bool {
        self.annotations.contains_key(HAMI_REGISTER)
    }

    /// From the annotation of HAMi or Volcano vGPU, which outlives them.
    fn registered_gpus(&self) -> Vec<(String, Gpus)> {
        let registers = REGISTERS.into_iter().zip([NVIDIA, VGPU_NUMBER]);
        let live = registers.filter(|(_, resource)| !self.offers(resource).is_zero());
        let cards = live.filter_map(|(key, _)| self.annotations.get(key)).next();
        cards.map(|text| registered_cards(text)).unwrap_or_default()
    }

    /// From dynamic resource allocation.
    fn published_gpus(&self) -> Vec<(String, Gpus)> {
        let only_slices = self.devices.iter().all(|device| device.is_slice);
        let found = self.devices.iter().map(|device| {
            let gpus = if device.is_slice {
                Gpus { slices: 1, cards_hidden: only_slices, ..Gpus::default() }
            } else {
                Gpus { cards: 1, usable_cards: 1, memory: device.memory, ..Gpus::default() }
            };
            (device.model.clone(), gpus)
        });
        found.collect()
    }

    /// From a device plugin's resources and the labels of feature discovery.
    fn advertised_gpus(&self) -> Option<(String, Gpus)> {
        let label = |name: &str| self.label(&format!("{NVIDIA}.{name}"))?.parse::<u64>().ok();
        let product = self.product().unwrap_or_default();
        let cgpu = self.capacity.iter().find(|(name, n)| baidu::is_card(name) && !n.is_zero());
        let cgpu = cgpu.map(|(name, _)| name.as_str());
        let whole = |name: &str| cgpu.map_or([NVIDIA, AMD].contains(&name), |cgpu| name == cgpu);
        let (present, healthy) = (count(&self.capacity, whole), count(&self.allocatable, whole));
        let renamed = count(&self.allocatable, |n| n.ends_with(".shared") && gpu::is_device(n));
        let mixed =
            count(&self.allocatable, |n| n.starts_with(MIG_PREFIX) && !n.ends_with(".shared"));
        let copies = label("replicas").unwrap_or(1).max(1);
        let shares = if renamed == 0 && copies > 1 { healthy } else { renamed };
        let shares = shares.saturating_add(count(&self.allocatable, |name| name == VGPU_NUMBER));

        let mut gpus = Gpus { replicas: shares, slices: mixed, ..Gpus::default() };
        if product.contains(product::MIG) {
            gpus.slices = label("count").unwrap_or(present / copies);
            gpus.cards_hidden = true;
        } else {
            gpus.memory = label("memory").map(Quantity::from_mib);
            gpus.memory = gpus.memory.or_else(|| baidu::memory_of(cgpu?));
            if shares > 0 || mixed > 0 {
                let counted = label("count").or((copies > 1).then_some(shares / copies));
                gpus.cards = counted.unwrap_or(present);
                gpus.cards_hidden = counted.is_none();
                gpus.usable_cards = gpus.cards;
            } else {
                gpus.cards = if present > 0 { present / copies } else { label("count")? };
                gpus.usable_cards = healthy / copies;
            }
        }
        let model = match cgpu.and_then(baidu::model_of) {
            Some(model) if product.is_empty() => product::label_value(model),
            _ => product::card(product).to_owned(),
        };
        Some((model, gpus))
    }
}

/// Reads a JSON list, or the older `UUID,SHARES,MIB,...,TYPE,...,HEALTHY` with colons between cards.
fn registered_cards(text: &str) -> Vec<(String, Gpus)> {
    let card = |model: &str, replicas: Option<u64>, mib: Option<u64>, healthy: bool| {
        // The plugins put "NVIDIA-" before the name that the driver gives.
        let model = model.strip_prefix("NVIDIA-").unwrap_or(model);
        let (usable_cards, memory) = (healthy.into(), mib.map(Quantity::from_mib));
        let gpus = Gpus { cards: 1, usable_cards, replicas: replicas?, memory, ..Gpus::default() };
        Some((product::label_value(model), gpus))
    };
    if let Ok(cards) = serde_json::from_str::<Vec<Value>>(text) {
        let read = |c: &Value| {
            let (shares, mib) = (json::get(c, "/count"), json::get(c, "/devmem"));
            card(&json::text(c, "/type"), shares, mib, c["health"] == true)
        };
        return cards.iter().filter_map(read).collect();
    }
    let read = |entry: &str| {
        let fields: Vec<_> = entry.split(',').collect();
        let number = |index: usize| fields.get(index)?.parse().ok();
        let model = fields.iter().find(|field| field.starts_with("NVIDIA")).unwrap_or(&"");
        card(model, number(1), number(2), fields.contains(&"true"))
    };
    text.split(':').filter_map(read).collect()
}

fn count(amounts: &Amounts, wanted: impl Fn(&str) -> bool) -> u64 {
    let matching = amounts.iter().filter(|(name, _)| wanted(name));
    matching.map(|(_, amount)| *amount).sum::<Quantity>().holds(Quantity::ONE)
}
