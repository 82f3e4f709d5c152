//! Telling whether a project has been archived.

use gpufleet_plugin::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::domino::{Domino, api};

/// Domino may go on serving an archived project, with nothing to mark it. It does drop out of the list, but the
/// list may never have held another user's project. So state records whether its absence there means anything.
#[derive(Serialize, Deserialize)]
struct Private {
    was_listed: bool,
}

impl Project {
    /// A project with another owner or visibility may have left the list for that reason.
    pub(super) fn has_same_audience(&self, live: &api::Project) -> bool {
        live.owner_id == self.owner.id && live.visibility == self.visibility.as_str()
    }

    pub(super) async fn find(&self, domino: &Domino, cx: &Context) -> Result<Option<api::Project>> {
        let Some(live) = domino.project(&self.id, cx).await? else { return Ok(None) };
        let was_listed = cx.private::<Private>().is_some_and(|private| private.was_listed);
        let is_archived = was_listed
            && self.has_same_audience(&live)
            && !domino.lists_project(&self.id, cx).await?;
        Ok((!is_archived).then_some(live))
    }

    pub(super) async fn note_listing(&self, domino: &Domino, cx: &Context) -> Result<()> {
        let was_listed = domino.projects(cx).await?.iter().any(|project| project.id == self.id);
        cx.set_private(&Private { was_listed })
    }
}
