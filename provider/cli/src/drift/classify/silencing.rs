//! The lines of configuration that would accept a resource's drift.

use std::collections::BTreeSet;

use super::entries::{self, described};
use crate::drift::finding::Difference;
use crate::drift::instance::Instance;
use crate::drift::secrets::MASK;
use crate::printing::quoted;

/// `ignore_drift` for what the provider lists, and `ignore_changes` for the other attributes. A deletion of the whole
/// resource has neither, nor has an apply that did not finish.
pub fn lines(it: &Instance<'_>, drift: &[Difference]) -> Vec<String> {
    let unlisted = drift.iter().filter(|difference| difference.object.is_none());
    let attributes = unlisted.filter_map(|difference| difference.attribute.as_deref());
    let attributes: BTreeSet<_> =
        attributes.filter_map(|path| path.split(['.', '[']).next()).collect();
    let ignore_changes = Vec::from_iter(attributes).join(", ");
    let lifecycle = (!ignore_changes.is_empty())
        .then(|| format!("lifecycle {{ ignore_changes = [{ignore_changes}] }}"));
    ignore_drift(it).into_iter().chain(lifecycle).collect()
}

/// The resource's `ignore_drift` with each change added: by its field, or by its manager if the field is sensitive.
fn ignore_drift(it: &Instance<'_>) -> Option<String> {
    let side = if it.declared().is_null() { &it.live } else { it.declared() };
    let current = side.get("ignore_drift")?;
    let given = |list: &str| -> BTreeSet<_> {
        current[list].as_array().into_iter().flatten().filter_map(|name| it.quote(name)).collect()
    };
    let (mut fields, mut managers, mut is_needed) = (given("fields"), given("managers"), false);
    let is_printable = |name: &String| !name.contains(MASK);
    for Difference { object, field, change, manager, .. } in
        entries::undone(it).map(|entry| described(it, entry))
    {
        let is_by_others = manager.is_some() || change.as_deref() == Some("was deleted");
        let object = object.filter(|_| is_by_others && it.is_kubernetes());
        is_needed |= match (field.or(object).filter(is_printable), manager) {
            (Some(name), _) => fields.insert(name),
            (None, Some(manager)) => managers.insert(manager),
            (None, None) => false,
        };
    }
    let lists = [("fields", fields), ("managers", managers)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
    let lists = lists.map(|(list, names)| {
        format!(
            "{list} = [{}]",
            names.iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
        )
    });
    is_needed.then(|| format!("ignore_drift = {{ {} }}", lists.collect::<Vec<_>>().join(", ")))
}
