use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::settings::Access;
use super::target::{Target, resolve};

const PEM: &str = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";

fn kubeconfig(name: &str) -> String {
    format!(
        "current-context: {name}\n\
         clusters:\n- name: {name}\n  cluster:\n    server: https://{name}.test\n\
         users:\n- name: {name}\n  user:\n    tokenFile: token\n\
         contexts:\n- name: {name}\n  context: {{ cluster: {name}, user: {name} }}\n"
    )
}

async fn resolved(access: Access, variables: &[(&str, &str)]) -> Result<Target, String> {
    let env = |name: &str| {
        variables.iter().find(|(key, _)| *key == name).map(|(_, value)| value.to_string())
    };
    resolve(&access, &env).await.map_err(|problem| problem.to_string())
}

async fn error(access: Access, variables: &[(&str, &str)]) -> String {
    resolved(access, variables).await.err().unwrap()
}

fn raw(text: &str) -> Access {
    Access { config_raw: Some(text.into()), ..Access::default() }
}

fn host(address: &str) -> Access {
    Access { host: Some(address.to_owned()), ..Access::default() }
}

#[tokio::test]
async fn there_is_no_default() {
    let ambient =
        [("KUBECONFIG", "/somewhere"), ("HOME", "/home"), ("KUBERNETES_SERVICE_HOST", "pod.test")];
    assert!(
        error(Access::default(), &ambient).await.contains("No Kubernetes cluster is configured")
    );
}

#[tokio::test]
async fn sources_are_never_blended() {
    let variables =
        [("KUBE_HOST", "other.test"), ("KUBE_TOKEN", "secret"), ("KUBE_CONFIG_PATH", "/nowhere")];
    let target = resolved(raw(&kubeconfig("a")), &variables).await.unwrap();
    assert!(
        target.config.cluster_url == "https://a.test/" && target.config.auth_info.token.is_none()
    );
    assert!(
        error(Access::default(), &variables).await.contains("Both KUBE_CONFIG_PATH and KUBE_HOST")
    );

    let token_alone = Access { token: Some("secret".into()), ..Access::default() };
    assert!(
        error(token_alone, &[("KUBE_CONFIG_PATH", "/nowhere")])
            .await
            .contains("No Kubernetes cluster")
    );
}

#[tokio::test]
async fn a_host_needs_no_scheme_and_takes_its_missing_credentials_from_the_environment() {
    let target = resolved(host("api.test:6443"), &[("KUBE_TOKEN", "secret\n")]).await.unwrap();
    assert!(
        target.config.cluster_url == "https://api.test:6443/"
            && target.config.auth_info.token.is_some()
    );
    assert_eq!(target.origin, "kubernetes.host");
}

#[tokio::test]
async fn a_certificate_authority_is_pem_or_base64_however_it_was_saved() {
    for text in [
        PEM.to_owned(),
        format!("\u{feff}{}\r\n", PEM.replace('\n', "\r\n")),
        STANDARD.encode(PEM) + "\n",
    ] {
        let access = Access { cluster_ca_certificate: Some(text), ..host("api.test") };
        assert_eq!(resolved(access, &[]).await.unwrap().config.root_cert, Some(vec![vec![0; 3]]));
    }
    let path = Access { cluster_ca_certificate: Some("~/ca.crt".to_owned()), ..host("api.test") };
    assert!(error(path, &[]).await.contains("file(...)"));
}

#[tokio::test]
async fn a_kubeconfig_is_read_however_it_was_saved() {
    let (folder, text) = (tempfile::tempdir().unwrap(), kubeconfig("a"));
    let json =
        serde_json::to_string_pretty(&kube::config::Kubeconfig::from_yaml(&text).unwrap()).unwrap();
    let utf16: Vec<_> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [
        text.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{text}").into_bytes(),
        json.into_bytes(),
        utf16,
    ] {
        std::fs::write(folder.path().join("config"), bytes).unwrap();
        let access = Access { config_path: Some("~/config".to_owned()), ..Access::default() };
        let config =
            resolved(access, &[("HOME", folder.path().to_str().unwrap())]).await.unwrap().config;
        assert_eq!(config.cluster_url, "https://a.test/");
        assert_eq!(config.auth_info.token_file.as_deref(), folder.path().join("token").to_str());
    }
}

#[tokio::test]
async fn several_files_are_merged_and_the_first_sets_the_context() {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["a", "b"].map(|name| {
        std::fs::write(folder.path().join(name), kubeconfig(name)).unwrap();
        folder.path().join(name)
    });
    let list = std::env::join_paths(paths).unwrap().into_string().unwrap();
    let server = async |more: (&str, &str)| {
        resolved(Access::default(), &[("KUBE_CONFIG_PATHS", &list), more])
            .await
            .unwrap()
            .config
            .cluster_url
    };
    assert_eq!(server(("", "")).await, "https://a.test/");
    assert_eq!(server(("KUBE_CTX", "b")).await, "https://b.test/");
}

#[tokio::test]
async fn a_missing_context_or_user_is_an_error() {
    let typo = Access { config_context: Some("prdo".to_owned()), ..raw(&kubeconfig("prod")) };
    assert!(error(typo, &[]).await.contains("Did you mean \"prod\"?"));
    assert!(
        error(raw(&kubeconfig("a").replace("user: a }", "user: b }")), &[])
            .await
            .contains("no user \"b\"")
    );
}

#[tokio::test]
async fn a_damaged_kubeconfig_is_never_quoted() {
    let problem = error(raw("users:\n- name: a\n  user: { token: hunter2\nclusters: ["), &[]).await;
    assert!(problem.contains("line") && !problem.contains("hunter2"), "{problem}");
}
