use proptest::{collection::vec, option, prelude::*, sample::select};
use serde_json::{Value, json};

use super::{Backend::*, *};
use crate::{
    Quantity,
    gpu::NVIDIA,
    testing::{amounts, places, q, seeded},
};

pub const KUEUE: Backend = Kueue(KueueVersion::V1Beta2);
const BACKENDS: [Backend; 5] = [Volcano, Kai, KUEUE, Kueue(KueueVersion::V1Beta1), Native];

/// A quota from pairs such as `limit.gpu=8 parent=org`.
pub fn quota(text: &str) -> Quota {
    let mut quota = Quota::default();
    for (name, value) in text.split_whitespace().map(|pair| pair.split_once('=').unwrap()) {
        match name.split_once('.').unwrap_or((name, "")) {
            ("limit", key) => _ = quota.limit.insert(key.into(), q(value)),
            ("guaranteed", key) => _ = quota.guaranteed.insert(key.into(), q(value)),
            ("reserved", key) => _ = quota.reserved.insert(key.into(), q(value)),
            ("parent", _) => quota.parent = Some(value.into()),
            ("project", _) => quota.project = Some(value.into()),
            ("node_group", _) => quota.node_group = Some(value.into()),
            ("kind", _) => quota.kind = value.parse().unwrap(),
            ("weight", _) => quota.weight = Some(q(value)),
            ("priority", _) => quota.priority = value.parse().ok(),
            ("reclaimable", _) => quota.reclaimable = value.parse().ok(),
            ("default", _) => quota.default = true,
            ("preemption", _) => quota.preemption = value.parse().ok(),
            ("cap_namespace", _) => quota.cap_namespace = true,
            _ => panic!("no attribute {name}"),
        }
    }
    quota
}

fn main_object(quota: &Quota, backend: Backend) -> Object {
    assert_eq!(quota.refusals("a", backend), []);
    quota.objects("a", backend).remove(0)
}

/// The main object once the server has filled in its defaults.
fn stored(quota: &Quota, backend: Backend) -> Value {
    let Object { kind, namespace, mut spec, .. } = main_object(quota, backend);
    for (key, value) in defaults(backend).as_object().unwrap().iter().filter(|_| backend == Volcano)
    {
        spec.as_object_mut().unwrap().entry(key).or_insert(value.clone());
    }
    let metadata = json!({ "namespace": namespace });
    let object = json!({ "apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, "spec": spec });
    object.to_string().parse().unwrap()
}

/// The fields of a `spec` that say the same as their absence.
fn defaults(backend: Backend) -> Value {
    match backend {
        Volcano => {
            json!({ "parent": "root", "weight": 1, "priority": 0, "reclaimable": true, "deserved": {} })
        }
        Kai => json!({ "priority": 100 }),
        _ => json!({ "fairSharing": { "weight": "1" } }),
    }
}

#[test]
fn a_limit_alone_admits_work_everywhere() {
    let quota = quota("project=p limit.gpu=16 limit.memory=16Gi");
    let spec = |backend| main_object(&quota, backend).spec;
    assert_eq!(spec(Volcano), json!({ "capability": { NVIDIA: "16", "memory": "16Gi" } }));
    assert_eq!(
        spec(Native),
        json!({ "hard": { "requests.nvidia.com/gpu": "16", "requests.memory": "16Gi" } })
    );
    let both = |n: Value| json!({ "quota": n, "limit": n, "overQuotaWeight": 1 });
    assert_eq!(
        spec(Kai)["resources"],
        json!({ "gpu": both(json!(16)), "cpu": both(json!(-1)), "memory": both(json!(17179.869184)) })
    );
    let nominal = |name, n| json!({ "name": name, "nominalQuota": n });
    let resources = [nominal("cpu", "1G"), nominal("memory", "16Gi"), nominal(NVIDIA, "16")];
    assert_eq!(
        spec(KUEUE),
        json!({
            "namespaceSelector": { "matchLabels": { "kubernetes.io/metadata.name": "p" } },
            "resourceGroups": [{
                "coveredResources": ["cpu", "memory", NVIDIA],
                "flavors": [{ "name": ANY_FLAVOR, "resources": resources }],
            }],
        })
    );
}

#[test]
fn kueue_borrows_and_lends_the_differences() {
    let quota = quota("parent=org limit.gpu=16 guaranteed.gpu=10 reserved.gpu=3");
    let spec = main_object(&quota, KUEUE).spec;
    assert_eq!(
        spec["resourceGroups"][0]["flavors"][0]["resources"][2],
        json!({ "name": NVIDIA, "nominalQuota": "10", "borrowingLimit": "6", "lendingLimit": "7" })
    );
    assert_eq!(spec["preemption"]["reclaimWithinCohort"], "Any");
    assert_eq!((&spec["cohortName"], &spec["namespaceSelector"]), (&json!("org"), &json!({})));
    assert_eq!(main_object(&quota, Kueue(KueueVersion::V1Beta1)).spec["cohort"], "org");
}

#[test]
fn refusals_are_at_their_attribute() {
    for (text, backend, attribute) in [
        ("limit.gpu=8 guaranteed.nvidia.com/gpu=9", Kai, r#"guaranteed["nvidia.com/gpu"]"#),
        ("limit.cpu=8 reserved.cpu=9", Volcano, "reserved.cpu"),
        ("limit.gpu=8 limit.nvidia.com/gpu=8", Volcano, "limit.gpu"),
        ("limit.gpus=8", Volcano, "limit.gpus"),
        ("limit.gpu=8 cap_namespace=true", Volcano, "cap_namespace"),
        ("default=true", Volcano, "default"),
        ("project=p default=true", Kai, "default"),
        ("kind=parent preemption=never", Kai, "preemption"),
        ("project=p preemption=never", Native, "preemption"),
        ("parent=a", Volcano, "parent"),
        ("limit.gpu=0.5", Volcano, "limit.gpu"),
        ("limit.cpu=0", Volcano, "limit.cpu"),
        ("weight=0.5", Volcano, "weight"),
        ("reserved.gpu=1", Kai, "reserved"),
        ("limit.rdma/ib=1", Kai, r#"limit["rdma/ib"]"#),
        ("limit.gpu=8 guaranteed.gpu=4", KUEUE, "guaranteed.gpu"),
        ("kind=parent limit.gpu=8", KUEUE, "limit"),
        ("priority=1", KUEUE, "priority"),
        ("limit.gpu=8", Native, "project"),
        ("project=p guaranteed.gpu=8", Native, "guaranteed"),
    ] {
        assert_eq!(places(&quota(text).refusals("a", backend)), [attribute], "{text}");
    }
}

#[test]
fn a_changed_limit_does_not_show_as_a_changed_guarantee() {
    let prior = quota("limit.gpu=16");
    let mut live = stored(&prior, Kai);
    live["spec"]["resources"]["gpu"]["limit"] = json!(32.0);
    assert_eq!(Quota::read(Kai, &live, &prior), quota("limit.gpu=32"));
    live["spec"]["resources"]["cpu"] = json!({ "overQuotaWeight": 1 });
    assert_eq!(Quota::read(Kai, &live, &prior), quota("limit.gpu=32 limit.cpu=0"));
}

#[test]
fn an_imported_pool_that_only_borrows_still_names_its_gpus() {
    let pool = |flavor: &str, gpus| Pool {
        flavor: Some(flavor.into()),
        guaranteed: amounts(&[("gpu", gpus)]),
        ..Pool::default()
    };
    let declared = Quota { pools: vec![pool("a", "8"), pool("b", "0")], ..quota("parent=org") };
    assert_eq!(Quota::read(KUEUE, &stored(&declared, KUEUE), &Quota::default()), declared);
}

#[test]
fn what_no_attribute_shows_is_a_caveat() {
    let mut queue = stored(&quota("project=p parent=org limit.gpu=8"), KUEUE);
    queue["spec"]["preemption"]["reclaimWithinCohort"] = json!("Never");
    queue["spec"]["namespaceSelector"] = json!({ "matchLabels": { "team": "a" } });
    assert_eq!(KUEUE.caveats(&queue).len(), 2);
    assert_eq!(Native.caveats(&json!({ "spec": { "scopes": ["BestEffort"] } })).len(), 1);
}

#[test]
fn a_volcano_queue_always_has_a_spec_for_its_webhook_to_patch() {
    assert_eq!(main_object(&Quota::default(), Volcano).spec, json!({ "weight": 1 }));
}

#[test]
fn a_volcano_queue_deserves_at_least_what_it_reserves() {
    for deserved in [json!(null), json!({ NVIDIA: 2 })] {
        let spec = json!({ "capability": { NVIDIA: 8 }, "guarantee": { "resource": { NVIDIA: 4 } }, "deserved": deserved });
        let (queue, expected) = (json!({ "spec": spec }), quota("limit.gpu=8 reserved.gpu=4"));
        assert_eq!(Quota::import(Volcano, &queue, &Quota::default()), expected);
        assert_eq!(Quota::read(Volcano, &queue, &expected), expected);
    }
}

#[test]
fn a_short_key_of_a_resource_quota_stays_only_while_it_alone_holds_the_limit() {
    let hard = json!({ "cpu": 1, "requests.cpu": 2, "memory": 1, "hugepages-2Mi": 1, "pods": 1, "services": 1 });
    let superseded =
        quota("limit.cpu=2 limit.memory=1").superseded_keys(&json!({ "spec": { "hard": hard } }));
    assert_eq!(superseded, ["cpu", "hugepages-2Mi"]);
}

#[test]
fn each_backend_reports_its_use() {
    let flavor = json!({ "resources": [{ "name": NVIDIA, "total": "2" }] });
    let active = json!([{ "type": "Active", "status": "True" }]);
    for (backend, status) in [
        (Volcano, json!({ "state": "Open", "allocated": { NVIDIA: "4", "cpu": "0" } })),
        (Kai, json!({ "allocated": { NVIDIA: "1", "nvidia.com/mig-3g.20gb": "1" } })),
        (KUEUE, json!({ "conditions": active, "flavorsUsage": [flavor, flavor] })),
        (Native, json!({ "used": { "requests.nvidia.com/gpu": "4", "services": "1" } })),
    ] {
        let status = Status::read(backend, &json!({ "status": status }));
        assert_eq!((status.ready, status.used), (true, amounts(&[(NVIDIA, "4")])));
    }
    assert!(!Status::read(Volcano, &json!({})).ready && !Status::read(KUEUE, &json!({})).ready);
}

#[test]
fn work_that_only_waits_is_work() {
    for (backend, status, has_work) in [
        (Kai, json!({ "requested": { NVIDIA: "2" } }), true),
        (Kai, json!({ "requested": { NVIDIA: "0" } }), false),
        (KUEUE, json!({ "reservingWorkloads": 1, "admittedWorkloads": 0 }), true),
        (Volcano, json!({ "inqueue": 1 }), true),
    ] {
        assert_eq!(
            Status::read(backend, &json!({ "status": status })).has_work(),
            has_work,
            "{status}"
        );
    }
}

/// Amounts in which the limit is at least the guarantee, and that at least the reserve.
fn pools() -> impl Strategy<Value = Pool> {
    let keys = select(vec![
        ("gpu", "1"),
        (NVIDIA, "1"),
        ("cpu", "0.5"),
        ("memory", "1.1Ti"),
        ("a.io/b", "1"),
    ]);
    let steps =
        (option::weighted(0.8, 0..3_u64), option::of(0..3_u64), option::weighted(0.2, 0..3_u64));
    vec((keys, steps), 0..3).prop_map(|entries| {
        let mut pool = Pool::default();
        for ((key, unit), (limit, guaranteed, reserved)) in entries {
            let mut sum = Quantity::ZERO;
            let maps = [&mut pool.reserved, &mut pool.guaranteed, &mut pool.limit];
            for (map, step) in maps.into_iter().zip([reserved, guaranteed, limit]) {
                sum += q(unit) * step.unwrap_or(0);
                map.extend(step.map(|_| (key.to_owned(), sum)));
            }
        }
        pool
    })
}

fn quotas(backend: Backend) -> impl Strategy<Value = Quota> {
    let settings = vec![
        "parent=org",
        "parent=root",
        "project=p",
        "project=p",
        "node_group=g",
        "kind=parent",
        "weight=1",
        "weight=3",
        "priority=0",
        "priority=100",
        "reclaimable=true",
        "reclaimable=false",
        "cap_namespace=true project=p",
    ];
    (vec(select(settings), 0..4), pools(), option::weighted(0.3, pools()))
        .prop_map(|(settings, first, second)| {
            let base = quota(&settings.join(" "));
            let Some(second) = second else {
                let Pool { limit, guaranteed, reserved, .. } = first;
                return Quota { limit, guaranteed, reserved, ..base };
            };
            let first = Pool { node_group: Some("g".into()), ..first };
            Quota { pools: vec![first, Pool { flavor: Some("f".into()), ..second }], ..base }
        })
        .prop_filter("expressible", move |quota| quota.refusals("a", backend).is_empty())
}

fn cases() -> impl Strategy<Value = (Backend, Quota, Quota)> {
    select(BACKENDS.to_vec())
        .prop_flat_map(|backend| (Just(backend), quotas(backend), quotas(backend)))
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back_as_it_was_declared((backend, quota, _) in cases()) {
        prop_assert_eq!(Quota::read(backend, &stored(&quota, backend), &quota), quota);
    }

    #[test]
    fn an_import_is_valid_and_means_the_same((backend, quota, _) in cases()) {
        let object = stored(&quota, backend);
        prop_assert_eq!(backend.caveats(&object).len(), 0);
        let imported = Quota::import(backend, &object, &Quota::default());
        prop_assert_eq!(meaning(&imported, backend), meaning(&quota, backend));
    }

    #[test]
    fn any_change_of_meaning_shows((backend, prior, other) in cases()) {
        // A selector that no longer names the project has no attribute to show in.
        let other = Quota { project: other.project.clone().or(prior.project.clone()), ..other };
        if other.refusals("a", backend).is_empty() && meaning(&prior, backend) != meaning(&other, backend) {
            prop_assert_ne!(Quota::read(backend, &stored(&other, backend), &prior), prior);
        }
    }
}

/// The main object's `spec`, without what says the same as its absence.
fn meaning(quota: &Quota, backend: Backend) -> Value {
    let mut spec = main_object(quota, backend).spec;
    if let Some(deserved) = spec.get_mut("deserved").and_then(Value::as_object_mut) {
        deserved.retain(|_, amount| amount != "0");
    }
    spec.as_object_mut().unwrap().retain(|name, value| defaults(backend)[name] != *value);
    spec
}

#[test]
fn preemption_is_imported_and_a_refresh_reads_it_only_where_it_is_declared() {
    for (backend, policy, other) in
        [(KUEUE, "lower_priority", "never"), (Kai, "never", "lower_priority")]
    {
        let [declared, other] = [policy, other].map(|it| quota(&format!("preemption={it}")));
        let (main, unstated) = (stored(&declared, backend), Quota::default());
        assert_eq!(Quota::import(backend, &main, &unstated), declared);
        assert_eq!(Quota::read(backend, &main, &other), declared);
        assert_eq!(Quota::read(backend, &main, &unstated), unstated);
        assert_eq!(Quota::import(backend, &stored(&other, backend), &unstated), unstated);
    }
}
