//! The agent's advanced settings, such as its node selector and its network policies.
//!
//! They have no attribute, and NGC's console is the way to set them. So a plan shows a change to them, and
//! apply keeps it. A write that lacks them deletes them, and NGC shows them only to a key of the cluster.

use std::time::Duration;

use gpufleet_plugin::{Context, Result};

use super::key::Key;
use super::{Cluster, Record};
use crate::drift::{Layout, Unmodelled};
use crate::http::Error;
use crate::nvcf::Nvcf;
use crate::nvcf::refusals::is_denied;
use crate::nvcf::service::Hosted;

const FIELDS: [&str; 2] = ["clusterConfigurations", "clusterConfigurationFiles"];

/// The lifetime of a key that is revoked after one read, in case the revocation fails.
const BRIEF_LIFETIME: Duration = Duration::from_hours(24);

/// A setting may hold a secret, such as a proxy's password. Apply never puts one back, so a checksum is enough.
static LAYOUT: Layout =
    Layout { is_secret: |key| key != FIELDS[0], is_accepted: |_, _| true, ..Layout::PLAIN };

pub fn of(whole: &Record) -> Unmodelled {
    let json = FIELDS.into_iter().map(|field| (field, whole.unmodelled.get(field).cloned()));
    Unmodelled::new(format!("cluster {}", whole.cluster_name), json.collect(), &LAYOUT)
}

impl Cluster {
    /// Lists changed settings in `drift`. A refresh writes nothing, so on NGC it needs a valid key in state.
    pub(super) async fn refresh_settings(
        &mut self,
        record: &Record,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let settings = match nvcf.hosted() {
            Some(hosted) => self.read_with_own_key(hosted, cx).await?.as_ref().map(of),
            None => Some(of(record)),
        };
        self.tracking.clear();
        settings.map_or(Ok(()), |it| self.tracking.refresh(it, cx))
    }

    /// The record with all that a write would otherwise delete.
    pub(super) async fn whole_record(&self, nvcf: &Nvcf, cx: &Context) -> Result<Record> {
        let mut record = self.record(nvcf, cx).await?;
        if let Some(hosted) = nvcf.hosted() {
            let whole = self.read_with_any_key(hosted, cx).await.map_err(|problem| {
                problem.note(
                    "The cluster was not changed. An update must send back the agent's settings, \
                     which only a key of the cluster can read.",
                )
            })?;
            record.unmodelled.extend(whole.unmodelled);
        }
        Ok(record)
    }

    /// `None` if state has no key, or one that NGC refuses.
    async fn read_with_own_key(
        &self,
        hosted: &Hosted,
        cx: &Context,
    ) -> Result<Option<Record>, Error> {
        let Some(key) = &self.service_key else { return Ok(None) };
        match Record::read_with_key(&self.id, key, hosted, cx).await {
            Err(error) if is_denied(&error) => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    /// With the key in state, or else with one made for the purpose.
    async fn read_with_any_key(&self, hosted: &Hosted, cx: &Context) -> Result<Record> {
        if let Some(record) = self.read_with_own_key(hosted, cx).await? {
            return Ok(record);
        }
        let key = Key::issue(&self.name, &self.id, BRIEF_LIFETIME, hosted, cx).await?;
        let record = Record::read_with_key(&self.id, &key.value, hosted, cx).await;
        Key::revoke(&key.key_id, hosted, cx).await;
        Ok(record?)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn state_holds_the_names_of_settings_and_none_of_their_values() {
        let record = json!({
            "clusterId": "id", "clusterName": "lab",
            "clusterConfigurations": { "Proxy": "http://me:hunter2@proxy" },
            "clusterConfigurationFiles": { "policy": "hunter3" },
        });
        let cx = Context::standalone();
        crate::drift::save_baseline(&of(&serde_json::from_value(record).unwrap()), &cx).unwrap();
        let baseline = crate::drift::baseline(&cx).unwrap().to_string();
        assert!(baseline.contains("Proxy") && !baseline.contains("hunter"), "{baseline}");
    }
}
