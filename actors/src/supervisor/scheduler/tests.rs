//! Slots, contexts, fairness and pauses.

use super::*;

const NOW: Timestamp = Timestamp::UNIX_EPOCH;

/// A task's name tells its caller and its age: `a2` is from `a`, and was sent at second 2.
struct Queue(Scheduler);

impl Queue {
    fn with_slots(slots: usize) -> Self {
        Self(Scheduler::new(slots, Duration::from_secs(5)))
    }

    fn claim(&mut self, task: &str, context: &str, ready: bool) -> Outlook {
        let (caller, second) = task.split_at(1);
        let since = Timestamp::from_second(second.parse().unwrap()).unwrap();
        let place = Some(Place {
            caller: caller.into(),
            context: context.into(),
            since,
            ready,
        });
        self.0.claim(
            &task.into(),
            Claim {
                release: false,
                place,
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
                place: None,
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
fn slots_bound_the_turns_and_decide_the_outlook() {
    let mut queue = Queue::with_slots(2);
    let outlooks = ["a1", "a2", "a3"].map(|task| queue.claim(task, task, true));
    assert_eq!(
        outlooks,
        [Outlook::Starting, Outlook::Starting, Outlook::Queued]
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
    assert_eq!(queue.claim("a2", "shared", true), Outlook::Queued);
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
        lines,
        callers,
        free_lines,
        ..
    } = &queue.0;
    assert_eq!((lines.len(), callers.len(), *free_lines), (0, 0, 0));
}

#[test]
fn pauses_hold_back_turns_and_grow_to_a_minute() {
    let mut queue = Queue::with_slots(1);
    queue.join(&["a1"]);
    let mut now = NOW;
    for seconds in [5, 10, 20, 40, 60, 60] {
        let until = queue.0.pause(now);
        assert_eq!(until, now + Duration::from_secs(seconds));
        assert_eq!(queue.0.pause(now), until);
        assert_eq!(queue.0.grant(now), None);
        now = until;
    }
    assert!(queue.0.grant(now).is_some());
}

/// Runs the one task that is due until it is refused after `worked_for`, with a good turn of
/// another in between, and counts the refusals until it is told to fail.
fn refusals_until_failure(worked_for: Duration) -> usize {
    let policy = Policy {
        interval_seconds: 0,
        retry: Duration::from_secs(5),
        max_attempts: 1,
        turn_timeout: Duration::from_hours(4),
        outage_limit: Duration::from_mins(15),
        delegation_timeout: Duration::MAX,
        poll_interval: Duration::MAX,
        max_hops: 0,
    };
    let mut queue = Queue(Scheduler::with_limits(1, &policy, Duration::ZERO));
    queue.join(&["a1"]);
    let (task, cause, resets_at) = (queue.0.grant(NOW).unwrap(), Outage::RateLimited, None);
    let reason = Reason { cause, resets_at };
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
