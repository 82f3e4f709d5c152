//! Constraints on the version of Kubernetes.

use std::{cmp::Ordering, fmt, str::FromStr};

use crate::names::quoted;

/// Comparisons that must all hold, such as `>= 1.30, < 1.35`.
///
/// A bound is compared on the numbers that it gives, so `1.31` and `<= 1.31` both allow 1.31.9.
/// `~>` lets only the last number rise, as in Terraform. A vendor's suffix, as in `v1.31.2+rke2r1`
/// or `v1.31.2-eks-7f9249a`, is ignored: it does not mark a pre-release, as it would in SemVer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VersionConstraint(Vec<Bound>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Bound {
    operator: &'static str,
    numbers: Vec<u32>,
}

/// Longer operators come before their prefixes.
const OPERATORS: [&str; 7] = [">=", "<=", "!=", "~>", ">", "<", "="];

impl VersionConstraint {
    /// Whether a server's `gitVersion` meets the constraint. An unreadable version does not.
    pub fn allows(&self, version: &str) -> bool {
        numbers(version).is_some_and(|version| self.0.iter().all(|bound| bound.allows(&version)))
    }
}

impl Bound {
    fn allows(&self, version: &[u32]) -> bool {
        let compare = |length: usize| {
            version.iter().chain(&[0, 0]).take(length).cmp(self.numbers.iter().take(length))
        };
        let order = compare(self.numbers.len());
        match self.operator {
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            "!=" => order.is_ne(),
            ">" => order.is_gt(),
            "<" => order.is_lt(),
            "~>" => order.is_ge() && compare(self.numbers.len() - 1) == Ordering::Equal,
            _ => order.is_eq(),
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let stated = OPERATORS.iter().find_map(|&op| Some((op, text.strip_prefix(op)?)));
        let (operator, version) = stated.unwrap_or(("=", text));
        let version = Some(version.trim()).filter(|version| !version.contains(' '))?;
        Some(Self { operator, numbers: numbers(version)? })
    }
}

fn numbers(version: &str) -> Option<Vec<u32>> {
    let release = version.strip_prefix('v').unwrap_or(version).split(['-', '+']).next()?;
    let numbers: Vec<u32> = release.split('.').map(|n| n.parse().ok()).collect::<Option<_>>()?;
    (numbers.len() <= 3).then_some(numbers)
}

impl FromStr for VersionConstraint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(Bound::parse).collect::<Option<_>>().map(Self).ok_or_else(|| {
            format!(
                "{} is not a version constraint. Write comparisons with commas between them, \
                 such as \">= 1.30\" or \">= 1.30, < 1.35\".",
                quoted(text)
            )
        })
    }
}

impl fmt::Display for VersionConstraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bounds = self.0.iter().map(|bound| {
            let numbers: Vec<_> = bound.numbers.iter().map(u32::to_string).collect();
            format!("{} {}", bound.operator, numbers.join("."))
        });
        f.write_str(&bounds.collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constraints_see_through_vendors_suffixes() {
        for (constraint, allowed, refused) in [
            (">= 1.30", "v1.30.0-eks-7f9249a", "v1.9.11"),
            (">=1.30,<1.35", "v1.31.2+rke2r1", "v1.35.0-gke.100"),
            ("1.31", "v1.31.9", "v1.32.0"),
            ("<= 1.31", "v1.31.9", "unknown"),
            ("> 1.31", "v1.32.0", "v1.31.9"),
            ("~> 1.31.2", "v1.31.4", "v1.32.2"),
            ("!= 1.31.2", "v1.31.3", "v1.31.2"),
        ] {
            let constraint: VersionConstraint = constraint.parse().unwrap();
            assert!(constraint.allows(allowed) && !constraint.allows(refused), "{constraint}");
        }
    }

    #[test]
    fn malformed_constraints_are_refused() {
        for text in ["", ">=", "1.x", ">= 1.30 < 1.35", "1.30 - 1.35", ">= 1.30,", "1.2.3.4"] {
            assert!(text.parse::<VersionConstraint>().is_err(), "{text}");
        }
    }
}
