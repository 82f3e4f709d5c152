//! The nested attributes of an inference, each with its rules.

use std::collections::BTreeSet;
use std::time::Duration;

use gpufleet_plugin::{Attributes, Choice, Decimal, Draft, Field, Parsed, Problem, Result};
use gpufleet_rules::{Quantity, names};

use crate::names::check_absolute;
use crate::seconds;

const MOST: i64 = i32::MAX as i64;

#[derive(Clone, Default, PartialEq, Attributes)]
pub struct Gpu {
    /// How many cards each replica uses.
    #[attribute(default = 1, range = 1..=MOST)]
    pub count: u32,
    /// The share of each card's memory, between 0 and 1. Without this or `memory`, the cards are whole.
    #[attribute(conflicts_with = Self::MEMORY)]
    pub fraction: Option<Decimal>,
    /// The share up to which it may grow while the card has room.
    #[attribute(requires = Self::FRACTION, range = 0..=1)]
    pub fraction_limit: Option<Decimal>,
    /// The same share as an amount of the card's memory, such as `"10Gi"`. For one card only.
    pub memory: Option<Parsed<Quantity>>,
    /// The amount up to which it may grow while the card has room.
    #[attribute(requires = Self::MEMORY)]
    pub memory_limit: Option<Parsed<Quantity>>,
}

impl Gpu {
    pub fn validate(gpu: &Draft<Self>) -> Result<()> {
        let fraction = gpu
            .given(Self::FRACTION)
            .filter(|it| *it <= Decimal::from(0) || *it >= Decimal::from(1))
            .map(|it| {
                Problem::invalid(format!(
                    "A fraction is between 0 and 1, and {it} is not. For whole \
                cards, give only `count`."
                ))
                .at(Self::FRACTION)
            });
        let memory = match gpu.given(Self::MEMORY) {
            Some(memory) if *memory < Quantity::whole(1_000_000) => {
                Some(format!("{memory} bytes is too little. Give a unit, as in \"10Gi\"."))
            }
            Some(_) if gpu.known(Self::COUNT) > Some(1) => Some(
                "Run:ai shares several cards only by `fraction`. Use that, or one card.".to_owned(),
            ),
            _ => None,
        };
        let memory = memory.map(|reason| Problem::invalid(reason).at(Self::MEMORY));
        let limits = [
            below(gpu, Self::FRACTION_LIMIT, Self::FRACTION),
            below(gpu, Self::MEMORY_LIMIT, Self::MEMORY),
        ];
        Problem::all([fraction, memory].into_iter().chain(limits).flatten())
    }

    /// What one replica counts against a quota. Not known for `memory`, whose share depends on the card.
    pub fn quota_use(&self) -> Option<Quantity> {
        let share =
            self.fraction.as_ref().map_or(Some(Quantity::ONE), |it| it.to_string().parse().ok())?;
        self.memory.is_none().then(|| share * self.count.into())
    }
}

#[derive(Clone, Default, PartialEq, Attributes)]
pub struct Resources {
    /// The cores that it is guaranteed, such as `2` or `"500m"`.
    pub cpu: Option<Parsed<Quantity>>,
    /// The most cores that it may use.
    pub cpu_limit: Option<Parsed<Quantity>>,
    /// The memory that it is guaranteed, such as `"8Gi"`.
    pub memory: Option<Parsed<Quantity>>,
    /// The most memory that it may use.
    pub memory_limit: Option<Parsed<Quantity>>,
}

impl Resources {
    pub fn validate(resources: &Draft<Self>) -> Result<()> {
        let limits = [
            below(resources, Self::CPU_LIMIT, Self::CPU),
            below(resources, Self::MEMORY_LIMIT, Self::MEMORY),
        ];
        Problem::all(limits.into_iter().flatten())
    }
}

fn below<T: Attributes, V>(
    object: &Draft<T>,
    limit: Field<Option<V>>,
    request: Field<Option<V>>,
) -> Option<Problem>
where
    V: gpufleet_plugin::AttributeValue + Ord + std::fmt::Display,
{
    let (most, least) =
        object.given(limit).zip(object.given(request)).filter(|(most, least)| most < least)?;
    let detail = format!(
        "`{}` is {most}, below the {least} of `{}`. Raise it to at least that.",
        limit.name(),
        request.name()
    );
    Some(Problem::invalid(detail).at(limit))
}

#[derive(Clone, Default, PartialEq, Attributes)]
pub struct Autoscaling {
    /// The fewest replicas. With 0 it scales to zero.
    #[attribute(range = 0..=MOST)]
    pub min_replicas: u32,
    /// The most replicas.
    #[attribute(range = 1..=MOST)]
    pub max_replicas: u32,
    /// What it scales on: `throughput`, `concurrency`, `latency` or a custom metric. Needed unless the
    /// number is fixed, or goes from 0 to 1.
    #[attribute(requires = Self::METRIC_THRESHOLD, check = check_metric)]
    pub metric: Option<String>,
    /// The value of the metric for one replica at which it scales.
    #[attribute(requires = Self::METRIC, range = 1..=MOST)]
    pub metric_threshold: Option<u32>,
    /// The most requests that one replica is given at once.
    #[attribute(range = 1..=MOST)]
    pub concurrency_hard_limit: Option<u32>,
    /// How long a replica stays after it is no longer needed, up to an hour.
    #[attribute(check = seconds::within::<0, 3600>)]
    pub scale_down_delay: Option<Duration>,
    /// How long the last replica stays before it scales to zero, up to an hour.
    #[attribute(check = seconds::within::<0, 3600>)]
    pub scale_to_zero_retention: Option<Duration>,
}

fn check_metric(name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | ':');
    if name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(format!(
        "{name:?} is not the name of a metric. Use letters, digits, \"_\" and \":\", with no digit first."
    ))
}

impl Autoscaling {
    /// What Run:ai does when it is told nothing.
    pub fn single() -> Self {
        Self { min_replicas: 1, max_replicas: 1, ..Self::default() }
    }

    pub fn validate(scaling: &Draft<Self>) -> Result<()> {
        let Some((min, max)) =
            scaling.known(Self::MIN_REPLICAS).zip(scaling.known(Self::MAX_REPLICAS))
        else {
            return Ok(());
        };
        let stays_up = scaling
            .given(Self::METRIC)
            .filter(|metric| !matches!(metric.as_str(), "throughput" | "concurrency"));
        Err(if max < min {
            Problem::invalid(format!("`max_replicas` is {max}, below the {min} of `min_replicas`."))
                .at(Self::MAX_REPLICAS)
        } else if max > min.max(1) && scaling.is_null(Self::METRIC) {
            let detail = format!(
                "To scale from {min} to {max} replicas, set `metric` and `metric_threshold`."
            );
            Problem::new("Missing attribute", detail).at(Self::MAX_REPLICAS)
        } else if let Some(metric) = stays_up.filter(|_| min == 0) {
            let detail = format!(
                "{metric:?} cannot scale to zero. Use \"throughput\" or \"concurrency\", or raise \
                 `min_replicas`."
            );
            Problem::invalid(detail).at(Self::METRIC)
        } else if min > 0 && scaling.is_set(Self::SCALE_TO_ZERO_RETENTION) {
            Problem::invalid("It never scales to zero. Remove this, or set `min_replicas = 0`.")
                .at(Self::SCALE_TO_ZERO_RETENTION)
        } else {
            return Ok(());
        })
    }
}

#[derive(Clone, Attributes)]
pub struct ServingPort {
    /// The port on which the container listens.
    #[attribute(range = 1..=65535)]
    pub container: u16,
    /// What it speaks.
    #[attribute(default = Protocol::Http)]
    pub protocol: Protocol,
    /// Who may send requests. It has no default here, since Run:ai's own is `public`, which asks for no credentials.
    pub authorization_type: Authorization,
    /// The users and service accounts who may, with `authorizedUsers` or `authorizedUsersOrGroups`.
    #[attribute(non_empty, conflicts_with = Self::AUTHORIZED_GROUPS)]
    pub authorized_users: BTreeSet<String>,
    /// The groups who may, with `authorizedGroups` or `authorizedUsersOrGroups`.
    #[attribute(non_empty)]
    pub authorized_groups: BTreeSet<String>,
    /// Gives it an address inside the cluster only.
    #[attribute(default = false)]
    pub cluster_local_access_only: bool,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum Protocol {
    Http,
    Grpc,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum Authorization {
    Public,
    #[choice("authenticatedUsers")]
    Authenticated,
    #[choice("authorizedUsers")]
    Users,
    #[choice("authorizedGroups")]
    Groups,
    #[choice("authorizedUsersOrGroups")]
    UsersOrGroups,
}

impl ServingPort {
    pub fn validate(port: &Draft<Self>) -> Result<()> {
        let Some(kind) = port.known(Self::AUTHORIZATION_TYPE) else { return Ok(()) };
        let (users, groups) = (Self::AUTHORIZED_USERS, Self::AUTHORIZED_GROUPS);
        let (taken, refused): (&[_], &[_]) = match kind {
            Authorization::Public | Authorization::Authenticated => (&[], &[users, groups]),
            Authorization::Users => (&[users], &[groups]),
            Authorization::Groups => (&[groups], &[users]),
            Authorization::UsersOrGroups => (&[users, groups], &[]),
        };
        if let Some(list) = refused.iter().find(|list| port.is_set(**list)) {
            let detail = format!(
                "With \"{kind}\", `{}` would restrict nobody. Change `authorization_type`, or remove it.",
                list.name()
            );
            return Err(Problem::invalid(detail).at(*list));
        }
        if !taken.is_empty() && taken.iter().all(|list| port.is_null(*list)) {
            let lists: Vec<_> = taken.iter().map(|list| list.name()).collect();
            return Err(Problem::new(
                "Missing attribute",
                format!("\"{kind}\" needs `{}`.", lists.join("` or `")),
            )
            .at(Self::AUTHORIZATION_TYPE));
        }
        Ok(())
    }
}

#[derive(Clone, Attributes)]
pub struct Readiness {
    /// The path that answers once it can serve, such as `/v1/health/ready`.
    #[attribute(check = check_probe_path)]
    pub path: String,
    /// The port to ask. Without it, the serving port.
    #[attribute(range = 1..=65535)]
    pub port: Option<u16>,
    /// How often to ask.
    #[attribute(check = seconds::within::<1, { seconds::MOST }>)]
    pub period: Option<Duration>,
}

fn check_probe_path(path: &str) -> Result<(), String> {
    if path.starts_with('/')
        && path.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c))
    {
        return Ok(());
    }
    Err(format!(
        "Run:ai refuses the path {path:?}. Start with \"/\", and use only letters, digits and / - _ ."
    ))
}

#[derive(Clone, Attributes)]
pub struct SecretKey {
    /// The name of a Secret in the project's namespace.
    #[attribute(check = names::dns_label)]
    pub secret: String,
    /// The key in it.
    #[attribute(non_empty)]
    pub key: String,
}

#[derive(Clone, Attributes)]
pub struct Volume {
    /// The name of a PersistentVolumeClaim in the project's namespace.
    #[attribute(check = names::dns_label)]
    pub claim: String,
    /// Where it is mounted.
    #[attribute(check = check_absolute)]
    pub mount_path: String,
    /// Mounts it read-only.
    #[attribute(default = false)]
    pub read_only: bool,
}
