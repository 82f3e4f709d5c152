//! The checks of a planned quota. Each reads the cluster only if it can find something, and once a run.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpufleet_plugin::{Plan, Value};
use gpufleet_rules::fit::{Finding, NamedQuota, Siblings, Workload};
use gpufleet_rules::inventory::Node;
use gpufleet_rules::quota::{self as rules, ANY_FLAVOR, Backend};
use gpufleet_rules::scheduler::NodeGroups;
use tokio::sync::Mutex;

use super::{Model, Quota, backend};
use crate::client::{Api, Json, Kind};
use crate::problems::report;
use crate::view::View;
use crate::view::backend::main_key;
use crate::view::node_group::NodeGroupPolicy;
use crate::view::quota::{Queue, families, parent_of};

pub struct Checks<'a> {
    pub quota: NamedQuota<'a>,
    pub backend: Backend,
    pub view: View<'a>,
}

impl Checks<'_> {
    pub async fn run(&self, plan: &mut Plan<Quota>) {
        let Self { quota, backend, view: view @ View { api, .. } } = *self;
        report(plan, quota.beside_nvcf(backend));
        if let Some(api) = api.filter(|_| plan.prior().is_none())
            && let Ok(Some(missing)) = backend::missing(backend, quota.quota.kind, api).await
        {
            return plan.finding(missing);
        }
        report(plan, self.under_parent().await);
        let ancestors = view.ancestors(quota.quota, backend).await;
        let places = Box::pin(self.places(plan)).await;
        let siblings = self.siblings().await;
        let mut siblings = siblings.lock().await;
        siblings.insert(quota, backend);
        let ancestors: Vec<_> =
            ancestors.iter().map(|(name, quota)| NamedQuota { name, quota }).collect();
        report(plan, quota.in_ancestors(&ancestors, &siblings, backend));
        let nodes_of = |place: Option<&str>| {
            places.get(&place.map(str::to_owned)).map_or(&[][..], |nodes| nodes)
        };
        report(plan, quota.on_nodes(nodes_of, &siblings, backend));
        drop(siblings);

        let Some(api) = api else { return };
        report(plan, self.ignored_settings(api).await);
        if let Some(prior) = plan.prior().map(|prior| prior.spec.model())
            && prior != *quota.quota
        {
            report(plan, self.cuts(&prior, api).await);
        }
    }

    /// Whether its parent exists, and is declared as one.
    async fn under_parent(&self) -> Option<Finding> {
        let name = parent_of(self.quota.quota, self.backend)?;
        match self.view.queue(&name, rules::Kind::Parent, self.backend).await {
            Value::Value(quota) if self.view.planned.quota(None, &name).is_some() => {
                self.quota.under_queue(NamedQuota { name: &name, quota: &quota })
            }
            Value::Null => self.quota.without_parent(self.backend),
            _ => None,
        }
    }

    /// The siblings that have been planned, and those that no `gpufleet_quota` has. The rest may be about to
    /// shrink, and are counted when their own turn comes.
    async fn siblings(&self) -> Arc<Mutex<Siblings>> {
        let Some(api) = self.view.api.filter(|_| self.quota.promises()) else {
            return Arc::default();
        };
        let parent = parent_of(self.quota.quota, self.backend);
        let unmanaged = async {
            let families = families(self.backend, api).await.unwrap_or_default();
            let mut siblings = Siblings::default();
            for queue in families.get(&parent).into_iter().flatten() {
                if !queue.is_managed && self.view.planned.quota(None, &queue.name).is_none() {
                    siblings.insert(queue.named(), self.backend);
                }
            }
            Arc::new(Mutex::new(siblings))
        };
        api.once(parent.as_deref().unwrap_or_default(), unmanaged).await
    }

    /// The nodes of each node group or flavor that it names, or of the whole cluster.
    async fn places(&self, plan: &mut Plan<Quota>) -> BTreeMap<Option<String>, Arc<Vec<Node>>> {
        let mut found = BTreeMap::new();
        let can_matter = plan.is_change() || self.quota.promises();
        let Some(api) = self.view.api.filter(|_| can_matter) else { return found };
        let Ok(nodes) = api.nodes().await else { return found };
        for (at, place) in self.quota.quota.places() {
            let Some(name) = place.filter(|name| *name != ANY_FLAVOR) else {
                found.insert(place.map(str::to_owned), Box::pin(self.whole_cluster(&nodes)).await);
                continue;
            };
            let group = self.view.node_group(name).await.as_option().unwrap_or_default();
            if let Some(projects) = &group.used_by {
                report(plan, self.quota.outside_node_group(&at, name, projects));
            }
            if group.autoscaled.is_some()
                && self.backend.scheduler().profile().node_groups == NodeGroups::NodeLabel
            {
                report(plan, self.quota.on_unlabelled_nodes(&at, name, &group.node_selector));
            }
            match self.selector(name, api).await {
                Value::Value(node_selector) => {
                    let policy = NodeGroupPolicy { node_selector, ..NodeGroupPolicy::default() };
                    let members = async {
                        let mut members = self.view.members(name, &policy, &nodes);
                        members.extend(
                            Box::pin(self.view.nodes_to_come(
                                &[name],
                                &nodes,
                                &Workload::default(),
                            ))
                            .await,
                        );
                        Arc::new(members)
                    };
                    // Until the group itself is planned, its members are the recorded ones.
                    let key = format!("{name} {}", self.view.planned.policy(name).is_some());
                    found.insert(place.map(str::to_owned), api.once(&key, members).await);
                }
                Value::Null => report(plan, [self.quota.without_place(&at, name)]),
                Value::Unknown => {}
            }
        }
        found
    }

    /// `nodes`, with those that can still come. The quota refers to no group, so it may be planned before one that
    /// would give it what `nodes` lack.
    async fn whole_cluster(&self, nodes: &Arc<Vec<Node>>) -> Arc<Vec<Node>> {
        let mut new_nodes = self.view.nodes_to_come(&[], nodes, &Workload::default()).await;
        if new_nodes.is_empty()
            && !self.quota.on_nodes(|_| nodes, &Siblings::default(), self.backend).is_empty()
        {
            self.view.await_autoscaled_group().await;
            new_nodes = self.view.nodes_to_come(&[], nodes, &Workload::default()).await;
        }
        if new_nodes.is_empty() {
            Arc::clone(nodes)
        } else {
            Arc::new([nodes.as_slice(), &new_nodes].concat())
        }
    }

    /// The labels of the nodes in a place, which something else may have made.
    async fn selector(&self, place: &str, api: Api<'_>) -> Value<BTreeMap<String, String>> {
        match (self.view.node_group(place).await, self.backend) {
            (Value::Value(policy), _) => Value::Value(policy.node_selector),
            (Value::Unknown, _) => Value::Unknown,
            (Value::Null, Backend::Kueue(version)) => {
                match self.view.object(&Kind::from(version.flavor()).named(place)).await {
                    Some(Some(flavor)) if !flavor.is_terminating() => {
                        Value::Value(flavor["spec"]["nodeLabels"].string_map())
                    }
                    Some(_) => Value::Null,
                    None => Value::Unknown,
                }
            }
            (Value::Null, Backend::Volcano | Backend::Kai | Backend::Native) => {
                let label =
                    BTreeMap::from([(rules::VOLCANO_NODE_GROUP_LABEL.into(), place.into())]);
                let is_labelled = api
                    .nodes()
                    .await
                    .is_ok_and(|nodes| nodes.iter().any(|node| node.matches(&label)));
                if is_labelled { Value::Value(label) } else { Value::Null }
            }
        }
    }

    async fn ignored_settings(&self, api: Api<'_>) -> Vec<Finding> {
        match self.backend {
            Backend::Volcano => {
                let conf = api.volcano_configuration().await;
                conf.map(|conf| self.quota.under_volcano(&conf)).unwrap_or_default()
            }
            Backend::Kueue(_) if self.quota.quota.weight.is_some() => {
                let config = api.kueue_configuration().await;
                config.and_then(|config| self.quota.under_kueue(&config)).into_iter().collect()
            }
            Backend::Kueue(_) | Backend::Kai | Backend::Native => Vec::new(),
        }
    }

    /// What this change takes away from its work and from its children.
    async fn cuts(&self, prior: &Model, api: Api<'_>) -> Vec<Finding> {
        let Self { quota, backend, .. } = *self;
        let mut findings = Vec::new();
        if let Some(key) = main_key(backend, prior, quota.name)
            && let Some(Some(main)) = self.view.object(&key).await
        {
            let used = rules::Status::read(backend, &main).used;
            findings.extend(quota.over_use(NamedQuota { quota: prior, ..quota }, &used));
        }
        if prior.kind == rules::Kind::Parent
            && let Ok(families) = families(backend, api).await
        {
            // Only Volcano minds that a child shrinks after its parent does.
            let children = families.get(&Some(quota.name.to_owned())).into_iter().flatten();
            let children =
                children.filter(|child| backend == Backend::Volcano || !child.is_managed);
            findings.extend(
                quota.over_children(&children.map(Queue::named).collect::<Vec<_>>(), backend),
            );
        }
        findings
    }
}
