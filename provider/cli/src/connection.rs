//! The options by which a subcommand reaches a cluster.

use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use gpufleet_kubernetes::ConnectionOptions;
use gpufleet_rules::{Scheduler, names};

#[derive(Args)]
pub struct ConnectionArguments {
    /// The kubeconfig of the cluster
    #[arg(long, value_name = "PATH", value_parser = NonEmptyStringValueParser::new())]
    kubeconfig: Option<String>,
    /// The kubeconfig's context to use, in place of its current one
    #[arg(long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    context: Option<String>,
    /// Whose queues to read: volcano, kai, kueue, runai or native. Detected, unless several are installed
    #[arg(long, value_name = "NAME")]
    scheduler: Option<Scheduler>,
    /// Where the records of the cluster and of its node groups live, if not in kube-system
    #[arg(long, value_name = "NAME", value_parser = namespace)]
    system_namespace: Option<String>,
}

impl ConnectionArguments {
    pub fn options(self) -> ConnectionOptions {
        let Self { kubeconfig, context, scheduler, system_namespace } = self;
        ConnectionOptions { kubeconfig, context, system_namespace, scheduler }
    }
}

/// Parses an option that names a namespace.
pub fn namespace(name: &str) -> Result<String, String> {
    names::dns_label(name).map(|()| name.to_owned())
}
