use std::fs;
use std::path::{Path, PathBuf};

use crate::repository_root;

pub fn examples_dir() -> PathBuf {
    repository_root().join("examples")
}

/// The text of a file under `examples/`.
#[track_caller]
pub fn example(path: &str) -> String {
    read(&examples_dir().join(path))
}

#[track_caller]
pub(crate) fn read(path: &Path) -> String {
    match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(error) => panic!("cannot read {}: {error}", path.display()),
    }
}

pub(crate) fn write(path: &Path, text: &str) {
    create_parent(path);
    fs::write(path, text)
        .unwrap_or_else(|error| panic!("cannot write {}: {error}", path.display()));
}

pub(crate) fn link(original: &Path, link: &Path) {
    create_parent(link);
    if !link.exists() {
        std::os::unix::fs::symlink(original, link).unwrap();
    }
}

fn create_parent(path: &Path) {
    fs::create_dir_all(path.parent().expect("a file has a folder")).unwrap();
}

/// Copies a tree without the state and working files that the CLIs keep in it.
pub(crate) fn copy_configuration(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in
        fs::read_dir(from).unwrap_or_else(|error| panic!("cannot list {}: {error}", from.display()))
    {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(".terraform") || name.contains(".tfstate") {
            continue;
        }
        if entry.path().is_dir() {
            copy_configuration(&entry.path(), &to.join(name));
        } else {
            fs::copy(entry.path(), to.join(name)).unwrap();
        }
    }
}
