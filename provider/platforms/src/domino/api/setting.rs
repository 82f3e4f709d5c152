//! Central configuration. The list holds every password of the deployment, so it goes no further than here.

use gpufleet_plugin::{Context, Result, Secret};
use serde::{Deserialize, Serialize};

use super::Domino;
use crate::http::OnRepeat;

const SETTINGS: [&str; 3] = ["v4", "admin", "centralConfigSettings"];

#[derive(Deserialize)]
pub struct Record {
    pub id: String,
    pub setting: Setting,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Setting {
    pub namespace: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name_maybe: Option<String>,
    pub key: String,
    pub value: Secret,
}

impl Setting {
    pub fn name(&self) -> Option<&str> {
        self.name_maybe.as_deref().filter(|name| !name.is_empty())
    }

    /// Whether Domino minds the case of a key is not known, so keys that differ only by it count as one.
    fn competes_with(&self, other: &Self) -> bool {
        self.namespace == other.namespace
            && self.name() == other.name()
            && self.key.eq_ignore_ascii_case(&other.key)
    }
}

/// The API's document declares one record where servers send them all.
#[derive(Deserialize)]
#[serde(untagged)]
enum Records {
    All(Vec<Record>),
    One(Record),
}

impl Domino {
    /// The record for a setting's key. Among several, that with this `id`, and then that with the same capitals.
    pub async fn record(
        &self,
        id: &str,
        setting: &Setting,
        cx: &Context,
    ) -> Result<Option<Record>> {
        let records = match self.client.get(SETTINGS).send(cx).await? {
            Records::All(records) => records,
            Records::One(record) => vec![record],
        };
        let candidates = records.into_iter().filter(|record| record.setting.competes_with(setting));
        Ok(candidates.max_by_key(|record| (record.id == id, record.setting.key == setting.key)))
    }

    /// `secret` is kept out of whatever Domino answers.
    pub async fn create_record(
        &self,
        setting: &Setting,
        secret: &str,
        cx: &Context,
    ) -> Result<Record> {
        let request = self.client.post(SETTINGS).json(setting).hiding(secret);
        Ok(request.create(cx, OnRepeat::Duplicates, || self.record("", setting, cx)).await?)
    }

    pub async fn change_record(
        &self,
        id: &str,
        setting: &Setting,
        secret: &str,
        cx: &Context,
    ) -> Result<Record> {
        let request = self.client.put(SETTINGS.into_iter().chain([id]));
        Ok(request.json(setting).hiding(secret).send(cx).await?)
    }

    pub async fn delete_record(&self, record: &Record, cx: &Context) -> Result<()> {
        let Record { id, setting } = record;
        let find = || async { Ok(self.record(id, setting, cx).await?.filter(|it| it.id == *id)) };
        Ok(self.client.delete(SETTINGS.into_iter().chain([id.as_str()])).remove(cx, find).await?)
    }
}
