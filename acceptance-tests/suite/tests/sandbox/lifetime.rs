use std::net::TcpStream;

use gpufleet_sandbox::{Sandbox, Scheduler};

#[test]
fn a_private_sandbox_has_only_what_is_installed_and_leaves_nothing_behind() {
    let sandbox = Sandbox::start(&[]);
    assert!(
        !sandbox.exists("/apis/scheduling.run.ai/v2") && sandbox.list("/api/v1/nodes").is_empty()
    );
    sandbox.install(Scheduler::RunAi);
    assert!(sandbox.exists("/apis/scheduling.run.ai/v2"));
    assert!(sandbox.exists("/apis/run.ai/v1/namespaces/runai/runaiconfigs/runai"));

    let (dir, address) =
        (sandbox.dir().to_owned(), sandbox.connection().host.replace("https://", ""));
    drop(sandbox);
    assert!(!dir.exists() && TcpStream::connect(address).is_err());
}
