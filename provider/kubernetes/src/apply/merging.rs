//! Where apply's merge of our list items with the live ones would go wrong.

use serde_json::Value;

use super::fields::{self, FieldPath, Step};
use crate::client::Json;

/// What others have put in place of ours, and that cannot stand beside it: the server would refuse the merge.
pub fn clashes(body: &Value, applied: &Value, live: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    for list in lists(body) {
        let live_items = list.get(live).map(Json::items).unwrap_or_default();
        for item in list.get(body).map(Json::items).unwrap_or_default() {
            let path = list.to_item(item);
            if list.ends_with("env") {
                found.push(path.field(if item["valueFrom"].is_null() {
                    "valueFrom"
                } else {
                    "value"
                }));
            }
            // A port's number is its key, so an edited port is another item with the same name.
            if list.ends_with("ports") && path.get(applied).is_some() && path.get(live).is_none() {
                let namesakes = live_items.iter().filter(|live| live["name"] == item["name"]);
                found.extend(namesakes.map(|live| list.to_item(live)));
            }
        }
    }
    found
}

/// Puts list items in their live order. Apply would impose ours, and a pod template that is merely
/// reordered restarts its pods.
pub fn keep_order(body: &mut Value, live: &Value) {
    // Init containers run in their order.
    for list in lists(body).into_iter().filter(|list| !list.ends_with("initContainers")) {
        let mut items = list.get(body).map(Json::items).unwrap_or_default().to_vec();
        // `$(NAME)` sees only the variables before it, so a new reference needs our order.
        let refers_anew = |item: &Value| {
            item["value"].text().contains("$(")
                && !fields::holds(live, &list.to_item(item).field("value"), &item["value"])
        };
        if items.iter().any(refers_anew) {
            continue;
        }
        let live_items = list.get(live).map(Json::items).unwrap_or_default();
        let live_order: Vec<_> = live_items.iter().map(|item| list.to_item(item)).collect();
        items.sort_by_cached_key(|item| {
            let path = list.to_item(item);
            live_order.iter().position(|live| *live == path).unwrap_or(usize::MAX)
        });
        list.set(body, items.into());
    }
}

/// Where a live list has each item that was `applied`, and yet means something else: the last of two items with one
/// key wins, and init containers run in their order.
pub fn order_changes(applied: &Value, live: &Value) -> Vec<(FieldPath, &'static str)> {
    let mut found = Vec::new();
    for list in lists(applied) {
        let paths = |object| {
            let items = list.get(object).map(Json::items).unwrap_or_default();
            items.iter().map(|item| list.to_item(item)).collect::<Vec<_>>()
        };
        let (ours, mut theirs) = (paths(applied), paths(live));
        theirs.retain(|item| ours.contains(item));
        let is_repeated = |item: &&FieldPath| theirs.iter().filter(|it| it == item).count() > 1;
        found.extend(ours.iter().filter(is_repeated).map(|it| (it.clone(), "was added once more")));
        if list.ends_with("initContainers") && theirs.len() == ours.len() && theirs != ours {
            found.push((list, "was reordered"));
        }
    }
    found
}

/// The keyed lists in an object.
fn lists(object: &Value) -> Vec<FieldPath> {
    let mut lists = Vec::new();
    for (leaf, _) in fields::leaves(object) {
        let paths = std::iter::once(leaf.clone()).chain(leaf.ancestors());
        for item in paths.filter(|path| matches!(path.steps().last(), Some(Step::Item(_)))) {
            let list = item.ancestors().next().filter(|list| !lists.contains(list));
            lists.extend(list);
        }
    }
    lists
}
