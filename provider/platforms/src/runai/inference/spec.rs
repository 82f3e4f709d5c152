//! What an inference runs, and which part of the stored spec is the user's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gpufleet_plugin::{Attributes, Choice, Draft, Problem, Result, Secret, not_one_of};
use gpufleet_rules::names;

use super::nested::{Autoscaling, Gpu, Readiness, Resources, SecretKey, ServingPort, Volume};
use crate::seconds;

pub const DEFAULT_PRIORITY: &str = "very-high";

#[derive(Clone, Attributes)]
pub struct Spec {
    /// The container image.
    #[attribute(non_empty)]
    pub image: String,
    /// When the image is pulled.
    pub image_pull_policy: Option<PullPolicy>,
    /// The names of Secrets to pull it with.
    #[attribute(check = names::dns_label)]
    pub image_pull_secrets: BTreeSet<String>,
    /// The command, as one string.
    #[attribute(non_empty)]
    pub command: Option<String>,
    /// Its arguments, as one string.
    #[attribute(non_empty)]
    pub args: Option<String>,
    /// The directory that it runs in.
    #[attribute(non_empty)]
    pub working_dir: Option<String>,
    /// Environment variables.
    #[attribute(check_keys = names::env_name)]
    pub env: BTreeMap<String, String>,
    /// Environment variables from Kubernetes Secrets. This is the only way that keeps a value out of Run:ai too.
    #[attribute(check_keys = names::env_name)]
    pub secret_env: BTreeMap<String, SecretKey>,
    /// Environment variables that plans hide, but state holds. Run:ai shows them to whoever can read the
    /// workload, except `HF_TOKEN` and `NGC_API_KEY`.
    #[attribute(check_keys = names::env_name)]
    pub sensitive_env: BTreeMap<String, Secret>,
    /// The same, never in a plan or in state.
    #[attribute(write_only, check_keys = names::env_name, requires = Self::SENSITIVE_ENV_WO_VERSION)]
    pub sensitive_env_wo: BTreeMap<String, Secret>,
    /// Change it to send `sensitive_env_wo` again.
    pub sensitive_env_wo_version: Option<i64>,
    /// The GPUs of each replica: whole cards, or a share of them.
    #[attribute(checked, validate = Gpu::validate)]
    pub gpu: Option<Gpu>,
    /// The CPU and memory of each replica.
    #[attribute(validate = Resources::validate)]
    pub resources: Option<Resources>,
    /// Gives it a large `/dev/shm`.
    pub large_shared_memory: Option<bool>,
    /// How many replicas it has. Without it, one.
    #[attribute(checked, validate = Autoscaling::validate)]
    pub autoscaling: Option<Autoscaling>,
    /// Where it serves, and to whom.
    #[attribute(forces_replacement, validate = ServingPort::validate)]
    pub serving_port: ServingPort,
    /// How to tell that a replica can serve.
    pub readiness: Option<Readiness>,
    /// How long a replica may take to become ready. The default timeouts grow by it.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    pub initialization_timeout: Option<Duration>,
    /// How long a request may take.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    pub request_timeout: Option<Duration>,
    /// The node pools to try, in order. Without any, the project's default ones.
    #[attribute(checked)]
    pub node_pools: Vec<String>,
    /// Its priority in the project: `very-low`, `low`, `medium-low`, `medium`, `medium-high`, `high` or `very-high`.
    #[attribute(default = DEFAULT_PRIORITY.to_owned(), check = check_priority)]
    pub priority_class: String,
    /// Whether it may use more than its project deserves, at the risk of being stopped for others.
    #[attribute(default = false, checked)]
    pub preemptible: bool,
    /// Existing volume claims to mount, by a name of your choice.
    #[attribute(forces_replacement, check_keys = names::dns_label)]
    pub volumes: BTreeMap<String, Volume>,
    /// Labels of the workload.
    #[attribute(forces_replacement, check_keys = names::label_key, check_keys = check_short, check = names::label_value)]
    pub labels: BTreeMap<String, String>,
    /// Annotations of the workload.
    #[attribute(forces_replacement, check_keys = names::annotation_key, check_keys = check_short)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum PullPolicy {
    #[choice("Always")]
    Always,
    #[choice("IfNotPresent")]
    IfNotPresent,
    #[choice("Never")]
    Never,
}

fn check_priority(name: &str) -> Result<(), String> {
    let all = ["very-low", "low", "medium-low", "medium", "medium-high", "high", DEFAULT_PRIORITY];
    if all.contains(&name) { Ok(()) } else { Err(not_one_of(name, &all)) }
}

fn check_short(key: &str) -> Result<(), String> {
    if key.len() > 63 {
        return Err(format!(
            "The key has {} characters. Run:ai takes at most 63, with the prefix.",
            key.len()
        ));
    }
    Ok(())
}

impl Spec {
    /// Refuses a variable that is given in two ways.
    pub fn validate<R: Attributes>(config: &Draft<R>) -> Result<()> {
        fn keys<V>(map: Option<BTreeMap<String, V>>) -> Vec<String> {
            map.unwrap_or_default().into_keys().collect()
        }
        let sources = [
            (Self::ENV.name(), keys(config.known(Self::ENV))),
            (Self::SECRET_ENV.name(), keys(config.known(Self::SECRET_ENV))),
            (Self::SENSITIVE_ENV.name(), keys(config.known(Self::SENSITIVE_ENV))),
            (Self::SENSITIVE_ENV_WO.name(), keys(config.known(Self::SENSITIVE_ENV_WO))),
        ];
        let mut seen = BTreeMap::new();
        let variables = sources
            .into_iter()
            .flat_map(|(source, names)| names.into_iter().map(move |name| (source, name)));
        Problem::all(variables.filter_map(|(source, name)| {
            let first = seen.insert(name.clone(), source)?;
            let detail =
                format!("{name:?} is in both `{first}` and `{source}`. Remove one of them.");
            Some(
                Problem::new("A variable is set twice", detail)
                    .at(gpufleet_plugin::AttributePath::new(source)),
            )
        }))
    }

    /// Forgets the values that no refresh can check, and that a write of `sent` changes if it arrives.
    pub fn forget_changed_secrets(&mut self, sent: &Self) {
        self.sensitive_env_wo_version.take_if(|held| Some(*held) != sent.sensitive_env_wo_version);
        for (name, value) in &mut self.sensitive_env {
            if sent.sensitive_env.get(name) != Some(value) {
                *value = Secret::default();
            }
        }
    }

    /// The `live` spec without what templates and policies added: only what this one declares.
    /// `withheld` names the variables whose values Run:ai does not return.
    pub fn refreshed(&self, live: Self, withheld: &BTreeSet<String>) -> Self {
        let value_of = |name: &String, declared: &str| {
            live.env
                .get(name)
                .cloned()
                .or_else(|| withheld.contains(name).then(|| declared.to_owned()))
        };
        let env = self
            .env
            .iter()
            .filter_map(|(name, value)| Some((name.clone(), value_of(name, value)?)));
        let sensitive = self.sensitive_env.iter().filter_map(|(name, value)| {
            Some((name.clone(), value_of(name, value.expose())?.into()))
        });
        let (env, sensitive_env) = (env.collect(), sensitive.collect());
        Self {
            env,
            sensitive_env,
            sensitive_env_wo_version: self.sensitive_env_wo_version,
            secret_env: declared_keys(live.secret_env, &self.secret_env),
            image_pull_policy: self.image_pull_policy.and(live.image_pull_policy),
            image_pull_secrets: &live.image_pull_secrets & &self.image_pull_secrets,
            command: self.command.as_ref().and(live.command),
            args: self.args.as_ref().and(live.args),
            working_dir: self.working_dir.as_ref().and(live.working_dir),
            resources: self
                .resources
                .as_ref()
                .map(|declared| declared_resources(live.resources.unwrap_or_default(), declared)),
            large_shared_memory: self
                .large_shared_memory
                .map(|_| live.large_shared_memory.unwrap_or_default()),
            autoscaling: declared_scaling(live.autoscaling, self.autoscaling.as_ref()),
            readiness: self.readiness.as_ref().zip(live.readiness).map(|(declared, live)| {
                Readiness {
                    port: live.port.or(declared.port.map(|_| self.serving_port.container)),
                    period: declared.period.and(live.period),
                    ..live
                }
            }),
            initialization_timeout: self.initialization_timeout.and(live.initialization_timeout),
            request_timeout: self.request_timeout.and(live.request_timeout),
            node_pools: if self.node_pools.is_empty() { Vec::new() } else { live.node_pools },
            volumes: declared_keys(live.volumes, &self.volumes),
            labels: declared_keys(live.labels, &self.labels),
            annotations: declared_keys(live.annotations, &self.annotations),
            ..live
        }
    }
}

fn declared_keys<V>(
    mut live: BTreeMap<String, V>,
    declared: &BTreeMap<String, V>,
) -> BTreeMap<String, V> {
    live.retain(|key, _| declared.contains_key(key));
    live
}

fn declared_resources(live: Resources, declared: &Resources) -> Resources {
    Resources {
        cpu: declared.cpu.and(live.cpu),
        cpu_limit: declared.cpu_limit.and(live.cpu_limit),
        memory: declared.memory.and(live.memory),
        memory_limit: declared.memory_limit.and(live.memory_limit),
    }
}

/// The number of replicas is always sent, so another is drift even where none is declared.
fn declared_scaling(
    live: Option<Autoscaling>,
    declared: Option<&Autoscaling>,
) -> Option<Autoscaling> {
    let (live, single) = (live.unwrap_or_else(Autoscaling::single), Autoscaling::single());
    let like = declared.unwrap_or(&single);
    let scaling = Autoscaling {
        metric: like.metric.as_ref().and(live.metric),
        metric_threshold: like.metric_threshold.and(live.metric_threshold),
        concurrency_hard_limit: like.concurrency_hard_limit.and(live.concurrency_hard_limit),
        scale_down_delay: like.scale_down_delay.map(|_| live.scale_down_delay.unwrap_or_default()),
        scale_to_zero_retention: like
            .scale_to_zero_retention
            .map(|_| live.scale_to_zero_retention.unwrap_or_default()),
        ..live
    };
    (declared.is_some() || scaling != single).then_some(scaling)
}
