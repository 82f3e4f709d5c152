//! `gpufleet_domino_project`.

mod changes;
mod presence;

use std::collections::BTreeMap;

use gpufleet_plugin::{
    Attributes, Choice, Context, Listed, Plan, Problem, Resource, Result, split_import_id,
};
use serde_json::json;

use super::ids::check_id;
use super::{Domino, api, environment, hardware_tier};
use crate::names::{check_word, gone, no_such, no_such_id};

/// A Domino project. It has no quota: what its work may use is set by hardware tiers.
///
/// Archiving a project cannot be undone. So no change replaces it, and destroy needs `force_destroy`.
/// Changes after creation use Domino's internal API.
#[derive(Clone, Attributes)]
pub struct Project {
    /// The project's name. A change renames it in place.
    #[attribute(check = check_word)]
    name: String,
    /// What it is for.
    #[attribute(default = "")]
    description: String,
    /// Who can find and see it.
    #[attribute(default = Visibility::Private)]
    visibility: Visibility,
    /// The id of the user who owns it, if that is not the caller. It cannot be changed here afterwards.
    #[attribute(check = check_id)]
    owner_id: Option<String>,
    /// Roles, by the id of a user. Collaborators who were added in Domino are left alone.
    #[attribute(check_keys = check_id)]
    collaborators: BTreeMap<String, Role>,
    /// The tier that its workspaces and jobs start with. Left out, it stays as it is.
    #[attribute(checked, check = check_word)]
    default_hardware_tier_id: Option<String>,
    /// The environment that they start with. Left out, it stays as it is.
    #[attribute(checked, check = check_id)]
    default_environment_id: Option<String>,
    /// Let destroy archive the project with everything in it, for good. Apply this before you destroy.
    #[attribute(local, default = false)]
    force_destroy: bool,
    /// The project's id.
    #[attribute(computed, stable)]
    id: String,
    /// The address of the Domino that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    deployment_url: String,
    /// Who owns it.
    #[attribute(computed, stable)]
    owner: Owner,
}

#[derive(Clone, Default, Attributes)]
struct Owner {
    /// The owner's id.
    id: String,
    /// The owner's user name.
    username: String,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Visibility {
    #[choice("Private")]
    Private,
    #[choice("Searchable")]
    Searchable,
    #[choice("Public")]
    Public,
}

#[derive(Clone, Copy, PartialEq, Choice)]
enum Role {
    #[choice("contributor")]
    Contributor,
    #[choice("launcherUser")]
    LauncherUser,
    #[choice("resultsConsumer")]
    ResultsConsumer,
    #[choice("projectImporter")]
    ProjectImporter,
}

fn roles(live: &api::Project) -> impl Iterator<Item = (String, Role)> {
    live.collaborators.iter().filter_map(|it| Some((it.id.clone(), it.role.parse().ok()?)))
}

impl Project {
    fn with(self, live: api::Project) -> Result<Self> {
        Ok(Self {
            collaborators: roles(&live)
                .filter(|(id, _)| self.collaborators.contains_key(id))
                .collect(),
            visibility: live
                .visibility
                .parse()
                .map_err(|reason| Problem::new("Unexpected reply from Domino", reason))?,
            name: live.name,
            description: live.description,
            owner_id: self.owner_id.and(Some(live.owner_id.clone())),
            id: live.id,
            owner: Owner { id: live.owner_id, username: live.owner_username },
            ..self
        })
    }

    fn imported(live: api::Project, domino: &Domino) -> Result<Self> {
        let collaborators = roles(&live).filter(|(id, _)| *id != live.owner_id).collect();
        Self { collaborators, deployment_url: domino.url(), ..Self::blank()? }.with(live)
    }

    /// The defaults that name something which does not exist.
    async fn missing_defaults(
        defaults: api::ProjectDefaults,
        domino: &Domino,
        cx: &Context,
    ) -> Vec<Problem> {
        let mut problems = Vec::new();
        if let Some(id) = defaults.default_hardware_tier_id {
            problems.extend(
                hardware_tier::missing(&id, domino, cx)
                    .await
                    .map(|it| it.at(Self::DEFAULT_HARDWARE_TIER_ID)),
            );
        }
        if let Some(id) = defaults.default_environment_id {
            problems.extend(
                environment::missing(&id, domino, cx)
                    .await
                    .map(|it| it.at(Self::DEFAULT_ENVIRONMENT_ID)),
            );
        }
        problems
    }
}

impl Resource for Project {
    const TYPE_NAME: &str = "gpufleet_domino_project";
    const IDENTITY: &[&str] = &["id"];
    type Service = Domino;

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        if let Some((prior, owner_id)) = plan.prior().zip(plan.given(Self::OWNER_ID))
            && owner_id != prior.owner.id
        {
            let Owner { id, username } = &prior.owner;
            let detail = format!(
                "The project belongs to {username} ({id}), and replacing it would archive it for good. \
                 Transfer it in Domino's project settings first, or remove `owner_id`."
            );
            return Err(Problem::new("The owner cannot be changed here", detail).at(Self::OWNER_ID));
        }
        if let Some(domino) = plan.service_for_checks::<Domino>(cx).await {
            let defaults = api::ProjectDefaults {
                default_hardware_tier_id: plan.given(Self::DEFAULT_HARDWARE_TIER_ID),
                default_environment_id: plan.given(Self::DEFAULT_ENVIRONMENT_ID),
            };
            Self::missing_defaults(defaults, &domino, cx)
                .await
                .into_iter()
                .for_each(|problem| plan.finding(problem));
        }
        Ok(())
    }

    async fn create(mut self, domino: &Domino, cx: &Context) -> Result<Self> {
        self.deployment_url = domino.url();
        Problem::all(Self::missing_defaults(self.defaults(), domino, cx).await)?;
        let owner_id = match &self.owner_id {
            Some(id) => id.clone(),
            None => domino.caller_id(cx).await?,
        };
        if let Some(existing) = domino.project_named(&owner_id, &self.name, cx).await? {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("The project {:?}", self.name),
                &existing.id,
            ));
        }
        let body = json!({
            "name": self.name,
            "description": self.description,
            "visibility": self.visibility.as_str(),
            "ownerId": self.owner_id,
        });
        let made =
            domino.create_project(&owner_id, &self.name, body, cx).await.map_err(|error| {
                match error.status() {
                    Some(400 | 409 | 500) => error.note(
                        "An archived project may still hold the name. If so, choose another.",
                    ),
                    _ => error,
                }
            })?;
        let state = Self { collaborators: self.collaborators.clone(), ..self.with(made.clone())? };
        cx.checkpoint(&state);

        // An error would taint the project, and the next apply would set out to archive it.
        for outcome in [
            state.note_listing(domino, cx).await,
            state.write(&made, &BTreeMap::new(), domino, cx).await,
        ] {
            if let Err(problem) = outcome {
                cx.warn(problem.note(
                    "The project was created all the same. The next plan shows what is left to do.",
                ));
            }
        }
        Ok(state)
    }

    async fn read(self, domino: &Domino, cx: &Context) -> Result<Option<Self>> {
        let Some(live) = self.find(domino, cx).await? else { return Ok(None) };
        if !self.has_same_audience(&live) {
            self.note_listing(domino, cx).await?;
        }
        let defaults = self.live_defaults(domino, cx).await?;
        Ok(Some(Self {
            default_hardware_tier_id: defaults.default_hardware_tier_id,
            default_environment_id: defaults.default_environment_id,
            deployment_url: domino.url(),
            ..self.with(live)?
        }))
    }

    async fn update(self, prior: Self, domino: &Domino, cx: &Context) -> Result<Self> {
        domino.check_deployment(&prior.deployment_url)?;
        if self.defaults() != prior.defaults() {
            Problem::all(Self::missing_defaults(self.defaults(), domino, cx).await)?;
        }
        let gone = || gone("project", &prior.name);
        let live = prior.find(domino, cx).await?.ok_or_else(gone)?;
        self.write(&live, &prior.collaborators, domino, cx).await?;
        self.note_listing(domino, cx).await?;
        self.read(domino, cx).await?.ok_or_else(gone)
    }

    async fn delete(self, domino: &Domino, cx: &Context) -> Result<()> {
        if self.find(domino, cx).await?.is_none() {
            return Ok(());
        }
        if !self.force_destroy {
            let detail = format!(
                "Domino would archive {:?} with its files and results, and cannot undo that. To go ahead, apply \
                 `force_destroy = true` first. To keep the project and stop managing it, use `state rm`.",
                self.name
            );
            return Err(Problem::new("Archiving a project is final", detail));
        }
        self.archive(domino, cx).await
    }

    async fn import(id: &str, domino: &Domino, cx: &Context) -> Result<Self> {
        let live = if check_id(id).is_ok() {
            domino.project(id, cx).await?.ok_or_else(|| no_such_id("project", id))?
        } else {
            split_import_id::<2>(id, "ID or OWNER/NAME")?;
            let path =
                |project: &api::Project| format!("{}/{}", project.owner_username, project.name);
            let all = domino.projects(cx).await?;
            let paths: Vec<_> = all.iter().map(path).collect();
            all.into_iter()
                .find(|project| path(project) == id)
                .ok_or_else(|| no_such("project", id, &paths))?
        };
        let project = Self::imported(live, domino)?;
        project.note_listing(domino, cx).await?;
        Ok(project)
    }
}

impl Listed for Project {
    async fn list(domino: &Domino, cx: &Context) -> Result<Vec<Self>> {
        domino.projects(cx).await?.into_iter().map(|live| Self::imported(live, domino)).collect()
    }
}
