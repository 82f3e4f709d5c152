//! Reading kubeconfigs. Errors never quote one, since it holds credentials.

use std::path::{Path, PathBuf, is_separator};

use gpufleet_plugin::not_one_of;
use gpufleet_plugin::text::{self, FILE_LIMIT_MIB};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::endpoint::{Endpoint, given};

/// Reads and merges files. Not with kube's reader, which has no limit and panics on cut-off UTF-16.
pub async fn read(paths: &[PathBuf]) -> Result<Kubeconfig, String> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        let text = text::read_file("the kubeconfig", path).await?;
        let in_file = |reason| format!("{}: {reason}", path.display());
        let mut next = parse(&text).map_err(in_file)?;
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.clone());
        anchor_paths(&mut next, absolute.parent().unwrap_or(&absolute));
        merged = merged.merge(next).map_err(|error| in_file(format!("{error}.")))?;
    }
    Ok(merged)
}

pub fn parse(text: &str) -> Result<Kubeconfig, String> {
    if text.len() > FILE_LIMIT_MIB << 20 {
        return Err(format!("the kubeconfig {}.", text::Error::TooLarge(FILE_LIMIT_MIB)));
    }
    let mut kubeconfig = Kubeconfig::from_yaml(text).map_err(|error| describe(&error, text))?;
    // kubectl writes an empty one, which must not win over a later file's.
    kubeconfig.current_context = given(kubeconfig.current_context);
    Ok(kubeconfig)
}

/// Makes the paths in a file relative to its folder. A bare command is still found by `PATH`.
fn anchor_paths(kubeconfig: &mut Kubeconfig, folder: &Path) {
    let clusters = kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let mut paths: Vec<_> = clusters.map(|cluster| &mut cluster.certificate_authority).collect();
    for user in kubeconfig.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        paths.extend([&mut user.client_certificate, &mut user.client_key, &mut user.token_file]);
        let command = user.exec.as_mut().map(|exec| &mut exec.command);
        paths.extend(command.filter(|it| it.as_ref().is_some_and(|it| it.contains(is_separator))));
    }
    for path in paths {
        *path = given(path.take()).map(|path| folder.join(path).to_string_lossy().into_owned());
    }
}

/// Picks one context, and returns its name too.
pub fn select(
    kubeconfig: Kubeconfig,
    options: &KubeConfigOptions,
) -> Result<(Endpoint, String), String> {
    let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
    let names: Vec<_> = contexts.iter().map(|context| context.name.as_str()).collect();
    if names.is_empty() {
        return Err("the kubeconfig has no contexts.".to_owned());
    }
    let name = options.context.clone().or(current_context).ok_or_else(|| {
        format!("the kubeconfig has no current context. Set `config_context` to one of {names:?}.")
    })?;
    let context = contexts.iter().find(|context| context.name == name);
    let context = context.ok_or_else(|| format!("the context {}", not_one_of(&name, &names)))?;
    let context = context.context.clone().unwrap_or_default();

    let wanted = options.cluster.as_ref().unwrap_or(&context.cluster);
    let cluster = clusters.into_iter().find(|named| named.name == *wanted);
    let cluster = cluster.ok_or_else(|| format!("the kubeconfig has no cluster {wanted:?}."))?;
    let user = match options.user.clone().or(given(context.user)) {
        // kube would go on without credentials.
        Some(wanted) => {
            let user = auth_infos.into_iter().find(|named| named.name == wanted);
            user.ok_or_else(|| format!("the kubeconfig has no user {wanted:?}."))?.auth_info
        }
        None => None,
    };
    let (cluster, user) = (cluster.cluster.unwrap_or_default(), user.unwrap_or_default());
    Ok((Endpoint { cluster, user, namespace: given(context.namespace) }, name))
}

fn describe(error: &KubeconfigError, text: &str) -> String {
    let KubeconfigError::Parse(error) = error else { return format!("{error}.") };
    let place = error.location().map(|at| format!(" (line {}, column {})", at.line(), at.column()));
    let place = place.unwrap_or_default();
    if matches!(error.without_snippet(), serde_saphyr::Error::Budget { .. }) {
        format!("the kubeconfig is past the limit of 64 levels or 250,000 values{place}.")
    } else if !text.contains(": ") && !text.contains('{') {
        "this is not the text of a kubeconfig. A path goes in `config_path`, and base64 must be \
         decoded first."
            .to_owned()
    } else {
        format!("this is not a kubeconfig in YAML or JSON{place}.")
    }
}
