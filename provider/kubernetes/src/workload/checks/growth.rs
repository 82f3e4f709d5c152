//! A function against what the cluster's node autoscalers will do.

use gpufleet_rules::fit::{Finding, Prospect, UseByNode};
use gpufleet_rules::inventory::Node;

use super::Checks;
use crate::view::Placement;

impl Checks<'_> {
    /// Whether the nodes that it counts on will come. `used` is what others' pods take.
    pub(super) async fn without_new_nodes(
        &self,
        placement: &Placement,
        used: &UseByNode,
    ) -> Option<Finding> {
        let (workload, platform) = (&self.workload, self.function.template.platform);
        let present: Vec<Node> = placement.present_nodes()?;
        if !present.is_empty() && workload.on_nodes(&present, used, platform).is_none() {
            return None;
        }
        match self.view.autoscalers().await?.prospect(workload, platform)? {
            Prospect::RuledOut(reason) => Some(workload.without_new_nodes(&reason)),
            Prospect::Possible(_) => None,
        }
    }

    /// Makes advice of a finding about the nodes, where no group says how they grow and an autoscaler may add one.
    pub(super) async fn unless_nodes_come(&self, mut finding: Finding) -> Finding {
        let (view, group) = (self.view, self.workload.node_group.as_deref());
        let is_declared = match group {
            Some(group) => {
                view.node_group(group).await.as_option().is_some_and(|it| it.autoscaled.is_some())
            }
            None => false,
        };
        if !finding.advisory
            && !is_declared
            && view.may_grow(group).await
            && let Some(autoscalers) = view.autoscalers().await
            && let Some(Prospect::Possible(text)) =
                autoscalers.prospect(&self.workload, self.function.template.platform)
        {
            finding.problem.detail += &format!(
                "\n{text} To have plans count such nodes, use a node group with `autoscaled`."
            );
            finding.advisory = true;
        }
        finding
    }
}
