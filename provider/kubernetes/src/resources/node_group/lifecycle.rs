//! Writing, reading and importing a group.

use gpufleet_plugin::{Attributes, Context, Draft, Plan, Problem, Resource, Result};

use super::claims::{Claim, Claims};
use super::facts::{Facts, Serves};
use super::marks::Marks;
use super::readers::Reader;
use super::record::Settings;
use super::{NodeGroup, NodeGroupPolicy, Status, planning, validate};
use crate::apply::{self, Live};
use crate::client::{Api, ApiError, Kubernetes};
use crate::resources::admission;
use crate::view::Planned;
use crate::workload::secret_revision::SecretRevision;

impl NodeGroup {
    /// Reads a group that state does not know, without its secrets. It takes only the right to read the record:
    /// without the right to list nodes, the status is unknown.
    pub async fn find(name: &str, api: Api<'_>) -> Result<Self> {
        let (group, facts, live) = Self::of_record(name, api).await?;
        NodeGroupPolicy::of_record(live.main())?;
        let mut group = apply::adopt(group, facts, &live, api).await?;
        group.status = match group.status_now(api).await {
            Err(error) if error.lacks_right() => Status::unknown(error.message()),
            outcome => outcome?,
        };
        Ok(group)
    }

    async fn of_record(name: &str, api: Api<'_>) -> Result<(Self, Facts, Live)> {
        let key = NodeGroupPolicy::record_key(name, api);
        let record = apply::existing(&key, api).await?;
        // Only an apply mends a damaged record, and after a killed create that takes an import first.
        let policy = NodeGroupPolicy::of_record(&record).unwrap_or_default();
        let facts = Facts {
            system_namespace: api.system_namespace().to_owned(),
            layout: Settings::of_record(&record).unwrap_or_default().layout,
            readers: Default::default(),
            flavor_is_dying: false,
            secrets: policy
                .secret_revision
                .map(|mark| SecretRevision::recorded(mark, policy.secret_env)),
        };
        let group = Self { name: name.to_owned(), ..Self::blank()? }.with_record(&record);
        Ok((group, facts, Live::new(key, record)))
    }

    async fn status_now(&self, api: Api<'_>) -> Result<Status, ApiError> {
        let (nodes, claims) = tokio::try_join!(api.nodes_now(), Claims::recorded_now(api))?;
        let claims = claims.as_planned(&Planned::of(api.cx).all_members());
        let rivals = claims.rivals(&self.name, &Claim::of(self).members(&nodes));
        Ok(Box::pin(Status::of(self, &nodes, &rivals, api)).await)
    }

    /// Adds the status after a write. That must not fail, or a new group would be tainted.
    async fn finished(self, api: Api<'_>) -> Self {
        let status = api.cx.interruptible(self.status_now(api)).await;
        let status = status.and_then(|status| Ok(status?)).unwrap_or_else(|problem: Problem| {
            api.cx.warn(problem.note("The node group's status is unknown until the next refresh."));
            Status::unknown("Its nodes could not be read.")
        });
        Self { status, ..self }
    }
}

impl Resource for NodeGroup {
    const TYPE_NAME: &'static str = "gpufleet_node_group";
    const IDENTITY: &'static [&'static str] = &[Self::NAME.name()];
    type Service = Kubernetes;

    fn validate(config: &Draft<Self>) -> Result<()> {
        validate::validate(config)
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        planning::plan(plan, cx).await
    }

    async fn plan_destroy(&self, cx: &Context) -> Result<()> {
        self.foresee_destroy(cx).await
    }

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        Ok(Box::pin(apply::create(self, api)).await?.finished(api).await)
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        let api = cluster.api(cx);
        let Some(mut group) = Box::pin(apply::read(self.clone(), api)).await? else {
            return Box::pin(self.remains(api)).await;
        };
        // The plan compares what the group serves, and would take a failure to find out for no change.
        let (nodes, claims, _) =
            tokio::try_join!(api.nodes(), Claims::recorded(api), Box::pin(Serves::find(api)))?;
        let rivals = claims.rivals(&group.name, &Claim::of(&group).members(&nodes));
        let facts = match apply::recorded_facts::<Self>(cx) {
            Some(facts) => facts,
            None => Self::of_record(&group.name, api).await?.1,
        };
        let further = Box::pin(group.further_drift(&facts, &nodes, &rivals, api)).await?;
        let ignore = group.common.ignored(cx);
        group.common.add_drift(further, &ignore);
        group.status = Box::pin(Status::of(&group, &nodes, &rivals, api)).await;
        Ok(Some(group))
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        let policy = prior.admission_policy(&Default::default());
        Box::pin(admission::reset_merged_lists(&policy, &prior.common, api)).await?;
        Ok(Box::pin(apply::update(self, prior, api)).await?.finished(api).await)
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        let api = cluster.api(cx);
        let release = async {
            self.refuse_if_used(api).await?;
            // The nodes first: without its record, a group that is half destroyed could not be imported.
            Marks::none(&self).write(api).await
        };
        apply::delete(&self, api, Box::pin(release)).await?;
        // A group that takes over its nodes is planned again, later in this apply.
        Claims::forget(api).await;
        Ok(())
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let (api, [name]) = (cluster.api(cx), apply::import_id(id, "NAME")?);
        let (mut group, mut facts, mut live) = Self::of_record(name, api).await?;
        facts.readers = Reader::refreshed(&group, api).await?;
        if let Some(secrets) =
            facts.secrets.as_ref().filter(|_| group.default_secret_env_wo_version.is_none())
        {
            group.default_secret_env =
                secrets.held(group.secret_keys(), api).await?.unwrap_or_default();
        }
        // The record says what the other objects should be. The refresh that follows reports where they are not.
        for (key, body) in group.objects(&facts)?.into_iter().skip(1) {
            live.put(&key, body);
        }
        apply::adopt(group, facts, &live, api).await
    }
}
