//! The Schema section of a page.

use serde_json::Value;

use super::schema::{Attribute, Attributes};

/// The paragraphs for the top-level attributes, followed by a section for each nested one.
pub fn paragraphs(attributes: &Attributes) -> Vec<String> {
    let mut paragraphs = Vec::new();
    describe(attributes, &[], &mut paragraphs);
    paragraphs
}

fn describe(attributes: &Attributes, path: &[&str], paragraphs: &mut Vec<String>) {
    for group in ["Required", "Optional", "Read-Only"] {
        let members = attributes.iter().filter(|(_, attribute)| group_of(attribute) == group);
        let items: Vec<_> = members.map(|(name, attribute)| item(path, name, attribute)).collect();
        if !items.is_empty() {
            paragraphs.push(if path.is_empty() {
                format!("### {group}")
            } else {
                format!("{group}:")
            });
            paragraphs.push(items.join("\n"));
        }
    }
    for (name, attribute) in attributes {
        if let Some(nested) = &attribute.nested_type {
            let path = [path, &[name]].concat();
            paragraphs.push(format!(
                "<a id=\"{}\"></a>\n### Nested Schema for `{}`",
                anchor(&path),
                path.join(".")
            ));
            describe(&nested.attributes, &path, paragraphs);
        }
    }
}

fn group_of(attribute: &Attribute) -> &'static str {
    match attribute {
        Attribute { required: true, .. } => "Required",
        Attribute { optional: true, .. } => "Optional",
        _ => "Read-Only",
    }
}

fn item(path: &[&str], name: &str, attribute: &Attribute) -> String {
    let kind = match &attribute.nested_type {
        Some(nested) => {
            let kind = match nested.nesting_mode.as_str() {
                "single" => "Object".to_owned(),
                collection => format!("{} of Object", capitalized(collection)),
            };
            format!("[{kind}](#{})", anchor(&[path, &[name]].concat()))
        }
        None => type_name(&attribute.r#type),
    };
    let marks = [
        (attribute.sensitive, ", Sensitive"),
        (attribute.write_only, ", Write-only"),
        (attribute.deprecated, ", Deprecated"),
    ];
    let marks: String =
        marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark)).collect();
    // Indented, further lines stay inside the list item.
    let text =
        format!("- `{name}` ({kind}{marks}) {}", attribute.description).replace('\n', "\n  ");
    text.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
}

fn anchor(path: &[&str]) -> String {
    format!("nestedatt--{}", path.join("--"))
}

fn type_name(kind: &Value) -> String {
    match kind.as_str().or(kind[0].as_str()).unwrap_or_default() {
        "bool" => "Boolean".to_owned(),
        collection @ ("list" | "map" | "set") => {
            format!("{} of {}", capitalized(collection), type_name(&kind[1]))
        }
        other => capitalized(other),
    }
}

fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
