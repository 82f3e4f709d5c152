//! Words and rules that several of Lepton's types share.

use gpufleet_plugin::{Attributes, Choice, Problem, not_one_of};
use serde::{Deserialize, Serialize};

/// Lepton sets these in every container.
const RESERVED: [&str; 5] = [
    "LEPTON_DEPLOYMENT_NAME",
    "LEPTON_JOB_NAME",
    "LEPTON_RESOURCE_ACCELERATOR_TYPE",
    "LEPTON_WORKSPACE_ID",
    "LEPTON_WORKSPACE_ORIGIN_URL",
];

#[derive(Clone, Copy, Debug, PartialEq, Choice, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Visibility {
    Private,
    Public,
}

#[derive(Clone, Debug, Default, Attributes)]
pub struct Status {
    /// Whether it can be used.
    pub ready: bool,
    /// The phase, such as `Ready` or `NotReady`.
    pub phase: String,
    /// Why it is not ready.
    pub reason: Option<String>,
}

/// Lepton does not publish its rules for names, so this refuses only what cannot be an id.
pub fn check_name(name: &str) -> Result<(), String> {
    let is_unfit = |c: char| c == '/' || c.is_whitespace() || c.is_control();
    if matches!(name, "" | "." | "..") || name.contains(is_unfit) {
        return Err(format!(
            "{name:?} cannot be a name. Give one word, with no space and no \"/\"."
        ));
    }
    Ok(())
}

pub fn check_not_reserved(name: &str) -> Result<(), String> {
    if RESERVED.contains(&name) {
        return Err(format!("Lepton sets {name} itself. Choose another name."));
    }
    Ok(())
}

/// Says that there is no such thing as `given`, and lists what there is.
pub fn unknown(noun: &str, given: &str, known: &[impl AsRef<str>]) -> Problem {
    let detail = match known {
        [] => format!("{given:?} was not found: the token can see no {noun}."),
        _ => not_one_of(given, known),
    };
    Problem::new(format!("Unknown {noun}"), detail)
}
