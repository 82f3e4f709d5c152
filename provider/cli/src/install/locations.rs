//! Where Terraform and OpenTofu look for providers, and for their own configuration.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::PathBuf;
use std::{env, fs};

/// The folder for this user's data that both CLIs search with no configuration.
///
/// Both search `~/.terraform.d/plugins` too. But once `~/.terraform.d` exists, OpenTofu stops reading
/// the credentials and plugins that it keeps under the XDG folders.
pub fn implied_mirror() -> Option<PathBuf> {
    let data = match OS {
        "windows" => folder_in("APPDATA")?.join("HashiCorp").join("Terraform"),
        "macos" => env::home_dir()?.join("Library/Application Support/io.terraform"),
        _ => folder_in("XDG_DATA_HOME")
            .or_else(|| Some(env::home_dir()?.join(".local/share")))?
            .join("terraform"),
    };
    Some(data.join("plugins"))
}

/// The executable's path in a mirror. It has the name that it has in a release's zip, so that a lock
/// file's checksum holds for both.
pub fn in_mirror(source: &str, version: &str) -> PathBuf {
    let os = if OS == "macos" { "darwin" } else { OS };
    let arch = match ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        "x86" => "386",
        other => other,
    };
    let platform = format!("{os}_{arch}");
    let file = format!("terraform-provider-gpufleet_v{version}{EXE_SUFFIX}");
    source.split('/').chain([version, &platform, &file]).collect()
}

/// A CLI configuration with a `provider_installation` block, which turns the implied mirror off.
pub fn explicit_installation() -> Option<PathBuf> {
    let opens_block = |line: &str| line.trim_start().starts_with("provider_installation");
    cli_configurations()
        .into_iter()
        .find(|file| fs::read_to_string(file).is_ok_and(|text| text.lines().any(opens_block)))
}

fn cli_configurations() -> Vec<PathBuf> {
    if let Some(file) = env::var_os("TF_CLI_CONFIG_FILE").filter(|file| !file.is_empty()) {
        return vec![file.into()];
    }
    let (folder, names) = match OS {
        "windows" => (folder_in("APPDATA"), ["tofu.rc", "terraform.rc"]),
        _ => (env::home_dir(), [".tofurc", ".terraformrc"]),
    };
    let under_xdg = folder_in("XDG_CONFIG_HOME").map(|folder| folder.join("opentofu/tofurc"));
    folder.iter().flat_map(|folder| names.map(|name| folder.join(name))).chain(under_xdg).collect()
}

/// The CLIs ignore a variable that is empty or relative.
fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute())
}
