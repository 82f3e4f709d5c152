//! A cluster's resources as configuration, with what each refers to and what could not be expressed.

use std::collections::{BTreeMap, BTreeSet};

use gpufleet_plugin::{Body, Context, Resource, Result, configuration_of_settings};

use super::{Found, gather, import};
use crate::client::Kubernetes;
use crate::resources::adoption::{
    Adoptable, Candidate, LeftOut, Purpose, Scope, Standing, secrets,
};
use crate::resources::cluster::Cluster;
use crate::resources::function::{self, Function};
use crate::resources::node_group::NodeGroup;
use crate::resources::project::Project;
use crate::resources::quota::{Queues, Quota};
use crate::view::options::{ConnectionOptions, SETTINGS_ARE_OPTIONS};

/// Which cluster to export, and how much of it.
pub struct Options {
    /// How to reach the cluster.
    pub connection: ConnectionOptions,
    /// The only namespaces to export, with the queues that they use. None stands for all.
    pub projects: BTreeSet<String>,
    /// Whether to take what a stack or another tool has already.
    pub include_managed: bool,
}

/// What a cluster has.
pub struct Export {
    /// The provider block that reads the cluster as this export did.
    pub provider: Body,
    /// Each comes after those that it refers to.
    pub resources: Vec<Exported>,
    /// What has no resource.
    pub left_out: Vec<LeftOut>,
}

/// One resource.
pub struct Exported {
    /// Its type's name in a configuration.
    pub type_name: &'static str,
    /// Its import id.
    pub id: String,
    /// Its attributes, with no secret among them.
    pub configuration: Body,
    /// Sentences on what its objects have that its attributes do not show.
    pub notes: Vec<String>,
    /// The import id of the quota that its `quota` or `parent` names.
    quota: Option<String>,
}

impl Exported {
    /// The type and import id of the resource that this value of this attribute is the `name` of.
    pub fn referent(&self, attribute: &str, name: &str) -> Option<(&'static str, String)> {
        let type_name = match attribute {
            "cluster" => Cluster::TYPE_NAME,
            "project" | "used_by" | "visible_to" => Project::TYPE_NAME,
            "node_group" => NodeGroup::TYPE_NAME,
            "quota" | "parent" => return Some((Quota::TYPE_NAME, self.quota.clone()?)),
            _ => return None,
        };
        Some((type_name, name.to_owned()))
    }
}

impl Export {
    /// Reads the cluster, and writes nothing to it.
    pub async fn read(options: &Options) -> Result<Self> {
        let provider = configuration_of_settings(&options.connection.settings())?;
        let (cx, cluster) = &options.connection.connect().await?;
        let (api, scope) = (cluster.api(cx), &Scope(options.projects.clone()));
        api.schedulers().await?;
        api.scheduler().await.map_err(|ambiguity| ambiguity.note(SETTINGS_ARE_OPTIONS))?;

        let functions = Function::candidates(scope, api).await?;
        let mut queues = Box::pin(Queues::find(scope, api)).await?;
        queues.narrow_to(scope, &functions);
        let users = functions.iter().chain(&queues.candidates).collect();
        let projects = Project::candidates(scope, users, api).await?;
        let (enrolment, groups) = if options.include_managed && scope.is_whole_cluster() {
            (Cluster::candidates(api).await?, NodeGroup::candidates(api).await?)
        } else {
            Default::default()
        };
        let mut left_out = queues.left_out();
        left_out.extend(function::other_gpu_workloads(scope, api).await?);

        let reader =
            Reader { include_managed: options.include_managed, queues: &queues, cluster, cx };
        let mut export = Self { provider, resources: Vec::new(), left_out };
        reader.add::<Cluster>(enrolment, &mut export).await?;
        reader.add::<Project>(projects, &mut export).await?;
        reader.add::<NodeGroup>(groups, &mut export).await?;
        reader.add::<Quota>(parents_first(queues.candidates.clone()), &mut export).await?;
        reader.add::<Function>(functions, &mut export).await?;
        export.left_out.sort_by(|one, other| one.what.cmp(&other.what));
        Ok(export)
    }
}

struct Reader<'a> {
    include_managed: bool,
    queues: &'a Queues,
    cluster: &'a Kubernetes,
    cx: &'a Context,
}

impl Reader<'_> {
    async fn add<R: Adoptable>(
        &self,
        candidates: Vec<Candidate>,
        export: &mut Export,
    ) -> Result<()> {
        let reads = candidates.into_iter().map(|it| Box::pin(self.read::<R>(it))).collect();
        let resources = gather(reads, &mut export.left_out).await?;
        export.resources.extend(resources);
        Ok(())
    }

    async fn read<R: Adoptable>(&self, candidate: Candidate) -> Result<Result<Exported, LeftOut>> {
        if let Some(reason) = reason_to_leave_out(&candidate.standing, self.include_managed) {
            return Ok(Err(LeftOut::new(&candidate.key, reason)));
        }
        let Found { candidate, resource, mut configuration, call } =
            match import::<R>(candidate, Purpose::Export, self.cluster, self.cx).await? {
                Ok(found) => found,
                Err(left_out) => return Ok(Err(left_out)),
            };
        let mut notes = call.take_warnings();
        if let Standing::Managed(tool) = candidate.standing {
            notes.push(format!("{tool} has it too. Release it there before you change it here."));
        }
        notes.extend(resource.unexpressed(self.cluster.api(&call)).await?);
        secrets::hide(&mut configuration);
        let quota = self.queues.namesake_above(&candidate);
        Ok(Ok(Exported { type_name: R::TYPE_NAME, id: candidate.id, configuration, notes, quota }))
    }
}

fn reason_to_leave_out(standing: &Standing, include_managed: bool) -> Option<String> {
    let managed = |by: &str| {
        (!include_managed).then(|| format!("{by} has it already. --include-managed takes it too."))
    };
    match standing {
        Standing::Unclaimed => None,
        Standing::Ours => managed("A stack"),
        Standing::Managed(tool) => managed(tool),
        Standing::BuiltIn(system) => {
            Some(format!("It is part of {system}, and no stack's to destroy."))
        }
        Standing::Unfit(reason) => Some(reason.clone()),
    }
}

/// Sorts queues by their depth. The schedulers accept a cycle, so no way up is longer than there are queues.
fn parents_first(mut queues: Vec<Candidate>) -> Vec<Candidate> {
    let parents: BTreeMap<_, _> = queues
        .iter()
        .filter_map(|queue| Some((queue.id.clone(), queue.queue.clone()?.1)))
        .collect();
    queues.sort_by_cached_key(|queue| {
        let way_up = std::iter::successors(parents.get(&queue.id), |name| parents.get(*name));
        way_up.take(parents.len()).count()
    });
    queues
}
