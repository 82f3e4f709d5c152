//! Copies of one applied tenant, in the cluster and in state. The CLI takes minutes to apply thousands.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use gpufleet_sandbox::{Request, Sandbox};
use serde_json::Value;

/// What the apply of a tenant sent, and what it left in state.
pub struct Original {
    pub name: String,
    pub writes: Vec<Request>,
    pub resources: Vec<Value>,
    /// Of its objects, by path.
    pub uids: BTreeMap<String, String>,
}

impl Original {
    /// Sends the same writes under another name, and returns the copy's resources for the state.
    pub fn copy(&self, name: &str, sandbox: &Sandbox) -> Result<Vec<Value>> {
        let mut renames = vec![(self.name.as_str(), name.to_owned())];
        let renamed = |text: &str, renames: &[(&str, String)]| {
            renames.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to))
        };
        for write in &self.writes {
            ensure!(write.query.contains("&force=true"), "{write} is no server-side apply");
            let path = format!("{}?{}", write.path, write.query.replace("&force=true", ""));
            let stored =
                sandbox.apply(&renamed(&path, &renames), renamed(&write.body, &renames).into());
            renames.push((&self.uids[&write.path], uid(&stored)?));
        }
        let copy = |resource: &Value| {
            let mut resource: Value =
                serde_json::from_str(&renamed(&resource.to_string(), &renames))?;
            let private = &mut resource["instances"][0]["private"];
            let record = STANDARD.decode(private.as_str().context("no private state")?)?;
            *private = STANDARD.encode(renamed(str::from_utf8(&record)?, &renames)).into();
            Ok(resource)
        };
        self.resources.iter().map(copy).collect()
    }
}

pub fn uid(object: &Value) -> Result<String> {
    Ok(object["metadata"]["uid"].as_str().context("an object without a UID")?.to_owned())
}

/// Works on several items at once, since each mostly waits for the API server.
pub fn in_parallel<T: Send>(
    items: std::ops::Range<u32>,
    work: impl Fn(u32) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    const THREADS: usize = 8;
    std::thread::scope(|scope| {
        let share = |first| items.clone().skip(first).step_by(THREADS).map(&work);
        let threads = (0..THREADS).map(share).map(|it| scope.spawn(|| it.collect::<Vec<_>>()));
        let shares = Vec::from_iter(threads).into_iter().map(|thread| thread.join());
        shares.flat_map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
