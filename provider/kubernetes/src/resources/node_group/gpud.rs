//! Asking GPUd about a group's members, through the API server's proxy to its pods.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use gpufleet_rules::inventory::{Gpud, Node};
use http::Method;
use serde_json::Value;

use super::Labels;
use crate::client::{Api, Json, Kind, Request, Selection, escape};

const PORT: u16 = 15132;
const NODES_AT_ONCE: usize = 32;

/// A sick node can leave a request unanswered, and must not hold up a refresh.
const TIMEOUT: Duration = Duration::from_secs(10);

struct Daemon {
    /// The path under which the API server passes requests on to it.
    proxy: String,
    command_line: String,
}

/// What GPUd says of each of these nodes on which it runs and answers, by the node's name.
pub async fn ask(nodes: &[&Node], api: Api<'_>) -> BTreeMap<String, Gpud> {
    let daemons = api.once("gpud", daemons(api)).await;
    let questions: Vec<_> = nodes
        .iter()
        .filter_map(|node| Some((node.name.clone(), daemons.get(&node.name)?)))
        .map(|(node, daemon)| async move { Some((node, daemon.ask(api).await?)) })
        .collect();
    let answers: Vec<_> = stream::iter(questions).buffer_unordered(NODES_AT_ONCE).collect().await;
    answers.into_iter().flatten().collect()
}

/// The pods of GPUd's chart, by node. Without the right to list them, there are none to ask.
async fn daemons(api: Api<'_>) -> Arc<BTreeMap<String, Daemon>> {
    let label = Labels::from([("app.kubernetes.io/name".to_owned(), "gpud".to_owned())]);
    let running = Selection::all(Kind::POD).labelled(&label).with_fields("status.phase=Running");
    let pods = api.list::<Value>(&running).await.unwrap_or_default();
    // Any project can put that label on a pod, but few may use the host's network, as GPUd does.
    let pods = pods.iter().filter(|pod| pod["spec"]["hostNetwork"] == true);
    Arc::new(
        pods.filter_map(|pod| Some((pod["spec"]["nodeName"].string()?, Daemon::of(pod)))).collect(),
    )
}

impl Daemon {
    fn of(pod: &Value) -> Self {
        let pods = Kind::POD.path(Some(pod["metadata"]["namespace"].text()));
        Self {
            proxy: format!("{pods}/https:{}:{PORT}/proxy", escape(pod.name())),
            command_line: pod["spec"]["containers"].to_string(),
        }
    }

    async fn ask(&self, api: Api<'_>) -> Option<Gpud> {
        let states = format!("/v1/states?components={}", Gpud::COMPONENTS.join(","));
        let both = async { tokio::join!(self.get("/machine-info", api), self.get(&states, api)) };
        let (machine, states) = tokio::time::timeout(TIMEOUT, both).await.ok()?;
        Some(Gpud::new(&machine.unwrap_or_default(), &states?, &self.command_line))
    }

    async fn get(&self, route: &str, api: Api<'_>) -> Option<Value> {
        let request = Request::new(Method::GET, format!("{}{route}", self.proxy), "ask GPUd");
        let reply = api.relay(&request).await.ok().filter(|reply| reply.status.is_success())?;
        serde_json::from_slice(&reply.body).ok()
    }
}
