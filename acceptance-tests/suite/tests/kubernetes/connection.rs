use std::collections::BTreeSet;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use gpufleet_sandbox::{Answer, Connection, Sandbox};
use gpufleet_suite::{Action, Cli, Stack, unique};
use serde_json::json;

const PROJECT: &str = "gpufleet_project.p";

/// A project that is left in the sandbox, which is the quickest thing to apply.
pub fn project() -> String {
    format!("resource \"gpufleet_project\" \"p\" {{\nname = {:?}\n}}\n", unique("reach"))
}

fn provider(kubernetes: &str) -> String {
    format!("provider \"gpufleet\" {{\nkubernetes = {{\n{kubernetes}\n}}\n}}\n")
}

pub fn at(connection: &Connection, credentials: &str) -> String {
    provider(&format!(
        "host = {:?}\ncluster_ca_certificate = {:?}\n{credentials}",
        connection.host, connection.ca
    ))
}

/// A credential plugin that runs `script`, in which `credential TOKEN [EXPIRY]` prints its answer.
fn plugin(stack: &Stack, script: &str) -> String {
    let credential = r#"credential() { echo "{\"status\": {\"token\": \"$1\"${2:+, \"expirationTimestamp\": \"$2\"}}}"; }"#;
    let path =
        stack.write("plugin", format!("#!/bin/sh\n{credential}\necho run >> runs\n{script}\n"));
    std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
    format!(
        "exec = {{ command = \"sh\", args = [{path:?}], env = {{ TOKEN = {:?} }} }}",
        Sandbox::shared().connection().token
    )
}

fn plugin_runs(stack: &Stack) -> usize {
    let runs = std::fs::read_to_string(stack.dir().join("runs")).unwrap().lines().count();
    stack.write("runs", "");
    runs
}

/// In UTF-16, with CRLF after every line.
fn as_powershell_saves(text: &str) -> Vec<u8> {
    let text = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_to_connect_reaches_the_cluster() {
    let (sandbox, hcl) = (Sandbox::shared(), project());
    let (connection, stack) =
        (sandbox.connection(), Stack::new(Cli::Tofu, sandbox.provider_block("")));
    stack.apply(&hcl);
    let identity = sandbox.client_certificate("admin", "system:masters");
    let token_file = stack.dir().join("token");
    std::fs::write(&token_file, as_powershell_saves(&connection.token)).unwrap();
    let bare_host = connection.host.trim_start_matches("https://");
    let certified = json!({ "status": { "clientCertificateData": identity.certificate, "clientKeyData": identity.key } });
    stack.write("certified.json", certified.to_string());
    let by_hand = format!(
        "current-context: c
contexts: [{{ name: c, context: {{ cluster: c, user: me }} }}]
clusters: [{{ name: c, cluster: {{ server: {bare_host:?}, certificate-authority: ca.crt }} }}]
users: [{{ name: me, user: {{ client-certificate: me.crt, client-key: ../kube/me.key }} }}]"
    );
    for (name, text) in [
        ("config", &by_hand),
        ("ca.crt", &connection.ca),
        ("me.crt", &identity.certificate),
        ("me.key", &identity.key),
    ] {
        std::fs::write(stack.write(&format!("kube/{name}"), ""), as_powershell_saves(text))
            .unwrap();
    }
    let ways = [
        provider("config_path = \"kube/config\""),
        provider(&format!(
            "config_path = {:?}\nconfig_context = \"sandbox\"",
            sandbox.kubeconfig_path()
        )),
        provider(&format!("config_raw = {:?}", connection.kubeconfig())),
        provider(&format!(
            "host = {bare_host:?}\ncluster_ca_certificate = {:?}\ntoken_file = {token_file:?}",
            connection.ca_base64()
        )),
        provider(&format!("host = {bare_host:?}\ninsecure = true\ntoken = {:?}", connection.token)),
        at(
            connection,
            &format!(
                "client_certificate = {:?}\nclient_key = {:?}",
                identity.certificate, identity.key
            ),
        ),
        at(connection, "exec = { command = \"cat\", args = [\"certified.json\"] }"),
        at(connection, &format!("token = {:?}\ntls_server_name = \"localhost\"", connection.token)),
    ];
    for way in ways {
        stack.set_provider(way);
        stack.plan(&hcl).assert_empty().assert_no_warnings();
    }
    stack.set_provider(at(connection, "tls_server_name = \"other.test\""));
    stack.plan_error(&hcl).assert_error("other.test");
    stack.set_provider(provider("in_cluster = true"));
    stack.plan_error(&hcl).assert_error("this is not a pod");
}

#[test]
fn a_credential_plugin_runs_once_for_all_and_again_on_expiry_or_refusal() {
    let (connection, stack) = (Sandbox::shared().connection(), Stack::new(Cli::Tofu, ""));
    let hcl: String =
        (0..8).map(|index| project().replace("\"p\"", &format!("\"p{index}\""))).collect();
    stack.set_provider(at(connection, &plugin(&stack, "credential $TOKEN 2999-01-01T00:00:00Z")));
    stack.apply_only(&hcl);
    assert_eq!(plugin_runs(&stack), 1);

    stack.set_provider(at(connection, &plugin(&stack, "credential $TOKEN 2000-01-01T00:00:00Z")));
    stack.plan(&hcl).assert_empty();
    assert!(plugin_runs(&stack) > 1);

    let revoked_first =
        "if [ $(wc -l < runs) = 1 ]; then credential revoked; else credential $TOKEN; fi";
    stack.set_provider(at(connection, &plugin(&stack, revoked_first)));
    stack.plan(&hcl).assert_empty();
    assert_eq!(plugin_runs(&stack), 2);
}

#[test]
fn a_failure_to_connect_names_the_server_and_its_setting_and_leaves_state_alone() {
    let (connection, hcl) = (Sandbox::shared().connection(), project());
    let stack = Stack::new(Cli::Tofu, connection.provider_block("")).capture_logs();
    stack.apply(&hcl);
    let before = stack.get(PROJECT, "");
    let closed = Sandbox::shared().proxy();
    closed.intercept(|_| Answer::text(404, "<html>No such site</html>"));
    let vacant = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let failing =
        plugin(&stack, "credential marker-in-output; echo 'profile not found' >&2; exit 3");
    let cases = [
        (
            at(connection, "token = \"marker-token\""),
            connection.host.clone(),
            "credentials were refused",
        ),
        (at(connection, &failing), connection.host.clone(), "profile not found"),
        (provider(&format!("host = \"{vacant}\"")), vacant.to_string(), "cannot be reached"),
        (
            closed.provider_block(""),
            closed.connection().host.clone(),
            "not from the Kubernetes API",
        ),
    ];
    for (block, server, cause) in cases {
        stack.set_provider(block);
        let errors = stack.apply_error(&hcl);
        errors.assert_error(cause).assert_mentions(&format!("{server}, from kubernetes.host"));
        assert!(!errors.to_string().contains("marker-"));
        assert_eq!(stack.get(PROJECT, ""), before);
    }
    let logs = stack.logs();
    assert!(
        logs.contains("kubernetes request")
            && !logs.contains("marker-")
            && !logs.contains(&connection.token)
    );
}

#[test]
fn a_cluster_whose_address_is_unknown_at_plan_works_in_one_apply() {
    let connection = Sandbox::shared().connection();
    for cli in Cli::ALL {
        let later = Connection {
            host: "${terraform_data.cluster.output}".to_owned(),
            ..connection.clone()
        };
        let stack = Stack::new(cli, at(&later, &format!("token = {:?}", later.token)));
        let hcl = format!(
            "resource \"terraform_data\" \"cluster\" {{\ninput = {:?}\n}}\n{}",
            connection.host,
            project()
        );
        stack.plan(&hcl).assert_action(PROJECT, Action::Create).assert_no_warnings().apply();

        let replaced = stack.replan(&["-replace=terraform_data.cluster"]);
        replaced.assert_warning("Not refreshed").assert_action(PROJECT, Action::NoOp);
    }
}

#[test]
fn pointed_at_another_cluster_a_plan_stops_until_that_is_accepted() {
    let (sandbox, hcl) = (Sandbox::shared(), project());
    let proxy = sandbox.proxy();
    let stack = Stack::new(Cli::Tofu, proxy.provider_block(""));
    stack.apply(&hcl);
    proxy.intercept(|request| match request.path.as_str() {
        "/api/v1/namespaces/kube-system" => {
            Answer::json(200, json!({ "metadata": { "name": "kube-system", "uid": "rebuilt" } }))
        }
        _ => Answer::Forward,
    });
    stack.plan_error(&hcl).assert_error("accept_cluster_uid = \"rebuilt\"");
    stack.destroy_error().assert_error("not the cluster that state belongs to");

    stack.set_provider(at(
        proxy.connection(),
        &format!("token = {:?}\naccept_cluster_uid = \"rebuilt\"", proxy.connection().token),
    ));
    stack.apply(&hcl);
    assert_eq!(stack.get(PROJECT, "/cluster_uid"), "rebuilt");
}

#[test]
fn a_refresh_costs_a_few_requests_a_kind_and_falls_back_without_the_right_to_list() {
    let (proxy, name) = (Sandbox::shared().proxy(), unique("many"));
    let stack = Stack::new(Cli::Tofu, proxy.provider_block("scheduler = \"native\""));
    let functions = |count: u32| {
        format!(
            r#"resource "gpufleet_function" "f" {{
                 count    = {count}
                 name     = "{name}-${{count.index}}"
                 project  = "default"
                 image    = "a"
                 port     = 80
                 replicas = 0
               }}"#
        )
    };
    let refresh = |count: u32| {
        proxy.take_requests();
        stack.plan(functions(count)).assert_empty();
        proxy.take_requests()
    };
    stack.apply_only(functions(3));
    assert!(
        refresh(3).iter().all(|request| request.query.is_empty()),
        "a small stack lists nothing"
    );
    stack.apply_only(functions(25));
    assert_eq!(refresh(25).len(), 1 + 2 * (3 + 1));

    proxy.intercept(|request| {
        if request.query.is_empty() {
            Answer::Forward
        } else {
            Answer::failure(403, "Forbidden", "no lists")
        }
    });
    let asked: BTreeSet<_> = refresh(25).into_iter().map(|request| request.path).collect();
    assert_eq!(asked.len(), 1 + 2 * (25 + 1));
}

#[test]
fn conflicting_settings_are_refused_by_validate() {
    let error =
        |settings: &str| Stack::new(Cli::Tofu, provider(settings)).validate_error(project());
    error("config_path = \"a\"\nhost = \"b\"").assert_error("never blended");
    error("host = \"b\"\ntoken = \"c\"\ntoken_file = \"d\"")
        .assert_error("cannot be used together");
    error("host = \"\"").assert_error("cannot be empty");
}
