//! When updates are due, and what the summarizer sees.

use super::*;

#[test]
fn an_hour_of_work_gets_an_update_every_minute() {
    let mut world = World::running();
    world.wait(3600);
    assert!(world.sends.iter().copied().eq((0..=3600).step_by(60)));
    assert_eq!(world.last_said(), "Counting words. (3600s elapsed)");
}

#[test]
fn updates_can_be_off() {
    let mut world = World::with(Policy {
        interval_seconds: 0,
        ..policy()
    })
    .admitted();
    world.wait(3600);
    assert_eq!(world.sends, [0]);
}

#[test]
fn the_cadence_survives_a_restart_and_skips_what_it_missed() {
    let mut world = World::running();
    world.restart_after(200);
    world.wait(40);
    assert_eq!(world.sends, [0, 240]);
}

#[test]
fn the_cadence_survives_a_question() {
    let mut world = World::running();
    world.name_outcome(AskCaller, "Which?").unwrap();
    world.wait(150);
    world.follow_up("m2");
    world.wait(30);
    assert_eq!(
        world.said()[1..],
        [
            "Which?",
            FOLLOW_UP_STARTING,
            "Counting words. (180s elapsed)"
        ]
    );
}

#[test]
fn a_queued_task_says_so_without_a_model() {
    let mut world = World::queued();
    world.wait(60);
    assert!(world.last_said().contains("queued") && world.last_said().ends_with("(60s elapsed)"));
    assert!(world.summary_requests.is_empty());
}

#[test]
fn the_summarizer_sees_an_excerpt_the_last_names_and_its_last_sentence() {
    let mut world = World::new();
    world.caller_says(&"é".repeat(3000));
    world.hint(Hint::Listed);
    for name in "a b c d e f g h h !! Run/Shell".split(' ') {
        world.use_tool(name);
    }
    world.wait(120);
    let request = &world.summary_requests[1];
    assert_eq!(request.task, format!("m1\n{}", "é".repeat(1997)));
    assert_eq!(request.tools.join(" "), "b c d e f g h run_shell");
    assert_eq!(request.previous, "Counting words.");
}

#[test]
fn a_doubtful_or_missing_sentence_falls_back() {
    let mut world = World::running();
    world.use_tool("counting");
    world.wait(60);
    world.summary = None;
    world.wait(60);
    world.tell(Event::Summarized {
        elapsed: 120,
        summary: None,
    });
    assert_eq!(
        world.said()[1..],
        [60, 120].map(|s| format!("{} ({s}s elapsed)", sentence::FALLBACK))
    );
}

#[test]
fn a_pending_update_is_sent_at_once_after_a_restart() {
    let mut world = World::running().failing([Fault::RetryAfter(999)]);
    world.wait(60);
    world.restart();
    assert_eq!(world.last_said(), FIRST_UPDATE);
}

#[test]
fn a_pending_update_passes_to_a_follow_up() {
    let mut world = World::running().failing([Fault::Fail]);
    world.wait(60);
    world.follow_up("m2");
    world.wait(5);
    assert_eq!(world.said()[1..], [FIRST_UPDATE, FOLLOW_UP_QUEUED]);
}

#[test]
fn a_failing_update_is_dropped_for_the_outcome() {
    let mut world = World::running().failing([Fault::Fail]);
    world.wait(60);
    world.answer("3 words");
    assert_eq!(world.said(), [RECEIPT, "3 words"]);
}

#[test]
fn neither_a_slow_summary_nor_a_slow_read_delays_the_outcome() {
    let mut world = World::running();
    (world.summary, world.hold_reads) = (None, true);
    world.wait(120);
    world.hold_reads = false;
    world.answer("3 words");
    world.tell(Event::Summarized {
        elapsed: 60,
        summary: None,
    });
    assert_eq!(world.said(), [RECEIPT, "3 words"]);
    world.assert_ended(TaskState::Completed);
}
