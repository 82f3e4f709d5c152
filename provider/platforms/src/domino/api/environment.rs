//! Compute environments.

use gpufleet_plugin::{Context, Result};
use serde::Deserialize;

use super::Domino;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    pub id: String,
    pub name: String,
    pub archived: bool,
    pub visibility: String,
    pub owner: Option<Owner>,
    pub selected_revision: Option<Revision>,
}

#[derive(Deserialize)]
pub struct Owner {
    pub username: String,
}

#[derive(Deserialize)]
pub struct Revision {
    pub id: String,
    pub number: i64,
    pub status: Option<String>,
}

impl Domino {
    /// The environments that are not archived.
    pub async fn environments(&self, cx: &Context) -> Result<Vec<Environment>> {
        let path = ["api", "environments", "beta", "environments"];
        let mut environments: Vec<Environment> = self.list(&path, &[], "environments", cx).await?;
        environments.retain(|environment| !environment.archived);
        Ok(environments)
    }
}
