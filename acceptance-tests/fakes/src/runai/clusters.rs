//! Cluster registrations, and how to install one.

use serde_json::{Value, json};

use super::call::{Answer, Call, Outcome, error, invalid, only, required, text};
use super::tenant::{TENANT_ID, TIME, Tenant, row, row_mut};

impl Tenant {
    pub(super) fn create_cluster(&mut self, body: &Value) -> Outcome {
        only(body, "name domain version")?;
        let (name, id) = (required(body, "name")?, crate::uuid());
        let cluster = json!({
            "uuid": id, "tenantId": TENANT_ID, "name": name, "createdAt": TIME, "updatedAt": TIME,
            "domain": text(&body["domain"]), "version": text(&body["version"]),
            "deletedAt": null, "lastLiveness": null, "deleteRequestedAt": null,
            "status": { "state": "WaitingToConnect" },
        });
        self.clusters.insert(id.clone(), cluster.clone());
        self.add_node_pool(&id, "default", &Value::Null);
        self.add_default_department(&id);
        self.await_report(&id);
        Ok(Answer::Json(201, cluster))
    }

    pub(super) fn list_clusters(&self, call: &Call) -> Outcome {
        let all = call.query("includeRequestedForDelete") == Some("true");
        let listed = self.clusters.values().filter(|it| all || it["deleteRequestedAt"].is_null());
        Ok(Answer::Json(200, listed.cloned().collect()))
    }

    pub(super) fn rename_cluster(&mut self, id: &str, body: &Value) -> Outcome {
        only(body, "name")?;
        row_mut(&mut self.clusters, id)?["name"] = required(body, "name")?.into();
        Ok(Answer::Empty(204))
    }

    pub(super) fn delete_cluster(&mut self, id: &str, call: &Call) -> Outcome {
        let cluster = row_mut(&mut self.clusters, id)?;
        if call.query("force") == Some("true") || cluster["version"] == "" {
            self.remove_cluster(id);
            return Ok(Answer::Empty(204));
        }
        cluster["deleteRequestedAt"] = TIME.into();
        self.await_report(id);
        Ok(Answer::Empty(202))
    }

    /// Removes a cluster with all that it holds.
    pub fn remove_cluster(&mut self, id: &str) {
        self.clusters.remove(id);
        self.nodes.retain(|_, node| node["clusterUuid"] != id);
        for table in [
            &mut self.node_pools,
            &mut self.departments,
            &mut self.projects,
            &mut self.access_rules,
            &mut self.inferences,
            &mut self.workloads,
        ] {
            table.retain(|_, row| row["clusterId"] != id);
        }
    }

    /// Every call on 3.0 mints a new credential.
    pub(super) fn install_info(&mut self, id: &str, call: &Call) -> Outcome {
        let version = call.query("version").ok_or_else(|| invalid("version is required"))?;
        let serial = self.next_id();
        let cluster = row(&self.clusters, id).map_err(|_| error(500, "failed to get cluster"))?;
        let (key, credential) = self.generation.pick(
            ("clientSecret", format!("install-credential-{id}")),
            ("bootstrapToken", format!("install-credential-{serial}")),
        );
        let (repository, host) = ("https://charts.example.com/runai", "runai.example.com");
        let url = call.query("remoteClusterUrl").unwrap_or(host);
        let mut command = format!(
            "helm repo add runai {repository} --force-update\nhelm repo update\n\
             helm upgrade -i runai-cluster runai/runai-cluster -n runai \\\n\
             --set controlPlane.url={host} \\\n--set controlPlane.{key}={credential} \\\n\
             --set cluster.uid={id} \\\n\
             --set cluster.url={url} --version=\"{version}\" --create-namespace"
        );
        if cluster["lastLiveness"].is_null() {
            command.push_str(" \\\n--set clusterConfig.global.ingress.ingressClass=haproxy");
        }
        let info = json!({
            "installationStr": command, "repositoryName": "runai", "chartRepoURL": repository,
            key: credential,
        });
        Ok(Answer::Json(200, info))
    }
}
