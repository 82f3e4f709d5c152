//! Reading a function that state does not know, whether we made it or not.

use std::time::Duration;

use gpufleet_plugin::{Attributes, Problem, Result};
use gpufleet_rules::Scheduler;
use serde_json::{Value, json};

use super::facts::{self, Scheduling};
use super::workload::PATCH_ANNOTATION;
use super::{Autoscaling, Facts, Function, MultiNode, Rollout};
use crate::apply::{self, FieldPath, Live, MANAGER};
use crate::client::{Api, Json, Kind, Selection};
use crate::resources::adoption::{Candidate, Purpose, secrets};
use crate::view::node_group::{GROUP_KEY, NodeGroupPolicy};
use crate::workload::leader_worker_set::NAME_LABEL;
use crate::workload::pod::{
    Defaults, Inherited, Pod, Ports, Secrets, main_container, may_use_gpus,
};
use crate::workload::{LeaderWorkerSet, kind_of, queue, template_of};

const DEFAULT_GRACE: Duration = Duration::from_secs(30);

pub const MATCH_EXPRESSIONS: &str = "Its selector has `matchExpressions`, which `selector` cannot express and Kubernetes cannot change.";

/// A function as it is being read.
pub struct Import {
    pub function: Function,
    pub facts: Facts,
    /// The workload, and the other objects that have been taken so far.
    pub live: Live,
    policy: Option<NodeGroupPolicy>,
}

impl Function {
    /// Reads a workload as a function: attributes where they fit, and `pod_patch` for the rest of its pod.
    pub async fn find(project: &str, name: &str, purpose: Purpose, api: Api<'_>) -> Result<Self> {
        let workload = Box::pin(named_workload(project, name, api)).await?;
        let policy = match workload["metadata"]["annotations"][GROUP_KEY].as_str() {
            // A damaged record must not hold up the apply that is to mend it.
            Some(group) => {
                let record = api.get(&NodeGroupPolicy::record_key(group, api)).await?;
                Some(record.and_then(|it| NodeGroupPolicy::of_record(&it).ok()).unwrap_or_default())
            }
            None => None,
        };
        let mut import = Import::new(workload, policy, crate::view::scheduler::named(api.cx))?;
        import.facts.restricted = facts::is_restricted(project, api).await?;
        Box::pin(import.take_companions(purpose, api)).await?;
        import.read_pod()?;
        if purpose != Purpose::Export {
            let withheld = import.withhold_secrets()?;
            if purpose == Purpose::Import && !withheld.is_empty() {
                api.cx.warn(left_out_of_state(name, &withheld));
            }
        }
        let Import { function, facts, live, .. } = import;
        Ok(Box::pin(apply::adopt(function, facts, &live, api)).await?.with_cause(api).await)
    }

    pub(super) fn is_scaled_by(&self, autoscaler: &Value) -> bool {
        let target = &autoscaler["spec"]["scaleTargetRef"];
        target["kind"] == *self.workload_kind().api_kind().name && target["name"] == *self.name
    }
}

/// The Deployment or LeaderWorkerSet of this name. Of both, it is the one that is a function already, or else has GPUs.
async fn named_workload(project: &str, name: &str, api: Api<'_>) -> Result<Value> {
    let set = match api.served(&LeaderWorkerSet::KIND).await? {
        Some(kind) => api.lookup(&kind.within(project, name)).await,
        None => Ok(None),
    };
    let key = Kind::DEPLOYMENT.within(project, name);
    let set = match set {
        Ok(Some(set)) => set,
        Err(error) if !error.lacks_right() => return Err(error.into()),
        _ => return apply::existing(&key, api).await,
    };
    let rank = |it: &Value| (apply::has_applied(it, MANAGER), may_use_gpus(template_of(it)));
    Ok(api.lookup(&key).await?.filter(|other| rank(other) >= rank(&set)).unwrap_or(set))
}

fn left_out_of_state(function: &str, fields: &[String]) -> Problem {
    let detail = format!(
        "These may hold secrets: {}. They stay on the workload, and a replacement would lose them. Declare \
         them in the configuration, or let `export` write it with sensitive variables.",
        fields.join(", ")
    );
    Problem::new(format!("Some values of function {function:?} are left out of state"), detail)
}

impl Import {
    /// Takes what the workload has outside its pod. `named` is the scheduler in the provider block.
    pub fn new(
        workload: Value,
        policy: Option<NodeGroupPolicy>,
        named: Option<Scheduler>,
    ) -> Result<Self> {
        let (name, project) = (workload.name(), workload["metadata"]["namespace"].text());
        let mut function =
            Function { name: name.to_owned(), project: project.to_owned(), ..Function::blank()? };
        let (kind, template) = (kind_of(&workload), template_of(&workload));
        let key = function.key(&kind.api_kind());
        if !workload["spec"]["selector"]["matchExpressions"].is_null() {
            return Err(Problem::new(format!("{key} cannot be imported"), MATCH_EXPRESSIONS));
        }
        let is_ours = was_created_by_us(&workload);
        let is_users = |path: &[&str]| {
            !is_ours || apply::has_applied_field(&workload, MANAGER, &FieldPath::new(path))
        };

        let is_a_set = kind.api_kind() == LeaderWorkerSet::KIND;
        let (multi_node, multi_node_facts) =
            is_a_set.then(|| MultiNode::import(&workload, is_ours)).unzip();
        function.multi_node = multi_node;

        let found = queue::scheduler_of(&workload);
        // With no queue, a function looks the same under every scheduler that leaves pods to the default one.
        let looks_alike = |named: &Scheduler| {
            found.is_built_in() && named.profile().pod_scheduler_name.is_none() && is_ours
        };
        let scheduler = named.filter(looks_alike).unwrap_or(found);
        function.quota = queue::quota_of(scheduler, &workload, true);
        // A set with no priority is told that it may not be preempted, even where `preemptible` is left out.
        let is_implied =
            |it: &bool| is_a_set && !it && template["spec"]["priorityClassName"].is_null();
        function.preemptible =
            queue::preemptible_of(scheduler, &workload).filter(|it| !is_implied(it));
        function.node_group = workload["metadata"]["annotations"][GROUP_KEY].string();
        function.replicas = is_users(&["spec", "replicas"]).then_some(1);

        let grace = |workload: &Value| {
            template_of(workload)["spec"]["terminationGracePeriodSeconds"]
                .integer()
                .map(Duration::from_secs)
        };
        let drain = if is_ours {
            grace(&applied_part(&workload))
        } else {
            grace(&workload).filter(|drain| *drain != DEFAULT_GRACE)
        };
        let is_hand_made = !is_ours && !apply::has_applied(&workload, MANAGER);
        let bounds = FieldPath::new(kind.bounds_field()).get(&workload).unwrap_or(&Value::Null);
        function.rollout = Rollout::imported(bounds, is_hand_made, drain);

        let scheduling = Scheduling { scheduler, named, has_quota: function.quota.is_some() };
        let (usual, container) =
            (Facts::of_new(&function, scheduling), main_container(template, name));
        function.container_name =
            container["name"].string().filter(|name| *name != usual.container);
        function.selector = kind
            .selector(&workload)
            .filter(|selector| *selector != usual.selector)
            .unwrap_or_default();

        let mut facts = Facts::of_new(&function, scheduling);
        if is_a_set && !is_ours {
            facts.selector = [(NAME_LABEL.to_owned(), name.to_owned())].into();
        }
        facts.multi_node = multi_node_facts.unwrap_or_default();
        facts.inherited = policy.as_ref().map(Inherited::offered_by);
        facts.pod.secrets = Secrets::revision_in(container, name);
        facts.pod.read_model_labels(template_of(&workload));
        Ok(Self { function, facts, policy, live: Live::new(key, workload) })
    }

    fn template(&self) -> &Value {
        template_of(self.live.main())
    }

    /// Takes the objects that are this workload's, where attributes can express them. Any other stays someone else's.
    async fn take_companions(&mut self, purpose: Purpose, api: Api<'_>) -> Result<()> {
        let function = &self.function;
        let (service_key, budget_key) =
            (function.service_key(None), function.key(&Kind::DISRUPTION_BUDGET));
        let autoscalers = Selection::all(Kind::AUTOSCALER).within(&function.project);
        let (namesake, budget, autoscalers) = tokio::try_join!(
            api.lookup(&service_key),
            api.lookup(&budget_key),
            api.list::<Value>(&autoscalers)
        )?;

        if !self.take_service(namesake.as_slice()) {
            match self.function.all_in_project(Kind::SERVICE, api).await {
                Err(error) if error.lacks_right() => {}
                services => _ = self.take_service(&services?),
            }
        }
        let is_expressible = |budget: &Value| {
            self.function.multi_node.is_none()
                && budget["spec"]["selector"] == json!({ "matchLabels": self.facts.selector })
                && !budget["spec"]["minAvailable"].is_null()
        };
        if let Some(budget) = budget.filter(is_expressible) {
            self.live.put(&budget_key, budget);
        }
        if let Some(autoscaler) = autoscalers.into_iter().find(|it| self.function.is_scaled_by(it))
        {
            self.take_autoscaler(autoscaler);
        }
        for key in Pod::keys_in(self.template(), &self.function.pod_context(&self.facts)) {
            let is_wanted = key.kind != Kind::SECRET || purpose != Purpose::Lookup;
            let object = if is_wanted { api.lookup(&key).await? } else { None };
            object
                .into_iter()
                .filter(|it| apply::has_applied(it, MANAGER))
                .for_each(|it| self.live.put(&key, it));
        }
        Ok(())
    }

    /// Takes the Service of the workload's name, or else the only one that is plainly this workload's alone.
    pub fn take_service(&mut self, services: &[Value]) -> bool {
        let (workload, template) = (self.live.main(), self.template());
        let container = main_container(template, workload.name());
        let standing = |kind: &Kind, object: &Value| Candidate::new(kind, object).standing;
        let is_its_own = |service: &&Value| {
            let (selector, ports) =
                (service["spec"]["selector"].string_map(), &service["spec"]["ports"]);
            let is_exclusive = self.facts.selector.keys().all(|key| selector.contains_key(key))
                && standing(&Kind::SERVICE, service)
                    == standing(&kind_of(workload).api_kind(), workload);
            leads_to(service, workload)
                && ports.items().iter().any(|entry| Ports::target(entry, container).is_some())
                && (service.name() == self.function.usual_service_name() || is_exclusive)
        };
        let [service] = services.iter().filter(is_its_own).collect::<Vec<_>>()[..] else {
            return false;
        };
        self.live
            .put(&Kind::SERVICE.within(&self.function.project, service.name()), service.clone());
        true
    }

    fn take_autoscaler(&mut self, autoscaler: Value) {
        self.function.replicas = None;
        let scaling = Autoscaling::of(&autoscaler);
        if autoscaler.name() == self.function.name
            && scaling.metrics().len() == autoscaler["spec"]["metrics"].items().len()
        {
            self.function.autoscaling = Some(scaling);
            self.live.put(&self.function.key(&Kind::AUTOSCALER), autoscaler);
        }
    }

    /// Reads the pod and its Service, once the other objects have been taken.
    pub fn read_pod(&mut self) -> Result<()> {
        let Self { function, facts, live, policy } = self;
        let (workload, template) = (live.main(), template_of(live.main()));
        let is_ours = was_created_by_us(workload);
        if is_ours {
            let patch = workload["metadata"]["annotations"][PATCH_ANNOTATION]
                .as_str()
                .and_then(|it| it.parse().ok());
            let applied = &applied_part(workload);
            let applied = template_of(applied);
            facts.pod.defaults = Defaults::of_ours(applied, patch.as_ref());
            function.pod =
                Pod::of_ours(&function.pod_context(facts), applied, template, patch, live)?;
        } else {
            facts.pod.defaults = Defaults::Imported;
            (function.pod, facts.pod.shared_memory_volume) =
                Pod::of_hand_made(&function.pod_context(facts), template, live)?;
        }
        facts.inherited = policy.as_ref().map(|policy| Inherited::of(policy, &function.pod));
        facts.pod.secrets_version = function.pod.secrets.version();
        function.import_service(
            live.all(&Kind::SERVICE).next(),
            main_container(template, &function.name),
        );
        if !is_ours {
            function.keep_imported_service(facts);
        }
        Ok(())
    }

    /// Leaves on the workload, and out of state, each value that nobody gave to Terraform and that may be a secret.
    /// Returns their fields.
    pub fn withhold_secrets(&mut self) -> Result<Vec<String>> {
        if was_created_by_us(self.live.main()) {
            return Ok(Vec::new());
        }
        let (key, whole) = (self.function.workload_key(), self.live.main().clone());
        // What a stack wrote to an imported workload is in that stack's configuration.
        let (applied, mut others) = (applied_part(&whole), whole.clone());
        apply::leaves(&applied).iter().for_each(|(path, _)| path.remove(&mut others));
        let mut fields = secrets::withhold(&mut others);
        fields.retain(|field| !field.ends_with("last-applied-configuration"));
        if fields.is_empty() {
            return Ok(fields);
        }
        let mut harmless = whole.clone();
        secrets::withhold(&mut harmless);
        apply::leaves(&applied)
            .into_iter()
            .for_each(|(path, value)| path.set(&mut harmless, value.clone()));
        let [before, after] =
            [&whole, &harmless].map(|it| main_container(template_of(it), it.name()));
        let names = self.function.pod.container.command_line().map(|(name, _)| name);
        let withheld = names.into_iter().filter(|name| before[name] != after[name]);
        self.facts.pod.withheld = withheld.map(str::to_owned).collect();

        self.function.multi_node.iter_mut().for_each(|it| it.withhold(&whole, &harmless));

        let metadata = harmless["metadata"].clone();
        self.live.put(&key, harmless);
        self.read_pod()?;
        // The pod is whole again for the baseline of drift. Others' annotations are no drift, so those stay out.
        let mut workload = whole;
        FieldPath::new(&["metadata"]).set(&mut workload, metadata);
        self.live.put(&key, workload);
        Ok(fields)
    }
}

/// Whether a Service selects the workload's pods that take requests.
pub fn leads_to(service: &Value, workload: &Value) -> bool {
    let mut labels = template_of(workload)["metadata"]["labels"].string_map();
    labels.extend(kind_of(workload).serving_labels(workload.name()));
    let selector = service["spec"]["selector"].string_map();
    !selector.is_empty() && selector.iter().all(|(key, value)| labels.get(key) == Some(value))
}

/// As opposed to having written to it after an import.
fn was_created_by_us(workload: &Value) -> bool {
    <Function as apply::Composite>::looks_created_by_us(workload)
        || apply::is_from_a_create(workload)
}

/// The fields of an object that we applied, and that nobody has changed since.
fn applied_part(object: &Value) -> Value {
    let mut applied = json!({});
    for (path, value) in apply::leaves(object) {
        if apply::has_applied_field(object, MANAGER, &path) {
            path.set(&mut applied, value.clone());
        }
    }
    applied
}
