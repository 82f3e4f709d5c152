use std::fs;
use std::path::Path;
use std::process::Command;

use gpufleet_sandbox::tool;
use gpufleet_suite::{Cli, provider_executable, repository_root};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{VERSION, assert_usable, files_under, install, printed, quick_start};

fn dist(folder: &Path, words: &[&str]) -> Command {
    let zip = tool("zip", "zip").unwrap();
    let path = format!("{}:{}", zip.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(repository_root().join("scripts/dist"));
    // Compressing a debug build takes seconds.
    command.args(words).env("DIST", folder).env("PATH", path).env("ZIPOPT", "-0");
    command
}

fn release_file(ending: &str) -> String {
    format!("terraform-provider-gpufleet_{VERSION}_{ending}")
}

#[test]
fn the_zip_works_in_a_mirror_and_its_lock_file_holds_for_an_install() {
    let [folder, mirror_home, install_home] = [(); 3].map(|()| TempDir::new().unwrap());
    let os = if cfg!(target_os = "macos") { "apple-darwin" } else { "unknown-linux-gnu" };
    let target = format!("{}-{os}", std::env::consts::ARCH);
    printed(dist(folder.path(), &["pack", &target]).arg(provider_executable()), 0);
    let zip = files_under(folder.path()).remove(0);

    let mirror = mirror_home.path().join("mirror");
    for host in ["registry.terraform.io", "registry.opentofu.org"] {
        let place = mirror.join(host).join("gpufleet/gpufleet");
        fs::create_dir_all(&place).unwrap();
        fs::hard_link(&zip, place.join(zip.file_name().unwrap())).unwrap();
    }
    let method = format!("filesystem_mirror {{\n path = {}\n}}", json!(mirror));
    let configuration = format!("provider_installation {{\n{method}\n}}\n");
    fs::write(mirror_home.path().join(".terraformrc"), configuration).unwrap();
    printed(&mut install(provider_executable(), install_home.path()), 0);

    for cli in Cli::CURRENT {
        let stack = quick_start(cli, mirror_home.path());
        assert_usable(&stack);
        fs::remove_dir_all(stack.dir().join(".terraform")).unwrap();
        let colleague = stack.env("HOME", install_home.path());
        colleague.run(&["init", "-no-color", "-lockfile=readonly"]).assert_success();
    }
}

#[test]
fn a_release_has_the_names_and_checksums_that_the_registries_expect() {
    let (folder, sources) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    let (folder, executable) = (folder.path(), sources.path().join("built"));
    fs::write(&executable, "a program").unwrap();
    fs::write(folder.join("terraform-provider-gpufleet_0.0.1_linux_amd64.zip"), "old").unwrap();
    let targets = [
        ("x86_64-apple-darwin", "darwin_amd64.zip", ""),
        ("aarch64-apple-darwin", "darwin_arm64.zip", ""),
        ("x86_64-unknown-linux-musl", "linux_amd64.zip", ""),
        ("aarch64-unknown-linux-musl", "linux_arm64.zip", ""),
        ("x86_64-pc-windows-msvc", "windows_amd64.zip", ".exe"),
    ];
    for (target, ending, suffix) in targets {
        printed(dist(folder, &["pack", target]).arg(&executable), 0);
        let mut list = Command::new(tool("zip", "zip").unwrap());
        let listing = printed(list.arg("--show-files").arg(folder.join(release_file(ending))), 0);
        let entry = format!("\n  terraform-provider-gpufleet_v{VERSION}{suffix}\nTotal 1 entries");
        assert!(listing.contains(&entry), "{listing}");
    }
    printed(&mut dist(folder, &["sum"]), 0);

    let sums = release_file("SHA256SUMS");
    let verified = printed(Command::new("sha256sum").args(["-c", &sums]).current_dir(folder), 0);
    let endings = targets.map(|(_, ending, _)| ending).into_iter().chain(["manifest.json"]);
    assert_eq!(verified, endings.map(|it| release_file(it) + ": OK\n").collect::<String>());
    let manifest = fs::read(folder.join(release_file("manifest.json"))).unwrap();
    assert_eq!(
        serde_json::from_slice::<Value>(&manifest).unwrap(),
        json!({ "version": 1, "metadata": { "protocol_versions": ["6.0"] } })
    );
}

#[test]
fn a_mistake_is_named_and_leaves_nothing_behind() {
    let folder = TempDir::new().unwrap();
    for (words, fragment) in [
        (&["all", "linux_amd64"][..], "not a Rust target for Linux"),
        (&["pack", "riscv64gc-unknown-linux-gnu", "Cargo.toml"], "x86_64 or aarch64"),
        (&["pack", "x86_64-apple-darwin", "nothing"], "there is no nothing"),
        (&["sum"], "there is no zip"),
        (&["check", "v0.0.0"], &format!("makes it v{VERSION}")),
        (&[], "say what to do"),
    ] {
        let error = printed(&mut dist(folder.path(), words), 1);
        assert!(error.contains(fragment), "{words:?}: {error}");
    }
    assert!(files_under(folder.path()).is_empty());
}
