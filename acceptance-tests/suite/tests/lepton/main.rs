//! The DGX Cloud Lepton types, through the real CLIs against a fake of its API.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod access;
mod bad_input;
mod endpoint;
mod examples;
mod failures;
mod node_group;
mod secret;
mod witness;

use gpufleet_fakes::lepton::{FakeLepton, Family, Quirks};
use gpufleet_suite::{Cli, Stack};
use serde_json::Value;

const ENDPOINT: &str = "gpufleet_lepton_endpoint.e";
const CALLER_TOKEN: &str = "token-for-callers";

/// A fake, and an OpenTofu stack that is pointed at it.
fn start(family: Family, quirks: Quirks) -> (FakeLepton, Stack) {
    let fake = FakeLepton::start(family, quirks);
    let stack = Stack::new(Cli::Tofu, fake.provider_block(""));
    (fake, stack)
}

/// An endpoint with what it must have. `settings` add to that, or take its place.
fn named_endpoint(label: &str, settings: &str) -> String {
    let mentions = |names: &[&str]| {
        let mut assigned =
            settings.lines().filter_map(|line| line.split_once('=')).map(|(name, _)| name.trim());
        assigned.any(|name| names.contains(&name))
    };
    let access = ["api_tokens", "api_tokens_wo", "api_token_names", "allow_unauthenticated_access"];
    let needed = [
        (&["name"][..], format!("name = {label:?}")),
        (&["image"], r#"image = "nginx:1""#.to_owned()),
        (&["node_groups"], r#"node_groups = ["h100"]"#.to_owned()),
        (&["resource_shape"], r#"resource_shape = "gpu.h100-sxm""#.to_owned()),
        (&["replicas", "autoscaling"], "replicas = 1".to_owned()),
        (&access, format!("api_tokens = [{CALLER_TOKEN:?}]")),
    ];
    let needed: Vec<_> =
        needed.into_iter().filter(|(names, _)| !mentions(names)).map(|(_, line)| line).collect();
    format!(
        "resource \"gpufleet_lepton_endpoint\" {label:?} {{\n{}\n{settings}\n}}\n",
        needed.join("\n")
    )
}

fn endpoint(settings: &str) -> String {
    named_endpoint("e", settings)
}

/// What the fake holds of the endpoint `e` under an object's JSON pointer.
fn stored(fake: &FakeLepton, object: &str, key: &str) -> Value {
    fake.workspace().endpoint("e").pointer(&format!("{object}/{key}")).cloned().unwrap_or_default()
}

/// Changes the endpoint `e` behind the provider's back.
fn edit(fake: &FakeLepton, object: &str, patch: Value) {
    gpufleet_fakes::lepton::merge(
        fake.workspace().endpoint("e").pointer_mut(object).unwrap(),
        &patch,
    );
}

fn writes(fake: &FakeLepton) -> usize {
    fake.log().iter().filter(|exchange| exchange.method != "GET").count()
}
