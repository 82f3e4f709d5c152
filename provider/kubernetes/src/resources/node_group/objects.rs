//! The objects that a group is made of. What it puts on nodes is in `marks`.

use gpufleet_plugin::{Draft, Problem, Result};
use serde_json::{Value, json};

use super::facts::Facts;
use super::marks::Marks;
use super::{NodeGroup, NodeGroupPolicy, flavor, readers, record, shared_name};
use crate::apply::{Common, Composite, Intruder, Live, Manifest};
use crate::client::{Api, Key, Kind};

impl NodeGroup {
    /// The record comes first.
    pub(super) fn objects(&self, facts: &Facts) -> Result<Vec<(Key, Value)>> {
        let policy = record::policy(&Draft::of(self), facts.secrets.as_ref())
            .ok_or_else(|| Problem::bug("A node group with no unknown value has no policy."))?;
        let name = shared_name(&self.name);
        let record = facts.record_key(&self.name);
        let mut objects = vec![(record.clone(), self.record(&policy, facts))];

        for project in self.used_by.iter().flatten().filter(|_| !policy.env.is_empty()) {
            objects.push((Kind::CONFIG_MAP.within(project, &name), json!({ "data": policy.env })));
        }
        if let Some(secrets) = &facts.secrets {
            objects.extend(self.secret_keys().map(|key| (key, secrets.secret())));
        }
        if !facts.readers.is_empty() {
            objects.extend(readers::access(&record, &facts.readers));
        }
        if self.exclusive {
            objects.extend(
                self.exempting(&facts.layout.serves).admission_policy(&facts.layout.members),
            );
        }
        if let Some(key) =
            flavor::key(self, &facts.layout.serves).filter(|_| !facts.flavor_is_dying)
        {
            objects.push((key, json!({ "spec": flavor::spec(self)? })));
        }
        Ok(objects)
    }

    /// The projects that get a ConfigMap or a Secret.
    pub(super) fn projects_with_copies(&self) -> impl Iterator<Item = &String> {
        let has_environment = !self.default_env.is_empty()
            || !self.private_net_interfaces.is_empty()
            || !self.default_secret_env.is_empty()
            || self.default_secret_env_wo_version.is_some();
        self.used_by.iter().flatten().filter(move |_| has_environment)
    }
}

impl Composite for NodeGroup {
    type Facts = Facts;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn main_key(&self, api: Api<'_>) -> Result<Key> {
        Ok(NodeGroupPolicy::record_key(&self.name, api))
    }

    fn import_id(&self, _: &Facts) -> String {
        self.name.clone()
    }

    fn looks_created_by_us(_: &Value) -> bool {
        true
    }

    async fn facts(&self, previous: Option<&Facts>, api: Api<'_>) -> Result<Facts> {
        Box::pin(Facts::find(self, previous, api)).await
    }

    fn manifests(&self, facts: &Facts) -> Result<Vec<Manifest>> {
        Ok(self.objects(facts)?.into_iter().map(|(key, body)| Manifest::new(key, body)).collect())
    }

    fn reserved_keys(&self, facts: &Facts) -> Vec<Key> {
        self.bindings(facts)
    }

    async fn wrongly_labelled(&self, facts: &Facts, api: Api<'_>) -> Result<Vec<Intruder>> {
        Box::pin(self.impostors(facts, api)).await
    }

    fn observe(self, facts: &Facts, live: &Live) -> Self {
        let secret_revision = facts.secrets.as_ref().map(|secrets| secrets.mark.clone());
        Self { secret_revision, default_secret_env_wo: None, ..self.with_record(live.main()) }
    }

    async fn settle(&self, facts: &Facts, _: &mut Live, api: Api<'_>) -> Result<()> {
        Box::pin(Marks::of(self, facts).write(api)).await?;
        if self.exclusive { Box::pin(self.await_admission_policy(api)).await } else { Ok(()) }
    }

    async fn lingers(key: &Key, api: Api<'_>) -> bool {
        flavor::is_held(key, api).await
    }
}
