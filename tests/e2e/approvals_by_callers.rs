//! A request is put to the caller, whose next message is the decision.

use std::fs;

use crate::support::*;

const APPROVED: &str = r#"{"approved":true,"reason":""}"#;

fn setup() -> Setup {
    Setup::embedded().with("worker.approvals", "caller")
}

#[track_caller]
fn wait_for_question(onit: &Onit, id: &str, request: &str) -> Value {
    wait_for(&format!("a question about {request:?}"), || {
        let task = onit.wait_for_state(id, "INPUT_REQUIRED");
        status_text(&task).ends_with(request).then_some(task)
    })
}

#[test]
fn yes_allows_and_anything_else_is_the_reason_all_in_one_turn() {
    let onit = setup().with_turns_that_outlive_onit().start();
    let id = onit.start_task("approval 'git push'; approval 'npm install'");
    let task = wait_for_question(&onit, &id, "git push");
    assert_eq!(
        task["status"]["message"]["metadata"]["onit.kind"],
        "approval"
    );

    let onit = onit.kill().start();
    onit.say(&id, " Yes\n");
    wait_for_question(&onit, &id, "npm install");
    onit.say(&id, "yes, but use pnpm");

    let denied = r#"{"approved":false,"reason":"yes, but use pnpm"}"#;
    assert_eq!(onit.answer_to(&id), format!("{APPROVED}{denied}"));
    assert_eq!(onit.runs(&id), 1);
}

#[test]
fn the_operator_can_decide_too_and_the_task_works_again() {
    let onit = setup().start();
    let id = onit.start_task("approval 'git push'; pause");
    wait_for_question(&onit, &id, "git push");

    onit.decide(&onit.wait_for_approval("git push"), true, "");

    let task = onit.wait_for_state(&id, "WORKING");
    assert_eq!(status_text(&task), "The operator has approved the request.");
    onit.paused_turn(&id, 1).resume();
    assert_eq!(onit.answer_to(&id), APPROVED);
}

#[test]
fn a_late_yes_does_not_approve_the_next_request() {
    let onit = setup().start();
    let id = onit.start_task("approval 'ls' >/dev/null; approval 'rm -r data'");
    wait_for_question(&onit, &id, "ls");
    onit.decide(&onit.wait_for_approval("ls"), false, "");
    let asked = wait_for_question(&onit, &id, "rm -r data");

    onit.say(&id, "yes");

    let asked_again = wait_for_question(&onit, &id, "rm -r data");
    assert_ne!(asked_again["status"], asked["status"]);
    onit.say(&id, "no");
    assert_eq!(onit.answer_to(&id), r#"{"approved":false,"reason":"no"}"#);
}

#[test]
fn a_task_that_is_canceled_at_its_question_stops_its_turn() {
    let onit = setup().start();
    let id = onit.start_task("approval 'git push'");
    wait_for_question(&onit, &id, "git push");

    onit.call("CancelTask", json!({ "id": id }));

    onit.wait_for_state(&id, "CANCELED");
    onit.turn(&id, 1).wait_until_gone();
}

#[test]
fn with_inkbox_only_the_caller_can_answer_and_a_sweep_finds_that_without_a_webhook() {
    let inkbox = StandIn::start();
    let setup = Setup::inkbox(&inkbox).with("worker.approvals", "caller");
    let onit = setup.with_frequent_sweeps().start();
    let task = inkbox.create("approval 'git push'");
    wait_until("the question", || task.state() == "input_required");
    assert_eq!(
        onit.decide(&onit.wait_for_approval("git push"), true, "")
            .status,
        409
    );

    task.follow_up("approve");

    wait_until("the outcome", || task.state() == "completed");
    assert_eq!(task.replies().pop().expect("a reply").text, APPROVED);
    assert_eq!(onit.runs(&task.id), 1);
}

#[test]
fn send_asks_on_a_terminal() {
    let onit = setup().start();
    let send = format!(r#""$0" send --to {} "approval 'git push'""#, onit.url);
    fs::write(onit.folder().join("send.sh"), send.replace("$0", "$1")).expect("a script");
    // `script` gives its command a terminal, and types its own input there.
    let typed = r#"{ until grep -q 'Allow it' screen; do sleep 0.02; done; echo yes
        until grep -q 'Script done' screen; do sleep 0.02; done; } |
        script --flush --return --command "sh send.sh $0" screen"#;

    let exit = onit
        .setup
        .clone()
        .under(&["sh", "-c", typed])
        .run(&[])
        .wait();

    assert_eq!(exit.code, Some(0), "{exit:?}");
    let (before, after) = exit.stdout.split_once("Allow it?").expect("a prompt");
    assert!(
        before.contains("git push") && after.contains(APPROVED),
        "{exit:?}"
    );
}

#[test]
fn send_without_a_terminal_shows_the_request_and_approves_nothing() {
    let onit = setup().start();

    let exit = onit
        .setup
        .run(&["send", "--to", &onit.url, "approval 'git push'"])
        .wait();

    assert_eq!(exit.code, Some(3), "{exit:?}");
    assert!(exit.stdout.contains("git push"), "{exit:?}");
    onit.wait_for_approval("git push");
}
