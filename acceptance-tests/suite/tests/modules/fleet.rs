//! The modules `fleet` and `tenant`.

use gpufleet_sandbox::{Node, Sandbox};
use gpufleet_suite::{Cli, unique};
use serde_json::json;

use crate::beside_the_modules;

#[test]
fn one_fleet_works_under_every_scheduler_and_a_group_without_tenants_is_closed() {
    let sandbox = Sandbox::shared();
    let clis = Cli::ALL.into_iter().cycle();
    for (scheduler, cli) in ["volcano", "kai", "kueue", "native"].into_iter().zip(clis) {
        let [vision, guest, own, open] = ["vision", "guest", "own", "open"].map(unique);
        for name in [&own, &open] {
            sandbox.add_node(Node::h100(name).label("pool", name));
        }
        let fleet = |groups: &str, editors: &str| {
            format!(
                r#"module "fleet" {{
                     source = "./fleet"
                     fleet = {{
                       node_groups = {{
                         {own}  = {{ nodes = ["{own}"], expect = {{ gpu_count = 8 }}, default_env = {{ A = "b" }} }}
                         {open} = {{ node_selector = {{ pool = "{open}" }}, shared = true }}
                       }}
                       tenants = {{
                         {vision} = {{ node_groups = {groups}, limit = {{ gpu = 8, memory = "1Ti" }}, editors = {editors} }}
                         {guest}  = {{ limit = null }}
                       }}
                     }}
                   }}
                   output "fleet" {{ value = module.fleet }}"#
            )
        };
        let stack = beside_the_modules(cli);
        stack.set_provider(sandbox.provider_block(&format!("scheduler = {scheduler:?}")));
        let used_by = |group: &str| {
            stack.get(&format!("module.fleet.gpufleet_node_group.this[{group:?}]"), "/used_by")
        };

        stack.apply(fleet(&format!("[{own:?}]"), r#"["group:ml"]"#)).assert_no_warnings();
        let outputs = stack.output("fleet");
        assert_eq!(outputs["tenants"][&vision], json!({ "project": vision, "quota": vision }));
        assert_eq!(outputs["tenants"][&guest], json!({ "project": guest, "quota": null }));
        assert_eq!(outputs["node_groups"][&own]["status"]["phase"], "Ready");
        assert_eq!((used_by(&own), used_by(&open)), (json!([vision]), json!(null)));
        let quota = format!("module.fleet.module.tenant[{vision:?}].gpufleet_quota.this[0]");
        assert_eq!(stack.get(&quota, "/status/scheduler"), scheduler);
        let environment =
            format!("/api/v1/namespaces/{vision}/configmaps/gpufleet-node-group-{own}");
        assert_eq!(sandbox.get(&environment)["data"], json!({ "A": "b" }));

        if scheduler == "native" {
            stack.apply(fleet(&format!("[{own:?}]"), r#"["group:ml", "user:ann"]"#));
            stack.apply(fleet("[]", "null"));
            assert_eq!(used_by(&own), json!([]));
            assert!(!sandbox.exists(&environment));
        }
    }
}
