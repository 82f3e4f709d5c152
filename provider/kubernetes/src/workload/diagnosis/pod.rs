//! What one pod's status and Events say about why it is not ready.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::{ContainerStatus, Event, Pod, PodCondition};

use super::{CRASHES_TOLERATED, Cause, Outlook};

/// How long a scheduler, or a queue that gates pods, may take to look at a new pod.
const SCHEDULING_DELAY: SignedDuration = SignedDuration::from_secs(5);

/// Longer than any image takes to pull. A failed mount shows in no pod's status, and lasts for ever.
const LONGEST_SETUP: SignedDuration = SignedDuration::from_mins(30);

/// What a registry says when no retry will help.
const FINAL_PULL_ERRORS: [&str; 5] =
    ["not found", "manifest unknown", "unauthorized", "denied", "no such host"];

/// The kubelet reports these only as Events: the pod's status says that its containers are being created.
const SETUP_FAILURES: [&str; 5] = [
    "FailedAttachVolume",
    "FailedCreatePodSandBox",
    "FailedMapVolume",
    "FailedMount",
    "FailedPrepareDynamicResources",
];

/// `None` for a pod that is ready.
pub fn cause(pod: &Pod, now: Timestamp) -> Option<Cause> {
    if condition(pod, "Ready").is_some_and(|ready| ready.status == "True") {
        return None;
    }
    let (name, status) = (text(&pod.metadata.name), pod.status.as_ref()?);
    if text(&status.phase) == "Failed" {
        let (reason, message) = (text(&status.reason), text(&status.message));
        let text = format!("Pod {name} failed ({reason}): {message}");
        return Some(Cause::new(Outlook::Blocked, text));
    }
    if lacks_node(pod) {
        return Some(unscheduled(pod, now));
    }
    if is_stuck_in_setup(pod, now) {
        let text = format!("Pod {name} has started no container in {LONGEST_SETUP:#}.");
        return Some(Cause::new(Outlook::Starting, text));
    }
    let of_containers = containers(pod).filter_map(|container| of_container(pod, container));
    of_containers.min_by_key(|cause| cause.outlook).or_else(|| {
        let state = match text(&status.phase) {
            "Running" => "runs, but has not passed its health check",
            _ => "is starting",
        };
        Some(Cause::new(Outlook::Starting, format!("Pod {name} {state}.")))
    })
}

pub fn lacks_node(pod: &Pod) -> bool {
    pod.spec.as_ref().is_none_or(|spec| spec.node_name.is_none())
}

pub fn is_gated(pod: &Pod) -> bool {
    pod.spec
        .as_ref()
        .is_some_and(|spec| spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty()))
}

/// Whether its node has yet to start any of its containers.
pub fn is_being_set_up(pod: &Pod) -> bool {
    let has_node = pod.spec.as_ref().is_some_and(|spec| spec.node_name.is_some());
    let is_unmade = |container| matches!(waiting(container), Some((CREATING | INITIALIZING, _)));
    has_node && containers(pod).all(is_unmade)
}

pub fn is_stuck_in_setup(pod: &Pod, now: Timestamp) -> bool {
    let started = pod.status.as_ref().and_then(|status| status.start_time.as_ref());
    is_being_set_up(pod) && started.is_some_and(|it| now.duration_since(it.0) > LONGEST_SETUP)
}

/// Only the latest of a pod's Events counts: a mount that failed at first may have succeeded since.
pub fn setup_failure(pod: &Pod, events: &[Event]) -> Option<Cause> {
    let is_failure = |event: &Event| SETUP_FAILURES.contains(&text(&event.reason));
    // The scheduler's Event can bear the same second as the kubelet's first.
    let of_node = events.iter().filter(|event| text(&event.reason) != "Scheduled");
    let latest = of_node.max_by_key(|it| (it.last_timestamp.clone(), !is_failure(it)))?;
    is_failure(latest).then(|| {
        let (name, reason) = (text(&pod.metadata.name), text(&latest.reason));
        let text = format!("Pod {name} cannot start ({reason}): {}", text(&latest.message));
        Cause::new(Outlook::Blocked, text)
    })
}

/// Whether the Cluster Autoscaler, or Karpenter, is adding a node for the pod that has these Events.
pub fn is_promised_a_node(events: &[Event]) -> bool {
    events.iter().any(|event| matches!(text(&event.reason), "TriggeredScaleUp" | "Nominated"))
}

pub fn text(field: &Option<String>) -> &str {
    field.as_deref().unwrap_or_default()
}

const CREATING: &str = "ContainerCreating";
const INITIALIZING: &str = "PodInitializing";

fn condition<'a>(pod: &'a Pod, name: &str) -> Option<&'a PodCondition> {
    pod.status.as_ref()?.conditions.iter().flatten().find(|condition| condition.type_ == name)
}

fn containers(pod: &Pod) -> impl Iterator<Item = &ContainerStatus> {
    let lists =
        pod.status.iter().flat_map(|it| [&it.init_container_statuses, &it.container_statuses]);
    lists.flatten().flatten()
}

/// The reason and the message of a container that waits.
fn waiting(container: &ContainerStatus) -> Option<(&str, &str)> {
    let waiting = container.state.as_ref()?.waiting.as_ref()?;
    Some((text(&waiting.reason), text(&waiting.message)))
}

fn unscheduled(pod: &Pod, now: Timestamp) -> Cause {
    let verdict = condition(pod, "PodScheduled");
    let is_refused = verdict.is_some_and(|verdict| text(&verdict.reason) == "Unschedulable");
    let created = pod.metadata.creation_timestamp.as_ref();
    let is_new = created.is_some_and(|time| now.duration_since(time.0) < SCHEDULING_DELAY);
    let message = verdict.and_then(|verdict| verdict.message.clone()).unwrap_or_else(|| {
        let scheduler = pod.spec.as_ref().map_or("", |spec| text(&spec.scheduler_name));
        format!(
            "{scheduler} has not looked at it. Does that run, and is the queue open and not full?"
        )
    });
    let outlook = if is_new && !is_refused { Outlook::Starting } else { Outlook::Blocked };
    Cause::new(outlook, format!("Pod {} has no node: {message}", text(&pod.metadata.name)))
}

fn of_container(pod: &Pod, container: &ContainerStatus) -> Option<Cause> {
    let (pod_name, name) = (text(&pod.metadata.name), &container.name);
    let Some((reason, message)) = waiting(container) else {
        // Between two crashes a container runs, and looks like one that loads its model.
        let has_crashed = container.restart_count > 0 && !container.ready;
        return has_crashed.then(|| Cause::new(Outlook::Blocked, crashes(pod, container)));
    };
    Some(match reason {
        CREATING | INITIALIZING => return None,
        // A failed hook's message can hold its output.
        "CrashLoopBackOff" | "PostStartHookError" => {
            let is_hopeless = container.restart_count > CRASHES_TOLERATED;
            let outlook = if is_hopeless { Outlook::HOPELESS } else { Outlook::Blocked };
            Cause::new(outlook, crashes(pod, container))
        }
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => {
            let is_final = matches!(reason, "InvalidImageName" | "ErrImageNeverPull")
                || FINAL_PULL_ERRORS.iter().any(|sign| message.to_lowercase().contains(sign));
            let text = format!("The image {} cannot be pulled: {message}", container.image);
            Cause::new(if is_final { Outlook::HOPELESS } else { Outlook::DOUBTFUL }, text)
        }
        "CreateContainerConfigError" if message.contains("runAsNonRoot") => {
            let text = format!("Container {name} may not start: {message}. Set `run_as_user`.");
            Cause::new(Outlook::HOPELESS, text)
        }
        _ => {
            let text =
                format!("Container {name} of pod {pod_name} cannot start ({reason}): {message}");
            Cause::new(Outlook::Blocked, text)
        }
    })
}

fn crashes(pod: &Pod, container: &ContainerStatus) -> String {
    let end = container.last_state.as_ref().and_then(|state| state.terminated.as_ref());
    let how =
        end.map(|end| format!(", last with exit code {} ({})", end.exit_code, text(&end.reason)));
    format!(
        "Container {name} keeps ending{}. See `kubectl logs --previous -n {} {} -c {name}`.",
        how.unwrap_or_default(),
        text(&pod.metadata.namespace),
        text(&pod.metadata.name),
        name = container.name,
    )
}
