//! The admission policy that keeps a group's nodes for its projects.
//!
//! The taint keeps pods off the nodes, and the policy keeps other projects' pods from getting around the taint.

use gpufleet_plugin::Result;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::facts::Serves;
use super::{GROUP_KEY, Names, NodeGroup, shared_name};
use crate::client::{Api, ApiError, Key};
use crate::resources::admission::{self, BINDING, POLICY};
use crate::view::node_group::toleration;

fn tolerations_of(pod: &str) -> String {
    format!("{pod}.spec.?tolerations.orValue([])")
}

/// Without this, a pod that is older than the policy could not be updated at all.
fn conditions() -> Value {
    let (new, old) = (tolerations_of("object"), tolerations_of("oldObject"));
    json!([{ "name": "new-tolerations", "expression": format!("oldObject == null || {new} != {old}") }])
}

impl NodeGroup {
    /// The group as its policy sees it: a scheduler's own pods are exempt too.
    pub(super) fn exempting(&self, serves: &Serves) -> Self {
        Self {
            exempt_namespaces: &self.exempt_namespaces | &serves.helper_namespaces,
            ..self.clone()
        }
    }

    /// The namespaces that the policy does not apply to.
    pub(super) fn admitted(&self) -> Names {
        let declared = self.used_by.iter().flatten().chain(&self.exempt_namespaces);
        declared.cloned().chain(["kube-system".to_owned()]).collect()
    }

    /// The policy and its binding. Defaults are spelt out in what is compared whole.
    pub(super) fn admission_policy(&self, members: &Names) -> [(Key, Value); 2] {
        let name = shared_name(&self.name);
        let new = tolerations_of("object");
        // Names enter CEL as JSON, whose strings and lists are literals there too.
        let (key, group, members) = (json!(GROUP_KEY), json!(self.name), json!(members));
        let tolerates = format!(
            "{new}.exists(t, t.?key.orValue('') in ['', {key}] && t.?effect.orValue('') in ['', 'NoSchedule'] \
             && (t.?operator.orValue('Equal') == 'Exists' || t.?value.orValue('') == {group}))"
        );
        let rule = |expression: String, deed: &str| {
            let message = format!(
                "Node group {group} is kept for other projects, so this pod may not {deed}."
            );
            json!({ "expression": expression, "message": message, "reason": "Forbidden" })
        };
        let pods = json!({
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"],
            "resources": ["pods"], "scope": "*",
        });
        let policy = json!({
            "failurePolicy": "Fail",
            "matchConstraints": {
                "resourceRules": [pods], "matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {},
            },
            "matchConditions": conditions(),
            "validations": [
                rule(format!("!{tolerates}"), "tolerate its taint"),
                // A pod that names its node skips the scheduler, and with it the taint.
                rule(format!("oldObject != null || !(object.spec.?nodeName.orValue('') in \
                    {members})"), "name one of its nodes"),
            ],
        });
        let binding = admission::binding(&name, "NotIn", json!(self.admitted()));
        [
            (POLICY.named(&name), json!({ "spec": policy })),
            (BINDING.named(&name), json!({ "spec": binding })),
        ]
    }

    /// Gives the API server time to act on the policy as it is now, so that a function in a project that was
    /// just added is not refused. Whatever else stops the trial pod ends the wait too.
    pub(super) async fn await_admission_policy(&self, api: Api<'_>) -> Result<()> {
        let admitted = self.admitted();
        let outsider =
            ["default", "kube-public"].into_iter().find(|name| !admitted.contains(*name));
        let insiders = self.used_by.iter().flatten().map(|project| (project.as_str(), true));
        let refusal = format!("ValidatingAdmissionPolicy '{}'", shared_name(&self.name));
        let containers = json!([{ "name": "trial", "image": "trial" }]);
        let spec = json!({ "containers": containers, "tolerations": [toleration(&self.name)] });
        let started = Instant::now();
        for (namespace, is_admitted) in
            outsider.map(|name| (name, false)).into_iter().chain(insiders)
        {
            let is_behind = |answer: Result<Value, ApiError>| match answer {
                Ok(_) => !is_admitted,
                Err(error) => is_admitted && error.message().contains(&refusal),
            };
            admission::await_policy(namespace, &spec, is_behind, started, api).await?;
        }
        Ok(())
    }
}
