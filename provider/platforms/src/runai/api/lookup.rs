//! Finding objects by name.

use gpufleet_plugin::{Context, Problem, Result, split_import_id};

use super::{Cluster, Named, Object, Runai};
use crate::names::{no_such, only_one};

impl Runai {
    pub(in crate::runai) async fn clusters(&self, cx: &Context) -> Result<Vec<Cluster>> {
        let all: Vec<Cluster> = self.client.get(Cluster::PATH).send(cx).await?;
        Ok(all.into_iter().filter(|cluster| !cluster.is_deleted()).collect())
    }

    /// The cluster with this id or name.
    pub(in crate::runai) async fn cluster(&self, key: &str, cx: &Context) -> Result<Cluster> {
        only_one(Cluster::NOUN, key, self.clusters(cx).await?, |it| (&it.uuid, &it.name))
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

    /// As [`find_named`](Self::find_named), but whole: a list leaves some fields out.
    pub(in crate::runai) async fn read_named<T: Named>(
        &self,
        cluster_id: &str,
        name: &str,
        cx: &Context,
    ) -> Result<Option<T>> {
        let Some(listed) = self.find_named::<T>(cluster_id, name, cx).await? else {
            return Ok(None);
        };
        Ok(self.find(listed.id(), cx).await?)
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
        Err(no_such(T::NOUN, name, &Vec::from_iter(others.iter().map(T::name))))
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

pub fn already_exists(noun: &str, name: &str, id: &str) -> Problem {
    let type_name = format!("gpufleet_runai_{}", noun.replace(' ', "_"));
    Problem::already_exists(&type_name, format!("The {noun} {name:?}"), id)
}
