//! One connection to one cluster, with credentials that renew themselves.

mod credentials;
mod endpoint;
mod exec;
mod kubeconfig;
mod route;
mod settings;
mod target;
#[cfg(test)]
mod tests;

use std::time::Duration;

use gpufleet_plugin::{Result, Secret, text};
use kube::{Client, Config};
use secrecy::ExposeSecret;
pub use settings::Access;
use tokio::sync::Mutex;
use tokio::time::Instant;

pub const SYSTEM_NAMESPACE: &str = "kube-system";

/// A kubelet rotates a projected token long before it expires, so this is soon enough.
const TOKEN_FILE_LIFETIME: Duration = Duration::from_mins(1);

/// Credentials are renewed this long before they expire, or halfway there if that is later.
const RENEWAL_MARGIN: Duration = Duration::from_secs(30);

const NOT_PEM: &str = "the command's certificate or key is not PEM.";

pub struct Connection {
    config: Config,
    /// The server and where its setting came from, for errors.
    pub description: String,
    /// Held across a renewal, so that parallel calls share it.
    current: Mutex<Option<Login>>,
}

/// A client with one issue of the credentials.
#[derive(Clone)]
pub struct Login {
    pub client: Client,
    pub token: Option<Secret>,
    issued: Instant,
    renew_at: Option<Instant>,
}

impl Connection {
    /// The namespace of the kubeconfig's context, or else `default`.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }

    /// Reads the settings and files. Nothing is sent, and no command is run, until the first request.
    pub async fn new(access: &Access) -> Result<Self> {
        let env = |name: &str| std::env::var(name).ok();
        let target::Target { config, origin } = target::resolve(access, &env).await?;
        let url = &config.cluster_url;
        // Built from its parts, since a URL can hold a password.
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!(
            "{}://{}{port}",
            url.scheme_str().unwrap_or("https"),
            url.host().unwrap_or_default()
        );
        Ok(Self {
            config,
            description: format!("{server}, from {origin}"),
            current: Mutex::default(),
        })
    }

    pub async fn login(&self) -> Result<Login, String> {
        let mut current = self.current.lock().await;
        if let Some(login) =
            current.as_ref().filter(|login| login.renew_at.is_none_or(|at| Instant::now() < at))
        {
            return Ok(login.clone());
        }
        Ok(current.insert(self.renew().await?).clone())
    }

    /// Drops credentials that the server refused. Returns whether there can be new ones.
    pub async fn reject(&self, refused: &Login) -> bool {
        self.current.lock().await.take_if(|login| login.issued == refused.issued);
        self.config.auth_info.exec.is_some() || self.config.auth_info.token_file.is_some()
    }

    async fn renew(&self) -> Result<Login, String> {
        let mut config = self.config.clone();
        let user = &mut config.auth_info;
        let mut lifetime = None;
        if let Some(command) = user.exec.take() {
            let credential = exec::run(&command).await?;
            tracing::debug!("ran the credential command");
            lifetime =
                credential.lifetime().map(|left| left.saturating_sub(RENEWAL_MARGIN).max(left / 2));
            let token = credential.token.map(|token| credentials::token(token.expose()));
            user.token =
                token.transpose().map_err(|flaw| format!("the command's token {flaw}."))?;
            if let (Some(certificate), Some(key)) =
                (credential.client_certificate_data, credential.client_key_data)
            {
                let pem = |text| credentials::encoded_pem(text).ok_or(NOT_PEM);
                user.client_certificate_data = Some(pem(&certificate)?);
                user.client_key_data = Some(pem(key.expose())?.into());
            }
        } else if let Some(path) = user.token_file.take() {
            let token =
                credentials::token(&text::read_file("the token file", path.as_ref()).await?);
            user.token = Some(token.map_err(|flaw| format!("the token file {path} {flaw}."))?);
            lifetime = Some(TOKEN_FILE_LIFETIME);
        }
        let token = user.token.as_ref().map(|token| token.expose_secret().into());
        let client = Client::try_from(config)
            .map_err(|error| format!("the client cannot be set up: {error}"))?;
        let issued = Instant::now();
        Ok(Login {
            client,
            token,
            issued,
            renew_at: lifetime.and_then(|lifetime| issued.checked_add(lifetime)),
        })
    }
}
