//! No refusal or error page takes an object out of state, makes a plan look clean, or shows a secret.

use gpufleet_fakes::{Fault, domino, lepton};
use gpufleet_suite::Action;
use serde_json::{Value, json};

use crate::site::{ADDRESSES, Site, assert_each_fails, everything};

fn gateways_json() -> Value {
    json!({ "message": "no Route matched with those values" })
}

/// What is answered, and what the user must then read.
fn refusals() -> [(u16, Value, &'static str); 5] {
    [
        (404, json!("<html>Not Found</html>"), "a web page"),
        (404, gateways_json(), "no Route matched"),
        (200, json!("<!DOCTYPE html><form>Sign in</form>"), "a web page"),
        (403, json!({ "message": "not for you" }), "not for you"),
        (302, json!(""), "302"),
    ]
}

#[test]
fn a_refresh_that_cannot_tell_fails_for_every_resource() {
    let site = Site::plain();
    site.stack.apply_only(everything(1));
    let only_for_reads = [
        (200, json!(""), "not the API's"),
        (200, json!({}), "not the API's"),
        (500, json!({ "message": "down" }), "down"),
    ];
    for (status, body, shown) in refusals().into_iter().chain(only_for_reads) {
        site.answer(&["GET"], status, &body);
        assert_each_fails(&site.stack.apply_error(everything(1)), shown);
        assert_eq!(site.stack.state().addresses(), ADDRESSES);
    }

    // A gateway that fails only the routes of single objects is outvoted by the lists.
    site.clear_faults();
    site.lepton.inject(Fault::reply("GET", "/endpoints/it", 404, gateways_json()));
    for path in ["/hardwaretiers/it", "/modelApis/*", "/v1/projects/*"] {
        site.domino.inject(Fault::reply("GET", path, 404, gateways_json()));
    }
    site.stack.replan(&[]).assert_empty();
    site.servers().iter().for_each(|server| server.assert_faults_happened());
}

#[test]
fn a_write_that_did_not_happen_is_not_stored_as_done() {
    let site = Site::plain();
    site.stack.apply_only(everything(1));
    site.answer(&["PUT", "PATCH", "DELETE"], 404, &gateways_json());
    assert_each_fails(&site.stack.apply_error(everything(2)), "no Route matched");
    site.assert_holds(1);
    let plan = site.stack.replan(&["-refresh=false"]);
    assert_eq!(plan.actions(), ADDRESSES.map(|it| (it.to_owned(), Action::Update)));

    for (status, body, shown) in refusals() {
        site.answer(&["DELETE"], status, &body);
        assert_each_fails(&site.stack.destroy_error(), shown);
        assert_eq!(site.stack.state().addresses(), ADDRESSES);
    }
    site.assert_count(1);
}

#[test]
fn a_refused_create_leaves_no_state_and_shows_no_secret_that_the_refusal_quotes() {
    let mut site = Site::plain();
    site.stack = site.stack.capture_logs();
    let quoting = |path, secret: &str, token: &str| {
        Fault::reply("POST", path, 400, json!({ "message": format!("bad: {secret} {token}") }))
    };
    for (path, secret) in [("/endpoints", "hush-token"), ("/usersecrets", "hush-secret-1")] {
        site.lepton.inject(quoting(path, secret, lepton::TOKEN));
    }
    for (path, secret) in [
        ("/hardwaretiers", ""),
        ("/modelApis", "hush-variable"),
        ("/projects", ""),
        ("/centralConfigSettings", "hush-setting-1"),
    ] {
        site.domino.inject(quoting(path, secret, domino::TOKEN));
    }
    let errors = site.stack.apply_error(everything(1));
    assert_each_fails(&errors, "(hidden)");
    assert_eq!(site.stack.state().addresses(), [""; 0]);

    // The CLI quotes the line of the configuration that an error is at, which is not the provider's doing.
    let shown: String = errors.iter().map(|it| it.summary.clone() + &it.detail).collect();
    let written = shown + &site.stack.logs();
    assert!(written.contains("request answered"), "the provider's own log is there");
    for secret in ["hush-", lepton::TOKEN, domino::TOKEN] {
        assert!(!written.contains(secret), "{secret} was written down");
    }
}
