//! The other accounts that may invoke a version.

use std::collections::BTreeSet;

use gpufleet_plugin::{Context, Problem, Result};
use serde::Deserialize;
use serde_json::json;

use super::api::{Address, Reply};
use crate::http::{Error, Ignored};
use crate::nvcf::Nvcf;

impl Address {
    /// The parties of this version together with those of the whole function: no read tells them apart.
    pub async fn parties(&self, nvcf: &Nvcf, cx: &Context) -> Result<BTreeSet<String>, Error> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Sharing {
            #[serde(default)]
            authorized_parties: Vec<Party>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Party {
            nca_id: String,
        }
        let reply: Reply<Sharing> = nvcf.api.get(self.under("authorizations")).send(cx).await?;
        Ok(reply.function.authorized_parties.into_iter().map(|it| it.nca_id).collect())
    }

    pub async fn parties_if_allowed(
        &self,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<Option<BTreeSet<String>>> {
        match self.parties(nvcf, cx).await {
            Err(error) if error.status() == Some(403) => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    /// Gives a new version the sharing that `predecessor` was given elsewhere, if the key may read that.
    pub async fn inherit_parties(
        &self,
        predecessor: &Self,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let parties = predecessor.parties_if_allowed(nvcf, cx).await?.unwrap_or_default();
        if parties.is_empty() {
            return Ok(());
        }
        // A new version shows only the whole function's parties. Copied to it, they would outlast their removal.
        let own = &parties - &self.parties(nvcf, cx).await?;
        if own.is_empty() { Ok(()) } else { self.share_with(&own, nvcf, cx).await }
    }

    pub async fn share_with(
        &self,
        accounts: &BTreeSet<String>,
        nvcf: &Nvcf,
        cx: &Context,
    ) -> Result<()> {
        let parties: Vec<_> = accounts.iter().map(|it| json!({ "ncaId": it })).collect();
        let request = if parties.is_empty() {
            nvcf.api.delete(self.under("authorizations"))
        } else {
            nvcf.api
                .post(self.under("authorizations"))
                .json(&json!({ "authorizedParties": parties }))
                .repeatable(true)
        };
        request
            .send::<Ignored>(cx)
            .await
            .map(drop)
            .map_err(|error| Problem::from(error).at(super::Version::AUTHORIZED_PARTIES))
    }
}
