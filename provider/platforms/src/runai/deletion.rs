//! Deleting: the guard against destroying work, and objects that are on their way out.

use std::time::Duration;

use gpufleet_plugin::{Context, Field, Plan, Problem, Progress, Resource, Result};
use tokio::time::Instant;

use super::Runai;
use super::api::{self, Named, Object};
use super::status::Status;
use crate::http::Error;

/// The pods of a function that was just undeployed are still listed while they end.
const FUNCTION_LINGERS: Duration = Duration::from_secs(90);
const MOST_NAMED: usize = 5;

/// Plans a new object in place of one that is being deleted, which would otherwise pass for unchanged.
pub fn replace_if_deleting<R: Resource, S>(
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
    pub(super) async fn ensure_no_workloads(
        &self,
        noun: &str,
        name: &str,
        filter: (&str, &str),
        cx: &Context,
    ) -> Result<()> {
        let start = Instant::now();
        let is_deleting = |workload: &api::Workload| {
            workload.is_deleting()
                || (workload.r#type == api::NVCF_FUNCTION && start.elapsed() < FUNCTION_LINGERS)
        };
        cx.wait(&format!("the workloads of the {noun} to end"), || async {
            match self.list::<api::Workload>(&[filter], cx).await?.as_slice() {
                [] => Ok(Progress::Done(())),
                leaving if leaving.iter().all(is_deleting) => Ok(Progress::Waiting(named(leaving))),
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

    /// Fails if deleting a cluster would take projects, departments or node pools with it. Those of the same
    /// configuration depend on the cluster, and so have gone by now.
    pub(super) async fn ensure_empty(&self, id: &str, name: &str, cx: &Context) -> Result<()> {
        let contents = [
            self.staying::<api::Project>(id, |_| false, cx).await?,
            self.staying::<api::Department>(id, |it| it.name() == "default", cx).await?,
            self.staying::<api::NodePool>(id, |it| it.is_default, cx).await?,
        ]
        .concat();
        if contents.is_empty() {
            return Ok(());
        }
        let detail = format!(
            "Run:ai would delete these with it: {}\n\nDelete them first, or apply \
             `force_destroy = true` and destroy again.",
            abridged(&contents)
        );
        Err(Problem::new(format!("The cluster {name:?} is not empty"), detail))
    }

    async fn staying<T: Named>(
        &self,
        cluster_id: &str,
        is_built_in: fn(&T) -> bool,
        cx: &Context,
    ) -> Result<Vec<String>> {
        let all = self.list::<T>(&[("clusterId", cluster_id)], cx).await?;
        let staying = all.iter().filter(|it| !it.is_deleting() && !is_built_in(it));
        Ok(staying.map(|it| format!("{} {}", T::NOUN, it.name())).collect())
    }

    /// Waits until an object whose deletion was accepted is gone.
    pub(super) async fn wait_until_deleted<T: Object>(&self, id: &str, cx: &Context) -> Result<()> {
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
    abridged(&Vec::from_iter(workloads.iter().map(describe)))
}

fn abridged(names: &[String]) -> String {
    let first = &names[..names.len().min(MOST_NAMED)];
    match names.len().saturating_sub(MOST_NAMED) {
        0 => format!("{}.", first.join(", ")),
        more => format!("{}, and {more} more.", first.join(", ")),
    }
}
