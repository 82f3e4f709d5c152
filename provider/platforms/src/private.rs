//! Values that are kept beside a resource's state, each under a key of its own.

use gpufleet_plugin::{Context, Result};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub fn get<T: DeserializeOwned>(key: &str, cx: &Context) -> Option<T> {
    serde_json::from_value(cx.private::<Map<String, Value>>()?.remove(key)?).ok()
}

pub fn set(key: &str, value: impl Into<Value>, cx: &Context) -> Result<()> {
    let mut all: Map<String, Value> = cx.private().unwrap_or_default();
    all.insert(key.to_owned(), value.into());
    cx.set_private(&all)
}
