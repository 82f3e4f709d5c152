//! The guides' examples are valid configuration.

use gpufleet_suite::{Cli, Stack, example, repository_root};
use regex::Regex;

use crate::{code_blocks, pages};

/// Other blocks are fragments of a resource, or are about other providers.
fn is_whole_example(code: &str) -> bool {
    let starts = ["resource \"gpufleet_", "data \"gpufleet_", "provider \"gpufleet\""];
    starts.iter().any(|start| code.starts_with(start))
        && !["# ...", "helm_release\"", "module \"", "moved {"].iter().any(|it| code.contains(it))
}

/// An example may refer to what it does not declare, so each reference becomes an unknown value.
fn standing_alone(code: &str) -> String {
    let reference = r#"\b(var|local|module|(data\.)?gpufleet_\w+)(\.\w+|\["\w+"\])+"#;
    let code = Regex::new(r"depends_on *=.*").unwrap().replace_all(code, "");
    let code = Regex::new(reference).unwrap().replace_all(&code, "var.unknown");
    format!("{code}\nvariable \"unknown\" {{}}\n")
}

#[test]
fn every_whole_example_in_a_guide_is_valid() {
    let stack = Stack::new(Cli::Terraform, "");
    let mut calls = Vec::new();
    for page in pages(&repository_root().join("docs/guides")) {
        let blocks = code_blocks(&page).into_iter().enumerate();
        for (index, block) in blocks.filter(|(_, block)| is_whole_example(&block.code)) {
            let name = format!("{}-block-{}", page.file_stem().unwrap().display(), index + 1);
            stack.write(&format!("{name}/versions.tf"), example("modules/fleet/versions.tf"));
            stack.write(&format!("{name}/main.tf"), standing_alone(&block.code));
            calls.push(format!(
                "module \"{name}\" {{\n  source = \"./{name}\"\n  unknown = var.unknown\n}}\n"
            ));
        }
    }
    assert!(calls.len() >= 20, "only {} examples were found", calls.len());
    stack.configure(calls.concat() + "variable \"unknown\" {}\n");
    stack.run(&["get", "-no-color"]).assert_success();
    stack.run(&["validate", "-no-color"]).assert_success();
}
