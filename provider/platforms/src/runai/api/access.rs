//! Access rules and roles.

use gpufleet_plugin::{Context, Result};
use serde::Deserialize;

use super::{Object, Runai};
use crate::http::Ignored;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessRule {
    pub id: u64,
    pub subject_id: String,
    pub subject_type: String,
    pub role_id: u64,
    pub role_name: String,
    pub scope_id: String,
    pub scope_type: String,
    deleted_at: Option<String>,
}

impl Object for AccessRule {
    const NOUN: &str = "access rule";
    const PATH: &[&str] = &["v1", "authorization", "access-rules"];
    const LIST_KEY: &str = "accessRules";

    fn is_deleted(&self) -> bool {
        self.deleted_at.is_some()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Role {
    pub id: u64,
    pub name: String,
    pub effective_enabled: Option<bool>,
}

impl Object for Role {
    const NOUN: &str = "role";
    const PATH: &[&str] = &["v2", "authorization", "roles"];
    const LIST_KEY: &str = "roles";
}

impl Runai {
    /// Listed once, however many rules ask.
    pub(in crate::runai) async fn roles(&self, cx: &Context) -> Result<&Vec<Role>> {
        self.roles.get_or_try_init(|| self.list_roles(cx)).await
    }

    /// Older control planes have only the first version of the route, and newer ones may lack it.
    async fn list_roles(&self, cx: &Context) -> Result<Vec<Role>> {
        match self.client.get(Role::PATH).query("limit", 1).send::<Ignored>(cx).await {
            Ok(_) => self.list(&[], cx).await,
            Err(error) if error.status() == Some(404) => {
                Ok(self.client.get(["v1", "authorization", "roles"]).send(cx).await?)
            }
            Err(error) => Err(error.into()),
        }
    }
}
