//! Where the tools and the vendors' documents are.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

pub fn repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .ancestors()
        .nth(2)
        .expect("this crate is two folders deep")
}

/// A program from one of the groups that `scripts/install-tools` pins.
pub fn tool(group: &str, name: &str) -> Result<PathBuf> {
    let path = repository_root().join(".tools").join(group).join("bin").join(name);
    ensure!(
        path.exists(),
        "{} is missing. Run `make tools-{group}` to install it.",
        path.display()
    );
    Ok(path)
}

/// A file or folder among the vendors' CRDs and API documents, if `GPUFLEET_UPSTREAM` names a copy of them.
///
/// Panics if the variable is set and the path is missing, so that a check is not dropped unnoticed.
#[track_caller]
pub fn upstream(path: &str) -> Option<PathBuf> {
    let folder = env::var_os("GPUFLEET_UPSTREAM").filter(|folder| !folder.is_empty())?;
    let path = repository_root().join(folder).join(path);
    assert!(path.exists(), "GPUFLEET_UPSTREAM is set, but {} is missing", path.display());
    Some(path)
}
