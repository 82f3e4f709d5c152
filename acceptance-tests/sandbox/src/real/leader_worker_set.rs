//! LeaderWorkerSet's manager, on loopback and with our certificates.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Installer, Release};
use crate::SET_LABEL;
use crate::control_plane::free_ports;
use crate::object::Object;

/// The ConfigMap that holds its configuration, and the key.
pub(crate) const CONFIG: (&str, &str) = (
    "/api/v1/namespaces/lws-system/configmaps/lws-manager-config",
    "controller_manager_config.yaml",
);
const CERTIFICATES: &str = "lws-certificates";

pub(crate) const RELEASE: Release =
    Release { name: "lws", files: &["lws", "crds", "webhooks.yaml"], start };

fn start(installer: &Installer) -> Result<()> {
    let [port, health] = free_ports()?;
    installer.install_crds(&installer.manifests("crds")?)?;
    let mut configurations = installer.manifests("webhooks.yaml")?;
    for configuration in &mut configurations {
        configuration["metadata"]["name"] = format!("lws-{}", configuration.name()).into();
        let webhooks = configuration["webhooks"].as_array_mut().into_iter().flatten();
        for webhook in webhooks.filter(|it| it["rules"][0]["resources"][0] == "pods") {
            webhook["objectSelector"] =
                json!({ "matchExpressions": [{ "key": SET_LABEL, "operator": "Exists" }] });
        }
    }
    installer.install_webhooks(&configurations, |path| installer.on_loopback(port, path))?;

    let mut config: Value =
        installer.plane.api.get(CONFIG.0)["data"][CONFIG.1].as_str().unwrap_or_default().parse()?;
    config["webhook"] = json!({ "host": "127.0.0.1", "port": port, "certDir": CERTIFICATES });
    config["health"]["healthProbeBindAddress"] = format!("127.0.0.1:{health}").into();
    config["metrics"]["bindAddress"] = "0".into();
    config["leaderElection"]["leaderElect"] = false.into();
    config["internalCertManagement"]["enable"] = false.into();
    installer.write_certificates(CERTIFICATES)?;
    installer.write("lws.json", &config.to_string())?;
    installer.run("lws", &["--config=lws.json"])?;

    let template = json!({ "spec": { "containers": [{ "name": "probe" }] } });
    let set = json!({
        "apiVersion": "leaderworkerset.x-k8s.io/v1", "kind": "LeaderWorkerSet", "metadata": { "name": "probe" },
        "spec": { "leaderWorkerTemplate": { "workerTemplate": template } },
    });
    let sets = "/apis/leaderworkerset.x-k8s.io/v1/namespaces/lws-system/leaderworkersets";
    installer.await_webhook(sets, &set, |reply| reply.body["spec"]["networkConfig"].is_object())
}
