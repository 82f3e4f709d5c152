//! A fake control plane with a stack that is pointed at it.

use gpufleet_fakes::runai::{FakeRunai, Generation};
use gpufleet_suite::{Action, Cli, Stack};
use serde_json::{Value, json};

/// When it is dropped, all that the fake served is checked against the vendor's API document.
pub struct Site {
    pub fake: FakeRunai,
    pub stack: Stack,
}

impl Site {
    pub fn new(cli: Cli, generation: Generation) -> Self {
        let fake = FakeRunai::start(generation);
        let stack = fake
            .environment()
            .into_iter()
            .fold(Stack::new(cli, ""), |stack, (name, value)| stack.env(name, value));
        Self { fake, stack }
    }

    /// On OpenTofu, with a connected cluster `prod` whose id is `local.cluster`.
    pub fn with_cluster(generation: Generation) -> Self {
        Self::new(Cli::Tofu, generation).connected()
    }

    pub fn connected(self) -> Self {
        let cluster = self.fake.call("POST", "clusters", json!({ "name": "prod" }));
        while self.fake.call("GET", "clusters", Value::Null)[0]["status"]["state"] != "Connected" {}
        self.stack.write("cluster.tf", format!("locals {{ cluster = {} }}", cluster["uuid"]));
        self
    }

    pub fn cluster_id(&self) -> String {
        self.fake.tenant().clusters.keys().next().unwrap().clone()
    }

    /// Makes an object in the cluster by hand, and returns its id.
    pub fn add(&self, collection: &str, mut body: Value) -> String {
        body["clusterId"] = self.cluster_id().into();
        self.fake.call("POST", collection, body)["id"].as_str().unwrap().to_owned()
    }

    pub fn add_pool(&self, name: &str) -> String {
        self.add("node-pools", json!({ "name": name, "labelKey": "pool", "labelValue": name }))
    }

    /// A project that deserves these GPUs on the pool `default`.
    pub fn add_project(&self, name: &str, gpus: u32) -> String {
        self.add(
            "org-unit/projects",
            json!({ "name": name, "resources": [{ "gpu": { "deserved": gpus } }] }),
        )
    }

    pub fn add_training(&self, project_id: &str, name: &str) {
        let mut tenant = self.fake.tenant();
        let project = tenant.projects[project_id].clone();
        let fields = json!({ "name": name, "type": "Training", "phase": "Running" });
        tenant.add_workload(&gpufleet_fakes::uuid(), &project, &fields);
    }

    pub fn id(&self, address: &str) -> String {
        self.stack.get(address, "/id").as_str().unwrap().to_owned()
    }

    /// The body of the last such request.
    pub fn sent(&self, method: &str, path: &str) -> Value {
        self.fake.requests(method, path).pop().expect("such a request").body
    }

    /// Proves that exactly these attributes show in the plan, and that one apply settles them in place.
    #[track_caller]
    pub fn assert_updates(&self, hcl: &str, address: &str, attributes: &[&str]) {
        self.stack
            .plan(hcl)
            .assert_action(address, Action::Update)
            .assert_changed(address, attributes)
            .apply()
            .assert_no_warnings();
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            crate::deviations::assert_conforms(&self.fake);
        }
    }
}

/// The entry for one pool in the `resources` of a project or a department.
pub fn quota_on<'a>(unit: &'a mut Value, pool: &str) -> &'a mut Value {
    let mut entries = unit["resources"].as_array_mut().unwrap().iter_mut();
    entries.find(|entry| entry["nodePool"]["name"] == pool).unwrap()
}
