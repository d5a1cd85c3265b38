//! A newer caller message supersedes the one before it, and no answer is lost.

use crate::support::*;

#[test]
fn the_answer_to_a_question_starts_a_new_turn_with_that_answer_alone() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    assert_eq!(task.ends_as("input_required"), "Which branch?");

    onit.follow_up(&task, "echo main");

    task.assert_completes_with("main");
    assert_eq!(task.story(), [Receipt, Outcome, FollowUpReceipt, Outcome]);
    assert_eq!(onit.turn(&task.id, 2).input(), "echo main");
}

#[test]
fn a_running_turn_finishes_and_its_outcome_becomes_an_earlier_answer() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo first");
    let first = onit.paused_turn(&task.id, 1);

    onit.follow_up(&task, "echo second");
    task.wait_for(FollowUpReceipt);
    onit.run_another_task();
    assert_eq!(onit.runs(&task.id), 1);
    first.resume();

    task.assert_completes_with("second");
    assert_eq!(
        task.story(),
        [Receipt, FollowUpReceipt, EarlierAnswer, Outcome]
    );
    assert!(task.wait_for(EarlierAnswer).ends_with("first"));
    assert_eq!(onit.turn(&task.id, 2).input(), "echo second");
}

#[test]
fn a_superseded_turn_can_neither_end_the_task_nor_its_updates() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox).with_updates_every_second().start();
    let task = onit.submit("pause; outcome fail 'No luck.'");
    let first = onit.paused_turn(&task.id, 1);
    onit.follow_up(&task, "pause; echo second");

    first.resume();

    let second = onit.paused_turn(&task.id, 2);
    assert_eq!(task.next_sentence(), FALLBACK);
    second.resume();
    task.assert_completes_with("second");
    assert!(task.wait_for(EarlierAnswer).ends_with("No luck."));
}

#[test]
fn a_follow_up_whose_webhook_was_lost_is_found_before_the_outcome_is_sent() {
    let (_inkbox, onit) = against_inkbox();
    let task = onit.submit("pause; echo first");
    let first = onit.paused_turn(&task.id, 1);

    task.follow_up("echo second");
    first.resume();

    task.assert_completes_with("second");
    assert!(task.wait_for(EarlierAnswer).ends_with("first"));
}

#[test]
fn a_superseded_turn_that_has_not_started_hands_its_message_on() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.max_concurrent", 1)
        .start();
    let busy = onit.paused_turn(&onit.submit("pause; echo done").id, 1);
    let task = onit.submit("echo first");
    onit.wait_for_phase(&task.id, "queued");

    // onit never hears of the second message by webhook.
    task.follow_up("echo second");
    onit.follow_up(&task, "echo third");
    busy.resume();

    task.assert_completes_with("third");
    assert_eq!(onit.runs(&task.id), 1);
    let all = "echo first\n\necho second\n\necho third";
    assert_eq!(onit.turn(&task.id, 1).input(), all);
}

#[test]
fn an_outcome_stuck_behind_a_newer_message_becomes_an_earlier_answer() {
    let (inkbox, onit) = against_inkbox();
    let refusal = inkbox.always(
        |call| matches!(call, Call::Reply { reply, .. } if reply.text == "first"),
        Fault::Refuse(503),
    );
    let task = onit.submit("echo first");
    refusal.wait_for_hit();

    onit.follow_up(&task, "echo second");

    task.assert_completes_with("second");
    assert_eq!(task.stored(EarlierAnswer).len(), 1);
}

#[test]
fn a_question_that_was_answered_is_not_repeated_though_its_response_was_lost() {
    let (inkbox, onit) = against_inkbox();
    let never_confirmed = inkbox.once(sends_of(Outcome), Fault::HoldResponse);
    let task = onit.submit("outcome ask_caller 'Which branch?'");
    never_confirmed.wait_for_hit();
    let setup = onit.kill();

    task.follow_up("echo main");
    let _onit = setup.start();

    task.assert_completes_with("main");
    assert_eq!(task.story(), [Receipt, Outcome, FollowUpReceipt, Outcome]);
}

#[test]
fn a_turn_gets_every_unanswered_message_however_many_and_the_record_stays_small() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("outcome ask_caller what");
    onit.wait_for_state(&id, "INPUT_REQUIRED");
    let say = |text: &str| onit.call("SendMessage", without_waiting(follow_up(&id, text)));
    say("pause; echo superseded");
    let running = onit.paused_turn(&id, 2);
    let texts: Vec<_> = (0..40).map(|number| format!("echo {number}")).collect();
    texts.iter().for_each(|text| drop(say(text)));

    running.resume();

    onit.wait_for_state(&id, "COMPLETED");
    assert_eq!(onit.turn(&id, 3).input(), texts.join("\n\n"));
    let journal = rusqlite::Connection::open(onit.folder().join("journal.db")).expect("a journal");
    let count = "SELECT json_array_length(record, '$.generations') FROM tasks";
    let kept: u32 = journal
        .query_row(count, [], |row| row.get(0))
        .expect("a record");
    assert!(kept < 20, "{kept}");
}
