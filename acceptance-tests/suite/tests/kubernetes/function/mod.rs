mod checks;
mod drift;
mod failures;
mod fit;
mod health;
mod import;
mod inheritance;
mod lifecycle;
mod multi_node;
mod pod_checks;
mod rollbacks;
mod rollouts;
mod sharing;
mod smoke_test;
mod validation;
mod whole_pod;

use gpufleet_sandbox::Sandbox;
use gpufleet_suite::unique;
use serde_json::Value;

const FUNCTION: &str = "gpufleet_function.f";

/// A function with a name of its own, in the namespace `default` unless told otherwise.
struct Subject {
    name: String,
    project: String,
}

impl Subject {
    fn new() -> Self {
        Self::within("default")
    }

    fn within(project: &str) -> Self {
        Self { name: unique("detect"), project: project.to_owned() }
    }

    /// Its configuration, with an image unless `attributes` has one.
    fn with(&self, attributes: &str) -> String {
        let Self { name, project } = self;
        let has_image = attributes.lines().any(|line| line.trim_start().starts_with("image "));
        let image = if has_image { "" } else { "image = \"example.com/detect:1.4\"" };
        // No container runs in the sandbox, so there is no early crash to wait for.
        let has_pace = attributes.contains("rollout") || attributes.contains("health");
        let pace = if has_pace { "" } else { "rollout = { min_ready = \"0s\" }" };
        format!(
            "resource \"gpufleet_function\" \"f\" {{\nname = {name:?}\nproject = {project:?}\n{pace}\n{image}\n{attributes}\n}}\n"
        )
    }

    fn id(&self) -> String {
        format!("{}/{}", self.project, self.name)
    }

    fn path(&self, api: &str, plural: &str) -> String {
        format!("/{api}/namespaces/{}/{plural}/{}", self.project, self.name)
    }

    fn deployment(&self) -> String {
        self.path("apis/apps/v1", "deployments")
    }

    /// The collection of its pods.
    fn pods(&self) -> String {
        let Self { name, project } = self;
        format!("/api/v1/namespaces/{project}/pods?labelSelector=gpufleet/function%3D{name}")
    }

    fn service(&self) -> String {
        self.path("api/v1", "services")
    }

    fn autoscaler(&self) -> String {
        self.path("apis/autoscaling/v2", "horizontalpodautoscalers")
    }

    fn budget(&self) -> String {
        self.path("apis/policy/v1", "poddisruptionbudgets")
    }

    /// Its pod template in the shared sandbox.
    fn template(&self) -> Value {
        Sandbox::shared().get(&self.deployment())["spec"]["template"].take()
    }

    /// Runs kubectl on its Deployment, as in `kubectl("scale", "--replicas=3")`.
    fn kubectl(&self, verb: &str, arguments: &[&str]) {
        let target = format!("deployment/{}", self.name);
        let words =
            verb.split(' ').chain(["-n", &self.project, &target]).chain(arguments.iter().copied());
        Sandbox::shared().kubectl(&words.collect::<Vec<_>>());
    }
}
