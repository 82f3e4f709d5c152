use std::fs;
use std::io::Write;

use gpufleet_suite::{Cli, provider_executable};
use tempfile::TempDir;

use crate::{LOCK_FILE, assert_usable, files_under, install, printed, quick_start};

#[test]
fn every_cli_finds_it_with_no_configuration() {
    let home = TempDir::with_prefix("a home with spaces").unwrap();
    let report = printed(&mut install(provider_executable(), home.path()), 0);
    assert!(report.contains("is now installed") && !report.contains("Warning"), "{report}");
    // That folder would hide the credentials of an OpenTofu that keeps them under XDG_CONFIG_HOME.
    assert!(!home.path().join(".terraform.d").exists());
    for cli in Cli::ALL {
        assert_usable(&quick_start(cli, home.path()));
    }
}

#[test]
fn it_follows_xdg_data_home_as_the_clis_do() {
    let (home, data) = (TempDir::new().unwrap(), TempDir::new().unwrap());
    printed(install(provider_executable(), home.path()).env("XDG_DATA_HOME", data.path()), 0);
    for cli in Cli::CURRENT {
        let stack = quick_start(cli, home.path()).env("XDG_DATA_HOME", data.path());
        stack.run(&["init", "-no-color"]).assert_success();
    }
}

#[test]
fn another_build_of_the_version_is_replaced_only_by_force_and_the_advice_mends_the_lock_file() {
    let home = TempDir::new().unwrap();
    let home = home.path();
    printed(&mut install(provider_executable(), home), 0);
    let installed = files_under(home);
    let report = printed(&mut install(&installed[0], home), 0);
    assert!(report.contains("is already installed"), "{report}");

    // The other build is the installed one: an executable that this process wrote might still be
    // open in a child of another test, and then cannot be started.
    for file in &installed {
        fs::OpenOptions::new().append(true).open(file).unwrap().write_all(b"older").unwrap();
    }
    let stack = quick_start(Cli::Tofu, home);
    stack.run(&["init", "-no-color"]).assert_success();

    let refusal = printed(&mut install(provider_executable(), home), 1);
    assert!(refusal.contains("another build") && refusal.contains("--force"), "{refusal}");
    assert!(installed.iter().all(|file| fs::read(file).unwrap().ends_with(b"older")));

    let report = printed(install(provider_executable(), home).arg("--force"), 0);
    assert!(report.contains(LOCK_FILE), "{report}");
    let stale = stack.run(&["init", "-no-color", "-upgrade"]);
    assert!(stale.stderr.contains("checksums"), "-upgrade is not enough\n{stale}");
    fs::remove_file(stack.dir().join(LOCK_FILE)).unwrap();
    assert_usable(&stack);
}

#[test]
fn a_cli_configuration_that_hides_it_is_named_with_lines_that_work() {
    let home = TempDir::new().unwrap();
    let configuration = home.path().join(".terraformrc");
    fs::write(&configuration, "provider_installation {\n  direct {}\n}\n").unwrap();

    for (options, lead) in [(&[][..], ".terraformrc has"), (&["--mirror", "a \"b\""], "Unless")] {
        let report = printed(install(provider_executable(), home.path()).args(options), 0);
        let (advice, lines) = report.split_once("\n\n").unwrap();
        assert!(advice.contains(lead), "{report}");
        fs::write(&configuration, format!("provider_installation {{\n{lines}}}\n")).unwrap();
        quick_start(Cli::Terraform, home.path()).run(&["init", "-no-color"]).assert_success();
    }
}

#[test]
fn a_mirror_that_cannot_be_written_is_named() {
    let home = TempDir::new().unwrap();
    fs::write(home.path().join("a-file"), "").unwrap();
    let error =
        printed(install(provider_executable(), home.path()).args(["--mirror", "a-file"]), 1);
    assert!(error.starts_with("Error: cannot") && error.contains("a-file"), "{error}");
}
