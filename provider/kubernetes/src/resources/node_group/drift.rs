//! The drift that comparing a group's objects with what was written does not show.

use gpufleet_plugin::Result;
use gpufleet_rules::fit::listed;
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::VOLCANO_NODE_GROUP_LABEL;

use super::claims::{Claim, Rivals};
use super::facts::Facts;
use super::marks::{self, Marks};
use super::readers::Reader;
use super::{GROUP_KEY, NodeGroup, NodeGroupPolicy, flavor, shared_name};
use crate::apply::{self, Drift, Intruder};
use crate::client::{Api, Key, Kind};
use crate::resources::admission;

impl NodeGroup {
    pub(super) async fn further_drift(
        &self,
        facts: &Facts,
        nodes: &[Node],
        rivals: &Rivals,
        api: Api<'_>,
    ) -> Result<Vec<Drift>> {
        let mut found = Marks::of(self, facts).drift(nodes, rivals, api).await?;
        if let Some(secrets) = &facts.secrets {
            found.extend(secrets.drift(self.secret_keys(), &self.default_secret_env, api).await?);
        }
        found.extend(flavor::drift(self, facts, api).await?);
        found.extend(Reader::drift(self, facts, api).await?);
        let members = Claim::of(self).members(nodes).into_iter().map(|node| &node.name);
        let joined =
            listed(members.filter(|name| {
                !facts.layout.members.contains(*name) && !rivals.contains_key(*name)
            }));
        if self.exclusive && self.autoscaled.is_none() && !joined.is_empty() {
            let policy = admission::POLICY.named(&shared_name(&self.name));
            found.push(Drift::of(&policy, format!("does not cover {joined} yet")));
        }
        Ok(found)
    }

    /// The names under which a stranger's binding would put rights or a policy in force in the group's name.
    pub(super) fn bindings(&self, facts: &Facts) -> Vec<Key> {
        let record = facts.record_key(&self.name);
        vec![admission::BINDING.named(&record.name), Key { kind: Kind::ROLE_BINDING, ..record }]
    }

    /// The nodes that are not members, and that someone has given a label by which pods or queues find the members.
    pub(super) async fn impostors(&self, facts: &Facts, api: Api<'_>) -> Result<Vec<Intruder>> {
        let labels = [
            (GROUP_KEY, self.nodes.is_some()),
            (VOLCANO_NODE_GROUP_LABEL, facts.layout.serves.volcano),
        ];
        let (claim, nodes, mut found) = (Claim::of(self), api.nodes().await?, Vec::new());
        for node in nodes.iter().filter(|node| !claim.has(node)) {
            for (label, _) in labels.iter().filter(|(_, is_in_use)| *is_in_use) {
                if node.label(label) == Some(&self.name)
                    && marks::groups_with(label, node).is_empty()
                {
                    let (key, label) = (Kind::NODE.named(&node.name), Some((*label).to_owned()));
                    found.extend(api.lookup(&key).await?.map(|object| Intruder {
                        key,
                        object,
                        label,
                    }));
                }
            }
        }
        Ok(found)
    }

    /// A group whose record is gone stays in state while anything else of it is left, or nothing would clear that.
    pub(super) async fn remains(mut self, api: Api<'_>) -> Result<Option<Self>> {
        let record = match apply::recorded_facts::<Self>(api.cx) {
            Some(facts) => facts.record_key(&self.name),
            None => NodeGroupPolicy::record_key(&self.name, api),
        };
        let is_anything_left = Marks::none(&self).are_on_any(&api.nodes().await?)
            || apply::has_remains::<Self>(api).await?;
        // Marks go by the group's name, so they are now those of whoever has made a record of that name.
        if !is_anything_left || api.get(&record).await?.is_some() {
            return Ok(None);
        }
        self.common.drift = Some(vec![Drift::of(&record, "was deleted")]);
        Ok(Some(self))
    }
}
