use std::{fmt, str::FromStr};

use crate::names::{self, quoted};

/// Someone to whom a role is granted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// `user:NAME`
    User(String),
    /// `group:NAME`
    Group(String),
    /// `serviceaccount:NAMESPACE/NAME`
    ServiceAccount {
        /// The account's namespace.
        namespace: String,
        /// The account's name.
        name: String,
    },
}

impl FromStr for Subject {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "{} is not a subject. Write \"user:NAME\", \"group:NAME\" or \
                 \"serviceaccount:NAMESPACE/NAME\".",
                quoted(text)
            )
        };
        let (kind, name) = text.split_once(':').ok_or_else(malformed)?;
        match kind {
            _ if name.is_empty() => Err(malformed()),
            _ if name.trim() != name => Err(format!(
                "{} has white space around its name, so it would match no one. Remove it.",
                quoted(text)
            )),
            "user" => Ok(Self::User(name.to_owned())),
            "group" => Ok(Self::Group(name.to_owned())),
            "serviceaccount" => {
                let (namespace, name) = name.split_once('/').ok_or_else(malformed)?;
                names::dns_label(namespace)
                    .and_then(|()| names::dns_subdomain(name))
                    .map_err(|error| format!("In the subject {}, {error}", quoted(text)))?;
                Ok(Self::ServiceAccount { namespace: namespace.to_owned(), name: name.to_owned() })
            }
            _ => Err(malformed()),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User(name) => write!(f, "user:{name}"),
            Self::Group(name) => write!(f, "group:{name}"),
            Self::ServiceAccount { namespace, name } => {
                write!(f, "serviceaccount:{namespace}/{name}")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subjects_print_as_they_were_written() {
        for text in ["user:a@example.com", "group:oidc:ML Team", "serviceaccount:ci/deploy"] {
            assert_eq!(text.parse::<Subject>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn malformed_subjects_are_refused() {
        for text in
            ["ann", "user:", "user: ann", "team:a", "serviceaccount:a", "serviceaccount:A/b"]
        {
            assert!(text.parse::<Subject>().unwrap_err().contains(text));
        }
    }
}
