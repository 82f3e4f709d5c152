//! How Kubernetes divides the kinds that we write into fields. A field's name is enough to tell.

use serde_json::Value;

/// The maps in which a ConfigMap or a Secret holds its content.
pub const DATA: [&str; 2] = ["data", "binaryData"];

/// The fields that can identify an item, if Kubernetes merges this list item by item. Any other list is one value.
pub fn item_keys(list: &str) -> Option<&'static [&'static str]> {
    Some(match list {
        "claims"
        | "containers"
        | "env"
        | "ephemeralContainers"
        | "imagePullSecrets"
        | "initContainers"
        | "resourceClaims"
        | "schedulingGates"
        | "volumes" => &["name"],
        "hostAliases" => &["ip"],
        "ports" => &["containerPort", "port", "protocol"],
        "topologySpreadConstraints" => &["topologyKey", "whenUnsatisfiable"],
        "volumeDevices" => &["devicePath"],
        "volumeMounts" => &["mountPath"],
        _ => return None,
    })
}

/// Whether this map is one value, so that an added entry is a change.
pub fn is_atomic(map: &str) -> bool {
    matches!(
        map,
        "configMapKeyRef"
            | "dataSource"
            | "emptyDir"
            | "fieldRef"
            | "fileKeyRef"
            | "labelSelector"
            | "matchConstraints"
            | "matchResources"
            | "namespaceSelector"
            | "nodeLabels"
            | "nodePublishSecretRef"
            | "nodeSelector"
            | "paramKind"
            | "paramRef"
            | "requiredDuringSchedulingIgnoredDuringExecution"
            | "resourceFieldRef"
            | "roleRef"
            | "scopeSelector"
            | "secretKeyRef"
            | "secretRef"
            | "selector"
    )
}

/// Whether `{}` says something else than leaving the field out. That also holds for every source of a volume.
pub fn has_meaning_when_empty(map: &str) -> bool {
    matches!(
        map,
        "downwardAPI"
            | "emptyDir"
            | "labelSelector"
            | "namespaceSelector"
            | "objectSelector"
            | "selector"
    )
}

/// Whether the structure is invalid when only some of its fields come or go.
pub fn is_indivisible(field: &str) -> bool {
    matches!(
        field,
        "livenessProbe"
            | "postStart"
            | "preStop"
            | "readinessProbe"
            | "startupProbe"
            | "strategy"
            | "valueFrom"
    )
}

/// Whether it is one of the alternatives in an indivisible structure, which goes whole when another takes its
/// place. So does the source of a volume.
pub fn is_alternative(field: &str) -> bool {
    matches!(field, "exec" | "grpc" | "httpGet" | "rollingUpdate" | "sleep" | "tcpSocket")
}

/// Gives each port the protocol that the server would, since that is part of the key by which it is found.
pub fn complete_keys(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(complete_keys),
        Value::Object(fields) => {
            let ports = fields.get_mut("ports").and_then(Value::as_array_mut);
            for port in ports.into_iter().flatten().filter_map(Value::as_object_mut) {
                port.entry("protocol").or_insert_with(|| "TCP".into());
            }
            fields.values_mut().for_each(complete_keys);
        }
        _ => {}
    }
}
