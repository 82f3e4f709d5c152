//! The objects that a pod names, and cannot start without.

use k8s_openapi::api::core::v1::{Container, KeyToPath, PodSpec, Volume};

use super::{Finding, Source, Workload, pods::containers};
use crate::{
    Attribute,
    names::{did_you_mean, nearest},
};

/// A kind of object that a pod can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Referent {
    /// A ServiceAccount.
    ServiceAccount,
    /// A PriorityClass.
    PriorityClass,
    /// A RuntimeClass.
    RuntimeClass,
    /// A Secret.
    Secret,
    /// A ConfigMap.
    ConfigMap,
    /// A PersistentVolumeClaim.
    PersistentVolumeClaim,
}

impl Referent {
    /// Whether such an object is in the pod's own namespace.
    pub const fn is_namespaced(self) -> bool {
        !matches!(self, Self::PriorityClass | Self::RuntimeClass)
    }
}

/// An object that a pod names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Its kind.
    pub kind: Referent,
    /// Its name.
    pub name: String,
    /// The key that it must have.
    pub key: Option<String>,
    /// The attribute that names it.
    pub at: Attribute,
}

const REMEDY: &str = "Check the name, unless this same apply makes it.";

impl Reference {
    /// What it means that the object does not exist. The same apply may make it, so this is only advice.
    pub fn missing(&self, function: &Workload) -> Finding {
        let Self { kind, name, .. } = self;
        let place = match kind {
            Referent::PriorityClass | Referent::RuntimeClass => String::new(),
            _ => format!(" in project {:?}", function.project),
        };
        let detail = format!("The pods of function {:?} need it. {REMEDY}", function.name);
        self.at.problem(format!("There is no {kind:?} {name:?}{place}"), detail).advisory()
    }

    /// Whether the object, which has these `keys`, lacks the one that the pod reads.
    pub fn missing_key(&self, keys: &[String], function: &Workload) -> Option<Finding> {
        let key = self.key.as_ref().filter(|key| !keys.contains(key))?;
        let hint = did_you_mean(nearest(key, keys.iter().map(String::as_str)));
        let detail = format!("The pods of function {:?} need it. {REMEDY}{hint}", function.name);
        let summary = format!("{:?} {:?} has no key {key:?}", self.kind, self.name);
        Some(self.at.problem(summary, detail).advisory())
    }
}

impl Workload {
    /// What it means that its namespace does not exist. The same apply may make it, so this is only advice.
    pub fn without_project(&self) -> Finding {
        let detail = "Check the name. If this configuration makes the project, refer to its `name` attribute, so \
                      that it comes first.";
        Attribute::new("project")
            .problem(format!("There is no project {:?}", self.project), detail)
            .advisory()
    }

    /// What it means that the cluster lacks the API from which its autoscaler reads. The same apply may install it.
    pub fn without_pod_metrics(&self) -> Finding {
        let problem = Attribute::new("autoscaling").problem(
            format!("Function {:?} would not scale", self.name),
            "The cluster does not serve metrics.k8s.io, from which an autoscaler reads the use of CPU and memory. \
             Install metrics-server.",
        );
        problem.advisory()
    }
}

/// What the pod names, less what it marks as optional.
pub(super) fn of(pod: &PodSpec, source: Source) -> Vec<Reference> {
    let mut found = Found(Vec::new());
    // Every namespace gets the account `default`, a moment after it is made.
    let account = pod.service_account_name.as_ref().filter(|name| *name != "default");
    for (kind, name, field, attribute) in [
        (Referent::ServiceAccount, account, "/serviceAccountName", "service_account"),
        (
            Referent::PriorityClass,
            pod.priority_class_name.as_ref(),
            "/priorityClassName",
            "priority_class",
        ),
        (
            Referent::RuntimeClass,
            pod.runtime_class_name.as_ref(),
            "/runtimeClassName",
            "runtime_class",
        ),
    ] {
        if let Some(name) = name {
            found.add(kind, name, None, &source.of_field(field, attribute));
        }
    }
    for secret in pod.image_pull_secrets.iter().flatten() {
        let at = source.of_field("/imagePullSecrets", "image_pull_secrets");
        found.add(Referent::Secret, &secret.name, None, &at);
    }
    containers(pod).for_each(|container| found.add_environment(pod, container, source));
    for volume in pod.volumes.iter().flatten() {
        let at = source.of_volume(&volume.name, Attribute::new("volumes").key(&volume.name));
        found.add_volume(volume, &at);
    }
    found.0
}

struct Found(Vec<Reference>);

impl Found {
    fn add(&mut self, kind: Referent, name: &str, key: Option<&String>, at: &Attribute) {
        let is_same = |it: &Reference| (it.kind, &*it.name, it.key.as_ref()) == (kind, name, key);
        if !self.0.iter().any(is_same) {
            self.0.push(Reference {
                kind,
                name: name.to_owned(),
                key: key.cloned(),
                at: at.clone(),
            });
        }
    }

    fn add_environment(&mut self, pod: &PodSpec, container: &Container, source: Source) {
        for variable in container.env.iter().flatten() {
            let Some(from) = &variable.value_from else { continue };
            let at = source.of_variable(pod, container, &variable.name);
            if let Some(it) = from.secret_key_ref.as_ref().filter(|it| is_required(it.optional)) {
                self.add(Referent::Secret, &it.name, Some(&it.key), &at);
            }
            if let Some(it) = from.config_map_key_ref.as_ref().filter(|it| is_required(it.optional))
            {
                self.add(Referent::ConfigMap, &it.name, Some(&it.key), &at);
            }
        }
        for from in container.env_from.iter().flatten() {
            let at = source.of_container(pod, container, "/envFrom", Attribute::default());
            if let Some(it) = from.secret_ref.as_ref().filter(|it| is_required(it.optional)) {
                self.add(Referent::Secret, &it.name, None, &at);
            }
            if let Some(it) = from.config_map_ref.as_ref().filter(|it| is_required(it.optional)) {
                self.add(Referent::ConfigMap, &it.name, None, &at);
            }
        }
    }

    fn add_volume(&mut self, volume: &Volume, at: &Attribute) {
        if let Some(claim) = &volume.persistent_volume_claim {
            self.add(Referent::PersistentVolumeClaim, &claim.claim_name, None, at);
        }
        let mut add = |kind, name: &str, items: &Option<Vec<KeyToPath>>, optional| {
            let keys = items.iter().flatten().map(|item| Some(&item.key));
            for key in keys.chain([None]).filter(|_| is_required(optional)) {
                self.add(kind, name, key, at);
            }
        };
        if let Some((it, name)) =
            volume.secret.as_ref().and_then(|it| Some((it, it.secret_name.as_ref()?)))
        {
            add(Referent::Secret, name, &it.items, it.optional);
        }
        if let Some(it) = &volume.config_map {
            add(Referent::ConfigMap, &it.name, &it.items, it.optional);
        }
        for projection in volume.projected.iter().flat_map(|it| it.sources.iter().flatten()) {
            if let Some(it) = &projection.secret {
                add(Referent::Secret, &it.name, &it.items, it.optional);
            }
            if let Some(it) = &projection.config_map {
                add(Referent::ConfigMap, &it.name, &it.items, it.optional);
            }
        }
    }
}

fn is_required(optional: Option<bool>) -> bool {
    optional != Some(true)
}
