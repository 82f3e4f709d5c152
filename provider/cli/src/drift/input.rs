//! Reading a plan as shells save it, and naming what was given in its place.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use gpufleet_plugin::text;
use serde_json::error::Category;

use super::plan::Plan;
use crate::printing::printable;

const LIMIT_MIB: usize = 256;

/// A saved plan is a zip archive.
const ZIP: &[u8] = b"PK\x03\x04";

const RIGHT_COMMANDS: &str = "Make the input with these commands, or the same with terraform:
  tofu plan -out=tfplan
  tofu show -json tfplan > plan.json";

const SHOWN_STATE: &str = "is the state, which `show -json` prints when it is given no plan file";

/// The first of these in a document tells what it is. A plan's own are no mistake.
const SIGNS: [(&str, Option<&str>); 7] = [
    (r#""variables":"#, None),
    (r#""planned_values":"#, None),
    (r#""@level":"#, Some("holds the log lines of `plan -json`, which lack the values")),
    (r#""encrypted_data":"#, Some("is an encrypted plan or state, not the output of `show -json`")),
    (r#""lineage":"#, Some("is a state file, not a plan")),
    (r#""values":"#, Some(SHOWN_STATE)),
    (r#"{"format_version":"1.0"}"#, Some(SHOWN_STATE)),
];

pub fn read(path: &Path) -> Result<Plan> {
    let (name, bytes) = read_bytes(path)?;
    parse(bytes).map_err(|mistake| anyhow!("{name} {mistake}.\n\n{RIGHT_COMMANDS}"))
}

/// Reads a file, or standard input for `-`. Returns what errors call it too.
pub fn read_bytes(path: &Path) -> Result<(String, Vec<u8>)> {
    let (name, bytes) = if path == Path::new("-") {
        ("standard input".to_owned(), text::read_bytes(io::stdin().lock(), LIMIT_MIB))
    } else {
        let file = File::open(path).map_err(text::Error::Io);
        (printable(&path.to_string_lossy()), file.and_then(|it| text::read_bytes(it, LIMIT_MIB)))
    };
    let bytes = bytes.map_err(|error| anyhow!("{name} {error}"))?;
    Ok((name, bytes))
}

/// An error continues a sentence that starts with the input's name. It never quotes the input, which
/// holds secrets.
pub fn parse(bytes: Vec<u8>) -> Result<Plan> {
    ensure!(!bytes.starts_with(ZIP), "is a binary plan, which `show -json` turns into JSON");
    let text = &*text::decode(&bytes)?;
    let mut documents = serde_json::Deserializer::from_str(text).into_iter::<Plan>();
    let Some(first) = documents.next() else { bail!("is empty: the command that wrote it failed") };
    let plan = match first {
        Ok(plan) if plan.planned_values.is_some() => plan,
        Ok(_) => bail!("{}", other_document(text).unwrap_or("is JSON, but not a plan")),
        Err(error) => bail!("{}", other_document(text).map_or_else(|| flaw(&error), Into::into)),
    };
    ensure!(
        documents.next().is_none(),
        "has more text after the plan: was it appended to with >>, or mixed with other output?"
    );
    ensure!(
        plan.format_version.starts_with("1."),
        "is not in version 1 of the plan format, which Terraform 1.5.7 and later and OpenTofu write"
    );
    Ok(plan)
}

/// Recognises what else the CLIs write by its start, so that it need not be whole.
fn other_document(text: &str) -> Option<&'static str> {
    let head: String = text.chars().filter(|it| !it.is_whitespace()).take(4096).collect();
    if head.starts_with("[command]") {
        return Some(
            "has the lines that the wrapper of a GitHub setup action adds: \
             set `terraform_wrapper: false` or `tofu_wrapper: false`",
        );
    }
    if !head.starts_with(['{', '[']) {
        return Some(if head.contains(r#"{"format_version":"#) {
            "has other output before the JSON: redirect only the standard output of `show -json`"
        } else {
            "is text, not JSON: `plan` and `show` without -json print for people"
        });
    }
    let found = SIGNS.iter().filter_map(|(sign, mistake)| Some((head.find(sign)?, *mistake)));
    found.min().and_then(|(_, mistake)| mistake)
}

fn flaw(error: &serde_json::Error) -> String {
    let place = format!("line {}, column {}", error.line(), error.column());
    match error.classify() {
        Category::Eof => format!("is cut off at {place}"),
        Category::Data => format!("is JSON, but not a plan: the value at {place} does not belong"),
        // serde_json has no other way to tell this from bad syntax.
        Category::Syntax if error.to_string().starts_with("recursion limit") => {
            format!("is nested past the limit of 127 levels at {place}")
        }
        Category::Syntax | Category::Io => format!("is not valid JSON at {place}"),
    }
}
