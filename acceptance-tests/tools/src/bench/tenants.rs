//! A stack of tenants. Each is a module instance: a Namespace, a Volcano Queue, a Deployment and a Service.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use gpufleet_sandbox::{Connection, Proxy, Request, Sandbox, Scheduler, eventually, unique};
use gpufleet_suite::{Cli, Running, Stack, other_provider, provider_executable};
use serde_json::Value;

use super::copies::{Original, in_parallel, uid};
use super::measure::Measure;

const PEER: &str = "hashicorp/kubernetes";
const PEER_VERSION: &str = "3.1.0";

const STATE: &str = "terraform.tfstate";
const LATENCY: Duration = Duration::from_millis(50);

#[derive(Clone, PartialEq)]
pub enum Subject {
    Gpufleet,
    /// The last release, by its executable.
    Previous(PathBuf),
    Peer,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Direct,
    /// Through the proxy, which also counts the requests.
    Delayed,
}

/// A cluster, and a slow way to it.
pub struct Site {
    pub proxy: Proxy,
    sandbox: Sandbox,
}

pub struct Tenants {
    pub stack: Stack,
    subject: Subject,
    prefix: String,
    site: Arc<Site>,
}

impl Site {
    pub fn start() -> Result<Arc<Self>> {
        let sandbox = Sandbox::try_start(&[Scheduler::Volcano])?;
        sandbox.add_example_fleet();
        let proxy = sandbox.proxy();
        proxy.set_latency(LATENCY);
        Ok(Arc::new(Self { proxy, sandbox }))
    }
}

impl Tenants {
    /// They are not applied yet.
    pub fn new(subject: Subject, count: u32, site: &Arc<Site>) -> Self {
        // The harness makes Go collect less often, which a user's run does not.
        let stack = Stack::new(Cli::Tofu, "").env("GOGC", "100");
        let tenants = Self { stack, subject, prefix: unique("tenant"), site: Arc::clone(site) };
        let module = match tenants.subject {
            Subject::Gpufleet | Subject::Previous(_) => include_str!("gpufleet/main.tf"),
            Subject::Peer => include_str!("kubernetes/main.tf"),
        };
        tenants.stack.write("tenant/main.tf", module);
        tenants.configure(count);
        match &tenants.subject {
            Subject::Gpufleet => {}
            Subject::Previous(executable) => tenants.stack.use_provider(executable),
            Subject::Peer => {
                tenants.stack.write("versions.tf", "");
                tenants.stack.init(&[(
                    PEER,
                    PEER_VERSION,
                    &other_provider("peer", PEER, PEER_VERSION),
                )]);
            }
        }
        tenants
    }

    /// Applies the first, and copies it. A [`plan`](Self::plan) that finds no change proves the copies true.
    pub fn copied(subject: Subject, count: u32, site: &Arc<Site>) -> Result<Self> {
        let (tenants, Site { proxy, sandbox }) = (Self::new(subject, 1, site), &**site);
        tenants.connect(Route::Delayed);
        tenants.stack.run(&["apply", "-auto-approve"]).assert_success();
        let writes: Vec<_> = proxy.take_requests().into_iter().filter(Request::is_write).collect();
        let uids = writes.iter().map(|it| Ok((it.path.clone(), uid(&sandbox.get(&it.path))?)));
        let uids = uids.collect::<Result<_>>()?;
        let mut state = tenants.stack.state().json;
        let resources = state["resources"].as_array_mut().context("a state without resources")?;
        let original =
            Original { name: tenants.name(0), writes, resources: resources.clone(), uids };
        let copies = in_parallel(1..count, |index| original.copy(&tenants.name(index), sandbox))?;
        resources.extend(copies.into_iter().flatten());
        // As the CLIs lay it out.
        tenants.stack.write(STATE, format!("{state:#}"));
        tenants.configure(count);
        eventually("the controllers have seen every copy", || {
            let deployments = sandbox.list("/apis/apps/v1/deployments");
            deployments
                .iter()
                .all(|it| it["status"]["observedGeneration"] == it["metadata"]["generation"])
        });
        Ok(tenants)
    }

    pub fn name(&self, index: u32) -> String {
        format!("{}-{index}", self.prefix)
    }

    pub fn cli(&self, command: &[&str], route: Route) -> Result<Measure> {
        self.connect(route);
        self.counted(|| Measure::of_cli(&self.stack, command))
    }

    /// Any exit code but 0 fails the run, so this is a plan with no changes.
    pub fn plan(&self, route: Route) -> Result<Measure> {
        self.cli(&["plan", "-detailed-exitcode"], route)
    }

    /// Likewise, this finds no drift and nothing unhealthy.
    pub fn drift(&self, route: Route) -> Result<Measure> {
        let kubeconfig = self.stack.write("kubeconfig", self.connection(route).kubeconfig());
        let mut drift = Command::new(provider_executable());
        drift.args(["drift", "--state", STATE, "--kubeconfig"]).arg(kubeconfig);
        self.counted(|| Measure::of_program(drift.current_dir(self.stack.dir()).env_clear()))
    }

    /// Through the proxy.
    pub fn spawn_apply(&self) -> Running {
        self.connect(Route::Delayed);
        self.stack.spawn(&["apply", "-auto-approve"])
    }

    fn counted(&self, run: impl FnOnce() -> Result<Measure>) -> Result<Measure> {
        self.site.proxy.take_requests();
        let mut measure = run()?;
        measure.requests = self.site.proxy.take_requests().len();
        Ok(measure)
    }

    fn connection(&self, route: Route) -> &Connection {
        match route {
            Route::Direct => self.site.sandbox.connection(),
            Route::Delayed => self.site.proxy.connection(),
        }
    }

    fn connect(&self, route: Route) {
        let connection @ Connection { host, ca, token } = self.connection(route);
        self.stack.set_provider(match self.subject {
            Subject::Gpufleet | Subject::Previous(_) => connection.provider_block(""),
            Subject::Peer => format!("provider \"kubernetes\" {{\nhost = {host:?}\ncluster_ca_certificate = {ca:?}\ntoken = {token:?}\n}}"),
        });
    }

    fn configure(&self, count: u32) {
        let names = Value::from_iter((0..count).map(|index| self.name(index)));
        let module = format!(
            "module \"tenant\" {{\nsource = \"./tenant\"\nfor_each = toset({names})\nname = each.key\n}}"
        );
        self.stack.configure(module);
    }
}
