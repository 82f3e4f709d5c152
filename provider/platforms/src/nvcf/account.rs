//! Which account an object is in. Another account's objects are "not found" too, which must not pass for
//! their deletion.

use gpufleet_plugin::{Context, Result};
use serde::de::DeserializeOwned;

use super::Nvcf;
use super::refusals::is_denied;
use crate::http::{Error, Ignored, Request};
use crate::installation;

const NO_ID: &str = "00000000-0000-0000-0000-000000000000";

impl Nvcf {
    /// Sends a request about an object that state places in the account `nca_id`, which may be empty if that
    /// is not known. `None` if the object is gone.
    pub async fn find_own<T: DeserializeOwned>(
        &self,
        nca_id: &str,
        request: Request<'_>,
        cx: &Context,
    ) -> Result<Option<T>, Error> {
        let found = match request.send(cx).await {
            Err(error) if error.is_gone() => {
                named_in(&error).map_or(Ok(()), |connected| same_account(nca_id, connected))?;
                None
            }
            outcome => Some(outcome?),
        };
        Ok(self.installation.check(found, cx)?)
    }

    /// Fails if a cluster that was not found is in another account than the settings lead to. A service key may
    /// not read its organization, but then the organization's name in the recorded address still tells.
    pub async fn check_cluster_account(&self, nca_id: &str, cx: &Context) -> Result<()> {
        match self.account(cx).await {
            Err(error) if is_denied(&error) => Ok(()),
            connected => same_account(nca_id, connected?),
        }
    }

    /// The account that the key's telemetry endpoints are in. Only the 404 for a missing endpoint names that account.
    pub async fn telemetry_account(&self, cx: &Context) -> Result<Option<String>> {
        let ask = || async {
            match self.api.get(["telemetries", NO_ID]).send::<Ignored>(cx).await {
                Err(error) if error.status() == Some(404) => {
                    Ok(named_in(&error).map(str::to_owned))
                }
                outcome => outcome.map(|_| None),
            }
        };
        Ok(self.telemetry_account.get_or_try_init(ask).await?.clone())
    }
}

fn named_in(not_found: &Error) -> Option<&str> {
    let after = |words| not_found.message().split_once(words);
    let (_, rest) = after("in account '").or_else(|| after("Account '"))?;
    Some(rest.split_once('\'')?.0)
}

fn same_account(in_state: &str, connected: &str) -> Result<()> {
    if in_state.is_empty() {
        return Ok(());
    }
    installation::ensure_same("NVCF account", in_state, connected)
}

#[cfg(test)]
mod tests {
    use gpufleet_plugin::WrongServer;

    use super::*;

    #[test]
    fn another_account_is_another_server_unless_state_names_none() {
        let problem = same_account("ours", "theirs").unwrap_err();
        assert_eq!(problem.wrong_server(), Some(WrongServer::Another));
        assert_eq!([same_account("ours", "ours"), same_account("", "theirs")], [Ok(()), Ok(())]);
    }
}
