//! One seed: a random sequence of events, and what must hold along the way.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use gpufleet_sandbox::{Answer, Proxy, Sandbox, Weather, eventually};
use gpufleet_suite::{Cli, Diagnostic, Run, Running, Stack, import_block};
use serde_json::{Value, json};

use crate::config::{BORROWED, Config};
use crate::inventory::{self, Objects};
use crate::outsider::{self, Outsider};
use crate::site::Site;
use crate::{expected, hcl};

const EVENTS: usize = 8;

/// Each round of imports lets the next layer be tried: projects, then groups and quotas, then functions.
const MOST_IMPORT_ROUNDS: usize = 4;

/// For the garbage collector to follow up on a deletion.
const SETTLING: Duration = Duration::from_secs(60);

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
    /// The UIDs of the namespaces and queues, which hold other people's work and must never be made anew.
    precious: BTreeMap<String, Value>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    CtrlC,
    Kill,
    /// As when a CI runner dies: nothing that the run did reaches the state.
    KillAndLoseState,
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
            precious: BTreeMap::new(),
        }
    }

    pub fn tell(&mut self) {
        self.site.prepare();
        self.apply_somehow();
        (0..EVENTS).for_each(|_| self.event());
        self.converge();

        self.proxy.set_weather(Weather::new(self.rng.u64(..)));
        self.note("destroys under faults", "");
        self.stack.destroy();
        self.assert_cluster_matches(&Config::default());
        self.tally.insert("faulty requests", self.proxy.mishaps().len());
        self.site.clear();
    }

    fn event(&mut self) {
        match self.rng.u8(..16) {
            0..=6 => {
                self.edit();
                self.apply_somehow();
            }
            7..=8 => self.edit(),
            9..=11 => {
                let done = outsider::tamper(&self.site, &mut self.rng);
                done.into_iter().for_each(|what| self.note("outside edits", &what));
            }
            12..=13 => self.delete_outside(),
            14 => {
                let done = self.outsider.annotate(&self.site, &mut self.rng);
                done.into_iter().for_each(|what| self.note("outside additions", &what));
            }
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
    }

    fn delete_outside(&mut self) {
        // What a killed run left is found through the main object, and a node group's record cannot take the
        // rest along as the other main objects do.
        let system = self.site.system_namespace();
        let is_spared =
            |path: &str| self.is_behind && path.contains(&format!("{system}/configmaps"));
        if let Some(path) = outsider::delete(&self.site, &mut self.rng, is_spared) {
            self.precious.remove(&path);
            self.note("outside deletions", &path);
        }
    }

    fn apply_somehow(&mut self) {
        self.journal.push(hcl::of(&self.config, &self.site));
        match self.rng.u8(..8) {
            0..=1 => {
                self.proxy.set_weather(Weather::new(self.rng.u64(..)));
                self.note("applies under faults", "");
                self.apply_to_the_end();
                self.proxy.clear_weather();
                self.assert_cluster_matches(&self.config);
                self.remember_precious();
            }
            2..=4 => self.apply_until(Mishap::CtrlC),
            5..=6 => self.apply_until(Mishap::Kill),
            _ => self.apply_until(Mishap::KillAndLoseState),
        }
    }

    /// Holds up one write, before or after it takes effect, and ends the run there.
    fn apply_until(&mut self, mishap: Mishap) {
        let state_file = self.stack.dir().join("terraform.tfstate");
        let state = std::fs::read(&state_file).unwrap_or_default();
        let longest = if state.is_empty() { 16 } else { 5 };
        let (fatal, seen) = (self.rng.usize(1..=longest), Arc::new(AtomicUsize::new(0)));
        let answer = if self.rng.u8(..3) == 0 { Answer::Hang } else { Answer::ForwardThenHang };
        let detail = format!("{answer:?} at write {fatal}");
        self.proxy.intercept({
            let seen = Arc::clone(&seen);
            move |request| {
                let is_fatal =
                    request.is_write() && seen.fetch_add(1, Ordering::SeqCst) + 1 == fatal;
                if is_fatal { answer.clone() } else { Answer::Forward }
            }
        });

        let mut running = self.stack.spawn_apply(hcl::of(&self.config, &self.site));
        eventually("the apply ends or is held up", || {
            seen.load(Ordering::SeqCst) >= fatal || running.has_ended()
        });
        if running.has_ended() {
            self.note("applies that ended before their mishap", "");
            self.judge(running.wait());
        } else {
            self.end(running, mishap, &detail);
            if mishap == Mishap::KillAndLoseState {
                std::fs::write(state_file, state).unwrap();
            }
        }
        self.proxy.stop_intercepting();
    }

    fn end(&mut self, running: Running, mishap: Mishap, detail: &str) {
        let (what, run) = match mishap {
            Mishap::CtrlC => ("Ctrl-Cs", running.interrupt()),
            Mishap::Kill => ("kills", running.kill_providers()),
            Mishap::KillAndLoseState => ("kills that lose the state", running.kill_providers()),
        };
        self.is_behind |= mishap != Mishap::CtrlC;
        self.note(
            what,
            &format!(
                "{detail}\n{}",
                run.diagnostics().iter().map(|it| it.to_string()).collect::<String>()
            ),
        );
    }

    /// One apply. Only after a kill may it fail, and then the imports that it prints must be all that it takes.
    fn apply_to_the_end(&mut self) {
        let mut hcl = hcl::of(&self.config, &self.site);
        for _ in 0..=MOST_IMPORT_ROUNDS {
            let imports = self.judge(self.stack.spawn_apply(&hcl).wait());
            if imports.is_empty() {
                return;
            }
            imports.iter().for_each(|block| self.note("imports after a kill", block));
            hcl.extend(imports);
        }
        panic!("importing does not end");
    }

    /// The import blocks that a failed apply asks for.
    fn judge(&mut self, run: Run) -> BTreeSet<String> {
        if run.code == Some(0) || !self.is_behind {
            run.assert_success();
            self.is_behind = false;
            return BTreeSet::new();
        }
        let diagnostics = run.assert_failure();
        let imports: BTreeSet<_> = diagnostics.errors().into_iter().filter_map(import_in).collect();
        assert!(!imports.is_empty(), "an apply after a kill failed with no import\n{diagnostics}");
        imports
    }

    fn converge(&mut self) {
        self.note("applies in calm", &hcl::of(&self.config, &self.site));
        self.apply_to_the_end();
        self.assert_cluster_matches(&self.config);
        self.stack.replan(&[]).assert_empty();
        self.remember_precious();
    }

    /// Another stack makes a function in place of ours. Whatever our state says, an apply must leave it alone.
    fn meet_rival(&mut self) {
        let (sandbox, path) = (Sandbox::shared(), self.site.deployment_path(BORROWED));
        if !sandbox.exists(&path) {
            return;
        }
        self.note("rival stacks", "");
        sandbox.delete(&path);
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

    fn assert_cluster_matches(&self, config: &Config) {
        let (expected, started) = (expected::of(config, &self.site), Instant::now());
        loop {
            let objects = inventory::take(&self.site);
            let differences = differences(&expected, &objects);
            if differences.is_empty() {
                self.outsider.assert_additions_stayed(&objects);
                for (path, uid) in self.precious.iter().filter(|(it, _)| expected.contains_key(*it))
                {
                    assert_eq!(objects[path]["metadata"]["uid"], *uid, "{path} was made anew");
                }
                return;
            }
            assert!(
                started.elapsed() < SETTLING,
                "the cluster differs:\n{}",
                differences.join("\n")
            );
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    fn remember_precious(&mut self) {
        let queues =
            (0..2).filter(|_| self.site.scheduler != "native").map(|it| self.site.quota_path(it));
        for path in (0..2).map(|it| self.site.namespace_path(it)).chain(queues) {
            if let Some(object) = Sandbox::shared().find(&path) {
                self.precious.insert(path, object["metadata"]["uid"].clone());
            }
        }
    }

    fn note(&mut self, what: &'static str, detail: &str) {
        *self.tally.entry(what).or_default() += 1;
        self.journal.push(format!("== {what}: {detail}"));
    }
}

fn import_in(error: &Diagnostic) -> Option<String> {
    let id = error.detail.split_once("    id = \"")?.1.split_once('"')?.0;
    Some(import_block(&error.address, id))
}

fn differences(expected: &Objects, objects: &Objects) -> Vec<String> {
    let paths: BTreeSet<_> = expected.keys().chain(objects.keys()).collect();
    let difference = |path: &String| {
        let wanted = expected.get(path).cloned().unwrap_or_default();
        let mut found = objects.get(path).map(inventory::summary).unwrap_or_default();
        if wanted["content"]["replicas"] == expected::SCALED
            && let Some(replicas) = found.pointer_mut("/content/replicas").filter(|it| **it != 0)
        {
            *replicas = expected::SCALED.into();
        }
        (found != wanted).then(|| format!("{path}\n  expected {wanted}\n  found    {found}"))
    };
    paths.into_iter().filter_map(difference).collect()
}
