//! Tokens, and which handler serves which path.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::call::{Answer, Call, Outcome, error, invalid, text};
use super::listing::Page;
use super::tenant::{Generation, Tenant, row};
use super::{CLIENT_ID, CLIENT_SECRET};

const TOKEN_SECONDS: u64 = 30 * 60;

impl Tenant {
    pub(super) fn serve(&mut self, call: &Call) -> Outcome {
        if (call.method.as_str(), call.path.as_str()) == ("POST", "/api/v1/token") {
            return self.issue_token(&call.body);
        }
        if !call.token.as_ref().is_some_and(|token| self.tokens.contains(token)) {
            return Err(error(401, "Unauthorized"));
        }
        self.route(call)
    }

    pub(super) fn route(&mut self, call: &Call) -> Outcome {
        self.tick();
        let path: Vec<_> = call.path.split('/').skip(1).collect();
        match (call.method.as_str(), path.as_slice()) {
            (_, ["api", "v1", path @ ..]) => self.serve_v1(call, path),
            ("GET", ["api", "v2", "authorization", "roles"])
                if self.generation == Generation::V3_0 =>
            {
                Ok(Answer::Json(200, Page::of(call, self.roles(), &["name"])?.with_next("roles")))
            }
            _ => Err(no_route()),
        }
    }

    fn serve_v1(&mut self, call: &Call, path: &[&str]) -> Outcome {
        let (body, found) = (&call.body, |row: &Value| Answer::Json(200, row.clone()));
        if let ["org-unit", _, id] = path
            && id.parse::<u64>().is_err()
        {
            return Err(invalid("the id is not a number"));
        }
        match (call.method.as_str(), path) {
            ("POST", ["clusters"]) => self.create_cluster(body),
            ("GET", ["clusters"]) => self.list_clusters(call),
            ("GET", ["clusters", id]) => row(&self.clusters, id).map(found),
            ("PUT", ["clusters", id]) => self.rename_cluster(id, body),
            ("DELETE", ["clusters", id]) => self.delete_cluster(id, call),
            ("GET", ["clusters", id, "cluster-install-info"]) => self.install_info(id, call),

            ("POST", ["node-pools"]) => self.create_node_pool(body),
            ("GET", ["node-pools"]) => self.list_node_pools(call),
            ("GET", ["node-pools", id]) => row(&self.node_pools, id).map(found),
            ("PATCH", ["node-pools", id]) => self.patch_node_pool(id, body),
            ("DELETE", ["node-pools", id]) => self.delete_node_pool(id),
            ("GET", ["nodes"]) => {
                let nodes = self.nodes.values().cloned().collect();
                let page = Page::of(call, nodes, &["clusterUuid", "name", "status", "nodePool"])?;
                Ok(found(&json!({ "nodes": page.rows })))
            }

            ("POST", ["org-unit", "departments"]) => self.create_department(body),
            ("GET", ["org-unit", "departments"]) => self.list_departments(call),
            ("GET", ["org-unit", "departments", id]) => row(&self.departments, id).map(found),
            ("PUT", ["org-unit", "departments", id]) => self.update_department(id, body),
            ("DELETE", ["org-unit", "departments", id]) => self.delete_department(id),

            ("POST", ["org-unit", "projects"]) => self.create_project(body),
            ("GET", ["org-unit", "projects"]) => self.list_projects(call),
            ("GET", ["org-unit", "projects", id]) => {
                Ok(found(&self.project_view(row(&self.projects, id)?)))
            }
            ("PUT", ["org-unit", "projects", id]) => self.update_project(id, body),
            ("DELETE", ["org-unit", "projects", id]) => self.delete_project(id, call),

            ("GET", ["authorization", "roles"]) if self.generation == Generation::V2_24 => {
                Ok(found(&self.roles().into()))
            }
            ("POST", ["authorization", "access-rules"]) => self.create_access_rule(body),
            ("GET", ["authorization", "access-rules"]) => self.list_access_rules(call),
            ("GET", ["authorization", "access-rules", id]) => {
                row(&self.access_rules, id).map(found)
            }
            ("DELETE", ["authorization", "access-rules", id]) => self.delete_access_rule(id),

            ("POST", ["workloads", "inferences"]) => self.create_inference(body),
            ("GET", ["workloads", "inferences", id]) => Ok(found(&self.inference_view(id)?)),
            ("PATCH", ["workloads", "inferences", id]) => self.patch_inference(id, body),
            ("DELETE", ["workloads", "inferences", id]) => self.delete_inference(id),
            ("GET", ["workloads"]) => self.list_workloads(call),
            ("GET", ["workloads", id]) => row(&self.workloads, id).map(found),
            _ => Err(no_route()),
        }
    }

    /// The keys match in any case. The token is shaped like a JWT, as the vendor's client reads its expiry.
    fn issue_token(&mut self, body: &Value) -> Outcome {
        let field = |name: &str| {
            let mut fields = body.as_object().into_iter().flatten();
            fields
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map_or("", |(_, value)| text(value))
        };
        let credentials = match field("grantType") {
            "client_credentials" => (field("clientID"), field("clientSecret")),
            "app_token" => (field("appID"), field("appSecret")),
            _ => return Err(invalid("unsupported grant type")),
        };
        if credentials != (CLIENT_ID, CLIENT_SECRET) {
            return Err(invalid("invalid client credentials"));
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let claims = json!({ "exp": now + TOKEN_SECONDS, "jti": crate::uuid() });
        let parts =
            [json!({ "alg": "none" }).to_string(), claims.to_string(), "unsigned".to_owned()];
        let token = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".");
        self.tokens.push(token.clone());
        let issued = self.generation.pick(
            json!({ "accessToken": token }),
            json!({ "accessToken": token, "expiresIn": TOKEN_SECONDS }),
        );
        Ok(Answer::Json(200, issued))
    }
}

fn no_route() -> Answer {
    Answer::Text(404, "404 page not found".to_owned())
}
