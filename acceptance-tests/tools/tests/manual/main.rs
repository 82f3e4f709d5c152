//! The hand-written pages: their links, their examples and the tutorial.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod examples;
mod links;
mod tutorial;

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

const BUILD_OUTPUT: [&str; 2] = ["target", "dist"];

/// Every Markdown file in a tree.
fn pages(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.ends_with(".md") {
            found.push(entry.path());
        } else if entry.file_type().unwrap().is_dir()
            && !name.starts_with('.')
            && !BUILD_OUTPUT.contains(&name.as_str())
        {
            found.extend(pages(&entry.path()));
        }
    }
    found
}

fn parse(markdown: &str) -> Parser<'_> {
    Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS)
}

struct CodeBlock {
    language: String,
    code: String,
    /// The paragraph just before the block, on one line. Empty if another block is there.
    introduction: String,
}

fn code_blocks(page: &Path) -> Vec<CodeBlock> {
    let markdown = fs::read_to_string(page).unwrap();
    let (mut blocks, mut paragraph) = (Vec::new(), "");
    let mut events = parse(&markdown).into_offset_iter();
    while let Some((event, range)) = events.next() {
        match event {
            Event::End(TagEnd::Paragraph) => paragraph = &markdown[range],
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) => {
                let lines = events.by_ref().map_while(|(event, _)| match event {
                    Event::Text(line) => Some(line.into_string()),
                    _ => None,
                });
                blocks.push(CodeBlock {
                    language: language.into_string(),
                    code: lines.collect(),
                    introduction: on_one_line(std::mem::take(&mut paragraph)),
                });
            }
            _ => {}
        }
    }
    blocks
}

fn on_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}
