//! The vendors' own controllers, which take the stand-ins' place when `GPUFLEET_CONFORMANCE` names a folder of them.
//!
//! Each has a module with one [`Release`]: the files that it needs, and how to start them.

pub(crate) mod kai;
pub(crate) mod kueue;
pub(crate) mod leader_worker_set;
pub(crate) mod volcano;

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::control_plane::ControlPlane;
use crate::object::Object;
use crate::stand_ins::StandIns;
use crate::tls::Authority;
use crate::{crds, repository_root};

const VARIABLE: &str = "GPUFLEET_CONFORMANCE";
const VERSION: &str = "VERSION";

/// Whether sandboxes run the real schedulers.
pub fn has_real_schedulers() -> bool {
    folder().is_some()
}

fn folder() -> Option<PathBuf> {
    env::var_os(VARIABLE).filter(|it| !it.is_empty()).map(|it| repository_root().join(it))
}

/// One vendor's controllers.
pub(crate) struct Release {
    /// Its folder within the conformance folder.
    name: &'static str,
    /// What that must hold, besides `VERSION`.
    files: &'static [&'static str],
    start: fn(&Installer) -> Result<()>,
}

impl Release {
    /// Fails with the name of every file that any of these lacks.
    pub(crate) fn ensure_present<'a>(releases: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let paths = releases.into_iter().flat_map(|release| {
            release.files.iter().chain([&VERSION]).map(|file| release.path(file))
        });
        let missing: Vec<_> =
            paths.filter(|path| !path.exists()).map(|path| path.display().to_string()).collect();
        ensure!(
            missing.is_empty(),
            "{VARIABLE} is set, but these are missing (see docs/testing.md):\n  {}",
            missing.join("\n  ")
        );
        Ok(())
    }

    pub(crate) fn version(&self) -> Result<String> {
        Ok(self.read(VERSION)?.trim().to_owned())
    }

    pub(crate) fn install(&self, plane: &ControlPlane, stand_ins: &StandIns) -> Result<()> {
        Self::ensure_present([self])?;
        let authority = Authority::new()?;
        (self.start)(&Installer { release: self, plane, stand_ins, authority })
    }

    fn path(&self, file: &str) -> PathBuf {
        folder().unwrap_or_default().join(self.name).join(file)
    }

    fn read(&self, file: &str) -> Result<String> {
        let path = self.path(file);
        fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
    }
}

/// The steps that installations have in common. Programs run in the sandbox's folder.
struct Installer<'a> {
    release: &'a Release,
    plane: &'a ControlPlane,
    stand_ins: &'a StandIns,
    /// Signs the certificate of the release's webhooks.
    authority: Authority,
}

impl Installer<'_> {
    /// The objects in one of the release's YAML files, or in all those of one of its folders.
    fn manifests(&self, name: &str) -> Result<Vec<Value>> {
        let path = self.release.path(name);
        let files = match fs::read_dir(&path) {
            Ok(entries) => entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?,
            Err(_) => vec![path],
        };
        let mut objects = Vec::new();
        for file in files.iter().filter(|it| it.extension().is_some_and(|it| it == "yaml")) {
            let documents = serde_saphyr::from_multiple::<Value>(&fs::read_to_string(file)?);
            objects.extend(documents.with_context(|| format!("cannot parse {}", file.display()))?);
        }
        Ok(objects)
    }

    fn install_crds(&self, objects: &[Value]) -> Result<()> {
        let mut crds = objects.iter().filter(|it| it["kind"] == "CustomResourceDefinition");
        crds.try_for_each(|crd| crds::install(&self.plane.api, crd.name(), &crd.to_string()))
    }

    /// Installs the webhook configurations among `objects`, each with the `clientConfig` for its path.
    fn install_webhooks(
        &self,
        objects: &[Value],
        client_config: impl Fn(&str) -> Value,
    ) -> Result<()> {
        for object in objects.iter().filter(|it| it.text("/kind").ends_with("WebhookConfiguration"))
        {
            let mut object = object.clone();
            for webhook in object["webhooks"].as_array_mut().into_iter().flatten() {
                webhook["clientConfig"] = client_config(webhook.text("/clientConfig/service/path"));
                // The longest that Kubernetes allows, for a busy machine.
                webhook["timeoutSeconds"] = 30.into();
            }
            let plural = format!("{}s", object.text("/kind").to_lowercase());
            let path = format!("/apis/admissionregistration.k8s.io/v1/{plural}/{}", object.name());
            self.plane.api.try_request("APPLY", &path, object)?.success()?;
        }
        Ok(())
    }

    /// The `clientConfig` of a server with [our certificates](Self::write_certificates).
    fn on_loopback(&self, port: u16, path: &str) -> Value {
        let ca_bundle = BASE64_STANDARD.encode(self.authority.pem());
        json!({ "url": format!("https://127.0.0.1:{port}{path}"), "caBundle": ca_bundle })
    }

    /// Writes what a webhook server needs into `dir`.
    fn write_certificates(&self, dir: &str) -> Result<()> {
        let server = self.authority.server()?;
        let files = [
            ("ca.crt", self.authority.pem()),
            ("tls.crt", server.certificate),
            ("tls.key", server.key),
        ];
        files.iter().try_for_each(|(name, text)| self.write(&format!("{dir}/{name}"), text))
    }

    /// Waits until a Secret has content, and writes that into `dir` as a kubelet would.
    fn mount(&self, secret: &str, dir: &str) -> Result<()> {
        self.plane.wait_until(&format!("{secret} is filled"), |api| {
            api.get(secret)["data"].is_object()
        })?;
        let files = self.plane.api.get(secret)["data"].take();
        // A program takes its certificate's file as the sign that the key is there too.
        files.as_object().into_iter().flatten().rev().try_for_each(|(name, data)| {
            let text =
                String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap_or_default())?)?;
            self.write(&format!("{dir}/{name}"), &text)
        })
    }

    fn write(&self, file: &str, text: &str) -> Result<()> {
        let path = self.plane.dir().join(file);
        path.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::write(path, text)?)
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let name = format!("{}-{program}", self.release.name);
        self.plane.run_program(&name, &self.release.path(program), args)
    }

    /// Waits until a dry run that creates `object` gets an answer for which `is_expected` holds.
    fn await_webhook(
        &self,
        collection: &str,
        object: &Value,
        is_expected: impl Fn(&crate::Reply) -> bool,
    ) -> Result<()> {
        self.plane.wait_until(&format!("the webhooks of {} answer", self.release.name), |api| {
            let reply =
                api.try_request("POST", &format!("{collection}?dryRun=All"), object.clone());
            reply.is_ok_and(|reply| is_expected(&reply))
        })
    }
}

/// A `namespaceSelector` for all but these.
fn outside(namespaces: &[&str]) -> Value {
    json!({ "matchExpressions": [{ "key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": namespaces }] })
}
