//! Baidu CCE's cGPU: its resource names and its stop hook.

use super::product;
use crate::Quantity;

/// A card that CCE offers under a resource name of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Card {
    /// The model. Where a chip comes in several sizes, the name includes the size.
    pub model: &'static str,
    /// The resource that counts these cards.
    pub resource: &'static str,
}

/// The known cards. Baidu documents those down to the A10; the rest are from its clients.
pub const CARDS: [Card; 14] = [
    Card { model: "Tesla V100-SXM2-16GB", resource: "baidu.com/v100_16g_cgpu" },
    Card { model: "Tesla V100-SXM2-32GB", resource: "baidu.com/v100_32g_cgpu" },
    Card { model: "Tesla T4", resource: "baidu.com/t4_16g_cgpu" },
    Card { model: "NVIDIA A100-SXM4-40GB", resource: "baidu.com/a100_40g_cgpu" },
    Card { model: "NVIDIA A100-SXM4-80GB", resource: "baidu.com/a100_80g_cgpu" },
    Card { model: "NVIDIA A800-SXM4-80GB", resource: "baidu.com/a800_80g_cgpu" },
    Card { model: "NVIDIA A30", resource: "baidu.com/a30_24g_cgpu" },
    Card { model: "NVIDIA A10", resource: "baidu.com/a10_24g_cgpu" },
    Card { model: "NVIDIA H800", resource: "baidu.com/h800_80g_cgpu" },
    Card { model: "NVIDIA H20", resource: "baidu.com/h20_96g_cgpu" },
    Card { model: "NVIDIA H20 141GB", resource: "baidu.com/h20_141g_cgpu" },
    Card { model: "NVIDIA H20Z", resource: "baidu.com/h20z_141g_cgpu" },
    Card { model: "NVIDIA L20", resource: "baidu.com/l20_cgpu" },
    Card { model: "NVIDIA L40", resource: "baidu.com/l40_cgpu" },
];

/// Whether a resource counts cGPU cards, known to [`CARDS`] or not.
pub fn is_card(resource: &str) -> bool {
    stem(resource).is_some()
}

/// The resource for a model. The chip decides, and the size where the chip has several.
pub fn resource_for(model: &str) -> Option<&'static str> {
    let label = product::label_value(model).to_lowercase();
    let size = product::stated_memory(model);
    let mut found = CARDS.iter().filter(|card| {
        let chip = stem(card.resource).and_then(|stem| stem.split('_').next());
        label.split('-').any(|word| Some(word) == chip)
            && (size.is_none() || memory_of(card.resource).is_none_or(|has| Some(has) == size))
    });
    let exact = CARDS.iter().find(|card| product::same_card(card.model, model));
    exact.or_else(|| found.next().filter(|_| found.next().is_none())).map(|card| card.resource)
}

/// The model that a resource stands for.
pub fn model_of(resource: &str) -> Option<&'static str> {
    CARDS.iter().find(|card| card.resource == resource).map(|card| card.model)
}

/// The card's memory, where the resource's name states it.
pub fn memory_of(resource: &str) -> Option<Quantity> {
    stem(resource)?.rsplit_once('_')?.1.strip_suffix('g')?.parse().ok().map(Quantity::from_gib)
}

fn stem(resource: &str) -> Option<&str> {
    resource.strip_prefix("baidu.com/")?.strip_suffix("_cgpu").filter(|stem| !stem.is_empty())
}

const BEFORE_NAME: &str = "kill -10 $(ps -ef | grep -F -e '";
const AFTER_NAME: &str = "' | grep -v grep | awk '{print $2}') && sleep 1";
const ESCAPED_QUOTE: &str = r"'\''";

/// The `preStop` command that sends SIGUSR1 to a process, whose name is plain text to sh and grep.
pub(super) fn stop_hook(process_name: &str) -> Vec<String> {
    let name = process_name.replace('\'', ESCAPED_QUOTE);
    vec!["/bin/sh".into(), "-c".into(), format!("{BEFORE_NAME}{name}{AFTER_NAME}")]
}

/// The process that a hook signals, whether we wrote it or someone followed Baidu's guide.
pub(super) fn stopped_process(command: &[String]) -> Option<String> {
    let script = command.last()?;
    if let Some(name) = script.strip_prefix(BEFORE_NAME).and_then(|s| s.strip_suffix(AFTER_NAME)) {
        return Some(name.replace(ESCAPED_QUOTE, "'"));
    }
    let mut patterns = script.split('|').filter_map(|stage| stage.trim().strip_prefix("grep "));
    let name = patterns.find(|pattern| !pattern.starts_with('-'))?.trim_matches(['\'', '"', ' ']);
    script.contains("kill -10").then(|| name.to_owned())
}
