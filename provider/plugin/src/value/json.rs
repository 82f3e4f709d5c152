//! The JSON in which state is stored.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::{Data, Problem, Result};

/// Reads stored state. Numbers are taken from their text, so that no digit is lost.
pub fn decode(bytes: &[u8]) -> Result<Data> {
    serde_json::from_slice(bytes)
        .map_err(|error| error.to_string())
        .and_then(|raw| read(raw, super::DEEPEST))
        .map_err(|reason| damaged(&reason))
}

pub fn damaged(reason: &str) -> Problem {
    Problem::new("Unreadable state", format!("The stored value is damaged: {reason}"))
}

fn read(raw: &RawValue, depth_left: usize) -> Result<Data, String> {
    let depth_left = depth_left.checked_sub(1).ok_or("it is nested too deeply")?;
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'n') => Data::Null,
        Some(b't' | b'f') => Data::Bool(parse(text)?),
        Some(b'"') => Data::String(parse(text)?),
        Some(b'[') => {
            let elements = parse::<Vec<&RawValue>>(text)?.into_iter();
            Data::List(elements.map(|raw| read(raw, depth_left)).collect::<Result<_, _>>()?)
        }
        Some(b'{') => {
            let entries = parse::<BTreeMap<String, &RawValue>>(text)?.into_iter();
            Data::Map(
                entries
                    .map(|(key, raw)| Ok((key, read(raw, depth_left)?)))
                    .collect::<Result<_, String>>()?,
            )
        }
        _ => Data::Number(text.parse()?),
    })
}

fn parse<'a, T: serde::Deserialize<'a>>(text: &'a str) -> Result<T, String> {
    serde_json::from_str(text).map_err(|error| error.to_string())
}
