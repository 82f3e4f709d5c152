//! One of each Kubernetes resource behind a proxy, so that a test tries its fault on all five in one run.

use gpufleet_sandbox::{Connection, Node, Proxy, Request, Sandbox, VOLCANO_QUEUES};
use gpufleet_suite::{Cli, Diagnostics, Stack, unique};
use serde_json::Value;

pub const RESOURCES: [&str; 5] = [
    "gpufleet_cluster.it",
    "gpufleet_function.it",
    "gpufleet_node_group.it",
    "gpufleet_project.it",
    "gpufleet_quota.it",
];

pub const SECRET: &str = "marker-of-a-secret";

const KINDS: &str = "namespaces,configmaps,secrets,roles,rolebindings,deployments,services,\
    poddisruptionbudgets,resourcequotas,validatingadmissionpolicies,validatingadmissionpolicybindings,\
    queues.scheduling.volcano.sh,queues.scheduling.run.ai,clusterqueues,localqueues,resourceflavors";

pub struct Estate {
    /// Of every resource, and of the one node.
    pub name: String,
    /// A namespace made by hand. It is the system namespace too, so that each estate can enrol the cluster.
    pub system: String,
    /// Another, for the function of [`apart`](Self::apart).
    pub home: String,
    pub proxy: Proxy,
    pub stack: Stack,
    scheduler: &'static str,
}

impl Estate {
    pub fn new() -> Self {
        Self::under(Cli::Tofu, "volcano")
    }

    pub fn under(cli: Cli, scheduler: &'static str) -> Self {
        let (sandbox, name) = (Sandbox::shared(), unique("estate"));
        let (system, home) = (format!("{name}-system"), format!("{name}-home"));
        [&system, &home].into_iter().for_each(|namespace| sandbox.create_namespace(namespace));
        sandbox.add_node(Node::h100(&name));
        let estate = Self {
            name,
            system,
            home,
            proxy: sandbox.proxy(),
            stack: Stack::new(cli, ""),
            scheduler,
        };
        estate.connect(estate.proxy.connection(), "");
        estate
    }

    /// Writes the provider block. The token is in a file, so it counts as renewable.
    pub fn connect(&self, connection: &Connection, settings: &str) {
        let Self { system, scheduler, .. } = self;
        let (host, ca) = (&connection.host, connection.ca_base64());
        let token_file = self.stack.write("token", &connection.token);
        self.stack.set_provider(format!(
            r#"provider "gpufleet" {{
                 kubernetes = {{
                   host                   = "{host}"
                   cluster_ca_certificate = "{ca}"
                   token_file             = {token_file:?}
                   system_namespace       = "{system}"
                 }}
                 scheduler = "{scheduler}"
                 {settings}
               }}"#
        ));
    }

    /// The five as users write them, each referring to the ones before. `each` is added to all.
    pub fn linked(&self, each: &str) -> String {
        let flavor =
            if self.scheduler == "kueue" { "node_group = gpufleet_node_group.it.name" } else { "" };
        let function = "node_group = gpufleet_node_group.it.name\nquota = gpufleet_quota.it.name";
        let links = ["cluster = gpufleet_cluster.it.name", flavor, function];
        self.resources("gpufleet_project.it.name", links, each)
    }

    /// The five with no reference between them, so that one's failure does not spare the others.
    pub fn apart(&self, each: &str) -> String {
        self.resources(&format!("{:?}", self.home), [""; 3], each)
    }

    /// The quantities are not spelt as the server stores them.
    fn resources(
        &self,
        project: &str,
        [in_project, in_quota, in_function]: [&str; 3],
        each: &str,
    ) -> String {
        let name = &self.name;
        format!(
            r#"resource "gpufleet_cluster" "it" {{
                 name    = "{name}"
                 require = {{ ready_nodes = 1 }}
                 {each}
               }}
               resource "gpufleet_project" "it" {{
                 name    = "{name}"
                 editors = ["group:{name}"]
                 {in_project}
                 {each}
               }}
               resource "gpufleet_node_group" "it" {{
                 name               = "{name}"
                 nodes              = ["{name}"]
                 used_by            = [{project}]
                 exclusive          = true
                 default_secret_env = {{ TOKEN = "{SECRET}" }}
                 {each}
               }}
               resource "gpufleet_quota" "it" {{
                 name    = "{name}"
                 project = {project}
                 limit   = {{ gpu = 8, cpu = "64000m", memory = "1024Gi" }}
                 {in_quota}
                 {each}
               }}
               resource "gpufleet_function" "it" {{
                 name          = "{name}"
                 project       = {project}
                 image         = "example.com/detect:1.4"
                 port          = 80
                 min_available = 1
                 resources     = {{ cpu = "1000m", memory = "1024Mi" }}
                 rollout       = {{ min_ready = "0s" }}
                 {in_function}
                 {each}
               }}
            "#
        )
    }

    /// A data source for each resource, whose function is in `project`.
    pub fn data_sources(&self, project: &str) -> String {
        let block = |address: &str| {
            let kind = address.trim_end_matches(".it");
            let is_in_project = matches!(kind, "gpufleet_function" | "gpufleet_quota");
            let project =
                if is_in_project { format!("project = {project:?}") } else { String::new() };
            format!("data {kind:?} \"it\" {{\nname = {:?}\n{project}\n}}\n", self.name)
        };
        RESOURCES.map(block).concat()
    }

    /// The path of the main object of each of [`RESOURCES`], for [`apart`](Self::apart) under Volcano.
    pub fn main_objects(&self) -> [String; 5] {
        let Self { name, system, home, .. } = self;
        [
            format!("/api/v1/namespaces/{system}/configmaps/gpufleet-cluster"),
            format!("/apis/apps/v1/namespaces/{home}/deployments/{name}"),
            format!("/api/v1/namespaces/{system}/configmaps/gpufleet-node-group-{name}"),
            format!("/api/v1/namespaces/{name}"),
            format!("{VOLCANO_QUEUES}/{name}"),
        ]
    }

    /// The paths that have been written to since the proxy was last asked, each once.
    pub fn take_written(&self) -> Vec<String> {
        let writes = self.proxy.take_requests().into_iter().filter(Request::is_write);
        let mut paths: Vec<_> = writes.map(|request| request.path).collect();
        paths.sort();
        paths.dedup();
        paths
    }

    #[track_caller]
    pub fn assert_nothing_is_left(&self) {
        let (sandbox, ours) =
            (Sandbox::shared(), "--selector=app.kubernetes.io/managed-by=gpufleet");
        let all = sandbox.kubectl(&["get", KINDS, "--all-namespaces", "--no-headers", ours]);
        let left: Vec<_> = all.lines().filter(|line| line.contains(&self.name)).collect();
        assert!(left.is_empty(), "{left:#?}");
        let node = sandbox.get(&format!("/api/v1/nodes/{}", self.name));
        assert_eq!(node["spec"]["taints"], Value::Null);
        assert_eq!(node["metadata"]["labels"]["gpufleet/node-group"], Value::Null);
    }
}

/// Asserts that each of the five resources, or with the prefix `data.` each data source, says `fragment`.
#[track_caller]
pub fn assert_each_says(diagnostics: &Diagnostics, prefix: &str, fragment: &str) {
    for address in RESOURCES.map(|address| format!("{prefix}{address}")) {
        let says_it = diagnostics.iter().any(|it| it.address == address && it.mentions(fragment));
        assert!(says_it, "expected {fragment:?} from {address}\n{diagnostics}");
    }
}

/// The same for a destroy, whose diagnostics the CLI gives no address.
#[track_caller]
pub fn assert_all_say(diagnostics: &Diagnostics, fragment: &str) {
    let saying = diagnostics.iter().filter(|it| it.mentions(fragment)).count();
    assert_eq!(saying, RESOURCES.len(), "expected {fragment:?} from each\n{diagnostics}");
}
