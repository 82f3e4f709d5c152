//! The figures beside those in each scheduler's own queues. `make conformance` runs these against the real ones.
//!
//! A quota's held GPUs are read from its queue, so the proof is in the project's, which are counted from the pods.

use gpufleet_sandbox::{CLUSTER_QUEUES, KAI_QUEUES, Sandbox, VOLCANO_QUEUES, has_real_schedulers};
use gpufleet_suite::{Cli, Stack, eventually};
use serde_json::{Value, json};

use crate::{GPU, deploy, deployment, figures, pod_template, project, row};

/// A project with a quota of its name, which is guaranteed 2 GPUs, may have 6, and has an idle sibling.
struct Team {
    name: String,
    scheduler: &'static str,
    stack: Stack,
    hcl: String,
}

impl Team {
    fn new(scheduler: &'static str, parent_figures: &str) -> Self {
        let name = project("team");
        let hcl = format!(
            r#"resource "gpufleet_quota" "org" {{
                 name = "{name}-org"
                 kind = "parent"
                 {parent_figures}
               }}
               resource "gpufleet_quota" "own" {{
                 name       = "{name}"
                 project    = "{name}"
                 parent     = gpufleet_quota.org.name
                 guaranteed = {{ gpu = 2 }}
                 limit      = {{ gpu = 6 }}
               }}
               resource "gpufleet_quota" "idle" {{
                 name       = "{name}-idle"
                 project    = "{idle}"
                 parent     = gpufleet_quota.org.name
                 guaranteed = {{ gpu = 6 }}
               }}
               "#,
            idle = project("idle")
        );
        let stack = Stack::new(
            Cli::Tofu,
            Sandbox::shared().provider_block(&format!("scheduler = {scheduler:?}")),
        );
        stack.apply_only(&hcl);
        Self { name, scheduler, stack, hcl }
    }

    fn job(&self, name: &str, labels: Value, mut template: Value, is_suspended: bool) {
        template["spec"]["restartPolicy"] = "Never".into();
        let spec = json!({ "suspend": is_suspended, "template": template });
        let job = json!({ "metadata": { "name": name, "labels": labels }, "spec": spec });
        Sandbox::shared().create(&format!("/apis/batch/v1/namespaces/{}/jobs", self.name), job);
    }

    /// Waits until the project holds and waits for so many GPUs, and until its queue says the same as the status.
    /// `own` reads the held GPUs from the queue, and says whether the rest of that agrees.
    fn assert_agrees(
        &self,
        queues: &str,
        [held, waiting]: [f64; 2],
        own: impl Fn(&Value, &Value) -> (f64, bool),
    ) {
        let (sandbox, mut seen) = (Sandbox::shared(), Value::Null);
        eventually("the status and the scheduler agree", || {
            seen = figures(
                sandbox.connection(),
                &["--project", &self.name, "--scheduler", self.scheduler],
            );
            let queue = sandbox.get(&format!("{queues}/{}", self.name));
            println!(
                "{} {} {}\n{}",
                seen["projects"], seen["quotas"], seen["waiting"], queue["status"]
            );
            let rows = [&seen["projects"], &seen["quotas"]].map(|list| row(list, &self.name));
            own(&queue["status"], &seen) == (held, true)
                && rows.iter().all(|it| {
                    [&it["held"], &it["waiting"]].map(Value::as_f64) == [held, waiting].map(Some)
                })
        });
        let (quota, parent) = (row(&seen["quotas"], &self.name), &seen["quotas"][0]);
        let bounds = ["guaranteed", "borrowed", "limit"].map(|it| quota[it].as_f64().unwrap());
        assert_eq!(bounds, [2.0, held - 2.0, 6.0]);
        assert_eq!(
            (parent["held"].as_f64(), &seen["totals"]["outside_queues"]),
            (Some(held), &json!(0))
        );

        self.stack.apply_only(format!(
            "{}data \"gpufleet_usage\" \"u\" {{ project = {:?} }}",
            self.hcl, self.name
        ));
        for list in ["quotas", "projects"] {
            let data = self.stack.get("data.gpufleet_usage.u", &format!("/{list}/{}", self.name));
            for (figure, value) in data.as_object().unwrap() {
                assert_eq!(value, &row(&seen[list], &self.name)[figure], "{list}: {figure}");
            }
        }
    }
}

fn gpus(amount: &Value) -> f64 {
    let text = amount.as_str().unwrap_or("0");
    text.strip_suffix('m')
        .map_or_else(|| text.parse().unwrap(), |it| it.parse::<f64>().unwrap() / 1000.0)
}

#[test]
fn the_figures_equal_volcanos_own() {
    let team = Team::new("volcano", "limit = { gpu = 8 }");
    let queued = |name: &str, gpus| {
        let mut template = pod_template(name, gpus);
        template["metadata"]["annotations"] =
            json!({ "scheduling.volcano.sh/queue-name": team.name });
        template["spec"]["schedulerName"] = "volcano".into();
        template
    };
    Sandbox::shared().wait_for(
        &deploy(&team.name, deployment("chat", 2, &queued("chat", 2))),
        "/status/readyReplicas",
        2,
    );
    team.job("train", json!({}), queued("train", 2001), false);
    team.assert_agrees(VOLCANO_QUEUES, [4.0, 2001.0], |queue, _| {
        // Volcano's queue does not say what waits, and its PodGroups do. The stand-in makes none.
        let groups = Sandbox::shared().list(&format!(
            "/apis/scheduling.volcano.sh/v1beta1/namespaces/{}/podgroups",
            team.name
        ));
        let pending = groups.iter().filter(|it| it["status"]["phase"] == "Pending");
        let waiting: f64 = pending.map(|it| gpus(&it["spec"]["minResources"][GPU])).sum();
        (gpus(&queue["allocated"][GPU]), waiting == 2001.0 || !has_real_schedulers())
    });
}

#[test]
fn the_figures_equal_kais_own() {
    let team = Team::new("kai", "limit = { gpu = 8 }");
    let labels =
        json!({ "kai.scheduler/queue": team.name, "kai.scheduler/preemptibility": "preemptible" });
    let queued = |name: &str, gpus, has_labels: bool| {
        let mut template = pod_template(name, gpus);
        let own = template["metadata"]["labels"].as_object_mut().unwrap();
        own.extend(labels.as_object().unwrap().clone().into_iter().filter(|_| has_labels));
        template["spec"]["schedulerName"] = "kai-scheduler".into();
        template
    };
    let mut shared = queued("chat", 0, true);
    shared["metadata"]["annotations"] = json!({ "gpu-fraction": "0.5" });
    shared["spec"]["containers"][0]["resources"] = json!({});
    deploy(&team.name, deployment("chat", 3, &shared));
    // The real KAI takes the queue from a Job's own label, which only the PodGroup then shows.
    team.job("tune", labels.clone(), queued("tune", 3, !has_real_schedulers()), false);
    team.job("train", labels.clone(), queued("train", 2001, true), false);
    team.assert_agrees(KAI_QUEUES, [4.5, 2001.0], |queue, _| {
        let [allocated, requested] = ["allocated", "requested"].map(|it| gpus(&queue[it][GPU]));
        (allocated, requested - allocated == 2001.0)
    });
}

#[test]
fn the_figures_equal_kueues_own() {
    let team = Team::new("kueue", "");
    let labels = json!({ "kueue.x-k8s.io/queue-name": team.name });
    let mut chat = deployment("chat", 2, &pod_template("chat", 2));
    chat["metadata"]["labels"] = labels.clone();
    Sandbox::shared().wait_for(&deploy(&team.name, chat), "/status/readyReplicas", 2);
    // Only the real Kueue admits a suspended Job, or makes the Workload by which one waits.
    let [held, waiting] = if has_real_schedulers() { [5.0, 3.0] } else { [4.0, 0.0] };
    team.job("tune", labels.clone(), pod_template("tune", 1), true);
    team.job("train", labels, pod_template("train", 3), true);
    team.assert_agrees(CLUSTER_QUEUES, [held, waiting], |queue, seen| {
        let usage = row(&queue["flavorsUsage"][0]["resources"], GPU);
        let counts_agree = queue["pendingWorkloads"] == seen["waiting"].as_array().unwrap().len();
        (gpus(&usage["total"]), counts_agree && gpus(&usage["borrowed"]) == held - 2.0)
    });
}
