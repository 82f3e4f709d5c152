//! Turns the settings and the environment into one server and one set of credentials.

use std::path::{Path, PathBuf};

use gpufleet_plugin::{Problem, Result, Secret, WrongServer};
use kube::Config;
use kube::config::{AuthInfo, Cluster, ExecConfig, KubeConfigOptions};

use super::endpoint::{Endpoint, given};
use super::settings::{Access, Exec};
use super::{kubeconfig, route};

const UNUSABLE: &str = "Unusable Kubernetes settings";

/// Where a pod's credentials are mounted.
const SERVICE_ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// Reads an environment variable.
pub type Environment<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// A server, and where in the settings it came from.
pub struct Target {
    pub config: Config,
    pub origin: String,
}

enum Source {
    Files(Vec<PathBuf>),
    Raw(Secret),
    Host(String),
    InCluster,
}

/// The environment chooses the source only if the block does not, and only fills in that source's gaps.
pub async fn resolve(access: &Access, env: Environment<'_>) -> Result<Target> {
    // Variables from a file or a CI system often end in a line break.
    let env = &|name: &str| given(env(name).map(|value| value.trim().to_owned()));
    let (source, setting) = match source_in_block(access, env) {
        Some(source) => source,
        None => source_in_environment(access, env)?,
    };
    let unusable = |reason: String| Problem::new(UNUSABLE, format!("In {setting}: {reason}"));
    let (endpoint, detail) = source.endpoint(access, env).await.map_err(unusable)?;
    let mut config = endpoint.load().await.map_err(unusable)?;
    adjust_route(&mut config, access, env)?;
    Ok(Target { config, origin: format!("{setting}{detail}") })
}

impl Source {
    /// Also returns what an error adds to the setting's name.
    async fn endpoint(
        self,
        access: &Access,
        env: Environment<'_>,
    ) -> Result<(Endpoint, String), String> {
        let (kubeconfig, files) = match self {
            Self::InCluster => return Ok((in_pod(SERVICE_ACCOUNT.as_ref(), env)?, String::new())),
            Self::Host(host) => return Ok((for_host(host, access, env), String::new())),
            Self::Raw(text) => (kubeconfig::parse(text.expose())?, String::new()),
            Self::Files(paths) => {
                let names: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
                (kubeconfig::read(&paths).await?, format!(" ({})", names.join(", ")))
            }
        };
        let options = KubeConfigOptions {
            context: access.config_context.clone().or_else(|| env("KUBE_CTX")),
            cluster: access.config_context_cluster.clone().or_else(|| env("KUBE_CTX_CLUSTER")),
            user: access.config_context_auth_info.clone().or_else(|| env("KUBE_CTX_AUTH_INFO")),
        };
        let (endpoint, context) = kubeconfig::select(kubeconfig, &options)?;
        Ok((endpoint, format!("{files}, context {context:?}")))
    }
}

fn source_in_block(access: &Access, env: Environment<'_>) -> Option<(Source, &'static str)> {
    let files =
        |paths: &[String]| Source::Files(paths.iter().map(|path| expand_home(path, env)).collect());
    if let Some(path) = &access.config_path {
        Some((files(std::slice::from_ref(path)), "kubernetes.config_path"))
    } else if !access.config_paths.is_empty() {
        Some((files(&access.config_paths), "kubernetes.config_paths"))
    } else if let Some(text) = &access.config_raw {
        Some((Source::Raw(text.clone()), "kubernetes.config_raw"))
    } else if let Some(host) = &access.host {
        Some((Source::Host(host.clone()), "kubernetes.host"))
    } else {
        access.in_cluster.then_some((Source::InCluster, "kubernetes.in_cluster"))
    }
}

fn source_in_environment(access: &Access, env: Environment<'_>) -> Result<(Source, &'static str)> {
    let files = |list: String| {
        let paths = std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty());
        Source::Files(paths.map(|path| expand_home(&path.to_string_lossy(), env)).collect())
    };
    let candidates = [
        (
            "KUBE_CONFIG_PATH",
            env("KUBE_CONFIG_PATH").map(|path| Source::Files(vec![expand_home(&path, env)])),
        ),
        ("KUBE_CONFIG_PATHS", env("KUBE_CONFIG_PATHS").map(files)),
        ("KUBE_HOST", env("KUBE_HOST").map(Source::Host)),
    ];
    // Credentials in the block are for a host, and a null `host` beside them must not select a kubeconfig.
    let needs_host = has_credentials(access) || access.cluster_ca_certificate.is_some();
    let needs_file = access.config_context.is_some();
    let fits =
        |source: &Source| if matches!(source, Source::Host(_)) { !needs_file } else { !needs_host };
    let mut found =
        candidates.into_iter().filter_map(|(name, source)| Some((source.filter(fits)?, name)));
    match (found.next(), found.next()) {
        (Some(source), None) => Ok(source),
        (Some((_, first)), Some((_, second))) => Err(Problem::new(
            "More than one way to reach the cluster",
            format!(
                "Both {first} and {second} are set. Unset one, or choose in the provider's `kubernetes`."
            ),
        )),
        (None, _) => Err(Problem::new(
            "No Kubernetes cluster is configured",
            "Set `kubernetes = { config_path = \"~/.kube/config\" }` in the provider block, or give `host` and \
             its credentials there, or export KUBE_CONFIG_PATH. There is no default, so that a run cannot reach \
             the wrong cluster by accident.",
        )
        .because_of(WrongServer::NotGiven { variable: "KUBE_CONFIG_PATH" })),
    }
}

fn has_credentials(access: &Access) -> bool {
    access.token.is_some()
        || access.token_file.is_some()
        || access.exec.is_some()
        || access.client_certificate.is_some()
}

fn expand_home(path: &str, env: Environment<'_>) -> PathBuf {
    let home = env("HOME").or_else(|| env("USERPROFILE"));
    match (path.strip_prefix("~/").or_else(|| path.strip_prefix("~\\")), home) {
        (Some(rest), Some(home)) => PathBuf::from(home).join(rest),
        _ => path.into(),
    }
}

fn for_host(host: String, access: &Access, env: Environment<'_>) -> Endpoint {
    let credential = |name: &str| env(name).filter(|_| !has_credentials(access));
    let exposed =
        |secret: &Option<Secret>| secret.as_ref().map(|secret| secret.expose().to_owned());
    let ca = access.cluster_ca_certificate.clone().or_else(|| env("KUBE_CLUSTER_CA_CERT_DATA"));
    let certificate =
        access.client_certificate.clone().or_else(|| credential("KUBE_CLIENT_CERT_DATA"));
    let key = exposed(&access.client_key)
        .or_else(|| certificate.as_ref().and(env("KUBE_CLIENT_KEY_DATA")));

    let cluster =
        Cluster { server: Some(host), certificate_authority_data: ca, ..Cluster::default() };
    let user = AuthInfo {
        token: exposed(&access.token).or_else(|| credential("KUBE_TOKEN")).map(Into::into),
        token_file: access
            .token_file
            .as_ref()
            .map(|path| expand_home(path, env).to_string_lossy().into_owned()),
        client_certificate_data: certificate,
        client_key_data: key.map(Into::into),
        exec: access.exec.as_ref().map(exec_config),
        ..AuthInfo::default()
    };
    Endpoint { cluster, user, namespace: None }
}

/// The server that the kubelet names, and the service account that it mounts in `folder`.
pub(super) fn in_pod(folder: &Path, env: Environment<'_>) -> Result<Endpoint, &'static str> {
    let (host, port) = env("KUBERNETES_SERVICE_HOST").zip(env("KUBERNETES_SERVICE_PORT")).ok_or(
        "this is not a pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not both set.",
    )?;
    let host = if host.contains(':') { format!("[{host}]") } else { host };
    let file = |name| Some(folder.join(name).to_string_lossy().into_owned());
    let cluster = Cluster {
        server: Some(format!("https://{host}:{port}")),
        certificate_authority: file("ca.crt"),
        ..Cluster::default()
    };
    let user = AuthInfo { token_file: file("token"), ..AuthInfo::default() };
    Ok(Endpoint { cluster, user, namespace: None })
}

fn exec_config(exec: &Exec) -> ExecConfig {
    let variable = |(name, value): (&String, &Secret)| {
        [("name".to_owned(), name.clone()), ("value".to_owned(), value.expose().to_owned())].into()
    };
    ExecConfig {
        api_version: Some(exec.api_version.clone()),
        command: Some(exec.command.clone()),
        args: Some(exec.args.clone()),
        env: Some(exec.env.iter().map(variable).collect()),
        ..ExecConfig::default()
    }
}

/// Applies the settings that concern the way to the server, whichever source named it.
fn adjust_route(config: &mut Config, access: &Access, env: Environment<'_>) -> Result<()> {
    if let Some(name) = access.tls_server_name.clone().or_else(|| env("KUBE_TLS_SERVER_NAME")) {
        config.tls_server_name = given(Some(name));
    }
    // A cluster's own proxy has passed this check already, so only HTTPS_PROXY can fail it.
    let proxies = [
        ("kubernetes.proxy_url", access.proxy_url.as_ref().map(|url| url.expose().to_owned())),
        ("KUBE_PROXY_URL", env("KUBE_PROXY_URL")),
        ("HTTPS_PROXY", config.proxy_url.as_ref().map(ToString::to_string)),
    ];
    if let Some((setting, url)) = proxies.into_iter().find_map(|(it, url)| Some((it, given(url)?)))
    {
        let unusable = |reason| Problem::new(UNUSABLE, format!("In {setting}: {reason}"));
        config.proxy_url = Some(route::proxy(&url).map_err(unusable)?);
    }
    let from_environment = match env("KUBE_INSECURE").map(|text| text.to_lowercase()).as_deref() {
        None => None,
        Some("true" | "1") => Some(true),
        Some("false" | "0") => Some(false),
        Some(_) => return Err(Problem::new(UNUSABLE, "KUBE_INSECURE must be `true` or `false`.")),
    };
    config.accept_invalid_certs =
        access.insecure.or(from_environment).unwrap_or(config.accept_invalid_certs);
    Ok(())
}
