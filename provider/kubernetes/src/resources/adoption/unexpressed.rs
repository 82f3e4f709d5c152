//! The fields of a live object that its resource's attributes do not show.

use serde_json::Value;

use crate::apply::{FieldPath, holds, leaves};

/// What the API server and the schedulers' CRDs fill in unasked, outside a pod: a field, and its JSON.
const DEFAULTS: [(&str, &str); 21] = [
    ("allocateLoadBalancerNodePorts", "true"),
    ("dequeueStrategy", r#""traverse""#),
    ("externalTrafficPolicy", r#""Cluster""#),
    ("internalTrafficPolicy", r#""Cluster""#),
    ("ipFamilyPolicy", r#""SingleStack""#),
    ("parent", r#""root""#),
    ("policy", r#""Never""#),
    ("priority", "0"),
    ("priority", "100"),
    ("progressDeadlineSeconds", "600"),
    ("queueingStrategy", r#""BestEffortFIFO""#),
    ("reclaimWithinCohort", r#""Never""#),
    ("reclaimable", "true"),
    ("revisionHistoryLimit", "10"),
    ("sessionAffinity", r#""None""#),
    ("stopPolicy", r#""None""#),
    ("weight", "1"),
    ("whenCanBorrow", r#""Borrow""#),
    ("whenCanBorrow", r#""MayStopSearch""#),
    ("whenCanPreempt", r#""TryNextFlavor""#),
    ("withinClusterQueue", r#""Never""#),
];

/// Where the `spec` of `live` says more than, or differs from, what the attributes would write.
/// A whole item of a list is one entry, and not one for each of its fields.
pub fn fields_beyond(written: &Value, live: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for (path, value) in leaves(live) {
        let is_in_spec = path.steps().first() == FieldPath::new(&["spec"]).steps().first();
        if !is_in_spec || holds(written, &path, value) || is_default(&path, value) {
            continue;
        }
        let field = path.removal(written).unit();
        if !found.contains(&field) {
            found.push(field);
        }
    }
    found
}

fn is_default(path: &FieldPath, value: &Value) -> bool {
    value.is_null()
        || value == ""
        || DEFAULTS.iter().any(|(field, default)| {
            path.ends_with(field) && default.parse().is_ok_and(|it: Value| it == *value)
        })
}

/// It names fields and never their values, which may be secret.
pub fn note_on_fields(fields: &[FieldPath]) -> Option<String> {
    let name = |field: &FieldPath| {
        let name = field.to_string();
        let short = ["spec.template.spec.", "spec.leaderWorkerTemplate.", "spec."]
            .iter()
            .find_map(|it| name.strip_prefix(it));
        short.unwrap_or(&name).to_owned()
    };
    let names: Vec<_> = fields.iter().map(name).collect();
    (!names.is_empty()).then(|| format!("Not expressed, and left as it is: {}.", names.join(", ")))
}
