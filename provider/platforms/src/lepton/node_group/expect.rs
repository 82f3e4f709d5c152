//! What a configuration expects of a node group.

use std::time::Duration;

use gpufleet_plugin::{Attributes, Decimal};
use gpufleet_rules::gpu::product::same_card;

use super::NodeGroup;
use super::members::Node;

const MOST_LISTED: usize = 20;

#[derive(Clone, Attributes)]
pub struct Expect {
    /// The least number of healthy nodes, counting only those with the right card and number of GPUs.
    #[attribute(default = 1, range = 0..=1_000_000)]
    healthy_nodes: u32,
    /// The card, as `nvidia-smi` prints it or with dashes for the spaces.
    #[attribute(non_empty)]
    accelerator_type: Option<String>,
    /// The exact number of GPUs in each node.
    #[attribute(range = 0..=1024)]
    gpu_count: Option<u32>,
    /// Whether the group has InfiniBand enabled. Lepton's API does not show the ports or their rate.
    infiniband: Option<bool>,
    /// How long to wait for enough nodes, such as `"45m"`. Without it there is no waiting.
    timeout: Option<Duration>,
}

impl Expect {
    pub fn wait_limit(&self) -> Option<Duration> {
        self.timeout.filter(|timeout| !timeout.is_zero())
    }

    /// What no machine can put right by joining.
    pub fn check_settings(&self, group: &NodeGroup) -> Result<(), String> {
        if self.infiniband.is_some_and(|wanted| wanted != group.infiniband) {
            let state = if group.infiniband { "enabled" } else { "not enabled" };
            return Err(format!("InfiniBand is {state}. Change that in Lepton's console."));
        }
        Ok(())
    }

    pub fn check_nodes(&self, group: &NodeGroup) -> Result<(), String> {
        let mut faults: Vec<_> = group
            .nodes
            .iter()
            .filter_map(|node| Some(format!("\n- node {} {}", node.id, self.fault(node)?)))
            .collect();
        let (good, wanted) = (group.nodes.len() - faults.len(), self.healthy_nodes);
        if good >= wanted as usize {
            return Ok(());
        }
        faults.extend(group.machines.iter().filter(|machine| machine.node_id.is_none()).map(
            |machine| {
                let name = machine.hostname.as_ref().unwrap_or(&machine.id);
                format!("\n- machine {name} has not joined, and is {}", machine.state)
            },
        ));
        if faults.len() > MOST_LISTED {
            let more = faults.split_off(MOST_LISTED).len();
            faults.push(format!("\n- and {more} more"));
        }
        Err(format!(
            "{good} of the {wanted} expected nodes are there and healthy.{}",
            faults.concat()
        ))
    }

    fn fault(&self, node: &Node) -> Option<String> {
        let card = node.accelerator_type.as_deref().unwrap_or("no GPU");
        if let Some(wanted) =
            self.accelerator_type.as_ref().filter(|wanted| !same_card(wanted, card))
        {
            Some(format!("has {card}, not {wanted}"))
        } else if let Some(wanted) =
            self.gpu_count.filter(|wanted| Decimal::from(*wanted) != node.gpus.total)
        {
            Some(format!("has {} GPUs, not {wanted}", node.gpus.total))
        } else if !node.schedulable {
            Some("is unschedulable".to_owned())
        } else if node.states.is_empty() {
            Some("has not reported its state".to_owned())
        } else {
            (!node.healthy).then(|| format!("is {}", node.states.join(", ")))
        }
    }
}
