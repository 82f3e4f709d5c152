//! The life of a managed resource.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::OnceLock;
use std::sync::atomic::Ordering;

use futures::future::BoxFuture;
use tf_provider::AttributePath;
use tonic::async_trait;

use super::timeouts::{Timeouts, WithTimeouts};
use crate::schema::{self, Attribute};
use crate::session::Checks;
use crate::{
    AttributeValue, Attributes, Context, Data, Draft, Listed, Plan, Problem, Resource, Result,
};

pub(crate) struct Planned {
    pub state: Data,
    pub replace: Vec<AttributePath>,
}

pub(crate) type Lister = for<'a> fn(&'a Context) -> BoxFuture<'a, Result<Vec<Data>>>;

/// A [`Resource`] with its type erased.
#[async_trait]
pub(crate) trait ResourceType: Send + Sync {
    fn attributes(&self) -> &[Attribute];
    fn documentation(&self) -> &'static str;
    fn version(&self) -> i64;
    fn identity(&self) -> &'static [&'static str];
    fn service(&self) -> TypeId;
    fn is_connectable(&self, cx: &Context) -> bool;
    fn validate(&self, config: Data) -> Result<()>;
    fn upgrade(&self, version: i64, stored: Data) -> Result<Data>;
    fn moved(&self, source_type: &str, stored: &[u8]) -> Result<Data>;
    async fn plan(&self, config: Data, prior: &Data, cx: &Context) -> Result<Planned>;
    async fn plan_destroy(&self, prior: &Data, cx: &Context) -> Result<Planned>;
    async fn read(&self, prior: &Data, cx: &Context) -> Result<Data>;
    async fn import(&self, id: &str, cx: &Context) -> Result<Data>;
    /// Returns the new state even on failure, which it leaves in `cx`.
    async fn apply(&self, prior: Data, planned: Data, config: &Data, cx: &Context) -> Data;
}

pub(crate) struct Lifecycle<R> {
    /// Built on first use, since a run needs few of the provider's types.
    attributes: OnceLock<Vec<Attribute>>,
    resource: PhantomData<fn() -> R>,
}

impl<R: Resource> Lifecycle<R> {
    pub fn new() -> Self {
        Self { attributes: OnceLock::new(), resource: PhantomData }
    }

    fn state_of(&self, resource: &R, prior: &Data) -> Data {
        schema::keep_spelling(self.attributes(), Timeouts::carry(prior, resource.encode()), prior)
    }

    /// Whether only spelling and local attributes change, so that there is nothing to send.
    fn is_local_change(&self, prior: &Data, planned: &Data) -> bool {
        self.attributes().iter().all(|attribute| {
            attribute.local
                || schema::same_attribute(
                    attribute,
                    prior.get(attribute.name),
                    planned.get(attribute.name),
                )
        })
    }

    async fn write(
        &self,
        prior: &Data,
        planned: &Data,
        config: &Data,
        cx: &Context,
    ) -> Result<Data> {
        let desired =
            R::decode(&schema::with_write_only(self.attributes(), planned.clone(), config))?;
        let timeouts = Timeouts::of(planned);
        let timeout = if prior.is_null() { timeouts.create } else { timeouts.update };
        let written = cx.guard(timeout.unwrap_or_else(|| desired.default_timeout()), async {
            let service = cx.service::<R::Service>().await?;
            if prior.is_null() {
                Box::pin(desired.create(&service, cx)).await
            } else {
                Box::pin(desired.update(R::decode(prior)?, &service, cx)).await
            }
        });
        let result = Timeouts::carry(planned, written.await?.encode());

        let mut altered = Vec::new();
        let state = schema::keep_planned(self.attributes(), planned.clone(), &result, &mut altered);
        altered.into_iter().for_each(|problem| cx.warn(problem));
        Ok(schema::without_write_only(self.attributes(), state))
    }

    async fn delete(&self, prior: &Data, cx: &Context) -> Result<Data> {
        let resource = R::decode(prior)?;
        let timeout = Timeouts::of(prior).delete.unwrap_or_else(|| resource.default_timeout());
        cx.guard(timeout, async {
            Box::pin(resource.delete(&*cx.service::<R::Service>().await?, cx)).await
        })
        .await?;
        Ok(Data::Null)
    }

    /// Turns findings into warnings or errors. An apply plans again, and must not be halted.
    fn weigh_findings(&self, plan: &mut Plan<R>, cx: &Context) -> Result<()> {
        let findings = std::mem::take(&mut plan.verdict.findings);
        let checks = cx.session.checks();
        if checks == Checks::Off {
            return Ok(());
        }
        plan.verdict.advice.drain(..).for_each(|problem| cx.warn(problem));
        let bears_on_fit =
            |attribute: &Attribute| attribute.checked && plan.changes_name(attribute.name);
        let is_new = plan.prior().is_none() || self.attributes().iter().any(bears_on_fit);
        if checks == Checks::Error && is_new && !cx.is_applying() {
            return Problem::all(findings).map_err(|problem| problem.note(BEFORE_A_DESTROY));
        }
        findings.into_iter().for_each(|problem| cx.warn(problem));
        Ok(())
    }
}

impl<R: Listed> Lifecycle<R> {
    pub fn list(cx: &Context) -> BoxFuture<'_, Result<Vec<Data>>> {
        Box::pin(async move {
            let found = R::list(&*cx.service::<R::Service>().await?, cx).await?;
            let lifecycle = Self::new();
            Ok(found.iter().map(|resource| lifecycle.state_of(resource, &Data::Null)).collect())
        })
    }
}

#[async_trait]
impl<R: Resource> ResourceType for Lifecycle<R> {
    fn attributes(&self) -> &[Attribute] {
        self.attributes.get_or_init(|| [R::attributes(), WithTimeouts::attributes()].concat())
    }

    fn documentation(&self) -> &'static str {
        R::DOCUMENTATION
    }

    fn version(&self) -> i64 {
        R::SCHEMA_VERSION
    }

    fn identity(&self) -> &'static [&'static str] {
        R::IDENTITY
    }

    fn service(&self) -> TypeId {
        TypeId::of::<R::Service>()
    }

    fn is_connectable(&self, cx: &Context) -> bool {
        cx.session.knows::<R::Service>()
    }

    fn validate(&self, config: Data) -> Result<()> {
        schema::validate(self.attributes(), &config)?;
        R::validate(&Draft::new(schema::with_defaults(self.attributes(), config)))
    }

    fn upgrade(&self, version: i64, mut stored: Data) -> Result<Data> {
        if version > R::SCHEMA_VERSION {
            return Err(Problem::new(
                "State from a newer provider",
                format!(
                    "This {} was stored by a later release of the provider. Upgrade the provider.",
                    R::TYPE_NAME
                ),
            ));
        }
        for from in version..R::SCHEMA_VERSION {
            R::upgrade(from, &mut stored)?;
        }
        Ok(schema::with_defaults(self.attributes(), stored))
    }

    fn moved(&self, source_type: &str, stored: &[u8]) -> Result<Data> {
        let summary = "This resource cannot be moved";
        if !R::MOVES_FROM.contains(&source_type) {
            let detail = format!(
                "A {source_type} cannot become a {}. Use `removed` and `import`.",
                R::TYPE_NAME
            );
            return Err(Problem::new(summary, detail));
        }
        let stored = serde_json::from_slice(stored)
            .map_err(|error| Problem::new(summary, error.to_string()))?;
        Ok(self.state_of(&R::moved(source_type, stored)?, &Data::Null))
    }

    async fn plan(&self, config: Data, prior: &Data, cx: &Context) -> Result<Planned> {
        let attributes = self.attributes();
        let proposed =
            schema::propose(attributes, schema::with_defaults(attributes, config), prior);
        let mut replace = if prior.is_null() {
            Vec::new()
        } else {
            schema::replacements(attributes, &proposed, prior)
        };
        let mut plan = Plan::new(attributes, proposed, prior, AttributeValue::decode(prior)?);
        R::plan(&mut plan, cx).await?;
        self.weigh_findings(&mut plan, cx)?;
        replace.append(&mut plan.verdict.replace);

        if !plan.is_change() {
            return Ok(Planned { state: plan.planned.data, replace });
        }
        let mut state = schema::forget_computed(attributes, plan.planned.data.clone());
        for name in &plan.verdict.pinned {
            state.set(name, plan.planned.data.get(name).clone());
        }
        Ok(Planned { state, replace })
    }

    async fn plan_destroy(&self, prior: &Data, cx: &Context) -> Result<Planned> {
        // Under `create_before_destroy`, apply plans the old object's destroy just before it does it.
        if !prior.is_null() && !cx.is_applying() {
            Box::pin(R::decode(prior)?.plan_destroy(cx)).await?;
        }
        Ok(Planned { state: Data::Null, replace: Vec::new() })
    }

    async fn read(&self, prior: &Data, cx: &Context) -> Result<Data> {
        let live = R::decode(prior)?.read(&*cx.service::<R::Service>().await?, cx).await?;
        Ok(live.map_or(Data::Null, |live| self.state_of(&live, prior)))
    }

    async fn import(&self, id: &str, cx: &Context) -> Result<Data> {
        let imported = R::import(id, &*cx.service::<R::Service>().await?, cx).await?;
        Ok(self.state_of(&imported, &Data::Null))
    }

    async fn apply(&self, prior: Data, planned: Data, config: &Data, cx: &Context) -> Data {
        cx.session.has_applied.store(true, Ordering::Relaxed);
        let outcome = if planned.is_null() {
            self.delete(&prior, cx).await
        } else if !prior.is_null() && self.is_local_change(&prior, &planned) {
            Ok(planned.clone())
        } else {
            self.write(&prior, &planned, config, cx).await
        };
        outcome.unwrap_or_else(|problem| {
            let Some(partial) = cx.take_checkpoint() else {
                cx.fail(problem);
                return prior;
            };
            cx.fail(if prior.is_null() { problem.note(TAINTED) } else { problem });
            let spelling = if planned.is_null() { &prior } else { &planned };
            schema::keep_spelling(self.attributes(), Timeouts::carry(spelling, partial), spelling)
        })
    }
}

/// `destroy` first runs an ordinary plan to refresh the state, which the protocol does not tell from any other.
const BEFORE_A_DESTROY: &str =
    "If you meant to destroy, run `destroy -refresh=false`, which skips this check.";

const TAINTED: &str = "The object exists and is in state, marked as tainted: the next apply replaces it. \
                       To keep it instead, run `untaint`.";
