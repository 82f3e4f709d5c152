//! Holds the source to its architecture: modules depend on each other one way, and none singles out a scheduler.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// A module uses only those after it.
const ORDER: [&str; 8] =
    ["status", "export", "resources", "workload", "view", "apply", "client", "problems"];

const RESOURCES: [&str; 5] = ["cluster", "function", "node_group", "project", "quota"];

/// Each source file's module path, and its code without comments.
fn sources(crate_name: &str) -> Vec<(Vec<String>, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(crate_name).join("src");
    let (mut found, mut pending) = (Vec::new(), vec![root.clone()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            pending.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let relative: PathBuf = path.strip_prefix(&root).unwrap().with_extension("");
            let module = relative.iter().map(|step| step.to_str().unwrap().to_owned());
            let text = fs::read_to_string(&path).unwrap();
            let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
            found.push((
                module.filter(|step| step != "mod").collect(),
                code.collect::<Vec<_>>().join("\n"),
            ));
        }
    }
    found
}

/// The paths that `text` starts with, with groups such as `a::{b, c::d}` spelt out, and the text after them.
fn paths(text: &str) -> (Vec<Vec<&str>>, &str) {
    if let Some(mut rest) = text.strip_prefix('{') {
        let mut all = Vec::new();
        loop {
            let (more, after) = paths(rest.trim_start());
            all.extend(more);
            let (end, after) = after[after.find([',', '}']).unwrap()..].split_at(1);
            if end == "}" {
                return (all, after);
            }
            rest = after;
        }
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
    let (name, rest) = text.split_at(end);
    let (tails, rest) = rest.strip_prefix("::").map_or((vec![Vec::new()], rest), paths);
    (tails.into_iter().map(|tail| [vec![name], tail].concat()).collect(), rest)
}

/// The paths within the crate that a module names, from the crate's root.
fn imports<'a>(module: &'a [String], code: &'a str) -> Vec<Vec<&'a str>> {
    let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
    let starts = starts.filter(|(at, _)| !code[..*at].ends_with("::"));
    // An inline module of tests is one level further down.
    let tests = code.find("mod tests {").unwrap_or(code.len());
    let resolve = |at: usize, path: Vec<&'a str>| {
        let mut here: Vec<_> = module.iter().map(String::as_str).collect();
        here.extend((at > tests).then_some("tests"));
        for step in path {
            match step {
                "crate" => here.clear(),
                "super" => _ = here.pop(),
                _ => here.push(step),
            }
        }
        here
    };
    let named = starts.flat_map(|(at, _)| paths(&code[at..]).0.into_iter().map(move |it| (at, it)));
    named.map(|(at, path)| resolve(at, path)).collect()
}

/// The imports that break the architecture.
fn violations(sources: &[(Vec<String>, String)]) -> BTreeSet<String> {
    let rank = |name: &str| ORDER.iter().position(|layer| *layer == name);
    let (mut found, mut among_resources) = (BTreeSet::new(), BTreeSet::new());
    for (module, code) in sources {
        let from: Vec<_> = module.iter().map(String::as_str).collect();
        for to in imports(module, code) {
            let import = format!("{} uses {}", from.join("::"), to.join("::"));
            match (from.as_slice(), to.as_slice()) {
                (["resources", a, ..], ["resources", b, ..]) if a != b => {
                    let is_mutual = among_resources.contains(&(*b, *a));
                    if is_mutual || RESOURCES.contains(a) && RESOURCES.contains(b) {
                        found.insert(import);
                    }
                    among_resources.insert((*a, *b));
                }
                ([a, ..], [b, ..]) if rank(b).is_some_and(|to| rank(a) > Some(to)) => {
                    found.insert(import);
                }
                _ => {}
            }
        }
    }
    found
}

#[test]
fn modules_depend_on_each_other_one_way() {
    let sources = sources("kubernetes");
    for (module, _) in sources.iter().filter(|(module, _)| module.len() > 1) {
        assert!(ORDER.contains(&module[0].as_str()), "{} has no place in ORDER", module[0]);
    }
    assert_eq!(violations(&sources), BTreeSet::new());
}

#[test]
fn an_import_against_the_order_is_found_however_it_is_spelt() {
    let check = |files: &[(&str, &str)]| {
        let source = |(module, code): &(&str, &str)| {
            (module.split("::").map(str::to_owned).collect(), (*code).to_owned())
        };
        violations(&files.iter().map(source).collect::<Vec<_>>()).len()
    };
    assert_eq!(check(&[("view::a", "use crate::{apply::B, client::{self, C as D}};")]), 0);
    assert_eq!(check(&[("view::a", "use crate::{apply::B, workload::{self, C as D},};")]), 2);
    assert_eq!(check(&[("client::a", "let b = super::super::view::c();")]), 1);
    assert_eq!(check(&[("resources::quota", "use super::project::Project;")]), 1);
    let one_way = ("resources::quota::a", "use crate::resources::shared::B;");
    assert_eq!(check(&[one_way]), 0);
    assert_eq!(check(&[one_way, ("resources::shared", "use super::quota::Quota;")]), 1);
}

#[test]
fn no_modules_of_the_drift_report_import_each_other() {
    let mut uses = BTreeSet::new();
    let sources = sources("cli");
    for (module, code) in &sources {
        let from: Vec<_> = module.iter().map(String::as_str).collect();
        for to in imports(module, code) {
            if let (["drift", from, ..], ["drift", to, ..]) = (from.as_slice(), to.as_slice()) {
                uses.extend((from != to).then_some((*from, *to)));
            }
        }
    }
    assert!(uses.contains(&("format", "report")));
    // Without a cycle, taking away the modules that use none leaves nothing in the end.
    while let Some(&(_, last)) = uses.iter().find(|(_, to)| uses.iter().all(|(from, _)| from != to))
    {
        uses.retain(|(_, to)| *to != last);
    }
    assert_eq!(uses, BTreeSet::new());
}

#[test]
fn no_code_singles_out_a_scheduler_and_the_client_knows_none() {
    let comparisons = ["= Scheduler::", "Some(Scheduler::", "(&Scheduler::"];
    for (module, code) in sources("kubernetes").into_iter().chain(sources("rules")) {
        if module.iter().any(|step| ["tests", "layers", "scheduler"].contains(&step.as_str())) {
            continue;
        }
        for line in code.split("#[cfg(test)]\nmod tests {").next().unwrap().lines() {
            let is_all = line.contains("Scheduler::ALL");
            let compares = comparisons.iter().any(|sign| line.contains(sign))
                || line.contains("matches!(") && line.contains("Scheduler::");
            let is_misplaced = module[0] == "client" && line.contains("Scheduler");
            assert!(
                !(compares && !is_all || is_misplaced),
                "{} should ask the scheduler's profile: {line}",
                module.join("::")
            );
        }
    }
}
