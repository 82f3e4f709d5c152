//! `gpufleet_nvcf_telemetry`.

mod backend;
mod lookup;

use std::collections::BTreeSet;

use gpufleet_plugin::{
    Attributes, Choice, Context, Listed, Plan, Problem, Resource, Result, Secret,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::backend::{Backend, Signal};
pub use self::lookup::TelemetryLookup;
use super::{Nvcf, rules, wire};
use crate::http::{Ignored, OnRepeat};
use crate::names::only_one;
use crate::secret::{SecretInput, require_on_create};

const ROUTE: &str = "telemetries";

/// An endpoint to which functions send their logs, metrics or traces.
///
/// Only its secret can change in place, and NVCF refuses to delete it while a function uses it. To change
/// anything else, give it a new `name` and `create_before_destroy`.
#[derive(Clone, Attributes)]
pub struct Telemetry {
    /// Its name, unique in the account.
    #[attribute(forces_replacement, check = rules::secret_name)]
    name: String,
    /// The address that receives the data.
    #[attribute(forces_replacement, non_empty)]
    endpoint: String,
    /// How the data is sent.
    #[attribute(forces_replacement)]
    protocol: Protocol,
    /// Whose service it is.
    #[attribute(forces_replacement, checked)]
    telemetry_provider: Backend,
    /// What it receives.
    #[attribute(required, non_empty, forces_replacement, checked)]
    types: BTreeSet<Signal>,
    /// The key, or a JSON object such as Grafana Cloud's `{ instanceId, apiKey }`. It is stored in state.
    #[attribute(non_empty, check = rules::secret_value, conflicts_with = Self::SECRET_WO, checked)]
    secret: Option<Secret>,
    /// The same as `secret`, but never stored.
    #[attribute(write_only, non_empty, check = rules::secret_value, requires = Self::SECRET_WO_VERSION)]
    secret_wo: Option<Secret>,
    /// Change this number to send `secret_wo` again.
    #[attribute(requires = Self::SECRET_WO)]
    secret_wo_version: Option<i64>,
    /// Its id, for a function's `telemetries`.
    #[attribute(computed, stable)]
    id: String,
    /// The account that it is in. Null if NVCF does not say.
    #[attribute(computed, stable)]
    nca_id: Option<String>,
    /// When it was made.
    #[attribute(computed, stable)]
    created_at: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Protocol {
    #[choice("HTTP")]
    Http,
    #[choice("GRPC")]
    Grpc,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    #[serde(alias = "id")]
    telemetry_id: String,
    name: String,
    endpoint: String,
    protocol: String,
    #[serde(alias = "telemetry_provider")]
    provider: String,
    types: Vec<String>,
    #[serde(alias = "created_at")]
    created_at: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    telemetry: Stored,
}

async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Stored>> {
    #[derive(Deserialize)]
    struct List {
        #[serde(default)]
        telemetries: Vec<Stored>,
    }
    Ok(nvcf.api.get([ROUTE]).send::<List>(cx).await?.telemetries)
}

async fn by_name_or_id(wanted: &str, nvcf: &Nvcf, cx: &Context) -> Result<Stored> {
    only_one("telemetry endpoint", wanted, list(nvcf, cx).await?, |it| (&it.telemetry_id, &it.name))
}

impl Telemetry {
    fn from_stored(stored: Stored) -> Result<Self> {
        Ok(Self {
            name: stored.name,
            endpoint: stored.endpoint,
            protocol: wire::choice(&stored.protocol.to_uppercase())?,
            telemetry_provider: wire::choice(&stored.provider.to_uppercase())?,
            types: stored
                .types
                .iter()
                .map(|it| wire::choice(&it.to_uppercase()))
                .collect::<Result<_>>()?,
            secret: None,
            secret_wo: None,
            secret_wo_version: None,
            id: stored.telemetry_id,
            nca_id: None,
            created_at: stored.created_at,
        })
    }

    fn with(self, stored: Stored) -> Result<Self> {
        Ok(Self {
            secret: self.secret,
            secret_wo_version: self.secret_wo_version,
            nca_id: self.nca_id,
            ..Self::from_stored(stored)?
        })
    }

    async fn with_account(mut self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        if self.nca_id.is_none() {
            self.nca_id = nvcf.telemetry_account(cx).await?;
        }
        Ok(self)
    }

    fn account(&self) -> &str {
        self.nca_id.as_deref().unwrap_or_default()
    }

    fn secret(&self) -> SecretInput<'_> {
        SecretInput {
            plain: self.secret.as_ref(),
            write_only: self.secret_wo.as_ref(),
            version: self.secret_wo_version,
        }
    }

    /// A plan cannot see a write-only secret, so any doubt about one is raised as it is sent.
    fn secret_to_send(&self, value: &Secret, cx: &Context) -> Value {
        let problem =
            self.secret_wo.as_ref().and_then(|it| self.telemetry_provider.check_secret(it));
        if let Some(problem) = problem.filter(|_| cx.checks_enabled()) {
            cx.warn(problem.at(Self::SECRET_WO));
        }
        wire::secret(&self.name, value)
    }

    async fn namesake(&self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Reply>> {
        Ok(list(nvcf, cx)
            .await?
            .into_iter()
            .find(|it| it.name == self.name)
            .map(|telemetry| Reply { telemetry }))
    }
}

impl Resource for Telemetry {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_telemetry";
    const IDENTITY: &'static [&'static str] = &["id"];
    const MOVES_FROM: &'static [&'static str] = &["ngc_cloud_function_telemetry"];
    type Service = Nvcf;

    async fn plan(plan: &mut Plan<Self>, _cx: &Context) -> Result<()> {
        require_on_create(plan, Self::SECRET, Self::SECRET_WO_VERSION)?;
        let Some(backend) = plan.known(Self::TELEMETRY_PROVIDER).filter(|_| plan.is_change())
        else {
            return Ok(());
        };
        let types = plan
            .known(Self::TYPES)
            .and_then(|it| backend.check_types(&it))
            .map(|it| it.at(Self::TYPES));
        let secret = plan
            .given(Self::SECRET)
            .and_then(|it| backend.check_secret(&it))
            .map(|it| it.at(Self::SECRET));
        types.into_iter().chain(secret).for_each(|problem| plan.finding(problem));
        Ok(())
    }

    async fn create(mut self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        nvcf.installation.save(cx)?;
        if let Some(Reply { telemetry: taken }) = self.namesake(nvcf, cx).await? {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("{:?}", self.name),
                &taken.telemetry_id,
            )
            .at(Self::NAME));
        }
        self.nca_id = nvcf.telemetry_account(cx).await?;
        let secret = self.secret().value().map(|value| self.secret_to_send(value, cx));
        let body = json!({
            "endpoint": self.endpoint,
            "protocol": self.protocol.as_str(),
            "provider": self.telemetry_provider.as_str(),
            "types": Vec::from_iter(self.types.iter().map(Signal::as_str)),
            "secret": secret,
        });
        let request = wire::hiding(nvcf.api.post([ROUTE]).json(&body), secret.as_slice(), cx);
        let reply = request.create(cx, OnRepeat::Refused, || self.namesake(nvcf, cx)).await?;
        self.with(reply.telemetry)
    }

    async fn read(self, nvcf: &Nvcf, cx: &Context) -> Result<Option<Self>> {
        let request = nvcf.api.get([ROUTE, &self.id]);
        let Some(Reply { telemetry }) = nvcf.find_own(self.account(), request, cx).await? else {
            return Ok(None);
        };
        self.with(telemetry)?.with_account(nvcf, cx).await.map(Some)
    }

    async fn update(self, prior: Self, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        // The route for the secret accepts any id, so this is what notices an endpoint that has gone.
        let reply: Reply = nvcf.api.get([ROUTE, &self.id]).send(cx).await?;
        if let Some(value) = self.secret().changed_since(prior.secret()) {
            let secret = self.secret_to_send(value, cx);
            let request =
                nvcf.api.put(["secrets", ROUTE, &self.id]).json(&json!({ "secret": secret }));
            // If the reply is lost, neither secret is known to be the one in use.
            cx.checkpoint(&Self { secret: None, secret_wo_version: None, ..prior });
            wire::hiding(request, &[secret], cx).send::<Ignored>(cx).await?;
        }
        self.with(reply.telemetry)
    }

    async fn delete(self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let request = nvcf.api.delete([ROUTE, &self.id]);
        match nvcf.find_own::<Ignored>(self.account(), request, cx).await {
            Err(error) if error.is(400, "in use") => Err(error
                .note(
                    "To replace an endpoint that is in use, give it a new `name` and \
                    `create_before_destroy`.",
                )
                .into()),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    async fn import(id: &str, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        Self::from_stored(by_name_or_id(id, nvcf, cx).await?)
    }

    fn moved(source_type: &str, state: Value) -> Result<Self> {
        let stored = Stored::deserialize(&state).map_err(|_| {
            Problem::new(
                "This resource cannot be moved",
                format!(
                    "The state of this {source_type} is incomplete. Use `removed` and `import`."
                ),
            )
        })?;
        let secret = state.pointer("/secret/value").and_then(Value::as_str).map(Secret::from);
        Ok(Self { secret, ..Self::from_stored(stored)? })
    }
}

impl Listed for Telemetry {
    async fn list(nvcf: &Nvcf, cx: &Context) -> Result<Vec<Self>> {
        list(nvcf, cx).await?.into_iter().map(Self::from_stored).collect()
    }
}
