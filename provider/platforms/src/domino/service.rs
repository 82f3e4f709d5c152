//! The `domino` settings of the provider block, and the connection that they make.

use std::collections::BTreeSet;

use gpufleet_plugin::{Attributes, Context, Result, Secret, Service};
use tokio::sync::OnceCell;
use url::Url;

use crate::http::{
    Client, Connection, Credentials, Refusal, Vendor, base_url, check_url, from_env,
    missing_server, missing_setting, token_from,
};
use crate::installation;

static VENDOR: Vendor = Vendor { name: "Domino", message, is_gone, advice };

const URL: &str = "DOMINO_API_HOST";
const TOKEN: &str = "DOMINO_API_TOKEN";
const TOKEN_FILE: &str = "DOMINO_TOKEN_FILE";
const API_KEY: &str = "DOMINO_USER_API_KEY";

/// Domino sets this in each workspace and job. There, these variables hold addresses inside its cluster.
const RUN_ID: &str = "DOMINO_RUN_ID";
const INTERNAL_URLS: [&str; 2] = [URL, "DOMINO_API_PROXY"];

#[derive(Clone, Attributes)]
pub struct Settings {
    /// A Domino Data Lab deployment, for the `gpufleet_domino_*` types.
    domino: Option<DominoSettings>,
}

#[derive(Clone, Default, Attributes)]
struct DominoSettings {
    /// The address of Domino as you open it in a browser. Or set `DOMINO_API_HOST`.
    #[attribute(check = check_url)]
    url: Option<String>,
    /// The address at which clients reach Model APIs, if that is not `url`. Inside a Domino workspace or job, where
    /// `DOMINO_API_HOST` is an internal address, it defaults to the one that Domino gives.
    #[attribute(check = check_url)]
    public_url: Option<String>,
    /// Other addresses of this same deployment, such as the one that it had before it moved. State records
    /// each object's address, and a plan fails if that is neither `url` nor one of these.
    #[attribute(check = check_url)]
    other_urls: BTreeSet<String>,
    /// The token of a service account, or a personal access token. Or set `DOMINO_API_TOKEN`.
    #[attribute(non_empty, conflicts_with = Self::TOKEN_FILE, conflicts_with = Self::API_KEY)]
    token: Option<Secret>,
    /// A file whose first line is a token. It is read again when the token expires. Or set `DOMINO_TOKEN_FILE`.
    #[attribute(non_empty, conflicts_with = Self::API_KEY)]
    token_file: Option<String>,
    /// A user's API key, which Domino is retiring in favour of tokens. Or set `DOMINO_USER_API_KEY`.
    #[attribute(non_empty)]
    api_key: Option<Secret>,
    #[attribute(flatten)]
    connection: Connection,
}

impl DominoSettings {
    /// The environment counts only if the block names no credential, so that it never acts as someone else.
    fn credentials(&self) -> Option<Credentials> {
        let is_configured =
            self.token.is_some() || self.token_file.is_some() || self.api_key.is_some();
        let variable = |name| if is_configured { Vec::new() } else { vec![name] };
        let token = token_from(self.token.clone(), &variable(TOKEN));
        let file = from_env(self.token_file.clone(), &variable(TOKEN_FILE));
        let key = token_from(self.api_key.clone(), &variable(API_KEY));
        token
            .map(Credentials::bearer)
            .or_else(|| file.map(Credentials::token_file))
            .or_else(|| key.map(|key| Credentials::header("x-domino-api-key", key)))
    }
}

/// A Domino deployment.
pub struct Domino {
    pub(super) client: Client,
    other_urls: Vec<String>,
    /// Empty until Domino is asked, if only Domino can tell.
    public_url: OnceCell<Option<Url>>,
    /// The ids in the list of projects, which a refresh fetches once for all of them.
    pub(super) listed_projects: OnceCell<BTreeSet<String>>,
}

impl Service for Domino {
    type Settings = Settings;

    async fn connect(settings: Settings) -> Result<Self> {
        let settings = settings.domino.unwrap_or_default();
        let url = from_env(settings.url.clone(), &[URL])
            .ok_or_else(|| missing_server("domino.url", URL))?;
        let credentials = settings
            .credentials()
            .ok_or_else(|| missing_setting("domino.token", &[TOKEN, TOKEN_FILE, API_KEY]))?;
        let client = Client::new(&VENDOR, base_url("domino.url", &url)?, &settings.connection)?;
        let other_urls =
            settings.other_urls.iter().map(|url| Ok(spelled(&base_url("domino.other_urls", url)?)));
        let public_url = match &settings.public_url {
            Some(given) => Some(base_url("domino.public_url", given)?),
            None => Some(client.base().clone()).filter(|url| !is_internal(url)),
        };
        Ok(Self {
            public_url: OnceCell::new_with(public_url.map(Some)),
            client: client.with_credentials(credentials),
            other_urls: other_urls.collect::<Result<_>>()?,
            listed_projects: OnceCell::new(),
        })
    }
}

impl Domino {
    /// Domino shows no id of a deployment, so its address stands for it.
    pub(super) fn url(&self) -> String {
        spelled(self.client.base())
    }

    /// Domino's address as its clients know it. The route that tells it is in neither of its API documents.
    pub(super) async fn public_url(&self, cx: &Context) -> Option<&Url> {
        let ask = || async {
            let site: serde_json::Value = self.client.get(["cliSiteConfig"]).send(cx).await.ok()?;
            base_url("host", site["host"].as_str()?).ok()
        };
        self.public_url.get_or_init(ask).await.as_ref()
    }

    /// Fails unless this is the deployment that state records for an object.
    pub(super) fn check_deployment(&self, url: &str) -> Result<()> {
        if self.other_urls.iter().any(|other| other == url) {
            return Ok(());
        }
        installation::ensure_same("Domino deployment", url, &self.url()).map_err(|problem| {
            problem
                .note(format!("If the two are one deployment, add {url:?} to `domino.other_urls`."))
        })
    }
}

fn is_internal(url: &Url) -> bool {
    let is_in = |variable| {
        let value = from_env(None, &[variable]).and_then(|it| base_url(variable, &it).ok());
        value.is_some_and(|it| spelled(&it) == spelled(url))
    };
    from_env(None, &[RUN_ID]).is_some() && INTERNAL_URLS.into_iter().any(is_in)
}

fn spelled(url: &Url) -> String {
    url.as_str().trim_end_matches('/').to_owned()
}

/// Any route may answer in any of three forms.
fn message(refusal: &Refusal) -> Option<String> {
    let Some(errors) = refusal.json["errors"].as_array() else {
        return refusal.string_at(&["/error", "/message"]);
    };
    let lines: Vec<_> = errors.iter().filter_map(|error| error.as_str()).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// A wrong host or path gets a web page, or nothing.
fn is_gone(refusal: &Refusal) -> bool {
    message(refusal).is_some() || refusal.text.contains("No model API found")
}

fn advice(refusal: &Refusal) -> Option<String> {
    let advice = match refusal.status {
        401 => {
            "Check `domino.token`: a service account's lasts four months by default. An API key \
             goes in `domino.api_key`."
        }
        403 if refusal.path.contains("/centralConfigSettings") => {
            "Settings need the permission EditCentralConfig, which customers of Domino Cloud do not have."
        }
        403 if refusal.path.contains("/hardwaretiers") => {
            "Reading tiers needs the permission ViewHardwareTiers, and changing them ManageHardwareTiers. \
             A token keeps the roles that its account had when it was made."
        }
        404 if !is_gone(refusal) => {
            "Check that `domino.url` is the address of Domino, and that it runs Domino 6."
        }
        _ => return None,
    };
    Some(advice.to_owned())
}
