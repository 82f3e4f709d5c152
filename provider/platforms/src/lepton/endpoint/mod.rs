//! `gpufleet_lepton_endpoint`.

mod access;
mod checks;
mod document;
mod family;
mod live;
mod nested;
mod placement;
mod reasons;
mod spec;
#[cfg(test)]
mod tests;
mod translate;
mod unmodelled;
mod update;
mod wait;

use std::collections::BTreeSet;
use std::time::Duration;

use gpufleet_plugin::{
    Attributes, Context, Draft, Listed, Plan, Problem, Progress, Resource, Result, split_import_id,
};

pub use family::Family;

use super::Lepton;
use super::common::Status;
use crate::drift::{self, Tracking};
use crate::http::{Ignored, OnRepeat};
use crate::names::{check_word, gone, no_such};
use access::Access;
use live::Live;
use spec::Spec;

/// An endpoint of DGX Cloud Lepton: a container that serves requests and scales, on one or more node groups.
///
/// It is never open to the world unless `allow_unauthenticated_access` says so. An update that fails is rolled
/// back. The timeouts default to 30 minutes, since a model can take that long to load.
#[derive(Clone, Attributes)]
pub struct Endpoint {
    /// The endpoint's name.
    #[attribute(forces_replacement, check = check_word)]
    name: String,
    #[attribute(flatten)]
    spec: Spec,
    #[attribute(flatten)]
    access: Access,
    /// Waits until it is `Ready`, and fails with Lepton's reason if it does not get there.
    #[attribute(default = true, local)]
    wait: bool,
    #[attribute(flatten)]
    tracking: Tracking,
    /// The same as `name`.
    #[attribute(computed, stable)]
    id: String,
    /// The workspace that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    workspace_id: String,
    /// The address at which it serves, once it has one.
    #[attribute(computed, stable)]
    url: Option<String>,
    /// The family of Lepton's API that holds it. The workspace decides this.
    #[attribute(computed, stable)]
    api_family: Option<Family>,
    /// What Lepton last reported.
    #[attribute(computed)]
    status: Status,
}

impl Endpoint {
    /// This endpoint as Lepton has it now.
    async fn refreshed(&self, live: &Live, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let mut spec = Spec::read(&live.document).declared_in(&[&self.spec]);
        spec.name_groups(&self.spec.node_groups, lepton, cx).await?;
        Ok(Self {
            name: live.name.clone(),
            spec,
            access: self.access.refreshed(&live.document, cx),
            wait: self.wait,
            tracking: self.tracking.clone(),
            id: live.name.clone(),
            workspace_id: lepton.workspace_id(),
            url: live.url(),
            api_family: Some(live.family()),
            status: live.status(lepton, cx).await,
        })
    }

    async fn imported(live: &Live, lepton: &Lepton, cx: &Context) -> Result<Self> {
        // Everything counts as declared, but for the groups' ids, which are to become names.
        let spec = Spec { node_groups: BTreeSet::new(), ..Spec::read(&live.document) };
        let everything = Self {
            name: live.name.clone(),
            spec,
            access: Access::default(),
            wait: true,
            tracking: Tracking::default(),
            id: String::new(),
            workspace_id: String::new(),
            url: None,
            api_family: None,
            status: Status::default(),
        };
        everything.refreshed(live, lepton, cx).await
    }

    async fn find(&self, lepton: &Lepton, cx: &Context) -> Result<Option<Live>> {
        lepton.check_workspace(&self.workspace_id)?;
        Live::find_anywhere(&self.name, self.api_family, lepton, cx).await
    }

    async fn get(&self, lepton: &Lepton, cx: &Context) -> Result<Live> {
        let live = self.find(lepton, cx).await?.filter(|live| !live.is_deleting());
        live.ok_or_else(|| gone("endpoint", &self.name))
    }

    /// Sends the create, unless an endpoint that is being deleted still holds the name.
    async fn try_create(
        &self,
        family: Family,
        body: &serde_json::Value,
        lepton: &Lepton,
        cx: &Context,
    ) -> Result<Progress<()>> {
        let find = || Live::find(&self.name, family, lepton, cx);
        match find().await? {
            Some(old) if old.is_deleting() => {
                return Ok(Progress::Waiting(
                    "an endpoint of that name is being deleted.".to_owned(),
                ));
            }
            Some(other) if other.is_pod() => {
                return Err(
                    Problem::invalid("A dev pod has this name. Choose another.").at(Self::NAME)
                );
            }
            Some(_) => {
                return Err(Problem::already_exists(
                    Self::TYPE_NAME,
                    format!("The endpoint {:?}", self.name),
                    &self.name,
                )
                .at(Self::NAME));
            }
            None => {}
        }
        let request = self.access.hidden_in(lepton.client.post([family.as_str()]).json(body));
        let made = || async { Ok(find().await?.map(|_| Ignored::default())) };
        match request.create(cx, OnRepeat::Refused, made).await {
            Err(error) if error.status() == Some(409) => {
                Ok(Progress::Waiting(error.message().to_owned()))
            }
            outcome => Ok(outcome.map(|_| Progress::Done(()))?),
        }
    }
}

impl Resource for Endpoint {
    const TYPE_NAME: &str = "gpufleet_lepton_endpoint";
    const IDENTITY: &[&str] = &["name"];
    type Service = Lepton;

    fn validate(config: &Draft<Self>) -> Result<()> {
        Problem::all(
            [Spec::validate(config), Access::validate(config)].into_iter().filter_map(Result::err),
        )
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        Tracking::plan(plan);
        Access::require(plan, plan.prior().map(|prior| &prior.access), cx)?;
        if plan.changes(Spec::INGRESS_ENABLED) {
            plan.set_unknown(Self::URL);
        }
        checks::at_plan(plan, cx).await;
        Ok(())
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_mins(30)
    }

    async fn create(self, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let family = lepton.family(cx).await?;
        let spec = checks::at_apply(&self, None, family, lepton, cx).await?;
        let mut document = spec.write(family);
        self.access.write_new(&mut document)?;
        let body = document.into_create(&self.name);
        cx.wait("the name to be free", || self.try_create(family, &body, lepton, cx)).await?;

        let state = Self {
            id: self.name.clone(),
            workspace_id: lepton.workspace_id(),
            api_family: Some(family),
            ..self
        };
        state.access.save(cx)?;
        cx.checkpoint(&state);
        state.settle(None, lepton, cx).await?.into_result()
    }

    async fn read(self, lepton: &Lepton, cx: &Context) -> Result<Option<Self>> {
        let Some(live) =
            self.find(lepton, cx).await?.filter(|live| !live.is_deleting() && !live.is_pod())
        else {
            return Ok(None);
        };
        let mut state = self.refreshed(&live, lepton, cx).await?;
        let fields = unmodelled::of(&live, &[&self.spec]);
        if self.api_family != state.api_family {
            // Each family has its own fields.
            drift::save_baseline(&fields, cx)?;
        }
        state.tracking.refresh(fields, cx)?;
        // An autoscaler at work is no news, and would make every refresh report a change.
        if self.status.ready && state.spec.autoscaling.is_some() && state.status.phase == "Scaling"
        {
            state.status = self.status;
        }
        Ok(Some(state))
    }

    async fn update(self, prior: Self, lepton: &Lepton, cx: &Context) -> Result<Self> {
        update::run(self, prior, lepton, cx).await
    }

    async fn delete(self, lepton: &Lepton, cx: &Context) -> Result<()> {
        let Some(live) = self.find(lepton, cx).await?.filter(|live| !live.is_pod()) else {
            return Ok(());
        };
        let find = || Live::find(&self.name, live.family(), lepton, cx);
        if !live.is_deleting() {
            let undeleted = || async { Ok(find().await?.filter(|left| !left.is_deleting())) };
            lepton
                .client
                .delete([live.family().as_str(), &self.name])
                .remove(cx, undeleted)
                .await?;
        }
        cx.watch(&format!("the endpoint {:?} to be deleted", self.name), || async {
            Ok(match find().await? {
                Some(left) => Progress::Waiting(format!("it is {}.", left.phase())),
                None => Progress::Done(()),
            })
        })
        .await
    }

    async fn import(id: &str, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let [name] = split_import_id(id, "NAME")?;
        match Live::find(name, lepton.family(cx).await?, lepton, cx).await? {
            Some(live) if !live.is_pod() => Self::imported(&live, lepton, cx).await,
            _ => {
                let names: Vec<_> =
                    Live::list(lepton, cx).await?.into_iter().map(|live| live.name).collect();
                Err(no_such("endpoint", name, &names))
            }
        }
    }
}

impl Listed for Endpoint {
    async fn list(lepton: &Lepton, cx: &Context) -> Result<Vec<Self>> {
        let mut endpoints = Vec::new();
        for live in Live::list(lepton, cx).await? {
            endpoints.push(Self::imported(&live, lepton, cx).await?);
        }
        Ok(endpoints)
    }
}
