//! The `runai` settings of the provider block, and the connection that they make.

use std::time::Duration;

use futures::future::BoxFuture;
use gpufleet_plugin::{Attributes, Context, Result, Secret, Service};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Mutex, OnceCell};

use super::api::Role;
use crate::http::{
    Client, Connection, Credentials, Refusal, Token, TokenSource, Vendor, base_url, check_url,
    from_env, missing_server, missing_setting, token_from,
};
use crate::installation::Installation;

static VENDOR: Vendor = Vendor { name: "Run:ai", message, is_gone, advice };

const URL: &str = "RUNAI_BASE_URL";

#[derive(Clone, Attributes)]
pub struct Settings {
    /// The NVIDIA Run:ai control plane, for the `gpufleet_runai_*` types.
    runai: Option<RunaiSettings>,
}

#[derive(Clone, Default, Attributes)]
struct RunaiSettings {
    /// The address of the Run:ai UI, such as `https://acme.run.ai`. Or set `RUNAI_BASE_URL`.
    #[attribute(check = check_url)]
    url: Option<String>,
    /// The client id of a service account, or of a user's access key. Or set `RUNAI_CLIENT_ID`.
    client_id: Option<String>,
    /// Its client secret. Or set `RUNAI_CLIENT_SECRET`.
    client_secret: Option<Secret>,
    #[attribute(flatten)]
    connection: Connection,
}

/// A Run:ai control plane.
pub struct Runai {
    /// Under `/api`.
    pub(super) client: Client,
    pub(super) installation: Installation,
    /// Held while an access rule is made, since the server lets two requests share one rule.
    pub(super) access_rule_lock: Mutex<()>,
    pub(super) roles: OnceCell<Vec<Role>>,
}

impl Service for Runai {
    type Settings = Settings;

    async fn connect(settings: Settings) -> Result<Self> {
        let RunaiSettings { url, client_id, client_secret, connection } =
            settings.runai.unwrap_or_default();
        let needed = |value, setting, variable| {
            from_env(value, &[variable]).ok_or_else(|| missing_setting(setting, &[variable]))
        };
        let url = from_env(url, &[URL]).ok_or_else(|| missing_server("runai.url", URL))?;
        let url = base_url("runai.url", &url)?;
        let address = url.as_str().trim_end_matches('/').to_owned();
        let client = Client::new(&VENDOR, url, &connection)?.under(["api"])?;
        let variable = ["RUNAI_CLIENT_SECRET"];
        let login = Login {
            client: client.clone(),
            id: needed(client_id, "runai.client_id", "RUNAI_CLIENT_ID")?,
            secret: token_from(client_secret, &variable)
                .ok_or_else(|| missing_setting("runai.client_secret", &variable))?,
        };
        Ok(Self {
            client: client.with_credentials(Credentials::renewable(login)),
            installation: Installation { kind: "Run:ai control plane", address },
            access_rule_lock: Mutex::new(()),
            roles: OnceCell::new(),
        })
    }
}

/// Exchanges client credentials for tokens, which last less time than a slow apply.
struct Login {
    client: Client,
    id: String,
    secret: Secret,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Issued {
    access_token: Secret,
    expires_in: Option<u64>,
}

impl TokenSource for Login {
    fn issue<'a>(&'a self, cx: &'a Context) -> BoxFuture<'a, Result<Token>> {
        Box::pin(async move {
            let body = json!({
                "grantType": "client_credentials",
                "clientId": self.id,
                "clientSecret": self.secret,
            });
            let request =
                self.client.post(["v1", "token"]).json(&body).hiding(self.secret.expose());
            let issued: Issued = request.repeatable(true).send(cx).await?;
            let lifetime =
                issued.expires_in.filter(|seconds| *seconds > 0).map(Duration::from_secs);
            Ok(Token { value: issued.access_token, lifetime })
        })
    }
}

/// An error is an object, a bare JSON string, or plain text.
fn message(refusal: &Refusal) -> Option<String> {
    let message = refusal.string_at(&["/message", ""])?;
    Some(match refusal.string_at(&["/details"]) {
        Some(details) if !message.contains(&details) => format!("{message}: {details}"),
        _ => message,
    })
}

/// A router or a gateway that knows no such path does not answer in the API's own form.
fn is_gone(refusal: &Refusal) -> bool {
    refusal.json["code"] == 404 && refusal.json["message"].is_string()
}

fn advice(refusal: &Refusal) -> Option<String> {
    let advice = match refusal.status {
        400 | 401 if refusal.path.ends_with("/token") => {
            "Check `runai.client_id` and `runai.client_secret`."
        }
        403 => {
            "Check that an access rule gives these credentials a role in this scope: a new service \
             account has none. If the object was deleted, remove it with `state rm`."
        }
        404 if !is_gone(refusal) => "Check that `runai.url` is the address of the Run:ai UI.",
        _ => return None,
    };
    Some(advice.to_owned())
}
