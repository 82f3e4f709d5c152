//! The settings of a Model API that no attribute shows. Most can be changed only in Domino's UI.

use serde_json::json;

use super::ModelApi;
use crate::domino::api::Model;
use crate::drift::{Layout, Unmodelled};

pub const TIER: &str = "hardwareTierId";
pub const QUOTA: &str = "resourceQuotaId";

static LAYOUT: Layout = Layout {
    lists: &[("volumes", "name")],
    is_writable: |field, _| field == TIER || field == QUOTA,
    ..Layout::PLAIN
};

/// The fields are named one by one, since no apply could settle a field that a newer Domino adds.
pub fn of(live: &Model, declarations: &[&ModelApi]) -> Unmodelled {
    let json = json!({
        TIER: live.hardware_tier_id,
        QUOTA: live.resource_quota_id,
        "routingMode": live.routing_mode,
        "access": { "isPublic": live.others["access"]["isPublic"] },
        "healthCheck": live.others["healthCheck"],
        "overrideRequestTimeoutSecs": live.others["overrideRequestTimeoutSecs"],
        "volumes": live.others["volumes"],
    });
    let declared = declarations.iter().flat_map(|it| {
        [
            it.hardware_tier_id.is_some().then_some(TIER),
            it.resource_quota_id.is_some().then_some(QUOTA),
        ]
    });
    Unmodelled::new(format!("Model API {}", live.name), json, &LAYOUT).skipping(declared.flatten())
}
