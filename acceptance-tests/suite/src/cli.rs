use std::fmt;
use std::path::PathBuf;

use gpufleet_sandbox::tool;

/// One of the real command-line programs that load the provider.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cli {
    Tofu,
    /// The newest Terraform.
    Terraform,
    /// The oldest Terraform that the provider supports.
    Terraform157,
}

impl Cli {
    pub const ALL: [Self; 3] = [Self::Tofu, Self::Terraform, Self::Terraform157];
    /// Those with write-only attributes and ephemeral resources.
    pub const CURRENT: [Self; 2] = [Self::Tofu, Self::Terraform];

    pub fn executable(self) -> PathBuf {
        let name = if self == Self::Tofu { "tofu" } else { "terraform" };
        tool(&self.to_string(), name).unwrap_or_else(|error| panic!("{error}"))
    }
}

/// The name of its folder under `.tools`.
impl fmt::Display for Cli {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tofu => "tofu",
            Self::Terraform => "terraform",
            Self::Terraform157 => "terraform-1.5.7",
        })
    }
}
