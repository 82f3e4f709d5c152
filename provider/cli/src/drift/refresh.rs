//! Refreshing the objects of a state with the provider's own code, and telling which of them cannot be.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow, bail, ensure};
use futures::{StreamExt, stream};
use gpufleet_plugin::{Context, Problem, Provider, Refreshed, Stored, WrongServer, not_one_of};
use serde_json::Value;

use super::diff::Marks;
use super::finding::Unchecked;
use super::instance::Instance;
use super::secrets::Secrets;
use super::state::Entry;
use crate::printing::printable;

/// As many as a CLI reads at once.
const PARALLEL_READS: usize = 10;

const CONNECTION: &str = "This command has no provider block. It reaches a cluster by --kubeconfig and --context or \
    by the KUBE_* variables, and a vendor by that vendor's variables.";

pub struct Refresh<'a> {
    pub instances: Vec<Instance<'a>>,
    pub unchecked: Vec<Unchecked>,
}

impl<'a> Refresh<'a> {
    /// Reads this provider's objects, or only those of the provider `blocks` if any is named.
    pub async fn of(entries: &'a [Entry<'a>], blocks: &[String], run: &Context) -> Result<Self> {
        let provider = &crate::provider::build();
        let (wanted, mut unchecked) = select(entries, blocks)?;
        let reads = wanted.into_iter().map(|entry| async move {
            (entry, Box::pin(provider.refresh(stored(entry), run)).await)
        });
        let mut reads = stream::iter(reads).buffered(PARALLEL_READS);
        let (mut instances, mut reached, mut elsewhere) = (Vec::new(), BTreeSet::new(), Vec::new());
        while let Some((entry, outcome)) = reads.next().await {
            match outcome {
                Ok(refreshed) => {
                    reached.insert((service(provider, entry), &entry.provider.name));
                    instances.push(instance(entry, refreshed));
                }
                Err(problem) => match problem.wrong_server() {
                    Some(WrongServer::NotGiven { variable }) => {
                        unchecked.add(format!("their server was not given: set {variable}"), entry);
                    }
                    Some(WrongServer::Another) => elsewhere.push((entry, problem)),
                    None => return Err(failure(entry, &problem)),
                },
            }
        }
        // A block that leads elsewhere is skipped only if nobody named it, and another block of the same service matched
        // this server. Otherwise the state is for another server.
        for (entry, problem) in elsewhere {
            let (service, block) = (service(provider, entry), &entry.provider.name);
            let spans_servers = reached.iter().any(|(reached, _)| *reached == service);
            if !blocks.is_empty() || !spans_servers || reached.contains(&(service, block)) {
                bail!("{}\n\n{CONNECTION}", failure(entry, &problem));
            }
            unchecked.add(format!("the provider block {block} leads to another server"), entry);
        }
        let unchecked = unchecked.into_list();
        if instances.is_empty() {
            let reasons: Vec<_> = unchecked.iter().map(|it| printable(&it.to_string())).collect();
            bail!(
                "nothing in the state can be checked.\n  {}\n\n{CONNECTION}",
                reasons.join("\n  ")
            );
        }
        Ok(Self { instances, unchecked })
    }
}

/// Addresses, by why they are not checked.
#[derive(Default)]
struct Reasons(BTreeMap<String, Vec<String>>);

impl Reasons {
    fn add(&mut self, reason: String, entry: &Entry<'_>) {
        self.0.entry(reason).or_default().push(entry.identity().address.to_owned());
    }

    fn into_list(self) -> Vec<Unchecked> {
        self.0.into_iter().map(|(reason, addresses)| Unchecked { reason, addresses }).collect()
    }
}

fn select<'a>(
    entries: &'a [Entry<'a>],
    blocks: &[String],
) -> Result<(Vec<&'a Entry<'a>>, Reasons)> {
    let ours = entries.iter().filter(|entry| entry.identity().is_ours());
    let known = Vec::from_iter(BTreeSet::from_iter(ours.map(|entry| &entry.provider.name)));
    ensure!(
        !known.is_empty(),
        "the state has no resource of this provider. Is it from the right folder and workspace?"
    );
    if let Some(unknown) = blocks.iter().find(|block| !known.contains(block)) {
        bail!("--provider names no block of the state: {}", not_one_of(unknown, &known));
    }
    let (mut wanted, mut unchecked) = (Vec::new(), Reasons::default());
    for entry in entries {
        let (identity, block) = (entry.identity(), &entry.provider.name);
        if !identity.is_ours() {
            unchecked.add(format!("only {} can read them", identity.provider()), entry);
        } else if !blocks.is_empty() && !blocks.contains(block) {
            unchecked.add(format!("--provider does not name {block}"), entry);
        } else {
            wanted.push(entry);
        }
    }
    Ok((wanted, unchecked))
}

fn service(provider: &Provider, entry: &Entry<'_>) -> Option<std::any::TypeId> {
    provider.service_of(entry.identity().type_name)
}

fn stored<'a>(entry: &'a Entry<'a>) -> Stored<'a> {
    Stored {
        type_name: entry.identity().type_name,
        schema_version: entry.object.schema_version,
        attributes: entry.object.attributes.map_or("null", |attributes| attributes.get()),
        private: entry.object.private.as_deref().unwrap_or_default(),
    }
}

fn instance<'a>(entry: &'a Entry<'a>, refreshed: Refreshed) -> Instance<'a> {
    let Refreshed { before, after, mut sensitive, computed } = refreshed;
    sensitive.extend(entry.object.marks(before.as_ref().unwrap_or(&after)));
    let instance = Instance {
        identity: entry.identity(),
        // The marks of what is computed only sort the differences between the two sides.
        computed: Marks(if before.is_some() { computed } else { Vec::new() }),
        before_refresh: before,
        live: after,
        planned: None,
        own_cause: None,
        marks: Marks(sensitive),
        secrets: Secrets::default(),
        block: None,
    };
    instance.with_secrets()
}

/// The provider has hidden what its schema declares sensitive. This hides what the configuration made so.
fn failure(entry: &Entry<'_>, problem: &Problem) -> anyhow::Error {
    let attributes: Value = serde_json::from_str(stored(entry).attributes).unwrap_or_default();
    let mut secrets = Secrets::default();
    entry.object.marks(&attributes).for_each(|marks| secrets.add(&attributes, &marks));
    let lines: Vec<_> = secrets.mask(&problem.to_string()).lines().map(printable).collect();
    anyhow!("cannot check {}. {}", printable(entry.identity().address), lines.join("\n"))
}
