//! The one HTTP layer, which every vendor's module uses.
//!
//! ```text
//! let client = Client::new(&VENDOR, base_url("acme.url", &url)?, &settings.connection)?
//!     .with_credentials(Credentials::bearer(token));
//!
//! let found: Option<Project> = client.get(["projects", &id]).find(cx).await?;
//! client.put(["projects", &id]).json(&body).send::<Ignored>(cx).await?;
//! client.post(["projects"]).json(&body).create(cx, OnRepeat::Refused, || by_name(cx)).await?;
//! client.delete(["projects", &id]).remove(cx, || by_name(cx)).await?;
//! ```
//!
//! | Concern | What happens |
//! |---|---|
//! | Retries | After a 408, a 429 or a failure to connect, always. After a 500, 502, 503, 504 or a lost reply, only where a repeat is safe |
//! | Waits | Backoff or `Retry-After`, through the `Context`, so that a stop or a timeout ends them |
//! | 401 | A renewable token is renewed, once for all calls, and the request is sent once more |
//! | Redirects | Never followed, so credentials reach only the configured host |
//! | Secrets | Headers and bodies are never logged, and what a refusal quotes of them is removed |

mod client;
mod connection;
mod create;
mod credentials;
mod error;
mod paging;
mod redact;
mod refusal;
mod remove;
mod request;
mod retry;
mod settings;
#[cfg(test)]
mod tests;

pub use client::Client;
pub use connection::Connection;
pub use create::OnRepeat;
pub use credentials::{Credentials, Token, TokenSource};
pub use error::Error;
pub use paging::{Page, all_pages};
pub use redact::sanitize;
pub use refusal::{Refusal, Vendor};
pub use request::{Ignored, Request};
pub use settings::{base_url, check_url, from_env, missing_server, missing_setting, token_from};
