//! Hardware tiers, and the node pools that they name.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Context, Decimal, Result};
use gpufleet_rules::Quantity;
use serde::{Deserialize, Serialize, de};
use serde_json::{Number, Value};

use super::Domino;
use crate::http::{Error, OnRepeat};
use crate::json::{merge, without_nulls};

const TIERS: [&str; 4] = ["api", "hardwaretiers", "v1", "hardwaretiers"];

/// A tier with its JSON, since a PUT must send back every field, known to us or not.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub struct Tier {
    pub fields: TierFields,
    pub json: Value,
}

impl TryFrom<Value> for Tier {
    type Error = serde_json::Error;

    fn try_from(json: Value) -> Result<Self, Self::Error> {
        Ok(Self { fields: TierFields::deserialize(&json)?, json })
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TierFields {
    pub id: String,
    pub name: String,
    pub node_pool: Option<String>,
    pub resources: Resources,
    pub gpu_configuration: Option<Gpus>,
    pub flags: Flags,
    pub cents_per_minute: Decimal,
    pub max_simultaneous_executions: Option<u32>,
    pub pod_customization: PodCustomization,
    pub data_plane_id: Option<String>,
}

impl Tier {
    /// The same tier with other JSON.
    pub fn of(json: Value) -> Result<Self> {
        super::decode(&json)
    }

    /// How many more executions Domino has room for, with every node that it may add. `None` if it does not say.
    pub fn room(&self) -> Option<u64> {
        let capacity = &self.json["capacity"];
        capacity["maxAvailableCapacity"].as_u64().filter(|_| capacity["capacityLevel"] != "Unknown")
    }
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resources {
    pub cores: Quantity,
    pub cores_limit: Option<Quantity>,
    pub memory: Memory,
    pub memory_limit: Option<Memory>,
    pub allow_shared_memory_to_exceed_default: bool,
    pub shared_memory_limit: Option<Memory>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Gpus {
    pub number_of_gpus: u16,
    pub gpu_key: String,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flags {
    pub is_archived: bool,
    pub is_visible: bool,
    pub is_global: bool,
    pub is_default: bool,
    #[serde(default)]
    pub is_model_api_tier: bool,
    #[serde(default)]
    pub is_default_for_model_api: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodCustomization {
    pub additional_labels: BTreeMap<String, String>,
    pub additional_annotations: BTreeMap<String, String>,
    pub additional_requests: BTreeMap<String, String>,
    pub additional_limits: BTreeMap<String, String>,
    pub capabilities: BTreeSet<String>,
}

/// An amount of memory. Domino writes it as a number and a unit, and may choose another unit than ours.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Memory(pub Quantity);

#[derive(Serialize, Deserialize)]
struct InUnits {
    value: Number,
    units: String,
}

const MEGABYTE: (&str, Quantity) = ("MB", Quantity::whole(1_000_000));
const UNITS: [(&str, Quantity); 4] = [
    ("GiB", Quantity::from_gib(1)),
    ("GB", Quantity::whole(1_000_000_000)),
    ("MiB", Quantity::from_mib(1)),
    MEGABYTE,
];

impl Serialize for Memory {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_whole = |(_, unit): &(&str, Quantity)| self.0.round_up_to(*unit) == self.0;
        let (units, unit) = UNITS.into_iter().find(is_whole).unwrap_or(MEGABYTE);
        InUnits { value: self.0.to_number(unit), units: units.to_owned() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Memory {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let InUnits { value, units } = InUnits::deserialize(deserializer)?;
        let unit = UNITS.into_iter().find(|(name, _)| *name == units);
        let amount = unit.and_then(|(_, unit)| Quantity::from_number(&value, unit));
        amount
            .map(Self)
            .ok_or_else(|| de::Error::custom(format!("{value} {units} is no amount of memory")))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    hardware_tier: Tier,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    node_pool: Option<String>,
}

impl Domino {
    /// Every tier, the archived ones too.
    pub async fn tiers(&self, cx: &Context) -> Result<Vec<Tier>> {
        self.list(&TIERS, &[("includeArchived", "true")], "hardwareTiers", cx).await
    }

    /// The tiers that are not archived.
    pub async fn active_tiers(&self, cx: &Context) -> Result<Vec<TierFields>> {
        let tiers = self.tiers(cx).await?.into_iter().map(|tier| tier.fields);
        Ok(tiers.filter(|tier| !tier.flags.is_archived).collect())
    }

    /// The tier that holds an id, archived or not. A 404 may hide an archived one, so the list has the last word.
    pub async fn tier(&self, id: &str, cx: &Context) -> Result<Option<Tier>> {
        match self.client.get(TIERS.into_iter().chain([id])).find::<Envelope>(cx).await? {
            Some(envelope) => Ok(Some(envelope.hardware_tier)),
            None => Ok(self.tiers(cx).await?.into_iter().find(|tier| tier.fields.id == id)),
        }
    }

    pub async fn active_tier(&self, id: &str, cx: &Context) -> Result<Option<Tier>> {
        Ok(self.tier(id, cx).await?.filter(|tier| !tier.fields.flags.is_archived))
    }

    pub async fn create_tier(&self, id: &str, body: Value, cx: &Context) -> Result<Tier, Error> {
        let find = || async {
            Ok(self.active_tier(id, cx).await?.map(|hardware_tier| Envelope { hardware_tier }))
        };
        let request = self.client.post(TIERS).json(&without_nulls(body));
        Ok(request.create(cx, OnRepeat::Refused, find).await?.hardware_tier)
    }

    pub async fn change_tier(
        &self,
        live: Tier,
        changes: Value,
        cx: &Context,
    ) -> Result<Tier, Error> {
        let mut body = live.json;
        merge(&mut body, changes);
        Ok(self.client.put(TIERS).json(&body).send::<Envelope>(cx).await?.hardware_tier)
    }

    pub async fn archive_tier(&self, id: &str, cx: &Context) -> Result<(), Error> {
        self.client
            .delete(TIERS.into_iter().chain([id]))
            .remove(cx, || self.active_tier(id, cx))
            .await
    }

    /// The pools that have a node now.
    pub async fn node_pools(&self, cx: &Context) -> Result<BTreeSet<String>> {
        let nodes: Vec<Node> = self.client.get(["v4", "admin", "infrastructure"]).send(cx).await?;
        Ok(nodes.into_iter().filter_map(|node| node.node_pool).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn memory_is_sent_in_the_largest_whole_unit_and_reads_back_the_same() {
        for (text, value, units) in [
            ("16Gi", 16.0, "GiB"),
            ("2Ti", 2048.0, "GiB"),
            ("1.5Gi", 1536.0, "MiB"),
            ("8G", 8.0, "GB"),
            ("500M", 500.0, "MB"),
            ("1.1Gi", 1_181.116_006_4, "MB"),
        ] {
            let amount = Memory(text.parse().unwrap());
            let sent = json!(amount);
            assert_eq!(
                (sent["value"].as_f64(), sent["units"].as_str()),
                (Some(value), Some(units)),
                "{text}"
            );
            assert_eq!(Memory::deserialize(sent).unwrap(), amount, "{text}");
        }
    }

    #[test]
    fn memory_that_comes_back_as_a_float_of_gibibytes_is_unchanged() {
        for megabytes in (1..100_000).step_by(997) {
            let reply =
                json!({ "value": f64::from(megabytes) * 1e6 / f64::from(1 << 30), "units": "GiB" });
            assert_eq!(
                Memory::deserialize(reply).unwrap().0,
                Quantity::from(megabytes) * 1_000_000
            );
        }
    }

    #[test]
    fn an_unknown_unit_or_a_negative_amount_is_an_error() {
        for reply in [json!({ "value": 1, "units": "kB" }), json!({ "value": -1, "units": "GiB" })]
        {
            assert!(Memory::deserialize(reply).is_err());
        }
    }
}
