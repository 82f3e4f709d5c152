//! The requirement as the rules of ValidatingAdmissionPolicies.
//!
//! Every name enters CEL as JSON, whose strings and lists are literals there too.

use serde_json::{Value, json};

use super::{GPU_RESOURCES, KUEUE_POD_SET, Queues, Requirement, VOLCANO_GROUP, VOLCANO_JOB_QUEUE};
use crate::{
    gpu::PodGpu,
    quota::{Backend, DECLARED_ANNOTATION, Kind, ObjectKind},
};

/// Kueue holds a pod behind this gate until its queue admits it.
const KUEUE_GATE: &str = "kueue.x-k8s.io/admission";

/// What one admission policy judges, and how.
#[derive(Clone, Debug)]
pub struct Policy {
    /// Its `resourceRules`.
    pub resources: Vec<Value>,
    /// Its `objectSelector`.
    pub selector: Value,
    /// The requests that it applies to, in CEL.
    pub condition: String,
    /// Its `validations`.
    pub validations: Vec<Value>,
    /// The kind against each of whose objects it is evaluated, if any.
    pub parameters: Option<ObjectKind>,
}

impl Requirement<'_> {
    /// The policy by which a GPU pod must name a queue, and reach the scheduler that enforces it.
    pub fn naming_policy(&self) -> Policy {
        let (project, key, named) = (json!(self.project), self.key, self.queue_of("object"));
        let rule = |expression: String, remedy: &str| {
            let message = format!("Project {project} gives GPUs only through its quotas. {remedy}");
            json!({ "expression": expression, "message": message, "reason": "Forbidden" })
        };
        let scheduler = self.scheduler.profile().pod_scheduler_name;
        let addressed = format!("object.spec.schedulerName == {}", json!(scheduler));
        let remedy = |what: &str| {
            format!(
                "Set `schedulerName: {}` and the {what} `{key}: QUOTA` on this pod, or in the pod template of its \
                 workload.",
                scheduler.unwrap_or_default()
            )
        };
        let mut validations = match self.queues {
            Queues::Volcano => {
                let has_queue = format!("{named} != '' || {}", self.has_volcano_default());
                vec![rule(format!("{addressed} && ({has_queue})"), &remedy("annotation"))]
            }
            Queues::Kai => vec![rule(format!("{addressed} && {named} != ''"), &remedy("label"))],
            Queues::Kueue => vec![
                rule(
                    self.is_in_kueue(),
                    &format!(
                        "Set the label `{key}: QUOTA` on this pod, or on its Job, Deployment or other workload. \
                         `kubectl get localqueues -n {}` lists the quotas.",
                        self.project
                    ),
                ),
                rule(
                    only_kueue_ungates(),
                    &format!("Only Kueue may remove the gate {KUEUE_GATE}."),
                ),
            ],
        };
        validations.push(rule(
            "oldObject != null || object.spec.?nodeName.orValue('') == ''".to_owned(),
            "A pod that sets `nodeName` skips its queue. Select the node by the label kubernetes.io/hostname.",
        ));
        Policy {
            resources: vec![writes_of("", "pods")],
            selector: json!({}),
            condition: format!("{} && {}", self.is_new_or_changed(), asks_for_gpu()),
            validations,
            parameters: None,
        }
    }

    /// Where any namespace can name any queue, the policy that keeps a project to those that are open to it.
    ///
    /// The API server evaluates it against each Queue as that is now, so a quota that comes later needs no change here.
    pub fn ownership_policy(&self) -> Option<Policy> {
        let (named, asks) = (self.queue_of("object"), asks_for_gpu());
        let names_it = format!("{named} == params.metadata.name && {}", self.is_new_or_changed());
        let (backend, resources, selector, condition, allowed) = match self.queues {
            Queues::Kueue => return None,
            // Volcano goes by the PodGroup, which an operator may have made with another queue than its pods name.
            // A group that states no resources may have pods with GPUs.
            Queues::Volcano => {
                let queue = |of: &str| format!("{of}.spec.?queue.orValue('default')");
                let (new, old) = (queue("object"), queue("oldObject"));
                let condition = format!(
                    "request.kind.kind == 'Pod' ? {names_it} && {asks} : {new} == params.metadata.name && \
                     (oldObject == null || {old} != {new}) && (!has(object.spec.minResources) || {})",
                    has_gpu("object.spec.?minResources.orValue({})")
                );
                let allowed = format!(
                    "{} || request.kind.kind == 'Pod' && params.metadata.name == 'default' && {}",
                    self.is_open(),
                    self.has_volcano_default()
                );
                let resources =
                    vec![writes_of("", "pods"), writes_of("scheduling.volcano.sh", "podgroups")];
                (Backend::Volcano, resources, json!({}), condition, allowed)
            }
            // The label of a pod's topmost owner wins over the pod's own, whatever kind that owner is.
            Queues::Kai => {
                let labelled =
                    json!({ "matchExpressions": [{ "key": self.key, "operator": "Exists" }] });
                let condition = format!(
                    "request.kind.group != 'scheduling.run.ai' && {names_it} && (request.kind.kind != 'Pod' || {asks})"
                );
                (Backend::Kai, vec![writes_of("*", "*")], labelled, condition, self.is_open())
            }
        };
        let before = json!(format!("Project {} may not use the queue \"", json!(self.project)));
        let after = json!(format!("\". Name one of its own quotas in `{}`.", self.key));
        let message = format!("{before} + params.metadata.name + {after}");
        Some(Policy {
            resources,
            selector,
            condition,
            validations: vec![
                json!({ "expression": allowed, "messageExpression": message, "reason": "Forbidden" }),
            ],
            parameters: Some(backend.object_kind(Kind::Queue)),
        })
    }

    /// The queue that an object names, or an empty string.
    fn queue_of(&self, object: &str) -> String {
        match self.queues {
            Queues::Volcano => format!(
                "{}.orValue({}.hasValue() ? {}.orValue('') : '')",
                annotation(object, self.key),
                annotation(object, VOLCANO_GROUP),
                annotation(object, VOLCANO_JOB_QUEUE)
            ),
            Queues::Kai | Queues::Kueue => format!("{}.orValue('')", label(object, self.key)),
        }
    }

    /// Other updates pass, so that a pod which is older than the policy can still be labelled, and can end.
    fn is_new_or_changed(&self) -> String {
        let watched = |object: &str| {
            let mut parts = vec![self.queue_of(object)];
            parts.extend(
                PodGpu::ANNOTATIONS.map(|key| format!("{}.orValue('')", annotation(object, key))),
            );
            parts.extend(
                (self.queues == Queues::Kueue).then(|| format!("string({})", is_gated(object))),
            );
            format!("[{}]", parts.join(", "))
        };
        format!("(oldObject == null || {} != {})", watched("object"), watched("oldObject"))
    }

    fn has_volcano_default(&self) -> String {
        format!("{}.orValue('') != ''", annotation("namespaceObject", self.key))
    }

    /// The pods of the kinds in `apps` are queued one by one, so Kueue's label on them would only be a copy.
    fn is_in_kueue(&self) -> String {
        let (new, old) = (self.queue_of("object"), self.queue_of("oldObject"));
        format!(
            "{new} != '' || oldObject != null && {old} == '' || {} || {}.hasValue() && \
             object.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) && \
             o.apiVersion != 'apps/v1')",
            is_gated("object"),
            label("object", KUEUE_POD_SET)
        )
    }

    /// [`Quota::is_open_to`](crate::quota::Quota::is_open_to), for the Queue in `params`. CEL cannot parse JSON, so
    /// this looks for the fields in the text of the declared attributes, which every release has written alike.
    fn is_open(&self) -> String {
        let declared = format!("{}.orValue('')", annotation("params", DECLARED_ANNOTATION));
        let has = |text: String| format!("{declared}.contains({})", json!(text));
        format!(
            "{} && ({} || !{})",
            has(format!("\"kind\":{}", json!(Kind::Queue))),
            has(format!("\"project\":{}", json!(self.project))),
            has("\"project\":".to_owned())
        )
    }
}

fn writes_of(group: &str, plural: &str) -> Value {
    json!({
        "apiGroups": [group], "apiVersions": ["*"], "resources": [plural], "operations": ["CREATE", "UPDATE"],
        "scope": "Namespaced",
    })
}

fn label(object: &str, key: &str) -> String {
    format!("{object}.metadata.?labels[?{}]", json!(key))
}

fn annotation(object: &str, key: &str) -> String {
    format!("{object}.metadata.?annotations[?{}]", json!(key))
}

/// As [`Requirement::binds`]. The server refuses a device that has a request and no limit.
fn asks_for_gpu() -> String {
    format!(
        "(object.metadata.?annotations.orValue({{}}).exists(key, key in {}) || \
         size(object.spec.?resourceClaims.orValue([])) > 0 || \
         (object.spec.containers + object.spec.?initContainers.orValue([])).exists(c, {}))",
        json!(PodGpu::ANNOTATIONS),
        has_gpu("c.?resources.?limits.orValue({})")
    )
}

/// A LimitRange can give every container a limit of 0 GPUs.
fn has_gpu(amounts: &str) -> String {
    format!(
        "{amounts}.exists(name, {}.exists(part, name.contains(part)) && string({amounts}[name]) != '0')",
        json!(GPU_RESOURCES)
    )
}

fn is_gated(pod: &str) -> String {
    format!("{pod}.spec.?schedulingGates.orValue([]).exists(g, g.name == {})", json!(KUEUE_GATE))
}

/// Kueue's account has no fixed name, so it is known by its right to admit workloads.
fn only_kueue_ungates() -> String {
    format!(
        "oldObject == null || !{} || {} || authorizer.group('kueue.x-k8s.io').resource('workloads')\
         .subresource('status').namespace(request.namespace).check('patch').allowed()",
        is_gated("oldObject"),
        is_gated("object")
    )
}
