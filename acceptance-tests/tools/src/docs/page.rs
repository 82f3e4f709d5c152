//! One registry page, and where its examples are.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;

use super::schema::{Block, ProviderSchema};
use super::{attributes, file_names};

pub const SUBCATEGORIES: [(&str, &str); 4] = [
    ("gpufleet_nvcf_", "NVIDIA Cloud Functions"),
    ("gpufleet_runai_", "Run:ai"),
    ("gpufleet_lepton_", "DGX Cloud Lepton"),
    ("gpufleet_domino_", "Domino"),
];

const IMPORT_EXAMPLES: [(&str, &str, &str); 3] = [
    ("import-by-string-id.tf", "With an `import` block:", "terraform"),
    ("import-by-identity.tf", "By identity, in Terraform 1.12 and later:", "terraform"),
    ("import.sh", "From the command line:", "shell"),
];

#[derive(Clone, Copy, PartialEq)]
pub struct Kind {
    title: &'static str,
    /// Under both `docs/` and `examples/`.
    pub folder: &'static str,
    extension: &'static str,
}

impl Kind {
    const PROVIDER: Self = Self { title: "Provider", folder: "provider", extension: ".tf" };
    pub const TYPES: [Self; 4] = [
        Self { title: "Resource", folder: "resources", extension: ".tf" },
        Self { title: "Data Source", folder: "data-sources", extension: ".tf" },
        Self { title: "Ephemeral Resource", folder: "ephemeral-resources", extension: ".tf" },
        Self { title: "List Resource", folder: "list-resources", extension: ".tfquery.hcl" },
    ];

    /// How the names of its example files start.
    fn stem(self) -> &'static str {
        self.folder.trim_end_matches('s')
    }
}

pub struct Page<'a> {
    kind: Kind,
    name: &'a str,
    block: &'a Block,
}

pub fn all(provider: &ProviderSchema) -> impl Iterator<Item = Page<'_>> {
    let types = [
        &provider.resource_schemas,
        &provider.data_source_schemas,
        &provider.ephemeral_resource_schemas,
        &provider.list_resource_schemas,
    ];
    let pages = Kind::TYPES.into_iter().zip(types);
    pages
        .flat_map(|(kind, types)| {
            types.iter().map(move |(name, schema)| Page { kind, name, block: &schema.block })
        })
        .chain([Page { kind: Kind::PROVIDER, name: "gpufleet", block: &provider.provider.block }])
}

impl Page<'_> {
    pub fn path(&self) -> PathBuf {
        match self.kind {
            Kind::PROVIDER => "docs/index.md".into(),
            Kind { folder, .. } => {
                format!("docs/{folder}/{}.md", self.name.trim_start_matches("gpufleet_")).into()
            }
        }
    }

    /// Others beside it whose names start alike, as `resource-kueue.tf`, follow it on the page.
    pub fn main_example(&self) -> PathBuf {
        self.examples().join([self.kind.stem(), self.kind.extension].concat())
    }

    fn examples(&self) -> PathBuf {
        let folder = Path::new("examples").join(self.kind.folder);
        if self.kind == Kind::PROVIDER { folder } else { folder.join(self.name) }
    }

    pub fn render(&self, root: &Path) -> Result<String> {
        let folder = root.join(self.examples());
        let files = file_names(&folder)?;
        let code = |file: &str, language: &str| -> Result<String> {
            Ok(format!("```{language}\n{}\n```", fs::read_to_string(folder.join(file))?.trim_end()))
        };

        let mut stems: Vec<_> =
            files.iter().filter_map(|file| file.strip_suffix(self.kind.extension)).collect();
        stems.retain(|stem| stem.starts_with(self.kind.stem()));
        stems.sort_unstable();
        let usage =
            stems.iter().map(|stem| code(&[stem, self.kind.extension].concat(), "terraform"));
        let imports = IMPORT_EXAMPLES
            .into_iter()
            .filter(|(file, ..)| files.iter().any(|it| it == file))
            .map(|(file, lead, language)| Ok(format!("{lead}\n\n{}", code(file, language)?)));

        let mut paragraphs = vec![self.heading(), self.block.description.trim().to_owned()];
        for (title, section) in [
            ("## Example Usage", usage.collect::<Result<Vec<_>>>()?),
            ("## Schema", attributes::paragraphs(&self.block.attributes)),
            ("## Import", imports.collect::<Result<_>>()?),
        ] {
            if !section.is_empty() {
                paragraphs.push(title.to_owned());
                paragraphs.extend(section);
            }
        }
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        Ok(paragraphs.join("\n\n") + "\n")
    }

    /// The front matter and the title.
    fn heading(&self) -> String {
        let (name, kind) = (self.name, self.kind.title);
        let (page_title, subcategory, title) = if self.kind == Kind::PROVIDER {
            (format!("{name} {kind}"), String::new(), format!("{name} {kind}"))
        } else {
            let vendor = SUBCATEGORIES.into_iter().find(|(prefix, _)| name.starts_with(prefix));
            let subcategory =
                format!("subcategory: \"{}\"\n", vendor.map_or("Kubernetes", |(_, it)| it));
            (format!("{name} {kind} - gpufleet"), subcategory, format!("{name} ({kind})"))
        };
        // A JSON string is a YAML string too.
        let summary = json!(
            self.block
                .description
                .trim()
                .split("\n\n")
                .next()
                .unwrap_or_default()
                .replace('\n', " ")
        );
        format!(
            "---\n# Generated by `make docs` from the code and examples/. Do not edit.\n\
             page_title: \"{page_title}\"\n{subcategory}description: {summary}\n---\n\n# {title}"
        )
    }
}
