//! The provider service: each call decodes its values, drives a type's lifecycle, and encodes the answer.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::stream::{self, BoxStream};
use tonic::{Request, Response, Status, async_trait};
use tracing::Instrument;

use super::proto::*;
use super::{identity, schema, wire};
use crate::context::READ_TIMEOUT;
use crate::lifecycle::{DataSourceType, Planned, ResourceType};
use crate::provider::find;
use crate::schema::{refuse_write_only, secrets, validate, with_defaults};
use crate::session::{Session, lock};
use crate::unknown_keys::Kind;
use crate::{Context, Data, Problem, Provider, Result};

type Reply<T> = Result<Response<T>, Status>;

pub struct Server {
    provider: Provider,
    /// Replaced on every configuration, since a provider under `-debug` serves many runs.
    session: Mutex<Arc<Session>>,
}

impl Server {
    pub fn new(provider: Provider) -> Self {
        Self { provider, session: Mutex::default() }
    }

    fn context(&self) -> Context {
        Context::new(Arc::clone(&lock(&self.session)))
    }

    fn resource(&self, name: &str) -> Result<&dyn ResourceType> {
        self.provider.resource_type(name)
    }

    async fn validate_query(
        &self,
        rpc: &'static str,
        types: &BTreeMap<&str, Box<dyn DataSourceType>>,
        request: ConfigRequest,
    ) -> Reply<DiagnosticsReply> {
        let cx = &self.context();
        let work = async {
            let query = find(types, &request.type_name)?;
            query.validate(wire::data(query.attributes(), request.config.as_ref(), cx)?)
        };
        let ((), diagnostics) = guarded(rpc, &request.type_name, cx, work).await;
        Ok(Response::new(DiagnosticsReply { diagnostics }))
    }
}

/// Plans a create, an update or no change.
async fn plan(
    resource: &dyn ResourceType,
    type_name: &str,
    config: Data,
    prior: &Data,
    cx: &Context,
) -> Result<Planned> {
    let unknown = cx.unknown_keys(Kind::Resource, type_name, resource.attributes(), &config).await;
    // A dropped key may be why planning fails.
    let planned = resource.plan(config, prior, cx).await.inspect_err(|_| unknown.warn(cx))?;
    if planned.state == *prior {
        unknown.warn(cx);
    } else {
        cx.refuse_change(&unknown)?;
    }
    Ok(planned)
}

/// Reads a data source, or opens an ephemeral resource.
async fn read(
    query: &dyn DataSourceType,
    kind: Kind,
    type_name: &str,
    config: Option<&Value>,
    cx: &Context,
) -> Result<Option<Value>> {
    let config = wire::data(query.attributes(), config, cx)?;
    cx.unknown_keys(kind, type_name, query.attributes(), &config).await.refuse(cx)?;
    Ok(wire::value(query.attributes(), &query.read(config, cx).await?))
}

/// Does a call's work, and collects what it has to say. On failure the answer is an empty one.
async fn answer<T: Default>(
    rpc: &'static str,
    type_name: &str,
    cx: &Context,
    work: impl Future<Output = Result<T>>,
) -> (T, Vec<Diagnostic>) {
    let span = tracing::info_span!("call", tf_rpc = rpc, tf_resource_type = type_name);
    let outcome = work.instrument(span.clone()).await;
    span.in_scope(|| tracing::trace!(failed = outcome.is_err(), "served"));
    let reply = outcome.map_err(|problem| cx.fail(problem)).unwrap_or_default();
    (reply, wire::diagnostics(cx.take_diagnostics()))
}

/// [`answer`], for work that has no timeout of its own.
async fn guarded<T: Default>(
    rpc: &'static str,
    type_name: &str,
    cx: &Context,
    work: impl Future<Output = Result<T>>,
) -> (T, Vec<Diagnostic>) {
    answer(rpc, type_name, cx, cx.guard(READ_TIMEOUT, work)).await
}

#[async_trait]
impl provider_server::Provider for Server {
    async fn get_provider_schema(&self, _: Request<Empty>) -> Reply<SchemaReply> {
        Ok(Response::new(schema::of_provider(&self.provider)))
    }

    async fn get_resource_identity_schemas(
        &self,
        _: Request<Empty>,
    ) -> Reply<IdentitySchemasReply> {
        let resources = self.provider.resources.iter();
        let schemas = resources
            .map(|(name, resource)| (name.to_string(), identity::schema(resource.as_ref())));
        Ok(Response::new(IdentitySchemasReply { schemas: schemas.collect() }))
    }

    async fn get_functions(&self, _: Request<Empty>) -> Reply<Empty> {
        Ok(Response::new(Empty {}))
    }

    async fn validate_provider_config(
        &self,
        request: Request<ValidateProviderRequest>,
    ) -> Reply<ValidateProviderReply> {
        let (request, cx, settings) =
            (request.into_inner(), &self.context(), &self.provider.settings);
        let work =
            async { validate(settings, &wire::data(settings, request.config.as_ref(), cx)?) };
        let ((), diagnostics) = guarded("ValidateProviderConfig", "", cx, work).await;
        Ok(Response::new(ValidateProviderReply { diagnostics }))
    }

    async fn configure_provider(
        &self,
        request: Request<ConfigureRequest>,
    ) -> Reply<DiagnosticsReply> {
        let (request, cx, settings) =
            (request.into_inner(), &Context::standalone(), &self.provider.settings);
        let work = async {
            let config = wire::data(settings, request.config.as_ref(), cx)?;
            validate(settings, &config)?;
            let secrets = secrets(settings, &config);
            let session = Session::new(with_defaults(settings, config.clone()), secrets);
            *lock(&self.session) = Arc::new(session);
            self.context().provider_keys(settings, &config).await.warn(cx);
            Ok(())
        };
        let ((), diagnostics) = guarded("ConfigureProvider", "", cx, work).await;
        Ok(Response::new(DiagnosticsReply { diagnostics }))
    }

    async fn stop_provider(&self, _: Request<Empty>) -> Reply<Empty> {
        lock(&self.session).stop.cancel();
        Ok(Response::new(Empty {}))
    }

    async fn validate_resource_config(
        &self,
        request: Request<ValidateResourceRequest>,
    ) -> Reply<DiagnosticsReply> {
        let (request, cx) = (request.into_inner(), &self.context());
        let work = async {
            let resource = self.resource(&request.type_name)?;
            let config = wire::data(resource.attributes(), request.config.as_ref(), cx)?;
            if !request.client.is_some_and(|client| client.write_only_attributes_allowed) {
                refuse_write_only(resource.attributes(), &config)?;
            }
            resource.validate(config)
        };
        let ((), diagnostics) =
            guarded("ValidateResourceConfig", &request.type_name, cx, work).await;
        Ok(Response::new(DiagnosticsReply { diagnostics }))
    }

    async fn upgrade_resource_state(
        &self,
        request: Request<UpgradeRequest>,
    ) -> Reply<UpgradeStateReply> {
        let (UpgradeRequest { type_name, version, stored }, cx) =
            (request.into_inner(), &self.context());
        let work = async {
            let resource = self.resource(&type_name)?;
            Ok(wire::value(
                resource.attributes(),
                &resource.upgrade(version, wire::stored(stored)?)?,
            ))
        };
        let (state, diagnostics) = guarded("UpgradeResourceState", &type_name, cx, work).await;
        Ok(Response::new(UpgradeStateReply { state, diagnostics }))
    }

    async fn upgrade_resource_identity(
        &self,
        request: Request<UpgradeRequest>,
    ) -> Reply<UpgradeIdentityReply> {
        let (UpgradeRequest { type_name, stored, .. }, cx) =
            (request.into_inner(), &self.context());
        let work = async { Ok(identity::of(self.resource(&type_name)?, &wire::stored(stored)?)) };
        let (identity, diagnostics) =
            guarded("UpgradeResourceIdentity", &type_name, cx, work).await;
        Ok(Response::new(UpgradeIdentityReply { identity, diagnostics }))
    }

    async fn read_resource(&self, request: Request<ReadRequest>) -> Reply<ReadReply> {
        let (ReadRequest { type_name, state, private, client }, cx) =
            (request.into_inner(), &self.context());
        cx.set_private_bytes(private);
        let work = async {
            let resource = self.resource(&type_name)?;
            let prior = wire::data(resource.attributes(), state.as_ref(), cx)?;
            let (state, deferred) = if resource.is_connectable(cx) {
                (resource.read(&prior, cx).await?, None)
            } else {
                cx.warn(Problem::new(
                    "Not refreshed",
                    "The provider's settings are not known until apply, so this plan cannot see \
                     drift in this resource.",
                ));
                (prior, wire::deferral(client))
            };
            let (identity, state) =
                (identity::of(resource, &state), wire::value(resource.attributes(), &state));
            Ok(ReadReply { state, identity, deferred, ..ReadReply::default() })
        };
        let (reply, diagnostics) = guarded("ReadResource", &type_name, cx, work).await;
        Ok(Response::new(ReadReply { private: cx.private_bytes(), diagnostics, ..reply }))
    }

    async fn plan_resource_change(&self, request: Request<PlanRequest>) -> Reply<PlanReply> {
        let (PlanRequest { type_name, prior, config, private, identity }, cx) =
            (request.into_inner(), &self.context());
        cx.set_private_bytes(private);
        let work = async {
            let resource = self.resource(&type_name)?;
            let prior = wire::data(resource.attributes(), prior.as_ref(), cx)?;
            let Planned { state, replace } =
                match wire::data(resource.attributes(), config.as_ref(), cx)? {
                    Data::Null => resource.plan_destroy(&prior, cx).await?,
                    config => plan(resource, &type_name, config, &prior, cx).await?,
                };
            Ok(PlanReply {
                planned: wire::value(resource.attributes(), &state),
                requires_replace: replace.into_iter().map(wire::path).collect(),
                identity: identity::of(resource, &state).or(identity),
                ..PlanReply::default()
            })
        };
        let (reply, diagnostics) = guarded("PlanResourceChange", &type_name, cx, work).await;
        Ok(Response::new(PlanReply { private: cx.private_bytes(), diagnostics, ..reply }))
    }

    async fn apply_resource_change(&self, request: Request<ApplyRequest>) -> Reply<ApplyReply> {
        let (ApplyRequest { type_name, prior, planned, config, private }, cx) =
            (request.into_inner(), &self.context());
        cx.set_private_bytes(private);
        let work = async {
            let resource = self.resource(&type_name)?;
            let data =
                |value: &Option<Value>| wire::data(resource.attributes(), value.as_ref(), cx);
            let state = resource.apply(data(&prior)?, data(&planned)?, &data(&config)?, cx).await;
            Ok((wire::value(resource.attributes(), &state), identity::of(resource, &state)))
        };
        let ((state, identity), diagnostics) =
            answer("ApplyResourceChange", &type_name, cx, work).await;
        Ok(Response::new(ApplyReply {
            state: state.or(prior),
            identity,
            private: cx.private_bytes(),
            diagnostics,
        }))
    }

    async fn import_resource_state(&self, request: Request<ImportRequest>) -> Reply<ImportReply> {
        let (ImportRequest { type_name, id, identity }, cx) =
            (request.into_inner(), &self.context());
        let work = async {
            let resource = self.resource(&type_name)?;
            let given = identity.and_then(|identity| identity.value);
            let given = wire::data(&identity::attributes(resource), given.as_ref(), cx)?;
            let id = if id.is_empty() { identity::import_id(resource, &given) } else { id };
            let state = resource.import(&id, cx).await?;
            Ok(vec![import_reply::Imported {
                type_name: type_name.clone(),
                state: wire::value(resource.attributes(), &state),
                identity: identity::of(resource, &state),
                private: cx.private_bytes(),
            }])
        };
        let (imported, diagnostics) = guarded("ImportResourceState", &type_name, cx, work).await;
        Ok(Response::new(ImportReply { imported, diagnostics }))
    }

    async fn move_resource_state(&self, request: Request<MoveRequest>) -> Reply<MoveReply> {
        let (MoveRequest { source_type_name, source_state, type_name }, cx) =
            (request.into_inner(), &self.context());
        let work = async {
            let resource = self.resource(&type_name)?;
            let state =
                resource.moved(&source_type_name, &source_state.unwrap_or_default().json)?;
            Ok((wire::value(resource.attributes(), &state), identity::of(resource, &state)))
        };
        let ((state, identity), diagnostics) =
            guarded("MoveResourceState", &type_name, cx, work).await;
        Ok(Response::new(MoveReply { state, identity, diagnostics }))
    }

    async fn validate_data_resource_config(
        &self,
        request: Request<ConfigRequest>,
    ) -> Reply<DiagnosticsReply> {
        self.validate_query(
            "ValidateDataResourceConfig",
            &self.provider.data_sources,
            request.into_inner(),
        )
        .await
    }

    async fn read_data_source(&self, request: Request<ReadDataRequest>) -> Reply<ReadDataReply> {
        let (ReadDataRequest { type_name, config, client }, cx) =
            (request.into_inner(), &self.context());
        let work = async {
            let query = find(&self.provider.data_sources, &type_name)?;
            if let Some(deferred) = wire::deferral(client).filter(|_| !query.is_connectable(cx)) {
                return Ok((config, Some(deferred)));
            }
            Ok((
                read(query.as_ref(), Kind::DataSource, &type_name, config.as_ref(), cx).await?,
                None,
            ))
        };
        let ((state, deferred), diagnostics) = answer("ReadDataSource", &type_name, cx, work).await;
        Ok(Response::new(ReadDataReply { state, deferred, diagnostics }))
    }

    async fn validate_ephemeral_resource_config(
        &self,
        request: Request<ConfigRequest>,
    ) -> Reply<DiagnosticsReply> {
        self.validate_query(
            "ValidateEphemeralResourceConfig",
            &self.provider.ephemerals,
            request.into_inner(),
        )
        .await
    }

    async fn open_ephemeral_resource(&self, request: Request<ConfigRequest>) -> Reply<OpenReply> {
        let (ConfigRequest { type_name, config }, cx) = (request.into_inner(), &self.context());
        let work = async {
            let query = find(&self.provider.ephemerals, &type_name)?;
            read(query.as_ref(), Kind::Ephemeral, &type_name, config.as_ref(), cx).await
        };
        let (result, diagnostics) = answer("OpenEphemeralResource", &type_name, cx, work).await;
        Ok(Response::new(OpenReply { result, diagnostics }))
    }

    async fn close_ephemeral_resource(&self, _: Request<Empty>) -> Reply<DiagnosticsReply> {
        Ok(Response::new(DiagnosticsReply::default()))
    }

    async fn validate_list_resource_config(
        &self,
        _: Request<ConfigRequest>,
    ) -> Reply<DiagnosticsReply> {
        // A list takes no arguments.
        Ok(Response::new(DiagnosticsReply::default()))
    }

    type ListResourceStream = BoxStream<'static, Result<ListEvent, Status>>;

    async fn list_resource(
        &self,
        request: Request<ListRequest>,
    ) -> Reply<Self::ListResourceStream> {
        let (ListRequest { type_name, include_resource, limit }, cx) =
            (request.into_inner(), &self.context());
        let work = async {
            let (resource, list) =
                (self.resource(&type_name)?, find(&self.provider.lists, &type_name)?);
            let event = |state: &Data| ListEvent {
                identity: identity::of(resource, state),
                display_name: identity::import_id(resource, state),
                resource: wire::value(resource.attributes(), state).filter(|_| include_resource),
                diagnostics: Vec::new(),
            };
            let limit =
                usize::try_from(limit).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX);
            Ok(list(cx).await?.iter().take(limit).map(event).collect::<Vec<_>>())
        };
        let (mut events, diagnostics) = guarded("ListResource", &type_name, cx, work).await;
        if !diagnostics.is_empty() {
            events.push(ListEvent { diagnostics, ..ListEvent::default() });
        }
        Ok(Response::new(Box::pin(stream::iter(events.into_iter().map(Ok)))))
    }
}
