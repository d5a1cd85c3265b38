//! A request waits for the operator.

use std::fs;

use crate::support::*;

const APPROVED: &str = r#"{"approved":true,"reason":""}"#;

fn setup() -> Setup {
    Setup::embedded().with("worker.approvals", "operator")
}

#[test]
fn with_no_approver_a_request_is_denied_at_once() {
    let onit = Setup::embedded().start();

    let answer = onit.answer_to(&onit.start_task("approval 'git push'"));

    assert!(
        answer.starts_with(r#"{"approved":false,"reason":"No one"#),
        "{answer}"
    );
}

#[test]
fn the_first_decision_wins_and_covers_one_request() {
    let onit = setup().start();
    let id = onit.start_task("approval 'git push'; approval 'git push --force'");
    let first = onit.wait_for_approval("git push");
    assert_eq!(
        (&first["task_id"], &first["tool"]),
        (&json!(id), &json!("shell"))
    );
    onit.wait_for_state(&id, "WORKING");

    assert_eq!(onit.decide(&first, true, "").status, 200);
    let second = onit.wait_for_approval("git push --force");
    assert_eq!(onit.decide(&first, true, "").status, 409);
    assert_eq!(onit.decide(&second, false, "never by force").status, 200);

    let denied = r#"{"approved":false,"reason":"never by force"}"#;
    assert_eq!(onit.answer_to(&id), format!("{APPROVED}{denied}"));
    assert_eq!(onit.decide(&second, true, "").status, 409);
    assert_eq!(onit.decide(&json!({"id": "none"}), true, "").status, 404);
    let timeline = onit.inspect(&id)["timeline"].to_string();
    assert!(
        timeline.contains("denied by operator. never by force"),
        "{timeline}"
    );
}

#[test]
fn a_request_waits_through_a_restart_and_a_decision_is_not_lost_to_one() {
    let onit = setup().with_turns_that_outlive_onit().start();
    let id = onit.start_task("approval 'git push'");
    let request = onit.wait_for_approval("git push");
    let host = onit.turn(&id, 1).host();

    let onit = onit.kill().start();
    assert_eq!(onit.wait_for_approval("git push"), request);
    assert_eq!(onit.decide(&request, true, "").status, 200);
    let onit = onit.kill().start();

    assert_eq!(onit.answer_to(&id), APPROVED);
    assert_eq!(onit.runs(&id), 1);
    wait_until("the host to exit", || !is_running(host));
}

#[test]
fn a_request_that_is_made_while_onit_is_away_waits_for_it() {
    let onit = setup().with_turns_that_outlive_onit().start();
    let id = onit.start_task("pause; approval 'git push'");
    let turn = onit.paused_turn(&id, 1);
    let setup = onit.terminate();

    turn.resume();
    turn.wait_for_file("asking");

    let onit = setup.start();
    onit.decide(&onit.wait_for_approval("git push"), true, "");
    assert_eq!(onit.answer_to(&id), APPROVED);
}

#[test]
fn a_request_is_void_once_its_attempt_is_over() {
    let onit = setup().start();
    let id = onit.start_task("approval 'git push'");
    let of_the_first = onit.wait_for_approval("git push");

    let onit = onit.kill().start();

    onit.turn(&id, 2);
    let of_the_second = onit.wait_for_approval("git push");
    assert_eq!(onit.decide(&of_the_first, true, "").status, 409);
    onit.cancel_as_operator(&id);
    assert_eq!(onit.decide(&of_the_second, true, "").status, 409);
    assert_eq!(
        onit.admin("/admin/approvals").json(),
        json!({"approvals": []})
    );
}

#[test]
fn waiting_counts_against_no_limit_but_its_own_and_updates_go_on() {
    let onit = setup()
        .with("worker.timeout_seconds", 5)
        .with("worker.approval_seconds", 8)
        .with_updates_every_second()
        .with_summarizer("echo Working.")
        .start();

    let id = onit.start_task(r#"approval "SECRET-$((6 * 7))""#);

    assert!(onit.answer_to(&id).contains("No one decided"));
    let task = onit.wait_for_state(&id, "COMPLETED");
    assert!(
        task.to_string()
            .contains("waiting for a step to be approved")
    );
    let others = [
        task.to_string(),
        onit.folder().log(),
        onit.folder().read("summaries"),
    ];
    assert!(!others.concat().contains("SECRET-42"));
    assert!(onit.inspect(&id).to_string().contains("SECRET-42"));
}

#[test]
fn what_could_hide_text_is_spelled_out_and_a_request_too_large_to_show_is_denied() {
    let onit = setup().start();
    let id = onit.start_task(r"approval 'ls\r\u001b[2K\u202e'; pause");
    let turn = onit.turn(&id, 1);

    let request = onit.wait_for_approval(r"ls⟨\r⟩⟨\u{1b}⟩[2K⟨\u{202e}⟩");
    onit.decide(&request, false, "");

    let large = json!({"tool": "shell", "request": "x".repeat(70_000)});
    let answer = turn.call("approval", large).json();
    assert_eq!(answer["approved"], false);
    assert!(answer.to_string().contains("too large"), "{answer}");
}

#[test]
fn a_turns_token_decides_nothing() {
    let onit = setup().with("admin.token", "the-operators-token").start();
    let id = onit.start_task("approval 'git push'");
    let (request, turn) = (onit.wait_for_approval("git push"), onit.turn(&id, 1));
    let route = format!("admin/approvals/{}", request["id"].as_str().expect("an id"));
    let (yes, token) = (json!({"approved": true}), turn.env("ONIT_TURN_TOKEN"));

    let at_onit = post(&format!("{}/{route}", onit.admin_url), &yes);

    assert_eq!(at_onit.bearer(&token.expect("a token")).send().status, 401);
    assert_eq!(turn.call(&route, yes).status, 404);
    assert_eq!(onit.wait_for_approval("git push"), request);
}

#[test]
fn the_operator_decides_from_the_command_line() {
    let onit = setup().start();
    let run = |words: &[&str]| {
        let all = [words, &["--to", &onit.admin_url]].concat();
        onit.setup.run(&all).wait()
    };
    assert_eq!(run(&["approvals"]).stdout, "No request waits.\n");
    let id = onit.start_task(r"approval 'cd /\nls'; approval 'npm install'");
    let first = onit.wait_for_approval("cd /\nls");
    let first = first["id"].as_str().expect("an id");

    let listed = run(&["approvals"]).stdout;
    assert!(
        listed.starts_with(first) && listed.ends_with("  | cd /\n  | ls\n"),
        "{listed}"
    );
    assert_eq!(run(&["approve", first]).code, Some(0));
    let second = onit.wait_for_approval("npm install");
    let second = second["id"].as_str().expect("an id");
    assert_eq!(run(&["deny", second, "use", "pnpm"]).code, Some(0));

    let denied = r#"{"approved":false,"reason":"use pnpm"}"#;
    assert_eq!(onit.answer_to(&id), format!("{APPROVED}{denied}"));
    let late = run(&["approve", second]);
    assert!(
        late.code == Some(1) && late.stderr.contains("decided or void"),
        "{late:?}"
    );
}

#[test]
fn the_recipe_tells_a_chat_that_a_request_waits_and_not_what_it_is() {
    let chat = Receiver::answering("200 OK");
    let recipe = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/notify-chat.sh");
    let setup = setup().with("notify.command", vec!["sh", recipe, "chat-url"]);
    fs::write(setup.folder.join("chat-url"), format!("{}\n", chat.url)).expect("a file");
    let onit = setup.start();

    let id = onit.start_task("approval 'git push'");

    let request = onit.wait_for_approval("git push");
    let told = wait_for("a message", || chat.posts().pop()).body;
    let approve = format!("onit approve {}", request["id"].as_str().expect("an id"));
    assert_eq!(
        (&told["event"], &told["task_id"]),
        (&json!("approval"), &json!(id))
    );
    assert!(
        told["text"]
            .as_str()
            .is_some_and(|it| it.contains(&approve))
    );
    assert!(!told.to_string().contains("git push"));
}

#[test]
fn a_notifier_that_fails_is_logged_and_the_request_still_waits() {
    let onit = setup().with("notify.command", vec!["false"]).start();

    let id = onit.start_task("approval 'git push'");

    wait_until("a warning", || {
        onit.folder().log().contains("notify.command failed")
    });
    onit.decide(&onit.wait_for_approval("git push"), true, "");
    assert_eq!(onit.answer_to(&id), APPROVED);
}

#[test]
fn doctor_says_who_else_could_approve() {
    let report = |setup: Setup| {
        setup.write_config();
        setup
            .run(&["doctor", "--config", "config.toml"])
            .wait()
            .stdout
    };
    let with_token = || setup().with("admin.token", "the-operators-token");
    let risk = "could approve its own requests";

    assert!(!report(Setup::embedded()).contains("approve"));
    assert!(report(setup()).contains("the admin listener is open"));
    let plain = report(with_token());
    assert!(
        plain.contains(risk) && plain.contains("worker.sandbox.enabled"),
        "{plain}"
    );
    assert!(!report(with_token().with("worker.launcher", vec!["env"])).contains(risk));
    assert!(
        report(setup().with("worker.approvals", "caller")).contains("every caller can approve")
    );
}

#[test]
fn a_request_whose_client_hangs_up_makes_way_for_the_next() {
    let onit = setup().start();
    let first = r#"curl -s -d '{"tool": "shell", "request": "first"}' "$ONIT_TURN_URL/approval" -H "Authorization: Bearer $ONIT_TURN_TOKEN""#;
    let id = onit.start_task(&format!("{first} & pause; kill $!; approval second"));
    let abandoned = onit.wait_for_approval("first");

    onit.paused_turn(&id, 1).resume();

    onit.wait_for_approval("second");
    assert_eq!(onit.decide(&abandoned, true, "").status, 409);
}
