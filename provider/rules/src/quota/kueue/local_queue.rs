//! The namespaced names by which work reaches a ClusterQueue.

use std::{collections::BTreeSet, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    names::{self, quoted},
    quota::{Kind, Quota, validate::Refusals},
};

/// Kueue gives the LocalQueue of this name the work of its namespace that names none.
pub const DEFAULT_LOCAL_QUEUE: &str = "default";

/// The address of a LocalQueue, written `PROJECT/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LocalQueue {
    /// Its namespace.
    pub project: String,
    /// What work in that namespace gives as its queue.
    pub name: String,
}

impl Quota {
    /// The LocalQueues that it has under Kueue, when it is called `name`.
    pub fn all_local_queues(&self, name: &str) -> BTreeSet<LocalQueue> {
        let implied = [
            self.local_queues.is_empty().then_some(name),
            self.default.then_some(DEFAULT_LOCAL_QUEUE),
        ];
        let in_project =
            |name: &str| Some(LocalQueue { project: self.project.clone()?, name: name.to_owned() });
        self.local_queues
            .iter()
            .cloned()
            .chain(implied.into_iter().flatten().filter_map(in_project))
            .collect()
    }
}

pub(super) fn validate(quota: &Quota, refuse: &mut Refusals) {
    refuse.when(
        quota.kind == Kind::Parent && !quota.local_queues.is_empty(),
        "local_queues",
        "A parent takes no work. Set local_queues on its children.",
    );
    let Some(project) = &quota.project else { return };
    for outside in quota.local_queues.iter().filter(|local| local.project != *project) {
        let detail = format!(
            "The quota admits only the project {project:?}, so work in {outside} would wait for ever. Take \
             that out, or remove project to admit every namespace."
        );
        refuse.when(true, "local_queues", &detail);
    }
}

impl FromStr for LocalQueue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let malformed = || format!("{} is not a LocalQueue. Write \"PROJECT/NAME\".", quoted(text));
        let (project, name) = text.split_once('/').ok_or_else(malformed)?;
        names::dns_label(project)
            .and_then(|()| names::dns_subdomain(name))
            .map_err(|error| format!("In the LocalQueue {}, {error}", quoted(text)))?;
        Ok(Self { project: project.to_owned(), name: name.to_owned() })
    }
}

impl fmt::Display for LocalQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.project, self.name)
    }
}
