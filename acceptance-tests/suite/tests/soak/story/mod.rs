//! One seed: a random sequence of events.

mod applies;
mod bad_updates;
mod checks;
mod serving;
mod strangers;

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use gpufleet_sandbox::{Proxy, RandomFaults, Sandbox};
use gpufleet_suite::{Cli, Stack};
use serde_json::{Value, json};
use strangers::OWNED;

use crate::config::{BORROWED, Config};
use crate::outsider::{self, Outsider};
use crate::site::Site;
use crate::{expected, hcl};

const EVENTS: usize = 8;

pub struct Story {
    pub journal: Vec<String>,
    pub tally: BTreeMap<&'static str, usize>,
    rng: Rng,
    site: Site,
    proxy: Proxy,
    stack: Stack,
    config: Config,
    outsider: Outsider,
    /// Whether the state may lack an object, since a run was killed. Only a resource that is still in the
    /// configuration can report that, so none leaves it until the next apply has succeeded.
    is_behind: bool,
    /// The `owner_mark` of everything that the state has held. None of that may ever need an import.
    known_marks: BTreeSet<String>,
    /// The UIDs of the namespaces and queues, which hold other people's work and must never be made anew.
    precious: BTreeMap<String, Value>,
    /// The paths of other people's objects in each project.
    strangers: [Vec<String>; 2],
}

impl Story {
    pub fn new(seed: u64) -> Self {
        let (mut rng, site, proxy) =
            (Rng::with_seed(seed), Site::new(seed), Sandbox::shared().proxy());
        let cli = Cli::ALL[(seed % 3) as usize];
        Self {
            journal: vec![format!("{cli} on {}", site.scheduler)],
            tally: BTreeMap::new(),
            stack: Stack::new(cli, site.provider_block(proxy.connection())),
            config: Config::random(&mut rng),
            rng,
            site,
            proxy,
            outsider: Outsider::default(),
            is_behind: false,
            known_marks: BTreeSet::new(),
            precious: BTreeMap::new(),
            strangers: Default::default(),
        }
    }

    pub fn tell(&mut self) {
        self.site.prepare();
        self.apply_somehow();
        (0..EVENTS).for_each(|_| self.event());
        self.converge();
        self.evict_strangers(|story| story.stack.destroy_error());

        self.proxy.set_random_faults(RandomFaults::new(self.rng.u64(..)));
        self.note("destroys under faults", "");
        self.stack.destroy();
        self.assert_cluster_matches(&Config::default());
        self.tally.insert("faulty requests", self.proxy.injected().len());
        self.site.clear();
    }

    fn event(&mut self) {
        match self.rng.u8(..19) {
            0..=6 => {
                self.edit();
                self.apply_somehow();
            }
            7..=8 => self.edit(),
            9..=11 => {
                let done = outsider::tamper(&self.site, &mut self.rng, self.is_behind);
                done.into_iter().for_each(|what| self.note("outside edits", &what));
            }
            12..=13 => self.delete_outside(),
            14 => {
                let done = self.outsider.annotate(&self.site, &mut self.rng);
                done.into_iter().for_each(|what| self.note("outside additions", &what));
            }
            15..=16 => self.update_badly(),
            17 => self.admit_strangers(),
            _ => self.meet_rival(),
        }
    }

    fn edit(&mut self) {
        for _ in 0..self.rng.usize(1..=4) {
            self.config.edit(&mut self.rng, !self.is_behind);
            let expected = expected::of(&self.config, &self.site);
            self.precious.retain(|path, _| expected.contains_key(path));
        }
        self.note("configuration edits", "");
        if self.config.projects[OWNED].is_none() {
            self.evict_strangers(|story| {
                story.stack.apply_error(hcl::of(&story.config, &story.site))
            });
        }
    }

    fn delete_outside(&mut self) {
        // What a killed run left is found through the main object, and a node group's record cannot take the
        // rest along as the other main objects do.
        let system = self.site.system_namespace();
        let is_spared =
            |path: &str| self.is_behind && path.contains(&format!("{system}/configmaps"));
        if let Some(path) = outsider::delete(&self.site, &mut self.rng, is_spared) {
            self.precious.remove(&path);
            self.strangers[OWNED].retain(|theirs| !theirs.starts_with(&format!("{path}/")));
            self.note("outside deletions", &path);
        }
    }

    /// Another stack makes a function in place of ours. Whatever our state says, an apply must leave it alone.
    fn meet_rival(&mut self) {
        let (sandbox, path) = (Sandbox::shared(), self.site.deployment_path(BORROWED));
        // In one request, since a killed run's deletion may end at any moment.
        let deletion = sandbox.request("DELETE", &path, Value::Null);
        if deletion.status == 404 {
            return;
        }
        assert!(deletion.is_success(), "{path} was not deleted: {}", deletion.message());
        self.note("rival stacks", "");
        sandbox.wait_until_gone(&path);
        let rival = Stack::new(Cli::Tofu, self.site.provider_block(sandbox.connection()));
        let function = json!({
            "name": self.site.name("function", BORROWED),
            "project": self.site.name("project", BORROWED),
            "image": "example.com/rival:1",
            "replicas": 0,
        });
        rival.apply_only(hcl::resource("function", 0, function));
        let theirs = sandbox.get(&path);

        let run = self.stack.spawn_apply(hcl::of(&self.config, &self.site)).wait();
        if self.config.functions[BORROWED].is_some() {
            run.assert_failure().assert_error("already exists");
        }
        let now = sandbox.get(&path);
        for pointer in ["/metadata/uid", "/metadata/labels", "/spec"] {
            assert_eq!(now.pointer(pointer), theirs.pointer(pointer), "the rival's {pointer}");
        }
        rival.destroy();
    }

    fn note(&mut self, what: &'static str, detail: &str) {
        *self.tally.entry(what).or_default() += 1;
        self.journal.push(format!("== {what}: {detail}"));
    }
}
