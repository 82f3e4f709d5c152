//! The settings that every vendor's block shares, and their fallback to the environment.

use std::time::Duration;

use gpufleet_plugin::{Attributes, Problem, Result, Secret};
use reqwest::{Certificate, Proxy, redirect, retry};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const REQUEST_TIMEOUT: Duration = Duration::from_mins(2);

/// How to reach a service. A vendor's settings take it in with `#[attribute(flatten)]`.
#[derive(Clone, Default, Attributes)]
pub struct Connection {
    /// Certificates to trust beside the system's, as PEM text, for a service behind a private CA.
    #[attribute(check = check_certificates)]
    pub ca_certificate: Option<String>,
    /// An `http`, `https`, `socks5` or `socks5h` proxy. Without it, `HTTPS_PROXY`, `HTTP_PROXY`,
    /// `ALL_PROXY` and `NO_PROXY` apply.
    #[attribute(check = check_proxy)]
    pub proxy_url: Option<Secret>,
    /// How long one request may take. Two minutes unless set.
    pub request_timeout: Option<Duration>,
}

impl Connection {
    pub(super) fn open(&self, base: &Url) -> Result<reqwest::Client> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("terraform-provider-gpufleet/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .retry(retry::never())
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(self.request_timeout.unwrap_or(REQUEST_TIMEOUT));
        if let Some(pem) = &self.ca_certificate {
            builder = builder.tls_certs_merge(certificates(pem).map_err(Problem::invalid)?);
        }
        if let Some(url) = &self.proxy_url {
            builder = builder.proxy(proxy(url.expose()).map_err(Problem::invalid)?);
        } else if is_loopback(base) {
            // As in the CLI itself: the environment's proxy has another loopback than ours.
            builder = builder.no_proxy();
        }
        builder.build().map_err(|error| {
            Problem::new("Cannot set up the connection", super::error::causes(error))
        })
    }
}

fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

fn certificates(pem: &str) -> Result<Vec<Certificate>, String> {
    let found = Certificate::from_pem_bundle(pem.as_bytes()).ok();
    found.filter(|found| !found.is_empty()).ok_or_else(|| {
        "This holds no PEM certificate. To read one from a file, use `file(\"ca.pem\")`.".to_owned()
    })
}

fn check_certificates(pem: &str) -> Result<(), String> {
    certificates(pem).map(drop)
}

fn proxy(text: &str) -> Result<Proxy, String> {
    let is_known = |url: &Url| matches!(url.scheme(), "http" | "https" | "socks5" | "socks5h");
    // The message leaves the address out, since it may hold a password.
    Url::parse(text).ok().filter(is_known).and_then(|url| Proxy::all(url).ok()).ok_or_else(|| {
        "A proxy's address starts with http://, https://, socks5:// or socks5h://.".to_owned()
    })
}

fn check_proxy(text: &str) -> Result<(), String> {
    proxy(text).map(drop)
}
