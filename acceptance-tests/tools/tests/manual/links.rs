//! Links within the repository lead to a file, and to a heading in it.

use std::fs;
use std::path::Path;

use gpufleet_suite::repository_root;
use pulldown_cmark::{Event, Tag, TagEnd};

use crate::{pages, parse};

fn broken_links(page: &Path) -> Vec<String> {
    let markdown = fs::read_to_string(page).unwrap();
    let links = parse(&markdown).filter_map(|event| match event {
        Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => Some(dest_url),
        _ => None,
    });
    links.filter(|link| !link.contains("://") && !resolves(page, link)).map(Into::into).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if path.is_empty() { page.to_owned() } else { page.with_file_name(path) };
    if anchor.is_empty() {
        return target.exists();
    }
    fs::read_to_string(target).is_ok_and(|markdown| {
        markdown.contains(&format!("<a id=\"{anchor}\">"))
            || heading_anchors(&markdown).iter().any(|it| it == anchor)
    })
}

/// The anchors that GitHub gives a page's headings.
fn heading_anchors(markdown: &str) -> Vec<String> {
    let (mut anchors, mut heading) = (Vec::new(), String::new());
    for event in parse(markdown) {
        match event {
            Event::Start(Tag::Heading { .. }) => heading.clear(),
            Event::Text(text) | Event::Code(text) => heading += &text,
            Event::End(TagEnd::Heading(_)) => {
                heading.retain(|c| c.is_alphanumeric() || " -_".contains(c));
                anchors.push(heading.to_lowercase().replace(' ', "-"));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn no_page_has_a_broken_link() {
    let pages = pages(repository_root());
    assert!(pages.iter().any(|page| page.ends_with("docs/guides/tutorial.md")));
    let links = pages.iter().map(|page| (page, broken_links(page)));
    let broken = Vec::from_iter(links.filter(|(_, links)| !links.is_empty()));
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn a_missing_file_picture_or_heading_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let markdown = "# Run:ai's `pod_patch`\n\n[a](#runais-pod_patch) [b](page.md#gone) [c](gone.md) ![d](gone.png)";
    fs::write(&page, markdown).unwrap();
    assert_eq!(broken_links(&page), ["page.md#gone", "gone.md", "gone.png"]);
}
