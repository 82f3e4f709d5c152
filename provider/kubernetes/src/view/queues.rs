//! All of a scheduler's queues, the pods in them, and what its version has.

use std::collections::BTreeMap;
use std::sync::Arc;

use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::{Neighbour, Queue, QueueTree, Workload};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::quota::{self as rules, Backend};
use gpufleet_rules::scheduler::{Ancestors, Feature};

use super::View;
use super::quota::model_of;
use super::usage::Pod;
use crate::client::{Api, ApiError, Json, Kind, Selection};

pub const VOLCANO_POD_GROUP: Kind =
    Kind::new("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups");

/// A queue's status, with the counts of its work as they are now.
pub async fn status_with_work(
    main: &serde_json::Value,
    backend: Backend,
    api: Api<'_>,
) -> Result<rules::Status, ApiError> {
    let status = rules::Status::read(backend, main);
    let groups = match backend {
        Backend::Volcano => api.list(&Selection::all(VOLCANO_POD_GROUP)).await,
        Backend::Kai | Backend::Kueue(_) | Backend::Native => return Ok(status),
    };
    match groups {
        // What an older Volcano has counted still holds.
        Err(error) if error.lacks_right() => Ok(status),
        groups => Ok(status.counting(main.name(), &groups?)),
    }
}

/// The ClusterQueue behind each LocalQueue, by its namespace and then its name.
pub type LocalQueues = BTreeMap<String, BTreeMap<String, String>>;

impl View<'_> {
    /// The queues as this plan will leave them.
    pub async fn queue_tree(self, backend: Backend) -> Option<QueueTree> {
        let live = self.read(backend.scheduler().as_str(), async {
            let mut kinds = rules::Kind::ALL.map(|kind| backend.object_kind(kind)).to_vec();
            kinds.dedup();
            let mut queues = Vec::new();
            for kind in kinds {
                let objects = self.list(Selection::all(kind.into())).await?;
                queues.extend(
                    objects.iter().map(|main| Queue::live(main, model_of(main, backend), backend)),
                );
            }
            Some(Arc::new(queues))
        });
        Some(QueueTree::new(backend, &live.await?, self.planned.quotas()?))
    }

    /// Empty for a scheduler that has none, and for a user who may not list them.
    pub async fn local_queues(self, backend: Backend) -> Arc<LocalQueues> {
        let Backend::Kueue(version) = backend else { return Arc::default() };
        let all = self.read("local queues", async {
            let mut all = LocalQueues::new();
            for local in self.list(Selection::all(version.local_queue().into())).await?.iter() {
                let of_project =
                    all.entry(local["metadata"]["namespace"].text().to_owned()).or_default();
                of_project.insert(
                    local.name().to_owned(),
                    local["spec"]["clusterQueue"].text().to_owned(),
                );
            }
            Some(Arc::new(all))
        });
        all.await.unwrap_or_default()
    }

    /// Whether the limits of the quotas above a queue may bind its work.
    pub async fn ancestors_bind(self, scheduler: Scheduler) -> bool {
        match (scheduler.profile().ancestors, self.api) {
            (Ancestors::DoNotBind, _) => false,
            (Ancestors::MayBind, Some(api)) => {
                api.volcano_configuration().await.is_none_or(|it| it.has_hierarchy())
            }
            (Ancestors::Bind | Ancestors::MayBind, _) => true,
        }
    }

    /// Tells a function that takes an amount of a card's memory how large the cards are.
    pub async fn measure_cards(self, function: &mut Workload, platform: Platform) {
        if function.needs_card_memory(platform)
            && let Some(nodes) = self.nodes().await
        {
            function.measure_cards(&nodes, platform);
        }
    }

    /// Whether the installed scheduler is surely too old to have this.
    pub async fn lacks(self, feature: Feature) -> bool {
        let Some(api) = self.api else { return false };
        let fields = Box::pin(api.fields_of(&Kind::from(feature.kind), "spec")).await;
        fields.is_some_and(|fields| !fields.contains(feature.field))
    }
}

/// The pods in one scheduler's queues. Each comes with its place in the list of all pods.
pub fn neighbours<'a>(
    pods: impl IntoIterator<Item = (usize, &'a Pod)>,
    scheduler: Scheduler,
    local_queues: &'a LocalQueues,
) -> Vec<Neighbour<'a>> {
    let neighbour = |(id, pod): (usize, &'a Pod)| {
        let membership = pod
            .membership
            .as_deref()
            .filter(|it| it.scheduler == scheduler && !pod.is_terminating)?;
        let behind = local_queues.get(&pod.namespace).and_then(|it| it.get(&membership.queue));
        let queue = behind.unwrap_or(&membership.queue);
        Some(Neighbour {
            id,
            queue,
            node: pod.node.as_deref(),
            footprint: &pod.footprint,
            membership,
        })
    };
    pods.into_iter().filter_map(neighbour).collect()
}
