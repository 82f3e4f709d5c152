use std::panic::{AssertUnwindSafe, catch_unwind};

use gpufleet_sandbox::{Answer, Api, FaultKind, RandomFaults, Request, Sandbox, unique};
use serde_json::{Value, json};

#[test]
fn the_proxy_records_requests_and_keeps_the_clients_identity() {
    let sandbox = Sandbox::shared();
    let proxy = sandbox.proxy();
    assert_eq!(Api::new(proxy.connection()).list("/api/v1/namespaces?limit=1").len(), 1);
    let stranger = Api::new(&proxy.connection().as_user(&sandbox.new_user()));
    stranger.request("GET", "/api/v1/nodes", Value::Null).assert_refused("forbidden");

    let requests: Vec<_> = proxy.take_requests().iter().map(Request::to_string).collect();
    assert_eq!(requests, ["GET /api/v1/namespaces?limit=1", "GET /api/v1/nodes"]);
}

#[test]
fn the_proxy_answers_chosen_requests_and_can_lose_a_reply() {
    let sandbox = Sandbox::shared();
    let proxy = sandbox.proxy();
    let api = Api::new(proxy.connection());
    let path = format!("/api/v1/namespaces/default/configmaps/{}", unique("lost"));
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap" });

    proxy.intercept_times(
        1,
        Request::is_write,
        Answer::failure(429, "TooManyRequests", "slow down"),
    );
    assert_eq!(api.request("APPLY", &path, object.clone()).assert_refused("slow down").status, 429);
    assert!(!api.exists(&path));

    proxy.intercept_times(1, Request::is_write, Answer::ForwardThenDrop);
    assert!(catch_unwind(AssertUnwindSafe(|| api.request("APPLY", &path, object))).is_err());
    assert!(api.exists(&path));
}

#[test]
fn the_proxy_streams_watches() {
    let sandbox = Sandbox::shared();
    let (proxy, name) = (sandbox.proxy(), unique("watched"));
    let path = format!("/api/v1/namespaces/default/configmaps/{name}");
    sandbox.apply(&path, json!({ "apiVersion": "v1", "kind": "ConfigMap" }));
    // The change comes only once the watch is asked for, so kubectl can learn of it in no other way.
    proxy.intercept(move |request| {
        if request.is_watch() {
            sandbox.patch(&path, json!({ "data": { "seen": "yes" } }));
        }
        Answer::Forward
    });
    let server = &proxy.connection().host;
    sandbox.kubectl(&[
        "--server",
        server,
        "wait",
        "configmap",
        &name,
        "--for=jsonpath={.data.seen}=yes",
        "--timeout=3m",
    ]);
}

#[test]
fn random_faults_happen_only_where_they_can_and_until_they_are_cleared() {
    let proxy = Sandbox::shared().proxy();
    let api = Api::new(proxy.connection());
    let status = |path: &str| api.request("GET", path, Value::Null).status;

    proxy.set_random_faults(
        RandomFaults::new(1).one_in(1).only(&[FaultKind::CutWatch, FaultKind::WebhookNotReady]),
    );
    assert_eq!(status("/version"), 200);
    assert!(catch_unwind(AssertUnwindSafe(|| status("/api/v1/nodes?watch=true"))).is_err());
    proxy.set_random_faults(RandomFaults::new(1).one_in(1).only(&[FaultKind::Throttling]));
    assert_eq!(status("/version"), 429);
    proxy.clear_random_faults();
    assert_eq!(status("/version"), 200);

    let injected: Vec<_> = proxy.injected().iter().map(ToString::to_string).collect();
    assert_eq!(injected, ["CutWatch: GET /api/v1/nodes", "Throttling: GET /version"]);
}
