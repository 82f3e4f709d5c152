//! The form that each kind of fault takes in front of a vendor's API.

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use gpufleet_random_faults::{FaultInjector, FaultKind, GATEWAY_PAGE};
use serde_json::{Value, json};

use crate::Exchange;
use crate::fault::Effect;

pub(crate) fn effect(injector: &mut FaultInjector, request: &Exchange) -> Option<Effect> {
    let has_token =
        request.headers.get("authorization").is_some_and(|it| it.starts_with("Bearer "));
    let fault = injector.draw(&request.method, &request.path, |kind| match kind {
        FaultKind::CutWatch | FaultKind::ExpiredList | FaultKind::WebhookNotReady => false,
        FaultKind::ExpiredToken => has_token,
        _ => true,
    })?;
    Some(match fault.kind {
        FaultKind::Throttling => refusal(429, &[(header::RETRY_AFTER, "0")]),
        FaultKind::ServerError => refusal(fault.one_of([500, 503]), &[]),
        FaultKind::GatewayPage => gateway_page(fault.one_of([502, 503, 504])),
        FaultKind::LostRequest => Effect::LoseRequest,
        FaultKind::LostReply => fault.one_of([Effect::LoseReply, Effect::TimeOut]),
        FaultKind::Stall => Effect::Stall(fault.delay()),
        FaultKind::ExpiredToken => refusal(401, &[]),
        FaultKind::CutWatch | FaultKind::ExpiredList | FaultKind::WebhookNotReady => return None,
    })
}

fn refusal(status: u16, headers: &[(HeaderName, &'static str)]) -> Effect {
    let message = StatusCode::from_u16(status).unwrap().canonical_reason();
    reply(status, headers, json!({ "code": status, "message": message }))
}

fn gateway_page(status: u16) -> Effect {
    reply(status, &[(header::CONTENT_TYPE, "text/html")], GATEWAY_PAGE.into())
}

fn reply(status: u16, headers: &[(HeaderName, &'static str)], body: Value) -> Effect {
    let headers =
        headers.iter().map(|(name, value)| (name.clone(), HeaderValue::from_static(value)));
    let status = StatusCode::from_u16(status).unwrap();
    Effect::Reply { status, headers: HeaderMap::from_iter(headers), body }
}
