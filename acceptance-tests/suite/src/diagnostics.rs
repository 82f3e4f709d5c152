use std::fmt;
use std::ops::Deref;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
}

/// An error or a warning as the CLI reports it with `-json`, so with no line wrapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub summary: String,
    pub detail: String,
    /// The resource that it is about. Empty when the CLI names none.
    pub address: String,
    /// The source lines that it points at. Empty when it points at none.
    pub source: String,
}

impl Diagnostic {
    pub(crate) fn parse(json: &Value) -> Self {
        let text =
            |pointer| json.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        Self {
            severity: if json["severity"] == "error" { Severity::Error } else { Severity::Warning },
            summary: text("/summary"),
            detail: text("/detail"),
            address: text("/address"),
            source: text("/snippet/code"),
        }
    }

    /// Whether the summary or the detail contains `fragment`.
    pub fn mentions(&self, fragment: &str) -> bool {
        self.summary.contains(fragment) || self.detail.contains(fragment)
    }

    /// Whether the first line that it points at assigns `attribute`.
    pub fn is_at(&self, attribute: &str) -> bool {
        let line = self.source.lines().next().unwrap_or_default();
        line.match_indices(attribute).any(|(start, _)| {
            let starts_a_word = !line[..start].ends_with(|c: char| c.is_alphanumeric() || c == '_');
            starts_a_word
                && line[start + attribute.len()..].trim_start_matches([' ', '"']).starts_with('=')
        })
    }

    #[track_caller]
    pub fn assert_mentions(&self, fragment: &str) -> &Self {
        assert!(self.mentions(fragment), "expected {fragment:?} in\n{self}");
        self
    }

    #[track_caller]
    pub fn assert_at(&self, attribute: &str) -> &Self {
        assert!(self.is_at(attribute), "expected this to point at `{attribute}`:\n{self}");
        self
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:?}: {}", self.severity, self.summary)?;
        if !self.address.is_empty() {
            writeln!(f, "  with {}", self.address)?;
        }
        self.source.lines().try_for_each(|line| writeln!(f, "  > {line}"))?;
        self.detail.lines().try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// The errors and warnings of one run, without the CLI's notice of development overrides.
#[derive(Clone, Debug)]
pub struct Diagnostics {
    all: Vec<Diagnostic>,
    transcript: String,
}

impl Diagnostics {
    pub(crate) fn new(all: impl Iterator<Item = Diagnostic>, transcript: String) -> Self {
        Self {
            all: all.filter(|it| !it.summary.contains("development overrides")).collect(),
            transcript,
        }
    }

    pub fn errors(&self) -> Vec<&Diagnostic> {
        self.iter().filter(|it| it.severity == Severity::Error).collect()
    }

    pub fn warnings(&self) -> Vec<&Diagnostic> {
        self.iter().filter(|it| it.severity == Severity::Warning).collect()
    }

    /// The first error that mentions `fragment`.
    #[track_caller]
    pub fn assert_error(&self, fragment: &str) -> &Diagnostic {
        self.find(&format!("an error with {fragment:?}"), |it| {
            it.severity == Severity::Error && it.mentions(fragment)
        })
    }

    /// The first error that points at `attribute` and mentions `fragment`.
    #[track_caller]
    pub fn assert_error_at(&self, attribute: &str, fragment: &str) -> &Diagnostic {
        self.find(&format!("an error at `{attribute}` with {fragment:?}"), |it| {
            it.severity == Severity::Error && it.is_at(attribute) && it.mentions(fragment)
        })
    }

    /// The first warning that mentions `fragment`.
    #[track_caller]
    pub fn assert_warning(&self, fragment: &str) -> &Diagnostic {
        self.find(&format!("a warning with {fragment:?}"), |it| {
            it.severity == Severity::Warning && it.mentions(fragment)
        })
    }

    #[track_caller]
    pub fn assert_no_warnings(&self) {
        assert!(self.warnings().is_empty(), "expected no warning\n{self}");
    }

    #[track_caller]
    fn find(&self, wanted: &str, matches: impl Fn(&Diagnostic) -> bool) -> &Diagnostic {
        let Some(found) = self.iter().find(|it| matches(it)) else {
            panic!("expected {wanted}\n{self}")
        };
        found
    }
}

impl Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.all
    }
}

/// The whole output of the run.
impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.transcript)
    }
}
