//! Whether a node can still come for a pod that has none.

use gpufleet_rules::fit::{Prospect, Source, Workload};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Pod;
use serde_json::Value;

use super::{Cause, Outlook, events, pod};
use crate::client::Api;
use crate::view::View;
use crate::view::node_group::GROUP_KEY;
use crate::workload::queue::scheduler_of;

/// Adds to the `cause` what autoscalers will do about it, where nothing but the lack of a node holds `pods` back.
pub async fn revise(cause: Cause, pods: &[Pod], workload: &Value, api: Api<'_>) -> Cause {
    let now = Timestamp::now();
    let is_blocked =
        |pod: &&Pod| pod::cause(pod, now).is_some_and(|it| it.outlook == Outlook::Blocked);
    let blocked: Vec<_> = pods.iter().filter(is_blocked).collect();
    let lack_nodes =
        cause.outlook == Outlook::Blocked && blocked.iter().all(|pod| pod::lacks_node(pod));
    let Some(pod) = blocked.into_iter().find(|pod| lack_nodes && !pod::is_gated(pod)) else {
        return cause;
    };
    match Box::pin(prospect(pod, workload, api)).await {
        Some(Prospect::Possible(text)) => {
            Cause::new(Outlook::AwaitsNode, format!("{}\n{text}", cause.text))
        }
        Some(Prospect::RuledOut(text)) => {
            Cause::new(cause.outlook, format!("{}\n{text}", cause.text))
        }
        None => cause,
    }
}

async fn prospect(pod: &Pod, workload: &Value, api: Api<'_>) -> Option<Prospect> {
    if pod::is_promised_a_node(&events(pod, api).await.unwrap_or_default()) {
        return Some(Prospect::Possible("An autoscaler is adding a node for it.".to_owned()));
    }
    let (view, group) =
        (View::fresh(api), workload["metadata"]["annotations"][GROUP_KEY].as_str()?);
    let most = view.node_group(group).await.as_option()?.autoscaled?.max_nodes;
    if !view.may_grow(Some(group)).await {
        return Some(Prospect::RuledOut(format!(
            "Node group {group:?} has its max_nodes of {most}."
        )));
    }
    let platform = scheduler_of(workload).into();
    let workload =
        Workload::of_pod(&serde_json::to_value(pod).ok()?, Source::default(), platform).ok()?;
    let of_autoscalers = view.autoscalers().await.and_then(|it| it.prospect(&workload, platform));
    of_autoscalers
        .or_else(|| Some(Prospect::Possible(format!("Node group {group:?} can still get a node."))))
}
