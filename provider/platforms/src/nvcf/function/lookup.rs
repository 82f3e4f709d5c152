//! The data source `gpufleet_nvcf_function`.

use std::collections::BTreeSet;

use gpufleet_plugin::{Attributes, Context, DataSource, Result};

use super::api::Address;
use super::version::Version;
use crate::nvcf::{Nvcf, rules};

/// One version of a function, with its deployment and its instances. Of a function that another account has
/// shared, NVCF shows little more than the name and the status.
#[derive(Clone, Attributes)]
pub struct FunctionLookup {
    #[attribute(flatten)]
    version: Version,
    /// The names of its secrets. Null unless it has some and the key has `list_functions_details`.
    secret_names: Option<BTreeSet<String>>,
    /// The instances that are running at the moment. Null unless NVCF lists them for this key.
    running_instances: Option<u32>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The function's id.
    #[attribute(check = rules::uuid)]
    id: String,
    /// The version's id. It can be left out while the function has only one.
    #[attribute(check = rules::uuid)]
    version_id: Option<String>,
}

impl DataSource for FunctionLookup {
    const TYPE_NAME: &'static str = "gpufleet_nvcf_function";
    type Service = Nvcf;
    type Query = Query;

    async fn read(Query { id, version_id }: Query, nvcf: &Nvcf, cx: &Context) -> Result<Self> {
        let address = match version_id {
            Some(version_id) => Address { id, version_id },
            None => Address::of_only_version(&id, nvcf, cx).await?,
        };
        let stored = address.get(nvcf, cx).await?;
        let (secret_names, running_instances) =
            (stored.secrets.clone(), stored.running_instances());
        let authorized_parties = if stored.owned_by_different_account {
            None
        } else {
            address.parties_if_allowed(nvcf, cx).await?
        };
        let version = Version { authorized_parties, ..Version::read(stored, nvcf, cx).await? };
        Ok(Self { version, secret_names, running_instances })
    }
}
