//! What a resource tells its user when something is wrong.

use std::borrow::Cow;
use std::fmt;

use tf_provider::{AttributePath, Diagnostic};

/// The result of anything whose failure the user will read.
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// One or more diagnostics. Returned, they are errors; given to [`Context::warn`](crate::Context::warn), warnings.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) is_outage: bool,
    is_definite: bool,
    wrong_server: Option<WrongServer>,
}

/// How the provider's settings fail to lead to an object's server.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WrongServer {
    /// They name none.
    NotGiven {
        /// The environment variable that would.
        variable: &'static str,
    },
    /// They name another one than state records.
    Another,
}

impl Problem {
    /// A short summary, then a detail that says what was found and what to do about it.
    pub fn new(
        summary: impl Into<Cow<'static, str>>,
        detail: impl Into<Cow<'static, str>>,
    ) -> Self {
        // Not `Diagnostic::new`, which appends a backtrace when RUST_BACKTRACE is set.
        let (summary, detail) = (summary.into(), detail.into());
        let diagnostic = Diagnostic { summary, detail, attribute: AttributePath::root() };
        Self::of(vec![diagnostic])
    }

    fn of(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, is_outage: false, is_definite: false, wrong_server: None }
    }

    /// A value that the configuration got wrong.
    pub fn invalid(detail: impl fmt::Display) -> Self {
        Self::new("Invalid value", detail.to_string())
    }

    /// Create found `what` in its way. The detail has the `import` block that takes it over.
    pub fn already_exists(type_name: &str, what: impl fmt::Display, import_id: &str) -> Self {
        let id = serde_json::Value::from(import_id)
            .to_string()
            .replace("${", "$${")
            .replace("%{", "%%{");
        let block = format!("  import {{\n    to = {type_name}.NAME\n    id = {id}\n  }}");
        Self::new(
            format!("{what} already exists"),
            format!("Choose another name, or import it:\n\n{block}"),
        )
    }

    /// A fault of the provider's own.
    pub fn bug(detail: impl fmt::Display) -> Self {
        Self::new(
            "Bug in the provider",
            format!("{detail}\n\nPlease report this to the provider's maintainers."),
        )
    }

    /// Points at an attribute. A path that is already set is taken to lie inside it.
    #[must_use]
    pub fn at(mut self, path: impl Into<AttributePath>) -> Self {
        let outer = path.into();
        for diagnostic in &mut self.diagnostics {
            diagnostic.attribute.steps.splice(..0, outer.steps.iter().cloned());
        }
        self
    }

    /// Adds a paragraph to the detail.
    #[must_use]
    pub fn note(mut self, paragraph: impl fmt::Display) -> Self {
        for diagnostic in &mut self.diagnostics {
            diagnostic.detail = format!("{}\n\n{paragraph}", diagnostic.detail).into();
        }
        self
    }

    /// Marks a failure that may pass by itself, for [`Context::watch`](crate::Context::watch).
    #[must_use]
    pub fn outage(self) -> Self {
        Self { is_outage: true, ..self }
    }

    /// Marks the failure of a change itself, which more time would not have mended. Only that is worth undoing.
    #[must_use]
    pub fn definite(self) -> Self {
        Self { is_definite: true, ..self }
    }

    /// Whether it is [marked so](Self::definite).
    pub fn is_definite(&self) -> bool {
        self.is_definite
    }

    /// Marks a failure that says nothing of the object itself, for a subcommand that reads a whole state.
    #[must_use]
    pub fn because_of(self, wrong_server: WrongServer) -> Self {
        Self { wrong_server: Some(wrong_server), ..self }
    }

    /// How it is [marked](Self::because_of).
    pub fn wrong_server(&self) -> Option<WrongServer> {
        self.wrong_server
    }

    /// Fails with every problem at once, if there is any.
    pub fn all(problems: impl IntoIterator<Item = Self>) -> Result<()> {
        let diagnostics: Vec<_> =
            problems.into_iter().flat_map(|problem| problem.diagnostics).collect();
        if diagnostics.is_empty() { Ok(()) } else { Err(Self::of(diagnostics)) }
    }

    /// Drops the paths, for a problem that is shown on another block than the one it was found in.
    pub(crate) fn detached(mut self) -> Self {
        for diagnostic in &mut self.diagnostics {
            diagnostic.attribute = AttributePath::root();
        }
        self
    }

    pub(crate) fn into_diagnostics(self) -> Vec<Diagnostic> {
        self.diagnostics
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Diagnostic { summary, detail, attribute }) in
            self.diagnostics.iter().enumerate()
        {
            let separator = if index == 0 { "" } else { "\n" };
            if attribute.steps.is_empty() {
                write!(formatter, "{separator}{summary}: {detail}")?;
            } else {
                write!(formatter, "{separator}{summary} at {attribute}: {detail}")?;
            }
        }
        Ok(())
    }
}

impl std::error::Error for Problem {}

/// Says that `given` is none of `choices`, lists them, and offers the closest.
pub fn not_one_of(given: &str, choices: &[impl AsRef<str>]) -> String {
    let quoted: Vec<_> = choices.iter().map(|choice| format!("{:?}", choice.as_ref())).collect();
    let likeness =
        |choice: &str| strsim::jaro_winkler(&given.to_lowercase(), &choice.to_lowercase());
    let closest = choices
        .iter()
        .map(|choice| (likeness(choice.as_ref()), choice.as_ref()))
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    let hint = closest.map(|(_, choice)| format!(" Did you mean {choice:?}?")).unwrap_or_default();
    format!("{given:?} is not one of {}.{hint}", quoted.join(", "))
}
