//! Generates `schemas/gpufleet.json` from the provider, and the registry pages from that and `examples/`.

mod attributes;
mod page;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use gpufleet_suite::{Cli, Stack, repository_root};
use serde_json::{Value, json};

use self::page::Kind;
use self::schema::ProviderSchema;

pub fn update() -> Result<()> {
    let generated = Generated::new(repository_root(), &current_schema()?)?;
    for path in generated.write()? {
        println!("Updated {}", path.display());
    }
    for path in &generated.missing_examples {
        eprintln!("Warning: {} is missing, and the tests fail without it.", path.display());
    }
    Ok(())
}

/// What the newest Terraform reports, under the plain key `gpufleet` that schema tools expect.
pub fn current_schema() -> Result<Value> {
    let mut document = Stack::new(Cli::Terraform, "")
        .run(&["providers", "schema", "-json"])
        .assert_success()
        .json();
    let provider =
        document["provider_schemas"].as_object().and_then(|providers| providers.values().next());
    document["provider_schemas"] =
        json!({ "gpufleet": provider.context("Terraform found no provider")? });
    document.sort_all_objects();
    Ok(document)
}

/// The generated files as they should be. Paths are relative to `root`.
struct Generated<'a> {
    root: &'a Path,
    files: BTreeMap<PathBuf, String>,
    missing_examples: Vec<PathBuf>,
}

impl<'a> Generated<'a> {
    fn new(root: &'a Path, document: &Value) -> Result<Self> {
        let provider: ProviderSchema =
            serde_json::from_value(document["provider_schemas"]["gpufleet"].clone())?;
        let mut files =
            BTreeMap::from([("schemas/gpufleet.json".into(), format!("{document:#}\n"))]);
        let mut missing_examples = Vec::new();
        for page in page::all(&provider) {
            missing_examples
                .extend(Some(page.main_example()).filter(|path| !root.join(path).exists()));
            files.insert(page.path(), page.render(root)?);
        }
        Ok(Self { root, files, missing_examples })
    }

    /// The files that differ or are missing, and the pages of types that are gone.
    fn stale(&self) -> Result<Vec<PathBuf>> {
        let differs = |(path, text): &(&PathBuf, &String)| {
            fs::read_to_string(self.root.join(path)).ok().as_ref() != Some(text)
        };
        let mut stale: Vec<_> =
            self.files.iter().filter(differs).map(|(path, _)| path.clone()).collect();
        for folder in Kind::TYPES.map(|kind| Path::new("docs").join(kind.folder)) {
            let pages =
                file_names(&self.root.join(&folder))?.into_iter().map(|name| folder.join(name));
            stale.extend(pages.filter(|path| !self.files.contains_key(path)));
        }
        Ok(stale)
    }

    /// Returns what it had to write or remove.
    fn write(&self) -> Result<Vec<PathBuf>> {
        let stale = self.stale()?;
        for path in &stale {
            let target = self.root.join(path);
            fs::create_dir_all(target.parent().unwrap_or(self.root))?;
            match self.files.get(path) {
                Some(text) => fs::write(&target, text),
                None => fs::remove_file(&target),
            }
            .with_context(|| format!("cannot update {}", target.display()))?;
        }
        Ok(stale)
    }
}

/// In order. None if there is no such folder.
fn file_names(folder: &Path) -> Result<Vec<String>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}
