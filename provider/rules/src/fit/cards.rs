//! The cards that pods share under KAI, which no resource of a node shows.
//!
//! KAI labels a pod with a name for each card that it shares. In a node's use, each such card has keys of its own.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::PodSpec, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::pods::footprint;
use crate::{
    Amounts, Quantity,
    gpu::{GpuRequest, NVIDIA, PodGpu},
    inventory::Node,
};

const CARD_LABEL: &str = "runai-gpu-group";
const RESERVATION_APP: &str = "kai-resource-reservation";
const FRACTION_KEY: &str = "fraction of card ";
const MEMORY_KEY: &str = "memory of card ";

/// What is assumed of a card whose memory no label gives. Only fractions are measured against it.
const ANY_CARD: Quantity = Quantity::from_mib(100_000);

/// All that a pod takes of its node, with its shares of cards. The pod by which KAI keeps a shared card from others
/// takes no card here, so that the card is free again once the pods that share it are left out.
pub fn footprint_with_shares(metadata: &ObjectMeta, pod: &PodSpec) -> Amounts {
    let mut taken = footprint(pod);
    let labels = || metadata.labels.iter().flatten();
    let cards = labels().filter_map(|(key, value)| match key.strip_prefix(CARD_LABEL)? {
        "" => Some(value.as_str()),
        suffix => suffix.strip_prefix('/'),
    });
    if labels().any(|(key, value)| key == "app" && value == RESERVATION_APP) {
        taken.remove(NVIDIA);
    } else {
        for card in cards {
            let annotations = metadata.annotations.clone().unwrap_or_default();
            let (fraction, memory) = PodGpu { annotations, ..PodGpu::default() }.share();
            taken.extend(share_of(card, fraction, memory));
        }
    }
    taken
}

/// The entry for a share of one card.
pub(super) fn share_of(
    card: &str,
    fraction: Option<Quantity>,
    memory: Option<Quantity>,
) -> Option<(String, Quantity)> {
    let fraction = fraction.map(|it| (format!("{FRACTION_KEY}{card}"), it));
    fraction.or(memory.map(|it| (format!("{MEMORY_KEY}{card}"), it)))
}

/// The memory of each of a node's cards. KAI rounds it down to whole hundreds of MiB.
pub(super) fn card_memory(node: &Node) -> Option<Quantity> {
    let (memory, step) =
        (node.gpus().into_values().filter_map(|it| it.memory).max()?, Quantity::from_mib(100));
    Some(step * memory.holds(step)).filter(|it| !it.is_zero())
}

/// How much of each shared card's memory is taken, by the card's name.
pub(super) fn taken<'a>(used: &'a Amounts, node: &Node) -> BTreeMap<&'a str, Quantity> {
    let mut cards = BTreeMap::<_, Quantity>::new();
    for (key, amount) in used.iter().filter(|(_, amount)| !amount.is_zero()) {
        if let Some(card) = key.strip_prefix(FRACTION_KEY) {
            *cards.entry(card).or_default() += memory_for(*amount, node);
        } else if let Some(card) = key.strip_prefix(MEMORY_KEY) {
            *cards.entry(card).or_default() += *amount;
        }
    }
    cards
}

/// The memory of a whole card, and what a request takes of it.
pub(super) fn sizes(request: &GpuRequest, node: &Node) -> Option<(Quantity, Quantity)> {
    let share = request.fraction.map(|it| memory_for(it, node));
    let share = share.or(request.memory.filter(|_| card_memory(node).is_some()))?;
    Some((whole(node), share))
}

/// The cards that these shares come to together, as KAI charges them.
pub(super) fn charged(used: &Amounts, node: &Node) -> Quantity {
    taken(used, node).into_values().map(|memory| portion(memory, whole(node))).sum()
}

/// So much memory as a share of a card. KAI rounds that up to hundredths.
pub(super) fn portion(memory: Quantity, card: Quantity) -> Quantity {
    let hundredths = (memory.to_milli() * 100).div_ceil(card.to_milli().max(1));
    Quantity::from_milli(10) * hundredths.try_into().unwrap_or(u64::MAX)
}

/// So much memory as a share of one of a node's cards.
pub(crate) fn portion_of_card(memory: Quantity, node: &Node) -> Quantity {
    portion(memory, whole(node))
}

fn whole(node: &Node) -> Quantity {
    card_memory(node).unwrap_or(ANY_CARD)
}

fn memory_for(fraction: Quantity, node: &Node) -> Quantity {
    let thousandths = fraction.holds(Quantity::from_milli(1));
    Quantity::from_mib((whole(node) * thousandths).holds(Quantity::from_mib(1000)))
}
