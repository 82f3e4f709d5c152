//! `gpufleet_quota`: a scheduler's queue, or a ResourceQuota.

mod adoption;
mod backend;
mod checks;
mod data_source;
mod default;
mod destroy;
mod flavor;
mod lookup;
mod objects;
mod plan;
mod spec;

pub use adoption::Queues;
pub use data_source::QuotaData;

use gpufleet_plugin::{Attributes, Context, Draft, Parsed, Plan, Problem, Resource, Result};
use gpufleet_rules::quota::{Backend, Quota as Model};
use gpufleet_rules::{Scheduler, names};
use objects::Facts;
use spec::Spec;

use crate::apply::{self, Common, Live};
use crate::client::{Api, Kubernetes};
use crate::view;

/// How many GPUs, and how much else, a team may use. It is a Volcano or KAI Queue, a Kueue ClusterQueue with its
/// LocalQueue (a Cohort for a parent), or a ResourceQuota, according to the provider's `scheduler`.
///
/// What the scheduler cannot express is refused at plan, with the nearest thing that it can. The
/// [guide to quotas](../guides/quotas.md) says what each scheduler makes of each attribute.
#[derive(Clone, Attributes)]
pub struct Quota {
    /// The name of the queue or the ResourceQuota, which functions give as their `quota`.
    #[attribute(forces_replacement, check = names::dns_subdomain)]
    pub name: String,
    #[attribute(flatten)]
    spec: Spec,
    /// Let destroy delete a queue that has work or children. Apply this before you destroy.
    #[attribute(local, default = false)]
    force_destroy: bool,
    #[attribute(flatten)]
    common: Common,
    /// The state of the queue.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Default, Attributes)]
struct Status {
    /// Whether it is in force and admits work.
    ready: bool,
    /// The scheduler's word for its state, such as `Open`, `Closed` or `Active`; `Pending` until it has seen the quota.
    phase: String,
    /// Why it is not ready.
    reason: Option<String>,
    /// The scheduler that it was written for: `volcano`, `kai`, `kueue` or `native`.
    scheduler: Option<Parsed<Scheduler>>,
}

impl Quota {
    /// Reads a quota that state does not know. A ResourceQuota needs `project`; a queue takes it as its own.
    pub async fn find(name: &str, project: Option<&str>, api: Api<'_>) -> Result<Self> {
        let backend = view::backend::of_cluster(api).await?;
        let live = lookup::existing(name, project, backend, api).await?;
        for caveat in backend.caveats(live.main()) {
            let summary = format!("The attributes of quota {name:?} do not show all of it");
            api.cx.warn(Problem::new(summary, caveat));
        }
        Self::adopt(name, project, backend, live, api).await
    }

    async fn adopt(
        name: &str,
        project: Option<&str>,
        backend: Backend,
        mut live: Live,
        api: Api<'_>,
    ) -> Result<Self> {
        let model = lookup::model_to_adopt(live.main(), project, backend, api).await?;
        let seed = Self { name: name.to_owned(), spec: model.into(), ..Self::blank()? };
        let facts = seed.gather(backend, &mut live, api).await?;
        apply::adopt(seed, facts, &live, api).await
    }

    /// What holds it in the cluster, as of its last write.
    fn backend(&self, cx: &Context) -> Option<Backend> {
        let recorded = apply::recorded_facts::<Self>(cx).map(|facts: Facts| facts.backend);
        recorded.or_else(|| Backend::new(*self.status.scheduler?, Default::default()).ok())
    }
}

impl Resource for Quota {
    const TYPE_NAME: &'static str = "gpufleet_quota";
    const IDENTITY: &'static [&'static str] = &[Common::ID.name()];
    type Service = Kubernetes;

    fn validate(config: &Draft<Self>) -> Result<()> {
        Spec::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        plan::plan(plan, cx).await?;
        apply::plan(plan);
        Ok(())
    }

    async fn plan_destroy(&self, cx: &Context) -> Result<()> {
        destroy::foresee(self, cx).await
    }

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        apply::create(self, cluster.api(cx)).await.map_err(objects::with_remedy)
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        let api = cluster.api(cx);
        let Some(mut quota) = apply::read(self.clone(), api).await? else {
            return Box::pin(flavor::remains(self, api)).await;
        };
        if let Some(shared) = flavor::Shared::of(&quota, cx)
            && let Some(loss) = shared.drift(&quota.name, api).await?
        {
            quota.common.add_drift([loss], &quota.common.ignored(cx));
        }
        if let Some(mark) = default::Mark::of(&quota, quota.backend(cx)) {
            quota.common.add_drift(mark.drift(api).await?, &quota.common.ignored(cx));
        }
        Ok(Some(quota))
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        let left = flavor::Shared::to_release(&prior, cx).filter(|_| !flavor::is_shared_by(&self));
        // The mark goes first: after the update, state no longer says where it is.
        let [old, new] = [&prior, &self].map(|quota| default::Mark::of(quota, prior.backend(cx)));
        if let Some(mark) = old.filter(|old| Some(old) != new.as_ref()) {
            api.identify(prior.common.cluster_uid.as_deref()).await?;
            mark.remove(api).await?;
        }
        let quota = apply::update(self, prior, api).await.map_err(objects::with_remedy)?;
        if let Some(shared) = left {
            shared.release(api).await;
        }
        Ok(quota)
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        destroy::destroy(&self, cluster.api(cx)).await
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        const FORMAT: &str = "NAME or PROJECT/NAME";
        let (project, name) = if id.contains('/') {
            apply::import_id(id, FORMAT).map(|[project, name]| (Some(project), name))?
        } else {
            apply::import_id(id, FORMAT).map(|[name]| (None, name))?
        };
        Self::find(name, project, cluster.api(cx)).await
    }
}
