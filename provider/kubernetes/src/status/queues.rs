//! Reading the queues of every scheduler that is installed, and their records of work.

use std::collections::BTreeSet;
use std::sync::Arc;

use gpufleet_rules::Scheduler;
use gpufleet_rules::fit::VolcanoConfiguration;
use gpufleet_rules::inventory::Expect;
use gpufleet_rules::quota::{self as rules, Backend, KueueVersion};
use gpufleet_rules::usage::{GroupSource, LocalQueue, NodeGroup, PodGroup, Queue};
use serde_json::Value;

use super::reader::Reader;
use crate::client::{ApiError, Json, Kind, Selection};
use crate::view::backend::resource_quota_kind;
use crate::view::queues::VOLCANO_POD_GROUP;
use crate::view::quota::model_of;
use crate::workload::diagnosis::KUEUE_WORKLOAD;

const KAI_POD_GROUP: Kind = Kind::new("scheduling.run.ai/v2alpha2", "PodGroup", "podgroups");

/// The fields of a snapshot that come from the schedulers.
#[derive(Default)]
pub struct Queues {
    pub queues: Vec<Queue>,
    pub unread: BTreeSet<Scheduler>,
    pub pod_groups: Vec<PodGroup>,
    pub local_queues: Option<Vec<LocalQueue>>,
    /// Kueue's flavors that select nodes.
    pub flavors: Vec<NodeGroup>,
    pub volcano: Option<Arc<VolcanoConfiguration>>,
}

pub async fn read(schedulers: &[Scheduler], reader: &Reader<'_>) -> Result<Queues, ApiError> {
    let mut all = Queues::default();
    let loss = "ResourceQuotas, so their limits are left out.";
    let resource_quotas = reader.widest(Selection::all(resource_quota_kind()), loss).await?;
    all.add(resource_quotas.unwrap_or_default(), Backend::Native);
    for &scheduler in schedulers {
        let (backend, pod_group) = match scheduler {
            Scheduler::Volcano => {
                all.volcano = Box::pin(reader.api.volcano_configuration()).await;
                (Backend::Volcano, VOLCANO_POD_GROUP)
            }
            Scheduler::Kai | Scheduler::Runai => (Backend::Kai, KAI_POD_GROUP),
            Scheduler::Kueue => (Box::pin(all.read_kueues_own(reader)).await?, KUEUE_WORKLOAD),
            Scheduler::Native => continue,
        };
        Box::pin(all.read_queues(scheduler, backend, reader)).await?;
        if let Some(kind) = reader.api.served(&pod_group).await? {
            let loss = format!(
                "{}'s {}s, so a Job that waits with no pods is left out, and a pod may show in the wrong quota.",
                scheduler.title(),
                kind.name
            );
            all.pod_groups
                .extend(reader.widest(Selection::all(kind), &loss).await?.unwrap_or_default());
        }
    }
    Ok(all)
}

impl Queues {
    fn add(&mut self, objects: Vec<Value>, backend: Backend) {
        let queue = |main: Value| Queue::of(&main, &model_of(&main, backend), backend);
        self.queues.extend(objects.into_iter().filter_map(queue));
    }

    async fn read_queues(
        &mut self,
        scheduler: Scheduler,
        backend: Backend,
        reader: &Reader<'_>,
    ) -> Result<(), ApiError> {
        let loss = format!(
            "{}'s queues, so a quota shows no guarantee or limit, and only the pods that are visible.",
            scheduler.title()
        );
        let mut kinds = rules::Kind::ALL.map(|kind| backend.object_kind(kind)).to_vec();
        kinds.dedup();
        for (position, kind) in kinds.into_iter().enumerate() {
            let Some(kind) = reader.api.served(&kind.into()).await? else { continue };
            let is_cohort = position > 0;
            let loss = if is_cohort {
                "Kueue's Cohorts, so their own quotas are left out."
            } else {
                &loss
            };
            match reader.in_cluster(Selection::all(kind), loss).await? {
                Some(objects) => self.add(objects, backend),
                None if is_cohort => {}
                None => {
                    self.unread.insert(scheduler);
                    break;
                }
            }
        }
        Ok(())
    }

    /// Reads the LocalQueues and the flavors, and returns the backend at the version that is served.
    async fn read_kueues_own(&mut self, reader: &Reader<'_>) -> Result<Backend, ApiError> {
        let newest = KueueVersion::default();
        let served = reader.api.served(&newest.cluster_queue().into()).await?;
        let version = served.map_or(newest, |kind| KueueVersion::of(&kind.api_version));
        let loss = "Kueue's LocalQueues, so a quota goes by the name that a workload gives for it.";
        self.local_queues =
            reader.widest(Selection::all(version.local_queue().into()), loss).await?;
        let flavors = reader.list::<Value>(Selection::all(version.flavor().into())).await?;
        let group = |flavor: &Value| NodeGroup {
            name: flavor.name().to_owned(),
            source: GroupSource::Flavor,
            selector: flavor["spec"]["nodeLabels"].string_map(),
            expect: Expect::default(),
        };
        self.flavors =
            flavors.iter().flatten().map(group).filter(|it| !it.selector.is_empty()).collect();
        // The flavor that says the most of a node is the one that the node is shown under.
        self.flavors.sort_by_key(|it| std::cmp::Reverse(it.selector.len()));
        Ok(Backend::Kueue(version))
    }
}
