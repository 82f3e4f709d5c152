//! A connection to one base address.

use std::sync::Arc;

use gpufleet_plugin::{Problem, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::{Connection, Credentials, Request, Vendor};

/// Everything but the unreserved characters of RFC 3986.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// Makes requests under one base address. Clones share their connections and their token.
#[derive(Clone)]
pub struct Client {
    pub(super) vendor: &'static Vendor,
    pub(super) http: reqwest::Client,
    pub(super) headers: HeaderMap,
    pub(super) credentials: Option<Arc<Credentials>>,
    base: Url,
}

impl Client {
    /// A client with no credentials yet. It opens no connection until its first request.
    pub fn new(vendor: &'static Vendor, base: Url, connection: &Connection) -> Result<Self> {
        let http = connection.open(&base)?;
        Ok(Self { vendor, http, base, headers: HeaderMap::new(), credentials: None })
    }

    #[must_use]
    pub fn with_credentials(self, credentials: Credentials) -> Self {
        Self { credentials: Some(Arc::new(credentials)), ..self }
    }

    /// Sends a header with every request.
    pub fn with_header(mut self, name: &'static str, value: &str) -> Result<Self> {
        let header = name.parse::<HeaderName>().ok().zip(HeaderValue::from_str(value).ok());
        let (name, value) = header.ok_or_else(|| {
            Problem::invalid(format!("{value:?} cannot be sent as the header `{name}`."))
        })?;
        self.headers.insert(name, value);
        Ok(self)
    }

    /// The same client at another address of the same vendor.
    #[must_use]
    pub fn at(&self, base: Url) -> Self {
        Self { base, ..self.clone() }
    }

    /// The same client with these segments added to its base address.
    pub fn under(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.url(path).map(|base| self.at(base))
    }

    pub fn base(&self) -> &Url {
        &self.base
    }

    pub fn get(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Request<'_> {
        Request::new(self, Method::GET, self.url(path))
    }

    pub fn post(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Request<'_> {
        Request::new(self, Method::POST, self.url(path))
    }

    pub fn put(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Request<'_> {
        Request::new(self, Method::PUT, self.url(path))
    }

    pub fn patch(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Request<'_> {
        Request::new(self, Method::PATCH, self.url(path))
    }

    pub fn delete(&self, path: impl IntoIterator<Item: AsRef<str>>) -> Request<'_> {
        Request::new(self, Method::DELETE, self.url(path))
    }

    /// Each segment stays one segment, whatever it holds.
    fn url(&self, segments: impl IntoIterator<Item: AsRef<str>>) -> Result<Url> {
        let mut path = self.base.path().trim_end_matches('/').to_owned();
        for segment in segments {
            let segment = segment.as_ref();
            // No escaping keeps these from naming the collection or its parent.
            if matches!(segment, "" | "." | "..") {
                return Err(Problem::invalid(format!("{segment:?} cannot be a name or an id.")));
            }
            path.push('/');
            path.extend(utf8_percent_encode(segment, ESCAPED));
        }
        let mut url = self.base.clone();
        url.set_path(&path);
        Ok(url)
    }
}
