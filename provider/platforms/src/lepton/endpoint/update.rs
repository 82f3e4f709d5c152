//! Changing an endpoint, and rolling the change back if it does not run.

use gpufleet_plugin::{Context, Result};
use serde_json::{Value, json};

use super::live::Live;
use super::spec::Spec;
use super::wait::Outcome;
use super::{Endpoint, checks, unmodelled};
use crate::drift::Repair;
use crate::json::difference;
use crate::lepton::Lepton;

/// The keys of `spec` that say who may call. A rollback must not bring back a revoked token or address.
const ACCESS: [&str; 5] = [
    "api_tokens",
    "allow_unauthenticated_access",
    "auth_config",
    "access_config",
    "ingress_enabled",
];

pub async fn run(
    wanted: Endpoint,
    prior: Endpoint,
    lepton: &Lepton,
    cx: &Context,
) -> Result<Endpoint> {
    let live = wanted.get(lepton, cx).await?;
    let desired = checks::at_apply(&wanted, Some(&prior), live.family(), lepton, cx).await?;
    let declarations = [&prior.spec, &wanted.spec];
    let repair = wanted.tracking.repair(&prior.tracking, unmodelled::of(&live, &declarations), cx);
    let restored = unmodelled::put_into(&live, repair.restored.clone())?;
    let current = Spec::read(&restored.document).declared_in(&declarations);
    if desired.replicas == Some(0)
        && current.replicas != Some(0)
        && restored.runs_other_components()
    {
        return Err(checks::cannot_stop());
    }
    let mut changes = desired.changes_from(&current, &restored.document);
    let sends_access = wanted.access.has_to_be_sent(&prior.access, &live.document);
    if sends_access {
        wanted.access.write(&mut changes)?;
    }

    let mut patch = spec_patch(&live, &restored, &[]).unwrap_or_else(|| json!({}));
    append(&mut patch, restored.patch(changes));
    let stored =
        if patch == json!({}) { None } else { send(&wanted, &live, &patch, lepton, cx).await? };
    if sends_access {
        wanted.access.save(cx)?;
    }
    let state = Endpoint { url: prior.url.clone(), status: prior.status.clone(), ..wanted };
    cx.checkpoint(&state);
    repair.finish(&unmodelled::of(stored.as_ref().unwrap_or(&restored), &[&state.spec]), cx)?;

    match state.settle(Some(&live), lepton, cx).await? {
        Outcome::Failed(problem, failed) if live.phase() == "Ready" => {
            let Some(patch) = spec_patch(&failed, &live, &ACCESS) else { return Err(problem) };
            let earlier = Endpoint { spec: prior.spec, ..state };
            Err(problem.note(
                match roll_back(earlier, &failed, &patch, &repair, lepton, cx).await {
                    Ok(()) => {
                        "The update was rolled back, and the earlier version is Ready. The next \
                           plan shows the update again."
                            .to_owned()
                    }
                    Err(cause) => format!("Rolling the update back did not finish. {cause}"),
                },
            ))
        }
        outcome => outcome.into_result(),
    }
}

async fn roll_back(
    earlier: Endpoint,
    failed: &Live,
    patch: &Value,
    repair: &Repair,
    lepton: &Lepton,
    cx: &Context,
) -> Result<()> {
    send(&earlier, failed, patch, lepton, cx).await?;
    repair.revert(cx)?;
    cx.checkpoint(&earlier);
    earlier.settle(Some(failed), lepton, cx).await?.into_result().map(drop)
}

/// Returns the endpoint as Lepton stored it, if the reply has that.
async fn send(
    endpoint: &Endpoint,
    live: &Live,
    patch: &Value,
    lepton: &Lepton,
    cx: &Context,
) -> Result<Option<Live>> {
    let request = lepton.client.patch([live.family().as_str(), &live.name]).json(patch);
    match endpoint.access.hidden_in(request).repeatable(true).send::<Option<Value>>(cx).await {
        // This is also the answer to a repeat, after a reply was lost.
        Err(error) if error.is(400, "no valid field to update") => Ok(None),
        reply => Ok(reply?.and_then(|json| Live::new(live.family(), json).ok())),
    }
}

/// The patch that gives one endpoint the `spec` of another, but for the keys in `kept`.
fn spec_patch(from: &Live, to: &Live, kept: &[&str]) -> Option<Value> {
    let mut patch = difference(&from.document.json["spec"], &to.document.json["spec"])?;
    let keys = patch.as_object_mut()?;
    keys.retain(|key, _| !kept.contains(&key.as_str()));
    (!keys.is_empty()).then(|| json!({ "spec": patch }))
}

/// Makes one merge patch of two. Unlike a merge, it keeps the nulls.
fn append(patch: &mut Value, later: Value) {
    match (patch, later) {
        (Value::Object(fields), Value::Object(later)) => {
            for (key, value) in later {
                append(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (patch, later) => *patch = later,
    }
}
