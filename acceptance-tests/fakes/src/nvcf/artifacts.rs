//! What functions depend on: registry credentials and telemetry endpoints.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::Account;
use super::function_rules::{check_tags_and_rate_limit, secrets};
use super::gateway::{Call, no_route};
use super::reply::*;
use crate::uuid;

const RECOGNIZED: [(&str, &[&str]); 4] = [
    ("nvcr.io", &["CONTAINER"]),
    ("helm.ngc.nvidia.com", &["HELM"]),
    ("api.ngc.nvidia.com", &["MODEL", "RESOURCE"]),
    ("docker.io", &["CONTAINER", "HELM"]),
];
const SIGNALS: [(&str, &str); 3] = [
    ("logsTelemetryId", "LOGS"),
    ("metricsTelemetryId", "METRICS"),
    ("tracesTelemetryId", "TRACES"),
];

impl Account {
    pub(super) fn serve_credentials(&mut self, call: &Call<'_>) -> Reply {
        let id = match (call.method, call.path) {
            ("GET", [_]) => {
                self.credential_cache.take_if(|(_, reads)| *reads == 0);
                let listed = match &mut self.credential_cache {
                    Some((cached, reads)) => {
                        *reads -= 1;
                        cached.clone()
                    }
                    None => self.credentials.values().map(without_secret).collect(),
                };
                return Ok(json!({ "registryCredentials": shuffled(listed) }));
            }
            ("POST", [_]) => self.add_credential(call.body)?,
            (_, [_, id]) => id.to_string(),
            _ => return no_route(),
        };
        let Some(mut credential) = self.credentials.get(&id).cloned() else {
            return refuse(
                404,
                format!("Registry Credential '{id}': Not found in account '{}'", self.nca_id),
            );
        };
        if call.method == "DELETE" {
            ensure(
                credential["provisionedBy"] == "USER",
                400,
                "Invalid request: Cannot delete system provisioned registry credential",
            )?;
            let uses_it = |function: &Value| {
                artifacts(function).iter().any(|(kind, host)| covers(&credential, kind, host))
            };
            self.refuse_if_used(&format!("Registry Credential '{id}'"), uses_it)?;
            self.credentials.remove(&id);
            return Ok(Value::Null);
        }
        if call.method == "PATCH" {
            let (secret, added) = (&call.body["secret"], items(&call.body["artifactTypeEnums"]));
            ensure(
                !secret.is_null() || !added.is_empty(),
                400,
                "Invalid request: Either secret or artifact types must be specified",
            )?;
            if !secret.is_null() {
                (credential["registryCredentialName"], credential["secret"]) =
                    (secret["name"].clone(), secret.clone());
            }
            let new: Vec<_> = added
                .iter()
                .filter(|it| !has(&credential["artifactTypes"], text(it)))
                .cloned()
                .collect();
            credential["artifactTypes"].as_array_mut().unwrap().extend(new);
            self.store_credential(credential.clone())?;
        }
        Ok(json!({ "registryCredential": without_secret(&credential) }))
    }

    /// Answers this many listings with the credentials as they are now. A read by id is never cached.
    pub fn cache_credentials(&mut self, reads: u32) {
        self.credential_cache =
            Some((self.credentials.values().map(without_secret).collect(), reads));
    }

    fn add_credential(&mut self, request: &Value) -> Reply<String> {
        require(request, &["registryHostname", "artifactTypes", "secret"])?;
        check_tags_and_rate_limit(request)?;
        let (id, mut credential) = (
            uuid(),
            pick(request, &["registryHostname", "artifactTypes", "secret", "tags", "description"]),
        );
        let added = [
            ("registryCredentialId", &*id),
            ("ncaId", &self.nca_id),
            ("registryCredentialName", text(&request["secret"]["name"])),
            ("registryName", text(&request["registryHostname"])),
            ("provisionedBy", "USER"),
            ("createdAt", &self.now),
        ];
        added.into_iter().for_each(|(field, value)| credential[field] = value.into());
        self.store_credential(credential).map(|()| id)
    }

    fn store_credential(&mut self, credential: Value) -> Reply<()> {
        let [id, host, name] =
            ["registryCredentialId", "registryHostname", "registryCredentialName"]
                .map(|it| text(&credential[it]));
        for kind in items(&credential["artifactTypes"]).iter().map(text) {
            let is_recognized =
                RECOGNIZED.iter().any(|(known, kinds)| *known == host && kinds.contains(&kind));
            ensure(
                is_recognized,
                400,
                format!(
                    "Invalid request: {kind} registry with hostname {host} is not yet recognized"
                ),
            )?;
        }
        secrets(&json!([credential["secret"]]))?;
        let pair = BASE64_STANDARD.decode(text(&credential["secret"]["value"])).unwrap_or_default();
        let parts: Vec<_> = pair.split(|it| *it == b':').collect();
        let detail = "Invalid request: Registry credential secret must be base64 encoded username:password format";
        ensure(parts.len() == 2 && parts.iter().all(|it| !it.is_empty()), 400, detail)?;
        ensure(
            host == "docker.io" || parts[0] == b"$oauthtoken",
            400,
            "Invalid request: Missing $oauthtoken username in NGC registry credential",
        )?;
        let is_twin = |(other, it): (&String, &Value)| {
            other != id && it["registryHostname"] == host && it["registryCredentialName"] == name
        };
        ensure(
            !self.credentials.iter().any(is_twin),
            409,
            format!("Registry credential '{name}' for hostname '{host}' already exists"),
        )?;
        self.credentials.insert(id.to_owned(), credential.clone());
        Ok(())
    }

    pub(super) fn check_artifacts(&mut self, function: &Value) -> Reply<()> {
        let is_stale = self.stale_credential_reads > 0;
        self.stale_credential_reads = self.stale_credential_reads.saturating_sub(1);
        artifacts(function).into_iter().try_for_each(|(kind, host)| {
            let is_covered =
                !is_stale && self.credentials.values().any(|it| covers(it, kind, host));
            ensure(
                is_covered,
                400,
                format!("Missing {kind} registry credential for hostname '{host}'"),
            )
        })
    }

    pub(super) fn serve_telemetries(&mut self, call: &Call<'_>) -> Reply {
        match (call.method, call.path) {
            ("GET", [_]) => Ok(
                json!({ "telemetries": shuffled(self.telemetries.values().map(without_secret)) }),
            ),
            ("POST", [_]) => {
                let fields = ["endpoint", "protocol", "provider", "types", "secret"];
                require(call.body, &fields)?;
                secrets(&json!([call.body["secret"]]))?;
                let (id, name, mut telemetry) =
                    (uuid(), text(&call.body["secret"]["name"]), pick(call.body, &fields));
                let detail = format!(
                    "Telemetry and corresponding secret with name '{name}' already exists in the account"
                );
                ensure(self.telemetries.values().all(|it| it["name"] != name), 400, detail)?;
                (telemetry["telemetryId"], telemetry["name"], telemetry["createdAt"]) =
                    (json!(id), json!(name), json!(self.now));
                Ok(
                    json!({ "telemetry": without_secret(self.telemetries.entry(id).or_insert(telemetry)) }),
                )
            }
            ("GET", [_, id]) => Ok(json!({ "telemetry": without_secret(self.telemetry(id)?) })),
            ("DELETE", [_, id]) => {
                self.telemetry(id)?;
                self.refuse_if_used(&format!("Telemetry '{id}'"), |it| {
                    SIGNALS.iter().any(|(field, _)| it["telemetries"][field] == *id)
                })?;
                self.telemetries.remove(*id);
                Ok(Value::Null)
            }
            ("PUT", ["secrets", _, id]) => {
                secrets(&json!([call.body["secret"]]))?;
                if let Some(telemetry) = self.telemetries.get_mut(*id) {
                    telemetry["secret"]["value"] = call.body["secret"]["value"].clone();
                }
                Ok(Value::Null)
            }
            _ => no_route(),
        }
    }

    fn telemetry(&self, id: &str) -> Reply<&Value> {
        self.telemetries.get(id).map_or(
            refuse(404, format!("Account '{}' Telemetry '{id}': Not found", self.nca_id)),
            Ok,
        )
    }

    pub(super) fn check_telemetries(&self, ids: &Value) -> Reply<()> {
        let mut given =
            SIGNALS.iter().filter_map(|(field, signal)| Some((ids[field].as_str()?, signal)));
        given.try_for_each(|(id, signal)| {
            ensure(has(&self.telemetry(id)?["types"], signal), 400, "Invalid telemetry type")
        })
    }

    fn refuse_if_used(&self, what: &str, uses_it: impl Fn(&Value) -> bool) -> Reply<()> {
        let Some(user) = self.versions.values().map(|it| &it.function).find(|it| uses_it(it))
        else {
            return Ok(());
        };
        let (id, version) = (text(&user["id"]), text(&user["versionId"]));
        refuse(
            400,
            format!(
                "{what}: Cannot be deleted as it is in use by Function id '{id}', version '{version}'"
            ),
        )
    }
}

fn without_secret(object: &Value) -> Value {
    let mut object = object.clone();
    remove(&mut object, "secret");
    shuffle_fields(&mut object, &["artifactTypes", "types", "tags"]);
    object
}

/// The type and the host of everything that a function pulls.
fn artifacts(function: &Value) -> Vec<(&'static str, &str)> {
    let mut uris =
        vec![("CONTAINER", &function["containerImage"]), ("HELM", &function["helmChart"])];
    uris.extend(items(&function["models"]).iter().map(|it| ("MODEL", &it["uri"])));
    uris.extend(items(&function["resources"]).iter().map(|it| ("RESOURCE", &it["uri"])));
    uris.into_iter()
        .filter_map(|(kind, uri)| {
            Some((kind, uri.as_str()?.rsplit("://").next()?.split('/').next()?))
        })
        .collect()
}

fn covers(credential: &Value, kind: &str, host: &str) -> bool {
    credential["registryHostname"] == host && has(&credential["artifactTypes"], kind)
}
