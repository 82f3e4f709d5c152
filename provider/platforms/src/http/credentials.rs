//! Static and renewable credentials.

use std::path::PathBuf;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use futures::future::BoxFuture;
use gpufleet_plugin::{Context, Problem, Result, Secret, text};
use reqwest::header::HeaderValue;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// A token is renewed this long before it expires, or halfway through a shorter life.
const MARGIN: Duration = Duration::from_mins(1);

/// A bearer token that may expire.
pub struct Token {
    pub value: Secret,
    /// With `None`, a JWT's own `exp` counts, and any other token is kept until it is refused.
    pub lifetime: Option<Duration>,
}

/// Issues bearer tokens, as an exchange of client credentials does.
pub trait TokenSource: Send + Sync + 'static {
    fn issue<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Token>>;
}

/// What proves who is calling.
pub struct Credentials {
    pub(super) header: &'static str,
    prefix: &'static str,
    source: Option<Box<dyn TokenSource>>,
    /// Locked during a renewal, so that parallel calls share it.
    cached: Mutex<Option<CachedToken>>,
}

struct CachedToken {
    value: Secret,
    renew_at: Option<Instant>,
}

impl Credentials {
    /// `Authorization: Bearer TOKEN`.
    pub fn bearer(token: Secret) -> Self {
        Self { prefix: "Bearer ", ..Self::header("authorization", token) }
    }

    /// A key in a header of the vendor's own.
    pub fn header(header: &'static str, key: Secret) -> Self {
        let cached = Mutex::new(Some(CachedToken { value: key, renew_at: None }));
        Self { header, prefix: "", source: None, cached }
    }

    /// Bearer tokens that are renewed before they expire, and after a 401.
    pub fn renewable(source: impl TokenSource) -> Self {
        let source: Option<Box<dyn TokenSource>> = Some(Box::new(source));
        Self { header: "authorization", prefix: "Bearer ", source, cached: Mutex::default() }
    }

    /// A bearer token in the first line of a file that something else keeps fresh.
    pub fn token_file(path: impl Into<PathBuf>) -> Self {
        Self::renewable(TokenFile(path.into()))
    }

    pub(super) fn is_renewable(&self) -> bool {
        self.source.is_some()
    }

    /// The token to send. One that was `refused` is renewed, unless another call has done so already.
    pub(super) async fn current(&self, refused: Option<&Secret>, cx: &Context) -> Result<Secret> {
        let mut cached = cx.interruptible(self.cached.lock()).await?;
        let is_stale = |cached: &CachedToken| {
            Some(&cached.value) == refused || cached.renew_at.is_some_and(|at| at <= Instant::now())
        };
        if let Some(source) = self.source.as_ref().filter(|_| cached.as_ref().is_none_or(is_stale))
        {
            let Token { value, lifetime } = source.issue(cx).await?;
            let lifetime = lifetime.or_else(|| jwt_lifetime(value.expose()));
            let renew_at =
                lifetime.and_then(|life| Instant::now().checked_add(life - MARGIN.min(life / 2)));
            *cached = Some(CachedToken { value, renew_at });
        }
        Ok(cached.as_ref().map(|cached| cached.value.clone()).unwrap_or_default())
    }

    pub(super) fn header_value(&self, token: &Secret) -> Result<HeaderValue> {
        let text = format!("{}{}", self.prefix, token.expose().trim());
        let mut value = HeaderValue::from_str(&text).map_err(|_| {
            Problem::new(
                "Invalid credential",
                "The key or token holds a line break or a control character. Copy it again.",
            )
        })?;
        value.set_sensitive(true);
        Ok(value)
    }
}

fn jwt_lifetime(token: &str) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('='));
    let claims: serde_json::Value = serde_json::from_slice(&claims.ok()?).ok()?;
    let left = claims.get("exp")?.as_i64()?.saturating_sub(jiff::Timestamp::now().as_second());
    Some(Duration::from_secs(left.try_into().unwrap_or(0)))
}

struct TokenFile(PathBuf);

impl TokenSource for TokenFile {
    fn issue<'a>(&'a self, _cx: &'a Context) -> BoxFuture<'a, Result<Token>> {
        Box::pin(async move {
            let unreadable = |reason: String| Problem::new("Cannot read the token", reason);
            let text = text::read_file("The token file", &self.0).await.map_err(unreadable)?;
            match text.lines().next().unwrap_or_default().trim() {
                "" => Err(unreadable(format!("The first line of {} is empty.", self.0.display()))),
                line => Ok(Token { value: line.into(), lifetime: None }),
            }
        })
    }
}
