//! `onit send`, against a real gateway.

use std::fs;

use crate::support::*;

#[test]
fn progress_goes_to_stderr_and_the_answer_alone_to_stdout() {
    let onit = Setup::embedded().with_updates_every_second().start();
    let client = send(&onit, &["pause; echo done"]);

    wait_until("a live update", || client.stderr().contains("s elapsed)"));
    onit.paused_turn(&only_task(&onit), 1).resume();

    let exit = client.wait();
    assert_eq!((exit.code, exit.stdout.as_str()), (Some(0), "done\n"));
    assert_eq!(exit.stderr.matches("received.").count(), 1, "{exit:?}");
}

#[test]
fn a_failed_task_exits_with_1() {
    let onit = Setup::embedded().start();

    let exit = send(&onit, &["outcome fail 'No such branch.'"]).wait();

    assert_eq!(exit.code, Some(1));
    assert!(format!("{exit:?}").contains("No such branch."));
}

#[test]
fn a_question_exits_with_3_and_is_answered_with_the_task_id() {
    let onit = Setup::embedded().start();
    let client = send(&onit, &["pause; outcome ask_caller 'Which branch?'"]);
    let id = only_task(&onit);
    onit.paused_turn(&id, 1).resume();

    let asked = client.wait();
    assert_eq!(
        (asked.code, asked.stdout.as_str()),
        (Some(3), "Which branch?\n")
    );
    assert!(asked.stderr.contains(&id));

    let answered = send(&onit, &["echo main", "--task", &id]).wait();
    assert_eq!(
        (answered.code, answered.stdout.as_str()),
        (Some(0), "main\n")
    );
}

#[test]
fn a_canceled_task_exits_with_4() {
    let onit = Setup::embedded().start();
    let client = send(&onit, &["pause"]);
    let id = only_task(&onit);
    onit.turn(&id, 1);

    onit.cancel_as_operator(&id);

    assert_eq!(client.wait().code, Some(4));
}

#[test]
fn json_output_is_the_task_in_the_context_that_was_asked_for() {
    let onit = Setup::embedded().start();

    let exit = send(&onit, &["echo done", "--context", "release", "--json"]).wait();

    let task: Value = serde_json::from_str(&exit.stdout).expect("JSON alone");
    assert_eq!(task["status"]["state"], "TASK_STATE_COMPLETED");
    assert_eq!(task["contextId"], "release");
}

#[test]
fn a_token_is_passed_on_and_its_lack_is_explained() {
    let onit = Setup::embedded().with("callers.ci", "ci-token").start();

    let refused = send(&onit, &["echo done"]).wait();
    let accepted = send(&onit, &["echo $ONIT_CALLER", "--token", "ci-token"]).wait();

    assert_eq!(refused.code, Some(1));
    assert!(refused.stderr.contains("token"), "{refused:?}");
    assert_eq!(accepted.stdout, "ci\n");
}

#[test]
fn the_config_file_gives_the_address_and_the_token_that_onit_made() {
    let onit = Setup::embedded()
        .with("server.public_url", "https://agents.invalid")
        .start();
    let setup = onit.setup.clone().with("server.listen", address(&onit));
    setup.write_config();

    let exit = setup
        .run(&["send", "echo done", "--config", "config.toml"])
        .wait();

    assert_eq!(
        (exit.code, exit.stdout.as_str()),
        (Some(0), "done\n"),
        "{exit:?}"
    );
}

#[test]
fn the_client_waits_out_a_crash_of_the_gateway() {
    let onit = Setup::embedded().start();
    let client = send(&onit, &["pause; echo done"]);
    let id = only_task(&onit);
    onit.turn(&id, 1);
    wait_until("the receipt", || client.stderr().contains("received."));

    let onit = onit.kill_keeping_its_port().start();

    onit.paused_turn(&id, 2).resume();
    let exit = client.wait();
    assert_eq!((exit.code, exit.stdout.as_str()), (Some(0), "done\n"));
    assert_eq!(exit.stderr.matches("received.").count(), 1, "{exit:?}");
}

#[test]
fn a_server_that_is_no_agent_is_an_error_that_names_it() {
    let not_an_agent = StandIn::start();
    let setup = Setup::embedded();

    let exit = setup
        .run(&["send", "hello", "--to", not_an_agent.url()])
        .wait();

    assert_eq!(exit.code, Some(1));
    assert!(exit.stderr.contains(not_an_agent.url()), "{exit:?}");
}

#[test]
fn a_file_goes_out_and_comes_back_without_replacing_one_that_is_there() {
    let onit = Setup::embedded().start();
    let bytes: Vec<u8> = (0..=255).collect();
    fs::write(onit.folder().join("all bytes.bin"), &bytes).expect("a file");
    fs::write(onit.folder().join("copy.bin"), "mine").expect("a file");
    let client = send(&onit, &["--file", "all bytes.bin", "--save", "."]);
    let id = only_task(&onit);
    let turn = onit.paused_turn(&id, 1);
    let part: Value = serde_json::from_str(&turn.input()).expect("a file part");
    let received = part["path"].as_str().expect("a path");
    fs::copy(received, onit.folder().join("out")).expect("a copy");

    let artifacts = json!([{ "parts": [{ "path": "out", "filename": "../copy.bin" }] }]);
    turn.call(
        "outcome",
        json!({ "intent": "complete", "text": "Copied.", "artifacts": artifacts }),
    );

    assert_eq!(client.wait().stdout, "Copied.\n");
    assert_eq!(onit.folder().read("copy.bin"), "mine");
    assert_eq!(fs::read(onit.folder().join("2-copy.bin")).ok(), Some(bytes));
}

#[test]
fn the_text_may_come_on_stdin() {
    let onit = Setup::embedded().start();
    let binary = env!("CARGO_BIN_EXE_onit");

    // The worker is the one at hand that has a shell.
    let script = format!(
        r"printf '\357\273\277echo piped\n' | '{binary}' send --to {}",
        onit.url
    );

    assert_eq!(send(&onit, &[&script]).wait().stdout, "piped\n");
    let nothing = send(&onit, &[]).wait();
    assert!(nothing.stderr.contains("nothing to send"), "{nothing:?}");
}

fn send(onit: &Onit, args: &[&str]) -> Process {
    onit.setup
        .run(&[&["send", "--to", &onit.url], args].concat())
}

fn address(onit: &Onit) -> String {
    onit.url.replace("http://", "")
}

fn only_task(onit: &Onit) -> String {
    wait_for("the task", || {
        onit.actors()["tasks"][0]["task_id"]
            .as_str()
            .map(str::to_owned)
    })
}
