//! After a crash or a lost webhook, every task still ends, and only once.

use rusqlite::Connection;

use crate::support::*;

#[test]
fn an_interrupted_turn_runs_again_once_the_old_one_is_gone() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("leave_descendants; pause; echo attempt $ONIT_ATTEMPT");
    let interrupted = onit.paused_turn(&task.id, 1);

    let onit = onit.kill().start();

    let resumed = onit.turn(&task.id, 2);
    assert!(!interrupted.is_running());
    assert_eq!(resumed.input(), interrupted.input());
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("attempt 2");
    assert_eq!(task.story(), [Receipt, Outcome]);
}

#[test]
fn a_task_that_keeps_being_interrupted_fails() {
    for max_attempts in [1, 2] {
        let inkbox = StandIn::start();
        let mut onit = Setup::inkbox(&inkbox)
            .with("worker.max_attempts", max_attempts as i64)
            .start();
        let task = onit.submit("pause");

        for attempt in 1..=max_attempts {
            onit.turn(&task.id, attempt);
            onit = onit.kill().start();
        }

        let failure = task.ends_as("failed");
        assert!(
            failure.contains("attempt") || failure.contains("interrupted"),
            "{failure}"
        );
        assert_eq!(onit.runs(&task.id), max_attempts);
    }
}

#[test]
fn a_crash_between_a_send_and_its_response_doubles_nothing() {
    for kind in [Receipt, Outcome] {
        let (inkbox, onit) = against_inkbox();
        let stored = inkbox.once(sends_of(kind), Fault::HoldResponse);
        let task = onit.submit("echo done");
        stored.wait_for_hit();

        let onit = onit.kill().start();

        task.assert_completes_with("done");
        onit.wait_until_idle();
        assert_eq!(task.sends().len(), 2, "crashed in the {kind:?}");
        assert_eq!(onit.runs(&task.id), 1, "crashed in the {kind:?}");
    }
}

#[test]
fn a_task_canceled_while_onit_was_down_is_not_resumed() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    onit.turn(&task.id, 1);
    let setup = onit.kill();

    task.set_state("canceled");
    let onit = setup.start();

    onit.wait_until_idle();
    assert_eq!(onit.runs(&task.id), 1);
    assert_eq!(task.sends().len(), 1);
}

#[test]
fn a_message_that_came_while_onit_was_down_joins_the_interrupted_one() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause");
    onit.turn(&task.id, 1);
    let setup = onit.kill();

    task.follow_up("echo newer");
    let onit = setup.start();

    task.assert_completes_with("newer");
    assert_eq!(onit.runs(&task.id), 2);
    assert_eq!(onit.turn(&task.id, 2).input(), "pause\n\necho newer");
}

#[test]
fn an_outcome_overtaken_while_onit_was_down_becomes_an_earlier_answer() {
    let (inkbox, onit) = against_inkbox();
    let refusal = inkbox.always(sends_of(Outcome), Fault::Throttle(3600));
    let task = onit.submit("echo older");
    refusal.wait_for_hit();
    let setup = onit.kill();

    refusal.lift();
    task.follow_up("echo newer");
    let _onit = setup.start();

    task.assert_completes_with("newer");
    assert!(task.wait_for(EarlierAnswer).ends_with("older"));
}

#[test]
fn onit_starts_while_the_authority_is_down_and_runs_nothing_unchecked() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo done");
    onit.turn(&task.id, 1);
    let setup = onit.kill();
    let reads = inkbox.always(reads_of(&task), Fault::Refuse(503));
    let outage = inkbox.go_down();

    let onit = setup.start_without_waiting_for_a_sweep();

    wait_until("a few tries", || reads.hits() >= 3);
    assert_eq!(onit.runs(&task.id), 1);
    outage.lift();
    reads.lift();
    onit.paused_turn(&task.id, 2).resume();
    task.assert_completes_with("done");
}

#[test]
fn the_first_sweep_reads_every_page_and_gets_past_a_bad_task() {
    let inkbox = StandIn::start();
    inkbox.cap_pages(2);
    let in_state = |state: &str| {
        let task = inkbox.create("echo found");
        task.set_state(state);
        task
    };
    let active = ["submitted", "working"].map(|state| [state; 5].map(in_state));
    let waiting = in_state("input_required");
    let unreadable = in_state("submitted");
    inkbox.always(reads_of(&unreadable), Fault::Refuse(500));

    let onit = Setup::inkbox(&inkbox).start();

    for task in active.iter().flatten() {
        task.assert_completes_with("found");
        assert_eq!(task.story(), [Receipt, Outcome]);
        assert_eq!(onit.runs(&task.id), 1);
    }
    assert_eq!((onit.runs(&waiting.id), onit.runs(&unreadable.id)), (0, 0));
}

#[test]
fn sweeps_go_on_after_one_has_failed_and_past_a_read_that_hangs() {
    let inkbox = StandIn::start();
    let _onit = Setup::inkbox(&inkbox).with_frequent_sweeps().start();
    let outage = inkbox.go_down();
    outage.wait_for_hit();
    let stuck = inkbox.create("echo stuck");
    let read = inkbox.always(reads_of(&stuck), Fault::HoldRequest);
    outage.lift();
    read.wait_for_hit();

    inkbox.create("echo swept").assert_completes_with("swept");
}

#[test]
fn a_finished_task_that_is_listed_again_gets_its_outcome_again() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_frequent_sweeps().start();
    let task = inkbox.create("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);
    let before_the_outcome = task.snapshot();
    turn.resume();
    task.assert_completes_with("done");
    onit.wait_until_idle();

    task.roll_back(before_the_outcome);

    task.assert_completes_with("done");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn a_second_process_on_the_journal_exits_and_disturbs_nothing() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo done");
    let turn = onit.paused_turn(&task.id, 1);

    let refusal = onit.setup.refusal();

    assert!(
        refusal.contains("journal.db") && refusal.contains("another"),
        "{refusal}"
    );
    turn.resume();
    task.assert_completes_with("done");
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn while_the_journal_cannot_be_written_nothing_is_admitted_and_no_result_is_lost() {
    let (inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo kept");
    let turn = onit.paused_turn(&task.id, 1);
    let newcomer = inkbox.create("echo later");
    let intruder = Connection::open(onit.folder().join("journal.db")).expect("the journal");
    intruder
        .execute_batch("BEGIN IMMEDIATE")
        .expect("the write lock");

    turn.resume();
    onit.deliver(&newcomer.message_event()).assert_try_later();
    assert!(newcomer.sends().is_empty() && task.sent(Outcome).is_empty());

    drop(intruder);
    task.assert_completes_with("kept");
    assert_eq!(onit.runs(&task.id), 1);
    assert_eq!(onit.deliver(&newcomer.message_event()).status, 200);
    newcomer.assert_completes_with("later");
}

#[test]
fn retention_prunes_finished_tasks_but_not_one_that_waits_for_its_caller() {
    let (_inkbox, onit) = against_inkbox();
    let waiting = onit.submit("outcome ask_caller 'Which branch?'");
    waiting.ends_as("input_required");
    let finished = onit.submit("echo done");
    finished.assert_completes_with("done");
    onit.wait_until_idle();

    let a_moment = 0.000_000_1;
    let onit = onit
        .terminate()
        .with("journal.retention_days", a_moment)
        .start();

    wait_until("the finished task to go", || !onit.knows(&finished.id));
    assert!(onit.knows(&waiting.id));
}
