//! Finds every configuration file, so that a new one is checked with no change here.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use gpufleet_suite::{Cli, Run, Stack, repository_root};
use serde_json::Value;

use crate::{providers, read};

const FORMATTED: [&str; 4] = [".tf", ".tfvars", ".tfquery.hcl", ".tftest.hcl"];
const BUILD_OUTPUT: [&str; 2] = ["target", "dist"];

fn files(folder: &Path, endings: &[&str]) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || BUILD_OUTPUT.contains(&name.as_str()) {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            found.extend(files(&entry.path(), endings));
        } else if endings.iter().any(|ending| name.ends_with(ending)) {
            found.insert(entry.path());
        }
    }
    found
}

fn format_check(root: &Path) -> Run {
    let files = files(root, &FORMATTED);
    let paths = files.iter().map(|path| path.to_str().unwrap());
    Stack::new(Cli::Terraform, "").run(&Vec::from_iter(["fmt", "-check"].into_iter().chain(paths)))
}

/// The run that validated each `.tf` file under `root`.
fn validate_all(root: &Path) -> BTreeMap<PathBuf, Run> {
    let texts =
        BTreeMap::from_iter(files(root, &[".tf"]).into_iter().map(|it| (it.clone(), read(&it))));
    let within = |folder: &Path| {
        let is_there = |path: &Path| path.parent() == Some(folder);
        Vec::from_iter(texts.iter().filter(|(path, _)| is_there(path)))
    };
    let resources = texts.iter().filter(|(path, _)| path.ends_with("resource.tf"));
    let resources = Vec::from_iter(resources.map(|(_, text)| text.as_str()));
    let snippets = Stack::new(Cli::Terraform, "");

    let mut runs = BTreeMap::new();
    // A folder comes before those below it, which may be modules that cannot stand alone.
    for folder in BTreeSet::from_iter(texts.keys().filter_map(|path| path.parent())) {
        let files = within(folder);
        let mentions = |word: &str| files.iter().any(|(_, text)| text.contains(word));
        if files.iter().all(|(path, _)| runs.contains_key(*path)) {
            continue;
        }
        if mentions("required_providers") || !mentions("gpufleet_") {
            let cli = if mentions("\">= 1.5.7\"") { Cli::Terraform157 } else { Cli::Terraform };
            let (run, modules) = validate_module(cli, folder);
            let covered = modules.iter().flat_map(|module| within(module));
            for (path, _) in covered.chain(files) {
                runs.entry(path.clone()).or_insert_with(|| run.clone());
            }
            continue;
        }
        // A page of the registry shows an import by itself, and it may declare its resource again.
        let is_import =
            |path: &Path| path.file_name().unwrap().to_string_lossy().starts_with("import");
        let (imports, rest): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|(path, _)| is_import(path));
        for unit in imports.chunks(1).chain([rest.as_slice()]).filter(|unit| !unit.is_empty()) {
            let text = unit.iter().map(|(_, text)| text.as_str()).collect();
            snippets.configure(with_what_it_refers_to(text, &resources));
            let run = snippets.run(&["validate", "-json"]);
            runs.extend(unit.iter().map(|(path, _)| ((*path).clone(), run.clone())));
        }
    }
    runs
}

/// Validates a folder where it is, writing nothing there. Also returns the folders of the modules that it calls.
fn validate_module(cli: Cli, folder: &Path) -> (Run, Vec<PathBuf>) {
    let stack = providers::with_all(Stack::new(cli, ""));
    let data = stack.home().join("data");
    let (stack, chdir) = (stack.env("TF_DATA_DIR", &data), format!("-chdir={}", folder.display()));
    let get = stack.run(&[&chdir, "get", "-no-color"]);
    if get.code != Some(0) {
        return (get, Vec::new());
    }
    let manifest = fs::read_to_string(data.join("modules/modules.json")).unwrap_or_default();
    let manifest: Value = serde_json::from_str(&manifest).unwrap_or_default();
    let modules = manifest["Modules"].as_array().into_iter().flatten();
    let modules =
        modules.map(|it| folder.join(it["Dir"].as_str().unwrap()).canonicalize().unwrap());
    (stack.run(&[&chdir, "validate", "-json"]), modules.collect())
}

/// A snippet may refer to what the example of a resource declares.
fn with_what_it_refers_to(mut text: String, examples: &[&str]) -> String {
    while let Some(example) = examples.iter().find(|example| is_needed(example, &text)) {
        text += example;
    }
    text
}

fn is_needed(example: &str, text: &str) -> bool {
    example.lines().filter(|line| line.starts_with("resource \"")).any(|declaration| {
        let address = Vec::from_iter(declaration.split('"').skip(1).step_by(2)).join(".");
        let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c));
        let is_named =
            words.any(|word| word == address || word.starts_with(&format!("{address}.")));
        is_named && !text.contains(declaration)
    })
}

fn failures(runs: &BTreeMap<PathBuf, Run>) -> Vec<&PathBuf> {
    runs.iter().filter(|(_, run)| run.code != Some(0)).map(|(path, _)| path).collect()
}

#[test]
fn every_file_is_formatted() {
    format_check(repository_root()).assert_success();
}

#[test]
fn every_file_is_valid() {
    let root = repository_root().canonicalize().unwrap();
    let runs = validate_all(&root);
    let failures = failures(&runs);
    assert!(failures.is_empty(), "not valid: {failures:#?}\n{}", runs[failures[0]]);
    assert_eq!(BTreeSet::from_iter(runs.into_keys()), files(&root, &[".tf"]));
}

#[test]
fn a_new_file_with_a_mistake_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    let project =
        |attribute: &str| format!("resource \"gpufleet_project\" \"p\" {{\n  {attribute}\n}}\n");
    let new = [
        ("deep/below/main.tf", "output \"o\" {\n  value = var.missing\n}\n".to_owned()),
        ("good/resource.tf", project("name  = \"p\"")),
        ("snippet/resource.tf", project("title = \"p\"")),
    ];
    for (path, text) in &new {
        fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
    assert_eq!(failures(&validate_all(&root)), [&root.join(new[0].0), &root.join(new[2].0)]);
    let unformatted = format_check(&root);
    assert!(
        unformatted.code != Some(0) && unformatted.stdout.trim().ends_with(new[1].0),
        "{unformatted}"
    );
}
