//! Phases, and waiting for a cluster to report them.

use gpufleet_plugin::{Attributes, Context, Problem, Progress};

use super::Runai;
use super::api::{self, Named, non_empty};

#[derive(Clone, Default, Attributes)]
pub struct Status {
    /// Whether it can be used.
    pub ready: bool,
    /// The phase, in Run:ai's words.
    pub phase: String,
    /// Why it is not ready, if Run:ai says.
    pub reason: Option<String>,
}

impl Status {
    pub fn new(phase: &str, ready: &[&str], reason: Option<String>) -> Self {
        let ready = ready.contains(&phase);
        Self {
            ready,
            phase: phase.to_owned(),
            reason: reason.and_then(non_empty).filter(|_| !ready),
        }
    }

    /// Completes "waiting for …:".
    pub fn describe(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" {reason}")).unwrap_or_default();
        format!("it is {}.{reason}", self.phase)
    }
}

/// An object whose phase only its cluster's report can settle.
pub trait Reported: Named {
    fn status(&self) -> Status;

    fn is_settled(&self) -> bool {
        self.status().ready
    }
}

impl Runai {
    /// Waits for the cluster to take in a write, and returns the object as it was last seen.
    ///
    /// A failed wait is a warning. An error would taint the object, and the next apply would delete it.
    pub(super) async fn settle<T: Reported>(&self, written: T, cx: &Context) -> T {
        let what = format!("the {} {:?}", T::NOUN, written.name());
        let settled = cx.watch(&what, || async {
            let live: T = self.get(written.id(), cx).await?;
            if live.is_settled() {
                return Ok(Progress::Done(live));
            }
            if let Some(disconnection) = self.disconnection(live.cluster_id(), cx).await {
                let detail = format!(
                    "{disconnection} So {what} is {} until it connects. With `wait = \
                    false` this is not shown.",
                    live.status().phase
                );
                return Err(Problem::new("The cluster is not connected", detail));
            }
            Ok(Progress::Waiting(live.status().describe()))
        });
        settled.await.unwrap_or_else(|problem| {
            cx.warn(
                problem.note(
                    "Run:ai has stored the change. `status` shows when the cluster has it too.",
                ),
            );
            written
        })
    }

    /// A sentence that says that the cluster is not connected, if that is known.
    pub(super) async fn disconnection(&self, cluster_id: &str, cx: &Context) -> Option<String> {
        let cluster = self.find::<api::Cluster>(cluster_id, cx).await.ok()??;
        (!cluster.reports())
            .then(|| format!("The cluster {:?} is {}.", cluster.name, cluster.status.state))
    }
}
