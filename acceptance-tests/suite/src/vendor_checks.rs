//! What every resource of a vendor must survive. The stack's resources must not depend on each other, so that
//! each meets the fault by itself.

use gpufleet_fakes::{Fault, Server};
use serde_json::{Value, json};

use crate::{Stack, import_block};

const REFRESH: [&str; 4] = ["apply", "-json", "-auto-approve", "-refresh-only"];
const BLIND_DESTROY: [&str; 4] = ["destroy", "-json", "-auto-approve", "-refresh=false"];

impl Stack {
    /// Proves that an error page, a refusal or one of the `others` fails the refresh and the destroy of every
    /// resource, and takes none out of state.
    #[track_caller]
    pub fn assert_outlives_refusals(&self, server: &Server, others: &[(u16, Value)]) {
        let usual = [
            (404, json!("<html><h1>404 Not Found</h1></html>")),
            (200, json!("<html><form>Sign in</form></html>")),
            (403, json!("Forbidden")),
        ];
        let refusals = || usual.iter().chain(others).cloned();
        let reads = refusals().chain([(200, json!({})), (503, json!("down"))]);
        let cases = reads.map(|reply| ("GET", REFRESH, reply));
        for (method, command, (status, body)) in
            cases.chain(refusals().map(|reply| ("DELETE", BLIND_DESTROY, reply)))
        {
            server.inject(
                Fault::reply(method, "/*", status, body).header("retry-after", "0").always(),
            );
            self.assert_each_fails(&command, "");
            server.clear_faults();
        }
    }

    /// Proves that, with a provider that leads elsewhere, no resource passes for deleted or deletes anything.
    #[track_caller]
    pub fn assert_notices_another_target(&self, fragment: &str) {
        self.assert_each_fails(&REFRESH, fragment);
        self.assert_each_fails(&BLIND_DESTROY, fragment);
    }

    /// Applies `hcl` with no state, as after a kill, and proves that each of the `addresses` is refused with an
    /// `import` block. Returns those blocks.
    #[track_caller]
    pub fn assert_reports_lost_objects(&self, hcl: &str, addresses: &[String]) -> String {
        let errors = self.apply_error(hcl);
        let block = |address: &String| {
            let error = errors.errors().into_iter().find(|it| it.address == *address);
            let id = error.and_then(|it| it.detail.split_once("id = \"")?.1.split_once('"'));
            let Some((id, _)) = id else { panic!("no import block for {address}\n{errors}") };
            import_block(address, id)
        };
        addresses.iter().map(block).collect()
    }

    #[track_caller]
    fn assert_each_fails(&self, command: &[&str], fragment: &str) {
        let before = self.state().addresses();
        let errors = self.run(command).assert_failure();
        let failed = errors.errors().into_iter().filter(|it| it.mentions(fragment)).count();
        assert_eq!((failed, self.state().addresses()), (before.len(), before), "{errors}");
    }
}
