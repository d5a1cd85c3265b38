//! An agent that is unavailable, and a conversation that it refuses.

use std::time::Duration;

use jiff::Timestamp;
use rustix::process::Signal;

use crate::support::*;

fn serving(script: &str) -> (StandIn, Setup) {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with_agent(script);
    (inkbox, setup)
}

fn resumed_in(onit: &Onit, run: usize) -> Option<String> {
    let arguments = onit.folder().read(&format!("run.agent.{run}/arguments"));
    let mut resumed = arguments
        .lines()
        .filter_map(|it| it.strip_prefix("--resume="));
    resumed.next().map(Into::into)
}

#[test]
fn a_task_that_is_always_refused_fails_alone() {
    let (_inkbox, setup) = serving("is_told Bad && refuse 403; answer fine");
    let onit = setup.with("worker.outage_seconds", 1).start();

    let bad = onit.submit("Bad.");

    wait_until("the bad task to fail amid good ones", || {
        onit.submit("Good.").assert_completes_with("fine");
        onit.inspect(&bad.id)["state"] == "failed"
    });
    assert_eq!(
        bad.ends_as("failed"),
        "The agent is unavailable: its login failed."
    );
}

#[test]
fn a_usage_limit_is_waited_out_with_no_further_turn_and_updates_name_its_reset() {
    let reset = Timestamp::now() + Duration::from_hours(3);
    let (_inkbox, setup) = serving(&format!("hit_limit {}", reset.as_second()));
    let setup = setup.with("worker.outage_seconds", 0.1);
    let onit = setup.with_updates_every_second().start();

    let tasks = [onit.submit("One."), onit.submit("Two.")];

    let words = format!(
        "is queued. The agent is unavailable: it is over its limit until {}",
        reset.strftime("%H:%M UTC")
    );
    for task in tasks {
        let saying_so = || {
            task.stored(Update)
                .into_iter()
                .filter(|it| it.contains(&words))
        };
        wait_until("three updates", || saying_so().count() >= 3);
    }
    assert_eq!(onit.runs("agent"), 1);
}

#[test]
fn a_reset_that_is_too_far_off_is_named_in_the_failure() {
    let (_inkbox, setup) = serving("hit_limit 4102444800");
    let onit = setup.with("worker.outage_seconds", 0.1).start();

    assert_eq!(
        onit.submit("Work.").ends_as("failed"),
        "The agent is unavailable: it is over its limit until 00:00 UTC on 2100-01-01."
    );
}

#[test]
fn a_conversation_is_given_up_only_for_one_that_works() {
    let script = r#"is_resuming || begin "talk-$number"; case $number in
        1 | 5 | 6) answer fine ;;
        *) refuse 400 "Prompt is too long" ;;
    esac"#;
    let (inkbox, setup) = serving(script);
    let onit = setup.start();
    let first = onit.submit("Begin.");
    first.assert_completes_with("fine");
    let go_on = |text| {
        let task = inkbox.create_beside(&first, text);
        onit.admit(&task);
        task
    };

    let failure = go_on("A very long text.").ends_as("failed");
    go_on("A short one.").assert_completes_with("fine");
    go_on("Another.").assert_completes_with("fine");

    assert!(failure.contains("too long for the model"), "{failure}");
    let resumed = [2, 3, 4, 5, 6].map(|run| resumed_in(&onit, run));
    let expected = [Some("talk-1"), None, Some("talk-1"), None, Some("talk-5")];
    assert_eq!(resumed.each_ref().map(Option::as_deref), expected);
}

#[test]
fn a_conversation_that_always_meets_a_server_error_is_replaced() {
    let (inkbox, setup) = serving("is_resuming && refuse 500; begin talk; answer fine");
    let onit = setup.start();
    let first = onit.submit("Begin.");
    first.assert_completes_with("fine");

    let second = inkbox.create_beside(&first, "Go on.");
    onit.admit(&second);

    wait_until("the task to recover amid others", || {
        onit.submit("Other work.").assert_completes_with("fine");
        onit.inspect(&second.id)["state"] == "completed"
    });
}

#[test]
fn an_error_after_a_tool_starts_nothing_again() {
    let script = "begin talk; is_resuming && start_tool 1 && refuse 400; answer fine";
    let (_inkbox, setup) = serving(script);
    let onit = setup.start();
    let task = onit.submit("Begin.");
    task.assert_completes_with("fine");

    onit.follow_up(&task, "Go on.");

    assert!(task.ends_as("failed").contains("rejected the request"));
    assert_eq!(onit.runs("agent"), 2);
}

#[test]
fn status_chatter_is_silence() {
    let chatter = r#"{"type":"system","subtype":"status"}"#;
    let (_inkbox, setup) = serving(&format!("while echo '{chatter}'; do sleep 0.05; done"));
    let onit = setup.with("worker.silence_seconds", 1).start();

    assert_eq!(
        onit.submit("Think.").ends_as("failed"),
        "The worker stalled."
    );
}

#[test]
fn a_turn_that_ended_in_time_stands_although_onit_was_stopped_past_its_limits() {
    const LIMIT: Duration = Duration::from_secs(3);
    let (_inkbox, setup) = serving("pause; answer fine");
    let setup = setup.with("worker.silence_seconds", LIMIT.as_secs_f64());
    let onit = setup
        .with("worker.timeout_seconds", LIMIT.as_secs_f64())
        .start();
    let task = onit.submit("Work.");
    let turn = onit.paused_turn("agent", 1);

    send_signal(onit.pid(), Signal::STOP);
    let past_the_limits = Timestamp::now() + LIMIT + Duration::from_millis(500);
    turn.resume();
    turn.wait_until_gone();
    wait_until("the limits to pass", || Timestamp::now() > past_the_limits);
    send_signal(onit.pid(), Signal::CONT);

    task.assert_completes_with("fine");
}
