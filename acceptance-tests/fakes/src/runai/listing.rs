//! `filterBy`, `offset` and `limit`, which every paged list takes.

use serde_json::{Value, json};

use super::call::{Call, Outcome, invalid, text};

/// The rows that a request asks for, and the offset that follows a full page.
pub struct Page {
    pub rows: Vec<Value>,
    next: Option<usize>,
}

impl Page {
    /// Filters and pages `rows`. Only the first `filterBy` counts, and a comma cannot be escaped.
    pub fn of(call: &Call, rows: Vec<Value>, fields: &[&str]) -> Outcome<Self> {
        let number = |name: &str, default: usize| {
            let parsed = call.query(name).map_or(Ok(default), str::parse);
            parsed.map_err(|_| invalid(format!("{name} is not a number")))
        };
        let (offset, limit) = (number("offset", 0)?, number("limit", 50)?);
        if !(1..=500).contains(&limit) {
            return Err(invalid("limit must be between 1 and 500"));
        }
        let mut rows = rows;
        for filter in call.query("filterBy").into_iter().flat_map(|all| all.split(',')) {
            let known = filter.split_once("==").filter(|(field, _)| fields.contains(field));
            let (field, wanted) =
                known.ok_or_else(|| invalid(format!("invalid filter {filter}")))?;
            rows.retain(|row| wanted.split("||").any(|wanted| same(&row[field], wanted)));
        }
        let rows: Vec<_> = rows.into_iter().skip(offset).take(limit).collect();
        Ok(Self { next: (rows.len() == limit).then_some(offset + limit), rows })
    }

    /// The envelope of projects, departments and workloads. An empty page can follow a full one.
    pub fn with_next(self, key: &str) -> Value {
        let mut envelope = json!({ key: self.rows });
        if let Some(next) = self.next {
            envelope["next"] = next.into();
        }
        envelope
    }
}

fn same(value: &Value, wanted: &str) -> bool {
    let account = |kind: &str| matches!(kind, "app" | "service-account");
    match value.as_u64() {
        Some(number) => wanted.parse() == Ok(number),
        None => text(value) == wanted || (account(text(value)) && account(wanted)),
    }
}
