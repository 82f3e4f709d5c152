//! The `timeouts` attribute that every resource has.

use std::time::Duration;

use crate::{Attributes, Data};

#[derive(Clone, Attributes)]
pub(super) struct WithTimeouts {
    /// How long each operation may take, such as `"90s"` or `"1h"`. Ten minutes unless the resource says otherwise.
    #[attribute(local)]
    pub timeouts: Option<Timeouts>,
}

#[derive(Clone, Default, Attributes)]
pub(super) struct Timeouts {
    /// The time allowed to create it.
    pub create: Option<Duration>,
    /// The time allowed to update it.
    pub update: Option<Duration>,
    /// The time allowed to delete it.
    pub delete: Option<Duration>,
}

impl Timeouts {
    pub fn of(state: &Data) -> Self {
        WithTimeouts::TIMEOUTS.decode(state).ok().flatten().unwrap_or_default()
    }

    /// Resources never see the attribute, so it passes from one state to the next unchanged.
    pub fn carry(from: &Data, mut to: Data) -> Data {
        let name = WithTimeouts::TIMEOUTS.name();
        to.set(name, from.get(name).clone());
        to
    }
}
