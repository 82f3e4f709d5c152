//! Central configuration.

use serde_json::{Value, json};

use super::Deployment;
use super::call::{Call, Outcome, new_id, no_route, ok};

impl Deployment {
    /// The settings with this key, in any namespace and whatever its capitals.
    pub fn settings_of(&mut self, key: &str) -> Vec<&mut Value> {
        let settings = self.settings.iter_mut().map(|record| &mut record["setting"]);
        settings
            .filter(|setting| {
                setting["key"].as_str().is_some_and(|it| it.eq_ignore_ascii_case(key))
            })
            .collect()
    }

    pub(super) fn serve_settings(&mut self, method: &str, path: &[&str], call: &Call) -> Outcome {
        let position = |id: &str| {
            let found = self.settings.iter().position(|record| record["id"] == id);
            found.ok_or_else(|| call.refuse(400, "No such record"))
        };
        match (method, path) {
            ("GET", []) => ok(self.settings.iter().map(|record| self.shown(record)).collect()),
            ("POST", []) => {
                let record = self.record(&new_id(), call)?;
                let is_same = |other: &Value| {
                    ["namespace", "nameMaybe", "key"]
                        .iter()
                        .all(|it| other["setting"][it] == record["setting"][it])
                };
                if !self.behaviour.duplicates_settings && self.settings.iter().any(is_same) {
                    return Err(call.refuse(400, "A record with this key exists"));
                }
                self.settings.push(record.clone());
                ok(self.shown(&record))
            }
            ("PUT", [id]) => {
                let index = position(id)?;
                self.settings[index] = self.record(id, call)?;
                ok(self.shown(&self.settings[index]))
            }
            ("DELETE", [id]) => {
                let index = position(id)?;
                self.settings.remove(index);
                ok(Value::Null)
            }
            _ => no_route(),
        }
    }

    fn record(&self, id: &str, call: &Call) -> Outcome<Value> {
        call.require("/namespace /key /value")?;
        let mut setting = call.body.clone();
        if self.behaviour.folds_keys {
            setting["key"] = setting["key"].as_str().map(str::to_lowercase).into();
        }
        Ok(json!({ "id": id, "setting": setting }))
    }

    fn shown(&self, record: &Value) -> Value {
        let mut record = record.clone();
        if self.behaviour.masks_passwords
            && record["setting"]["key"].as_str().is_some_and(|key| key.ends_with("password"))
        {
            record["setting"]["value"] = "********".into();
        }
        record
    }
}
