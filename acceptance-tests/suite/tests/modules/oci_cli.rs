//! A stand-in for the OCI CLI, and an endpoint that refuses its tokens once they have expired.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::time::Duration;

use gpufleet_sandbox::{Answer, Proxy, Sandbox};
use tempfile::TempDir;

use crate::fixture;

pub const REGION: &str = "us-ashburn-1";
pub const CLUSTER_ID: &str = "ocid1.cluster.oc1.iad.sandbox";

/// As `fixtures/oci` states it.
const TOKEN_LIFETIME: Duration = Duration::from_secs(2);

pub struct OciCli<'a> {
    sandbox: &'a Sandbox,
    folder: TempDir,
    pub endpoint: Proxy,
}

impl<'a> OciCli<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let cli = Self { sandbox, folder: TempDir::new().unwrap(), endpoint: sandbox.proxy() };
        symlink(fixture("oci"), cli.folder.path().join("oci")).unwrap();
        cli.issue_another_token();
        cli
    }

    /// A `PATH` on which it comes first.
    pub fn path(&self) -> OsString {
        [self.folder.path().into(), std::env::var_os("PATH").unwrap()].join(":".as_ref())
    }

    pub fn port(&self) -> &str {
        self.endpoint.connection().host.rsplit(':').next().unwrap()
    }

    /// Lets every token so far expire, and refuses them from then on.
    pub fn expire_tokens(&self) {
        let token = self.issue_another_token();
        std::thread::sleep(TOKEN_LIFETIME);
        self.endpoint.intercept(move |request| {
            if request.token == token {
                Answer::Forward
            } else {
                Answer::failure(401, "Unauthorized", "Unauthorized")
            }
        });
    }

    fn issue_another_token(&self) -> String {
        let user = self.sandbox.new_user();
        let subject = format!("--user={}", user.name);
        self.sandbox.kubectl(&[
            "create",
            "clusterrolebinding",
            &user.name,
            "--clusterrole=cluster-admin",
            &subject,
        ]);
        // Renamed into place, since the CLI may be running.
        let next = self.folder.path().join("next");
        fs::write(&next, &user.token).unwrap();
        fs::rename(next, self.folder.path().join("token")).unwrap();
        user.token
    }
}
