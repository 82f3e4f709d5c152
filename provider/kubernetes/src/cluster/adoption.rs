//! Finding the name that a cluster is enrolled under.

use gpufleet_plugin::Result;

use super::{Cluster, record_key};
use crate::adoption::{Adoptable, Candidate};
use crate::api::{Api, Json, Kind};

impl Cluster {
    /// The cluster's record, if it has one.
    pub async fn candidates(api: Api<'_>) -> Result<Vec<Candidate>> {
        let record = api.get(&record_key(api.system_namespace())).await?;
        let candidate = record.and_then(|record| {
            let id = record["data"]["name"].string()?;
            Some(Candidate { id, ..Candidate::new(&Kind::CONFIG_MAP, &record) })
        });
        Ok(candidate.into_iter().collect())
    }
}

impl Adoptable for Cluster {}
