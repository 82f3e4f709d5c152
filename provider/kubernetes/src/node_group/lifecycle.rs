//! Planning, writing and reading a group.

use gpufleet_plugin::{Attributes, Context, Draft, Plan, Problem, Resource, Result, Value};
use gpufleet_rules::fit::listed;
use gpufleet_rules::inventory::Node;

use super::claims::{Claim, Claims, Planned, Rivals};
use super::facts::{Facts, Serves};
use super::marks::Marks;
use super::readers::Reader;
use super::record::{self, Settings};
use super::secrets::Revision;
use super::{NodeGroup, Status, Terms, checks, exclusive, shared_name, validate};
use crate::Kubernetes;
use crate::api::{Api, ApiError};
use crate::managed::{self, Drift, Live};
use crate::project::PlannedProject;

impl NodeGroup {
    /// Reads a group that state does not know, without its secrets. It takes only the right to read the record:
    /// without the right to list nodes, the status is unknown.
    pub async fn find(name: &str, api: Api<'_>) -> Result<Self> {
        let (group, facts, live) = Self::of_record(name, api).await?;
        let mut group = managed::adopt(group, facts, &live, api).await?;
        group.status = match group.status_now(api).await {
            Err(error) if error.lacks_right() => Status::unknown(error.message()),
            outcome => outcome?,
        };
        Ok(group)
    }

    async fn of_record(name: &str, api: Api<'_>) -> Result<(Self, Facts, Live)> {
        let key = Terms::record_key(name, api);
        let record = managed::existing(&key, api).await?;
        let terms = Terms::of_record(&record)?;
        let facts = Facts {
            system_namespace: api.system_namespace().to_owned(),
            layout: Settings::of_record(&record).unwrap_or_default().layout,
            readers: Default::default(),
            secrets: terms.secret_revision.map(|mark| Revision::recorded(mark, terms.secret_env)),
        };
        let group = Self { name: name.to_owned(), ..Self::blank()? }.with_record(&record);
        Ok((group, facts, Live::new(key, record)))
    }

    async fn status_now(&self, api: Api<'_>) -> Result<Status, ApiError> {
        let (nodes, claims) = tokio::try_join!(api.nodes_now(), Claims::recorded_now(api))?;
        let rivals = claims.as_planned(api.cx).rivals(&self.name, &Claim::of(self).members(&nodes));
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

    /// The drift that comparing its objects with what was written does not show.
    async fn further_drift(
        &self,
        facts: &Facts,
        nodes: &[Node],
        rivals: &Rivals,
        api: Api<'_>,
    ) -> Result<Vec<Drift>> {
        let mut found = Marks::of(self, facts).drift(nodes, rivals, api).await?;
        if let Some(secrets) = &facts.secrets {
            found.extend(secrets.drift(self, api).await?);
        }
        if Reader::refreshed(self, api).await? != facts.readers {
            let change = "is not shared with the members that its projects have now";
            found.push(Drift::of(&Terms::record_key(&self.name, api), change));
        }
        let members = Claim::of(self).members(nodes).into_iter().map(|node| &node.name);
        let joined =
            listed(members.filter(|name| {
                !facts.layout.members.contains(*name) && !rivals.contains_key(*name)
            }));
        if self.exclusive && !joined.is_empty() {
            let policy = exclusive::POLICY.named(&shared_name(&self.name));
            found.push(Drift::of(&policy, format!("does not cover {joined} yet")));
        }
        Ok(found)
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
        let facts = plan.prior().and_then(|_| managed::recorded_facts::<Self>(cx));
        let secrets = plan_secrets(plan, facts.as_ref());
        announce(plan, secrets, cx);
        if plan.prior().is_some_and(|prior| its_projects_change(prior, cx)) {
            plan.set_unknown(Self::STATUS);
        }
        if let Ok(cluster) = cx.service::<Kubernetes>().await {
            let api = cluster.api(cx);
            if let Some(facts) = facts
                && Serves::find(api).await.is_ok_and(|serves| serves != facts.layout.serves)
            {
                plan.set_unknown(Self::STATUS);
            }
            Box::pin(checks::check(plan, api)).await?;
        }
        managed::plan(plan);
        Ok(())
    }

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        Ok(Box::pin(managed::create(self, api)).await?.finished(api).await)
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        let api = cluster.api(cx);
        let Some(mut group) = Box::pin(managed::read(self, api)).await? else { return Ok(None) };
        let (nodes, claims) = tokio::try_join!(api.nodes(), Claims::recorded(api))?;
        let rivals = claims.rivals(&group.name, &Claim::of(&group).members(&nodes));
        let facts = match managed::recorded_facts::<Self>(cx) {
            Some(facts) => facts,
            None => Self::of_record(&group.name, api).await?.1,
        };
        let further = Box::pin(group.further_drift(&facts, &nodes, &rivals, api)).await?;
        if !further.is_empty() {
            group.common.drift.get_or_insert_default().extend(further);
        }
        group.status = Box::pin(Status::of(&group, &nodes, &rivals, api)).await;
        Ok(Some(group))
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        Ok(Box::pin(managed::update(self, prior, api)).await?.finished(api).await)
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        let api = cluster.api(cx);
        // The nodes first: once the record is gone, so is the group, and nothing would clear them.
        managed::delete(&self, api, Box::pin(Marks::none(&self).write(api))).await?;
        // A group that takes over its nodes is planned again, later in this apply.
        Claims::forget(api).await;
        Ok(())
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let (api, [name]) = (cluster.api(cx), managed::import_id(id, "NAME")?);
        let (mut group, mut facts, mut live) = Self::of_record(name, api).await?;
        facts.readers = Reader::refreshed(&group, api).await?;
        if let Some(secrets) =
            facts.secrets.as_ref().filter(|_| group.default_secret_env_wo_version.is_none())
        {
            group.default_secret_env = secrets.held(&group, api).await?.unwrap_or_default();
        }
        // The record says what the other objects should be. The refresh that follows reports where they are not.
        for (key, body) in group.objects(&facts)?.into_iter().skip(1) {
            live.put(&key, body);
        }
        managed::adopt(group, facts, &live, api).await
    }
}

/// Plans `secret_revision`, and returns the secrets as they will be.
fn plan_secrets(plan: &mut Plan<NodeGroup>, facts: Option<&Facts>) -> Value<Revision> {
    let has_none = plan.is_null(NodeGroup::DEFAULT_SECRET_ENV_WO_VERSION)
        && plan.known(NodeGroup::DEFAULT_SECRET_ENV).is_some_and(|secrets| secrets.is_empty());
    let changes = plan.changes(NodeGroup::DEFAULT_SECRET_ENV)
        || plan.changes(NodeGroup::DEFAULT_SECRET_ENV_WO_VERSION);
    let secrets = match facts.filter(|_| !changes) {
        _ if has_none => None,
        Some(facts) => facts.secrets.clone(),
        None => return Value::Unknown,
    };
    plan.set(NodeGroup::SECRET_REVISION, &secrets.as_ref().map(|secrets| secrets.mark.clone()));
    secrets.map_or(Value::Null, Value::Value)
}

/// Tells the resources that are planned later what the group will be.
fn announce(plan: &Plan<NodeGroup>, secrets: Value<Revision>, cx: &Context) {
    let Some(name) = plan.known(NodeGroup::NAME) else { return };
    let terms = match secrets {
        Value::Value(secrets) => record::terms(plan, Some(&secrets)),
        Value::Null => record::terms(plan, None),
        Value::Unknown => None,
    };
    Terms::remember(&name, terms.map_or(Value::Unknown, Value::Value), cx);

    // A renamed group lets go of its nodes, unless another resource has taken its old name.
    let former = plan.prior().map(|prior| prior.name.clone()).filter(|former| *former != name);
    if let Some(group) = former.filter(|former| Planned::recall(former, cx).is_none()) {
        Planned { group, claim: Claim::NOTHING, changes: true }.remember(cx);
    }
    // Members that are unknown stand in nobody's way: apply plans the group again.
    let claim = Claim::planned(plan).unwrap_or(Claim::NOTHING);
    Planned { group: name, claim, changes: checks::changes_members(plan) }.remember(cx);
}

/// Whether this plan empties a project that has copies, or changes who is to read the record.
fn its_projects_change(group: &NodeGroup, cx: &Context) -> bool {
    let mut projects = group.audience().filter_map(|project| cx.recall::<PlannedProject>(project));
    projects.any(|project| project.is_new || project.members_change)
}
