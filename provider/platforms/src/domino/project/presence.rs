//! Telling whether a project has been archived.

use gpufleet_plugin::{Context, Problem, Result};
use serde::{Deserialize, Serialize};

use super::Project;
use crate::domino::{Domino, api};

/// Domino may go on serving an archived project, with nothing to mark it. It does drop out of the list, but the
/// list may never have held another user's project. So state records whether its absence there means anything.
#[derive(Serialize, Deserialize)]
struct Private {
    /// The id of the user whose list held the project.
    listed_for: Option<String>,
}

impl Project {
    /// A project with another owner or visibility may have left the list for that reason.
    pub(super) fn has_same_audience(&self, live: &api::Project) -> bool {
        live.owner_id == self.owner.id && live.visibility == self.visibility.as_str()
    }

    pub(super) async fn find(&self, domino: &Domino, cx: &Context) -> Result<Option<api::Project>> {
        domino.check_deployment(&self.deployment_url)?;
        let Some(live) = domino.project(&self.id, cx).await? else { return Ok(None) };
        let Some(user_id) = listed_for(cx) else { return Ok(Some(live)) };
        if !self.has_same_audience(&live) || domino.lately_listed_project(&self.id, cx).await? {
            return Ok(Some(live));
        }
        if user_id == domino.caller_id(cx).await? {
            return Ok(None);
        }
        let detail = format!(
            "Domino serves {:?} and does not list it, but these credentials are another user's \
             than those for which it did. If it is archived, remove it with `state rm`.",
            self.name
        );
        cx.warn(Problem::new("The project may be archived", detail));
        Ok(Some(live))
    }

    /// A repeat after a lost reply is refused, and a 404 may be a gateway's, so a failure is checked by looking.
    pub(super) async fn archive(&self, domino: &Domino, cx: &Context) -> Result<()> {
        let was_listed = domino.lists_project(&self.id, cx).await?;
        let Err(problem) = domino.archive_project(&self.id, cx).await else { return Ok(()) };
        let remains = if was_listed {
            domino.lists_project(&self.id, cx).await
        } else {
            domino.project(&self.id, cx).await.map(|live| live.is_some())
        };
        if remains == Ok(false) { Ok(()) } else { Err(problem) }
    }

    pub(super) async fn note_listing(&self, domino: &Domino, cx: &Context) -> Result<()> {
        let is_listed = domino.lists_project(&self.id, cx).await?;
        let listed_for = if is_listed { Some(domino.caller_id(cx).await?) } else { None };
        cx.set_private(&Private { listed_for })
    }
}

fn listed_for(cx: &Context) -> Option<String> {
    cx.private::<Private>()?.listed_for
}
