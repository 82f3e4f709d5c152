//! Changing a project, which takes one call for each part of it.

use std::collections::BTreeMap;

use gpufleet_plugin::{Context, Result};

use super::{Project, Role};
use crate::domino::{Domino, api};

impl Project {
    pub(super) fn defaults(&self) -> api::ProjectDefaults {
        api::ProjectDefaults {
            default_hardware_tier_id: self.default_hardware_tier_id.clone(),
            default_environment_id: self.default_environment_id.clone(),
        }
    }

    /// The live values of the defaults that are declared. With none declared, the internal API is not asked.
    pub(super) async fn live_defaults(
        &self,
        domino: &Domino,
        cx: &Context,
    ) -> Result<api::ProjectDefaults> {
        let declared = self.defaults();
        if declared == api::ProjectDefaults::default() {
            return Ok(declared);
        }
        let live = domino.project_defaults(&self.id, cx).await?;
        Ok(api::ProjectDefaults {
            default_hardware_tier_id: declared
                .default_hardware_tier_id
                .and(live.default_hardware_tier_id),
            default_environment_id: declared
                .default_environment_id
                .and(live.default_environment_id),
        })
    }

    /// Sends what differs from `live`. `managed` are the collaborators that state held.
    pub(super) async fn write(
        &self,
        live: &api::Project,
        managed: &BTreeMap<String, Role>,
        domino: &Domino,
        cx: &Context,
    ) -> Result<()> {
        for (field, wanted, found) in [
            (Self::NAME.name(), self.name.as_str(), &live.name),
            (Self::DESCRIPTION.name(), &self.description, &live.description),
            (Self::VISIBILITY.name(), self.visibility.as_str(), &live.visibility),
        ] {
            if wanted != found {
                domino.edit_project(&self.id, field, wanted, cx).await?;
            }
        }
        if self.live_defaults(domino, cx).await? != self.defaults() {
            domino.set_project_defaults(&self.id, &self.defaults(), cx).await?;
        }
        self.write_collaborators(live, managed, domino, cx).await
    }

    /// No call changes a role, so that is a removal and an addition.
    async fn write_collaborators(
        &self,
        live: &api::Project,
        managed: &BTreeMap<String, Role>,
        domino: &Domino,
        cx: &Context,
    ) -> Result<()> {
        let live: BTreeMap<_, _> =
            live.collaborators.iter().map(|it| (&it.id, it.role.as_str())).collect();
        let dropped = managed.keys().filter(|user| !self.collaborators.contains_key(*user));
        for user in dropped.chain(self.collaborators.keys()) {
            let (found, wanted) =
                (live.get(user).copied(), self.collaborators.get(user).map(Role::as_str));
            if found == wanted {
                continue;
            }
            if found.is_some() {
                domino.remove_collaborator(&self.id, user, cx).await?;
            }
            if let Some(role) = wanted {
                let added = domino.add_collaborator(&self.id, user, role, cx).await;
                added.map_err(|problem| problem.at(Self::COLLABORATORS.key(user)))?;
            }
        }
        Ok(())
    }
}
