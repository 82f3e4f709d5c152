//! An endpoint as Lepton has it.

use gpufleet_plugin::{Context, Problem, Result};
use serde_json::Value;

use super::access::token_values;
use super::document::Document;
use super::family::{self as at, FRONT, Family};
use crate::json::{entry, first_given, merge};
use crate::lepton::Lepton;

pub struct Live {
    pub name: String,
    pub document: Document,
    /// The index of the front component, in the family that has components.
    pub front: Option<usize>,
}

fn name_of(json: &Value) -> Option<String> {
    first_given(["name", "id"].map(|key| json["metadata"][key].as_str().unwrap_or_default()))
}

async fn listed(family: Family, lepton: &Lepton, cx: &Context) -> Result<Vec<Value>> {
    Ok(lepton.client.get([family.as_str()]).send::<Option<_>>(cx).await?.unwrap_or_default())
}

impl Live {
    pub fn new(family: Family, mut json: Value) -> Result<Self> {
        let unreadable = |what: &str| {
            Problem::new(
                "Unexpected reply from Lepton",
                format!("An endpoint in its reply has {what}."),
            )
        };
        let name = name_of(&json).ok_or_else(|| unreadable("no name"))?;
        let mut front = None;
        if family == Family::Endpoints {
            // A write replaces all components, so one that is based on a doubtful reply could destroy some.
            let components =
                json["spec"]["components"].as_array().map(Vec::as_slice).unwrap_or_default();
            let mut fronts = components.iter().enumerate().filter(|(_, it)| {
                it.is_object() && (components.len() == 1 || it["frontend"] == true)
            });
            let (Some((index, component)), None) = (fronts.next(), fronts.next()) else {
                return Err(unreadable("no single front component"));
            };
            front = Some(index);
            *entry(&mut json, FRONT) = component.clone();
        } else if !json["spec"].is_object() {
            return Err(unreadable("no `spec`"));
        }
        Ok(Self { name, document: Document { family, json }, front })
    }

    /// A gateway's 404 can look like Lepton's, so the list has the last word.
    pub async fn find(
        name: &str,
        family: Family,
        lepton: &Lepton,
        cx: &Context,
    ) -> Result<Option<Self>> {
        let is_it = |json: &Value| name_of(json).as_deref() == Some(name);
        let found = match lepton.client.get([family.as_str(), name]).find(cx).await? {
            None => listed(family, lepton, cx).await?.into_iter().find(is_it),
            found => found,
        };
        let live = found.map(|json| Self::new(family, json)).transpose()?;
        live.iter()
            .flat_map(|live| token_values(&live.document))
            .flatten()
            .for_each(|token| cx.hide(token));
        Ok(live)
    }

    /// A workspace can change its family, and what it has may or may not move along. So an endpoint is only
    /// gone when the family that held it says so too, and the workspace itself is still there.
    pub async fn find_anywhere(
        name: &str,
        held_by: Option<Family>,
        lepton: &Lepton,
        cx: &Context,
    ) -> Result<Option<Self>> {
        let chosen = lepton.family(cx).await?;
        if let Some(live) = Self::find(name, chosen, lepton, cx).await? {
            return Ok(Some(live));
        }
        let mut others = [Some(lepton.current_family(cx).await?), held_by].into_iter().flatten();
        let Some(other) = others.find(|family| *family != chosen) else { return Ok(None) };
        Self::find(name, other, lepton, cx).await.map_err(|problem| {
            problem.note(format!(
                "The workspace has changed between the API families `{other}` and `{chosen}`, and `{chosen}` has no \
                 endpoint {name:?}. If it is gone, remove it with `state rm`."
            ))
        })
    }

    pub async fn list(lepton: &Lepton, cx: &Context) -> Result<Vec<Self>> {
        let family = lepton.family(cx).await?;
        let all = listed(family, lepton, cx).await?.into_iter().map(|json| Self::new(family, json));
        let mut all = all.collect::<Result<Vec<_>>>()?;
        all.retain(|live| !live.is_pod() && !live.is_deleting());
        Ok(all)
    }

    pub fn family(&self) -> Family {
        self.document.family
    }

    /// The body of a PATCH. It replaces a list whole, so a change to the front component carries all of them.
    pub fn patch(&self, mut changes: Document) -> Value {
        if let Some(front_changes) = changes.take_front() {
            let mut components = self.document.json["spec"]["components"].clone();
            if let Some(front) = self.front.and_then(|index| components.get_mut(index)) {
                merge(front, front_changes);
            }
            *entry(entry(&mut changes.json, "spec"), "components") = components;
        }
        changes.json
    }

    pub fn runs_other_components(&self) -> bool {
        let components = self.document.json["spec"]["components"].as_array().into_iter().flatten();
        let mut others = components.enumerate().filter(|(index, _)| Some(*index) != self.front);
        others.any(|(_, component)| component["min_replicas"].as_u64().is_some_and(|min| min > 0))
    }

    /// The older family keeps dev pods among its endpoints.
    pub fn is_pod(&self) -> bool {
        self.document.get(at::IS_POD)
    }

    pub fn is_deleting(&self) -> bool {
        self.phase() == "Deleting"
    }

    pub fn url(&self) -> Option<String> {
        first_given([self.document.get(at::URL)])
    }

    /// In the newer family's spelling.
    pub fn phase(&self) -> String {
        if self.document.get::<i64>(at::DELETED_AT) != 0 {
            return "Deleting".to_owned();
        }
        let phase = first_given([self.document.get(at::PHASE), self.document.get(at::STATE)]);
        phase.map_or_else(|| "Unknown".to_owned(), |phase| phase.replace(' ', ""))
    }

    /// Whether the replicas may be other ones than they were. A new major version means a restart.
    pub fn may_roll_since(&self, before: &Self) -> bool {
        let major = |live: &Self| {
            live.document.at(at::VERSION).as_str()?.split('.').next().map(str::to_owned)
        };
        let differs = |place| self.document.at(place) != before.document.at(place);
        match (major(self), major(before)) {
            (Some(now), Some(then)) => now != then || differs(at::MIN_REPLICAS),
            _ => self.document.json["spec"] != before.document.json["spec"],
        }
    }
}
