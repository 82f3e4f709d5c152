//! The ConfigMap that holds a group: its policy for other resources, and the rest of it for import.

use gpufleet_plugin::{Draft, Parsed};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::facts::{Facts, Layout};
use super::{Expect, GROUP_KEY, Labels, Names, NodeGroup, NodeGroupPolicy};
use crate::client::Json;
use crate::view::node_group::RECORD_LABEL;
use crate::workload::secret_revision::SecretRevision;

pub const INTERFACE_VARIABLES: [&str; 2] = ["NCCL_SOCKET_IFNAME", "GLOO_SOCKET_IFNAME"];

/// What the policy leaves out. Stored as JSON under `settings`: add only fields with defaults.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub nodes: Option<Names>,
    visible_to: Names,
    exempt_namespaces: Names,
    pub accelerator_type: Option<String>,
    secret_version: Option<u32>,
    private_net_interfaces: Vec<String>,
    pub expect: Option<Expect>,
    node_labels: Labels,
    pub layout: Layout,
}

impl Settings {
    pub fn of_record(record: &Value) -> Option<Self> {
        serde_json::from_str(record["data"]["settings"].text()).ok()
    }
}

/// A group's policy, if all that it is made of is known.
pub fn policy(
    group: &Draft<NodeGroup>,
    secrets: Option<&SecretRevision>,
) -> Option<NodeGroupPolicy> {
    let listed = of_listed_members(&group.known(NodeGroup::NAME)?);
    let mut env = group.known(NodeGroup::DEFAULT_ENV)?;
    let interfaces = group.known(NodeGroup::PRIVATE_NET_INTERFACES)?;
    if !interfaces.is_empty() {
        env.extend(INTERFACE_VARIABLES.map(|name| (name.to_owned(), interfaces.join(","))));
    }
    let autoscaled = match group.known(NodeGroup::AUTOSCALED)? {
        Some(autoscaled) => Some(autoscaled.model(group.known(NodeGroup::ACCELERATOR_TYPE)?)),
        None => None,
    };
    Some(NodeGroupPolicy {
        autoscaled,
        node_selector: group.known(NodeGroup::NODE_SELECTOR)?.unwrap_or(listed),
        used_by: group.known(NodeGroup::USED_BY)?,
        exclusive: group.known(NodeGroup::EXCLUSIVE)?,
        env,
        secret_env: secrets.map(|secrets| secrets.names.clone()).unwrap_or_default(),
        secret_revision: secrets.map(|secrets| secrets.mark.clone()),
        host_network: group.known(NodeGroup::HOST_NETWORK)?,
        privileged: group.known(NodeGroup::PRIVILEGED)?,
        infiniband: group.known(NodeGroup::INFINIBAND)?,
        rdma_resource: group.known(NodeGroup::RDMA_RESOURCE)?,
        tolerations: group.known(NodeGroup::TOLERATIONS)?.into_iter().map(|it| it.0).collect(),
    })
}

fn of_listed_members(group: &str) -> Labels {
    Labels::from([(GROUP_KEY.to_owned(), group.to_owned())])
}

impl NodeGroup {
    /// The labels by which a pod selects its members.
    pub(super) fn selector(&self) -> Labels {
        self.node_selector.clone().unwrap_or_else(|| of_listed_members(&self.name))
    }

    pub(super) fn record(&self, policy: &NodeGroupPolicy, facts: &Facts) -> Value {
        let settings = Settings {
            nodes: self.nodes.clone(),
            visible_to: self.visible_to.clone(),
            exempt_namespaces: self.exempt_namespaces.clone(),
            accelerator_type: self.accelerator_type.clone(),
            secret_version: self.default_secret_env_wo_version,
            private_net_interfaces: self.private_net_interfaces.clone(),
            expect: self.expect,
            node_labels: self.node_labels.clone(),
            layout: facts.layout.clone(),
        };
        json!({
            "metadata": { "labels": { RECORD_LABEL.0: RECORD_LABEL.1 } },
            "data": { "terms": json!(policy).to_string(), "settings": json!(settings).to_string() },
        })
    }

    /// The group as its record has it. A damaged record changes no attribute, and is left to `drift`.
    pub(super) fn with_record(self, record: &Value) -> Self {
        let (Ok(mut policy), Some(settings)) =
            (NodeGroupPolicy::of_record(record), Settings::of_record(record))
        else {
            return self;
        };
        if !settings.private_net_interfaces.is_empty() {
            policy.env.retain(|name, _| !INTERFACE_VARIABLES.contains(&name.as_str()));
        }
        Self {
            node_selector: settings.nodes.is_none().then_some(policy.node_selector),
            nodes: settings.nodes,
            autoscaled: policy.autoscaled.map(Into::into),
            tolerations: policy.tolerations.into_iter().map(Parsed).collect(),
            used_by: policy.used_by,
            visible_to: settings.visible_to,
            exclusive: policy.exclusive,
            exempt_namespaces: settings.exempt_namespaces,
            accelerator_type: settings.accelerator_type,
            infiniband: policy.infiniband,
            rdma_resource: policy.rdma_resource,
            default_env: policy.env,
            default_secret_env_wo_version: settings.secret_version,
            private_net_interfaces: settings.private_net_interfaces,
            host_network: policy.host_network,
            privileged: policy.privileged,
            expect: settings.expect,
            node_labels: settings.node_labels,
            ..self
        }
    }
}
