//! Deleting: the guard against destroying work, and objects that are on their way out.

use std::time::Duration;

use gpufleet_plugin::{Context, Field, Plan, Problem, Progress, Resource, Result};
use tokio::time::Instant;

use super::Runai;
use super::api::{self, Object};
use super::status::Status;
use crate::http::Error;

/// The pods of a function that was just undeployed are still listed while they end.
const FUNCTION_LINGERS: Duration = Duration::from_secs(90);
const MOST_NAMED: usize = 5;

/// Plans a new object in place of one that is being deleted, which would otherwise pass for unchanged.
pub fn replace_if_leaving<R: Resource, S>(
    plan: &mut Plan<R>,
    field: Field<S>,
    status: fn(&R) -> &Status,
) {
    if plan.prior().is_some_and(|prior| status(prior).phase == api::DELETING) {
        plan.set_unknown(field);
        plan.replace(field);
    }
}

impl Runai {
    /// Fails if a project or a cluster has workloads, once those that are on their way out have gone.
    pub(super) async fn refuse_work(
        &self,
        noun: &str,
        name: &str,
        filter: (&str, &str),
        cx: &Context,
    ) -> Result<()> {
        let start = Instant::now();
        let is_leaving = |workload: &api::Workload| {
            workload.is_leaving()
                || (workload.r#type == api::NVCF_FUNCTION && start.elapsed() < FUNCTION_LINGERS)
        };
        cx.wait(&format!("the workloads of the {noun} to end"), || async {
            match self.list::<api::Workload>(&[filter], cx).await?.as_slice() {
                [] => Ok(Progress::Done(())),
                leaving if leaving.iter().all(is_leaving) => Ok(Progress::Waiting(named(leaving))),
                staying => Err(Problem::new(
                    format!("The {noun} {name:?} still has workloads"),
                    format!(
                        "{}\n\nDelete them first, or apply `force_destroy = true` and destroy \
                        again.",
                        named(staying)
                    ),
                )),
            }
        })
        .await
    }

    /// Waits until an object whose deletion was accepted is gone.
    pub(super) async fn removal<T: Object>(&self, id: &str, cx: &Context) -> Result<()> {
        cx.watch(&format!("the {} to be deleted", T::NOUN), || async {
            Ok(match self.remains::<T>(id, cx).await? {
                Some(_) => Progress::Waiting("its cluster has not confirmed it.".to_owned()),
                None => Progress::Done(()),
            })
        })
        .await
    }

    /// What is left of an object whose deletion was accepted. The right to read it may go with it.
    pub(super) async fn remains<T: Object>(
        &self,
        id: &str,
        cx: &Context,
    ) -> Result<Option<T>, Error> {
        match self.find(id, cx).await {
            Err(error) if error.status() == Some(403) => Ok(None),
            outcome => outcome,
        }
    }
}

fn named(workloads: &[api::Workload]) -> String {
    let describe = |it: &api::Workload| {
        format!("{}/{} ({}, {})", it.project_name, it.name, it.r#type, it.phase)
    };
    let first: Vec<_> = workloads.iter().take(MOST_NAMED).map(describe).collect();
    match workloads.len().saturating_sub(MOST_NAMED) {
        0 => format!("{}.", first.join(", ")),
        more => format!("{}, and {more} more.", first.join(", ")),
    }
}
