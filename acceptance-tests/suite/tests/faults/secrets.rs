//! Servers and commands that quote a secret back.

use base64::prelude::{BASE64_STANDARD, Engine};
use gpufleet_sandbox::{Answer, Sandbox, unique};
use gpufleet_suite::{Cli, Stack};

use crate::estate::{Estate, SECRET, assert_each_says};

#[track_caller]
fn assert_hidden(secret: &str, texts: [String; 2]) {
    for line in texts.iter().flat_map(|text| text.lines()) {
        assert!(
            !line.contains(secret) && !line.contains(&BASE64_STANDARD.encode(secret)),
            "{line}"
        );
    }
}

#[test]
fn a_refusal_that_quotes_the_token_or_the_object_shows_no_secret() {
    let mut estate = Estate::new();
    estate.stack = estate.stack.capture_logs();
    let (stack, token) = (&estate.stack, &estate.proxy.connection().token);

    estate.proxy.intercept(|request| {
        if !request.is_write() || !request.path.contains("/secrets/") {
            return Answer::Forward;
        }
        let message = format!("denied the request: {} holds {SECRET}", request.body);
        Answer::failure(400, "", &message).header("warning", &format!("299 - {:?}", request.body))
    });
    let denied = stack.apply_only(estate.apart(""));
    denied.assert_warning("holds (hidden)");
    assert_hidden(SECRET, [denied.to_string(), stack.logs()]);

    estate.proxy.intercept(|request| {
        Answer::failure(401, "Unauthorized", &format!("the token {} is unknown", request.token))
    });
    let refused = stack.plan_error(estate.apart("") + &estate.data_sources(&estate.home));
    assert_each_says(&refused, "", "the token (hidden) is unknown");
    assert_hidden(token, [refused.to_string(), stack.logs()]);
    assert!(stack.logs().contains("kubernetes request"));
}

#[test]
fn a_credential_command_that_prints_its_environment_shows_no_secret() {
    let host = &Sandbox::shared().connection().host;
    let block = format!(
        r#"provider "gpufleet" {{
             kubernetes = {{
               host = "{host}"
               exec = {{ command = "sh", args = ["-c", "echo bad key $KEY >&2; exit 1"], env = {{ KEY = "{SECRET}" }} }}
             }}
           }}"#
    );
    let stack = Stack::new(Cli::Tofu, block).capture_logs();
    // The gate goes on trying, and logs that it does.
    let errors = stack.apply_error(format!(
        "resource \"gpufleet_cluster\" \"c\" {{\nname = {:?}\ntimeouts = {{ create = \"3s\" }}\n}}",
        unique("gate")
    ));
    errors.assert_error("bad key (hidden)");
    assert_hidden(SECRET, [errors.to_string(), stack.logs()]);
}
