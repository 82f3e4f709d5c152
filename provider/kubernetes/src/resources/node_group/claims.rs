//! Which nodes each group has, and keeping a node in one group only.
//!
//! Terraform applies unrelated groups in any order. So a group that takes a node from another goes by what that
//! one is planned to be, and gives it a moment to be planned.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use gpufleet_plugin::{AttributePath, Draft, Problem, Result};
use gpufleet_rules::fit::listed;
use gpufleet_rules::inventory::Node;
use serde_json::Value;

use super::record::Settings;
use super::{Labels, Names, NodeGroup, NodeGroupPolicy, shared_name};
use crate::client::{Api, ApiError, Json, Kind, Selection, retry_for};
use crate::view::Planned;
pub use crate::view::node_group::Claim;
use crate::view::node_group::PlannedMembers;
use crate::view::node_group::RECORD_LABEL;

/// How long an apply waits for another group to let go of a node.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The claim of each group, by its name.
#[derive(Clone, Default)]
pub struct Claims(BTreeMap<String, Claim>);

/// The other group that claims a node, by the node's name.
pub type Rivals = BTreeMap<String, String>;

impl Claim {
    pub const NOTHING: Self = Self::Listed(Names::new());

    pub fn of(group: &NodeGroup) -> Self {
        Self::new(group.nodes.clone(), group.node_selector.clone())
    }

    pub fn planned(group: &Draft<NodeGroup>) -> Option<Self> {
        Some(Self::new(group.known(NodeGroup::NODES)?, group.known(NodeGroup::NODE_SELECTOR)?))
    }

    fn new(nodes: Option<Names>, selector: Option<Labels>) -> Self {
        let selector = selector.filter(|selector| !selector.is_empty());
        nodes.map(Self::Listed).or(selector.map(Self::Selected)).unwrap_or(Self::NOTHING)
    }

    /// The names that it lists, and that no node has.
    pub fn absent(&self, nodes: &[Node]) -> Names {
        let Self::Listed(names) = self else { return Names::new() };
        let mut absent = names.clone();
        nodes.iter().for_each(|node| _ = absent.remove(&node.name));
        absent
    }

    pub fn attribute(&self) -> AttributePath {
        match self {
            Self::Listed(_) => NodeGroup::NODES.into(),
            Self::Selected(_) => NodeGroup::NODE_SELECTOR.into(),
        }
    }
}

impl Claims {
    /// As the records have them, listed once a run.
    pub async fn recorded(api: Api<'_>) -> Result<Arc<Self>, ApiError> {
        api.once("claims", async { Self::recorded_now(api).await.map(Arc::new) }).await
    }

    /// Makes the next [`recorded`](Self::recorded) list them again.
    pub async fn forget(api: Api<'_>) {
        api.forget_all::<Result<Arc<Self>, ApiError>>().await;
    }

    pub async fn recorded_now(api: Api<'_>) -> Result<Self, ApiError> {
        let label = Labels::from([(RECORD_LABEL.0.to_owned(), RECORD_LABEL.1.to_owned())]);
        let records =
            Selection::all(Kind::CONFIG_MAP).within(api.system_namespace()).labelled(&label);
        let claim = |record: &Value| {
            let group = record.name().strip_prefix(&shared_name(""))?.to_owned();
            let selector = NodeGroupPolicy::of_record(record).ok()?.node_selector;
            Some((group, Claim::new(Settings::of_record(record)?.nodes, Some(selector))))
        };
        Ok(Self(api.list(&records).await?.iter().filter_map(claim).collect()))
    }

    /// With what is planned in place of what is recorded.
    pub fn as_planned(&self, planned: &[PlannedMembers]) -> Self {
        let planned = planned.iter().map(|it| (it.group.clone(), it.claim.clone()));
        Self(self.0.clone().into_iter().chain(planned).collect())
    }

    pub fn rivals(&self, group: &str, members: &[&Node]) -> Rivals {
        let rival = |node: &&Node| {
            let (other, _) =
                self.0.iter().find(|(other, claim)| *other != group && claim.has(node))?;
            Some((node.name.clone(), other.clone()))
        };
        members.iter().filter_map(rival).collect()
    }
}

/// Waits a while for other groups to let go of these nodes, and fails if one does not.
pub async fn win(group: &NodeGroup, members: &[&Node], api: Api<'_>) -> Result<()> {
    retry_for(TIMEOUT, "its nodes to leave other node groups", api.cx, || async {
        let claims =
            Claims::recorded_now(api).await?.as_planned(&Planned::of(api.cx).all_members());
        let rivals = claims.rivals(&group.name, members);
        let note = "Nothing was changed. If this apply takes them out of there, apply again.";
        Ok((!rivals.is_empty())
            .then(|| overlap(&rivals).note(note).at(Claim::of(group).attribute())))
    })
    .await
}

pub fn overlap(rivals: &Rivals) -> Problem {
    let detail =
        format!("{} A node is in one group only: take it out of one of them.", describe(rivals));
    Problem::new("A node is in two node groups", detail)
}

fn describe(rivals: &Rivals) -> String {
    let mut by_group = BTreeMap::<_, Vec<_>>::new();
    rivals.iter().for_each(|(node, group)| by_group.entry(group).or_default().push(node));
    let sentences = by_group
        .iter()
        .map(|(group, nodes)| format!("Node group {group:?} has {}.", listed(nodes)));
    sentences.collect::<Vec<_>>().join(" ")
}
