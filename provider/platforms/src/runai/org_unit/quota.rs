//! The quota on one node pool: in Kubernetes' units here, and in millicores and megabytes on the wire.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use gpufleet_plugin::{Attributes, Choice, Decimal, Draft, Parsed, Problem, Result, not_one_of};
use gpufleet_rules::Quantity;
use serde_json::{Number, Value, json};

use crate::runai::api::{Amounts, PoolRef, PoolResources};

pub const MILLICORE: Quantity = Quantity::from_milli(1);
pub const MEGABYTE: Quantity = Quantity::whole(1_000_000);
const MEMORY_UNITS: [(&str, Quantity); 3] =
    [("GB", Quantity::whole(1_000_000_000)), ("Mib", Quantity::from_mib(1)), ("MB", MEGABYTE)];
const KINDS: [&str; 3] = ["gpu", "cpu", "memory"];

#[derive(Clone, Debug, Default, PartialEq, Attributes)]
pub struct PoolQuota {
    /// What it is guaranteed, by `gpu`, `cpu` and `memory`: a quantity, or `"unlimited"`. Workloads that
    /// cannot be preempted must fit in this. Left out, `gpu` is 0 and the others are unlimited. CPU and
    /// memory need the tenant's CPU quota setting.
    #[attribute(check_keys = check_kind)]
    deserved: BTreeMap<String, Parsed<Deserved>>,
    /// The ceiling, with the same keys. A missing key means none.
    #[attribute(check_keys = check_kind)]
    limit: BTreeMap<String, Parsed<Quantity>>,
    /// Its share of the GPUs that nobody deserves or uses. Needs the tenant's over-quota weight setting.
    /// Left out, Run:ai's own value stands.
    #[attribute(range = 0..=i64::from(i32::MAX))]
    over_quota_weight: Option<Decimal>,
    /// Who is served first among projects, or among departments. Run:ai 2.24 calls it the priority.
    #[attribute(default = Rank::MediumLow)]
    rank: Rank,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Choice)]
enum Rank {
    #[choice("Highest")]
    Highest,
    #[choice("VeryHigh")]
    VeryHigh,
    #[choice("High")]
    High,
    #[choice("MediumHigh")]
    MediumHigh,
    #[choice("Medium")]
    Medium,
    #[default]
    #[choice("MediumLow")]
    MediumLow,
    #[choice("Low")]
    Low,
    #[choice("VeryLow")]
    VeryLow,
    #[choice("Lowest")]
    Lowest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Deserved {
    Amount(Quantity),
    Unlimited,
}

impl Deserved {
    /// What Run:ai takes a missing amount to be.
    fn unset(kind: &str) -> Self {
        if kind == "gpu" { Self::Amount(Quantity::ZERO) } else { Self::Unlimited }
    }

    fn amount(self) -> Option<Quantity> {
        if let Self::Amount(amount) = self { Some(amount) } else { None }
    }
}

impl FromStr for Deserved {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "unlimited" => Ok(Self::Unlimited),
            "-1" => Err("Write \"unlimited\" in place of -1.".to_owned()),
            _ => text.parse().map(Self::Amount),
        }
    }
}

impl fmt::Display for Deserved {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Amount(amount) => amount.fmt(formatter),
            Self::Unlimited => formatter.write_str("unlimited"),
        }
    }
}

fn check_kind(kind: &str) -> Result<(), String> {
    match kind {
        _ if KINDS.contains(&kind) => Ok(()),
        "nvidia.com/gpu" => {
            Err("Run:ai has one kind of GPU for each node pool. Write \"gpu\".".to_owned())
        }
        _ => Err(not_one_of(kind, &KINDS)),
    }
}

impl PoolQuota {
    pub fn validate(config: &Draft<Self>) -> Result<()> {
        let Some(quota) = config.whole() else { return Ok(()) };
        Problem::all(quota.limit.iter().filter_map(|(kind, limit)| {
            let deserved = quota.deserved(kind).amount().filter(|deserved| *deserved > limit.0)?;
            let detail = format!(
                "limit.{kind} is {limit}, below the {deserved} of \
                deserved.{kind}. Raise the limit, or lower what is deserved."
            );
            Some(Problem::new("The limit is below the guarantee", detail).at(Self::LIMIT.key(kind)))
        }))
    }

    /// `None` is unlimited.
    pub fn deserved_gpus(&self) -> Option<Quantity> {
        self.deserved("gpu").amount()
    }

    /// `None` is unlimited.
    pub fn gpu_limit(&self) -> Option<Quantity> {
        self.limit.get("gpu").map(|limit| limit.0)
    }

    pub fn deserves_something(&self) -> bool {
        !self.deserved.is_empty()
    }

    pub fn limits_more_than_gpus(&self) -> bool {
        self.limit.keys().any(|kind| kind != "gpu")
    }

    pub fn has_rank(&self) -> bool {
        self.rank != Rank::default()
    }

    pub fn has_weight(&self) -> bool {
        self.over_quota_weight.is_some()
    }

    fn deserved(&self, kind: &str) -> Deserved {
        self.deserved.get(kind).map_or(Deserved::unset(kind), |deserved| deserved.0)
    }

    /// Whether Run:ai could have made this entry by itself, beside the `others`. It gives such an
    /// entry the highest of their limits.
    pub fn is_unassigned(&self, others: &[&Self]) -> bool {
        let is_copied = |(kind, limit)| {
            others.iter().any(|other| other.limit.get::<String>(kind) == Some(limit))
        };
        !self.deserves_something() && !self.has_rank() && self.limit.iter().all(is_copied)
    }

    /// The entry as the server has it, without what Run:ai would derive anyway.
    pub fn from_api(entry: &PoolResources) -> Self {
        let mut quota = Self::default();
        for (kind, block) in KINDS.into_iter().zip([&entry.gpu, &entry.cpu, &entry.memory]) {
            let Some(block) = block else { continue };
            let amount = |number: &Number| Quantity::from_number(number, unit_of(kind, block));
            let deserved = block
                .deserved
                .as_ref()
                .map(|it| amount(it).map_or(Deserved::Unlimited, Deserved::Amount));
            let deserved = deserved.filter(|deserved| *deserved != Deserved::unset(kind));
            quota.deserved.extend(deserved.map(|deserved| (kind.to_owned(), Parsed(deserved))));
            quota.limit.extend(
                block.limit.as_ref().and_then(amount).map(|limit| (kind.to_owned(), Parsed(limit))),
            );
        }
        let rank = entry.rank.as_ref().or(entry.priority.as_ref());
        Self {
            rank: rank.and_then(|it| it.parse().ok()).unwrap_or_default(),
            over_quota_weight: chosen_gpu_weight(entry),
            ..quota
        }
    }

    /// The entry as the server has it, with the keys of this declaration.
    pub fn refreshed(&self, entry: &PoolResources) -> Self {
        let mut live = Self::from_api(entry);
        for kind in self.deserved.keys() {
            live.deserved.entry(kind.clone()).or_insert(Parsed(Deserved::unset(kind)));
        }
        Self { over_quota_weight: weight(entry).filter(|_| self.has_weight()), ..live }
    }

    /// Takes over a weight that someone set in Run:ai.
    pub fn with_weight_of(self, entry: &PoolResources) -> Self {
        Self {
            over_quota_weight: self.over_quota_weight.or_else(|| chosen_gpu_weight(entry)),
            ..self
        }
    }

    /// `uses_rank` tells whether the server has that word for it.
    pub fn to_api(&self, pool_id: &str, uses_rank: bool) -> PoolResources {
        let rank = self.has_rank().then(|| self.rank.to_string());
        let over_quota_weight =
            self.over_quota_weight.as_ref().and_then(|it| it.to_string().parse().ok());
        let declared = |kind: &str| {
            (self.deserved.contains_key(kind) || self.limit.contains_key(kind))
                .then(|| self.block(kind))
        };
        PoolResources {
            node_pool: PoolRef { id: pool_id.to_owned(), ..PoolRef::default() },
            gpu: Some(Amounts { over_quota_weight, ..self.block("gpu") }),
            cpu: declared("cpu"),
            memory: declared("memory"),
            priority: rank.clone().filter(|_| !uses_rank),
            rank: rank.filter(|_| uses_rank),
        }
    }

    /// As [`to_api`](Self::to_api), in place of a `live` entry, whose weights for CPU and memory have no attribute.
    pub fn to_api_over(&self, live: &PoolResources, uses_rank: bool) -> PoolResources {
        let mut entry = self.to_api(&live.node_pool.id, uses_rank);
        for (kind, sent, stored) in
            [("cpu", &mut entry.cpu, &live.cpu), ("memory", &mut entry.memory, &live.memory)]
        {
            if let Some(weight) = stored.as_ref().and_then(chosen_weight) {
                sent.get_or_insert_with(|| self.block(kind)).over_quota_weight =
                    Some(weight.clone());
            }
        }
        entry
    }

    /// All but the weight, spelt as the attributes are. What is left out there is left out here.
    pub fn to_json(&self) -> Value {
        fn spelt(amounts: &BTreeMap<String, impl fmt::Display>) -> Value {
            amounts.iter().map(|(kind, amount)| (kind, amount.to_string())).collect()
        }
        let rank = self.has_rank().then(|| self.rank.as_str());
        json!({ "deserved": spelt(&self.deserved), "limit": spelt(&self.limit), "rank": rank })
    }

    pub fn from_json(json: &Value) -> Self {
        fn parsed<T: FromStr>(amounts: &Value) -> BTreeMap<String, Parsed<T>> {
            let amount = |kind: &str| Some(Parsed(amounts[kind].as_str()?.parse().ok()?));
            KINDS.into_iter().filter_map(|kind| Some((kind.to_owned(), amount(kind)?))).collect()
        }
        Self {
            deserved: parsed(&json["deserved"]),
            limit: parsed(&json["limit"]),
            over_quota_weight: None,
            rank: json["rank"].as_str().and_then(|it| it.parse().ok()).unwrap_or_default(),
        }
    }

    fn block(&self, kind: &str) -> Amounts {
        let amounts = [self.deserved(kind).amount(), self.limit.get(kind).map(|limit| limit.0)];
        let divides = |(_, unit): &(&str, Quantity)| {
            amounts.iter().flatten().all(|it| it.round_up_to(*unit) == *it)
        };
        let units = MEMORY_UNITS.into_iter().find(divides).map_or("MB", |(name, _)| name);
        let block =
            Amounts { units: (kind == "memory").then(|| units.to_owned()), ..Amounts::default() };
        let [deserved, limit] = amounts
            .map(|it| Some(it.map_or(Number::from(-1), |it| it.to_number(unit_of(kind, &block)))));
        Amounts { deserved, limit, ..block }
    }
}

fn unit_of(kind: &str, block: &Amounts) -> Quantity {
    let named = MEMORY_UNITS.into_iter().find(|(name, _)| block.units.as_deref() == Some(name));
    match kind {
        "cpu" => MILLICORE,
        "memory" => named.map_or(Quantity::from_mib(1), |(_, unit)| unit),
        _ => Quantity::ONE,
    }
}

fn weight(entry: &PoolResources) -> Option<Decimal> {
    entry.gpu.as_ref()?.over_quota_weight.as_ref()?.to_string().parse().ok()
}

fn chosen_gpu_weight(entry: &PoolResources) -> Option<Decimal> {
    chosen_weight(entry.gpu.as_ref()?).and(weight(entry))
}

/// Where weights are not adjustable, Run:ai reports the deserved amount as the weight, or 0.01 for none.
fn chosen_weight(block: &Amounts) -> Option<&Number> {
    let weight = block.over_quota_weight.as_ref()?;
    let (deserved, given) = (block.deserved.as_ref()?.as_f64()?, weight.as_f64()?);
    let is_derived = given < 0.0 || given == deserved || (deserved == 0.0 && given == 0.01);
    (!is_derived).then_some(weight)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::without_nulls;

    fn quota(kind: &str, deserved: Quantity, limit: Quantity) -> PoolQuota {
        PoolQuota {
            deserved: [(kind.to_owned(), Parsed(Deserved::Amount(deserved)))].into(),
            limit: [(kind.to_owned(), Parsed(limit))].into(),
            ..PoolQuota::default()
        }
    }

    #[test]
    fn amounts_are_sent_in_run_ais_units() {
        for (kind, deserved, limit, sent) in [
            ("gpu", "2.5", "8", json!({ "deserved": 2.5, "limit": 8 })),
            ("cpu", "500m", "16", json!({ "deserved": 500, "limit": 16000 })),
            ("memory", "64G", "1T", json!({ "deserved": 64, "limit": 1000, "units": "GB" })),
            (
                "memory",
                "1Gi",
                "2Ti",
                json!({ "deserved": 1024, "limit": 2_097_152, "units": "Mib" }),
            ),
            (
                "memory",
                "1G",
                "1Gi",
                json!({ "deserved": 1000, "limit": 1073.741824, "units": "MB" }),
            ),
        ] {
            let entry =
                quota(kind, deserved.parse().unwrap(), limit.parse().unwrap()).to_api("1", true);
            assert_eq!(without_nulls(json!(entry))[kind], sent);
        }
    }

    #[test]
    fn any_amount_reads_back_as_it_was_declared() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..500 {
            let kind = random.choice(KINDS).unwrap();
            let unit =
                if kind == "memory" { Quantity::whole(1 << random.u32(..28)) } else { MILLICORE };
            let deserved = unit * random.u64(..1_000_000);
            let declared = quota(kind, deserved, deserved + unit * random.u64(..3));
            assert_eq!(PoolQuota::from_json(&declared.to_json()), declared);
            let wire = serde_json::to_string(&declared.to_api("1", true)).unwrap();
            assert_eq!(
                declared.refreshed(&serde_json::from_str(&wire).unwrap()),
                declared,
                "{wire}"
            );
        }
    }
}
