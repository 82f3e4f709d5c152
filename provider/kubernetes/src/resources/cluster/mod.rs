//! `gpufleet_cluster`: the record that enrols a cluster, and the gate that waits for it to be fit.

mod adoption;
mod data_source;
mod fleet;
mod gate;
mod require;
mod status;

use std::time::Duration;

pub use data_source::ClusterData;
use gpufleet_plugin::{Attributes, Context, Plan, Problem, Resource, Result};
use gpufleet_rules::names;
use require::Require;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use status::Status;

use crate::apply::{self, Common, Composite, Live, Manifest, enrolment_key};
use crate::client::{Api, Json, Key, Kubernetes};

/// Enrols an existing cluster under a name, and is the gate for everything on it: apply waits until `require`
/// holds, and resources that name it in `cluster` start only then.
///
/// Apply also waits for an API server that cannot be reached yet, or that still refuses the credentials. A gate
/// that times out says what was missing, and leaves nothing behind.
///
/// It creates no machines. All that it writes is one ConfigMap in the provider's `system_namespace`.
#[derive(Clone, Attributes)]
pub struct Cluster {
    /// The name to enrol it under. A cluster has one.
    #[attribute(forces_replacement, check = names::dns_subdomain)]
    name: String,
    /// What the cluster must have. Creating the resource, or changing this, waits until all of it holds, by
    /// default for 20 minutes. What stops holding later shows in `status`, and changes no plan.
    require: Option<Require>,
    #[attribute(flatten, without = Common::CLUSTER)]
    common: Common,
    /// What the cluster has.
    #[attribute(computed)]
    status: Status,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Facts {
    system_namespace: String,
}

impl Cluster {
    /// Reads an enrolled cluster that state does not know, without its status.
    async fn of_record(record: Value, api: Api<'_>) -> Result<Self> {
        let seed = Self { name: record["data"]["name"].text().to_owned(), ..Self::blank()? };
        let facts = seed.facts(None, api).await?;
        let live = Live::new(enrolment_key(api.system_namespace()), record);
        apply::adopt(seed, facts, &live, api).await
    }

    async fn surveyed(self, api: Api<'_>) -> Result<Self> {
        let fleet = fleet::survey(&api.nodes().await?, api).await?;
        Ok(Self { status: Status::of(&fleet, self.require.as_ref()), ..self })
    }
}

impl Composite for Cluster {
    type Facts = Facts;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn main_key(&self, api: Api<'_>) -> Result<Key> {
        Ok(enrolment_key(api.system_namespace()))
    }

    fn import_id(&self, _: &Facts) -> String {
        self.name.clone()
    }

    fn looks_created_by_us(_: &Value) -> bool {
        true
    }

    async fn facts(&self, _: Option<&Facts>, api: Api<'_>) -> Result<Facts> {
        Ok(Facts { system_namespace: api.system_namespace().to_owned() })
    }

    fn manifests(&self, facts: &Facts) -> Result<Vec<Manifest>> {
        let data = json!({ "name": self.name, "require": json!(self.require).to_string() });
        Ok(vec![Manifest::new(enrolment_key(&facts.system_namespace), json!({ "data": data }))])
    }

    fn observe(self, _: &Facts, live: &Live) -> Self {
        // An edited name is left to `drift`: at `name`, it would plan a replacement.
        match serde_json::from_str(live.main()["data"]["require"].text()) {
            Ok(require) => Self { require, ..self },
            Err(_) => self,
        }
    }
}

impl Resource for Cluster {
    const TYPE_NAME: &'static str = "gpufleet_cluster";
    const IDENTITY: &'static [&'static str] = &[Self::NAME.name()];
    type Service = Kubernetes;

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if let Some(facts) = plan.prior().and_then(|_| apply::recorded_facts::<Self>(cx))
            && let Ok(cluster) = cx.service::<Kubernetes>().await
            && facts.system_namespace != cluster.api(cx).system_namespace()
        {
            // Other resources look for the record where the provider block now says.
            plan.set_unknown(Self::STATUS);
        }
        apply::plan(plan);
        Ok(())
    }

    /// Long enough for a pool of bare-metal nodes to boot and build its drivers.
    fn default_timeout(&self) -> Duration {
        Duration::from_mins(20)
    }

    async fn create(mut self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        // The gate comes before the write, so that a failed one leaves nothing behind and runs again.
        self.status = match gate::enrolled_name(api).await? {
            None => gate::pass(self.require.as_ref(), api).await?,
            Some(name) if name == self.name => self.status,
            Some(name) => return Err(enrolled_otherwise(&name).at(Self::NAME)),
        };
        apply::create(self, api).await
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        let api = cluster.api(cx);
        let Some(current) = apply::read(self, api).await? else { return Ok(None) };
        current.surveyed(api).await.map(Some)
    }

    async fn update(mut self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let api = cluster.api(cx);
        api.identify(prior.common.cluster_uid.as_deref()).await?;
        // A lost GPU must not hold up a change of labels, and with it all that depends on the cluster.
        if self.require == prior.require {
            self = self.surveyed(api).await?;
        } else {
            self.status = gate::pass(self.require.as_ref(), api).await?;
        }
        apply::update(self, prior, api).await
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        apply::delete(&self, cluster.api(cx), async { Ok(()) }).await
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let (api, [name]) = (cluster.api(cx), apply::import_id(id, "NAME")?);
        let record = apply::existing(&enrolment_key(api.system_namespace()), api).await?;
        match Self::of_record(record, api).await? {
            found if found.name == name => found.surveyed(api).await,
            found => Err(enrolled_otherwise(&found.name)),
        }
    }
}

fn enrolled_otherwise(name: &str) -> Problem {
    Problem::new(
        format!("This cluster is enrolled as {name:?}"),
        format!(
            "A cluster has one name. Check that the provider points at the cluster that you mean. If it does, \
             use the name {name:?}: with the data source, or by importing it if no other stack has it."
        ),
    )
}
