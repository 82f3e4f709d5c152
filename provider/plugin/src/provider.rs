//! The catalogue of everything that a provider serves.

use std::collections::BTreeMap;

use crate::lifecycle::{DataSourceType, Lifecycle, Lister, Query, ResourceType};
use crate::session::SharedSettings;
use crate::{Attribute, Attributes, DataSource, Listed, Problem, Resource, Result, Service};

/// The provider block and the types, ready to [`serve`](crate::serve).
pub struct Provider {
    pub(crate) description: &'static str,
    pub(crate) settings: Vec<Attribute>,
    pub(crate) resources: BTreeMap<&'static str, Box<dyn ResourceType>>,
    pub(crate) lists: BTreeMap<&'static str, Lister>,
    pub(crate) data_sources: BTreeMap<&'static str, Box<dyn DataSourceType>>,
    pub(crate) ephemerals: BTreeMap<&'static str, Box<dyn DataSourceType>>,
}

impl Provider {
    /// A provider with no types yet. The description opens its documentation.
    pub fn new(description: &'static str) -> Self {
        Self {
            description,
            settings: SharedSettings::attributes(),
            resources: BTreeMap::new(),
            lists: BTreeMap::new(),
            data_sources: BTreeMap::new(),
            ephemerals: BTreeMap::new(),
        }
    }

    /// Adds a service's settings to the provider block.
    #[must_use]
    pub fn service<S: Service>(mut self) -> Self {
        self.settings.extend(S::Settings::attributes());
        self
    }

    /// Adds a managed resource.
    #[must_use]
    pub fn resource<R: Resource>(mut self) -> Self {
        self.resources.insert(R::TYPE_NAME, Box::new(Lifecycle::<R>::new()));
        self
    }

    /// Adds a managed resource that `terraform query` can find.
    #[must_use]
    pub fn listed_resource<R: Listed>(mut self) -> Self {
        self.lists.insert(R::TYPE_NAME, Lifecycle::<R>::list);
        self.resource::<R>()
    }

    /// Adds a data source.
    #[must_use]
    pub fn data_source<D: DataSource>(mut self) -> Self {
        self.data_sources.insert(D::TYPE_NAME, Box::new(Query::<D>::new()));
        self
    }

    /// Adds an ephemeral resource: read like a data source, but never stored.
    #[must_use]
    pub fn ephemeral<D: DataSource>(mut self) -> Self {
        self.ephemerals.insert(D::TYPE_NAME, Box::new(Query::<D>::new()));
        self
    }

    pub(crate) fn resource_type(&self, name: &str) -> Result<&dyn ResourceType> {
        find(&self.resources, name).map(Box::as_ref)
    }
}

pub(crate) fn find<'a, T>(types: &'a BTreeMap<&str, T>, name: &str) -> Result<&'a T> {
    types
        .get(name)
        .ok_or_else(|| Problem::new("Unknown type", format!("This provider has no {name}.")))
}
