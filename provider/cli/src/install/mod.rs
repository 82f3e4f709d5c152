//! The `install` subcommand: copies this executable into a mirror that both CLIs search unasked.

mod locations;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use clap::Args;

use crate::provider::SOURCES;

const VERSION: &str = env!("CARGO_PKG_VERSION");

const AFTER_HELP: &str = "\
Then run `tofu init` or `terraform init` in a configuration that requires gpufleet/gpufleet.
Other versions stay installed, so that lock files which name them keep working.";

const RELOCK: &str = "remove the gpufleet block from .terraform.lock.hcl, and run `init` again";

#[derive(Args)]
#[command(after_help = AFTER_HELP)]
pub struct Arguments {
    /// Install into this filesystem mirror, in place of the one that the CLIs search by default
    #[arg(long, value_name = "DIR")]
    mirror: Option<PathBuf>,
    /// Replace another build of this version, though lock files hold that build's checksum
    #[arg(long)]
    force: bool,
}

/// What is at the place where the executable belongs.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    Nothing,
    ThisBuild,
    AnotherBuild,
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let mirror = match &arguments.mirror {
        Some(mirror) => std::path::absolute(mirror).context("--mirror is not a usable path")?,
        None => locations::implied_mirror()
            .context("there is no home folder to install into. Name a folder with --mirror")?,
    };
    let executable = std::env::current_exe()
        .and_then(fs::read)
        .context("cannot read this executable to copy it")?;

    let targets = SOURCES.map(|source| mirror.join(locations::in_mirror(source, VERSION)));
    let found = targets.iter().map(|target| look_at(target, &executable));
    let found = found.collect::<anyhow::Result<Vec<_>>>()?;
    let replaces = found.contains(&Found::AnotherBuild);
    ensure!(
        arguments.force || !replaces,
        "another build of gpufleet {VERSION} is in {}, and nothing was changed.\n\
         Lock files hold its checksum, so configurations that use it would stop working.\n\
         To replace it all the same, pass --force. Then, in each of them, {RELOCK}.",
        mirror.display()
    );
    for (target, _) in targets.iter().zip(&found).filter(|(_, found)| **found != Found::ThisBuild) {
        write_executable(target, &executable, &mirror)
            .with_context(|| format!("cannot write {}", target.display()))?;
    }

    let is_unchanged = found.iter().all(|found| *found == Found::ThisBuild);
    let verb = if is_unchanged { "is already" } else { "is now" };
    let mut report = format!("gpufleet {VERSION} {verb} installed in {}\n", mirror.display());
    if replaces {
        report += &format!("In each configuration that used the build before it, {RELOCK}.\n");
    }
    report += &next_step(&mirror, arguments.mirror.is_some());
    // The work is done, whether or not anyone reads of it.
    let _ = writeln!(io::stdout(), "{report}");
    Ok(ExitCode::SUCCESS)
}

fn look_at(target: &Path, executable: &[u8]) -> anyhow::Result<Found> {
    match fs::read(target) {
        Ok(installed) if installed == executable => Ok(Found::ThisBuild),
        Ok(_) => Ok(Found::AnotherBuild),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Found::Nothing),
        Err(error) => Err(error).with_context(|| format!("cannot use {}", target.display())),
    }
}

/// Renames a whole file into place, so that neither a running provider nor a full disk leaves half
/// of one. The draft is kept out of the target's folder, whose every file counts in its checksum.
fn write_executable(target: &Path, executable: &[u8], mirror: &Path) -> io::Result<()> {
    fs::create_dir_all(mirror)?;
    let mut draft = tempfile::NamedTempFile::new_in(mirror)?;
    draft.write_all(executable)?;
    make_executable(draft.as_file())?;
    fs::create_dir_all(target.parent().unwrap_or(mirror))?;
    Ok(draft.into_temp_path().persist(target)?)
}

#[cfg(unix)]
fn make_executable(file: &File) -> io::Result<()> {
    file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o755))
}

#[cfg(not(unix))]
fn make_executable(_: &File) -> io::Result<()> {
    Ok(())
}

fn next_step(mirror: &Path, is_chosen: bool) -> String {
    let path = serde_json::Value::from(mirror.to_string_lossy());
    let method = format!(
        "  filesystem_mirror {{\n    path    = {path}\n    include = [\"gpufleet/gpufleet\"]\n  }}\n  \
         direct {{\n    exclude = [\"gpufleet/gpufleet\"]\n  }}"
    );
    if is_chosen {
        return format!(
            "Unless the CLI searches that folder already, add this to `provider_installation` in \
             its configuration:\n\n{method}"
        );
    }
    match locations::explicit_installation() {
        Some(file) => format!(
            "Warning: {} has a `provider_installation` block, so a CLI that reads it searches only \
             what that names. It needs:\n\n{method}",
            file.display()
        ),
        None => "Run `tofu init` or `terraform init` to use it.".to_owned(),
    }
}
