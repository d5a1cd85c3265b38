//! The production lifecycle and dispatcher, in a world where anything can go wrong at any step.
//!
//! ```text
//! world ── callers, the operator, the clock, mishaps ──> gateway ──> authority, peer, hosts
//!                                                           └──> referee, after every step
//! ```
//!
//! A seed decides a whole history. `SEEDS=1000000` tries more of them, and `SEED=7` replays one.

/// Ends a judgement with these words, unless the condition holds.
macro_rules! rule {
    ($holds:expr, $($words:tt)+) => {
        if !$holds {
            return Err(format!($($words)+));
        }
    };
}

mod account;
mod actor;
mod approvers;
mod authority;
mod availability;
mod bad_day;
mod budgets;
mod checkouts;
mod dice;
mod gateway;
mod host;
mod outage;
mod peer;
mod referee;
mod services;
mod supervisor;
mod team;
mod usage;
mod worker;
mod world;

use std::{
    collections::BTreeSet,
    env,
    num::NonZero,
    ops::Range,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::atomic::{AtomicU64, Ordering::SeqCst},
    thread,
};

use team::TASK_PREFIXES;
use world::World;

const DEFAULT_SEEDS: u64 = 3000;
const LINES_SHOWN: usize = 40;

/// A rule's name, and how it was broken.
type Judged = Result<(), String>;

#[test]
fn every_history_keeps_the_rules_and_settles() {
    let number = |name| env::var(name).ok().and_then(|it| it.parse::<u64>().ok());
    let seeds = match number("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..number("SEEDS").unwrap_or(DEFAULT_SEEDS),
    };

    if let Some(seed) = first_failure(seeds) {
        let mut world = World::new(seed).with_team().with_history();
        let broken = live(&mut world).expect_err("the same seed fails again");
        // Other tasks' lines would crowd out the story, unless they are a part of it.
        let culprit = broken
            .split_once(": ")
            .map(|(first, _)| first)
            .filter(|it| it.starts_with(TASK_PREFIXES));
        let is_told = |line: &&str| {
            let is_task = |word: &&str| {
                *word == "invented" || word.len() == 2 && word.starts_with(TASK_PREFIXES)
            };
            let task = line.split(' ').nth(1).filter(is_task);
            task.zip(culprit)
                .is_none_or(|(task, culprit)| task == culprit)
        };
        let story: Vec<_> = world
            .history()
            .iter()
            .map(|it| &**it)
            .filter(is_told)
            .collect();
        let shown = story[story.len().saturating_sub(LINES_SHOWN)..].join("\n");
        panic!("{shown}\n\n{broken}\nReplay it with SEED={seed}");
    }
}

/// A simulator that never got as far as the hard cases would pass too.
#[test]
fn the_histories_reach_every_kind_of_trouble() {
    let mut unseen = BTreeSet::from([
        "Earlier answer",
        "Woken",
        "CancelingDelegation",
        "Tombstoned",
        "Refused",
        "SendFailed",
        "all of its attempts",
        "timed out",
        "agent is unavailable",
        "over its limit",
        "FailIfWaitedLong",
        "did not end in time",
        "Duplicate",
        "Stale",
        "crash before",
        "crash after",
        "clean exit",
        "elapsed)",
        "Attached",
        "Detached",
        "has its host back",
        "vanishes",
        "lease runs out",
        "approved: true, by: Operator",
        "approved: true, by: Caller",
        "by: Onit",
        "Voided",
        "asked again",
        "Steered {",
        "Published.",
        "WrappedUp(None",
        "Ok(Behind)",
        "SentBack",
        "is_base: true",
        "passed the check",
        "failed the check",
        "fails on the base",
        "could not be checked",
        "has protected",
        "WrapUpDelayed",
        "took too long",
        "could not be pushed",
        "The work is being",
        "other agent is paused",
        "other agent has an outage",
        "other agent has a backlog",
        "not started: the caller's budget tasks_per_day",
        "not started: the caller's budget tokens_per_day",
        "stopped: the caller's budget tokens_per_day",
        "stopped: the caller's budget dollars_per_day",
        "queued: the caller's budget",
        "goes on after a new day",
        "goes on after a reload",
        "goes on after a report",
        "tokens: -100",
        "tokens: 0, dollars: 0.0",
        "hears its usage again",
        "is suspended",
        "cannot be loaded",
        "actor that panics",
    ]);

    for seed in 0..DEFAULT_SEEDS {
        let mut world = World::new(seed).with_team().with_history();
        let _ = live(&mut world);
        unseen.retain(|word| !world.history().iter().any(|line| line.contains(word)));
        if unseen.is_empty() {
            return;
        }
    }

    panic!("no history has {unseen:?}");
}

fn first_failure(seeds: Range<u64>) -> Option<u64> {
    let (next, first) = (AtomicU64::new(seeds.start), AtomicU64::new(seeds.end));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, NonZero::get) {
            scope.spawn(|| {
                while let seed = next.fetch_add(1, SeqCst)
                    && seed < first.load(SeqCst)
                {
                    if live(&mut World::new(seed).with_team()).is_err() {
                        first.fetch_min(seed, SeqCst);
                    }
                }
            });
        }
    });
    Some(first.into_inner()).filter(|seed| seeds.contains(seed))
}

fn live(world: &mut World) -> Judged {
    let whole = || world.suffer().and_then(|()| world.settle());
    catch_unwind(AssertUnwindSafe(whole)).unwrap_or_else(|_| Err("R4: it panicked".into()))
}
