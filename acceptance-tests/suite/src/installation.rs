//! Builds the provider, and shows it to the CLIs.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{Stack, files, repository_root};

const EXECUTABLE: &str = "terraform-provider-gpufleet";
const SOURCE: &str = "gpufleet/gpufleet";

/// The folder under a stack's home in which the CLI finds the provider.
const OVERRIDES: &str = "provider";

/// The provider under test: `GPUFLEET_PROVIDER` if set, or else built from the sources as they are now.
pub fn provider_executable() -> &'static Path {
    static BUILT: LazyLock<Result<PathBuf, String>> =
        LazyLock::new(|| match env::var_os("GPUFLEET_PROVIDER") {
            Some(path) => repository_root()
                .join(path)
                .canonicalize()
                .map_err(|error| format!("GPUFLEET_PROVIDER: {error}")),
            None => build(),
        });
    BUILT.as_ref().unwrap_or_else(|error| panic!("{error}"))
}

/// Cargo builds no other package's executable for a test, so a test could otherwise run a stale one.
fn build() -> Result<PathBuf, String> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args([
        "build",
        "--workspace",
        "--bin",
        EXECUTABLE,
        "--message-format=json-render-diagnostics",
    ]);
    let is_test = env::current_exe()
        .is_ok_and(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")));
    if is_test {
        // This makes cargo resolve features as it does for tests, and so reuse their dependencies.
        cargo.arg("--examples");
    }
    // Some build scripts watch the variables that cargo set for this test, and would run again.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|prefix| name.to_string_lossy().starts_with(prefix))
        {
            cargo.env_remove(name);
        }
    }
    let output = cargo
        .current_dir(repository_root())
        .output()
        .map_err(|error| format!("cannot run cargo: {error}"))?;
    String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| output.status.success() && message["target"]["name"] == EXECUTABLE)
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .ok_or_else(|| {
            format!("the provider does not build:\n{}", String::from_utf8_lossy(&output.stderr))
        })
}

/// Another provider, from the group of tools that `scripts/install-tools` pins it in, as [`Stack::init`] takes it.
#[track_caller]
pub fn other_provider(group: &str, source: &str, version: &str) -> PathBuf {
    // conda-forge lays it out as HOST/NAMESPACE/NAME/VERSION/PLATFORM/EXECUTABLE.
    let only_entry = |folder: PathBuf| Some(folder.read_dir().ok()?.next()?.ok()?.path());
    let host = only_entry(repository_root().join(".tools").join(group).join("plugins"));
    let executable = host.and_then(|host| only_entry(only_entry(host.join(source).join(version))?));
    executable.unwrap_or_else(|| {
        panic!("{source} {version} is missing. Run `make tools-{group}` to install it.")
    })
}

/// Writes a CLI configuration into `home` under which no registry is ever consulted, and returns its path.
pub fn configure_cli(home: &Path) -> PathBuf {
    let (overrides, mirror, file) =
        (home.join(OVERRIDES), home.join("mirror"), home.join("cli.tfrc"));
    files::link(provider_executable(), &overrides.join(EXECUTABLE));
    std::fs::create_dir_all(&mirror).unwrap();
    let (overrides, mirror) = (json!(overrides), json!(mirror));
    files::write(
        &file,
        &format!(
            r#"provider_installation {{
  dev_overrides {{
    "{SOURCE}" = {overrides}
  }}
  filesystem_mirror {{
    path = {mirror}
  }}
}}
"#
        ),
    );
    file
}

pub(crate) fn required_providers() -> String {
    format!(
        "terraform {{\n  required_providers {{\n    gpufleet = {{ source = \"{SOURCE}\" }}\n  }}\n}}\n"
    )
}

impl Stack {
    /// Makes the CLI run this executable in place of the provider under test.
    pub fn use_provider(&self, executable: &Path) {
        let link = self.home().join(OVERRIDES).join(EXECUTABLE);
        std::fs::remove_file(&link).unwrap();
        files::link(executable, &link);
    }

    /// Runs `init` on the configuration as last written, with other providers given as source
    /// (`hashicorp/helm`), version and executable. A stack with only this provider needs no `init`.
    #[track_caller]
    pub fn init(&self, others: &[(&str, &str, &Path)]) {
        let host = self.default_registry();
        let os = if cfg!(target_os = "macos") { "darwin" } else { env::consts::OS };
        let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
        let ours = (SOURCE, env!("CARGO_PKG_VERSION"), provider_executable());
        for (source, version, executable) in others.iter().chain([&ours]) {
            let name = source.rsplit('/').next().unwrap_or(source);
            let path = format!(
                "mirror/{host}/{source}/{version}/{os}_{arch}/terraform-provider-{name}_v{version}"
            );
            files::link(executable, &self.home().join(path));
        }
        self.run(&["init", "-no-color"]).assert_success();
    }

    /// The host that this CLI puts before a short source address.
    fn default_registry(&self) -> String {
        let run = Stack::new(self.cli(), "").run(&["providers", "-no-color"]).assert_success();
        let address = run
            .stdout
            .split("provider[")
            .nth(1)
            .unwrap_or_else(|| panic!("no provider is listed\n{run}"));
        address.split('/').next().unwrap_or_default().to_owned()
    }
}
