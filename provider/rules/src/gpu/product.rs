//! Card names, as `nvidia-smi` prints them and as GPU Feature Discovery labels nodes with them.

use crate::{Quantity, names::is_word_character};

/// The node label that holds the product.
pub const LABEL: &str = "nvidia.com/gpu.product";
pub(crate) const SHARED: &str = "-SHARED";
pub(crate) const MIG: &str = "-MIG-";

/// A name as the label spells it: `NVIDIA H100 80GB HBM3` becomes `NVIDIA-H100-80GB-HBM3`.
pub fn label_value(name: &str) -> String {
    let kept: String = name.chars().filter(|c| is_word_character(*c) || *c == ' ').collect();
    kept.split_whitespace().collect::<Vec<_>>().join("-")
}

/// The card in a label's value, without the suffixes that say how it is divided.
pub fn card(product: &str) -> &str {
    let product = product.strip_suffix(SHARED).unwrap_or(product);
    product.split_once(MIG).map_or(product, |(card, _)| card)
}

/// Whether two names, each in either spelling and with any suffix, are of the same card.
pub fn same_card(one: &str, other: &str) -> bool {
    card(&label_value(one)) == card(&label_value(other))
}

/// The label values that a `model` selects: the card, whether or not it is time-sliced.
///
/// Where MIG slices pose as `nvidia.com/gpu`, a request for a card must not get a slice, so the
/// model has to name the profile, as in `NVIDIA A100-SXM4-40GB-MIG-1g.5gb`. A model that ends in
/// `-SHARED` selects time-sliced cards only.
pub fn selected_by(model: &str) -> Vec<String> {
    let product = label_value(model);
    let shared = format!("{product}{SHARED}");
    let possible = !product.ends_with(SHARED) && crate::names::label_value(&shared).is_ok();
    [product].into_iter().chain(possible.then_some(shared)).collect()
}

/// The memory that a name such as `Tesla V100-SXM2-32GB` states.
pub(crate) fn stated_memory(model: &str) -> Option<Quantity> {
    let product = label_value(model);
    product
        .split('-')
        .find_map(|word| word.strip_suffix("GB")?.parse().ok())
        .map(Quantity::from_gib)
}
