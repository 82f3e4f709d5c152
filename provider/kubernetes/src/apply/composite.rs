//! What a resource supplies so that this layer can make its lifecycle.

use gpufleet_plugin::{Problem, Resource, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::objects::Objects;
use super::{Common, Intruder, Live, Manifest};
use crate::client::{Api, ApiError, Key, Kubernetes};

/// A resource that is made of Kubernetes objects.
pub trait Composite: Resource<Service = Kubernetes> {
    /// What the resource's objects depend on besides its attributes, such as the scheduler. Found anew for each write,
    /// and stored with the state for the reads in between: add only fields with defaults.
    type Facts: Serialize + DeserializeOwned + Clone + Send + Sync;

    /// Whether a create that fails after its first write is an error. That taints the resource, and the next
    /// apply deletes it, which must not happen to anything that holds other people's work. Otherwise the
    /// failure is a warning, and shows in `drift`.
    const TAINTS: bool = false;

    /// Whether [`must_recreate`](Self::must_recreate) can hold for its main object. A refresh that has neither
    /// that object nor private state then looks for the children.
    const RECREATES_MAIN: bool = false;

    fn common(&self) -> &Common;

    fn common_mut(&mut self) -> &mut Common;

    fn import_id(&self, facts: &Self::Facts) -> String;

    /// Where the main object is, from the resource's state alone.
    fn main_key(&self, api: Api<'_>) -> Result<Key>;

    /// Whether we made this main object, as opposed to writing to it after an import. Where an imported
    /// object differs from its manifest, the difference is drift only if we made the object.
    fn looks_created_by_us(_main: &Value) -> bool {
        false
    }

    /// Finds the facts from fresh reads, and refuses what cannot work. Nothing has been written yet.
    fn facts(
        &self,
        previous: Option<&Self::Facts>,
        api: Api<'_>,
    ) -> impl Future<Output = Result<Self::Facts>> + Send;

    /// [`facts`](Self::facts), for a resource whose objects also depend on what it was before.
    fn facts_for_update(
        &self,
        _prior: &Self,
        previous: &Self::Facts,
        api: Api<'_>,
    ) -> impl Future<Output = Result<Self::Facts>> + Send {
        self.facts(Some(previous), api)
    }

    /// The resource's objects, in the order of writing. Without the first, the main one, the resource is gone.
    fn manifests(&self, facts: &Self::Facts) -> Result<Vec<Manifest>>;

    /// Reads the attributes and status back. `self` tells what the user declared. An attribute whose object is
    /// missing may stay as it is: `drift` reports the loss either way.
    fn observe(self, facts: &Self::Facts, live: &Live) -> Self;

    /// The `gpufleet-*` names that other attribute values would give to children. A stranger's object under
    /// such a name, or under the `gpufleet-*` name of a current child, is drift, and apply deletes that object.
    fn reserved_keys(&self, _facts: &Self::Facts) -> Vec<Key> {
        Vec::new()
    }

    /// The objects that bear a label which only this resource may give, and did not. Apply removes the label.
    fn wrongly_labelled(
        &self,
        _facts: &Self::Facts,
        _api: Api<'_>,
    ) -> impl Future<Output = Result<Vec<Intruder>>> + Send {
        async { Ok(Vec::new()) }
    }

    /// Finishes a write, such as by waiting until it is usable. Put what is read on the way into `live`.
    fn settle(
        &self,
        _facts: &Self::Facts,
        _live: &mut Live,
        _api: Api<'_>,
    ) -> impl Future<Output = Result<()>> + Send {
        async { Ok(()) }
    }

    /// Whether a revision, a claim or a Service that is no longer declared may still be needed, as by a pod or for a
    /// rollback. Asked after each update that has settled, until the answer is no.
    fn is_in_use(
        &self,
        _key: &Key,
        _live: &Live,
        _api: Api<'_>,
    ) -> impl Future<Output = Result<bool>> + Send {
        async { Ok(false) }
    }

    /// Whether the object cannot be changed into its manifest, so that an update must delete it and make it anew.
    /// The children of a main object outlive that. A RoleBinding for another role always is made anew, and a
    /// claim never.
    fn must_recreate(_facts: &Self::Facts, _manifest: &Manifest, _live: &Value) -> bool {
        false
    }

    /// Whether a deleted object stays until something else lets go of it. It is then not waited for: Terraform
    /// destroys a resource before it updates those that referred to it.
    fn lingers(_key: &Key, _api: Api<'_>) -> impl Future<Output = bool> + Send {
        async { false }
    }

    /// For how long to retry a write after a transient refusal, such as one from a webhook's stale cache.
    fn passing_refusal(_error: &ApiError) -> Option<std::time::Duration> {
        None
    }
}

pub(super) fn rendered<R: Composite>(resource: &R, facts: &R::Facts) -> Result<Objects<Manifest>> {
    let mut manifests = Objects::from_list(resource.manifests(facts)?)
        .ok_or_else(|| Problem::bug("The resource has no main object."))?;
    resource.common().stamp(&mut manifests.main, true);
    manifests.children.iter_mut().for_each(|child| resource.common().stamp(child, false));
    Ok(manifests)
}

pub(super) fn observed<R: Composite>(declared: &R, facts: &R::Facts, live: &Live) -> R {
    let mut resource = declared.clone().observe(facts, live);
    resource.common_mut().observe(live.main());
    resource.common_mut().id = resource.import_id(facts);
    resource
}
