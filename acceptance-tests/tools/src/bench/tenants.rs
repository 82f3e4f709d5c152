//! A stack of tenants. Each is a module instance: a Namespace, a Volcano Queue, a Deployment and a Service.

use std::ops::Range;

use anyhow::{Context, Result};
use gpufleet_sandbox::{Connection, Proxy, Sandbox, unique};
use gpufleet_suite::{Cli, Running, Stack, other_provider};
use serde_json::Value;

use super::measure::Measure;

const PEER: &str = "hashicorp/kubernetes";
const PEER_VERSION: &str = "3.1.0";

/// The CLI writes its whole state after every change, so small states fill a cluster faster.
const PIECE: usize = 50;

#[derive(Clone, Copy, PartialEq)]
pub enum Subject {
    Gpufleet,
    Peer,
}

pub struct Tenants {
    pub subject: Subject,
    pub count: usize,
    prefix: String,
    direct: Connection,
    stack: Stack,
}

impl Subject {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gpufleet => "gpufleet",
            Self::Peer => PEER,
        }
    }
}

impl Tenants {
    pub fn new(subject: Subject, count: usize, sandbox: &Sandbox) -> Self {
        // The harness makes Go collect less often, which a user's run does not.
        let stack = Stack::new(Cli::Tofu, "").env("GOGC", "100");
        let tenants = Self {
            subject,
            count,
            prefix: unique("tenant"),
            direct: sandbox.connection().clone(),
            stack,
        };
        let module = match subject {
            Subject::Gpufleet => include_str!("gpufleet/main.tf"),
            Subject::Peer => include_str!("kubernetes/main.tf"),
        };
        tenants.stack.write("tenant/main.tf", module);
        tenants.configure(0..count);
        if subject == Subject::Peer {
            tenants.stack.write("versions.tf", "");
            tenants.stack.init(&[(
                PEER,
                PEER_VERSION,
                &other_provider("peer", PEER, PEER_VERSION),
            )]);
        }
        tenants
    }

    /// Applies a few tenants at a time, and joins their states into one.
    pub fn applied_in_pieces(subject: Subject, count: usize, sandbox: &Sandbox) -> Result<Self> {
        let tenants = Self::new(subject, count, sandbox);
        let file = tenants.stack.dir().join("terraform.tfstate");
        let (mut state, mut resources) = (Value::Null, Vec::new());
        for first in (0..count).step_by(PIECE) {
            tenants.configure(first..count.min(first + PIECE));
            tenants.measure(&["apply", "-auto-approve"], None)?;
            state = serde_json::from_slice(&std::fs::read(&file)?)?;
            resources
                .append(state["resources"].as_array_mut().context("a state without resources")?);
            std::fs::remove_file(&file)?;
        }
        state["resources"] = resources.into();
        std::fs::write(file, state.to_string())?;
        tenants.configure(0..count);
        Ok(tenants)
    }

    /// Runs the CLI, directly or through the proxy.
    pub fn measure(&self, command: &[&str], route: Option<&Proxy>) -> Result<Measure> {
        let connection = route.map_or(&self.direct, Proxy::connection);
        let Connection { host, ca, token } = connection;
        self.stack.set_provider(match self.subject {
            Subject::Gpufleet => connection.provider_block(""),
            Subject::Peer => format!("provider \"kubernetes\" {{\nhost = {host:?}\ncluster_ca_certificate = {ca:?}\ntoken = {token:?}\n}}"),
        });
        Measure::of(&self.stack, command, route)
    }

    pub fn spawn_apply(&self, route: &Proxy) -> Running {
        self.stack.set_provider(route.provider_block(""));
        self.stack.spawn(&["apply", "-auto-approve"])
    }

    fn configure(&self, tenants: Range<usize>) {
        let names = Value::from_iter(tenants.map(|index| format!("{}-{index}", self.prefix)));
        let module = format!(
            "module \"tenant\" {{\nsource = \"./tenant\"\nfor_each = toset({names})\nname = each.key\n}}"
        );
        self.stack.configure(module);
    }
}
