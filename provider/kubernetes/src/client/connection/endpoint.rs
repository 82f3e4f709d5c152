//! One server and one user, whichever source named them.

use std::env;
use std::path::Path;

use gpufleet_plugin::text;
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, KubeConfigOptions, Kubeconfig, NamedAuthInfo, NamedCluster,
    NamedContext,
};
use secrecy::ExposeSecret;

use super::{credentials, route};

pub struct Endpoint {
    pub cluster: Cluster,
    pub user: AuthInfo,
    /// The one that a kubeconfig's context names.
    pub namespace: Option<String>,
}

impl Endpoint {
    /// Reads the certificates, and takes what kubectl takes and kube would refuse or panic on.
    pub async fn load(self) -> Result<Config, String> {
        let Self { mut cluster, user, namespace } = self;
        let server = given(cluster.server).ok_or("the cluster has no server.")?;
        cluster.server = Some(route::server(&server)?.to_string());
        let own_proxy = given(cluster.proxy_url).as_deref().map(route::proxy).transpose()?;
        cluster.proxy_url = own_proxy.as_ref().map(ToString::to_string);
        cluster.tls_server_name = given(cluster.tls_server_name);
        cluster.certificate_authority_data = pem(
            "the certificate authority",
            cluster.certificate_authority_data,
            cluster.certificate_authority.take(),
        )
        .await?;

        let kubeconfig =
            Self { cluster, user: with_credentials(user).await?, namespace }.into_kubeconfig();
        let config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await;
        let mut config = config.map_err(|error| format!("{error}."))?;
        // As in kubectl, HTTPS_PROXY and NO_PROXY yield to the cluster's own proxy.
        let no_proxy = ["NO_PROXY", "no_proxy"].iter().find_map(|name| given(env::var(name).ok()));
        let is_direct = route::is_direct(&config.cluster_url, &no_proxy.unwrap_or_default());
        config.proxy_url = own_proxy.or(config.proxy_url.filter(|_| !is_direct));
        // kube would repeat any request fifteen times, unseen and past a stop. We retry ourselves.
        config.default_retry = false;
        Ok(config)
    }

    fn into_kubeconfig(self) -> Kubeconfig {
        let name = || "provider".to_owned();
        let context = Context {
            cluster: name(),
            user: Some(name()),
            namespace: self.namespace,
            ..Context::default()
        };
        Kubeconfig {
            clusters: vec![NamedCluster {
                name: name(),
                cluster: Some(self.cluster),
                ..NamedCluster::default()
            }],
            auth_infos: vec![NamedAuthInfo {
                name: name(),
                auth_info: Some(self.user),
                ..NamedAuthInfo::default()
            }],
            contexts: vec![NamedContext {
                name: name(),
                context: Some(context),
                ..NamedContext::default()
            }],
            current_context: Some(name()),
            ..Kubeconfig::default()
        }
    }
}

async fn with_credentials(mut user: AuthInfo) -> Result<AuthInfo, String> {
    let token = match user.auth_provider.take() {
        None => given(user.token.map(|token| token.expose_secret().to_owned())),
        Some(mut provider) => {
            let token = provider.config.remove("id-token").filter(|_| provider.name == "oidc");
            Some(token.ok_or(
                "the user's `auth-provider` is not supported, unless it is `oidc` with an \
                 `id-token`. Use an `exec` plugin in its place.",
            )?)
        }
    };
    let token = token.as_deref().map(credentials::token).transpose();
    user.token = token.map_err(|flaw| format!("the token {flaw}."))?;
    user.token_file = given(user.token_file);
    user.username = given(user.username);
    user.impersonate = given(user.impersonate);

    let certificate = user.client_certificate_data;
    let certificate =
        pem("the client certificate", certificate, user.client_certificate.take()).await?;
    let key = user.client_key_data.map(|key| key.expose_secret().to_owned());
    let key = pem("the client key", key, user.client_key.take()).await?;
    if certificate.is_some() != key.is_some() {
        return Err("a client certificate and its key go together. Give both.".to_owned());
    }
    (user.client_certificate_data, user.client_key_data) = (certificate, key.map(Into::into));
    Ok(user)
}

/// Base64 of the PEM that is given in place, or else in a file.
async fn pem(
    what: &str,
    data: Option<String>,
    file: Option<String>,
) -> Result<Option<String>, String> {
    let (text, complaint) = match (given(data), given(file)) {
        (Some(text), _) => (
            text,
            "is neither PEM nor base64 of PEM. For a path, use `file(...)`, or in a kubeconfig \
             the key without `-data`"
                .to_owned(),
        ),
        (None, Some(path)) => {
            (text::read_file(what, Path::new(&path)).await?, format!("{path} is not PEM"))
        }
        (None, None) => return Ok(None),
    };
    credentials::encoded_pem(&text).map(Some).ok_or_else(|| format!("{what} {complaint}."))
}

/// Tools written in Go mean "unset" by an empty string.
pub fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
