//! Ctrl-C and a kill, once every object exists and two of them are still starting.

use gpufleet_fakes::lepton::NO_CAPACITY;
use gpufleet_suite::{Running, eventually};

use crate::site::{ADDRESSES, Site, everything};

fn stuck_apply(site: &Site) -> Running {
    site.domino.deployment().is_frozen = true;
    let mut apply = site.stack.spawn_apply(everything(1).replace("nginx:1", NO_CAPACITY));
    for address in ADDRESSES.iter().filter(|it| !it.contains("endpoint") && !it.contains("model")) {
        apply.wait_for_output(&format!("{address}: Creation complete"));
    }
    eventually("both waits to begin", || {
        !site.lepton.requests("GET", "/events").is_empty()
            && !site.domino.requests("GET", "/versions/*").is_empty()
    });
    apply
}

#[test]
fn after_ctrl_c_all_that_was_made_is_in_state() {
    let site = Site::plain();
    stuck_apply(&site).interrupt();
    assert_eq!(site.stack.state().addresses(), ADDRESSES);

    site.domino.deployment().is_frozen = false;
    site.stack.apply(everything(1));
    site.assert_holds(1);
}

#[test]
fn after_a_kill_each_object_that_state_lacks_is_reported_with_an_import_block_that_works() {
    let site = Site::plain();
    stuck_apply(&site).kill();
    site.domino.deployment().is_frozen = false;

    // How much the CLI had saved is a matter of timing, so take the worst case.
    let stack = site.stack.without_state();
    let errors = stack.apply_error(everything(1));
    site.assert_count(1);
    let blocks = ADDRESSES.map(|address| {
        let error = errors.errors().into_iter().find(|it| it.address == address);
        let block = error.and_then(|it| it.detail.split_once("import {"));
        let (_, block) = block.unwrap_or_else(|| panic!("no import block for {address}\n{errors}"));
        format!("import {{{}\n", block.replace(".NAME", ".it"))
    });
    stack.apply(everything(1) + &blocks.concat());
    site.assert_holds(1);
}
