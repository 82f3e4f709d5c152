//! A backup of all that the provider wrote in a cluster, with the record of who owns which field.

use gpufleet_sandbox::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::items;

/// What the API server gives out, and would refuse or ignore in a new object.
const ASSIGNED: [(&str, &str); 7] = [
    ("", "status"),
    ("/metadata", "creationTimestamp"),
    ("/metadata", "generation"),
    ("/metadata", "resourceVersion"),
    ("/metadata", "uid"),
    ("/spec", "clusterIP"),
    ("/spec", "clusterIPs"),
];

#[derive(Serialize, Deserialize)]
pub struct Backup {
    /// The cluster's identity, which state holds.
    uid: String,
    pub objects: Vec<Saved>,
}

#[derive(Serialize, Deserialize)]
pub struct Saved {
    collection: String,
    name: String,
    uid: String,
    pub object: Value,
}

pub fn back_up(sandbox: &Sandbox) -> Backup {
    let groups = sandbox.get("/apis");
    let groups = items(&groups["groups"]).iter().map(|it| &it["preferredVersion"]["groupVersion"]);
    let mut objects = Vec::new();
    for version in ["v1"].into_iter().chain(groups.map(text)) {
        let base = format!("/{}/{version}", if version == "v1" { "api" } else { "apis" });
        for kind in items(&sandbox.get(&base)["resources"]) {
            if items(&kind["verbs"]).contains(&json!("create"))
                && items(&kind["verbs"]).contains(&json!("list"))
            {
                let all = sandbox.list(&format!("{base}/{}", text(&kind["name"])));
                let written = all.into_iter().filter(is_written_by_provider);
                objects.extend(written.map(|object| Saved::new(object, &base, version, kind)));
            }
        }
    }
    Backup { uid: uid_of(sandbox), objects }
}

fn uid_of(sandbox: &Sandbox) -> String {
    text(&sandbox.get("/api/v1/namespaces/kube-system")["metadata"]["uid"]).to_owned()
}

fn is_written_by_provider(object: &Value) -> bool {
    let managers = items(&object["metadata"]["managedFields"]);
    managers.iter().any(|entry| text(&entry["manager"]).starts_with("gpufleet"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Saved {
    fn new(mut object: Value, base: &str, version: &str, kind: &Value) -> Self {
        let uid = text(&object["metadata"]["uid"]).to_owned();
        for (parent, key) in ASSIGNED {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|it| it.remove(key));
        }
        (object["apiVersion"], object["kind"]) = (version.into(), kind["kind"].clone());
        let metadata = &object["metadata"];
        let scope = metadata["namespace"].as_str().map(|it| format!("/namespaces/{it}"));
        Self {
            collection: format!("{base}{}/{}", scope.unwrap_or_default(), text(&kind["name"])),
            name: text(&metadata["name"]).to_owned(),
            uid,
            object,
        }
    }
}

#[cfg(test)]
mod restoring {
    use super::super::Renames;
    use super::*;

    impl Backup {
        /// Notes each new UID in `renames`. It goes in rounds, since an object must wait for its
        /// namespace, its owner or its parent queue.
        pub fn restore(&self, sandbox: &Sandbox, renames: &mut Renames) {
            renames.0.insert(self.uid.clone(), uid_of(sandbox));
            let mut pending: Vec<_> = self.objects.iter().collect();
            while !pending.is_empty() {
                let (before, mut refusals) = (pending.len(), Vec::new());
                pending.retain(|saved| {
                    saved.restore(sandbox, renames).map_err(|it| refusals.push(it)).is_err()
                });
                assert!(pending.len() < before, "cannot restore {refusals:#?}");
            }
        }
    }

    impl Saved {
        pub fn path(&self) -> String {
            format!("{}/{}", self.collection, self.name)
        }

        fn restore(&self, sandbox: &Sandbox, renames: &mut Renames) -> Result<(), String> {
            let (path, owners) = (self.path(), items(&self.object["metadata"]["ownerReferences"]));
            if owners.iter().any(|owner| !renames.0.contains_key(text(&owner["uid"]))) {
                return Err(format!("{path}: its owner is missing"));
            }
            let object: Value = renames.apply(&self.object.to_string()).parse().unwrap();
            let managers = json!({ "managedFields": object["metadata"]["managedFields"] });
            let reply = if sandbox.exists(&path) {
                sandbox.request("PATCH", &path, object)
            } else {
                sandbox.request("POST", &self.collection, object)
            };
            if !reply.is_success() {
                return Err(format!("{path}: {}", reply.message()));
            }
            // That write took over every field that it set.
            sandbox.patch(&path, json!({ "metadata": managers }));
            renames.0.insert(self.uid.clone(), text(&reply.body["metadata"]["uid"]).to_owned());
            Ok(())
        }
    }
}
