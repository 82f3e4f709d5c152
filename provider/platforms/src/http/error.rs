//! Why a request failed.

use std::error::Error as _;
use std::time::Duration;

use gpufleet_plugin::Problem;
use reqwest::StatusCode;

/// A failed request. `?` turns it into a [`Problem`] that names the request and quotes the vendor.
#[derive(Debug)]
pub struct Error {
    pub(super) kind: Kind,
    problem: Problem,
}

#[derive(Debug)]
pub(super) enum Kind {
    /// Nothing was sent, and trying again would not help.
    Unsent,
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The request may have arrived, but no whole reply did.
    Lost,
    /// The reply is too large, or is a success that cannot be decoded.
    Unreadable,
    Refused {
        status: StatusCode,
        message: String,
        is_gone: bool,
        retry_after: Option<Duration>,
    },
}

impl Error {
    pub(super) fn new(kind: Kind, problem: Problem) -> Self {
        Self { kind, problem }
    }

    /// The status of a refusal.
    pub fn status(&self) -> Option<u16> {
        match &self.kind {
            Kind::Refused { status, .. } => Some(status.as_u16()),
            _ => None,
        }
    }

    /// The vendor's words in a refusal, with secrets removed. Empty for any other failure.
    pub fn message(&self) -> &str {
        match &self.kind {
            Kind::Refused { message, .. } => message,
            _ => "",
        }
    }

    /// Whether it is a refusal with this status whose message contains `fragment`.
    pub fn is(&self, status: u16, fragment: &str) -> bool {
        self.status() == Some(status) && self.message().contains(fragment)
    }

    /// Whether the vendor said that the object does not exist.
    pub fn is_gone(&self) -> bool {
        matches!(self.kind, Kind::Refused { is_gone: true, .. })
    }

    /// Whether the server may have carried the request out all the same.
    pub fn may_have_happened(&self) -> bool {
        match &self.kind {
            Kind::Unsent | Kind::Unreachable => false,
            Kind::Lost | Kind::Unreadable => true,
            Kind::Refused { status, .. } => status.is_server_error(),
        }
    }

    /// Whether the same request may fare better later.
    pub(super) fn is_transient(&self) -> bool {
        matches!(self.kind, Kind::Lost) || matches!(self.status(), Some(500 | 502..=504))
    }

    pub(super) fn retry_after(&self) -> Option<Duration> {
        match self.kind {
            Kind::Refused { retry_after, .. } => retry_after,
            _ => None,
        }
    }

    /// Adds a paragraph to what the user reads.
    #[must_use]
    pub fn note(self, paragraph: impl std::fmt::Display) -> Self {
        Self { problem: self.problem.note(paragraph), ..self }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(Kind::Unsent, problem)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let is_outage = error.is_transient()
            || matches!(error.kind, Kind::Unreachable)
            || matches!(error.status(), Some(408 | 429));
        if is_outage { error.problem.outage() } else { error.problem }
    }
}

/// The chain of causes, since the outermost says no more than "error sending request".
pub(super) fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes: Vec<_> = std::iter::successors(error.source(), |&cause| cause.source())
        .map(|it| it.to_string())
        .collect();
    if causes.is_empty() { error.to_string() } else { causes.join(": ") }
}
