//! Authorized parties, of a version and of a whole function.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Account;
use super::gateway::{Call, no_route};
use super::reply::*;

impl Account {
    pub(super) fn serve_sharing(&mut self, call: &Call<'_>) -> Reply {
        match (call.method, call.path) {
            ("POST", [_, "functions", id]) => {
                let parties = self.parties(call.body)?;
                let reply = json!({ "function": { "id": id, "ncaId": self.nca_id, "authorizedParties": listed(&parties) } });
                self.function_parties.insert(id.to_string(), parties);
                Ok(reply)
            }
            (method, [_, "functions", id, "versions", version]) => {
                let mut reply = json!({ "id": id, "versionId": version, "ncaId": self.nca_id });
                match method {
                    "POST" => self.version(id, version)?.parties = self.parties(call.body)?,
                    "DELETE" => self.version(id, version)?.parties.clear(),
                    _ => {}
                }
                if method != "DELETE" {
                    let inherited = self.function_parties.get(*id).cloned().unwrap_or_default();
                    reply["authorizedParties"] =
                        listed(&(&inherited | &self.version(id, version)?.parties));
                }
                Ok(json!({ "function": reply }))
            }
            _ => no_route(),
        }
    }

    /// Makes a version another account's, shared with this one, which is shown little of it.
    pub fn give_away(&mut self, version_id: &str, owner: &str) {
        let function = &mut self.versions.get_mut(version_id).unwrap().function;
        for field in ["containerImage", "helmChart", "inferenceUrl", "inferencePort", "models"] {
            remove(function, field);
        }
        (function["ncaId"], function["ownedByDifferentAccount"]) = (json!(owner), json!(true));
    }

    /// Every account whose id starts with `nca-` exists.
    fn parties(&self, request: &Value) -> Reply<BTreeSet<String>> {
        let parties = &request["authorizedParties"];
        validate(!items(parties).is_empty(), "authorizedParties", parties)?;
        let account = |party: &Value| {
            let id = text(&party["ncaId"]);
            let detail =
                format!("Invalid request: Authorized party mapped to account '{id}' is invalid");
            ensure(id.starts_with("nca-") && id != self.nca_id, 400, detail).map(|()| id.to_owned())
        };
        items(parties).iter().map(account).collect()
    }
}

fn listed(parties: &BTreeSet<String>) -> Value {
    shuffled(parties).into_iter().map(|it| json!({ "ncaId": it })).collect()
}
