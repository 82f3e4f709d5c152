//! The ways in which an apply goes: through faults, up to a Ctrl-C or a kill, or in calm.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use gpufleet_sandbox::{Answer, RandomFaults, eventually};
use gpufleet_suite::{Diagnostic, Run, Running, import_block};

use super::Story;
use crate::hcl;

/// Each round of imports lets the next layer be tried: projects, then groups and quotas, then functions.
const MOST_IMPORT_ROUNDS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Ending {
    CtrlC,
    Kill,
    /// As when a CI runner dies: nothing that the run did reaches the state.
    KillAndLoseState,
}

impl Story {
    pub(super) fn apply_somehow(&mut self) {
        self.journal.push(hcl::of(&self.config, &self.site));
        let watched = self.watch_serving();
        match self.rng.u8(..8) {
            0..=1 => {
                self.proxy.set_random_faults(RandomFaults::new(self.rng.u64(..)));
                self.note("applies under faults", "");
                self.apply_to_the_end();
                self.proxy.clear_random_faults();
                self.assert_cluster_matches(&self.config);
                self.remember_precious();
            }
            2..=4 => self.apply_until(Ending::CtrlC),
            5..=6 => self.apply_until(Ending::Kill),
            _ => self.apply_until(Ending::KillAndLoseState),
        }
        self.assert_kept_serving(watched);
    }

    /// Holds up one write, before or after it takes effect, and ends the run there.
    fn apply_until(&mut self, ending: Ending) {
        self.remember_marks();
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
            self.note("applies that ended before they could be stopped", "");
            self.judge(running.wait());
        } else {
            self.end(running, ending, &detail);
            if ending == Ending::KillAndLoseState {
                std::fs::write(state_file, state).unwrap();
            }
        }
        self.proxy.stop_intercepting();
    }

    fn end(&mut self, running: Running, ending: Ending, detail: &str) {
        let (what, run) = match ending {
            Ending::CtrlC => ("Ctrl-Cs", running.interrupt()),
            Ending::Kill => ("kills", running.kill_providers()),
            Ending::KillAndLoseState => ("kills that lose the state", running.kill_providers()),
        };
        self.is_behind |= ending != Ending::CtrlC;
        self.note(
            what,
            &format!(
                "{detail}\n{}",
                run.diagnostics().iter().map(ToString::to_string).collect::<String>()
            ),
        );
    }

    /// One apply. Only after a kill may it fail, and then the imports that it prints must be all that it takes.
    fn apply_to_the_end(&mut self) {
        self.remember_marks();
        let (mut hcl, mut imported) = (hcl::of(&self.config, &self.site), Vec::new());
        for _ in 0..=MOST_IMPORT_ROUNDS {
            let imports = self.judge(self.stack.spawn_apply(&hcl).wait());
            if imports.is_empty() {
                return imported
                    .iter()
                    .for_each(|address: &String| self.assert_was_unknown(address));
            }
            for (address, id) in imports {
                self.note("imports after a kill", &address);
                hcl += &import_block(&address, &id);
                imported.push(address);
            }
        }
        panic!("importing does not end");
    }

    /// The addresses and ids that a failed apply asks to import.
    fn judge(&mut self, run: Run) -> BTreeSet<(String, String)> {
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

    pub(super) fn converge(&mut self) {
        self.note("applies in calm", &hcl::of(&self.config, &self.site));
        let watched = self.watch_serving();
        self.apply_to_the_end();
        self.assert_kept_serving(watched);
        self.assert_cluster_matches(&self.config);
        self.stack.replan(&[]).assert_empty();
        self.remember_precious();
    }
}

fn import_in(error: &Diagnostic) -> Option<(String, String)> {
    let id = error.detail.split_once("    id = \"")?.1.split_once('"')?.0;
    Some((error.address.clone(), id.to_owned()))
}
