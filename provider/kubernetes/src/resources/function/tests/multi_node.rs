use gpufleet_plugin::Resource;

use super::*;
use crate::view::topology::Confinement;
use crate::workload::blocks;

const BLOCK: &str = "example.com/block";

fn under(scheduler: Scheduler, attributes: &Value, by: Confinement) -> (Function, Facts) {
    let function = function(attributes);
    let has_quota = function.quota.is_some();
    let mut facts = Facts::of_new(&function, Scheduling { scheduler, named: None, has_quota });
    facts.multi_node.confinement = by;
    (function, facts)
}

fn set(scheduler: Scheduler, attributes: &Value) -> Value {
    let (function, facts) = under(scheduler, attributes, Confinement::default());
    objects(&function, &facts).main().clone()
}

/// The main containers of the leader and of the workers.
fn containers(set: &Value) -> [&Value; 2] {
    ["leaderTemplate", "workerTemplate"]
        .map(|it| &set["spec"]["leaderWorkerTemplate"][it]["spec"]["containers"][0])
}

#[test]
fn workers_have_the_leaders_pod_with_no_probe_and_their_own_command_line() {
    let cases = [
        (json!({}), json!(["serve"]), json!(["--port=8000"])),
        (json!({ "worker_args": ["--headless"] }), json!(["serve"]), json!(["--headless"])),
        (json!({ "worker_command": ["join"], "worker_args": [] }), json!(["join"]), Value::Null),
    ];
    for (mut multi_node, command, args) in cases {
        multi_node["nodes"] = 2.into();
        let attributes = json!({
            "multi_node": multi_node, "command": ["serve"], "args": ["--port=8000"], "port": 8000, "gpu": { "count": 8 },
        });
        let set = set(Scheduler::Native, &attributes);
        let [leader, worker] = containers(&set);
        assert_eq!((&worker["command"], &worker["args"]), (&command, &args));
        assert!(leader["readinessProbe"].is_object() && worker["readinessProbe"].is_null());
        assert_eq!(worker["resources"], leader["resources"]);
        assert_eq!(worker["volumeMounts"][0]["mountPath"], "/dev/shm");
    }
}

#[test]
fn the_default_timeout_lets_the_extra_replica_start_too() {
    let minutes = |multi_node: Value| {
        let health = json!({ "path": "/", "startup_timeout": "20m" });
        let attributes =
            json!({ "multi_node": multi_node, "replicas": 2, "port": 80, "health": health });
        function(&attributes).default_timeout().as_secs() / 60
    };
    assert_eq!([minutes(Value::Null), minutes(json!({ "nodes": 2 }))], [50, 70]);
}

#[test]
fn each_scheduler_is_told_the_queue_where_it_looks_in_a_set() {
    let attributes = json!({ "multi_node": { "nodes": 2 }, "quota": "q" });
    let workers = "/spec/leaderWorkerTemplate/workerTemplate/metadata";
    for (scheduler, pointer, value) in [
        (Scheduler::Kueue, "/metadata/labels/kueue.x-k8s.io~1queue-name", "q"),
        (Scheduler::Volcano, "/metadata/annotations/scheduling.volcano.sh~1queue-name", "q"),
        (
            Scheduler::Volcano,
            &format!("{workers}/annotations/scheduling.volcano.sh~1queue-name"),
            "q",
        ),
        (Scheduler::Kai, "/metadata/labels/kai.scheduler~1queue", "q"),
        (Scheduler::Kai, "/metadata/labels/kai.scheduler~1preemptibility", "non-preemptible"),
    ] {
        let set = set(scheduler, &attributes);
        assert_eq!(set.pointer(pointer), Some(&json!(value)), "{scheduler}");
        let imported = import(&set, None).function;
        assert_eq!(
            (imported.quota.as_deref(), imported.preemptible),
            (Some("q"), None),
            "{scheduler}"
        );
    }
}

#[test]
fn every_way_to_keep_a_replica_in_one_block_reads_back_and_restarts_the_pods() {
    let with = |same| json!({ "multi_node": { "nodes": 2, "same": same } });
    for by in [
        Confinement::PodAffinity,
        Confinement::FlavorTopology,
        Confinement::NamedTopology("rdma".into()),
    ] {
        let [(function, facts), (wider, _)] =
            [BLOCK, "example.com/zone"].map(|it| under(Scheduler::Native, &with(it), by.clone()));
        let live = objects(&function, &facts);
        assert_eq!(blocks::read(live.main()), Some((BLOCK.to_owned(), by)));
        assert!(wider.restarts(&facts, &function, &facts));
        assert_eq!(configuration(&wider.observe(&facts, &live)), configuration(&function));
    }
}

#[test]
fn only_what_kueue_holds_fixed_is_a_change_of_shape() {
    let with = |change: Value| {
        let mut attributes =
            json!({ "multi_node": { "nodes": 2 }, "gpu": { "count": 8 }, "port": 8000 });
        attributes.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
        under(Scheduler::Kueue, &attributes, Confinement::default())
    };
    let (prior, previous) = with(json!({}));
    for (change, is_of_shape) in [
        (json!({ "image": "example.com/detect:2", "env": { "A": "b" }, "replicas": 3 }), false),
        (json!({ "multi_node": { "nodes": 2, "worker_args": ["--headless"] } }), false),
        (json!({ "multi_node": { "nodes": 3 } }), true),
        (json!({ "multi_node": { "nodes": 2, "same": BLOCK } }), true),
        (json!({ "gpu": { "count": 4 } }), true),
        (json!({ "port": 9000 }), true),
        (json!({ "tolerations": ["spot"] }), true),
    ] {
        let (function, facts) = with(change.clone());
        assert_eq!(function.changes_shape(&facts, &prior, &previous), is_of_shape, "{change}");
    }
}

#[test]
fn what_a_set_cannot_have_is_refused_at_its_attribute() {
    for (mut attributes, words) in [
        (json!({ "selector": { "app": "a" } }), "selects its pods itself"),
        (json!({ "min_available": "1" }), "stops a whole replica"),
        (json!({ "spread_by": "zone" }), "belong together"),
        (json!({ "rollout": { "min_ready": "5s" } }), "as soon as it is ready"),
        (json!({ "port": 80, "service_name": "detect" }), "find each other"),
        (json!({ "name": "7b" }), "names a Service too"),
        (json!({ "name": "a".repeat(50), "replicas": 10 }), "at most 49 characters"),
        (json!({ "replicas": 3, "rollout": { "max_unavailable": "25%" } }), "rounds down to none"),
    ] {
        assert!(try_function(&attributes).is_ok(), "{attributes}");
        attributes["multi_node"] = json!({ "nodes": 2 });
        let problem =
            try_function(&attributes).err().unwrap_or_else(|| panic!("{attributes} passed"));
        assert!(problem.to_string().contains(words), "{problem}");
    }
}

#[test]
fn a_hand_made_set_with_one_template_keeps_it_and_a_workers_secret_stays_out_of_state() {
    let template = |args: Value| json!({ "spec": { "containers": [{ "name": "server", "image": "a", "args": args }] } });
    let hand_made = |templates: Value| json!({ "metadata": { "name": "detect", "namespace": "vision" }, "spec": { "leaderWorkerTemplate": templates } });
    let Import { function, facts, .. } = import(
        &hand_made(json!({ "size": 2, "workerTemplate": template(json!(["serve"])) })),
        None,
    );
    assert_eq!(
        objects(&function, &facts).main()["spec"]["leaderWorkerTemplate"].get("leaderTemplate"),
        None
    );

    let [leader, worker] =
        [json!(["serve"]), json!(["--api-key", "hunter2-hunter2"])].map(template);
    let mut found = import(
        &hand_made(json!({ "size": 2, "leaderTemplate": leader, "workerTemplate": worker })),
        None,
    );
    assert!(configuration(&found.function).to_string().contains("hunter2"));
    assert_eq!(found.withhold_secrets().unwrap().len(), 1);
    let function = found.function.observe(&found.facts, &found.live);
    assert_eq!(configuration(&function)["multi_node"], json!({ "nodes": 2 }));
}
