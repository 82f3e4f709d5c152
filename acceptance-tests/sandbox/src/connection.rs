use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

/// Someone that the API server knows by a static token.
#[derive(Clone, Debug)]
pub struct User {
    pub name: String,
    pub group: String,
    pub token: String,
}

impl User {
    pub(crate) fn new(name: String, group: String) -> Self {
        Self {
            name,
            group,
            token: std::iter::repeat_with(fastrand::alphanumeric).take(32).collect(),
        }
    }
}

/// How to reach an API server, and as whom.
#[derive(Clone, Debug)]
pub struct Connection {
    /// With `https://`.
    pub host: String,
    /// In PEM.
    pub ca: String,
    pub token: String,
}

impl Connection {
    #[must_use]
    pub fn as_user(&self, user: &User) -> Self {
        Self { token: user.token.clone(), ..self.clone() }
    }

    pub fn ca_base64(&self) -> String {
        BASE64_STANDARD.encode(&self.ca)
    }

    /// A `provider "gpufleet"` block, with more `settings` such as `scheduler = "kai"`.
    pub fn provider_block(&self, settings: &str) -> String {
        let (Self { host, token, .. }, ca) = (self, self.ca_base64());
        format!(
            r#"provider "gpufleet" {{
  kubernetes = {{
    host                   = "{host}"
    token                  = "{token}"
    cluster_ca_certificate = "{ca}"
  }}
  {settings}
}}
"#
        )
    }

    /// The text of a kubeconfig whose one context, `sandbox`, is the current one.
    pub fn kubeconfig(&self) -> String {
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "sandbox",
            "contexts": [{ "name": "sandbox", "context": { "cluster": "sandbox", "user": "sandbox" } }],
            "clusters": [{
                "name": "sandbox",
                "cluster": { "server": self.host, "certificate-authority-data": self.ca_base64() },
            }],
            "users": [{ "name": "sandbox", "user": { "token": self.token } }],
        });
        format!("{config:#}\n")
    }
}
