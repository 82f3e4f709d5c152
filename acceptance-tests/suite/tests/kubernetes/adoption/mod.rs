//! The `export` subcommand and `terraform query`, on objects that something else made.

mod changes;
mod files;
mod from_hashicorp;
mod left_out;
mod multi_node;
mod schedulers;
mod text;
mod whole_cluster;

use std::path::Path;
use std::process::{Command, Output};

use gpufleet_sandbox::{Sandbox, VOLCANO_QUEUES};
use gpufleet_suite::{Action, Cli, Plan, Stack, provider_executable};
use serde_json::{Value, json};

const GPU: &str = "nvidia.com/gpu";

fn run_export(folder: &Path, options: &[&str]) -> Output {
    let mut command = Command::new(provider_executable());
    command.env_clear().arg("export").arg(folder).args(options).output().unwrap()
}

/// An export into an empty folder, which is then a whole root module.
struct Export {
    stack: Stack,
    summary: String,
    /// `gpufleet.tf`, with each run of white space as one space.
    configuration: String,
}

impl Export {
    #[track_caller]
    fn new(cli: Cli, kubeconfig: &Path, options: &[&str]) -> Self {
        let stack = Stack::new(cli, "");
        std::fs::remove_dir_all(stack.dir()).unwrap();
        Self::into_folder_of(stack, kubeconfig, options)
    }

    /// Of one namespace in the shared sandbox.
    #[track_caller]
    fn of_project(cli: Cli, scheduler: &str, project: &str) -> Self {
        let options = ["--scheduler", scheduler, "--project", project];
        Self::new(cli, &Sandbox::shared().kubeconfig_path(), &options)
    }

    #[track_caller]
    fn into_folder_of(stack: Stack, kubeconfig: &Path, options: &[&str]) -> Self {
        let options = [&["--kubeconfig", kubeconfig.to_str().unwrap()], options].concat();
        let output = run_export(&stack.dir(), &options);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = std::fs::read_to_string(stack.dir().join("gpufleet.tf")).unwrap_or_default();
        let files = ["fmt", "-check", "-diff", "gpufleet.tf", "gpufleet-imports.tf"];
        if !text.is_empty() {
            stack.run(&files).assert_success();
        }
        let summary = String::from_utf8(output.stdout).unwrap();
        Self { stack, summary, configuration: squeezed(&text) }
    }

    fn with_variable(self, name: &str, value: &str) -> Self {
        Self { stack: self.stack.env(&format!("TF_VAR_{name}"), value), ..self }
    }

    #[track_caller]
    fn assert_writes(&self, fragment: &str) {
        let written = &self.configuration;
        assert!(written.contains(&squeezed(fragment)), "no {fragment:?} in\n{written}");
    }

    #[track_caller]
    fn assert_says(&self, fragment: &str) {
        assert!(self.summary.contains(fragment), "no {fragment:?} in\n{}", self.summary);
    }

    /// A plan that imports so many resources, and changes nothing.
    #[track_caller]
    fn assert_plans_imports(&self, count: usize) -> Plan<'_> {
        let plan = self.stack.replan(&[]);
        let actions: Vec<_> = plan.actions().into_iter().map(|(_, action)| action).collect();
        assert_eq!(actions, vec![Action::Import; count], "{plan}\n{}", self.configuration);
        plan
    }
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A name as it is in an address.
fn label(name: &str) -> String {
    name.replace('-', "_")
}

fn deployments(project: &str) -> String {
    format!("/apis/apps/v1/namespaces/{project}/deployments")
}

/// A Deployment of no replicas whose container, `server`, has a GPU. `container` adds to that container.
fn deployment(name: &str, container: Value) -> Value {
    let mut server = json!({ "name": "server", "image": "example.com/old:1", "resources": { "limits": { GPU: 1 } } });
    server.as_object_mut().unwrap().extend(container.as_object().unwrap().clone());
    let labels = json!({ "app": name });
    let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [server] } });
    let spec =
        json!({ "replicas": 0, "selector": { "matchLabels": labels }, "template": template });
    json!({ "metadata": { "name": name }, "spec": spec })
}

fn pod_spec(deployment: &mut Value) -> &mut Value {
    &mut deployment["spec"]["template"]["spec"]
}

fn put_on_volcano_queue(deployment: &mut Value, queue: &str) {
    pod_spec(deployment)["schedulerName"] = json!("volcano");
    deployment["spec"]["template"]["metadata"]["annotations"]["scheduling.volcano.sh/queue-name"] =
        json!(queue);
}

fn make_volcano_queue(sandbox: &Sandbox, name: &str, spec: Value) {
    let (version, metadata) = ("scheduling.volcano.sh/v1beta1", json!({ "name": name }));
    let queue =
        json!({ "apiVersion": version, "kind": "Queue", "metadata": metadata, "spec": spec });
    sandbox.create(VOLCANO_QUEUES, queue);
}

/// The UIDs of the pods in a collection, once there are so many and all are running.
fn running_pods(sandbox: &Sandbox, collection: &str, count: usize) -> Vec<Value> {
    gpufleet_suite::eventually("the pods to run", || {
        let pods = sandbox.list(collection);
        pods.len() == count && pods.iter().all(|pod| pod["status"]["phase"] == "Running")
    });
    sandbox.list(collection).iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}
