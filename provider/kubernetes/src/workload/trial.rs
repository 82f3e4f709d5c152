//! The trial pod: a dry run of one pod of a template.
//!
//! The API server accepts a Deployment whose pods it will refuse, and changes the pods that it admits. Only the server
//! knows its defaults, policies and webhooks, so it is asked.

use std::collections::BTreeMap;
use std::time::Duration;

use gpufleet_rules::fit::{Gang, Source, Workload};
use gpufleet_rules::gpu::Platform;
use gpufleet_rules::scheduler::{QueueKey, QueueNaming};
use gpufleet_rules::{Attribute, Problem};
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::apply::{self, FieldPath};
use crate::client::{Api, ApiError, Kind};
use crate::view::View;

/// A request waits minutes for a webhook that is away, which no check is worth.
const TIMEOUT: Duration = Duration::from_secs(15);

/// Refusals that say nothing about the pod: the namespace is coming or going, or a webhook takes no dry run.
const INCONCLUSIVE: [&str; 3] =
    ["serviceaccount \"default\" not found", "is being terminated", "does not support dry run"];

/// The attribute that a refusal with these words is about.
const ATTRIBUTES: [(&str, &str); 7] = [
    ("looking up service account", "service_account"),
    ("no PriorityClass", "priority_class"),
    ("RuntimeClass", "runtime_class"),
    ("usage per Container", "resources"),
    ("usage per Pod", "resources"),
    ("to request ratio", "resources"),
    ("must specify", "resources"),
];

/// A pod template, and whose it is.
#[derive(Clone, Copy)]
pub struct Template<'a> {
    pub name: &'a str,
    pub project: &'a str,
    pub pod: &'a Value,
    /// Selects the pods that run now.
    pub selector: &'a BTreeMap<String, String>,
    /// How many replicas are to run.
    pub replicas: u32,
    /// How many pods make one replica, if it is a gang, and the label whose value their nodes must share.
    pub gang: Option<(u32, Option<&'a str>)>,
    pub quota: Option<&'a str>,
    pub node_group: Option<&'a str>,
    pub platform: Platform,
}

/// What the server made of a trial pod.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// The pod as it would be stored.
    Admitted(Value),
    /// Only a ResourceQuota's amounts stood in its way. A dry run is charged beside the pods that it would replace,
    /// so this is for our own arithmetic to judge.
    OverQuota(String),
    /// In the server's words.
    Refused(String),
    /// The user may not create pods.
    NotAllowed,
    Unknown,
}

impl Template<'_> {
    /// The function as the rules see it.
    pub fn workload(self, source: Source) -> Result<Workload, Problem> {
        Ok(Workload {
            name: self.name.to_owned(),
            project: self.project.to_owned(),
            node_group: self.node_group.map(str::to_owned),
            replicas: self.replicas,
            gang: self.gang.map(|(size, same)| Gang { size, same: same.map(str::to_owned) }),
            ..Workload::of_pod(&pruned(self.pod), source, self.platform)?
        })
    }

    /// `pod` with the label of its queue, where the scheduler copies that from the workload to its pods.
    pub async fn queued(self, pod: &Value, view: View<'_>) -> Value {
        let (mut pod, scheduler) = (pod.clone(), self.platform.scheduler);
        if let QueueNaming::Key(key, QueueKey::Label) = scheduler.profile().queue_naming {
            let queue = match self.quota {
                Some(quota) => Some(quota.to_owned()),
                None => view.default_quota(self.project, scheduler).await,
            };
            FieldPath::new(&["metadata", "labels", key]).set(&mut pod, json!(queue));
        }
        pod
    }

    /// Makes `workload` as large as its trial pod turned out.
    pub fn measure(self, workload: &mut Workload, verdict: &Verdict, source: Source) {
        if let Verdict::Admitted(pod) = verdict
            && let Ok(admitted) = Workload::of_pod(pod, source, self.platform)
        {
            workload.measure(admitted);
        }
    }

    /// A refusal of its trial pod, at the attribute that it is likeliest to be about.
    pub fn refusal(self, message: &str, source: Source) -> Problem {
        let named = ATTRIBUTES.iter().find(|(words, _)| message.contains(words)).map(|it| it.1);
        let at = named.or(source.patch.map(|_| "pod_patch")).map(Attribute::new);
        let summary = format!("The cluster would refuse the pods of function {:?}", self.name);
        at.unwrap_or_default()
            .problem(summary, format!("The server said of a trial pod: {message}"))
    }
}

/// Sends one pod of this template as a dry run.
pub async fn send(name: &str, project: &str, template: &Value, api: Api<'_>) -> Verdict {
    let key = Kind::POD.within(project, &format!("{name}-trial"));
    let mut pod = apply::addressed(&key, &pruned(template));
    // Policies refuse a pod with no owner. This one is no controller, since Kueue's webhook looks a controller up,
    // and refuses the pod if there is none.
    pod["metadata"]["ownerReferences"] = json!([{
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "name": key.name,
        "uid": "00000000-0000-0000-0000-000000000000",
    }]);
    match timeout(TIMEOUT, Box::pin(api.dry_run(&key, &pod))).await {
        Ok(Ok(admitted)) => Verdict::Admitted(admitted),
        Ok(Err(error)) => Verdict::of(&error),
        Err(_) => Verdict::Unknown,
    }
}

impl Verdict {
    fn of(error: &ApiError) -> Self {
        let message = error.message();
        if error.lacks_right() {
            Self::NotAllowed
        } else if !error.is_denial() || INCONCLUSIVE.iter().any(|words| message.contains(words)) {
            Self::Unknown
        } else if message.contains("exceeded quota") {
            Self::OverQuota(message.to_owned())
        } else {
            Self::Refused(message.to_owned())
        }
    }
}

fn pruned(template: &Value) -> Value {
    let mut pod = template.clone();
    apply::prune(&mut pod);
    pod
}
