//! LeaderWorkerSet, as 0.10 behaves. The stand-in makes StatefulSets, whose controller is the real one.

mod controller;
mod groups;

use anyhow::Result;
use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::object::Object;
use crate::schedulers::seed_config_map;
use crate::stand_ins::StandIns;
use crate::stand_ins::admission::{Action, Webhook};
use crate::stand_ins::kubelet::PODS;
use crate::{crds, has_real_schedulers, real};

pub const LEADER_WORKER_SETS: &str = "/apis/leaderworkerset.x-k8s.io/v1/leaderworkersets";
/// On every pod of a set, with the set's name.
pub const SET_LABEL: &str = "leaderworkerset.sigs.k8s.io/name";
/// On every pod of a set, with the index of its group.
pub const GROUP_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-index";
pub(crate) const SIZE_ANNOTATION: &str = "leaderworkerset.sigs.k8s.io/size";
const GROUP_KEY_LABEL: &str = "leaderworkerset.sigs.k8s.io/group-key";
const WORKER_LABEL: &str = "leaderworkerset.sigs.k8s.io/worker-index";
const REVISION_LABEL: &str = "leaderworkerset.sigs.k8s.io/template-revision-hash";

const STATEFUL_SETS: &str = "/apis/apps/v1/statefulsets";
const REVISIONS: &str = "/apis/apps/v1/controllerrevisions";
const SERVICES: &str = "/api/v1/services";

/// `has_volcano` has it make Volcano's PodGroups, which it does not as installed.
pub(crate) fn install(plane: &ControlPlane, stand_ins: &StandIns, has_volcano: bool) -> Result<()> {
    let mut config =
        json!({ "apiVersion": "config.lws.x-k8s.io/v1alpha1", "kind": "Configuration" });
    if has_volcano {
        config["gangSchedulingManagement"] = json!({ "schedulerProvider": "volcano" });
    }
    let (path, key) = real::leader_worker_set::CONFIG;
    seed_config_map(&plane.api, path, key, &config.to_string())?;
    if has_real_schedulers() {
        return real::leader_worker_set::RELEASE.install(plane, stand_ins);
    }
    crds::install_vendors(&plane.api, "leaderworkersets.leaderworkerset.x-k8s.io")?;
    let (collection, operations) = (LEADER_WORKER_SETS, &["CREATE", "UPDATE"]);
    let defaults =
        Webhook { name: "mset.lws.kb.io", collection, operations, action: Action::Edit(fill_in) };
    stand_ins.admission.register("lws", vec![defaults], "", Value::Null)?;
    let webhook = Webhook {
        name: "mpod.lws.kb.io",
        collection: PODS,
        operations: &["CREATE"],
        action: Action::Edit(number),
    };
    stand_ins.admission.register_for_set_pods(webhook)?;
    stand_ins.add_controller(
        &[LEADER_WORKER_SETS, STATEFUL_SETS, REVISIONS, SERVICES, PODS],
        controller::reconcile,
    );
    Ok(())
}

/// What the CRD leaves open.
fn fill_in(set: &mut Value) {
    let bounds = json!({ "maxSurge": 0, "maxUnavailable": 1, "partition": 0 });
    let defaults = [
        (
            "rolloutStrategy",
            json!({ "type": "RollingUpdate", "rollingUpdateConfiguration": bounds }),
        ),
        ("networkConfig", json!({ "subdomainPolicy": "Shared" })),
    ];
    for (field, default) in defaults {
        if set["spec"][field].is_null() {
            set["spec"][field] = default;
        }
    }
}

/// Labels a pod with the index that ends its name: a leader's is its group's.
fn number(pod: &mut Value) {
    let name = pod.name().to_owned();
    let index = name.rsplit('-').next().unwrap_or_default();
    if pod.label(WORKER_LABEL) == Some("0") {
        pod["metadata"]["labels"][GROUP_LABEL] = index.into();
        pod["metadata"]["labels"][GROUP_KEY_LABEL] = name.as_str().into();
    } else {
        pod["metadata"]["labels"][WORKER_LABEL] = index.into();
    }
}
