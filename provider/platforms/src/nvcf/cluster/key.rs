//! The key with which an agent proves itself to NGC.

use std::time::Duration;

use gpufleet_plugin::{Context, Problem, Result, Secret};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use crate::http::Ignored;
use crate::nvcf::service::Hosted;

const TYPE: &str = "CLUSTER_SERVICE_KEY";

/// What NVIDIA's own client asks for.
pub const USUAL_LIFETIME: Duration = Duration::from_hours(12 * 7 * 24);

const NOTICE: SignedDuration = SignedDuration::from_hours(14 * 24);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Key {
    pub key_id: String,
    pub value: Secret,
    #[serde(skip)]
    pub expires_at: String,
}

impl Key {
    pub async fn issue(
        name: &str,
        cluster_id: &str,
        lifetime: Duration,
        hosted: &Hosted,
        cx: &Context,
    ) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Reply {
            api_key: Key,
        }

        let expiry = Timestamp::now().checked_add(lifetime).map_err(Problem::bug)?;
        let cluster = json!([{ "id": cluster_id, "type": "cluster" }]);
        let body = json!({
            "name": name,
            "type": TYPE,
            "expiryDate": format!("{expiry:.6}"),
            "membershipOrgName": hosted.org,
            "policies": [
                { "product": "nvcf-cluster-management", "resources": cluster, "scopes": ["nvca-cluster"] },
                {
                    "product": "nv-cloud-functions",
                    "resources": cluster,
                    "scopes": ["nvcf:listClusters", "nvcf:writeCluster", "nvcf:getCluster", "nvcf:deleteCluster"],
                },
                {
                    "product": "artifact-catalog",
                    "resources": [{ "id": "nvidia/nvcf-byoc/*", "type": "*" }],
                    "scopes": [
                        "registry:getContainer", "registry:getContainerList", "registry:downloadContainer",
                        "registry:getArtifact", "registry:getArtifactList", "registry:downloadArtifact",
                    ],
                },
            ],
        });
        let request =
            hosted.ngc.post(["v3", "orgs", &hosted.org, "keys", "type", TYPE]).json(&body);
        let Reply { api_key } = match request.send(cx).await {
            // No route lists keys. One whose reply was lost is of no use to anyone, so a second does no harm.
            Err(error) if error.may_have_happened() => {
                let detail = format!(
                    "NGC may hold an unused cluster key named {name:?}, whose value nobody has \
                     seen. It expires at {expiry:.0}."
                );
                cx.warn(Problem::new("A cluster key was asked for again", detail));
                request.repeatable(true).send(cx).await?
            }
            outcome => outcome?,
        };
        cx.hide(api_key.value.expose());
        Ok(Self { expires_at: format!("{expiry:.0}"), ..api_key })
    }

    /// A failure only warns, so that it does not block the cluster's update or destroy.
    pub async fn revoke(id: &str, hosted: &Hosted, cx: &Context) {
        let request = hosted.ngc.delete(["v3", "orgs", &hosted.org, "keys", id, "type", TYPE]);
        if let Err(error) = request.find::<Ignored>(cx).await {
            cx.warn(Self::left_behind(id).note(Problem::from(error)));
        }
    }

    pub fn left_behind(id: &str) -> Problem {
        Problem::new(
            "A cluster key is left behind",
            format!("The key {id} is valid until it expires. Delete it in NGC."),
        )
    }

    /// A warning, from two weeks before the key expires.
    pub fn notice(expires_at: &str) -> Option<Problem> {
        let left = expires_at.parse::<Timestamp>().ok()?.duration_since(Timestamp::now());
        let summary = if left.is_negative() {
            "The cluster's key has expired"
        } else {
            "The cluster's key expires soon"
        };
        let detail = format!(
            "The agent cannot reach NGC after {expires_at}. Change `key_version` to issue a new key."
        );
        (left < NOTICE).then(|| Problem::new(summary, detail))
    }
}
