//! The sandbox's programs and files end with their owner, however that ends.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use gpufleet_sandbox::eventually;

#[test]
fn nothing_outlives_a_sandbox_whose_owner_is_killed() {
    // The script reports the nodes, the kubeconfig and the owner's other children, then kills the owner.
    let script = r#"kubectl get nodes --no-headers | wc -l; echo "$KUBECONFIG"
                    ps -A -o ppid= -o pid= | awk -v owner=$PPID -v me=$$ '$1 == owner && $2 != me { print $2 }'
                    kill -s KILL $PPID"#;
    let mut tools = Command::new(env!("CARGO_BIN_EXE_gpufleet-tools"));
    tools
        .args(["sandbox", "--", "sh", "-c", script])
        .env("GPUFLEET_PROVIDER", gpufleet_suite::provider_executable());
    let mut owner = tools.stdout(Stdio::piped()).spawn().unwrap();
    let lines: Vec<_> =
        BufReader::new(owner.stdout.take().unwrap()).lines().map(Result::unwrap).collect();
    assert_eq!(owner.wait().unwrap().code(), None, "{lines:?}");

    let [_greeting, nodes, kubeconfig, children @ ..] = lines.as_slice() else {
        panic!("{lines:?}")
    };
    assert_eq!((nodes.trim(), children.len()), ("3", 5), "four programs and a janitor: {lines:?}");
    eventually("the folder is gone", || !Path::new(kubeconfig).parent().unwrap().exists());
    eventually("the programs have ended", || {
        let states = Command::new("ps")
            .args(["-o", "stat=", "-p", &children.join(",")])
            .output()
            .unwrap()
            .stdout;
        String::from_utf8_lossy(&states).split_whitespace().all(|state| state.starts_with('Z'))
    });
}
