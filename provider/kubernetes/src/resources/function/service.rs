//! The Service.

use gpufleet_plugin::{Attributes, Choice, Draft, Plan, Problem};
use gpufleet_rules::names;
use serde_json::{Value, json};

use super::{Facts, Function};
use crate::apply::{Live, Manifest};
use crate::client::{Json, Key, Kind};
use crate::workload::pod::{Defaults, MAIN_PORT, Ports};

#[derive(Clone, Attributes)]
pub struct Exposure {
    /// Whether a function with a `port` gets a Service.
    #[attribute(default = true)]
    pub service: bool,
    /// The Service's name. Left out, it is the function's (`NAME-leader` with `multi_node`), or stays that of an imported Service.
    #[attribute(check = names::dns_1035_label)]
    pub service_name: Option<String>,
    /// The Service's port for `port`. Left out, it is the same number, or stays that of an imported Service.
    #[attribute(range = 1..=65535)]
    service_port: Option<u16>,
    /// The Service's type.
    #[attribute(default = ServiceType::ClusterIp)]
    service_type: ServiceType,
    /// The Service's address inside the cluster. Null without a Service.
    #[attribute(computed)]
    pub url: Option<String>,
    /// The IP address or host name of the Service's load balancer. Null until the cloud has given it one.
    #[attribute(computed)]
    pub address: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Choice)]
enum ServiceType {
    #[choice("ClusterIP")]
    ClusterIp,
    #[choice("NodePort")]
    NodePort,
    #[choice("LoadBalancer")]
    LoadBalancer,
}

impl Exposure {
    pub fn validate(config: &Draft<Function>) -> Option<Problem> {
        if config.is_null(Ports::PORT) || !config.known(Self::SERVICE)? {
            let has_type =
                config.known(Self::SERVICE_TYPE).is_some_and(|it| it != ServiceType::ClusterIp);
            let given = [
                (has_type, Self::SERVICE_TYPE.into()),
                (config.is_set(Self::SERVICE_NAME), Self::SERVICE_NAME.into()),
                (config.is_set(Self::SERVICE_PORT), Self::SERVICE_PORT.into()),
            ];
            let (_, at): (_, gpufleet_plugin::AttributePath) =
                given.into_iter().find(|(is_given, _)| *is_given)?;
            let detail =
                "There is no Service to have this. It needs a `port`, and `service` left on.";
            return Some(Problem::invalid(detail).at(at));
        }
        let ports = config.known(Ports::PORTS).unwrap_or_default();
        if let Some(port) =
            config.given(Self::SERVICE_PORT).filter(|port| ports.values().any(|it| it == port))
        {
            let detail = format!("One of `ports` is {port} on the Service too. Choose another.");
            return Some(Problem::invalid(detail).at(Self::SERVICE_PORT));
        }
        let names_service = config.is_set(Ports::PORT) && config.is_null(Self::SERVICE_NAME);
        let reason = names::dns_1035_label(&config.known(Function::NAME)?)
            .err()
            .filter(|_| names_service)?;
        let detail =
            format!("It names the function's Service too, unless `service_name` does. {reason}");
        Some(Problem::invalid(detail).at(Function::NAME))
    }

    /// Keeps `url` and `address` known where they can be, so that an update does not ripple into all that uses them.
    pub fn promise(plan: &mut Plan<Function>, facts: Option<&Facts>) {
        let needed = [
            Function::PROJECT.name(),
            Function::NAME.name(),
            Function::MULTI_NODE.name(),
            Ports::PORT.name(),
            Self::SERVICE.name(),
            Self::SERVICE_NAME.name(),
            Self::SERVICE_PORT.name(),
        ];
        let Some(function) = plan.known_part(&needed) else { return };
        let url = function.url(facts);
        plan.set(Self::URL, &url);

        let Some(service_type) = plan.known(Self::SERVICE_TYPE) else { return };
        // A load balancer that is made anew gets another address.
        let stays = |prior: &&Function| {
            prior.service_key(facts) == function.service_key(facts) && prior.common.drift.is_none()
        };
        let address = plan.prior().filter(stays).and_then(|prior| prior.exposure.address.clone());
        if url.is_none() || service_type != ServiceType::LoadBalancer {
            plan.set(Self::ADDRESS, &None);
        } else if address.is_some() {
            plan.set(Self::ADDRESS, &address);
        }
    }
}

impl Function {
    pub(super) fn service_key(&self, facts: Option<&Facts>) -> Key {
        let name =
            self.exposure.service_name.as_ref().or(facts.and_then(|it| it.service_name.as_ref()));
        Kind::SERVICE
            .within(&self.project, &name.cloned().unwrap_or_else(|| self.usual_service_name()))
    }

    /// LeaderWorkerSet makes a Service of the set's own name, for its pods to find each other.
    pub(super) fn usual_service_name(&self) -> String {
        if self.multi_node.is_some() { format!("{}-leader", self.name) } else { self.name.clone() }
    }

    /// The Service's port for `port`, if there is a Service.
    pub(super) fn service_port(&self, facts: Option<&Facts>) -> Option<u16> {
        let port = self.pod.ports.port.filter(|_| self.exposure.service)?;
        Some(self.exposure.service_port.or(facts.and_then(|it| it.service_port)).unwrap_or(port))
    }

    /// Without the cluster's domain, which we cannot know, and which every pod's resolver adds.
    fn url(&self, facts: Option<&Facts>) -> Option<String> {
        let (name, port) = (self.service_key(facts).name, self.service_port(facts)?);
        Some(format!("http://{name}.{}.svc:{port}", self.project))
    }

    /// Each port has the name that `template`, the rendered pod, gives it.
    pub(super) fn service(&self, facts: &Facts, template: &Value) -> Option<Manifest> {
        let listed = &template["spec"]["containers"].item_with("name", &facts.container)["ports"];
        let entry = |usual_name: &str, port: u16, target: u16| {
            let is_target = |it: &&Value| it["containerPort"] == target && it["protocol"] != "UDP";
            let name = listed.items().iter().find(is_target).and_then(|it| it["name"].as_str());
            // By its name, a port still leads to the old pods while a rollout changes its number.
            let by_name = name.filter(|_| facts.pod.defaults == Defaults::InForce);
            json!({
                "name": name.unwrap_or(usual_name),
                "port": port,
                "targetPort": by_name.map_or(json!(target), |name| json!(name)),
                "protocol": "TCP",
            })
        };
        let Ports { port, ports } = &self.pod.ports;
        let main = entry(MAIN_PORT, self.service_port(Some(facts))?, (*port)?);
        let others = ports.iter().map(|(name, port)| entry(name, *port, *port));
        let mut selector = facts.selector.clone();
        selector.extend(self.workload_kind().serving_labels(&self.name));
        let spec = json!({
            "type": self.exposure.service_type.as_str(),
            "selector": selector,
            "ports": std::iter::once(main).chain(others).collect::<Value>(),
        });
        Some(Manifest::new(self.service_key(Some(facts)), json!({ "spec": spec })))
    }

    pub(super) fn observe_service(&mut self, facts: &Facts, live: &Live) {
        let service = live.get(&self.service_key(Some(facts))).unwrap_or(&Value::Null);
        let ingress = &service["status"]["loadBalancer"]["ingress"][0];
        let url = self.url(Some(facts));
        let exposure = &mut self.exposure;
        exposure.service_type =
            service["spec"]["type"].text().parse().unwrap_or(exposure.service_type);
        let is_balanced = url.is_some() && exposure.service_type == ServiceType::LoadBalancer;
        exposure.address =
            ingress["ip"].string().or(ingress["hostname"].string()).filter(|_| is_balanced);
        exposure.url = url;
    }

    /// Declares a Service that import takes, or the lack of one. The pod's ports have been read by now.
    pub(super) fn import_service(&mut self, service: Option<&Value>, container: &Value) {
        let (Some(service), Some(port)) = (service, self.pod.ports.port) else {
            self.exposure.service = self.pod.ports.port.is_none();
            return;
        };
        let mut entries = service["spec"]["ports"].items().iter();
        let entry = entries.find(|entry| Ports::target(entry, container) == Some(port));
        self.exposure.service_port =
            entry.and_then(|it| it["port"].integer()).filter(|it| *it != port);
        self.exposure.service_name =
            Some(service.name().to_owned()).filter(|name| *name != self.usual_service_name());
    }

    /// Lets a hand-made Service keep its name and port, even under a configuration that leaves them out.
    pub(super) fn keep_imported_service(&self, facts: &mut Facts) {
        facts.service_name.clone_from(&self.exposure.service_name);
        facts.service_port = self.exposure.service_port;
    }
}
