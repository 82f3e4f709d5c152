//! `gpufleet_lepton_secret`.

use std::collections::BTreeSet;

use gpufleet_plugin::{
    Attributes, Context, Listed, Plan, Problem, Resource, Result, Secret, split_import_id,
};
use serde::Deserialize;
use serde_json::json;

use super::Lepton;
use super::common::{Visibility, check_not_reserved};
use crate::http::{Ignored, OnRepeat};
use crate::json::or_default;
use crate::names::{check_word, no_such};
use crate::secret::{SecretInput, require_on_create};

const PATH: &str = "usersecrets";

/// A secret of a DGX Cloud Lepton workspace, which endpoints can take as an environment variable.
///
/// Lepton never returns the value, so one that was changed elsewhere does not show in a plan. Nor can it change
/// a secret: an update deletes it and creates it again, and for that moment it is missing.
#[derive(Clone, Attributes)]
pub struct WorkspaceSecret {
    /// The secret's name.
    #[attribute(forces_replacement, check = check_word, check = check_not_reserved)]
    name: String,
    /// The value, which is stored in state.
    #[attribute(non_empty, conflicts_with = Self::VALUE_WO)]
    value: Option<Secret>,
    /// The value, which is never stored.
    #[attribute(write_only, non_empty, requires = Self::VALUE_WO_VERSION)]
    value_wo: Option<Secret>,
    /// Change this to send `value_wo` again.
    #[attribute(requires = Self::VALUE_WO)]
    value_wo_version: Option<i64>,
    /// Who can use it: its creator and the administrators, or with `public` every member of the workspace.
    #[attribute(default = Visibility::Private)]
    visibility: Visibility,
    /// Words to file it under.
    #[attribute(check = check_tag)]
    tags: BTreeSet<String>,
    /// The same as `name`.
    #[attribute(computed, stable)]
    id: String,
    /// The workspace that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    workspace_id: String,
    /// The user who owns it.
    #[attribute(computed)]
    owner: Option<String>,
}

/// A secret as Lepton lists it.
#[derive(Deserialize)]
pub struct Entry {
    pub name: String,
    #[serde(default, deserialize_with = "or_default")]
    tags: BTreeSet<String>,
    owner: Option<String>,
    visibility: Option<String>,
}

/// Remembered by name for each secret in this plan, for the endpoints that use it.
#[derive(Clone)]
pub struct PlannedSecret;

fn check_tag(tag: &str) -> Result<(), String> {
    if tag.trim().is_empty() { Err("A tag cannot be blank.".to_owned()) } else { Ok(()) }
}

impl Lepton {
    pub(super) async fn secrets(&self, cx: &Context) -> Result<Vec<Entry>> {
        Ok(self.client.get([PATH]).send::<Option<_>>(cx).await?.unwrap_or_default())
    }
}

impl WorkspaceSecret {
    fn with(self, entry: Entry) -> Self {
        Self {
            id: entry.name.clone(),
            name: entry.name,
            visibility: entry.visibility.and_then(|it| it.parse().ok()).unwrap_or(self.visibility),
            tags: entry.tags,
            owner: entry.owner.filter(|owner| !owner.is_empty()),
            ..self
        }
    }

    /// Two users may each have a secret of this name. Once the owner is known, only theirs counts.
    fn owns(&self, entry: &Entry) -> bool {
        self.owner.is_none() || entry.owner == self.owner
    }

    /// Every secret with this name, whoever owns it.
    async fn namesakes(&self, lepton: &Lepton, cx: &Context) -> Result<Vec<Entry>> {
        lepton.check_workspace(&self.workspace_id)?;
        Ok(lepton.secrets(cx).await?.into_iter().filter(|entry| entry.name == self.name).collect())
    }

    async fn find(&self, lepton: &Lepton, cx: &Context) -> Result<Option<Entry>> {
        Ok(self.namesakes(lepton, cx).await?.into_iter().find(|entry| self.owns(entry)))
    }

    async fn write(mut self, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let input = SecretInput {
            plain: self.value.as_ref(),
            write_only: self.value_wo.as_ref(),
            version: self.value_wo_version,
        };
        let value =
            input.value().cloned().ok_or_else(|| Problem::bug("The secret has no value."))?;
        let mut item = json!({ "name": self.name, "value": value, "visibility": self.visibility });
        if !self.tags.is_empty() {
            item["tags"] = json!(self.tags);
        }
        let request = lepton.client.post([PATH]).json(&[item]).hiding(value.expose());
        let made = || async { Ok(self.find(lepton, cx).await?.map(|_| Ignored::default())) };
        request.create(cx, OnRepeat::Refused, made).await?;

        self.id.clone_from(&self.name);
        cx.checkpoint(&self);
        Ok(match self.find(lepton, cx).await? {
            Some(entry) => self.with(entry),
            None => self,
        })
    }

    fn imported(entry: Entry, lepton: &Lepton) -> Result<Self> {
        Ok(Self { workspace_id: lepton.workspace_id(), ..Self::blank()? }.with(entry))
    }
}

impl Resource for WorkspaceSecret {
    const TYPE_NAME: &str = "gpufleet_lepton_secret";
    const IDENTITY: &[&str] = &["name"];
    type Service = Lepton;

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        require_on_create(plan, Self::VALUE, Self::VALUE_WO_VERSION)?;
        if plan.is_change() && plan.is_null(Self::VALUE) && plan.is_null(Self::VALUE_WO_VERSION) {
            let detail = "Lepton changes a secret only by creating it again, which takes its value. \
                          Set `value_wo` with `value_wo_version`, or `value`.";
            return Err(Problem::new("Missing attribute", detail));
        }
        if let Some(name) = plan.known(Self::NAME) {
            cx.remember(name, PlannedSecret);
        }
        Ok(())
    }

    async fn create(mut self, lepton: &Lepton, cx: &Context) -> Result<Self> {
        self.workspace_id = lepton.workspace_id();
        // Lepton may overwrite a secret whose name is taken.
        if self.find(lepton, cx).await?.is_some() {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("The secret {:?}", self.name),
                &self.name,
            )
            .at(Self::NAME));
        }
        self.write(lepton, cx).await
    }

    async fn read(self, lepton: &Lepton, cx: &Context) -> Result<Option<Self>> {
        Ok(self.find(lepton, cx).await?.map(|entry| self.with(entry)))
    }

    async fn update(self, prior: Self, lepton: &Lepton, cx: &Context) -> Result<Self> {
        prior.delete(lepton, cx).await?;
        self.create(lepton, cx).await.map_err(|problem| {
            problem.note(
                "Lepton cannot change a secret, so the old one was deleted first. Apply \
                again to restore it.",
            )
        })
    }

    async fn delete(self, lepton: &Lepton, cx: &Context) -> Result<()> {
        let namesakes = self.namesakes(lepton, cx).await?;
        if !namesakes.iter().any(|entry| self.owns(entry)) {
            return Ok(());
        }
        if namesakes.len() > 1 {
            return Err(shared_name(&self.name, &namesakes));
        }
        Ok(lepton.client.delete([PATH, &self.name]).remove(cx, || self.find(lepton, cx)).await?)
    }

    async fn import(id: &str, lepton: &Lepton, cx: &Context) -> Result<Self> {
        let [name] = split_import_id(id, "NAME")?;
        let (mut namesakes, others): (Vec<_>, Vec<_>) =
            lepton.secrets(cx).await?.into_iter().partition(|entry| entry.name == name);
        if namesakes.len() > 1 {
            return Err(shared_name(name, &namesakes));
        }
        let others: Vec<_> = others.iter().map(|entry| &entry.name).collect();
        Self::imported(namesakes.pop().ok_or_else(|| no_such("secret", name, &others))?, lepton)
    }
}

/// A call names only the secret, so it could reach another user's.
fn shared_name(name: &str, namesakes: &[Entry]) -> Problem {
    let owners: Vec<_> = namesakes.iter().filter_map(|entry| entry.owner.as_deref()).collect();
    Problem::new(
        format!("Several secrets are called {name:?}"),
        format!(
            "They belong to {}, and Lepton's API cannot tell them apart. Delete one in Lepton's console.",
            owners.join(" and ")
        ),
    )
}

impl Listed for WorkspaceSecret {
    async fn list(lepton: &Lepton, cx: &Context) -> Result<Vec<Self>> {
        lepton.secrets(cx).await?.into_iter().map(|entry| Self::imported(entry, lepton)).collect()
    }
}
