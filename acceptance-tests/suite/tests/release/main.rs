//! The ways in which the provider reaches a user: `install`, and a release's zip in a mirror.
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod dist;
mod install;

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

use gpufleet_suite::{Cli, Stack, example};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const LOCK_FILE: &str = ".terraform.lock.hcl";

/// A proxy that hangs up, so that a CLI which does not find the provider fails, and asks no registry.
static DEAD_END: LazyLock<String> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    url
});

/// The quick start, for a user with this home folder and no CLI configuration but what is in it.
fn quick_start(cli: Cli, home: &Path) -> Stack {
    let stack = Stack::new(cli, "");
    stack.write("versions.tf", example("quick-start/main.tf"));
    stack.env("HOME", home).env("TF_CLI_CONFIG_FILE", "").env("HTTPS_PROXY", &*DEAD_END)
}

/// Proves that `init` finds the provider, and that the CLI can then start it.
#[track_caller]
fn assert_usable(stack: &Stack) {
    stack.run(&["init", "-no-color"]).assert_success();
    stack.validate("").assert_no_warnings();
}

fn install(executable: &Path, home: &Path) -> Command {
    let mut command = Command::new(executable);
    command.arg("install").env_clear().env("HOME", home).current_dir(home);
    command
}

/// Runs a command that must end with this exit code, and returns all that it printed.
#[track_caller]
fn printed(command: &mut Command, code: i32) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let text = String::from_utf8_lossy(&[stdout, stderr].concat()).into_owned();
    assert_eq!(status.code(), Some(code), "{command:?}\n{text}");
    text
}

/// Every file in a tree, in order.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect();
    files.sort();
    files
}
