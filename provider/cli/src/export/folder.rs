//! The files of an export.

use std::fs::{self, OpenOptions};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::module::Module;

pub const CONFIGURATION: &str = "gpufleet.tf";
pub const IMPORTS: &str = "gpufleet-imports.tf";
const PROVIDER: &str = "provider.tf";

/// A folder that an export may go into.
pub struct Folder {
    path: PathBuf,
    overwrites: bool,
    /// Whether it has other configuration, beside which a second provider block would be an error.
    pub has_configuration: bool,
}

impl Folder {
    /// Refuses, before the cluster is read, a folder in which a file would be lost.
    pub fn check(path: PathBuf, overwrites: bool) -> Result<Self> {
        let names: Vec<_> = match fs::read_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
            entries => entries.and_then(|all| all.map(|entry| Ok(entry?.file_name())).collect()),
        }
        .with_context(|| format!("cannot use {} as the folder to export to", path.display()))?;
        let (ours, others): (Vec<_>, Vec<_>) =
            names.iter().partition(|name| *name == CONFIGURATION || *name == IMPORTS);
        if let Some(name) = ours.iter().min().filter(|_| !overwrites) {
            bail!(
                "{} exists. Choose another folder, or pass --force to overwrite it.",
                path.join(name).display()
            );
        }
        let has_configuration = others.iter().any(|name| {
            let name = name.to_string_lossy();
            let name = name.trim_end_matches(".json");
            !name.starts_with('.') && (name.ends_with(".tf") || name.ends_with(".tofu"))
        });
        Ok(Self { path, overwrites, has_configuration })
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    pub fn write(&self, module: &Module) -> Result<()> {
        fs::create_dir_all(&self.path)
            .with_context(|| format!("cannot make the folder {}", self.path.display()))?;
        // Imports first: resources without them would be a plan to create what exists.
        self.write_file(IMPORTS, &module.imports, self.overwrites)?;
        self.write_file(CONFIGURATION, &module.configuration, self.overwrites)?;
        if !self.has_configuration {
            self.write_file(PROVIDER, &module.provider, false)?;
        }
        Ok(())
    }

    fn write_file(&self, name: &str, text: &str, overwrites: bool) -> Result<()> {
        let (path, mut options) = (self.file(name), OpenOptions::new());
        options.write(true).create(true).truncate(true).create_new(!overwrites);
        let written = options.open(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.with_context(|| format!("cannot write {}", path.display()))
    }
}
