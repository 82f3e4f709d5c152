//! The form that each kind of fault takes in front of an API server.

use gpufleet_random_faults::{FaultInjector, FaultKind, InjectedFault};

use crate::{Answer, Request};

const GROUPS_WITH_WEBHOOKS: [&str; 3] =
    ["/apis/scheduling.volcano.sh/", "/apis/scheduling.run.ai/", "/apis/kueue.x-k8s.io/"];

pub(crate) fn answer(injector: &mut FaultInjector, request: &Request) -> Answer {
    let fault = injector.draw(&request.method, &request.path, |kind| can_happen(kind, request));
    fault.as_ref().map_or(Answer::Forward, Answer::from)
}

fn can_happen(kind: FaultKind, request: &Request) -> bool {
    match kind {
        FaultKind::CutWatch => request.is_watch(),
        FaultKind::ExpiredList => request.query.contains("continue="),
        FaultKind::ExpiredToken => !request.token.is_empty(),
        FaultKind::WebhookNotReady => {
            request.method != "GET"
                && GROUPS_WITH_WEBHOOKS.iter().any(|group| request.path.starts_with(group))
        }
        _ => true,
    }
}

impl From<&InjectedFault> for Answer {
    fn from(fault: &InjectedFault) -> Self {
        match fault.kind {
            // Priority and fairness refuses in plain text.
            FaultKind::Throttling => fault
                .one_of([
                    Self::text(429, "Too many requests, please try again later.\n"),
                    Self::failure(429, "TooManyRequests", "storage is (re)initializing"),
                ])
                .header("retry-after", "0"),
            FaultKind::ServerError => fault.one_of([
                Self::failure(500, "", "etcdserver: leader changed"),
                Self::failure(
                    503,
                    "ServiceUnavailable",
                    "the server is currently unable to handle the request",
                ),
            ]),
            FaultKind::GatewayPage => Self::gateway_page(fault.one_of([502, 503, 504])),
            FaultKind::LostRequest => Self::Drop,
            FaultKind::LostReply => fault.one_of([Self::ForwardThenDrop, Self::ForwardThenTimeOut]),
            FaultKind::Stall => Self::ForwardAfter(fault.delay()),
            FaultKind::CutWatch => Self::ForwardFor(fault.delay()),
            FaultKind::ExpiredList => {
                Self::failure(410, "Expired", "The provided continue parameter is too old")
            }
            FaultKind::ExpiredToken => Self::failure(401, "Unauthorized", "Unauthorized"),
            FaultKind::WebhookNotReady => Self::failure(
                500,
                "InternalError",
                "Internal error occurred: failed calling webhook \"queues.sandbox.test\": failed to \
                 call webhook: no endpoints available for service \"admission\"",
            ),
        }
    }
}
