//! Finding objects by name.

use gpufleet_plugin::{Context, Problem, Result, split_import_id};
use gpufleet_rules::names::{did_you_mean, nearest};

use super::{Cluster, Named, Object, Runai};

impl Runai {
    pub(in crate::runai) async fn clusters(&self, cx: &Context) -> Result<Vec<Cluster>> {
        let all: Vec<Cluster> = self.client.get(Cluster::PATH).send(cx).await?;
        Ok(all.into_iter().filter(|cluster| !cluster.is_deleted()).collect())
    }

    /// The cluster with this id or name.
    pub(in crate::runai) async fn cluster(&self, key: &str, cx: &Context) -> Result<Cluster> {
        let (mut matching, others): (Vec<_>, Vec<_>) =
            self.clusters(cx).await?.into_iter().partition(|it| it.uuid == key || it.name == key);
        if matching.len() > 1 {
            let ids: Vec<_> = matching.iter().map(|cluster| cluster.uuid.as_str()).collect();
            let detail = format!(
                "Several clusters are named {key:?}. Give one of their ids: {}.",
                ids.join(", ")
            );
            return Err(Problem::new("Ambiguous cluster name", detail));
        }
        matching
            .pop()
            .ok_or_else(|| not_found("cluster", key, others.iter().map(|it| it.name.as_str())))
    }

    pub(in crate::runai) async fn find_named<T: Named>(
        &self,
        cluster_id: &str,
        name: &str,
        cx: &Context,
    ) -> Result<Option<T>> {
        let listed = self.list::<T>(&[("clusterId", cluster_id), ("name", name)], cx).await?;
        Ok(listed.into_iter().find(|object| object.name() == name))
    }

    pub(in crate::runai) async fn get_named<T: Named>(
        &self,
        cluster_id: &str,
        name: &str,
        cx: &Context,
    ) -> Result<T> {
        if let Some(found) = self.find_named(cluster_id, name, cx).await? {
            return Ok(found);
        }
        let others = self.list::<T>(&[("clusterId", cluster_id)], cx).await?;
        Err(not_found(T::NOUN, name, others.iter().map(T::name)))
    }

    /// The object that an import id names: by its number, or as `CLUSTER/NAME`.
    pub(in crate::runai) async fn imported<T: Named>(&self, id: &str, cx: &Context) -> Result<T> {
        if id.parse::<u64>().is_ok() {
            return self.get(id, cx).await;
        }
        let [cluster, name] = split_import_id(id, "CLUSTER/NAME or a numeric id")?;
        let listed: T = self.get_named(&self.cluster(cluster, cx).await?.uuid, name, cx).await?;
        self.get(listed.id(), cx).await
    }
}

pub fn not_found<'a>(noun: &str, name: &str, others: impl IntoIterator<Item = &'a str>) -> Problem {
    let hint = did_you_mean(nearest(name, others));
    Problem::new(
        format!("No such {noun}"),
        format!("Run:ai has no {noun} {name:?} that these credentials can see.{hint}"),
    )
}

pub fn already_exists(noun: &str, name: &str, id: &str) -> Problem {
    let type_name = format!("gpufleet_runai_{}", noun.replace(' ', "_"));
    Problem::already_exists(&type_name, format!("The {noun} {name:?}"), id)
}

/// Numeric ids repeat from one control plane to the next, so that state could name a stranger's object.
pub fn same_object(noun: &str, id: &str, is_same: bool) -> Result<()> {
    if is_same {
        return Ok(());
    }
    Err(Problem::new(
        "This may be another control plane",
        format!(
            "The {noun} with the id {id} is not the one in state. Check `runai.url`. If the move \
             is meant, use `state rm` and import."
        ),
    ))
}

pub fn is_uuid(text: &str) -> bool {
    let is_digit = |c: char| matches!(c, '0'..='9' | 'a'..='f' | '-');
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12]) && text.chars().all(is_digit)
}

/// The `check` of a `cluster_id`, where a name is an easy slip.
pub fn check_cluster_id(id: &str) -> Result<(), String> {
    let advice = "Use the `id` of a `gpufleet_runai_cluster` resource or data source.";
    if is_uuid(id) { Ok(()) } else { Err(format!("{id:?} is not a UUID in lower case. {advice}")) }
}

/// The `check` of the id of a project or a department.
pub fn check_numeric_id(id: &str) -> Result<(), String> {
    if id.parse::<u64>().is_ok_and(|number| number.to_string() == id) {
        return Ok(());
    }
    Err(format!("{id:?} is not an id, which is a number. Use the resource's `id`, not its `name`."))
}
