//! Reading a plan or a state as shells save it, and naming what was given in its place.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use gpufleet_plugin::text;
use serde::Deserialize;
use serde_json::error::Category;

use super::plan::Plan;
use super::state::State;
use crate::printing::printable;

const LIMIT_MIB: usize = 256;

/// A saved plan is a zip archive.
const ZIP: &[u8] = b"PK\x03\x04";

/// One of the two documents that `drift` reads.
pub struct Kind {
    noun: &'static str,
    right_commands: &'static str,
    /// What prints it.
    command: &'static str,
    /// How its JSON starts.
    start: &'static str,
    if_binary: &'static str,
    if_text: &'static str,
    /// The first of these in a document tells what that is. The kind's own are no mistake.
    signs: &'static [(&'static str, Option<&'static str>)],
}

const SHOWN_STATE: &str = "is the state, which `show -json` prints when it is given no plan file";
const LOG: &str = "holds the log lines of `plan -json`, which lack the values";

pub const PLAN: Kind = Kind {
    noun: "plan",
    right_commands: "tofu plan -out=tfplan\n  tofu show -json tfplan > plan.json",
    command: "show -json",
    start: r#"{"format_version":"#,
    if_binary: "is a binary plan, which `show -json` turns into JSON",
    if_text: "is text, not JSON: `plan` and `show` without -json print for people",
    signs: &[
        (r#""variables":"#, None),
        (r#""planned_values":"#, None),
        (r#""@level":"#, Some(LOG)),
        (
            r#""encrypted_data":"#,
            Some("is an encrypted plan or state, not the output of `show -json`"),
        ),
        (r#""lineage":"#, Some("is a state file, not a plan: give it to --state")),
        (r#""values":"#, Some(SHOWN_STATE)),
        (r#"{"format_version":"1.0"}"#, Some(SHOWN_STATE)),
    ],
};

pub const STATE: Kind = Kind {
    noun: "state",
    right_commands: "tofu state pull > state.json",
    command: "state pull",
    start: r#"{"version":"#,
    if_binary: "is a binary plan, not a state",
    if_text: "is text, not JSON",
    signs: &[
        (r#""resources":"#, None),
        (r#""outputs":"#, None),
        (r#""@level":"#, Some(LOG)),
        (
            r#""encrypted_data":"#,
            Some(
                "is encrypted. `state pull` decrypts a state, where the configuration has its key",
            ),
        ),
        (
            r#""backend":"#,
            Some("holds the backend's settings, which `init` keeps in .terraform, and no state"),
        ),
        (
            r#""format_version":"#,
            Some(
                "is from `show -json`, which leaves out a part of the state. Give a plan without --state",
            ),
        ),
    ],
};

/// The text of a file, or of standard input.
pub struct Input {
    kind: &'static Kind,
    name: String,
    text: String,
}

impl Input {
    /// `-` is standard input.
    pub fn read(path: &Path, kind: &'static Kind) -> Result<Self> {
        let (name, bytes) = if path == Path::new("-") {
            ("standard input".to_owned(), text::read_bytes(io::stdin().lock(), LIMIT_MIB))
        } else {
            let file = File::open(path).map_err(text::Error::Io);
            (
                printable(&path.to_string_lossy()),
                file.and_then(|it| text::read_bytes(it, LIMIT_MIB)),
            )
        };
        let bytes = bytes.map_err(|error| anyhow!("{name} {error}"))?;
        Self::of(name, bytes, kind)
    }

    pub fn of(name: String, bytes: Vec<u8>, kind: &'static Kind) -> Result<Self> {
        let mut input = Self { kind, name, text: String::new() };
        ensure!(!bytes.starts_with(ZIP), input.mistake(kind.if_binary));
        input.text = text::decode_owned(bytes).map_err(|error| input.mistake(error))?;
        Ok(input)
    }

    /// `what` continues a sentence that starts with the input's name. It must not quote the input, which holds
    /// secrets.
    pub fn mistake(&self, what: impl std::fmt::Display) -> anyhow::Error {
        anyhow!(
            "{} {what}.\n\nMake the input like this, or the same with terraform:\n  {}",
            self.name,
            self.kind.right_commands
        )
    }

    pub fn plan(&self) -> Result<Plan<'_>> {
        let plan = self.parse(|plan: &Plan<'_>| plan.planned_values.is_some());
        let plan = plan.map_err(|what| self.mistake(what))?;
        ensure!(
            plan.format_version.starts_with("1."),
            self.mistake(
                "is not in version 1 of the plan format, which Terraform 1.5.7 and later and OpenTofu write"
            )
        );
        Ok(plan)
    }

    pub fn state(&self) -> Result<State<'_>> {
        let state = self.parse(|_: &State<'_>| true).map_err(|what| self.mistake(what))?;
        ensure!(
            state.version == 4,
            self.mistake(
                "is not in version 4 of the state format, which Terraform 1.5.7 and later and OpenTofu write"
            )
        );
        Ok(state)
    }

    fn parse<'a, T: Deserialize<'a>>(&'a self, is_genuine: fn(&T) -> bool) -> Result<T> {
        let noun = self.kind.noun;
        let mut documents = serde_json::Deserializer::from_str(&self.text).into_iter::<T>();
        let document = match documents.next() {
            None => bail!("is empty: the command that wrote it failed, or found no {noun}"),
            Some(Ok(document)) if is_genuine(&document) => document,
            Some(outcome) => match (self.other_document(), outcome) {
                (Some(other), _) => bail!("{other}"),
                (None, Ok(_)) => bail!("is JSON, but not a {noun}"),
                (None, Err(error)) => bail!("{}", flaw(&error, noun)),
            },
        };
        ensure!(
            documents.next().is_none(),
            "has more text after the {noun}: was it appended to with >>, or mixed with other output?"
        );
        Ok(document)
    }

    /// Recognises what else the CLIs write by its start, so that it need not be whole.
    fn other_document(&self) -> Option<String> {
        let Kind { command, start, if_text, signs, .. } = self.kind;
        let head: String = self.text.chars().filter(|it| !it.is_whitespace()).take(4096).collect();
        if head.starts_with("[command]") {
            return Some(
                "has the lines that the wrapper of a GitHub setup action adds: \
                 set `terraform_wrapper: false` or `tofu_wrapper: false`"
                    .to_owned(),
            );
        }
        if !head.starts_with(['{', '[']) {
            return Some(if head.contains(start) {
                format!(
                    "has other output before the JSON: redirect only the standard output of `{command}`"
                )
            } else {
                (*if_text).to_owned()
            });
        }
        let found = signs.iter().filter_map(|(sign, mistake)| Some((head.find(sign)?, *mistake)));
        found.min()?.1.map(str::to_owned)
    }
}

fn flaw(error: &serde_json::Error, noun: &str) -> String {
    let place = format!("line {}, column {}", error.line(), error.column());
    match error.classify() {
        Category::Eof => format!("is cut off at {place}"),
        Category::Data => {
            format!("is JSON, but not a {noun}: the value at {place} does not belong")
        }
        // serde_json has no other way to tell this from bad syntax.
        Category::Syntax if error.to_string().starts_with("recursion limit") => {
            format!("is nested past the limit of 127 levels at {place}")
        }
        Category::Syntax | Category::Io => format!("is not valid JSON at {place}"),
    }
}
