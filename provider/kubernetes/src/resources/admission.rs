//! What the resources that write ValidatingAdmissionPolicies share.

use std::time::Duration;

use gpufleet_plugin::Result;
use k8s_openapi::api::admissionregistration::v1 as admission;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::apply::{Common, MANAGER};
use crate::client::{Api, ApiError, Key, Kind};

pub const POLICY: Kind = Kind::of::<admission::ValidatingAdmissionPolicy>();
pub const BINDING: Kind = Kind::of::<admission::ValidatingAdmissionPolicyBinding>();

/// An API server loads policies once a second.
const LONGEST_DELAY: Duration = Duration::from_secs(10);

/// The binding that enforces a policy in the namespaces whose name is `In` these, or `NotIn` them. Defaults are
/// spelt out in what is compared whole.
pub fn binding(policy: &str, operator: &str, namespaces: Value) -> Value {
    let rule =
        json!({ "key": "kubernetes.io/metadata.name", "operator": operator, "values": namespaces });
    json!({
        "policyName": policy,
        "validationActions": ["Deny"],
        "matchResources": {
            "namespaceSelector": { "matchExpressions": [rule] }, "matchPolicy": "Equivalent", "objectSelector": {},
        },
    })
}

/// Apply merges these lists, and would leave what someone added as theirs. A condition can switch a policy off,
/// and the server refuses `Deny` beside `Warn`. `objects` are the policies and bindings as they were written.
pub async fn reset_merged_lists(
    objects: &[(Key, Value)],
    prior: &Common,
    api: Api<'_>,
) -> Result<()> {
    for (key, body) in objects {
        let list = if key.kind == POLICY { "matchConditions" } else { "validationActions" };
        let field = Some(format!("spec.{list}"));
        if prior.drift.iter().flatten().any(|drift| drift.field == field) {
            api.identify(prior.cluster_uid.as_deref()).await?;
            match api.patch(key, MANAGER, &json!({ "spec": { list: body["spec"][list] } })).await {
                Err(error) if !error.is_absence_of(&key.name) => return Err(error.into()),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Gives the API server time to act on a policy that was written at `since`: it sends a pod with this `spec` as a
/// dry run while the answer `is_behind`.
pub async fn await_policy(
    namespace: &str,
    spec: &Value,
    is_behind: impl Fn(Result<Value, ApiError>) -> bool,
    since: Instant,
    api: Api<'_>,
) -> Result<()> {
    let key = Kind::POD.within(namespace, "gpufleet-trial");
    let pod = json!({ "metadata": { "name": key.name }, "spec": spec });
    while since.elapsed() < LONGEST_DELAY && is_behind(api.dry_run(&key, &pod).await) {
        api.cx.sleep(Duration::from_millis(100)).await?;
    }
    Ok(())
}
