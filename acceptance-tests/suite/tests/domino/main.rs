//! The `gpufleet_domino_*` types, through the real CLIs, against the fake of Domino.
#![allow(clippy::panic, clippy::unwrap_used, reason = "a panic is how a test fails")]

mod connection;
mod data_sources;
mod examples;
mod hardware_tier;
mod model_api;
mod node_pool;
mod project;
mod setting;

use std::ops::Deref;

use gpufleet_fakes::domino::{Behaviour, FakeDomino};
use gpufleet_suite::{Cli, Conformance, KnownDeviation, Stack};

/// A fake that, as a test ends, checks all that it was sent and answered against Domino's API documents.
struct Domino(FakeDomino);

impl Domino {
    fn start(behaviour: Behaviour) -> Self {
        Self(FakeDomino::start(behaviour))
    }

    fn connect(&self, stack: Stack) -> Stack {
        self.environment().into_iter().fold(stack, |stack, (name, value)| stack.env(name, value))
    }

    fn stack(&self, cli: Cli) -> Stack {
        self.connect(Stack::new(cli, ""))
    }
}

fn start(behaviour: Behaviour) -> (Domino, Stack) {
    let domino = Domino::start(behaviour);
    let stack = domino.stack(Cli::Tofu);
    (domino, stack)
}

/// The id of a resource in state.
fn id(stack: &Stack, address: &str) -> String {
    stack.get(address, "/id").as_str().unwrap().to_owned()
}

impl Deref for Domino {
    type Target = FakeDomino;

    fn deref(&self) -> &FakeDomino {
        &self.0
    }
}

const DEVIATIONS: [KnownDeviation; 7] = [
    KnownDeviation {
        fragments: &["'/metadata': missing properties 'pagination'"],
        because: "the document declares no such field, and Domino's guide reads `metadata.totalCount`",
    },
    KnownDeviation {
        fragments: &["POST /api/modelServing/v1/modelApis has no reply 200"],
        because: "Domino's guide reports 200 from a live server",
    },
    KnownDeviation {
        fragments: &["DELETE /api/modelServing/", "has no reply 200"],
        because: "Domino's guide reports 200 from a live server",
    },
    KnownDeviation {
        fragments: &["/api/modelServing/", "has no reply 4"],
        because: "these routes declare no errors, and the guide reports them",
    },
    KnownDeviation {
        fragments: &["DELETE /api/modelServing/", "has no reply 500"],
        because: "the guide reports 500 while a version runs",
    },
    KnownDeviation {
        fragments: &["ModelDeployment reply 200 at '': want array"],
        because: "the guide shows one object",
    },
    KnownDeviation {
        fragments: &["stopModelDeployment request has no JSON body"],
        because: "the guide sends `{}`",
    },
];

impl Drop for Domino {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let mut log = self.log();
        // The document declares one record where servers send a list, so check each record of it.
        for listing in log
            .extract_if(.., |it| it.is("GET", "/centralConfigSettings") && it.reply.is_array())
            .collect::<Vec<_>>()
        {
            let records = listing.reply.as_array().unwrap().iter().cloned();
            log.extend(records.map(|reply| gpufleet_fakes::Exchange { reply, ..listing.clone() }));
        }
        // The internal document leaves `/v4` out of all its paths but those of models.
        for (document, prefix, routes) in [
            ("domino/public-api-6.3.0.cut.json", "", &["/api/"][..]),
            ("domino/internal-v4.cut.json", "", &["/v4/models/"]),
            ("domino/internal-v4.cut.json", "/v4", &["/v4/admin/", "/v4/projects/"]),
        ] {
            let exchanges: Vec<_> = log
                .extract_if(.., |it| routes.iter().any(|route| it.path.starts_with(route)))
                .collect();
            if exchanges.iter().any(|it| !it.injected)
                && let Some(mut check) = Conformance::to(document)
            {
                check.exchanges(prefix, &exchanges);
                check.assert_only(&DEVIATIONS);
            }
        }
        // Only code that runs in Domino's workspaces is evidence of `/cliSiteConfig`.
        log.retain(|it| it.status != 404 && it.path != "/cliSiteConfig");
        assert!(log.is_empty(), "no document covers {log:#?}");
    }
}
