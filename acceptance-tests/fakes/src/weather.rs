//! The form that each hazard takes in front of a vendor's API.

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use gpufleet_weather::{GATEWAY_PAGE, Hazard, Sky};
use serde_json::{Value, json};

use crate::Exchange;
use crate::fault::Effect;

pub(crate) fn effect(sky: &mut Sky, request: &Exchange) -> Option<Effect> {
    let has_token =
        request.headers.get("authorization").is_some_and(|it| it.starts_with("Bearer "));
    let mishap = sky.draw(&request.method, &request.path, |hazard| match hazard {
        Hazard::CutWatch | Hazard::ExpiredList | Hazard::WebhookNotReady => false,
        Hazard::ExpiredToken => has_token,
        _ => true,
    })?;
    Some(match mishap.hazard {
        Hazard::Throttling => refusal(429, &[(header::RETRY_AFTER, "0")]),
        Hazard::ServerError => refusal(mishap.one_of([500, 503]), &[]),
        Hazard::GatewayPage => gateway_page(mishap.one_of([502, 503, 504])),
        Hazard::LostRequest => Effect::LoseRequest,
        Hazard::LostReply => mishap.one_of([Effect::LoseReply, Effect::TimeOut]),
        Hazard::Stall => Effect::Stall(mishap.delay()),
        Hazard::ExpiredToken => refusal(401, &[]),
        Hazard::CutWatch | Hazard::ExpiredList | Hazard::WebhookNotReady => return None,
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
