//! Both fakes, and a stack with one resource of every type.

use gpufleet_fakes::domino::{self, ALICE, Behaviour, FakeDomino, PROJECT, STANDARD_ENVIRONMENT};
use gpufleet_fakes::lepton::{self, FakeLepton, Family, Quirks};
use gpufleet_fakes::{Fault, Server};
use gpufleet_suite::{Cli, Diagnostics, Stack};
use serde_json::{Value, json};

pub const ADDRESSES: [&str; 6] = [
    "gpufleet_domino_hardware_tier.it",
    "gpufleet_domino_model_api.it",
    "gpufleet_domino_project.it",
    "gpufleet_domino_setting.it",
    "gpufleet_lepton_endpoint.it",
    "gpufleet_lepton_secret.it",
];

/// No resource depends on another, so that each meets every fault. All differ between two revisions.
pub fn everything(revision: u8) -> String {
    let role = role(revision);
    format!(
        r#"resource "gpufleet_domino_hardware_tier" "it" {{
             id        = "it"
             name      = "It"
             node_pool = "default"
             cores     = {revision}
             memory    = "4Gi"
           }}
           resource "gpufleet_domino_model_api" "it" {{
             name                  = "it"
             project_id            = "{PROJECT}"
             environment_id        = "{STANDARD_ENVIRONMENT}"
             hardware_tier_id      = "model-small"
             source                = {{ file = "v{revision}.py", function = "predict" }}
             environment_variables = {{ KEY = "hush-variable" }}
             replicas              = {revision}
             allow_restart         = true
           }}
           resource "gpufleet_domino_project" "it" {{
             name          = "it"
             description   = "{revision}"
             collaborators = {{ "{ALICE}" = "{role}" }}
             force_destroy = true
           }}
           resource "gpufleet_domino_setting" "it" {{
             key          = "it"
             secret_value = "hush-setting-{revision}"
           }}
           resource "gpufleet_lepton_endpoint" "it" {{
             name           = "it"
             image          = "nginx:{revision}"
             node_groups    = ["h100"]
             resource_shape = "gpu.h100-sxm"
             replicas       = 1
             api_tokens     = ["hush-token"]
           }}
           resource "gpufleet_lepton_secret" "it" {{
             name  = "it"
             value = "hush-secret-{revision}"
           }}
        "#
    )
}

fn role(revision: u8) -> &'static str {
    if revision == 1 { "contributor" } else { "launcherUser" }
}

/// The tokens end as they do when `file` reads them.
pub fn provider(lepton_url: &str, domino_url: &str, more_of_domino: &str) -> String {
    format!(
        r#"provider "gpufleet" {{
             lepton = {{ url = "{lepton_url}", token = "{}\n" }}
             domino = {{ url = "{domino_url}", token = "{}\r\n", {more_of_domino} }}
           }}"#,
        lepton::TOKEN,
        domino::TOKEN,
    )
}

/// Counts the errors, one for each resource, since those of a destroy have no address.
#[track_caller]
pub fn assert_each_fails(errors: &Diagnostics, fragment: &str) {
    let failed = errors.errors().iter().filter(|it| it.mentions(fragment)).count();
    assert!(failed == ADDRESSES.len(), "expected each to fail with {fragment:?}\n{errors}");
}

pub struct Site {
    pub lepton: FakeLepton,
    pub domino: FakeDomino,
    pub stack: Stack,
}

impl Site {
    pub fn plain() -> Self {
        Self::new(FakeLepton::start(Family::Endpoints, Quirks::default()), Behaviour::PLAIN)
    }

    /// Servers that give the other answer to each open question, such as making a duplicate in place of refusing.
    pub fn contrary() -> Self {
        Self::new(FakeLepton::start(Family::Deployments, Quirks::ALL), Behaviour::CONTRARY)
    }

    fn new(lepton: FakeLepton, behaviour: Behaviour) -> Self {
        let domino = FakeDomino::start(behaviour);
        let stack = Stack::new(Cli::Tofu, provider(lepton.workspace_url(), domino.url(), ""));
        Self { lepton, domino, stack }
    }

    pub fn servers(&self) -> [&Server; 2] {
        [&self.lepton, &self.domino]
    }

    /// Has both vendors answer so from now on, in place of any earlier fault.
    pub fn answer(&self, methods: &[&str], status: u16, body: &Value) {
        for server in self.servers() {
            server.clear_faults();
            for method in methods {
                let reply = Fault::reply(method, "*", status, body.clone());
                server.inject(reply.header("retry-after", "0").always());
            }
        }
    }

    pub fn clear_faults(&self) {
        self.servers().into_iter().for_each(Server::clear_faults);
    }

    /// What the fakes hold of ours, in the order of [`ADDRESSES`]. A duplicate shows as a second item.
    fn census(&self) -> [Vec<Value>; 6] {
        let (mut domino, mut lepton) = (self.domino.deployment(), self.lepton.workspace());
        let tiers = domino.tiers.get("it").filter(|it| it["flags"]["isArchived"] == false);
        let models = domino
            .models
            .values()
            .map(|it| json!([it.versions.len(), it.serving().map(|version| version.size.0)]));
        let projects =
            domino.projects.values().filter(|it| it.json["name"] == "it" && !it.is_archived);
        let image = format!("{}/image", lepton.family.container());
        [
            Vec::from_iter(tiers.map(|it| it["resources"]["cores"].clone())),
            models.collect(),
            projects.map(|it| json!([it.json["description"], it.json["collaborators"]])).collect(),
            domino.settings_of("it").iter().map(|it| it["value"].clone()).collect(),
            Vec::from_iter(
                lepton.endpoint_names().iter().map(|it| json!(lepton.endpoint(it).pointer(&image))),
            ),
            lepton.secrets.iter().map(|it| it["value"].clone()).collect(),
        ]
    }

    /// Asserts that each object exists once, as [`everything`] has it, with one version for each revision.
    #[track_caller]
    pub fn assert_holds(&self, revision: u8) {
        let expected = [
            json!(revision),
            json!([revision, revision]),
            json!([revision.to_string(), [{ "id": ALICE, "role": role(revision) }]]),
            json!(format!("hush-setting-{revision}")),
            json!(format!("nginx:{revision}")),
            json!(format!("hush-secret-{revision}")),
        ];
        assert_eq!(self.census(), expected.map(|it| vec![it]));
    }

    #[track_caller]
    pub fn assert_count(&self, of_each: usize) {
        assert_eq!(self.census().map(|it| it.len()), [of_each; 6]);
    }
}
