//! A secret that is given as `x`, or as `x_wo` with `x_wo_version`.
//!
//! ```text
//! #[attribute(non_empty, conflicts_with = Self::PASSWORD_WO)]
//! password: Option<Secret>,
//! #[attribute(write_only, non_empty, requires = Self::PASSWORD_WO_VERSION)]
//! password_wo: Option<Secret>,
//! #[attribute(requires = Self::PASSWORD_WO)]
//! password_wo_version: Option<i64>,
//! ```

use gpufleet_plugin::{Attributes, Field, Plan, Problem, Result, Secret};

/// The three attributes of one secret.
#[derive(Clone, Copy)]
pub struct SecretInput<'a> {
    pub plain: Option<&'a Secret>,
    /// Only create and update get it: in state it is always `None`.
    pub write_only: Option<&'a Secret>,
    pub version: Option<i64>,
}

impl<'a> SecretInput<'a> {
    pub fn value(self) -> Option<&'a Secret> {
        self.plain.or(self.write_only)
    }

    /// The value, if an update has to send it: `x` or `x_wo_version` differs from the prior state's.
    pub fn changed_since(self, prior: SecretInput<'_>) -> Option<&'a Secret> {
        self.value().filter(|_| self.plain != prior.plain || self.version != prior.version)
    }
}

/// Fails if a create has no secret. An imported object can do without one.
///
/// A plan never holds `x_wo`, so that attribute must be declared to require `x_wo_version`.
pub fn require_on_create<T: Attributes, V>(
    plan: &Plan<T>,
    plain: Field<V>,
    version: Field<Option<i64>>,
) -> Result<()> {
    if plan.prior().is_none() && plan.is_null(plain) && plan.is_null(version) {
        let plain = plain.name();
        let detail = format!(
            "Set `{plain}_wo`, which is never stored, with `{plain}_wo_version`; or set `{plain}`."
        );
        return Err(Problem::new("Missing attribute", detail));
    }
    Ok(())
}
