//! Why a request failed, and whether to send it again.

use std::time::Duration;

use gpufleet_plugin::Problem;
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
    details: Details,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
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

    pub fn code(&self) -> Option<u16> {
        match self {
            Self::Refused(status) => Some(status.code),
            Self::Foreign(code) => Some(code.as_u16()),
            _ => None,
        }
    }

    /// For how long to keep trying. A denial is never tried again.
    pub fn patience(&self) -> Duration {
        Duration::from_secs(match self {
            // A webhook that was just installed takes a while to serve.
            Self::Refused(status) if status.message.contains("failed calling webhook") => 120,
            // A field that the CRD lacks is a 500 too.
            Self::Refused(status) if status.message.contains("failed to create typed") => 0,
            Self::Refused(Status { code: 429, .. })
            | Self::Foreign(StatusCode::TOO_MANY_REQUESTS) => 120,
            Self::Refused(Status { code: 500.., .. }) | Self::Broken(_) => 15,
            Self::Foreign(code) if code.is_server_error() || code.is_success() => 15,
            Self::Unreachable(reason) if !reason.contains("certificate") => 2,
            _ => 0,
        })
    }

    pub fn leaves_doubt(&self) -> bool {
        matches!(
            self,
            Self::Broken(_) | Self::Foreign(_) | Self::Refused(Status { code: 500.., .. })
        )
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Refused(status) => {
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
        !self.cause.patience().is_zero()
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
