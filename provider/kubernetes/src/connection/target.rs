//! Turns the settings and the environment into one server and one set of credentials.

use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gpufleet_plugin::{Problem, Result, Secret};
use kube::Config;
use kube::config::{
    AuthInfo, Cluster, Context, ExecConfig, KubeConfigOptions, Kubeconfig, NamedAuthInfo,
    NamedCluster, NamedContext,
};

use super::kubeconfig;
use super::settings::{Access, Exec};

/// Reads an environment variable, taking an empty one as unset.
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
    let (source, setting) = match source_in_block(access, env) {
        Some(source) => source,
        None => source_in_environment(access, env)?,
    };
    let mut origin = setting.to_owned();
    let unusable = |reason: String| {
        Problem::new("Unusable Kubernetes settings", format!("In {setting}: {reason}"))
    };
    let options = KubeConfigOptions {
        context: access.config_context.clone().or_else(|| env("KUBE_CTX")),
        cluster: access.config_context_cluster.clone().or_else(|| env("KUBE_CTX_CLUSTER")),
        user: access.config_context_auth_info.clone().or_else(|| env("KUBE_CTX_AUTH_INFO")),
    };
    let mut config = match source {
        Source::InCluster => Config::incluster()
            .map_err(|error| unusable(format!("this is not a pod ({error}).")))?,
        Source::Host(host) => {
            let direct = for_host(&host, access, env).map_err(unusable)?;
            kubeconfig::select(direct, &KubeConfigOptions::default()).await.map_err(unusable)?.0
        }
        Source::Raw(text) => {
            let parsed = kubeconfig::parse(text.expose()).map_err(unusable)?;
            let (config, context) = kubeconfig::select(parsed, &options).await.map_err(unusable)?;
            origin += &format!(", context {context:?}");
            config
        }
        Source::Files(paths) => {
            let merged = kubeconfig::read(&paths).map_err(unusable)?;
            let (config, context) = kubeconfig::select(merged, &options).await.map_err(unusable)?;
            let paths: Vec<_> = paths.iter().map(|path| path.display().to_string()).collect();
            origin += &format!(" ({}), context {context:?}", paths.join(", "));
            config
        }
    };
    adjust_route(&mut config, access, env)?;
    Ok(Target { config, origin })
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
        )),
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

/// Describes a host as a kubeconfig, so that both kinds of source are loaded by the same rules.
fn for_host(host: &str, access: &Access, env: Environment<'_>) -> Result<Kubeconfig, String> {
    let credential = |name: &str| env(name).filter(|_| !has_credentials(access));
    let exposed =
        |secret: &Option<Secret>| secret.as_ref().map(|secret| secret.expose().to_owned());
    let ca = access.cluster_ca_certificate.clone().or_else(|| env("KUBE_CLUSTER_CA_CERT_DATA"));
    let certificate =
        access.client_certificate.clone().or_else(|| credential("KUBE_CLIENT_CERT_DATA"));
    let key = exposed(&access.client_key)
        .or_else(|| certificate.as_ref().and(env("KUBE_CLIENT_KEY_DATA")));
    if certificate.is_some() != key.is_some() {
        return Err("`client_certificate` and `client_key` go together. Give both.".to_owned());
    }

    let host = host.trim();
    let cluster = Cluster {
        server: Some(if host.contains("://") {
            host.to_owned()
        } else {
            format!("https://{host}")
        }),
        certificate_authority_data: encoded_pem("cluster_ca_certificate", ca)?,
        ..Cluster::default()
    };
    let user = AuthInfo {
        token: exposed(&access.token)
            .or_else(|| credential("KUBE_TOKEN"))
            .map(|token| token.trim().to_owned().into()),
        token_file: access
            .token_file
            .as_ref()
            .map(|path| expand_home(path, env).to_string_lossy().into_owned()),
        client_certificate_data: encoded_pem("client_certificate", certificate)?,
        client_key_data: encoded_pem("client_key", key)?.map(Into::into),
        exec: access.exec.as_ref().map(exec_config),
        ..AuthInfo::default()
    };
    let name = || "provider".to_owned();
    let context = Context { cluster: name(), user: Some(name()), ..Context::default() };
    Ok(Kubeconfig {
        clusters: vec![NamedCluster {
            name: name(),
            cluster: Some(cluster),
            ..NamedCluster::default()
        }],
        auth_infos: vec![NamedAuthInfo {
            name: name(),
            auth_info: Some(user),
            ..NamedAuthInfo::default()
        }],
        contexts: vec![NamedContext {
            name: name(),
            context: Some(context),
            ..NamedContext::default()
        }],
        current_context: Some(name()),
        ..Kubeconfig::default()
    })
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

/// Takes PEM, or base64 of PEM as cloud modules often output it, and gives the latter.
fn encoded_pem(name: &str, text: Option<String>) -> Result<Option<String>, String> {
    let Some(text) = text else { return Ok(None) };
    let compact: String = text.split_whitespace().collect();
    let pem = STANDARD
        .decode(compact)
        .ok()
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .unwrap_or(text);
    let Some(start) = pem.find("-----BEGIN") else {
        return Err(format!(
            "`{name}` is neither PEM nor base64 of PEM. For a path, use `file(...)`."
        ));
    };
    Ok(Some(STANDARD.encode(format!("{}\n", pem.split_at(start).1.trim()))))
}

/// Applies the settings that concern the way to the server, whichever source named it.
fn adjust_route(config: &mut Config, access: &Access, env: Environment<'_>) -> Result<()> {
    let invalid = |detail: &'static str| Problem::new("Unusable Kubernetes settings", detail);
    if let Some(name) = access.tls_server_name.clone().or_else(|| env("KUBE_TLS_SERVER_NAME")) {
        config.tls_server_name = Some(name).filter(|name| !name.is_empty());
    }
    let proxy = access
        .proxy_url
        .as_ref()
        .map(|url| url.expose().to_owned())
        .or_else(|| env("KUBE_PROXY_URL"));
    if let Some(proxy) = proxy.filter(|proxy| !proxy.is_empty()) {
        let uri = proxy.trim().parse::<http::Uri>().ok();
        let uri = uri.filter(|uri| {
            matches!(uri.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"))
        });
        config.proxy_url =
            Some(uri.ok_or_else(|| invalid("The proxy must be an http, https or socks5 URL."))?);
    }
    let from_environment = match env("KUBE_INSECURE").map(|text| text.to_lowercase()).as_deref() {
        None => None,
        Some("true" | "1") => Some(true),
        Some("false" | "0") => Some(false),
        Some(_) => return Err(invalid("KUBE_INSECURE must be `true` or `false`.")),
    };
    config.accept_invalid_certs =
        access.insecure.or(from_environment).unwrap_or(config.accept_invalid_certs);
    // kube would repeat any request fifteen times, unseen and past a stop. We retry ourselves.
    config.default_retry = false;
    Ok(())
}
