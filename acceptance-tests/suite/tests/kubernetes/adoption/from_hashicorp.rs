//! The guide for those who come from hashicorp/kubernetes, with its own code blocks.

use gpufleet_sandbox::Sandbox;
use gpufleet_suite::{Cli, Stack, other_provider, repository_root, unique};

use super::{Export, label, running_pods};

#[test]
fn objects_pass_from_hashicorp_kubernetes_in_one_apply_with_no_pod_restarted() {
    const PEER: (&str, &str) = ("hashicorp/kubernetes", "3.1.0");
    let (sandbox, name) = (Sandbox::shared(), unique("vision"));
    let guide = repository_root().join("docs/guides/from-hashicorp-kubernetes.md");
    let guide = std::fs::read_to_string(guide).unwrap().replace("\"vision\"", &format!("{name:?}"));
    let blocks = guide.split("```terraform\n").skip(1).map(|it| it.split_once("```").unwrap().0);
    let [before, after, removals] = blocks.collect::<Vec<_>>()[..] else {
        panic!("the guide has changed")
    };

    let kubeconfig = sandbox.kubeconfig_path();
    let peer = format!("provider \"kubernetes\" {{\n  config_path = {kubeconfig:?}\n}}\n");
    let stack = Stack::new(Cli::Tofu, sandbox.provider_block(r#"scheduler = "native""#) + &peer);
    stack.configure(before);
    stack.init(&[(PEER.0, PEER.1, &other_provider("peer", PEER.0, PEER.1))]);
    stack.apply_only(before);
    let pods = format!("/api/v1/namespaces/{name}/pods");
    let running = running_pods(sandbox, &pods, 1);

    let export =
        Export::into_folder_of(stack, &kubeconfig, &["--scheduler=native", "--project", &name]);
    let (project, function) =
        (format!("\"{}\" {{", label(&name)), format!("{}_detect", label(&name)));
    let after =
        after.replace(&format!("{name:?} {{"), &project).replace("vision_detect", &function);
    export.assert_writes(&after.replace(".vision.", &format!(".{}.", label(&name))));
    export.stack.apply(removals);
    assert_eq!(export.stack.state().addresses().len(), 2);
    assert_eq!(running_pods(sandbox, &pods, 1), running);
    assert!(sandbox.exists(&format!("/api/v1/namespaces/{name}/services/detect")));
}
