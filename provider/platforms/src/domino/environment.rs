//! The data source `gpufleet_domino_environment`, and the check that an environment exists.

use gpufleet_plugin::{Attributes, Context, DataSource, Draft, Problem, Result};

use super::ids::check_id;
use super::{Domino, api};
use crate::names::{listing, no_such};

/// Finds a Domino compute environment, which a Model API is built on, by its name or its id.
#[derive(Clone, Attributes)]
pub struct Environment {
    /// The environment's id.
    id: String,
    /// Its name.
    name: String,
    /// The user or organisation that owns it. A global environment may have none.
    owner: Option<String>,
    /// `global`, `organization` or `private`.
    visibility: String,
    /// The revision that new versions are built on.
    revision: Option<Revision>,
}

#[derive(Clone, Attributes)]
struct Revision {
    /// The revision's id.
    id: String,
    /// Its number.
    number: i64,
    /// How its build went, such as `succeeded`, `building` or `failed`.
    status: Option<String>,
}

#[derive(Clone, Attributes)]
pub struct Query {
    /// The environment's name, exactly as Domino shows it.
    #[attribute(non_empty, conflicts_with = Self::ID)]
    name: Option<String>,
    /// Its id.
    #[attribute(check = check_id)]
    id: Option<String>,
    /// The user or organisation that owns it, to choose among environments of the same name.
    #[attribute(non_empty, requires = Self::NAME)]
    owner: Option<String>,
}

impl From<api::Environment> for Environment {
    fn from(live: api::Environment) -> Self {
        let revision = live.selected_revision.map(|it| Revision {
            id: it.id,
            number: it.number,
            status: it.status,
        });
        let owner = live.owner.map(|owner| owner.username);
        Self { id: live.id, name: live.name, owner, visibility: live.visibility, revision }
    }
}

impl Environment {
    fn describe(&self) -> String {
        let owner = self.owner.as_ref().map(|owner| format!(" of {owner}")).unwrap_or_default();
        format!("{} ({}{owner})", self.id, self.name)
    }

    async fn all(domino: &Domino, cx: &Context) -> Result<Vec<Self>> {
        Ok(domino.environments(cx).await?.into_iter().map(Self::from).collect())
    }

    fn with_id(id: &str, all: &[Self]) -> Result<Self> {
        let missing =
            || no_such("environment", id, &all.iter().map(Self::describe).collect::<Vec<_>>());
        all.iter().find(|environment| environment.id == id).cloned().ok_or_else(missing)
    }

    fn named(name: &str, owner: Option<&str>, all: &[Self]) -> Result<Self> {
        let named: Vec<_> = all.iter().filter(|environment| environment.name == name).collect();
        let is_owned =
            |environment: &&&Self| owner.is_none() || environment.owner.as_deref() == owner;
        let candidates = listing(&named.iter().map(|it| it.describe()).collect::<Vec<_>>());
        match named.iter().filter(is_owned).collect::<Vec<_>>().as_slice() {
            [one] => Ok((**one).clone()),
            _ if named.is_empty() => {
                let names: Vec<_> =
                    all.iter().map(|environment| environment.name.clone()).collect();
                Err(no_such("environment", name, &names).at(Query::NAME))
            }
            [] => {
                let detail =
                    format!("No environment of this name has that owner. Domino has {candidates}.");
                Err(Problem::new("No such environment", detail).at(Query::OWNER))
            }
            _ => {
                let detail = format!(
                    "Domino has {candidates}. Choose one with `owner`, or with `id` in place of `name`."
                );
                Err(Problem::new("Several environments have this name", detail).at(Query::NAME))
            }
        }
    }
}

/// Says so if the environment is known not to exist.
pub async fn missing(id: &str, domino: &Domino, cx: &Context) -> Option<Problem> {
    Environment::with_id(id, &Environment::all(domino, cx).await.ok()?).err()
}

impl DataSource for Environment {
    const TYPE_NAME: &str = "gpufleet_domino_environment";
    type Service = Domino;
    type Query = Query;

    fn validate(config: &Draft<Query>) -> Result<()> {
        if config.is_null(Query::NAME) && config.is_null(Query::ID) {
            return Err(Problem::new("Missing attribute", "Set `name` or `id`."));
        }
        Ok(())
    }

    async fn read(query: Query, domino: &Domino, cx: &Context) -> Result<Self> {
        let all = Self::all(domino, cx).await?;
        match query.id {
            Some(id) => Self::with_id(&id, &all).map_err(|problem| problem.at(Query::ID)),
            None => Self::named(&query.name.unwrap_or_default(), query.owner.as_deref(), &all),
        }
    }
}
