//! Limits on a version's invocations.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Attributes, Draft, Problem, Result};
use serde::{Deserialize, Serialize};

use crate::nvcf::rules;

const MOST_ACCOUNTS: usize = 32;

#[derive(Clone, Default, PartialEq, Attributes, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RateLimit {
    /// The limit for callers, such as `100-S,5000-D`: so many a second (`S`), minute, hour or day.
    #[attribute(check = rules::request_rate)]
    #[serde(rename = "rateLimit", skip_serializing_if = "Option::is_none")]
    rate: Option<String>,
    /// Up to 32 accounts to which `rate` does not apply.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    exempted_nca_ids: BTreeSet<String>,
    /// Up to 32 accounts' own limits, by NCA id.
    #[attribute(check = rules::request_rate)]
    #[serde(rename = "perNcaIdRate", skip_serializing_if = "BTreeMap::is_empty")]
    per_account: BTreeMap<String, String>,
    /// The limit for each user.
    #[attribute(check = rules::request_rate)]
    #[serde(rename = "perUserRate", skip_serializing_if = "Option::is_none")]
    per_user: Option<String>,
    /// Checks the limit before each invocation is let through, which is exact but slower.
    #[attribute(default = false)]
    sync_check: bool,
}

impl RateLimit {
    pub fn limits_anything(&self) -> bool {
        self.rate.is_some() || self.per_user.is_some() || !self.per_account.is_empty()
    }

    pub fn validate(config: &Draft<Self>) -> Result<()> {
        let Some(limit) = config.whole() else { return Ok(()) };
        if !limit.limits_anything() {
            return Err(Problem::invalid(
                "Set `rate`, `per_account` or `per_user`, or leave `rate_limit` out.",
            ));
        }
        let exemptions =
            match limit.exempted_nca_ids.iter().find(|id| limit.per_account.contains_key(*id)) {
                Some(id) => {
                    Some(format!("{id:?} cannot be exempt and have a limit in `per_account`."))
                }
                None if limit.rate.is_none() && !limit.exempted_nca_ids.is_empty() => {
                    Some("An exemption needs `rate`.".to_owned())
                }
                None => None,
            };
        let problems = [
            exemptions.map(|detail| Problem::invalid(detail).at(Self::EXEMPTED_NCA_IDS)),
            rules::too_many(config, Self::EXEMPTED_NCA_IDS, MOST_ACCOUNTS),
            rules::too_many(config, Self::PER_ACCOUNT, MOST_ACCOUNTS),
        ];
        Problem::all(problems.into_iter().flatten())
    }
}
