//! Replacing a version by a new one, under the same function id.
//!
//! At every step state names the version that should be serving, and lists the other as stale. So whatever
//! interrupts a rollout, no version is lost track of, and the next apply starts from a clean function.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Problem, Result};

use super::deploy::ERROR;
use super::{Function, OnFailure, Rollout, models};
use crate::nvcf::Nvcf;

impl Function {
    pub(super) fn needs_new_version(&self, prior: &Self) -> bool {
        let (wanted, held) = (&self.version, &prior.version);
        let loses_a_secret = prior.secrets.keys().any(|name| !self.secrets.contains_key(name));
        // Only a version that is not deployed accepts its first secret.
        let gains_its_first_secret =
            prior.secrets.is_empty() && !self.secrets.is_empty() && held.deployment.is_some();
        // Deploying the same version again would do, but not without downtime.
        let moves = wanted
            .deployment
            .as_ref()
            .zip(held.deployment.as_ref())
            .is_some_and(|(to, from)| !to.is_placed_like(from));
        !wanted.template.is_equivalent_to(&held.template)
            || !models::can_update(&wanted.models, &held.models)
            || loses_a_secret
            || gains_its_first_secret
            || (moves && held.status.phase != ERROR)
    }

    pub(super) async fn roll_out(
        &mut self,
        mut old: Self,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let stored = self.register(Some(&old.version), nvcf, cx).await?;
        self.version.identify(&stored, nvcf);
        old.stale_version_ids.insert(stored.version_id);
        cx.checkpoint(&old);

        if let Err(problem) = self.take_over_from(&old, nvcf, cx).await {
            let new = if self.on_failure == OnFailure::Keep {
                format!("The new version {} is kept until the next apply", self.version.version_id)
            } else if self.address().retire(&self.version.nca_id, false, nvcf, cx).await.is_ok() {
                cx.checkpoint(&Self { stale_version_ids: BTreeSet::new(), ..old });
                "The new version was removed".to_owned()
            } else {
                "The next apply removes the new version".to_owned()
            };
            let old = if self.rollout == Rollout::Surge {
                "is as it was"
            } else {
                "may no longer be deployed"
            };
            return Err(problem.note(format!("{new}, and the old one {old}.")));
        }

        self.stale_version_ids.insert(old.version.version_id);
        cx.checkpoint(self);
        self.remove_stale_versions(nvcf, cx).await
    }

    async fn take_over_from(&self, old: &Self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        if self.version.authorized_parties.is_none() && old.version.authorized_parties.is_none() {
            self.address().inherit_parties(&old.address(), nvcf, cx).await?;
        }
        let is_serving = old.version.deployment.is_some();
        if is_serving && self.rollout == Rollout::Recreate {
            let live = old.address().deployment(nvcf, cx).await?;
            old.address().undeploy(live, self.graceful_deletion, nvcf, cx).await?;
        }
        self.launch(self.wait || (is_serving && self.rollout == Rollout::Surge), nvcf, cx).await
    }

    pub(super) async fn remove_stale_versions(&mut self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        while let Some(version_id) = self.stale_version_ids.first().cloned() {
            let stale = self.address().sibling(&version_id);
            stale.retire(&self.version.nca_id, self.graceful_deletion, nvcf, cx).await?;
            self.stale_version_ids.remove(&version_id);
            cx.checkpoint(self);
        }
        Ok(())
    }
}

/// For a resource that is leaving state because its own version has gone.
pub fn warn_of_orphans(function: &Function, cx: &Context) {
    for version_id in &function.stale_version_ids {
        let detail = format!(
            "{}/{version_id} remains from an interrupted rollout. Import it, or delete it in NVCF.",
            function.version.id
        );
        cx.warn(Problem::new("A version is left behind", detail));
    }
}
