//! Reading addresses and credentials from the provider block, or else from the environment.

use gpufleet_plugin::text::trim;
use gpufleet_plugin::{Problem, Result, Secret, WrongServer};
use url::Url;

fn parse_url(text: &str) -> Result<Url, String> {
    let url = Url::parse(trim(text)).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let Some(url) = url else {
        return Err("Give an address that starts with https:// or http://.".to_owned());
    };
    if !url.username().is_empty() || url.password().is_some() {
        return Err("The address cannot hold a user name or a password.".to_owned());
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("Remove what follows `?` or `#` from the address.".to_owned());
    }
    Ok(url)
}

/// The `check` of an attribute that holds a service's address.
pub fn check_url(text: &str) -> Result<(), String> {
    parse_url(text).map(drop)
}

/// Parses a service's address. `setting` names where it came from, such as `runai.url`.
pub fn base_url(setting: &str, text: &str) -> Result<Url> {
    parse_url(text).map_err(|reason| Problem::new(format!("Invalid `{setting}`"), reason))
}

/// The configured value, or else the first of these variables that is not blank. Either is trimmed.
pub fn from_env(configured: Option<String>, variables: &[&str]) -> Option<String> {
    let from_variables = variables.iter().filter_map(|name| std::env::var(name).ok());
    let mut values = configured.into_iter().chain(from_variables).map(|it| trim(&it).to_owned());
    values.find(|value| !value.is_empty())
}

/// As [`from_env`], for a credential. One read with `file()` loses its trailing newline.
pub fn token_from(configured: Option<Secret>, variables: &[&str]) -> Option<Secret> {
    from_env(configured.map(|secret| secret.expose().to_owned()), variables).map(Secret::from)
}

/// Says that a setting such as `nvcf.org` is needed, and where it can be given.
pub fn missing_setting(setting: &str, variables: &[&str]) -> Problem {
    let alternative = match variables {
        [] => String::new(),
        _ => format!(", or {} in the environment", variables.join(" or ")),
    };
    Problem::new(
        format!("`{setting}` is not set"),
        format!("Set `{setting}` in the provider block{alternative}."),
    )
}

/// [`missing_setting`], for the setting without which a vendor counts as not configured at all.
pub fn missing_server(setting: &str, variable: &'static str) -> Problem {
    missing_setting(setting, &[variable]).because_of(WrongServer::NotGiven { variable })
}
