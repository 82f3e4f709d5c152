//! What Helm needs to connect a cluster.

use gpufleet_plugin::{Attributes, Context, DataSource, Problem, Result, Secret};
use serde_json::{Value, json};

use crate::json::entry;
use crate::runai::{Runai, api};

/// The values and the credential with which Run:ai's Helm chart connects a registered cluster, never stored.
///
/// On Run:ai 3.0 each plan and each apply issues a new credential, which lasts two hours and can end the one
/// before. So give it to a write-only argument, such as `set_wo` of `helm_release`.
#[derive(Clone, Attributes)]
pub struct Install {
    /// The address of the Helm repository.
    repository: String,
    /// The chart, which Run:ai installs as a release of the same name in the namespace `runai`.
    chart: String,
    /// All values for the chart, as JSON, which Helm reads as YAML. They hold the credential.
    values: Secret,
    /// The Helm value that takes the credential: `controlPlane.clientSecret` on 2.24, and
    /// `controlPlane.bootstrapToken` on 3.0.
    credential_name: String,
    /// The credential.
    credential: Secret,
    /// Run:ai's own shell commands for the installation. They hold the credential.
    command: Secret,
}

#[derive(Clone, Attributes)]
pub struct InstallQuery {
    /// The cluster's UUID.
    #[attribute(non_empty)]
    id: String,
    /// The version of Run:ai to install, such as `2.24`.
    #[attribute(non_empty, check = check_shell_safe)]
    version: String,
    /// The address at which users reach the cluster. Without it, the control plane's host.
    #[attribute(non_empty, check = check_shell_safe)]
    domain: Option<String>,
}

/// The server pastes a version and a domain into shell commands as they are.
pub fn check_shell_safe(text: &str) -> Result<(), String> {
    match text.chars().find(|c| !c.is_ascii_alphanumeric() && !"._-+:/".contains(*c)) {
        Some(other) => {
            Err(format!("{text:?} holds {other:?}. Use only letters, digits and . _ - + : /"))
        }
        None => Ok(()),
    }
}

impl Install {
    pub(super) async fn issue(
        runai: &Runai,
        cluster_id: &str,
        version: &str,
        domain: Option<&str>,
        cx: &Context,
    ) -> Result<Self> {
        let path = api::path::<api::Cluster>(cluster_id).chain(["cluster-install-info"]);
        let mut request = runai.client.get(path).query("version", version);
        if let Some(domain) = domain {
            request = request.query("remoteClusterUrl", domain);
        }
        let info: api::InstallInfo = request.send(cx).await?;
        let token = info.bootstrap_token.map(|token| ("controlPlane.bootstrapToken", token));
        let secret = info.client_secret.map(|secret| ("controlPlane.clientSecret", secret));
        let (name, credential) =
            token.into_iter().chain(secret).find(|(_, it)| !it.expose().is_empty()).ok_or_else(
                || {
                    Problem::new(
                        "Unexpected reply from Run:ai",
                        "The installation instructions hold no credential.",
                    )
                },
            )?;
        let host = runai.client.base().authority();
        let usual = [("controlPlane.url", host), ("cluster.url", domain.unwrap_or(host))];
        let certain = [("cluster.uid", cluster_id), (name, credential.expose())];
        let values = nested(
            usual.into_iter().chain(settings(info.installation_str.expose())).chain(certain),
        );
        Ok(Self {
            repository: info.chart_repo_url,
            chart: "runai-cluster".to_owned(),
            values: values.to_string().into(),
            credential_name: name.to_owned(),
            credential,
            command: info.installation_str,
        })
    }
}

/// The API has no document of values. Some, such as the ingress class, are only in its commands.
fn settings(command: &str) -> impl Iterator<Item = (&str, &str)> {
    let words = command.split_whitespace();
    let arguments = words.clone().zip(words.skip(1)).filter(|(flag, _)| *flag == "--set");
    let pairs = arguments.filter_map(|(_, argument)| argument.split_once('='));
    pairs.map(|(name, value)| (name.trim_matches(['"', '\'']), value.trim_matches(['"', '\''])))
}

/// Turns `a.b=c` into `{"a":{"b":"c"}}`, as Helm does. A later value wins.
fn nested<'a>(settings: impl Iterator<Item = (&'a str, &'a str)>) -> Value {
    const DEEPEST: usize = 16;
    let mut values = json!({});
    for (name, value) in settings {
        let slot = name.splitn(DEEPEST, '.').fold(&mut values, entry);
        *slot = value.parse::<bool>().map_or_else(|_| value.into(), Value::from);
    }
    values
}

impl DataSource for Install {
    const TYPE_NAME: &str = "gpufleet_runai_cluster";
    type Service = Runai;
    type Query = InstallQuery;

    async fn read(query: InstallQuery, runai: &Runai, cx: &Context) -> Result<Self> {
        // The route answers 500 for a cluster that it does not know.
        runai
            .get::<api::Cluster>(&query.id, cx)
            .await
            .map_err(|problem| problem.at(InstallQuery::ID))?;
        Self::issue(runai, &query.id, &query.version, query.domain.as_deref(), cx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_settings_of_a_command_become_values() {
        let command =
            "helm upgrade -i x --set a=1 \\\n--set a.b=c=d --version=\"2\" --set 'e.f=true' --set";
        assert_eq!(nested(settings(command)), json!({ "a": { "b": "c=d" }, "e": { "f": true } }));
    }
}
