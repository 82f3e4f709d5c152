//! Import round trips. Each works in a fresh state, and leaves the stack's own alone.

use serde_json::json;

use crate::plan::planned_actions;
use crate::{Action, Diagnostics, Stack};

pub fn import_block(address: &str, id: &str) -> String {
    let id = json!(id).to_string().replace("${", "$${").replace("%{", "%%{");
    format!("import {{\n  to = {address}\n  id = {id}\n}}\n")
}

impl Stack {
    /// Imports each address by its id under the configuration `hcl`, and proves that nothing else
    /// had to change and that the next plan is empty. Returns the stack that holds them.
    #[track_caller]
    pub fn assert_imports(&self, hcl: impl AsRef<str>, imports: &[(&str, &str)]) -> Stack {
        let fresh = self.without_state();
        let blocks: String =
            imports.iter().map(|(address, id)| import_block(address, id)).collect();
        let plan = fresh.plan(format!("{}\n{blocks}", hcl.as_ref()));
        let only_imports = plan
            .actions()
            .iter()
            .all(|(_, action)| matches!(action, Action::Import | Action::Read));
        assert!(only_imports, "expected an import with no change\n{plan}");
        plan.apply();
        fresh
    }

    /// Proves that the configuration from `-generate-config-out` is valid and changes nothing, and returns it.
    #[track_caller]
    pub fn assert_generates_config(&self, address: &str, id: &str) -> String {
        let fresh = self.without_state();
        // Given no resource block, older CLIs look for the provider in HashiCorp's namespace.
        fresh.configure(import_block(address, id).replacen('{', "{\n  provider = gpufleet", 1));
        let run = fresh.run(&["plan", "-json", "-generate-config-out=generated.tf"]);
        let generated =
            std::fs::read_to_string(fresh.dir().join("generated.tf")).unwrap_or_default();
        let clean =
            run.code == Some(0) && planned_actions(&run) == [(address.to_owned(), Action::Import)];
        assert!(clean, "expected an import with no change\n{run}\n{generated}");
        generated
    }

    /// The errors from planning to import `id` under the configuration `hcl`.
    #[track_caller]
    pub fn import_error(&self, hcl: impl AsRef<str>, address: &str, id: &str) -> Diagnostics {
        self.without_state().plan_error(format!("{}\n{}", hcl.as_ref(), import_block(address, id)))
    }
}
