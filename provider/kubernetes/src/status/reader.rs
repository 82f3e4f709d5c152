//! Listing as much as the user may, and noting the rest. Any other failure is an error: a report never passes off
//! an outage as an idle cluster.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

use crate::client::{Api, ApiError, Selection};

const PARALLEL_LISTS: usize = 10;

pub struct Reader<'a> {
    pub api: Api<'a>,
    /// The projects to report; all when empty.
    pub projects: BTreeSet<String>,
    not_visible: Mutex<BTreeSet<String>>,
}

/// `None` in place of a refusal for want of a right.
pub fn if_allowed<T>(outcome: Result<T, ApiError>) -> Result<Option<T>, ApiError> {
    match outcome {
        Err(error) if error.is_forbidden() => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl<'a> Reader<'a> {
    pub fn new(api: Api<'a>, projects: BTreeSet<String>) -> Self {
        Self { api, projects, not_visible: Mutex::default() }
    }

    /// A list across the cluster. `loss` is a sentence on what the report lacks without it.
    pub async fn in_cluster<T: DeserializeOwned>(
        &self,
        selection: Selection,
        loss: &str,
    ) -> Result<Option<Vec<T>>, ApiError> {
        let items = self.list(selection).await?;
        Ok(self.noting(items, loss).await)
    }

    /// A list in the reported projects.
    pub async fn in_projects<T: DeserializeOwned>(
        &self,
        selection: Selection,
        loss: &str,
    ) -> Result<Option<Vec<T>>, ApiError> {
        if self.projects.is_empty() {
            return self.in_cluster(selection, loss).await;
        }
        let lists = self.in_each(&selection, &self.projects).await?;
        let lists: Option<Vec<_>> = lists.into_iter().collect();
        Ok(self.noting(lists.map(|lists| lists.into_iter().flatten().collect()), loss).await)
    }

    /// A list across the cluster if that is allowed, and otherwise in the reported projects.
    pub async fn widest<T: DeserializeOwned>(
        &self,
        selection: Selection,
        loss: &str,
    ) -> Result<Option<Vec<T>>, ApiError> {
        if !self.projects.is_empty()
            && let Some(items) = self.list(selection.clone()).await?
        {
            return Ok(Some(items));
        }
        self.in_projects(selection, loss).await
    }

    /// A list for each of these namespaces, in their order.
    pub async fn in_each<T: DeserializeOwned>(
        &self,
        selection: &Selection,
        namespaces: &BTreeSet<String>,
    ) -> Result<Vec<Option<Vec<T>>>, ApiError> {
        let lists: Vec<_> =
            namespaces.iter().map(|name| self.list(selection.clone().within(name))).collect();
        stream::iter(lists).buffered(PARALLEL_LISTS).try_collect().await
    }

    pub async fn list<T: DeserializeOwned>(
        &self,
        selection: Selection,
    ) -> Result<Option<Vec<T>>, ApiError> {
        if_allowed(Box::pin(self.api.list(&selection)).await)
    }

    pub async fn note(&self, loss: &str) {
        self.not_visible.lock().await.insert(loss.to_owned());
    }

    async fn noting<T>(&self, found: Option<T>, loss: &str) -> Option<T> {
        if found.is_none() {
            self.note(loss).await;
        }
        found
    }

    pub fn into_notes(self) -> Vec<String> {
        self.not_visible.into_inner().into_iter().collect()
    }
}
