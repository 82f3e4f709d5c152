//! Making the applied state from objects that exist: on import, and when the CLI has lost it. Both end in
//! [`state_of`], and the refresh that follows takes the baselines.

use futures::future::try_join_all;
use gpufleet_plugin::{Context, Problem, Result};
use serde_json::Value;

use super::objects::{Live, Objects};
use super::owner::OwnerAnnotation;
use super::state::{AppliedObject, AppliedState, FactsOnly};
use super::{Composite, Manifest, observed, rendered};
use crate::client::{Api, Json};

/// Finishes an import. `seed` has whatever `observe` needs to see as declared, such as the keys of its maps.
pub async fn adopt<R: Composite>(seed: R, facts: R::Facts, live: &Live, api: Api<'_>) -> Result<R> {
    let (mut resource, mut annotation) = (observed(&seed, &facts, live), None);
    if let Some(main) = resource.manifests(&facts)?.first() {
        resource.common_mut().adopt(live.main(), main);
        annotation = OwnerAnnotation::on(live.main(), main.borrower.is_some());
    }
    let annotation = annotation.unwrap_or_else(|| OwnerAnnotation::of_hand_made(live.main()));
    resource.common_mut().cluster_uid = api.identify(None).await?;
    resource.common_mut().owner_mark = Some(annotation.owner.clone());

    let mut manifests = rendered(&resource, &facts)?;
    // What the last write meant to make is missing, and so is drift. Nothing else that is missing is.
    manifests.children.retain(|it| live.get(&it.key).is_some() || annotation.lists(&it.key));
    api.cx.set_private(&state_of::<R>(facts, &manifests, live, annotation))?;
    Ok(resource)
}

/// The facts of the last write or import.
pub fn recorded_facts<R: Composite>(cx: &Context) -> Option<R::Facts> {
    cx.private::<FactsOnly<R::Facts>>().map(|state| state.facts)
}

/// The applied state. `None` if it is lost, and the resource is gone too.
pub(super) async fn load<R: Composite>(
    resource: &R,
    api: Api<'_>,
) -> Result<Option<AppliedState<R::Facts>>> {
    if let Some(state) = api.cx.private() {
        return Ok(Some(state));
    }
    // When the provider dies in an update, the CLI keeps the prior attributes and drops the private state.
    let state = Box::pin(recover(resource, api)).await;
    // Also undoes what the import stored on the way.
    api.cx.set_private(&state.as_ref().ok())?;
    state
}

/// The state that has `live` as what the write with this annotation left.
fn state_of<R: Composite>(
    facts: R::Facts,
    manifests: &Objects<Manifest>,
    live: &Live,
    annotation: OwnerAnnotation,
) -> AppliedState<R::Facts> {
    let is_hand_made = !R::looks_created_by_us(live.main()) && !annotation.is_from_a_create();
    let applied = |manifest: &Manifest| {
        let applied = match live.get(&manifest.key) {
            Some(object) if !is_hand_made => AppliedObject::written_earlier(manifest, object),
            Some(object) if manifest.key == manifests.main.key => {
                AppliedObject::adopted(manifest, object)
            }
            Some(object) => AppliedObject::adopted_child(manifest, object),
            None => AppliedObject::intended(manifest, None),
        };
        AppliedObject { owner: Some(annotation.owner.clone()), ..applied }
    };
    let objects = Objects {
        main: AppliedObject {
            overridden: annotation.overridden.clone(),
            ..applied(&manifests.main)
        },
        children: manifests.children.iter().map(applied).collect(),
    };
    let mut state = AppliedState {
        facts,
        objects,
        unfinished: false,
        write: annotation.write.clone(),
        tolerated: None,
        predates_baselines: false,
    };
    state.add_unrecorded_children(&annotation);
    state
}

/// The state of a resource whose update was killed, from the annotations that the update left.
async fn recover<R: Composite>(
    resource: &R,
    api: Api<'_>,
) -> Result<Option<AppliedState<R::Facts>>> {
    let owner = resource.common().owner_mark.clone().unwrap_or_default();
    let main = api.get(&resource.main_key(api)?).await?;
    let Some((imported, facts)) = reimport(resource, main.as_ref(), api).await? else {
        return Ok(None);
    };
    let ours = |object: &Value, is_borrowed| {
        OwnerAnnotation::on(object, is_borrowed).filter(|it| it.owner == owner)
    };
    let mut manifests = rendered(resource, &facts)?;
    // If the killed update began to borrow the main object, it is no longer ours to delete.
    if main.iter().any(|main| ours(main, true).is_some()) && manifests.main.borrower.is_none() {
        manifests = rendered(&imported, &facts)?;
    }
    let is_hand_made = main.as_ref().is_some_and(|main| main.uid() == owner);
    let is_own = |object: &Value| {
        OwnerAnnotation::on(object, false).map_or(is_hand_made, |it| it.owner == owner)
    };
    let live = read_own(&manifests, is_own, api).await?;

    let annotation = match &main {
        Some(main) => ours(main, true)
            .or_else(|| ours(main, false))
            .or_else(|| is_hand_made.then(|| OwnerAnnotation::of_hand_made(main))),
        // The update had deleted the main object to make it anew, and said so on the children.
        None => {
            let children = manifests.children.iter().filter_map(|child| live.get(&child.key));
            children.filter_map(|child| ours(child, false)).find(|it| it.detached)
        }
    };
    let Some(mut annotation) = annotation else { return Ok(None) };
    let write = annotation.write.take();
    let mut state = state_of::<R>(facts, &manifests, &live, annotation);
    main.iter().for_each(|main| state.catch_up(main));
    Ok(Some(AppliedState { unfinished: true, predates_baselines: true, write, ..state }))
}

/// The resource and its facts as an import finds them. `None` if it counts as gone.
async fn reimport<R: Composite>(
    resource: &R,
    main: Option<&Value>,
    api: Api<'_>,
) -> Result<Option<(R, R::Facts)>> {
    let as_configured = async { resource.facts(None, api).await.map(|it| (resource.clone(), it)) };
    let Some(main) = main else {
        // Without facts it is gone too. The create that follows then takes up its children.
        return Ok(if R::RECREATES_MAIN { as_configured.await.ok() } else { None });
    };
    match R::import(&resource.common().id, api.cluster(), api.cx).await {
        Ok(imported) => {
            let facts = recorded_facts::<R>(api.cx);
            Ok(Some((imported, facts.ok_or_else(|| Problem::bug("The import stored no state."))?)))
        }
        // Import cannot read this object. We created it, so there is no other owner's field to keep.
        Err(_) if R::looks_created_by_us(main) => as_configured.await.map(Some),
        Err(problem) => Err(problem),
    }
}

async fn read_own(
    manifests: &Objects<Manifest>,
    is_own: impl Fn(&Value) -> bool,
    api: Api<'_>,
) -> Result<Live> {
    let keys: Vec<_> = manifests.iter().map(|manifest| &manifest.key).collect();
    let found = try_join_all(keys.iter().map(|key| api.get(key))).await?;
    let own = found.into_iter().map(|object| object.filter(&is_own));
    Ok(Live::of(&manifests.main.key, keys.into_iter().zip(own)))
}
