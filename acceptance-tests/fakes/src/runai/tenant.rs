//! Everything that the control plane stores.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::call::{Outcome, not_found};

pub const TENANT_ID: u64 = 1001;
pub const TIME: &str = "2026-01-02T03:04:05Z";

/// Which release of the control plane to imitate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Generation {
    /// As its OpenAPI document describes it.
    V2_24,
    /// As its source behaves.
    #[default]
    V3_0,
}

impl Generation {
    pub const ALL: [Self; 2] = [Self::V2_24, Self::V3_0];

    pub(super) fn pick<T>(self, v2_24: T, v3_0: T) -> T {
        if self == Self::V2_24 { v2_24 } else { v3_0 }
    }
}

/// What an administrator sets for the whole tenant.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// CPU and memory can be given quota.
    pub cpu_quota: bool,
    /// Over-quota weights are free, and not derived from the quota.
    pub adjustable_weights: bool,
    /// A department's projects cannot deserve more than it does.
    pub limit_over_subscription: bool,
    /// What a workload policy merges into the spec of a new inference.
    pub policy_defaults: Value,
    /// Nobody installs the chart, so that a new cluster waits to connect.
    pub clusters_stay_away: bool,
}

/// The rows of one kind by id, each as the API returns it.
pub type Table = BTreeMap<String, Value>;

#[derive(Default)]
pub struct Tenant {
    pub generation: Generation,
    pub settings: Settings,
    pub clusters: Table,
    pub node_pools: Table,
    pub nodes: Table,
    pub departments: Table,
    pub projects: Table,
    pub access_rules: Table,
    pub inferences: Table,
    pub workloads: Table,
    /// The ids that a cluster has yet to report on, and how many requests away each report is.
    pub(super) unreported: BTreeMap<String, u32>,
    /// The inferences whose spec has no revision yet.
    pub(super) unrevised: BTreeSet<String>,
    /// A test clears the issued tokens to make them expire.
    pub tokens: Vec<String>,
    last_id: u64,
}

impl Tenant {
    pub fn new(generation: Generation) -> Self {
        Self { generation, ..Self::default() }
    }

    /// Projects, departments and node pools have decimal ids in strings.
    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }
}

pub fn row<'a>(table: &'a Table, id: &str) -> Outcome<&'a Value> {
    table.get(id).ok_or_else(not_found)
}

pub fn row_mut<'a>(table: &'a mut Table, id: &str) -> Outcome<&'a mut Value> {
    table.get_mut(id).ok_or_else(not_found)
}

pub fn in_cluster<'a>(table: &'a Table, cluster_id: &str) -> impl Iterator<Item = &'a Value> {
    table.values().filter(move |row| row["clusterId"] == cluster_id)
}

/// Overwrites the top-level keys of `row` with those of `changes` that are not null.
pub fn merge(row: &mut Value, changes: &Value) {
    for (key, value) in changes.as_object().into_iter().flatten() {
        if !value.is_null() {
            row[key] = value.clone();
        }
    }
}

pub fn remove(row: &mut Value, key: &str) {
    if let Some(row) = row.as_object_mut() {
        row.remove(key);
    }
}

/// A new row, with the fields that say who made it and when.
pub fn audited(mut row: Value) -> Value {
    merge(
        &mut row,
        &json!({ "createdAt": TIME, "updatedAt": TIME, "createdBy": super::CLIENT_ID }),
    );
    row
}
