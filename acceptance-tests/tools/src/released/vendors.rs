//! The requests that a release sent to the vendors' fakes. Sent again, they leave new fakes as that
//! release would have, but for the ids that a fake makes up.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_fakes::{Exchange, Server};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Renames;
use crate::vendors::Vendors;

/// What any HTTP client adds by itself.
const INCIDENTAL_HEADERS: [&str; 5] =
    ["accept", "accept-encoding", "content-length", "host", "user-agent"];

/// By vendor, in order.
pub type Requests = BTreeMap<String, Vec<Request>>;

#[derive(Serialize, Deserialize)]
pub struct Request {
    method: String,
    path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    query: Vec<(String, String)>,
    headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    body: Value,
    status: u16,
    /// The ids and tokens that this reply was the first to give, by their JSON pointers in it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    issued: BTreeMap<String, String>,
}

pub fn record(vendors: &Vendors, state: &Value) -> Requests {
    let of = |(name, server): (&str, &Server)| (name.to_owned(), requests(&server.log(), state));
    vendors.servers().into_iter().map(of).collect()
}

fn requests(log: &[Exchange], state: &Value) -> Vec<Request> {
    let mut requests: Vec<_> = log.iter().map(Request::of).collect();
    let in_use = json!([requests, state]).to_string();
    let mut seen = BTreeSet::new();
    for (request, exchange) in requests.iter_mut().zip(log) {
        let sent = json!(request).to_string();
        collect_ids(&exchange.reply, String::new(), &mut request.issued);
        request.issued.retain(|_, id| {
            seen.insert(id.clone()) && !sent.contains(&*id) && in_use.contains(&*id)
        });
    }
    requests
}

fn collect_ids(value: &Value, pointer: String, found: &mut BTreeMap<String, String>) {
    match value {
        Value::String(text) if is_made_up(text) => _ = found.insert(pointer, text.clone()),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect_ids(item, format!("{pointer}/{index}"), found);
            }
        }
        Value::Object(entries) => {
            for (key, entry) in entries {
                let key = key.replace('~', "~0").replace('/', "~1");
                collect_ids(entry, format!("{pointer}/{key}"), found);
            }
        }
        _ => {}
    }
}

/// Whether it is shaped like a UUID, a MongoDB id or a token.
fn is_made_up(text: &str) -> bool {
    text.len() >= 24
        && text.contains(|it: char| it.is_ascii_digit())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

/// From each fake's loopback address to a name that stays the same.
pub fn addresses_to_names(vendors: &Vendors) -> Renames {
    let rename = |(name, server): (&str, &Server)| {
        (server.url().trim_start_matches("http://").to_owned(), format!("{name}.fake.test"))
    };
    Renames(vendors.servers().into_iter().map(rename).collect())
}

impl Request {
    fn of(exchange: &Exchange) -> Self {
        let Exchange { method, path, query, mut headers, body, status, .. } = exchange.clone();
        headers.retain(|name, _| !INCIDENTAL_HEADERS.contains(&name.as_str()));
        Self { method, path, query, headers, body, status, issued: BTreeMap::new() }
    }

    #[cfg(test)]
    async fn send(self, client: &reqwest::Client, url: &str) -> anyhow::Result<Value> {
        let Self { method, path, query, headers, body, status, .. } = self;
        let url = reqwest::Url::parse_with_params(&format!("{url}{path}"), query)?;
        let request = client.request(method.parse()?, url);
        let request = headers.iter().fold(request, |it, (name, value)| it.header(name, value));
        let request = match body {
            Value::Null => request,
            Value::String(text) => request.body(text),
            json => request.body(json.to_string()),
        };
        let reply = request.send().await?;
        let (answer, text) = (reply.status().as_u16(), reply.text().await?);
        // A read is repeated only because a fake's time passes by reads.
        anyhow::ensure!(
            method == "GET" || answer == status,
            "{method} {path} got {status} then, and {answer} now: {text}"
        );
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }
}

/// Sends the requests to new fakes, and returns what turns a stored state into theirs.
#[cfg(test)]
#[tokio::main(flavor = "current_thread")]
pub async fn replay(requests: &Requests, vendors: &Vendors) -> anyhow::Result<Renames> {
    let addresses = addresses_to_names(vendors).0.into_iter();
    let mut renames = Renames(addresses.map(|(address, name)| (name, address)).collect());
    let client = reqwest::Client::builder().no_proxy().build()?;
    for (vendor, server) in vendors.servers() {
        for then in requests.get(vendor).into_iter().flatten() {
            let now: Request = serde_json::from_str(&renames.apply(&json!(then).to_string()))?;
            let reply = now.send(&client, server.url()).await?;
            for (pointer, old) in &then.issued {
                let Some(new) = reply.pointer(pointer).and_then(Value::as_str) else {
                    anyhow::bail!("{} {} no longer gives {pointer}", then.method, then.path);
                };
                renames.0.insert(old.clone(), new.to_owned());
            }
        }
    }
    Ok(renames)
}
