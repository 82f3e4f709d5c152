//! A model-based test: random stories of edits, outside changes, faults, Ctrl-C and kills, through the real CLIs.
//!
//! `config` is the model, and `expected` says what a cluster should hold for it, without the provider's code.
//! `GPUFLEET_SEEDS` picks the stories: one seed, or a range such as `1-300`.
#![allow(
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "a panic is how a test fails"
)]

mod config;
mod expected;
mod hcl;
mod inventory;
mod outsider;
mod site;
mod story;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use story::Story;

/// A story mostly waits, as for a namespace to go.
const STORIES_AT_ONCE: usize = 8;

/// One for each scheduler.
const USUAL_SEEDS: RangeInclusive<u64> = 1..=4;

#[test]
fn once_faults_stop_one_apply_converges_and_destroy_leaves_only_what_is_not_ours() {
    let waiting = Mutex::new(seeds());
    let (tally, failed) = (Mutex::new(BTreeMap::<_, usize>::new()), Mutex::new(Vec::new()));
    let tell = |seed| {
        let mut story = Story::new(seed);
        if catch_unwind(AssertUnwindSafe(|| story.tell())).is_err() {
            eprintln!("Seed {seed} failed after:\n{}", story.journal.join("\n"));
            failed.lock().unwrap().push(seed);
        }
        let mut tally = tally.lock().unwrap();
        story.tally.iter().for_each(|(what, count)| *tally.entry(*what).or_default() += count);
    };
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..STORIES_AT_ONCE {
            scope.spawn(|| std::iter::from_fn(next).for_each(tell));
        }
    });

    println!("{} seeds", seeds().count());
    tally.into_inner().unwrap().iter().for_each(|(what, count)| println!("{count:>7} {what}"));
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}

fn seeds() -> RangeInclusive<u64> {
    let Ok(text) = std::env::var("GPUFLEET_SEEDS") else { return USUAL_SEEDS };
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    let seeds = first.parse().ok().zip(last.parse().ok()).map(|(first, last)| first..=last);
    seeds.filter(|seeds| !seeds.is_empty()).expect("GPUFLEET_SEEDS is like `17` or `1-300`")
}
