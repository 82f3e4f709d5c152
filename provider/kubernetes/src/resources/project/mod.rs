//! `gpufleet_project`: a Namespace and its RoleBindings.

mod adoption;
mod automatic;
mod contents;
mod data_source;
mod destroy;
mod members;
mod planning;
mod requirement;

use std::collections::BTreeSet;

pub use data_source::ProjectData;
use gpufleet_plugin::{Attributes, Context, Parsed, Plan, Problem, Progress, Resource, Result};
use gpufleet_rules::{Scheduler, Subject, names};
use members::Role;
use serde_json::json;

use crate::apply::{self, Common, Composite, FieldPath, Live, MANAGER, Manifest};
use crate::client::{Api, Json, Key, Kind, Kubernetes};
use crate::resources::admission;
use crate::view::project::{POD_SECURITY_LABEL, PodSecurity, REQUIRE_QUOTA_ANNOTATION};
use crate::view::removals;

/// Marks a namespace that we only borrowed, so that an import knows never to delete it.
const BORROWED_ANNOTATION: &str = "gpufleet/borrowed";

/// A team's place in the cluster: a Namespace, and a RoleBinding for each kind of member.
///
/// Destroy refuses a namespace that still holds anything that a person or a pipeline put there, unless
/// `force_destroy` is set. The [guide to projects](../guides/projects.md) says what counts.
#[derive(Clone, Attributes)]
pub struct Project {
    /// The name of the namespace.
    #[attribute(forces_replacement, check = names::dns_label)]
    pub name: String,
    /// Those who may do anything in it, including granting rights (the ClusterRole `admin`). Each is
    /// `user:NAME`, `group:NAME` or `serviceaccount:NAMESPACE/NAME`.
    admins: Members,
    /// Those who may run workloads in it (the ClusterRole `edit`).
    editors: Members,
    /// Those who may look, except at secrets (the ClusterRole `view`).
    viewers: Members,
    /// The Pod Security level to enforce. Host networking, privileged containers, RDMA and host paths all need
    /// `privileged`. Left out, the cluster's default applies.
    pod_security: Option<PodSecurity>,
    /// Have the API server refuse a pod that asks for a GPU and is in none of the project's quotas. It needs Volcano,
    /// KAI or Kueue. See [enforcing quotas](../guides/enforcing-quotas.md).
    #[attribute(default = false)]
    require_quota: bool,
    /// Borrow a namespace that something else makes, waiting for it to appear. Destroy then removes only what
    /// this resource added.
    #[attribute(default = false)]
    existing: bool,
    /// Let destroy delete the namespace with everything in it. Apply this before you destroy.
    #[attribute(local, default = false)]
    force_destroy: bool,
    #[attribute(flatten)]
    common: Common,
    /// The state of the namespace.
    #[attribute(computed)]
    status: Status,
}

type Members = BTreeSet<Parsed<Subject>>;

#[derive(Clone, Default, Attributes)]
struct Status {
    /// Whether workloads can be created in it.
    ready: bool,
    /// `Active` or `Terminating`.
    phase: String,
    /// Why it is not ready.
    reason: Option<String>,
}

impl Project {
    fn key(&self) -> Key {
        Kind::NAMESPACE.named(&self.name)
    }

    fn members(&self) -> [(Role, &Members); 3] {
        [(Role::Admin, &self.admins), (Role::Edit, &self.editors), (Role::View, &self.viewers)]
    }

    /// Reads a project that state does not know.
    pub async fn find(name: &str, api: Api<'_>) -> Result<Self> {
        let mut seed = Self { name: name.to_owned(), ..Self::blank()? };
        let mut live = Live::new(seed.key(), apply::existing(&seed.key(), api).await?);
        seed.existing = live.main()["metadata"]["annotations"][BORROWED_ANNOTATION] == "true";
        let manager = if seed.existing { "gpufleet-project" } else { MANAGER };
        let mark = FieldPath::new(&["metadata", "annotations", REQUIRE_QUOTA_ANNOTATION]);
        let scheduler =
            mark.get(live.main()).filter(|_| apply::has_applied_field(live.main(), manager, &mark));
        let scheduler = scheduler.and_then(|name| name.text().parse().ok());
        seed.require_quota = scheduler.is_some();
        let mut children = Vec::new();
        for key in seed.members().map(|(role, _)| role.key(name)) {
            children.push((api.lookup(&key).await?, key));
        }
        for (key, _) in seed.policies(scheduler)? {
            // The project's own members may read it as a data source, and may not read policies.
            children.push((api.lookup_if_allowed(&key).await?, key));
        }
        for (child, key) in children {
            if let Some(child) =
                child.filter(|it| !apply::is_other_partys(it, live.main(), seed.existing))
            {
                live.put(&key, child);
            }
        }
        let label = FieldPath::new(&["metadata", "labels", POD_SECURITY_LABEL]);
        seed.pod_security = PodSecurity::of(live.main())
            .filter(|_| apply::is_adoptable(live.main(), manager, &label));
        apply::adopt(seed, scheduler, &live, api).await
    }

    async fn await_namespace(&self, api: Api<'_>) -> Result<()> {
        let key = self.key();
        api.wait_until(&key, &format!("{key} to appear"), |namespace| {
            Ok(match namespace.filter(|namespace| !namespace.is_terminating()) {
                Some(_) => Progress::Done(()),
                None => Progress::Waiting(
                    "`existing = true` borrows a namespace that something else makes.".into(),
                ),
            })
        })
        .await
    }
}

impl Composite for Project {
    /// The scheduler that `require_quota` is written for.
    type Facts = Option<Scheduler>;

    fn common(&self) -> &Common {
        &self.common
    }

    fn common_mut(&mut self) -> &mut Common {
        &mut self.common
    }

    fn main_key(&self, _: Api<'_>) -> Result<Key> {
        Ok(self.key())
    }

    fn import_id(&self, _: &Self::Facts) -> String {
        self.name.clone()
    }

    async fn facts(&self, previous: Option<&Self::Facts>, api: Api<'_>) -> Result<Self::Facts> {
        if self.existing {
            self.await_namespace(api).await?;
        }
        Box::pin(self.scheduler_to_require(previous.copied().flatten(), api)).await
    }

    fn manifests(&self, &scheduler: &Self::Facts) -> Result<Vec<Manifest>> {
        let metadata = json!({
            "labels": { POD_SECURITY_LABEL: self.pod_security.map(|level| level.as_str()) },
            "annotations": {
                BORROWED_ANNOTATION: self.existing.then_some("true"),
                REQUIRE_QUOTA_ANNOTATION: scheduler.filter(|_| self.require_quota),
            },
        });
        let namespace = Manifest::new(self.key(), json!({ "metadata": metadata }));
        let namespace = if self.existing { namespace.borrowed("project") } else { namespace };
        let bindings = self
            .members()
            .into_iter()
            .filter_map(|(role, members)| role.binding(&self.name, members));
        // The policies come before the bindings, so that no member has a moment without them.
        let policies =
            self.policies(scheduler)?.into_iter().map(|(key, body)| Manifest::new(key, body));
        Ok(std::iter::once(namespace).chain(policies).chain(bindings).collect())
    }

    fn reserved_keys(&self, _: &Self::Facts) -> Vec<Key> {
        self.members().map(|(role, _)| role.key(&self.name)).into()
    }

    fn observe(self, _: &Self::Facts, live: &Live) -> Self {
        let members = |role: Role| {
            live.get(&role.key(&self.name)).map(members::of_binding).unwrap_or_default()
        };
        let is_active = !live.main().is_terminating();
        Self {
            admins: members(Role::Admin),
            editors: members(Role::Edit),
            viewers: members(Role::View),
            pod_security: self.pod_security.and(PodSecurity::of(live.main())),
            status: Status {
                ready: is_active,
                phase: if is_active { "Active" } else { "Terminating" }.to_owned(),
                reason: (!is_active).then(|| "The namespace is being deleted.".to_owned()),
            },
            ..self
        }
    }

    async fn settle(&self, _: &Self::Facts, _: &mut Live, api: Api<'_>) -> Result<()> {
        if self.require_quota { Box::pin(self.await_policies(api)).await } else { Ok(()) }
    }
}

impl Resource for Project {
    const TYPE_NAME: &'static str = "gpufleet_project";
    const IDENTITY: &'static [&'static str] = &[Self::NAME.name()];
    type Service = Kubernetes;

    fn validate(config: &gpufleet_plugin::Draft<Self>) -> Result<()> {
        if config
            .known(Common::LABELS)
            .is_some_and(|labels| labels.contains_key(POD_SECURITY_LABEL))
        {
            return Err(Problem::invalid("Set this label with `pod_security`.")
                .at(Common::LABELS.key(POD_SECURITY_LABEL)));
        }
        Ok(())
    }

    async fn plan(plan: &mut Plan<Self>, cx: &Context) -> Result<()> {
        planning::plan(plan, cx).await
    }

    async fn plan_destroy(&self, cx: &Context) -> Result<()> {
        removals::note(&self.common, None, cx);
        self.foresee_destroy(cx).await
    }

    async fn create(self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        apply::create(self, cluster.api(cx)).await
    }

    async fn read(self, cluster: &Kubernetes, cx: &Context) -> Result<Option<Self>> {
        apply::read(self, cluster.api(cx)).await
    }

    async fn update(self, prior: Self, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let (api, policies) =
            (cluster.api(cx), prior.policies(apply::recorded_facts::<Self>(cx).flatten())?);
        Box::pin(admission::reset_merged_lists(&policies, &prior.common, api)).await?;
        let opens = prior.require_quota && !self.require_quota;
        let project = apply::update(self, prior, api).await?;
        if opens {
            Box::pin(project.await_policies(api)).await?;
        }
        Ok(project)
    }

    async fn delete(self, cluster: &Kubernetes, cx: &Context) -> Result<()> {
        let api = cluster.api(cx);
        apply::delete(&self, api, Box::pin(self.guard(api))).await
    }

    async fn import(id: &str, cluster: &Kubernetes, cx: &Context) -> Result<Self> {
        let [name] = apply::import_id(id, "NAME")?;
        Self::find(name, cluster.api(cx)).await
    }
}
