//! Roles, and the rules that grant them.

use serde_json::{Value, json};

use super::call::{Answer, Call, Outcome, invalid, only, required, text};
use super::listing::Page;
use super::tenant::{Generation, TENANT_ID, Tenant, audited, merge, row};

const DISABLED_ROLE: &str = "Research manager";
const ROLES: [&str; 7] = [
    "System administrator",
    "Department administrator",
    "Editor",
    DISABLED_ROLE,
    "L1 researcher",
    "L2 researcher",
    "ML engineer",
];

impl Tenant {
    /// The ids differ between the generations, as nothing promises that they are stable.
    pub(super) fn roles(&self) -> Vec<Value> {
        let role = |(id, name): (u32, &str)| {
            let enabled = name != DISABLED_ROLE;
            audited(json!({
                "id": id, "name": name, "description": name, "custom": false, "permissions": [],
                "enabled": enabled, "effectiveEnabled": enabled,
            }))
        };
        (self.generation.pick(1, 101)..).zip(ROLES).map(role).collect()
    }

    /// An upsert: a duplicate gets the rule that exists.
    pub(super) fn create_access_rule(&mut self, body: &Value) -> Outcome {
        only(body, "subjectId subjectType roleId scopeId scopeType clusterId")?;
        let (subject_type, subject_id) = match (required(body, "subjectType")?, self.generation) {
            ("service-account", Generation::V3_0) => ("app", required(body, "subjectId")?),
            (kind @ ("user" | "group" | "app" | "service-account"), _) => {
                (kind, required(body, "subjectId")?)
            }
            (all @ "all-authenticated-users", Generation::V3_0)
                if text(&body["subjectId"]).is_empty() =>
            {
                (all, all)
            }
            (other, _) => return Err(invalid(format!("invalid subject of type {other}"))),
        };
        let role = self.roles().into_iter().find(|role| role["id"] == body["roleId"]);
        let role = role.filter(|role| role["effectiveEnabled"] == true);
        let role = role.ok_or_else(|| invalid("the role does not exist or is disabled"))?;
        let (scope_type, scope_id) = (required(body, "scopeType")?, required(body, "scopeId")?);
        let mut rule = self.scope(scope_type, scope_id)?;
        let key = json!({ "subjectId": subject_id, "roleId": role["id"], "scopeType": scope_type, "scopeId": scope_id });
        let is_same = |rule: &&Value| {
            key.as_object().into_iter().flatten().all(|(key, value)| rule[key] == *value)
        };
        if let Some(existing) = self.access_rules.values().find(is_same) {
            return Ok(Answer::Json(201, existing.clone()));
        }
        let id = self.next_id();
        merge(&mut rule, &key);
        merge(
            &mut rule,
            &json!({ "id": id, "subjectType": subject_type, "roleName": role["name"], "tenantId": TENANT_ID }),
        );
        let rule = audited(rule);
        self.access_rules.insert(id.to_string(), rule.clone());
        Ok(Answer::Json(201, rule))
    }

    /// The name and the cluster that the server derives from a scope.
    fn scope(&self, scope_type: &str, id: &str) -> Outcome<Value> {
        let (scope, cluster_key) = match scope_type {
            "system" => return Err(Answer::Text(403, "system scope is not permitted".to_owned())),
            "tenant" if id == TENANT_ID.to_string() => return Ok(json!({ "scopeName": "tenant" })),
            "cluster" => (row(&self.clusters, id)?, "uuid"),
            "department" => (row(&self.departments, id)?, "clusterId"),
            "project" => (row(&self.projects, id)?, "clusterId"),
            _ => return Err(invalid("invalid scope")),
        };
        Ok(json!({ "scopeName": scope["name"], "clusterId": scope[cluster_key] }))
    }

    /// `totalRecords` counts the page, not the list.
    pub(super) fn list_access_rules(&self, call: &Call) -> Outcome {
        let fields = ["subjectId", "subjectType", "roleId", "roleName", "scopeId", "scopeType"];
        let rows = Page::of(call, self.access_rules.values().cloned().collect(), &fields)?.rows;
        Ok(Answer::Json(
            200,
            json!({ "totalRecords": rows.len(), "displayRecords": rows.len(), "accessRules": rows }),
        ))
    }

    pub(super) fn delete_access_rule(&mut self, id: &str) -> Outcome {
        row(&self.access_rules, id)?;
        self.access_rules.remove(id);
        Ok(Answer::Empty(204))
    }
}
