//! Finding the versions that an apply made before it was killed, and that state therefore lacks.

use gpufleet_plugin::{Attributes, Context, Problem, Resource, Result};

use super::api::{Stored, Summary};
use super::deploy::{INACTIVE, can_be_invoked};
use super::{Function, Version, attempt_tags};
use crate::nvcf::Nvcf;

/// Remembered under the tag of a create that this process runs.
#[derive(Clone)]
pub struct UnderWay;

impl Function {
    /// Refuses to repeat a create that never ended. The version is not adopted: it may be another stack's.
    pub(super) async fn look_for_namesakes(&self, nvcf: &Nvcf, cx: &Context) -> Result<()> {
        let name = &self.version.template.name;
        let mut namesakes = Summary::list(self.function_id.as_deref(), nvcf, cx).await?;
        let is_under_way = |it: &Summary| {
            attempt_tags::unfinished(&it.tags)
                .is_some_and(|tag| cx.recall::<UnderWay>(tag).is_some())
        };
        namesakes.retain(|it| it.name == *name && !is_under_way(it));
        let exists = |it: &Summary| {
            let id = format!("{}/{}", it.id, it.version_id);
            Problem::already_exists(Self::TYPE_NAME, format!("The function {name:?}"), &id)
        };
        if let Some(left) = namesakes.iter().find(|it| attempt_tags::unfinished(&it.tags).is_some())
        {
            return Err(exists(left).note(
                "An apply began to create it, and was killed or is still running. If this state \
                 has it as tainted, run `untaint` instead.",
            ));
        }
        if let Some(other) = namesakes.first().filter(|_| self.function_id.is_none()) {
            cx.warn(exists(other).note("NVCF allows both, so this apply makes a second one."));
        }
        Ok(())
    }

    /// Takes in the versions that a rollout made to replace `own`, and returns the one that state should name.
    ///
    /// Those versions are stale, unless the rollout got so far that one serves in place of `own`.
    pub(super) async fn recover_rollout(
        &mut self,
        own: Option<Stored>,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<Option<Stored>> {
        let version_id = self.version.version_id.clone();
        let mut successors = Summary::list(Some(&self.version.id), nvcf, cx).await?;
        successors.retain(|it| {
            it.tags.iter().any(|tag| attempt_tags::predecessor(tag) == Some(&version_id))
        });
        self.stale_version_ids.extend(successors.iter().map(|it| it.version_id.clone()));

        let serving = successors.iter().find(|it| can_be_invoked(&it.status));
        let successor = match &own {
            Some(own) => serving.filter(|_| own.status == INACTIVE),
            None => serving.or(successors.first()),
        };
        let Some(successor) = successor else { return Ok(own) };
        self.stale_version_ids.remove(&successor.version_id);
        self.stale_version_ids.extend(own.map(|_| version_id));
        // What state holds of the old version says nothing of this one, least of all its secrets.
        let authorized_parties = self.version.authorized_parties.take();
        self.version = Version { authorized_parties, ..Version::blank()? };
        self.secrets.values_mut().for_each(|secret| *secret = Default::default());
        Ok(Some(successor.address().get(nvcf, cx).await?))
    }
}
