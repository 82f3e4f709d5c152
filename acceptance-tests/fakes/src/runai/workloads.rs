//! The listing of every workload, and what they use.

use serde_json::{Value, json};

use super::call::{Answer, Call, Outcome, text};
use super::listing::Page;
use super::tenant::{TENANT_ID, TIME, Tenant, merge, remove};

impl Tenant {
    /// Adds a workload to a project as its cluster would report one. `fields` needs a name and a type.
    pub fn add_workload(&mut self, id: &str, project: &Value, fields: &Value) {
        let mut workload = json!({
            "id": id, "tenantId": TENANT_ID, "clusterId": project["clusterId"],
            "projectId": project["id"], "projectName": project["name"], "namespace": namespace_of(project),
            "departmentId": project["parentId"], "departmentName": project["parent"]["name"],
            "phase": "Creating", "k8sPhase": "Creating", "conditions": [], "runningPods": 0,
            "source": "Other", "category": "Deploy",
            "priority": 125, "priorityClassName": "very-high", "preemptible": false,
            "createdAt": TIME, "updatedAt": TIME, "phaseUpdatedAt": TIME, "k8sPhaseUpdatedAt": TIME,
            "deletedAt": null,
        });
        merge(&mut workload, fields);
        self.workloads.insert(id.to_owned(), workload);
    }

    /// Reports a running NVCF function version, which counts against the project on `nvcf-backend`.
    pub fn add_nvcf_function(
        &mut self,
        name: &str,
        function_id: &str,
        version_id: &str,
        gpus: u32,
    ) {
        let project =
            self.projects.values().find(|project| namespace_of(project) == "nvcf-backend");
        let Some(project) = project.cloned() else { return };
        let fields = json!({
            "type": "NVCF Function", "name": format!("{name}-{version_id}"), "phase": "Running",
            "runningPods": 1, "allocatedResources": { "gpu": gpus }, "currentNodePools": ["default"],
            "additionalFields": {
                "function-id": function_id, "function-version-id": version_id, "function-version-name": name,
            },
        });
        self.add_workload(version_id, &project, &fields);
    }

    pub(super) fn list_workloads(&self, call: &Call) -> Outcome {
        let deleted = call.query("deleted") == Some("true");
        let rows =
            self.workloads.values().filter(|workload| workload["deletedAt"].is_null() != deleted);
        let fields =
            ["type", "name", "clusterId", "projectId", "projectName", "departmentId", "phase"];
        let mut page = Page::of(call, rows.cloned().collect(), &fields)?;
        page.rows.iter_mut().for_each(|row| remove(row, "pendingSchedulingMessages"));
        Ok(Answer::Json(200, page.with_next("workloads")))
    }

    pub(super) fn workloads_of(&self, project_id: &str) -> impl Iterator<Item = &Value> {
        self.workloads
            .values()
            .filter(move |it| it["projectId"] == project_id && it["deletedAt"].is_null())
    }

    /// What a project holds, on one pool or on all. CPU is in millicores here.
    pub(super) fn usage(&self, project: &Value, pool: Option<&str>) -> Value {
        let total = |preemptible_too: bool| {
            let sum = |kind: &str| {
                self.workloads_of(text(&project["id"]))
                    .filter(|it| pool.is_none_or(|pool| it["currentNodePools"][0] == pool))
                    .filter(|it| preemptible_too || it["preemptible"] == false)
                    .filter_map(|it| it["allocatedResources"][kind].as_f64())
                    .fold(0.0, |sum, amount| sum + amount)
            };
            json!({ "gpu": sum("gpu"), "cpu": sum("cpu") * 1000.0 })
        };
        json!({ "allocated": total(true), "allocatedNonPreemptible": total(false), "requested": total(true) })
    }
}

pub fn namespace_of(project: &Value) -> String {
    match text(&project["requestedNamespace"]) {
        "" => format!("runai-{}", text(&project["name"])),
        requested => requested.to_owned(),
    }
}
