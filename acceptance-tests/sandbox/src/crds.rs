use std::fs;

use anyhow::{Context, Result};

use crate::object::Object;
use crate::{Api, eventually, repository_root, upstream};

/// Installs the CRD `PLURAL.GROUP`: the vendor's own if it is at hand, or else our short one.
pub(crate) fn install_vendors(api: &Api, name: &str) -> Result<()> {
    match upstream(&format!("kubernetes/crds/{}", file_name(name))) {
        Some(file) => install(api, name, &fs::read_to_string(file)?),
        None => install_ours(api, name),
    }
}

pub(crate) fn install_ours(api: &Api, name: &str) -> Result<()> {
    let file = repository_root().join("acceptance-tests/sandbox/crds").join(file_name(name));
    install(api, name, &fs::read_to_string(file)?)
}

/// Applies a CRD given as YAML or JSON, and waits until discovery lists it.
pub(crate) fn install(api: &Api, name: &str, text: &str) -> Result<()> {
    let path = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}");
    let crd = api
        .try_request("APPLY", &path, text.into())?
        .success()
        .with_context(|| format!("CRD {name}"))?;
    for version in crd.items("/spec/versions").iter().filter(|version| version["served"] == true) {
        let discovery = format!("/apis/{}/{}", crd.text("/spec/group"), version.text("/name"));
        eventually(&format!("{discovery} lists {name}"), || {
            let served = api.find(&discovery).unwrap_or_default();
            served
                .items("/resources")
                .iter()
                .any(|resource| resource["name"] == crd["spec"]["names"]["plural"])
        });
    }
    Ok(())
}

fn file_name(crd: &str) -> String {
    let (plural, group) = crd.split_once('.').expect("a CRD is named PLURAL.GROUP");
    format!("{group}_{plural}.yaml")
}
