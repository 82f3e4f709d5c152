//! The `lepton` settings of the provider block, and the connection that they make.

use gpufleet_plugin::{Attributes, Context, Problem, Result, Secret, Service};
use serde::Deserialize;
use tokio::sync::OnceCell;
use url::Url;

use super::api::Groups;
use super::endpoint::Family;
use crate::http::{
    Client, Connection, Credentials, Refusal, Vendor, base_url, check_url, from_env,
    missing_server, missing_setting, token_from,
};
use crate::installation;

static VENDOR: Vendor = Vendor { name: "Lepton", message, is_gone, advice };

const WORKSPACES: &str = "https://gateway.dgxc-lepton.nvidia.com/api/v2/workspaces";
const ID_VARIABLE: &str = "LEPTON_WORKSPACE_ID";
const TOKEN_VARIABLE: &[&str] = &["LEPTON_WORKSPACE_TOKEN"];

#[derive(Clone, Attributes)]
pub struct Settings {
    /// A DGX Cloud Lepton workspace, for the `gpufleet_lepton_*` types.
    lepton: Option<LeptonSettings>,
}

#[derive(Clone, Default, Attributes)]
struct LeptonSettings {
    /// The workspace's id. Or set `LEPTON_WORKSPACE_ID`.
    #[attribute(non_empty, check = check_workspace_id)]
    workspace_id: Option<String>,
    /// A token of the workspace. Or set `LEPTON_WORKSPACE_TOKEN`.
    #[attribute(non_empty)]
    token: Option<Secret>,
    /// The whole address of the workspace's API, which ends with its id, if that is not at NVIDIA's
    /// gateway. Or set `LEPTON_WORKSPACE_URL`.
    #[attribute(check = check_url)]
    url: Option<String>,
    #[attribute(flatten)]
    connection: Connection,
}

/// A Lepton workspace.
pub struct Lepton {
    pub(super) client: Client,
    family: OnceCell<Family>,
    groups: OnceCell<Groups>,
}

impl Service for Lepton {
    type Settings = Settings;

    async fn connect(settings: Settings) -> Result<Self> {
        let LeptonSettings { workspace_id, token, url, connection } =
            settings.lepton.unwrap_or_default();
        // An address in the block is complete, so an id in the environment has no say over it.
        let id = from_env(workspace_id, if url.is_some() { &[] } else { &[ID_VARIABLE] });
        let url = address(id.as_deref(), from_env(url, &["LEPTON_WORKSPACE_URL"]).as_deref())?;
        let token = token_from(token, TOKEN_VARIABLE)
            .ok_or_else(|| missing_setting("lepton.token", TOKEN_VARIABLE))?;
        let credentials = Credentials::bearer(without_workspace(&token, &url));
        let origin = from_env(None, &["LEPTON_WORKSPACE_ORIGIN_URL"])
            .unwrap_or_else(|| url.origin().ascii_serialization());
        let client = Client::new(&VENDOR, url, &connection)?
            .with_header("origin", &origin)?
            .with_credentials(credentials);
        Ok(Self { client, family: OnceCell::new(), groups: OnceCell::new() })
    }
}

impl Lepton {
    pub(super) fn workspace_id(&self) -> String {
        workspace_of(self.client.base()).to_owned()
    }

    /// Fails unless this is the workspace that state records for an object.
    pub(super) fn check_workspace(&self, workspace_id: &str) -> Result<()> {
        installation::ensure_same("Lepton workspace", workspace_id, &self.workspace_id())
    }

    /// The family of routes that the workspace has chosen. It is read once, so that a run keeps to one.
    pub(super) async fn family(&self, cx: &Context) -> Result<Family> {
        self.family.get_or_try_init(|| self.current_family(cx)).await.copied()
    }

    /// Also proves that the workspace exists: one that does not answers 404, as a missing object does.
    pub(super) async fn current_family(&self, cx: &Context) -> Result<Family> {
        #[derive(Deserialize)]
        struct Workspace {
            /// Required, or any other JSON would choose the older family.
            #[serde(rename = "workspace_name")]
            _name: String,
            #[serde(default)]
            features: serde_json::Value,
        }

        let Workspace { features, .. } = self.client.get(["workspace"]).send(cx).await?;
        Ok(if features["enable_new_deployment_api"] == true {
            Family::Endpoints
        } else {
            Family::Deployments
        })
    }

    /// The node groups, listed once in a run. Nothing in a run can add one.
    pub(super) async fn groups(&self, cx: &Context) -> Result<&Groups> {
        self.groups
            .get_or_try_init(|| async { Ok(self.client.get([Groups::PATH]).send(cx).await?) })
            .await
    }
}

fn check_workspace_id(id: &str) -> Result<(), String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
    if id.trim().chars().all(is_plain) {
        return Ok(());
    }
    // The value is left out, since it may be the `ID:TOKEN` that `lep login` takes.
    Err("A workspace id has only letters, digits, \"-\" and \"_\". An address goes in `url`, and \
        a token in `token`."
        .to_owned())
}

fn workspace_of(url: &Url) -> &str {
    url.path().trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

fn address(id: Option<&str>, url: Option<&str>) -> Result<Url> {
    let Some(url) = url else {
        let id = id.ok_or_else(|| missing_server("lepton.workspace_id", ID_VARIABLE))?;
        check_workspace_id(id)
            .map_err(|reason| Problem::new("Invalid `lepton.workspace_id`", reason))?;
        return base_url("lepton.workspace_id", &format!("{WORKSPACES}/{id}"));
    };
    let url = base_url("lepton.url", url)?;
    if id.is_some_and(|id| id != workspace_of(&url)) {
        return Err(Problem::new(
            "Two different Lepton workspaces are named",
            format!(
                "The address {url} does not end with the workspace's id. Check `lepton.url` or \
                 LEPTON_WORKSPACE_URL against `lepton.workspace_id` or LEPTON_WORKSPACE_ID."
            ),
        ));
    }
    Ok(url)
}

/// `lep login` takes its credential as `ID:TOKEN`, so that is what many users have at hand.
fn without_workspace(token: &Secret, url: &Url) -> Secret {
    match token.expose().split_once(':') {
        Some((id, rest)) if id == workspace_of(url) => rest.into(),
        _ => token.clone(),
    }
}

fn message(refusal: &Refusal) -> Option<String> {
    let words = refusal.string_at(&["/message"]);
    if words.as_ref().unwrap_or(&refusal.text).contains("\"api_tokens\"") {
        return Some("The reply is not shown, since it quotes an endpoint's tokens.".to_owned());
    }
    words
}

/// A router or a gateway that knows no such path does not answer in the API's own form.
fn is_gone(refusal: &Refusal) -> bool {
    refusal.json["message"].is_string()
}

fn advice(refusal: &Refusal) -> Option<String> {
    let advice = match refusal.status {
        401 => "Check `lepton.token`. A token expires, and belongs to one workspace.",
        403 => "Check that the token's role in the workspace allows this.",
        404 if refusal.path.ends_with("/workspace") => {
            "Check `lepton.workspace_id` and `lepton.url`. A new workspace can take ten minutes to appear."
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_alone_names_a_workspace_at_the_gateway() {
        assert_eq!(address(Some("ab12"), None).unwrap().as_str(), format!("{WORKSPACES}/ab12"));
    }

    #[test]
    fn a_missing_malformed_or_contradicted_id_is_refused() {
        for (id, url, fragment) in [
            (None, None, "LEPTON_WORKSPACE_ID"),
            (Some("../other"), None, "only letters"),
            (Some("ab12:hunter2"), None, "only letters"),
            (Some("ab12"), Some("http://127.0.0.1/workspaces/cd34"), "Two different"),
        ] {
            let problem = address(id, url).unwrap_err().to_string();
            assert!(problem.contains(fragment) && !problem.contains("hunter2"), "{problem}");
        }
    }

    #[test]
    fn a_token_loses_only_its_own_workspace_as_a_prefix() {
        let url = address(Some("ab12"), Some("http://127.0.0.1/workspaces/ab12/")).unwrap();
        for (given, sent) in [("ab12:x:y", "x:y"), ("cd34:x", "cd34:x"), ("x", "x")] {
            assert_eq!(without_workspace(&given.into(), &url).expose(), sent);
        }
    }
}
