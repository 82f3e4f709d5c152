//! Words and rules that several of Lepton's types share.

use gpufleet_plugin::{Attributes, Choice};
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

pub fn check_not_reserved(name: &str) -> Result<(), String> {
    if RESERVED.contains(&name) {
        return Err(format!("Lepton sets {name} itself. Choose another name."));
    }
    Ok(())
}
