//! Volcano's scheduler, controllers and webhooks, as its own manifest configures them.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::{Installer, Release};
use crate::Api;
use crate::control_plane::free_ports;
use crate::object::Object;
use crate::schedulers::{VOLCANO_CONFIG_KEY, seed_config_map};
use crate::{VOLCANO_CONFIG, VOLCANO_QUEUES};

const MANIFEST: &str = "volcano-development.yaml";

/// The scheduler's configuration, in the sandbox's folder. It reads this again at every change in the same folder.
pub(crate) const CONFIG: &str = "volcano/volcano-scheduler.conf";

/// An admission that the chart leaves off.
const NAMESPACE_QUEUES: &str = "/podgroups/mutate";

pub(crate) const RELEASE: Release = Release {
    name: "volcano",
    files: &["vc-scheduler", "vc-controller-manager", "vc-webhook-manager", MANIFEST],
    start,
};

fn start(installer: &Installer) -> Result<()> {
    let (objects, [port]) = (installer.manifests(MANIFEST)?, free_ports()?);
    installer.install_crds(&objects)?;
    installer.install_webhooks(&objects, |path| installer.on_loopback(port, path))?;

    let webhooks = objects.iter().flat_map(|it| it.items("/webhooks"));
    let mut paths: Vec<_> = webhooks.map(|it| it.text("/clientConfig/service/path")).collect();
    // The manager serves a path only if its configuration exists at the start. It goes again below.
    paths.push(NAMESPACE_QUEUES);
    installer
        .plane
        .api
        .apply(&mutating_webhook(NAMESPACE_QUEUES), webhook_configuration(Vec::new()));
    installer.write_certificates("volcano-webhooks")?;
    installer
        .write("volcano-webhooks/admission.conf", entry(&objects, "volcano-admission.conf")?)?;
    installer.run(
        "vc-webhook-manager",
        &[
            "--kubeconfig=kubeconfig",
            "--listen-address=127.0.0.1",
            &format!("--port={port}"),
            &format!("--webhook-url=https://127.0.0.1:{port}"),
            &format!("--enabled-admission={}", paths.join(",")),
            "--admission-conf=volcano-webhooks/admission.conf",
            "--tls-cert-file=volcano-webhooks/tls.crt",
            "--tls-private-key-file=volcano-webhooks/tls.key",
            "--ca-cert-file=volcano-webhooks/ca.crt",
        ],
    )?;
    // The scheduler makes its two queues through the webhooks, and ends if it cannot.
    let queue = json!({
        "apiVersion": "scheduling.volcano.sh/v1beta1", "kind": "Queue", "metadata": { "name": "root" }, "spec": {},
    });
    installer
        .await_webhook(VOLCANO_QUEUES, &queue, |reply| reply.body["spec"]["reclaimable"] == true)?;

    installer.plane.api.delete(&mutating_webhook(NAMESPACE_QUEUES));

    let config = entry(&objects, VOLCANO_CONFIG_KEY)?;
    seed_config_map(&installer.plane.api, VOLCANO_CONFIG, VOLCANO_CONFIG_KEY, config)?;
    installer.write(CONFIG, config)?;
    let common = ["--kubeconfig=kubeconfig", "--leader-elect=false"];
    installer.run("vc-controller-manager", &common)?;
    let own =
        [&format!("--scheduler-conf={CONFIG}"), "--schedule-period=300ms", "--cache-dumper=false"];
    installer.run("vc-scheduler", &[common.as_slice(), &own].concat())?;
    installer.plane.wait_until("Volcano has opened its default queue", |api| {
        let queue = api.find(&format!("{VOLCANO_QUEUES}/default"));
        queue.is_some_and(|it| it["status"]["state"] == "Open")
    })
}

/// Turns on the admission that gives a PodGroup its namespace's queue. Where stand-ins run, nothing makes PodGroups,
/// and its configuration is empty.
pub(crate) fn enable_namespace_queues(api: &Api) {
    let of_jobs = api.find(&mutating_webhook("/jobs/mutate")).unwrap_or_default();
    let for_pod_groups = |webhook: &Value| {
        let mut webhook = webhook.clone();
        webhook["name"] = "mutatepodgroup.volcano.sh".into();
        webhook["clientConfig"]["url"] =
            webhook.text("/clientConfig/url").replace("/jobs/mutate", NAMESPACE_QUEUES).into();
        webhook["rules"] = json!([{
            "apiGroups": ["scheduling.volcano.sh"], "apiVersions": ["v1beta1"], "resources": ["podgroups"],
            "operations": ["CREATE"],
        }]);
        webhook
    };
    let webhooks = of_jobs.items("/webhooks").iter().map(for_pod_groups).collect();
    api.apply(&mutating_webhook(NAMESPACE_QUEUES), webhook_configuration(webhooks));
}

fn mutating_webhook(path: &str) -> String {
    let name = format!("volcano-admission-service{}", path.replace('/', "-"));
    format!("/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/{name}")
}

fn webhook_configuration(webhooks: Vec<Value>) -> Value {
    json!({ "apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "webhooks": webhooks })
}

/// An entry of whichever ConfigMap has it.
fn entry<'a>(objects: &'a [Value], key: &str) -> Result<&'a str> {
    let found = objects.iter().find_map(|object| object["data"][key].as_str());
    found.with_context(|| format!("no ConfigMap in {MANIFEST} has {key}"))
}
