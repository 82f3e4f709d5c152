//! A function whose create failed, and that has come to serve since. The CLI tells no provider what is tainted.

use gpufleet_plugin::Problem;

use super::Function;
use crate::client::Api;

impl Function {
    /// Notes, for this run's plan, that a function serves though the apply that wrote it failed.
    pub(super) async fn note_late_start(&self, api: Api<'_>) {
        let progress = &self.status.progress;
        if progress.available > 0 && self.common.is_unfinished() {
            let counts = LateStart(Some((progress.available, progress.desired)));
            api.once(&self.workload_key().path(), async { counts }).await;
        }
    }

    /// The warning for a create of a function that this run has just read, which is one that is tainted.
    pub(super) async fn replacement_of_late_starter(&self, api: Api<'_>) -> Option<Problem> {
        let key = self.workload_key().path();
        let (available, desired) = api.once(&key, async { LateStart(None) }).await.0?;
        let detail = format!(
            "Its last apply failed, but {available} of {desired} replicas are ready by now. Replacing it stops \
             them all, and deletes its Service. To keep it, run `untaint` with this resource's address, and \
             plan again."
        );
        Some(Problem::new(
            format!("Function {:?} serves now, and is to be replaced", self.name),
            detail,
        ))
    }
}

/// The replicas that are available, and those that are desired.
#[derive(Clone, Copy)]
struct LateStart(Option<(u32, u32)>);
