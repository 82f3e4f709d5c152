//! Functions whose replica is several pods.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use gpufleet_sandbox::{
    Connection, GROUP_LABEL, History, LOADED, Node, Sandbox, eventually, has_real_schedulers,
    image, is_serving,
};
use gpufleet_suite::{Action, Cli, Stack, examples_dir, provider_executable, unique};
use serde_json::{Value, json};

use super::FUNCTION;
use crate::{namespace, with_leader_worker_set};

const BLOCK: &str = "example.com/block";
const IMAGE: &str = "example.com/large:1";
const NEXT: &str = "example.com/large:2";
const TWO: &str = "multi_node = { nodes = 2 }";

/// The function `large`, each of whose pods takes a whole node, in a project and on nodes of its own.
struct Site {
    sandbox: &'static Sandbox,
    stack: Stack,
    project: String,
}

impl Site {
    /// With one node for each letter of `blocks`, which names its block.
    fn new(scheduler: &str, blocks: &str) -> Self {
        let sandbox = with_leader_worker_set();
        let stack =
            Stack::new(Cli::Tofu, sandbox.provider_block(&format!("scheduler = {scheduler:?}")));
        let site = Self { sandbox, stack, project: namespace(sandbox, "large") };
        blocks.chars().for_each(|block| site.add_node(block));
        site
    }

    fn add_node(&self, block: char) {
        let node = Node::h100(&unique(&format!("{block}"))).label("pool", &self.project);
        self.sandbox.add_node(node.label(BLOCK, format!("{}-{block}", self.project)));
    }

    fn function(&self, image: &str, attributes: &str) -> String {
        format!(
            "resource \"gpufleet_function\" \"f\" {{\nname = \"large\"\nproject = {0:?}\nimage = {image:?}\nport = 8000\n\
             gpu = {{ count = 8 }}\nnode_selector = {{ pool = {0:?} }}\n{attributes}\n}}\n",
            self.project
        )
    }

    /// The function on a quota with these settings.
    fn on_quota(&self, quota: &str, image: &str, attributes: &str) -> String {
        let function =
            self.function(image, &format!("quota = gpufleet_quota.q.name\n{attributes}"));
        format!(
            "{function}resource \"gpufleet_quota\" \"q\" {{\nname = {0:?}\nproject = {0:?}\n{quota}\n}}\n",
            self.project
        )
    }

    fn path(&self, api: &str, rest: &str) -> String {
        format!("/{api}/namespaces/{}/{rest}", self.project)
    }

    fn set(&self) -> String {
        self.path("apis/leaderworkerset.x-k8s.io/v1", "leaderworkersets/large")
    }

    fn pods(&self) -> Vec<Value> {
        self.sandbox.list(&self.path("api/v1", "pods"))
    }

    fn record(&self) -> History {
        self.sandbox.record(&self.path("api/v1", "pods"))
    }

    /// The blocks of the nodes that its pods are on.
    fn blocks(&self) -> BTreeSet<char> {
        self.pods()
            .iter()
            .filter_map(|pod| pod["spec"]["nodeName"].as_str()?.chars().next())
            .collect()
    }

    fn assert_runs(&self, image: &str, count: usize) {
        let pods = self.pods();
        let serving = pods.iter().filter(|pod| is_serving(pod));
        let images: Vec<_> = serving.map(|pod| &pod["spec"]["containers"][0]["image"]).collect();
        assert_eq!(images, vec![image; count]);
    }
}

/// The fewest groups that served with both of their pods, at any moment.
fn fewest_groups(history: &History) -> usize {
    let whole_groups = |pods: &[&Value]| {
        let mut groups = BTreeMap::<_, usize>::new();
        for pod in pods.iter().filter(|pod| is_serving(pod)) {
            *groups.entry(pod["metadata"]["labels"][GROUP_LABEL].to_string()).or_default() += 1;
        }
        groups.values().filter(|count| **count == 2).count()
    };
    history.measure(whole_groups).into_iter().min().unwrap()
}

fn most_placed(history: &History) -> usize {
    let placed =
        |pods: &[&Value]| pods.iter().filter(|pod| pod["spec"]["nodeName"].is_string()).count();
    history.measure(placed).into_iter().max().unwrap()
}

#[test]
fn it_is_created_updated_rolled_back_and_destroyed_with_no_drift_and_no_outage() {
    let site = Site::new("native", "aabb");
    let (sandbox, stack) = (site.sandbox, &site.stack);
    let attributes =
        format!("multi_node = {{ nodes = 2, worker_args = [\"--headless\"], same = {BLOCK:?} }}");
    let hcl = |image| site.function(image, &attributes);
    stack.apply(hcl(IMAGE)).assert_warning("may start part of a replica");
    site.assert_runs(IMAGE, 2);
    assert_eq!(site.blocks().len(), 1);
    assert_eq!(
        stack.get(FUNCTION, "/url"),
        format!("http://large-leader.{}.svc:8000", site.project)
    );
    let selector =
        sandbox.get(&site.path("api/v1", "services/large-leader"))["spec"]["selector"].take();
    let is_selected = |pod: &&Value| {
        selector.as_object().unwrap().iter().all(|(key, it)| pod["metadata"]["labels"][key] == *it)
    };
    assert_eq!(
        Vec::from_iter(site.pods().iter().filter(is_selected).map(|it| &it["metadata"]["name"])),
        ["large-0"]
    );

    let history = site.record();
    stack.apply(hcl(NEXT));
    site.assert_runs(NEXT, 2);
    let uids = || {
        BTreeSet::from_iter(
            site.pods()
                .iter()
                .filter(|it| is_serving(it))
                .map(|it| it["metadata"]["uid"].to_string()),
        )
    };
    let before = uids();
    for (image, cause) in [(image::MISSING, "cannot be pulled"), (image::CRASHES, "keeps ending")] {
        eventually("the extra replica is gone", || site.pods().len() == 2);
        stack
            .apply_error(hcl(image))
            .assert_error(cause)
            .assert_mentions("was rolled back")
            .assert_mentions(NEXT);
    }
    assert_eq!((fewest_groups(&history), uids()), (1, before));
    stack.plan(hcl(NEXT)).assert_empty();
    stack.assert_imports(hcl(NEXT), &[(FUNCTION, &format!("{}/large", site.project))]);

    stack.destroy();
    assert!(!sandbox.exists(&site.set()));
    eventually("its pods and Services are gone", || {
        site.pods().is_empty() && sandbox.list(&site.path("api/v1", "services")).is_empty()
    });
}

#[test]
fn an_edit_of_the_set_or_its_workers_is_drift_and_an_autoscaler_scales_whole_replicas() {
    let site = Site::new("native", "aaaa");
    let (sandbox, stack) = (site.sandbox, &site.stack);
    let hcl = site.function(IMAGE, &format!("{TWO}\nreplicas = 0"));
    stack.apply(&hcl);
    let spec = sandbox.get(&site.set())["spec"].take();
    let edit = json!({
        "leaderWorkerTemplate": { "size": 3, "restartPolicy": "None", "workerTemplate": { "spec": { "hostIPC": true } } },
        "rolloutStrategy": { "rollingUpdateConfiguration": { "partition": 1 } },
    });
    sandbox.patch(&site.set(), json!({ "spec": edit }));
    let plan = stack.plan(&hcl);
    let drift = plan.drift(FUNCTION).join("\n");
    assert!(
        ["size", "restartPolicy", "hostIPC", "partition"].iter().all(|it| drift.contains(it)),
        "{drift}"
    );
    plan.apply();
    assert_eq!(sandbox.get(&site.set())["spec"], spec);

    let scaling =
        "resources = { cpu = 1 }\nautoscaling = { min = 2, max = 2, target_cpu_percent = 80 }";
    stack.apply(site.function(IMAGE, &format!("{TWO}\n{scaling}")));
    site.assert_runs(IMAGE, 4);
    let autoscaler =
        sandbox.get(&site.path("apis/autoscaling/v2", "horizontalpodautoscalers/large"));
    assert_eq!(autoscaler["spec"]["scaleTargetRef"]["kind"], "LeaderWorkerSet");

    stack.plan(site.function(IMAGE, "")).assert_action(FUNCTION, Action::Replace);
    let namesake = stack.without_state().apply_error(site.function(IMAGE, ""));
    namesake.assert_error_at("name", "is another function's");
}

#[test]
fn a_plan_counts_whole_replicas_and_says_what_keeps_none_within_a_block() {
    let site = Site::new("native", "aab");
    let same = |nodes| {
        site.function(IMAGE, &format!("multi_node = {{ nodes = {nodes}, same = {BLOCK:?} }}"))
    };
    site.stack.plan(same(3)).assert_warning("No block can hold a replica");
    site.stack
        .plan(site.function(IMAGE, &format!("{TWO}\nreplicas = 2")))
        .assert_warning("each with 2 pods of 8 GPUs");
    for (scheduler, words) in [("volcano", "only from a PodGroup"), ("kai", "opolog")] {
        site.stack.set_provider(site.sandbox.provider_block(&format!("scheduler = {scheduler:?}")));
        let hcl = same(2).replace(BLOCK, "example.com/rack");
        site.stack.plan_error(hcl).assert_error(words).assert_mentions("`multi_node.same`");
    }
}

#[test]
fn under_kueue_it_starts_whole_or_not_at_all_and_another_shape_keeps_its_service() {
    let site = Site::new("kueue", "aaaa");
    let (stack, history) = (&site.stack, site.record());
    let hcl = |gpus, image, attributes| {
        site.on_quota(&format!("limit = {{ gpu = {gpus} }}"), image, attributes)
    };
    let failure = stack.apply_error(hcl(8, IMAGE, TWO));
    failure.assert_error("1 replica x 16 GPUs = 16");
    assert_eq!((site.pods().len(), most_placed(&history)), (2, 0));

    stack.apply(hcl(32, IMAGE, TWO)).assert_no_warnings();
    let history = site.record();
    stack.apply(hcl(32, NEXT, TWO));
    stack.apply_error(hcl(32, image::MISSING, TWO)).assert_error("was rolled back");
    assert_eq!(fewest_groups(&history), 1);
    assert_eq!(site.sandbox.get(&site.set())["spec"]["replicas"], 1);
    let unwatched = format!("{TWO}\nwait = false");
    stack
        .plan(site.on_quota("limit = { gpu = 32 }", IMAGE, &unwatched))
        .assert_warning("will stop serving");
    let surging = site.on_quota(
        "limit = { gpu = 32 }",
        IMAGE,
        &(unwatched + "\nrollout = { max_surge = 1 }"),
    );
    stack.plan_error(surging).assert_error_at("rollout", "nothing would lower it again");

    // With no room for a spare, bounds that let a replica be missing do without one.
    stack.apply(hcl(
        16,
        IMAGE,
        "multi_node = { nodes = 2 }\nrollout = { max_surge = 1, max_unavailable = 1 }",
    ));
    site.assert_runs(IMAGE, 2);

    let service = || {
        site.sandbox.get(&site.path("api/v1", "services/large-leader"))["metadata"]["uid"].take()
    };
    let (before, plan) = (service(), stack.plan(hcl(32, NEXT, "multi_node = { nodes = 3 }")));
    plan.assert_action(FUNCTION, Action::Update)
        .assert_warning("the LeaderWorkerSet is made anew")
        .apply();
    site.assert_runs(NEXT, 3);
    assert_eq!(service(), before);
    stack.destroy();
}

#[test]
fn kueues_default_quota_binds_a_set_that_names_none() {
    let site = Site::new("kueue", "aa");
    let on_default = |attributes: &str| {
        site.on_quota("limit = { gpu = 32 }\ndefault = true", IMAGE, attributes)
            .replace("quota = gpufleet_quota.q.name", "depends_on = [gpufleet_quota.q]")
    };
    let surging = format!("{TWO}\nwait = false\nrollout = {{ max_surge = 1 }}");
    site.stack
        .plan_error(on_default(&surging))
        .assert_error_at("rollout", "nothing would lower it again");

    site.stack.apply(site.function(IMAGE, TWO));
    site.stack.plan(on_default(TWO)).assert_warning("with no queue: large");
}

#[test]
fn under_kueue_a_node_with_only_its_clouds_label_does_not_have_the_set_made_anew() {
    let site = Site::new("kueue", "aaaa");
    let hcl = |image| {
        site.on_quota("limit = { gpu = 32 }", image, TWO)
            .replace("count = 8", r#"count = 8, model = "NVIDIA H100 80GB HBM3""#)
    };
    site.stack.apply(hcl(IMAGE));
    let node = Node::cpu_only(&unique("gke")).capacity("nvidia.com/gpu", 8);
    site.sandbox.add_node(node.label("cloud.google.com/gke-accelerator", "nvidia-h100-80gb"));

    let history = site.record();
    site.stack.apply(hcl(NEXT)).assert_no_warnings();
    site.assert_runs(NEXT, 2);
    assert_eq!(fewest_groups(&history), 1);
}

#[test]
fn the_next_apply_keeps_the_extra_replica_of_a_rollout_that_was_interrupted() {
    for scheduler in ["native", "kueue"] {
        let site = Site::new(scheduler, "aaaa");
        let hcl =
            |image| site.on_quota("limit = { gpu = 32 }", image, &format!("{TWO}\nreplicas = 1"));
        site.stack.apply_only(hcl(IMAGE));
        let (history, pod) =
            (site.record(), |name: &str| site.path("api/v1", &format!("pods/{name}")));
        let await_loading = |name| {
            site.sandbox.wait_for(
                &pod(name),
                "/status/containerStatuses/0/image",
                image::LOADS_SLOWLY,
            )
        };
        let load = |name| {
            site.sandbox.patch(&pod(name), json!({ "metadata": { "annotations": { LOADED: "" } } }))
        };

        let apply = site.stack.spawn_apply(hcl(image::LOADS_SLOWLY));
        await_loading("large-1");
        load("large-1");
        await_loading("large-0-1");
        apply.interrupt().assert_failure();

        let receipt =
            || site.sandbox.get(&site.set())["metadata"]["annotations"]["gpufleet/receipt"].take();
        let (before, mut apply) = (receipt(), site.stack.spawn_apply(hcl(image::LOADS_SLOWLY)));
        eventually("the second apply has written", || receipt() != before);
        apply.wait_for_output("Still modifying");
        load("large-0");
        apply.wait().assert_success();
        assert_eq!(fewest_groups(&history), 1, "{scheduler}");
        site.stack.replan(&[]).assert_empty();
    }
}

#[test]
fn volcano_and_kai_run_it_as_a_gang_with_no_drift() {
    for scheduler in ["volcano", "kai"] {
        let site = Site::new(scheduler, "a");
        let hcl = |image, wait| {
            site.on_quota("guaranteed = { gpu = 32 }", image, &format!("{TWO}\nwait = {wait}"))
        };
        let history = site.record();
        site.stack.apply(hcl(IMAGE, false)).assert_warning("can hold 1 of the 2");
        let is_refused = |pod: &Value| pod["status"]["conditions"][0]["status"] == "False";
        eventually("both pods have been judged", || {
            site.pods().iter().filter(|pod| is_refused(pod) || is_serving(pod)).count() == 2
        });
        // In their stand-ins' place, kube-scheduler starts the pod that fits.
        assert_eq!(most_placed(&history), usize::from(!has_real_schedulers()), "{scheduler}");

        let kubeconfig = site.sandbox.kubeconfig_path();
        let why = Command::new(provider_executable())
            .args(["status", "--why", &format!("{}/large", site.project), "--kubeconfig"])
            .arg(kubeconfig)
            .output()
            .unwrap();
        assert!(String::from_utf8_lossy(&why.stdout).contains("can hold 1 of the 2"), "{why:?}");

        "aaa".chars().for_each(|block| site.add_node(block));
        site.stack.apply(hcl(NEXT, true));
        site.assert_runs(NEXT, 2);
        site.stack.destroy();
    }
}

/// Only the real Kueue and KAI choose a block.
#[test]
#[ignore = "needs the real schedulers: `make conformance` runs it"]
fn kueue_and_kai_choose_the_block_that_has_room_for_a_whole_replica() {
    for (scheduler, api) in [("kueue", "kueue.x-k8s.io/v1beta2"), ("kai", "kai.scheduler/v1alpha1")]
    {
        let site = Site::new(scheduler, "abcdde");
        let name = json!({ "name": site.project });
        let levels = [BLOCK, "kubernetes.io/hostname"].map(|label| json!({ "nodeLabel": label }));
        let topology = json!({ "apiVersion": api, "kind": "Topology", "metadata": name, "spec": { "levels": levels } });
        site.sandbox.create(&format!("/apis/{api}/topologies"), topology);
        let mut quota = "guaranteed = { gpu = 16 }".to_owned();
        if scheduler == "kueue" {
            let spec =
                json!({ "topologyName": site.project, "nodeLabels": { "pool": site.project } });
            let flavor = json!({ "apiVersion": api, "kind": "ResourceFlavor", "metadata": name, "spec": spec });
            site.sandbox.create(&format!("/apis/{api}/resourceflavors"), flavor);
            quota = format!("pools = [{{ flavor = {:?}, limit = {{ gpu = 16 }} }}]", site.project);
        }
        let attributes = format!("multi_node = {{ nodes = 2, same = {BLOCK:?} }}");
        site.stack.apply(site.on_quota(&quota, IMAGE, &attributes));
        assert_eq!(site.blocks(), ['d'].into(), "{scheduler}");
        site.stack.destroy();
    }
}

#[test]
fn the_role_for_drift_jobs_can_see_why_a_replica_keeps_being_made_anew() {
    let site = Site::new("native", "aa");
    let (sandbox, stack) = (site.sandbox, &site.stack);
    stack.apply_only(site.function(image::CRASHES, &format!("{TWO}\nwait = false")));

    let role = examples_dir().join("drift-detection/rbac.yaml");
    sandbox.kubectl(&["apply", "-f", role.to_str().unwrap()]);
    let token = sandbox.kubectl(&["create", "token", "gpufleet-drift", "-n", "kube-system"]);
    let reader = Connection { token: token.trim().to_owned(), ..sandbox.connection().clone() };
    stack.set_provider(reader.provider_block(r#"scheduler = "native""#));
    eventually("a refresh names the crash", || {
        stack.run(&["apply", "-refresh-only", "-auto-approve"]).assert_success();
        stack.get(FUNCTION, "/status/reason").to_string().contains("its pods are made anew")
    });
    sandbox.delete(&site.set());
}
