//! Slots, contexts, fairness and pauses.

use std::time::Duration;

use super::*;
use crate::{lifecycle::OutageReason, model::Outage};

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// A task's name tells its caller and its age: `a2` is from `a`, and was sent at second 2.
struct Queue(Scheduler);

impl Queue {
    fn with_slots(slots: usize) -> Self {
        let policy = Policy {
            retry: Duration::from_secs(5),
            turn_timeout: Duration::from_hours(4),
            outage_limit: Duration::from_mins(15),
            ..Policy::default()
        };
        Self(Scheduler::new(slots, &policy))
    }

    fn claim(&mut self, task: &str, context: &str, ready: bool) -> StartEstimate {
        let (caller, second) = task.split_at(1);
        let since = Timestamp::from_second(second.parse().unwrap()).unwrap();
        let entry = Some(QueueEntry {
            caller: caller.into(),
            handle: caller.into(),
            context: context.into(),
            since,
            ready,
        });
        self.0.claim(
            &task.into(),
            Claim {
                release: false,
                entry,
            },
            NOW,
        )
    }

    /// Each task is ready, in a context of its own.
    fn join(&mut self, tasks: &[&str]) {
        for task in tasks {
            self.claim(task, task, true);
        }
    }

    fn finish(&mut self, task: &str) {
        self.0.claim(
            &task.into(),
            Claim {
                release: true,
                entry: None,
            },
            NOW,
        );
    }

    fn grants(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.0.grant(NOW))
            .map(|task| task.to_string())
            .collect()
    }

    fn run_next(&mut self) -> String {
        let task = self.0.grant(NOW).unwrap().to_string();
        self.finish(&task);
        task
    }
}

#[test]
fn slots_bound_the_turns_and_decide_the_estimate() {
    let mut queue = Queue::with_slots(2);
    let estimates = ["a1", "a2", "a3"].map(|task| queue.claim(task, task, true));
    assert_eq!(
        estimates,
        [
            StartEstimate::Starting,
            StartEstimate::Starting,
            StartEstimate::Queued
        ]
    );
    assert_eq!(queue.0.queued(0, NOW), 1);
    assert_eq!(queue.grants(), ["a1", "a2"]);
    queue.finish("a2");
    assert_eq!(queue.grants(), ["a3"]);
}

#[test]
fn a_context_runs_one_at_a_time_and_waits_for_its_oldest() {
    let mut queue = Queue::with_slots(4);
    queue.claim("a1", "shared", false);
    assert_eq!(queue.claim("a2", "shared", true), StartEstimate::Queued);
    queue.join(&["a3"]);
    assert_eq!(queue.grants(), ["a3"]);
    queue.claim("a1", "shared", true);
    assert_eq!(queue.grants(), ["a1"]);
    queue.finish("a1");
    assert_eq!(queue.grants(), ["a2"]);
}

#[test]
fn callers_share_the_slots() {
    let mut queue = Queue::with_slots(3);
    queue.join(&["a1", "a2", "a3", "b4"]);
    assert_eq!(queue.grants(), ["a1", "b4", "a2"]);
}

#[test]
fn with_one_slot_callers_take_turns() {
    let mut queue = Queue::with_slots(1);
    queue.join(&["a1", "a2", "a3"]);
    assert_eq!(queue.run_next(), "a1");
    queue.join(&["b4", "b5"]);
    assert_eq!([(); 4].map(|()| queue.run_next()), ["b4", "a2", "b5", "a3"]);
}

#[test]
fn callers_who_send_one_task_at_a_time_starve_no_backlog() {
    let mut queue = Queue::with_slots(1);
    queue.join(&["a1", "a2", "a3", "a4", "b5", "c6"]);
    let mut served = String::new();
    for second in 7..16 {
        let caller = queue.run_next().remove(0);
        served.push(caller);
        if caller != 'a' {
            queue.join(&[&format!("{caller}{second}")]);
        }
    }
    assert_eq!(served, "abcabcabc");
}

#[test]
fn a_claim_that_crosses_a_grant_leaves_nothing_behind() {
    let mut queue = Queue::with_slots(2);
    queue.join(&["a1"]);
    queue.grants();
    queue.join(&["a1"]);
    assert!(queue.grants().is_empty());
    queue.finish("a1");
    let Scheduler {
        queues,
        callers,
        free_contexts,
        ..
    } = &queue.0;
    assert_eq!((queues.len(), callers.len(), *free_contexts), (0, 0, 0));
}

fn refusal(resets_at: Option<Timestamp>) -> Availability {
    let reason = OutageReason {
        cause: Outage::ServiceDown,
        resets_at,
    };
    Availability::Refused {
        reason,
        worked_for: Duration::ZERO,
    }
}

#[test]
fn pauses_hold_back_turns_and_grow_to_a_minute() {
    let mut queue = Queue::with_slots(3);
    queue.join(&["a1", "a2"]);
    let (running, mut now) = (queue.grants(), NOW);
    queue.join(&["a3"]);
    for seconds in [5, 10, 20, 40, 60, 60] {
        for task in &running {
            queue.0.report(&task.as_str().into(), refusal(None), now);
        }
        let until = now + Duration::from_secs(seconds);
        assert_eq!(queue.0.paused_until(now), Some(until));
        assert_eq!(queue.0.grant(now), None);
        now = until;
    }
    assert!(queue.0.grant(now).is_some());
}

#[test]
fn an_outage_casts_no_suspicion_on_a_conversation_until_it_has_lasted_or_others_are_answered() {
    let mut queue = Queue::with_slots(1);
    queue.join(&["a1"]);
    let (task, at_the_limit) = (queue.0.grant(NOW).unwrap(), NOW + Duration::from_mins(15));
    let mut suspected_after = |task_of_turn: &str, shown| {
        queue.0.report(&task_of_turn.into(), shown, NOW);
        queue.0.suspects_conversation_from(&task, NOW)
    };
    for _ in 0..10 {
        assert_eq!(suspected_after("a1", refusal(None)), at_the_limit);
    }
    assert_eq!(suspected_after("b1", Availability::Working), at_the_limit);
    assert_eq!(suspected_after("a1", refusal(None)), at_the_limit);
    assert_eq!(suspected_after("b1", Availability::Working), NOW);
    // A usage limit is the account's.
    assert_eq!(
        suspected_after("a1", refusal(Some(at_the_limit))),
        at_the_limit
    );
}

/// Runs the one task that is due until it is refused after `worked_for`, with a good turn of
/// another in between, and counts the refusals until it is told to fail.
fn refusals_until_failure(worked_for: Duration) -> usize {
    let mut queue = Queue::with_slots(1);
    queue.join(&["a1"]);
    let (task, cause, resets_at) = (queue.0.grant(NOW).unwrap(), Outage::RateLimited, None);
    let reason = OutageReason { cause, resets_at };
    let fails = |round: &u32| {
        let now = NOW + Duration::from_mins(10) * *round;
        queue.0.report(&"b1".into(), Availability::Working, now);
        let told = queue
            .0
            .report(&task, Availability::Refused { reason, worked_for }, now);
        told.iter()
            .any(|(_, notice)| notice.unwrap().advice == Advice::Fail)
    };
    (0..100).find(fails).unwrap() as usize + 1
}

#[test]
fn a_task_fails_alone_after_five_refusals_and_one_that_gets_work_done_much_later() {
    assert_eq!(refusals_until_failure(Duration::ZERO), 5);
    assert_eq!(refusals_until_failure(Duration::from_mins(9)), 4 * 6 + 5);
}
