//! The nested attributes of an endpoint, and the rules for single values.

use std::collections::BTreeSet;
use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use gpufleet_plugin::{Attributes, Choice, Decimal, Draft, Problem, Result, not_one_of};
use gpufleet_rules::Quantity;
use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use crate::json::or_default;
use crate::names::check_absolute;

#[derive(Clone, Attributes)]
pub struct Autoscaling {
    /// The fewest replicas. Lepton's autoscaler cannot go to zero: see `no_traffic_timeout`.
    #[attribute(range = 1..=100_000)]
    pub min: u32,
    /// The most replicas.
    #[attribute(range = 1..=100_000)]
    pub max: u32,
    /// Scales to keep the GPUs this busy, in percent.
    #[attribute(range = 1..=99, conflicts_with = Self::QUERIES_PER_MINUTE)]
    pub gpu_utilization_percent: Option<u32>,
    /// Scales to keep the rate of requests at this.
    pub queries_per_minute: Option<Decimal>,
    /// Counts only requests to these paths.
    #[attribute(requires = Self::QUERIES_PER_MINUTE, check = check_absolute)]
    pub paths: BTreeSet<String>,
    /// Counts only requests with these HTTP methods.
    #[attribute(requires = Self::QUERIES_PER_MINUTE)]
    pub methods: BTreeSet<String>,
}

impl Autoscaling {
    pub fn validate(config: &Draft<Self>) -> Result<()> {
        if let Some((min, max)) =
            config.known(Self::MIN).zip(config.known(Self::MAX)).filter(|(min, max)| min > max)
        {
            return Err(Problem::invalid(format!(
                "`max` is {max}, which is less than `min`, {min}."
            ))
            .at(Self::MAX));
        }
        if config.given(Self::QUERIES_PER_MINUTE).is_some_and(|rate| rate <= Decimal::default()) {
            return Err(Problem::invalid("`queries_per_minute` must be more than 0.")
                .at(Self::QUERIES_PER_MINUTE));
        }
        if config.is_null(Self::GPU_UTILIZATION_PERCENT) && config.is_null(Self::QUERIES_PER_MINUTE)
        {
            return Err(Problem::new(
                "Missing attribute",
                "Give `autoscaling` a target: `gpu_utilization_percent` or `queries_per_minute`.",
            ));
        }
        Ok(())
    }
}

#[derive(Clone, Attributes)]
pub struct Mount {
    /// Where the container sees it.
    #[attribute(check = check_absolute)]
    pub mount_path: String,
    /// The storage: `node-local`, or `node-TYPE:NAME` for a volume of the node group, such as `node-nfs:models`.
    #[attribute(non_empty, check = check_volume)]
    pub from: String,
    /// The folder in that storage.
    #[attribute(non_empty)]
    pub path: Option<String>,
    /// Whether the container can only read it.
    #[attribute(default = false)]
    pub read_only: bool,
}

#[derive(Clone, Attributes, Serialize, Deserialize)]
pub struct Queue {
    /// From `low-1000`, through `mid-4000`, to `high-9000`.
    #[attribute(check = check_priority)]
    pub priority_class: String,
    /// Whether it may stop work of a lower priority to make room.
    #[attribute(default = false)]
    #[serde(default, deserialize_with = "or_default")]
    can_preempt: bool,
    /// Whether work of a higher priority may stop it.
    #[attribute(default = false)]
    #[serde(default, deserialize_with = "or_default")]
    can_be_preempted: bool,
}

#[derive(Clone, Attributes, Serialize, Deserialize)]
pub struct Reservation {
    /// The reservation's id.
    #[attribute(non_empty)]
    #[serde(rename = "reservation_id")]
    pub id: String,
    /// Whether it may also use other reservations.
    #[attribute(default = false)]
    #[serde(
        rename = "allow_burst_to_other_reservations",
        default,
        deserialize_with = "or_default"
    )]
    allow_burst: bool,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum AppProtocol {
    Http,
    Grpc,
}

#[derive(Clone, Copy, PartialEq, Choice)]
pub enum LoadBalancing {
    LeastRequest,
    Maglev,
}

#[derive(Clone, Copy, PartialEq, Choice, Serialize, Deserialize)]
pub enum Spread {
    Preferred,
    Required,
}

/// A shape's name. Lepton's own client sends it in lower case, so case makes no difference.
#[derive(Clone, Default, PartialEq)]
pub struct ShapeName(pub String);

impl FromStr for ShapeName {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self(text.to_lowercase()))
    }
}

impl fmt::Display for ShapeName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

/// A CIDR range. A single address is the same as its range of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let network = text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        network.map(Self).ok_or_else(|| {
            format!("{text:?} is neither an IP address nor a range such as \"203.0.113.0/24\".")
        })
    }
}

impl fmt::Display for Network {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

fn check_volume(from: &str) -> Result<(), String> {
    let is_named = |rest: &str| matches!(rest.split(':').collect::<Vec<_>>()[..], [kind, name] if !kind.is_empty() && !name.is_empty());
    match from.strip_prefix("node-") {
        Some(rest) if rest != "local" && !is_named(rest) => {
            Err(format!("{from:?} names no volume. Write it as in \"node-nfs:models\"."))
        }
        _ => Ok(()),
    }
}

fn check_priority(class: &str) -> Result<(), String> {
    const CLASSES: [&str; 9] = [
        "low-1000",
        "low-2000",
        "low-3000",
        "mid-4000",
        "mid-5000",
        "mid-6000",
        "high-7000",
        "high-8000",
        "high-9000",
    ];
    if CLASSES.contains(&class) { Ok(()) } else { Err(not_one_of(class, &CLASSES)) }
}

pub fn check_mebibytes(text: &str) -> Result<(), String> {
    match text.parse::<Quantity>().map(Quantity::to_mib) {
        Ok(None | Some(0)) => Err(format!(
            "Lepton counts this in whole mebibytes, and {text:?} is none. Give a size such as \
             \"512Mi\" or \"16Gi\"."
        )),
        // What is no quantity at all is refused by the attribute's type.
        _ => Ok(()),
    }
}
