//! Reading kubeconfigs. Errors never quote one, since it holds credentials.

use std::path::PathBuf;

use gpufleet_plugin::not_one_of;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

/// Reads and merges files. Paths inside each are relative to its own folder.
pub fn read(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    paths.iter().try_fold(Kubeconfig::default(), |merged, path| {
        let describe = |error| format!("{}: {}", path.display(), describe(error));
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        Kubeconfig::read_from(absolute).and_then(|next| merged.merge(next)).map_err(describe)
    })
}

pub fn parse(text: &str) -> Result<Kubeconfig, String> {
    Kubeconfig::from_yaml(text.trim_start_matches('\u{feff}')).map_err(describe)
}

/// Loads one context, and returns its name too.
pub async fn select(
    kubeconfig: Kubeconfig,
    options: &KubeConfigOptions,
) -> Result<(Config, String), String> {
    let contexts: Vec<_> =
        kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    if contexts.is_empty() {
        return Err("the kubeconfig has no contexts.".to_owned());
    }
    let current = kubeconfig.current_context.clone().filter(|name| !name.is_empty());
    let name = options.context.clone().or(current).ok_or_else(|| {
        format!(
            "the kubeconfig has no current context. Set `config_context` to one of {contexts:?}."
        )
    })?;
    let context = kubeconfig.contexts.iter().find(|context| context.name == name);
    let context = context.ok_or_else(|| format!("the context {}", not_one_of(&name, &contexts)))?;

    // kube would go on without credentials.
    let user = options
        .user
        .as_ref()
        .or(context.context.as_ref().and_then(|context| context.user.as_ref()));
    let is_missing = |user: &&String| {
        !user.is_empty() && !kubeconfig.auth_infos.iter().any(|info| info.name == **user)
    };
    if let Some(user) = user.filter(is_missing) {
        return Err(format!("the kubeconfig has no user {user:?}."));
    }
    let config = Config::from_custom_kubeconfig(kubeconfig, options).await.map_err(describe)?;
    Ok((config, name))
}

fn describe(error: KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => {
            let place =
                error.location().map(|at| format!(" (line {}, column {})", at.line(), at.column()));
            format!("this is not a kubeconfig in YAML or JSON{}.", place.unwrap_or_default())
        }
        KubeconfigError::ReadConfig(error, _) => format!("the file cannot be read: {error}."),
        KubeconfigError::LoadClusterOfContext(name) => {
            format!("the kubeconfig has no cluster {name:?}.")
        }
        other => format!("{other}."),
    }
}
