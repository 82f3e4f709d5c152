//! Domino's objects as its API has them, and the calls on them.
//!
//! Routes under `/api` are public. Those under `/v4` are internal, and only used where no public one exists.

mod environment;
mod model;
mod project;
mod setting;
mod tier;

use gpufleet_plugin::{Context, Problem, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub use environment::Environment;
pub use model::{Log, Model, STILL_RUNNING, Source, Version};
pub use project::{Project, ProjectDefaults};
pub use setting::{Record, Setting};
pub use tier::{Memory, Tier, TierFields};

use super::Domino;
use crate::http::{Page, all_pages};

const PAGE_SIZE: usize = 50;

impl Domino {
    /// A whole list, whose pages hold their items under `key`.
    async fn list<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
        key: &str,
        cx: &Context,
    ) -> Result<Vec<T>> {
        all_pages(|offset| async move {
            // Always with `offset`: the documented default for Model APIs is 25.
            let request = self.client.get(path).query("offset", offset).query("limit", PAGE_SIZE);
            let request =
                query.iter().fold(request, |request, (name, value)| request.query(name, value));
            page(&request.send(cx).await?, key, offset)
        })
        .await
    }
}

/// The server may send fewer than were asked for, so without a total only an empty page ends the list.
fn page<T: DeserializeOwned>(envelope: &Value, key: &str, offset: usize) -> Result<Page<T>> {
    let items: Vec<T> = decode(&envelope[key])?;
    let seen = offset.saturating_add(items.len()) as u64;
    let is_last = envelope["metadata"]["totalCount"].as_u64().is_some_and(|total| seen >= total);
    Ok(Page { items, is_last })
}

fn decode<T: DeserializeOwned>(json: &Value) -> Result<T> {
    T::deserialize(json).map_err(|error| {
        Problem::new(
            "Unexpected reply from Domino",
            format!("The reply is not the API's: {error}."),
        )
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_short_page_ends_a_list_only_at_its_total() {
        let is_last = |metadata| {
            page::<u8>(&json!({ "items": [1, 2], "metadata": metadata }), "items", 10)
                .unwrap()
                .is_last
        };
        assert!(is_last(json!({ "totalCount": 12 })));
        assert!(!is_last(json!({ "totalCount": 13 })));
        assert!(!is_last(json!({})));
    }

    #[test]
    fn a_reply_without_the_list_is_not_an_empty_list() {
        for reply in [json!({}), json!([]), json!("ok"), Value::Null] {
            assert!(page::<u8>(&reply, "items", 0).is_err(), "{reply}");
        }
    }
}
