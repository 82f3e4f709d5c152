//! Why a request failed, and whether to send it again.

use std::time::Duration;

use gpufleet_plugin::{Problem, Secret};
use http::StatusCode;
use serde::Deserialize;

/// A failed request. It converts into the diagnostic that says what was tried, where, and what to do.
#[derive(Clone, Debug)]
pub struct ApiError {
    /// Completes "could not …".
    pub(super) action: String,
    pub(super) server: String,
    pub(super) cause: Box<Cause>,
    /// Whether an earlier try may have taken effect unseen.
    pub(super) after_doubt: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Cause {
    /// The API server's own answer.
    Refused(Status),
    /// Admission could not count the object against a ResourceQuota, which others were changing.
    QuotaBusy(Status),
    /// An answer that is not the API's, such as a gateway's error page.
    Foreign(StatusCode),
    /// No connection was made, so nothing was sent.
    Unreachable(String),
    /// The request may have arrived, but no whole answer did.
    Broken(String),
    Credentials(String),
    Interrupted(Problem),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    kind: String,
    code: u16,
    reason: String,
    message: String,
    details: Box<Details>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
    /// The plural, as in a path.
    kind: String,
}

impl Status {
    fn is_webhook_away(&self) -> bool {
        self.code >= 500 && self.message.contains("failed calling webhook")
    }

    /// A 500 that a second try would only repeat: a field that the CRD lacks, or a webhook's denial.
    fn is_verdict(&self) -> bool {
        ["failed to create typed", "denied the request"]
            .iter()
            .any(|sign| self.message.contains(sign))
    }

    /// A 403 from admission that has yet to load its caches, or to see a new ResourceQuota counted.
    fn is_too_early(&self) -> bool {
        let signs = ["not yet ready to handle request", "status unknown for quota"];
        self.code == 403 && signs.iter().any(|sign| self.message.contains(sign))
    }
}

impl Cause {
    pub fn of_reply(code: StatusCode, body: &[u8]) -> Self {
        match serde_json::from_slice::<Status>(body) {
            Ok(status) if status.kind == "Status" => {
                Self::Refused(Status { code: code.as_u16(), ..status })
            }
            _ => Self::Foreign(code),
        }
    }

    /// Tells a conflict over another object from one over the object at `path`.
    pub fn met_at(self, path: &str) -> Self {
        match self {
            Self::Refused(status)
                if status.code == 409
                    && status.details.kind == "resourcequotas"
                    && !path.contains("/resourcequotas/") =>
            {
                Self::QuotaBusy(status)
            }
            other => other,
        }
    }

    /// An authenticating proxy may quote the token that it refuses. It goes here and now, since an error can be
    /// shared with calls that never held that token.
    pub fn without(mut self, token: Option<&Secret>) -> Self {
        let token = token.map(Secret::expose).filter(|token| !token.is_empty());
        if let (Self::Refused(status), Some(token)) = (&mut self, token) {
            status.message = status.message.replace(token, "(hidden)");
        }
        self
    }

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::Foreign(code) => Some(code.as_u16()),
            _ => None,
        }
    }

    /// For how long to keep trying. A denial is never tried again.
    pub fn retry_window(&self, has_answered_before: bool) -> Duration {
        Duration::from_secs(match self {
            // A webhook that was just installed takes a while to serve.
            Self::Refused(status) if status.is_webhook_away() => 120,
            Self::Refused(status) if status.is_verdict() => 0,
            Self::Refused(status) if status.is_too_early() => 15,
            Self::Refused(Status { code: 429, .. })
            | Self::Foreign(StatusCode::TOO_MANY_REQUESTS) => 120,
            Self::Unreachable(reason) if reason.contains("certificate") => 0,
            // Most often a wrong address, which the user should hear of soon.
            Self::Unreachable(_) if !has_answered_before => 2,
            Self::Unreachable(_)
            | Self::QuotaBusy(_)
            | Self::Foreign(StatusCode::REQUEST_TIMEOUT) => 15,
            _ if self.leaves_doubt() => 15,
            _ => 0,
        })
    }

    /// Whether the server may have acted on the request all the same.
    pub fn leaves_doubt(&self) -> bool {
        match self {
            Self::Refused(status) => {
                status.code >= 500 && !status.is_webhook_away() && !status.is_verdict()
            }
            Self::Foreign(code) => code.is_server_error() || code.is_success(),
            Self::Broken(_) => true,
            _ => false,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Refused(status) | Self::QuotaBusy(status) => {
                format!("The server answered {}: {}", status.code, status.message)
            }
            Self::Foreign(code) => {
                format!(
                    "The answer was {code}, but not from the Kubernetes API. Is a proxy or a \
                     gateway in the way?"
                )
            }
            Self::Unreachable(reason) => format!("The server cannot be reached: {reason}"),
            Self::Broken(reason) => format!("No whole answer came: {reason}"),
            Self::Credentials(reason) => format!("There are no credentials: {reason}"),
            Self::Interrupted(problem) => problem.to_string(),
        }
    }
}

impl ApiError {
    fn status(&self) -> Option<&Status> {
        if let Cause::Refused(status) = &*self.cause { Some(status) } else { None }
    }

    /// What the API server said, or nothing if it did not answer.
    pub fn message(&self) -> &str {
        self.status().map_or("", |status| &status.message)
    }

    pub fn is_forbidden(&self) -> bool {
        self.status().is_some_and(|status| status.code == 403)
    }

    /// Whether the server looked at the request and said no, as it would again.
    pub fn is_denial(&self) -> bool {
        !self.is_outage()
            && self
                .status()
                .is_some_and(|status| [400, 403, 422].contains(&status.code) || status.is_verdict())
    }

    /// Whether the user lacks a right, as opposed to a policy refusing the object.
    pub fn lacks_right(&self) -> bool {
        self.is_forbidden()
            && self.message().contains(" cannot ")
            && self.message().contains("User ")
    }

    /// Whether the call timed out or was stopped before there was an answer.
    pub fn is_interruption(&self) -> bool {
        matches!(*self.cause, Cause::Interrupted(_))
    }

    /// Whether the server is out of reach or failing, as opposed to refusing.
    pub(super) fn is_outage(&self) -> bool {
        !self.cause.retry_window(true).is_zero()
    }

    /// Whether the server's validation refused what was sent.
    pub fn is_invalid(&self) -> bool {
        self.cause.code() == Some(422)
    }

    pub fn is_conflict(&self) -> bool {
        self.status().is_some_and(|status| status.code == 409)
    }

    /// Whether the request, or an earlier try of it, may have taken effect.
    pub fn may_have_happened(&self) -> bool {
        self.after_doubt || self.cause.leaves_doubt()
    }

    /// Whether this is the API's own word that the object of this name does not exist.
    pub fn is_absence_of(&self, name: &str) -> bool {
        self.status()
            .is_some_and(|status| status.reason == "NotFound" && status.details.name == name)
    }

    pub(super) fn is_404(&self) -> bool {
        self.cause.code() == Some(404)
    }
}

impl From<ApiError> for Problem {
    fn from(error: ApiError) -> Self {
        if let Cause::Interrupted(problem) = *error.cause {
            return problem;
        }
        let advice = match error.cause.code() {
            Some(401) => {
                "\n\nThe credentials were refused. Check that they are for this cluster and have not expired."
            }
            Some(403) if error.lacks_right() => {
                "\n\nGrant that right. The provider's guide to RBAC lists all it needs."
            }
            _ => "",
        };
        let detail = format!("{}{advice}\n\nServer: {}", error.cause.describe(), error.server);
        Self::new(format!("Could not {}", error.action), detail)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn refusal(code: u16, message: &str, about: &str) -> Cause {
        let status = json!({ "kind": "Status", "message": message, "details": { "kind": about } });
        Cause::of_reply(code.try_into().unwrap(), status.to_string().as_bytes())
    }

    fn page(code: u16) -> Cause {
        Cause::of_reply(code.try_into().unwrap(), b"<html>")
    }

    #[test]
    fn each_failure_has_its_retry_window_and_only_some_may_have_taken_effect() {
        let conflict =
            |path| refusal(409, "the object has been modified", "resourcequotas").met_at(path);
        let cases = [
            (refusal(500, "etcdserver: leader changed", ""), 15, true),
            (refusal(504, "request did not complete within requested timeout", ""), 15, true),
            (refusal(500, "failed calling webhook \"a\": connection refused", ""), 120, false),
            (
                refusal(
                    500,
                    "failed to create typed patch object: field not declared in schema",
                    "",
                ),
                0,
                false,
            ),
            (refusal(500, "admission webhook \"a\" denied the request: no", ""), 0, false),
            (refusal(400, "admission webhook \"a\" denied the request: no", ""), 0, false),
            (refusal(403, "exceeded quota: cap", ""), 0, false),
            (refusal(403, "status unknown for quota: cap, resources: services", ""), 15, false),
            (refusal(403, "not yet ready to handle request", ""), 15, false),
            (refusal(429, "slow down", ""), 120, false),
            (conflict("/api/v1/namespaces/a/services/b"), 15, false),
            (conflict("/api/v1/namespaces/a/resourcequotas/b"), 0, false),
            (page(200), 15, true),
            (page(302), 0, false),
            (page(404), 0, false),
            (page(408), 15, false),
            (page(429), 120, false),
            (page(502), 15, true),
            (Cause::Broken("reset".into()), 15, true),
            (Cause::Unreachable("refused".into()), 15, false),
            (Cause::Unreachable("invalid peer certificate".into()), 0, false),
        ];
        for (cause, seconds, doubt) in cases {
            assert_eq!(
                (cause.retry_window(true).as_secs(), cause.leaves_doubt()),
                (seconds, doubt),
                "{cause:?}"
            );
        }
        assert_eq!(Cause::Unreachable("refused".into()).retry_window(false).as_secs(), 2);
    }
}
