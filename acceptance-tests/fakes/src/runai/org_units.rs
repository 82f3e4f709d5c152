//! Departments and projects.

use serde_json::{Value, json};

use super::call::{Answer, Call, Outcome, bare, invalid, items, only, required, text};
use super::listing::Page;
use super::quota::unassigned;
use super::tenant::{Table, Tenant, audited, in_cluster, merge, remove, row};

const UPDATABLE: &str = "description schedulingRules defaultNodePools nodeTypes resources";
const RULES: &str = "interactiveJobTimeLimitSeconds interactiveJobMaxIdleDurationSeconds \
    interactiveJobPreemptIdleDurationSeconds trainingJobTimeLimitSeconds trainingJobMaxIdleDurationSeconds";

impl Tenant {
    pub(super) fn add_default_department(&mut self, cluster_id: &str) {
        let id = self.next_id().to_string();
        let pools = in_cluster(&self.node_pools, cluster_id);
        let resources: Value =
            pools.map(|pool| unassigned(pool, -1.0, self.generation, &self.settings)).collect();
        let department = audited(json!({
            "id": id, "name": "default", "clusterId": cluster_id, "description": "",
            "resources": resources, "totalResources": { "gpuQuota": -1 },
        }));
        self.departments.insert(id, department);
    }

    pub(super) fn create_department(&mut self, body: &Value) -> Outcome {
        only(body, &format!("{UPDATABLE} name clusterId"))?;
        let id = self.next_id().to_string();
        let department = self.new_unit(&id, body, &self.departments, "departments")?;
        self.departments.insert(id, department.clone());
        Ok(Answer::Json(201, department))
    }

    pub(super) fn update_department(&mut self, id: &str, body: &Value) -> Outcome {
        only(body, UPDATABLE)?;
        let department = self.rewritten(row(&self.departments, id)?, body)?;
        self.check_family(&department, &self.projects_of(id))?;
        self.departments.insert(id.to_owned(), department.clone());
        Ok(Answer::Json(200, department))
    }

    pub(super) fn list_departments(&self, call: &Call) -> Outcome {
        let mut page =
            Page::of(call, self.departments.values().cloned().collect(), &["name", "clusterId"])?;
        for department in &mut page.rows {
            remove(department, "schedulingRules");
            remove(department, "nodeTypes");
        }
        Ok(Answer::Json(200, page.with_next("departments")))
    }

    pub(super) fn delete_department(&mut self, id: &str) -> Outcome {
        if row(&self.departments, id)?["name"] == "default" {
            return Err(invalid("cannot delete the default department"));
        }
        if !self.projects_of(id).is_empty() {
            return Err(invalid("cannot delete a department that has projects"));
        }
        self.departments.remove(id);
        self.access_rules
            .retain(|_, rule| rule["scopeType"] != "department" || rule["scopeId"] != id);
        Ok(Answer::Empty(204))
    }

    pub(super) fn create_project(&mut self, body: &Value) -> Outcome {
        only(
            body,
            &format!(
                "{UPDATABLE} name clusterId parentId requestedNamespace enforceRunaiScheduler"
            ),
        )?;
        let id = self.next_id().to_string();
        let mut project = self.new_unit(&id, body, &self.projects, "projects")?;
        let is_parent = |department: &&Value| match body["parentId"].as_str() {
            Some(id) => department["id"] == id,
            None => department["name"] == "default",
        };
        let parent = in_cluster(&self.departments, text(&body["clusterId"])).find(is_parent);
        let parent = parent.ok_or_else(|| invalid("parent department not found"))?;
        let own = json!({
            "parentId": parent["id"], "parent": { "id": parent["id"], "name": parent["name"] },
            "requestedNamespace": text(&body["requestedNamespace"]),
            "enforceRunaiScheduler": body["enforceRunaiScheduler"] != false,
            "status": { "phase": "Creating" },
        });
        merge(&mut project, &own);
        self.save_project(201, project)
    }

    pub(super) fn update_project(&mut self, id: &str, body: &Value) -> Outcome {
        only(body, &format!("{UPDATABLE} enforceRunaiScheduler"))?;
        let mut project = self.rewritten(row(&self.projects, id)?, body)?;
        merge(&mut project, &json!({ "enforceRunaiScheduler": body["enforceRunaiScheduler"] }));
        project["status"]["phase"] = "Updating".into();
        self.save_project(200, project)
    }

    fn save_project(&mut self, status: u16, project: Value) -> Outcome {
        let (id, parent_id) = (text(&project["id"]), text(&project["parentId"]));
        let mut family = self.projects_of(parent_id);
        family.retain(|sibling| sibling["id"] != id);
        family.push(&project);
        self.check_family(row(&self.departments, parent_id)?, &family)?;
        self.await_report(id);
        self.projects.insert(id.to_owned(), project.clone());
        Ok(Answer::Json(status, self.project_view(&project)))
    }

    pub(super) fn list_projects(&self, call: &Call) -> Outcome {
        let projects = self.projects.values().map(|project| self.project_view(project)).collect();
        let page = Page::of(call, projects, &["name", "clusterId", "parentId"])?;
        Ok(Answer::Json(200, page.with_next("projects")))
    }

    /// A project with what it inherits, and with what its workloads use.
    pub(super) fn project_view(&self, project: &Value) -> Value {
        let parent = self.departments.get(text(&project["parentId"])).unwrap_or(&Value::Null);
        let lists = [&project["defaultNodePools"], &parent["defaultNodePools"]];
        let pools = lists.into_iter().find(|list| items(list).next().is_some());
        let mut view = project.clone();
        view["effective"] = json!({ "defaultNodePools": pools.unwrap_or(&json!(["default"])) });
        view["status"]["quotaStatus"] = self.usage(project, None);
        let by_pool = items(&project["resources"]).map(|entry| {
            let pool = &entry["nodePool"];
            let mut usage = self.usage(project, pool["name"].as_str());
            merge(&mut usage, &json!({ "nodePoolId": pool["id"], "nodePoolName": pool["name"] }));
            usage
        });
        view["status"]["nodePoolQuotaStatuses"] = by_pool.collect();
        view
    }

    pub(super) fn delete_project(&mut self, id: &str, call: &Call) -> Outcome {
        let is_deleting = row(&self.projects, id)?["status"]["phase"] == "Deleting";
        let workload = self.workloads_of(id).next().map(|workload| text(&workload["name"]));
        match (call.query("deleteType"), workload) {
            _ if call.query("force") == Some("true") => {}
            _ if is_deleting => return Err(bare(400, "project is already in deleting phase")),
            (Some("IfEmpty"), Some(name)) => {
                return Err(bare(400, format!("The project is not empty.\nWorkload: {name}\n")));
            }
            (Some(kind @ ("Cascade" | "Orphan")), _) => {
                if kind == "Cascade" {
                    self.workloads.retain(|_, workload| workload["projectId"] != id);
                    self.inferences.retain(|_, inference| inference["projectId"] != id);
                }
                self.projects.entry(id.to_owned()).or_default()["status"]["phase"] =
                    "Deleting".into();
                self.await_report(id);
                return Ok(Answer::Empty(202));
            }
            _ => {}
        }
        self.projects.remove(id);
        Ok(Answer::Empty(204))
    }

    fn projects_of(&self, department_id: &str) -> Vec<&Value> {
        self.projects.values().filter(|project| project["parentId"] == department_id).collect()
    }

    fn new_unit(&self, id: &str, body: &Value, table: &Table, table_name: &str) -> Outcome<Value> {
        let (name, cluster_id) = (required(body, "name")?, required(body, "clusterId")?);
        row(&self.clusters, cluster_id)?;
        if !is_label(name, 63) || !name.contains(|c: char| c.is_ascii_lowercase()) {
            return Err(invalid("name should fit regular expression and contain a letter"));
        }
        if in_cluster(table, cluster_id).any(|unit| unit["name"] == name) {
            let details = format!("{table_name} name {name} already exists");
            return Err(Answer::Json(
                409,
                json!({ "code": 409, "message": "failed to create", "details": details }),
            ));
        }
        self.rewritten(&audited(json!({ "id": id, "name": name, "clusterId": cluster_id })), body)
    }

    /// Whatever a write leaves out is cleared.
    fn rewritten(&self, unit: &Value, body: &Value) -> Outcome<Value> {
        only(&body["schedulingRules"], RULES)?;
        only(&body["nodeTypes"], "training workspace names")?;
        let mut unit = unit.clone();
        unit["resources"] = self.store_quota(text(&unit["clusterId"]), &body["resources"])?;
        let total: f64 =
            items(&unit["resources"]).filter_map(|it| it["gpu"]["deserved"].as_f64()).sum();
        unit["totalResources"] = json!({ "gpuQuota": total });
        unit["description"] = text(&body["description"]).into();
        let has_pools = items(&body["defaultNodePools"]).next().is_some();
        unit["defaultNodePools"] = has_pools.then(|| body["defaultNodePools"].clone()).into();
        for (key, empty) in [("schedulingRules", Value::Null), ("nodeTypes", json!({}))] {
            unit[key] = empty;
            merge(&mut unit[key], &body[key]);
        }
        Ok(unit)
    }

    /// A project may only tighten its department's rules.
    fn check_family(&self, department: &Value, projects: &[&Value]) -> Outcome<()> {
        for rule in RULES.split_whitespace() {
            let seconds = |unit: &Value| unit["schedulingRules"][rule].as_u64();
            let longest = projects.iter().filter_map(|project| seconds(project)).max();
            if let Some((own, parents)) =
                longest.zip(seconds(department)).filter(|(own, parents)| own > parents)
            {
                return Err(invalid(format!(
                    "{rule} is {own} and cannot be larger than parents duration {parents}"
                )));
            }
        }
        self.check_subscription(department, projects)
    }
}

pub fn is_label(name: &str, longest: usize) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    (1..=longest).contains(&name.len())
        && name.chars().all(allowed)
        && name.trim_matches('-') == name
}
