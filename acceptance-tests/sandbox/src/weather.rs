//! The form that each hazard takes in front of an API server.

use gpufleet_weather::{Hazard, Mishap, Sky};

use crate::{Answer, Request};

const GROUPS_WITH_WEBHOOKS: [&str; 3] =
    ["/apis/scheduling.volcano.sh/", "/apis/scheduling.run.ai/", "/apis/kueue.x-k8s.io/"];

pub(crate) fn answer(sky: &mut Sky, request: &Request) -> Answer {
    let mishap = sky.draw(&request.method, &request.path, |hazard| can_happen(hazard, request));
    mishap.as_ref().map_or(Answer::Forward, Answer::from)
}

fn can_happen(hazard: Hazard, request: &Request) -> bool {
    match hazard {
        Hazard::CutWatch => request.is_watch(),
        Hazard::ExpiredList => request.query.contains("continue="),
        Hazard::ExpiredToken => !request.token.is_empty(),
        Hazard::WebhookNotReady => {
            request.method != "GET"
                && GROUPS_WITH_WEBHOOKS.iter().any(|group| request.path.starts_with(group))
        }
        _ => true,
    }
}

impl From<&Mishap> for Answer {
    fn from(mishap: &Mishap) -> Self {
        match mishap.hazard {
            // Priority and fairness refuses in plain text.
            Hazard::Throttling => mishap
                .one_of([
                    Self::text(429, "Too many requests, please try again later.\n"),
                    Self::failure(429, "TooManyRequests", "storage is (re)initializing"),
                ])
                .header("retry-after", "0"),
            Hazard::ServerError => mishap.one_of([
                Self::failure(500, "", "etcdserver: leader changed"),
                Self::failure(
                    503,
                    "ServiceUnavailable",
                    "the server is currently unable to handle the request",
                ),
            ]),
            Hazard::GatewayPage => Self::gateway_page(mishap.one_of([502, 503, 504])),
            Hazard::LostRequest => Self::Drop,
            Hazard::LostReply => mishap.one_of([Self::ForwardThenDrop, Self::ForwardThenTimeOut]),
            Hazard::Stall => Self::ForwardAfter(mishap.delay()),
            Hazard::CutWatch => Self::ForwardFor(mishap.delay()),
            Hazard::ExpiredList => {
                Self::failure(410, "Expired", "The provided continue parameter is too old")
            }
            Hazard::ExpiredToken => Self::failure(401, "Unauthorized", "Unauthorized"),
            Hazard::WebhookNotReady => Self::failure(
                500,
                "InternalError",
                "Internal error occurred: failed calling webhook \"queues.sandbox.test\": failed to \
                 call webhook: no endpoints available for service \"admission\"",
            ),
        }
    }
}
