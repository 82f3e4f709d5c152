//! The three places where a plan speaks of one resource instance.

use std::collections::BTreeMap;

use anyhow::Result;

use super::diff::Marks;
use super::finding::Action;
use super::identity::Identity;
use super::instance::{Instance, Planned};
use super::plan::{Block, Plan, Raw, ResourceChange, StateResource};
use super::secrets::Secrets;

pub struct Mentions<'a> {
    pub identity: Identity<'a>,
    /// Its entry in the refreshed state.
    state: Option<&'a StateResource<'a>>,
    /// What the refresh did to it, if anything.
    refresh: Option<&'a ResourceChange<'a>>,
    /// What apply would do to it, if that was planned.
    pub planned: Option<&'a ResourceChange<'a>>,
    pub block: Option<&'a Block>,
}

impl<'a> Mentions<'a> {
    /// Of the managed resources, in the order of their addresses.
    pub fn all(plan: &'a Plan<'a>) -> Vec<Self> {
        let blocks = plan.configuration.blocks();
        let (mut positions, mut all) = (BTreeMap::new(), Vec::new());
        let mut note = |identity: Identity<'a>, fill: &dyn Fn(&mut Self)| {
            let position = positions.entry((identity.address, identity.deposed));
            let position = *position.or_insert_with(|| {
                let block = blocks.get(&identity.block_address()).copied();
                all.push(Self { identity, state: None, refresh: None, planned: None, block });
                all.len() - 1
            });
            fill(&mut all[position]);
        };
        for resource in plan.prior_state.resources() {
            note(resource.identity(), &|it| it.state = Some(resource));
        }
        for refresh in &plan.resource_drift {
            note(refresh.identity(), &|it| it.refresh = Some(refresh));
        }
        for planned in &plan.resource_changes {
            note(planned.identity(), &|it| it.planned = Some(planned));
        }
        all.retain(|it| it.identity.is_managed);
        all.sort_unstable_by_key(|it| (it.identity.address, it.identity.deposed));
        all
    }

    /// Its attributes after the refresh. Null if it does not exist.
    pub fn live(&self) -> Raw<'a> {
        match (self.planned, self.refresh) {
            (Some(planned), _) => planned.change.before,
            (None, Some(refresh)) => refresh.change.after,
            (None, None) => self.state.map(|state| state.values).unwrap_or_default(),
        }
    }

    pub fn action(&self) -> Option<Action> {
        Action::of(&self.planned?.change.actions)
    }

    pub fn may_have_secrets(&self) -> bool {
        self.marks().next().is_some()
    }

    /// Parses its values.
    pub fn instance(&self) -> Result<Instance<'a>> {
        let planned = |it: &ResourceChange<'_>| {
            let (declared, unknown) = (it.change.after.parse()?, it.change.after_unknown.parse()?);
            anyhow::Ok(Planned { action: self.action(), declared, unknown })
        };
        let instance = Instance {
            identity: self.identity,
            before_refresh: self.refresh.map(|it| it.change.before.parse()).transpose()?,
            live: self.live().parse()?,
            planned: self.planned.map(planned).transpose()?,
            own_cause: self.planned.or(self.refresh).and_then(own_cause),
            marks: Marks(self.marks().map(Raw::parse).collect::<Result<_>>()?),
            computed: Marks::default(),
            secrets: Secrets::default(),
            block: self.block,
        };
        Ok(instance.with_secrets())
    }

    fn marks(&self) -> impl Iterator<Item = Raw<'a>> {
        let changes = self.refresh.into_iter().chain(self.planned).map(|it| &it.change);
        let marks = changes.flat_map(|it| [it.before_sensitive, it.after_sensitive]);
        marks.chain(self.state.map(|it| it.sensitive_values)).filter(|it| it.may_have_flags())
    }
}

/// Why apply acts on a resource, if not for a difference in its attributes.
fn own_cause(planned: &ResourceChange<'_>) -> Option<(Action, String)> {
    let Identity { address, deposed, .. } = planned.identity();
    let (action, cause) = match planned.action_reason.as_deref() {
        Some("replace_because_tainted") => (Action::Replace, "is tainted"),
        Some("replace_by_request") => (Action::Replace, "was named in -replace"),
        Some("replace_by_triggers") => (Action::Replace, "follows replace_triggered_by"),
        _ if deposed.is_some() && planned.change.after.is_null() => {
            (Action::Delete, "has an old object left from a replacement")
        }
        _ if planned.change.importing.is_some() => (Action::Import, "is not imported yet"),
        _ => {
            let from = planned.previous_address.as_deref().filter(|from| *from != address)?;
            return Some((Action::Move, format!("has moved from {from}")));
        }
    };
    Some((action, cause.to_owned()))
}
