//! `gpufleet_domino_setting`.

use gpufleet_plugin::{
    Attributes, Context, Draft, Problem, Resource, Result, Secret, split_import_id,
};
use gpufleet_rules::secrets::is_harmless_setting;

use super::{Domino, api};
use crate::names::check_word;
use crate::secret::SecretInput;

const WORKER_COUNT: &str = "com.cerebro.domino.modelmanager.uWsgi.workerCount";

/// A key with one of these in it is imported as a secret, so that the plan does not print its value.
const SECRET_WORDS: [&str; 6] = ["pass", "secret", "token", "key", "credential", "private"];

/// One record of Domino's central configuration. A change does nothing until an administrator restarts Domino's
/// services, which no API can do. Destroy restores Domino's built-in default, not an earlier value.
///
/// It uses Domino's internal API and needs the permission `EditCentralConfig`, so it is for self-managed deployments.
#[derive(Clone, Attributes)]
pub struct Setting {
    /// The key, with its capitals as Domino's documentation prints them.
    #[attribute(forces_replacement, check = check_word)]
    key: String,
    /// The record's namespace.
    #[attribute(forces_replacement, default = "common", check = check_word)]
    namespace: String,
    /// The record's name. Most records have none.
    #[attribute(forces_replacement, check = check_word)]
    name: Option<String>,
    /// The value, which plans show. Numbers and booleans are stored as text.
    #[attribute(conflicts_with = Self::SECRET_VALUE, conflicts_with = Self::SECRET_VALUE_WO)]
    value: Option<String>,
    /// A value that plans hide. It is stored in state.
    #[attribute(non_empty, conflicts_with = Self::SECRET_VALUE_WO)]
    secret_value: Option<Secret>,
    /// A value that is never stored in state, so that a change made in Domino goes unseen.
    #[attribute(write_only, non_empty)]
    secret_value_wo: Option<Secret>,
    /// Change this to send `secret_value_wo` again.
    #[attribute(requires = Self::SECRET_VALUE_WO)]
    secret_value_wo_version: Option<i64>,
    /// The record's id.
    #[attribute(computed, stable)]
    id: String,
    /// The address of the Domino that it is in. A plan fails if the provider is pointed at another.
    #[attribute(computed, stable)]
    deployment_url: String,
}

impl Setting {
    /// Empty unless the value is a secret.
    fn secret(&self) -> &str {
        let input = SecretInput {
            plain: self.secret_value.as_ref(),
            write_only: self.secret_value_wo.as_ref(),
            version: self.secret_value_wo_version,
        };
        input.value().map_or("", Secret::expose)
    }

    fn to_api(&self) -> api::Setting {
        api::Setting {
            namespace: self.namespace.clone(),
            name_maybe: self.name.clone(),
            key: self.key.clone(),
            value: self.value.as_deref().unwrap_or(self.secret()).into(),
        }
    }

    async fn find(&self, domino: &Domino, cx: &Context) -> Result<Option<api::Record>> {
        domino.check_deployment(&self.deployment_url)?;
        domino.record(&self.id, &self.to_api(), cx).await
    }

    /// Fills in whichever attribute holds the value. One that Domino masks is taken to be unchanged.
    fn with(self, live: api::Record) -> Self {
        let seen = Some(live.setting.value).filter(|value| !is_masked(value.expose()));
        Self {
            value: self
                .value
                .map(|known| seen.as_ref().map_or(known, |seen| seen.expose().to_owned())),
            secret_value: self.secret_value.map(|known| seen.unwrap_or(known)),
            id: live.id,
            ..self
        }
    }

    fn warn_of_restart(&self, cx: &Context) {
        let mut detail = format!(
            "The change to {} does nothing until then, and no API can do it. Use the restart link on the \
             administrators' configuration page. Model APIs that are running may need a restart after that.",
            self.key
        );
        if self.key == WORKER_COUNT {
            detail.push_str(
                " This key applies to every synchronous Python Model API, and each \
                worker loads its own copy of the model.",
            );
        }
        cx.warn(Problem::new("Domino's services must be restarted", detail));
    }
}

/// A lone `*` is an ordinary value, such as "any origin".
fn is_masked(value: &str) -> bool {
    value.chars().count() >= 3 && value.chars().all(|character| matches!(character, '*' | '•'))
}

fn import_id(setting: &api::Setting) -> String {
    let parts = [Some(setting.namespace.as_str()), setting.name(), Some(&setting.key)];
    parts.into_iter().flatten().collect::<Vec<_>>().join("/")
}

impl Resource for Setting {
    const TYPE_NAME: &str = "gpufleet_domino_setting";
    const IDENTITY: &[&str] = &["namespace", "name", "key"];
    type Service = Domino;

    fn validate(config: &Draft<Self>) -> Result<()> {
        if config.is_null(Self::VALUE)
            && config.is_null(Self::SECRET_VALUE)
            && config.is_null(Self::SECRET_VALUE_WO)
        {
            return Err(Problem::new(
                "Missing attribute",
                "Set `value`, or for a secret `secret_value_wo` or `secret_value`.",
            ));
        }
        let is_worker_count =
            config.known(Self::KEY).is_some_and(|key| key.eq_ignore_ascii_case(WORKER_COUNT));
        match config.given(Self::VALUE) {
            Some(value) if is_worker_count && value.parse::<std::num::NonZeroU32>().is_err() => {
                let detail =
                    format!("{value:?} is not a number of workers. Give a whole number from 1 up.");
                Err(Problem::invalid(detail).at(Self::VALUE))
            }
            _ => Ok(()),
        }
    }

    async fn create(mut self, domino: &Domino, cx: &Context) -> Result<Self> {
        self.deployment_url = domino.url();
        if let Some(api::Record { setting, .. }) = self.find(domino, cx).await? {
            return Err(Problem::already_exists(
                Self::TYPE_NAME,
                format!("The setting {}", setting.key),
                &import_id(&setting),
            ));
        }
        let made = domino.create_record(&self.to_api(), self.secret(), cx).await?;
        self.warn_of_restart(cx);
        Ok(self.with(made))
    }

    async fn read(self, domino: &Domino, cx: &Context) -> Result<Option<Self>> {
        Ok(self
            .find(domino, cx)
            .await?
            .map(|live| Self { deployment_url: domino.url(), ..self.with(live) }))
    }

    async fn update(self, _: Self, domino: &Domino, cx: &Context) -> Result<Self> {
        let wanted = self.to_api();
        // A value that only moves to another attribute needs no restart.
        if let Some(live) =
            self.find(domino, cx).await?.filter(|live| live.setting.value == wanted.value)
        {
            return Ok(self.with(live));
        }
        let changed = domino.change_record(&self.id, &wanted, self.secret(), cx).await?;
        self.warn_of_restart(cx);
        Ok(self.with(changed))
    }

    async fn delete(self, domino: &Domino, cx: &Context) -> Result<()> {
        if let Some(live) = self.find(domino, cx).await? {
            domino.delete_record(&live, cx).await?;
            self.warn_of_restart(cx);
        }
        Ok(())
    }

    async fn import(id: &str, domino: &Domino, cx: &Context) -> Result<Self> {
        const FORMAT: &str = "NAMESPACE/KEY or NAMESPACE/NAME/KEY";
        let (namespace, name, key) = match split_import_id(id, FORMAT) {
            Ok([namespace, name, key]) => (namespace, Some(name), key),
            Err(_) => split_import_id(id, FORMAT).map(|[namespace, key]| (namespace, None, key))?,
        };
        let seed = Self {
            namespace: namespace.to_owned(),
            name: name.map(str::to_owned),
            key: key.to_owned(),
            deployment_url: domino.url(),
            ..Self::blank()?
        };
        let Some(live) = seed.find(domino, cx).await? else {
            let detail = format!(
                "Domino has no record {id:?}. A key at its built-in default has none: create it instead."
            );
            return Err(Problem::new("No such setting", detail));
        };
        let value = live.setting.value;
        let is_secret = !value.expose().is_empty()
            && (SECRET_WORDS.iter().any(|word| key.to_lowercase().contains(word))
                || !is_harmless_setting(key, value.expose()));
        Ok(Self {
            value: (!is_secret).then(|| value.expose().to_owned()),
            secret_value: is_secret.then_some(value),
            id: live.id,
            ..seed
        })
    }
}
