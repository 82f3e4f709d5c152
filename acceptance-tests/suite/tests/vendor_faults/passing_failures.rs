//! A single apply outlasts failures that pass, and makes nothing twice.

use gpufleet_fakes::{Fault, RandomFaults, Server};
use serde_json::json;

use crate::site::{Site, everything};

/// A write's method and the end of its path.
type Write = (&'static str, &'static str);

fn lives_a_whole_life(site: &Site, before_step: impl Fn(usize)) {
    for revision in [1, 2] {
        before_step(usize::from(revision) - 1);
        site.stack.apply(everything(revision));
        site.assert_holds(revision);
    }
    before_step(2);
    site.stack.destroy();
    site.assert_count(0);
}

#[test]
fn with_one_request_in_five_failing_a_single_apply_converges() {
    let site = Site::plain();
    site.lepton.set_random_faults(RandomFaults::new(1));
    site.domino.set_random_faults(RandomFaults::new(2));
    lives_a_whole_life(&site, drop);
    assert!(site.servers().iter().all(|server| !server.injected().is_empty()));
}

#[test]
fn every_write_survives_a_server_error_and_then_a_lost_reply() {
    let lepton: [&[Write]; 3] = [
        &[("POST", "/deployments"), ("POST", "/usersecrets")],
        &[("PATCH", "/deployments/it"), ("DELETE", "/usersecrets/it"), ("POST", "/usersecrets")],
        &[("DELETE", "/deployments/it"), ("DELETE", "/usersecrets/it")],
    ];
    let domino: [&[Write]; 3] = [
        &[
            ("POST", "/hardwaretiers"),
            ("POST", "/modelApis"),
            ("POST", "/projects"),
            ("POST", "/collaborators"),
            ("POST", "/centralConfigSettings"),
        ],
        &[
            ("PUT", "/hardwaretiers"),
            ("PUT", "/modelApis/*"),
            ("POST", "/versions"),
            ("POST", "/stopModelDeployment"),
            ("POST", "/startModelDeployment"),
            ("PATCH", "/description"),
            ("DELETE", "/collaborators/*"),
            ("POST", "/collaborators"),
            ("PUT", "/centralConfigSettings/*"),
        ],
        &[
            ("DELETE", "/hardwaretiers/it"),
            ("DELETE", "/modelApis/*"),
            ("DELETE", "/projects/*"),
            ("DELETE", "/centralConfigSettings/*"),
        ],
    ];
    let site = Site::contrary();
    lives_a_whole_life(&site, |step| {
        for (server, writes) in site.servers().into_iter().zip([lepton[step], domino[step]]) {
            server.assert_faults_happened();
            for (method, path) in writes {
                server.inject(Fault::reply(method, path, 500, json!({ "message": "oops" })));
                // The first two calls after a stop are refused, so it takes three to lose one that counts.
                let follows_a_stop = matches!(
                    (*method, *path),
                    (_, "/startModelDeployment") | ("DELETE", "/modelApis/*")
                );
                server.inject(Fault::lose_reply(method, path).times(if follows_a_stop {
                    3
                } else {
                    1
                }));
            }
        }
    });
    site.servers().into_iter().for_each(Server::assert_faults_happened);
}
