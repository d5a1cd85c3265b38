//! A follow-up to a turn at work, with `follow_ups = "steer"`.

use crate::support::*;

fn start(script: &str) -> (StandIn, Onit) {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with_agent(script);
    let setup = setup.with("worker.follow_ups", "steer");
    (inkbox, setup.with_turns_that_outlive_onit().start())
}

#[test]
fn a_follow_up_that_the_agent_takes_gets_the_turns_one_outcome() {
    let (_inkbox, onit) = start("begin c1; pause; read_follow_up; take_follow_up; answer both");
    let task = onit.submit("Use the first library.");
    let turn = onit.paused_turn("agent", 1);

    let onit = onit.kill().start();
    onit.follow_up(&task, "Stop, use the other library.");
    turn.resume();

    task.assert_completes_with("both");
    assert_eq!(task.story(), [Receipt, FollowUpReceipt, Outcome]);
    assert!(turn.input().contains("Stop, use the other library."));
    assert_eq!(onit.runs("agent"), 1);
}

#[test]
fn one_that_it_does_not_confirm_gets_a_turn_of_its_own_and_is_marked_as_a_repeat() {
    let script = "begin c1; if is_resuming; then answer second; else pause; read_follow_up; answer first; fi";
    let (_inkbox, onit) = start(script);
    let task = onit.submit("Use the first library.");
    let turn = onit.paused_turn("agent", 1);

    onit.follow_up(&task, "Stop, use the other library.");
    turn.resume();

    task.assert_completes_with("second");
    assert_eq!(task.stored(EarlierAnswer), ["Earlier answer: first"]);
    let prompt = onit.turn("agent", 2).input();
    assert!(
        prompt.contains("the other library") && prompt.contains("may have been given"),
        "{prompt}"
    );
    assert!(
        !prompt.contains("the first library") && !prompt.contains("received"),
        "{prompt}"
    );
}

#[test]
fn a_command_keeps_its_turn_and_the_follow_up_gets_the_next() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("worker.follow_ups", "steer")
        .start();
    let task = onit.submit("pause; echo first");
    let turn = onit.paused_turn(&task.id, 1);

    onit.follow_up(&task, "echo second");
    task.wait_for(FollowUpReceipt);
    turn.resume();

    task.assert_completes_with("second");
    assert_eq!(task.stored(EarlierAnswer), ["Earlier answer: first"]);
}
