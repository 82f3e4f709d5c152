//! The differences that are known to be harmless. Every other one is drift.
//!
//! The table judges only fields that a resource does not declare. The guide to drift repeats it for users.

use gpufleet_rules::Scheduler;
use gpufleet_rules::gpu::PodGpu;
use gpufleet_rules::scheduler::QueueNaming;
use serde_json::Value;

use super::pattern;
use crate::apply::fields::FieldPath;
use crate::apply::manifest::{CLAIM, MANAGER};
use crate::apply::{managed_fields, server_defaults};
use crate::client::{Json, Key};

struct Row {
    /// Empty for every kind.
    kinds: &'static [&'static str],
    /// As in `ignore_drift`.
    fields: &'static [&'static str],
    when: When,
}

enum When {
    Always,
    /// The field has this text.
    Is(&'static str),
    /// The field repeats the object's own label of the same key.
    RepeatsOwnLabel,
    /// The field is the first of the values in this annotation of the object.
    IsFirstIn(&'static str),
    /// The field is a label or an annotation whose key is not [significant](is_significant_key).
    IsInsignificantKey,
    /// Another resource of this provider has applied the field.
    AppliedByUs,
    /// The field has the server's default value.
    IsDefault,
    /// The field is one value outside a pod template, and the server has recorded no writer for it.
    HasNoWriter,
}

const ANY: &[&str] = &[];

const fn row(kinds: &'static [&'static str], fields: &'static [&'static str], when: When) -> Row {
    Row { kinds, fields, when }
}

/// Each row has its evidence above it. A path without a project is in that of the program named.
const TABLE: &[Row] = &[
    // What an object is, and what controllers say of it. Volcano closes a queue in its status
    // (`pkg/controllers/queue/queue_controller_action.go`), and KAI writes nothing else on one
    // (`pkg/queuecontroller/controllers/queue_controller.go`).
    row(ANY, &["apiVersion", "kind", "status"], When::Always),
    // The API server's bookkeeping, in `ObjectMeta`.
    row(
        ANY,
        &[
            "metadata.creationTimestamp",
            "metadata.deletion*",
            "metadata.generateName",
            "metadata.generation",
            "metadata.managedFields",
            "metadata.name",
            "metadata.namespace",
            "metadata.resourceVersion",
            "metadata.selfLink",
            "metadata.uid",
        ],
        When::Always,
    ),
    // Controllers' holds on an object: Kueue's on queues and flavors (`pkg/controller/core/*_controller.go`),
    // Kubernetes' on claims and load balancers. Only their owners may remove them.
    row(ANY, &["metadata.finalizers", "metadata.ownerReferences"], When::Always),
    row(&["Namespace"], &["spec.finalizers"], When::Always),
    // Labels and annotations, on an object or its pods: `kubectl rollout restart`'s `restartedAt`, the Deployment
    // controller's `revision`, Argo CD's `argocd.argoproj.io/tracking-id`, Rancher's
    // `field.cattle.io/publicEndpoints`, GKE's `cloud.google.com/neg-status`, Run:ai's `runai/queue` on a
    // namespace, Volcano's `volcano.sh/closed-by-parent`, and Kueue's `managed` and `pod-suspending-parent`.
    row(ANY, &["*"], When::IsInsignificantKey),
    // One stack can own a namespace that another borrows.
    row(&["Namespace"], &["metadata.labels", "metadata.annotations"], When::AppliedByUs),
    // Kueue copies these from a workload to its pods (`pkg/controller/jobs/deployment/deployment_webhook.go`).
    row(ANY, &["spec.*.metadata.labels[\"kueue.x-k8s.io/*\"]"], When::RepeatsOwnLabel),
    // Reloader restarts pods by setting such a variable (`EnvVarPrefix`).
    row(ANY, &["spec.*.env[STAKATER_*]"], When::Always),
    // The server keeps this deprecated field equal to `serviceAccountName`, which does count.
    row(ANY, &["spec.*.spec.serviceAccount"], When::Always),
    // What the server allocates to a Service, and keeps when an update leaves it out.
    row(
        &["Service"],
        &[
            "spec.clusterIP",
            "spec.clusterIPs",
            "spec.healthCheckNodePort",
            "spec.ipFamilies",
            "spec.ports[*].nodePort",
        ],
        When::Always,
    ),
    // kube-vip's cloud provider writes the address that it chose to both places.
    row(&["Service"], &["spec.loadBalancerIP"], When::IsFirstIn("kube-vip.io/loadbalancerIPs")),
    // A claim is bound to a volume, and gets a default class that is made later. Neither can change again.
    row(&["PersistentVolumeClaim"], &["spec.storageClassName", "spec.volumeName"], When::Always),
    // `immutable` changes no content, and the server never lets it be unset.
    row(&["ConfigMap", "Secret"], &["immutable"], When::Always),
    // Someone holds a Kueue queue on purpose. That shows in `status`.
    row(&["ClusterQueue", "LocalQueue"], &["spec.stopPolicy"], When::Always),
    // Volcano's controller gives each queue with no parent this one (`updateQueueParent`).
    row(&["Queue"], &["spec.parent"], When::Is("root")),
    // Kubernetes' own defaults, which come and go with other fields, such as a Service's `type`.
    row(ANY, &["spec"], When::IsDefault),
    // A default that a newer server or CRD fills in when it reads the object. Whatever a client sets has a writer.
    row(ANY, &["spec"], When::HasNoWriter),
];

const POD_SECURITY: &str = "pod-security.kubernetes.io/enforce*";

/// Beside those by which a scheduler's profile names a queue or shares a GPU, the labels and annotations that
/// change where a pod runs, ahead of whom, or with what rights.
const SIGNIFICANT_KEYS: [&str; 15] = [
    POD_SECURITY,
    "container.apparmor.security.beta.kubernetes.io/*",
    "gpu-fraction-container-name",
    "gpufleet/node-group",
    "k8s.v1.cni.cncf.io/networks",
    "kai.scheduler/node-pool",
    "kai.scheduler/topology*",
    "kueue.x-k8s.io/podset-*-topology",
    "kueue.x-k8s.io/priority-class",
    "leaderworkerset.sigs.k8s.io/*exclusive-topology",
    "priorityClassName",
    "scheduler.alpha.kubernetes.io/node-selector",
    "scheduling.volcano.sh/group-min-member",
    "volcano.sh/hierarchy*",
    "volcano.sh/preemptable",
];

/// One field of a live object.
pub struct Field<'a> {
    pub key: &'a Key,
    pub object: &'a Value,
    pub path: &'a FieldPath,
    pub value: &'a Value,
}

impl Field<'_> {
    /// Whether it is no drift for this field to appear.
    pub fn is_harmless(&self) -> bool {
        self.is_in_a_row(|_| true)
    }

    /// Whether the field is never drift, and so has no place in a baseline. One with no writer does count, once it is
    /// in the baseline: admission may have put it there.
    pub fn never_counts(&self) -> bool {
        self.is_in_a_row(|when| !matches!(when, When::HasNoWriter))
    }

    /// Whether it is no drift for a field of the baseline to get this value.
    pub fn may_replace_another_value(&self) -> bool {
        self.is_in_a_row(|when| matches!(when, When::AppliedByUs | When::IsFirstIn(_)))
    }

    fn is_in_a_row(&self, is_wanted: impl Fn(&When) -> bool) -> bool {
        let field = self.path.to_string();
        TABLE.iter().any(|row| {
            is_wanted(&row.when)
                && (row.kinds.is_empty() || row.kinds.contains(&&*self.key.kind.name))
                && row.fields.iter().any(|name| pattern::covers(name, &field))
                && self.meets(&row.when)
        })
    }

    fn meets(&self, when: &When) -> bool {
        let Self { object, path, value, .. } = *self;
        match *when {
            When::Always => true,
            When::Is(text) => value == text,
            When::RepeatsOwnLabel => {
                path.metadata_key().is_some_and(|key| object["metadata"]["labels"][key] == *value)
            }
            When::IsFirstIn(annotation) => {
                let listed = object["metadata"]["annotations"][annotation].text();
                listed.split(',').next() == value.as_str()
            }
            When::IsInsignificantKey => {
                path.metadata_key().is_some_and(|key| !is_significant_key(key))
            }
            When::AppliedByUs => managed_fields::writers(object, path).iter().any(|entry| {
                entry["operation"] == "Apply" && entry["manager"].text().starts_with(MANAGER)
            }),
            When::IsDefault => path
                .parent_and_name()
                .is_some_and(|(parent, name)| server_defaults::is_default(parent, name, value)),
            When::HasNoWriter => {
                !value.is_array()
                    && !path.is_in_template()
                    && managed_fields::are_tracked(object)
                    && managed_fields::writers(object, path).is_empty()
            }
        }
    }
}

/// Whether a label or an annotation changes where a pod runs, ahead of whom, or with what rights.
fn is_significant_key(key: &str) -> bool {
    let is_a_schedulers = |scheduler: Scheduler| {
        let profile = scheduler.profile();
        matches!(profile.queue_naming, QueueNaming::Key(queue, _) if queue == key)
            || profile.preemptibility.is_some_and(|switch| switch.label == key)
    };
    SIGNIFICANT_KEYS.iter().any(|name| pattern::matches(name, key))
        || PodGpu::ANNOTATIONS.contains(&key)
        || Scheduler::ALL.into_iter().any(is_a_schedulers)
}

/// Whether an undeclared field can count on an object that is someone else's. A namespace's owner alone decides its
/// Pod Security, unless `declared` has a level.
pub fn counts_when_borrowed(path: &FieldPath, declared: &Value) -> bool {
    let is_pod_security = |key: &str| pattern::matches(POD_SECURITY, key);
    let labels = declared["metadata"]["labels"].as_object();
    let declares_level = labels.is_some_and(|labels| labels.keys().any(|key| is_pod_security(key)));
    path.metadata_key().is_some_and(|key| declares_level || !is_pod_security(key))
}

/// The one harmless change to a declared field: a claim that has grown cannot shrink again.
pub fn is_growth(key: &Key, path: &FieldPath, applied: &Value, live: &Value) -> bool {
    key.kind == CLAIM
        && path.ends_with("storage")
        && path.get(live).and_then(Json::quantity) > applied.quantity()
}
