//! `onit callers`.

use crate::support::*;

#[test]
fn a_token_works_at_once_and_only_its_hash_is_kept() {
    let onit = Setup::embedded().start();
    assert_eq!(onit.offer("true"), 200);

    let token = onit.operate("callers add alice");

    assert!(token.len() > 40 && !token.contains(char::is_whitespace));
    assert_eq!(
        answer_of(&onit.holding(&token).run_in("c", "echo $ONIT_CALLER")),
        "alice"
    );
    assert_eq!(onit.offer("true"), 401);
    let listed = onit.operate("callers list");
    assert!(listed.contains("alice") && !listed.contains(&token));
    let onit = onit.kill().start();
    assert_eq!(onit.holding(&token).offer("true"), 200);
    assert!(!onit.folder().has_kept(&token[5..]));
}

#[test]
fn a_rotated_token_fails_at_once_its_streams_close_and_its_turn_goes_on() {
    let onit = Setup::embedded().start();
    let [old, bob] =
        ["alice", "bob"].map(|name| onit.holding(&onit.operate(&format!("callers add {name}"))));
    let [id, bobs] = [&old, &bob].map(|it| it.start_task("pause; echo done"));
    let turn = onit.paused_turn(&id, 1);
    let stream = old.rpc("SubscribeToTask", json!({ "id": id })).stream();
    let bobs_stream = bob.rpc("SubscribeToTask", json!({ "id": bobs })).stream();
    let waiting = std::thread::spawn({
        let call = old.rpc("SendMessage", user_message("pause"));
        move || call.send().body
    });
    wait_until("the third task", || {
        onit.actors()["supervisor"]["running"] == 3
    });

    let new = onit.holding(&onit.operate("callers rotate alice"));

    assert!(stream.map(|it| gist(&it)).all(|it| it != "COMPLETED"));
    assert!(!waiting.join().expect("an answer").contains("result"));
    assert_eq!(old.offer("true"), 401);
    turn.resume();
    assert_eq!((new.answer_to(&id), onit.runs(&id)), ("done".into(), 1));
    onit.paused_turn(&bobs, 1).resume();
    assert_eq!(
        bobs_stream.last().map(|it| gist(&it)).as_deref(),
        Some("COMPLETED")
    );
}

#[test]
fn removing_the_last_caller_never_opens_the_listener() {
    let onit = Setup::embedded().start();
    let token = onit.operate("callers add alice");

    onit.operate("callers remove alice");
    assert_eq!(
        [onit.holding(&token).offer("true"), onit.offer("true")],
        [401, 401]
    );
    let onit = onit.kill().start();
    assert_eq!(
        [onit.holding(&token).offer("true"), onit.offer("true")],
        [401, 401]
    );
    assert!(!onit.operate("send pwd").is_empty());
}

#[test]
fn nor_does_taking_it_out_of_the_file() {
    let mut onit = Setup::embedded()
        .with("callers.ci", "a-token-for-ci-00000")
        .start();

    onit.edit(|it| it.without("callers"));
    onit.operate("reload");

    assert_eq!(
        [
            onit.holding("a-token-for-ci-00000").offer("true"),
            onit.offer("true")
        ],
        [401, 401]
    );
    assert_eq!(onit.kill().start().offer("true"), 401);
}

#[test]
fn what_cannot_be_done_to_a_caller_is_explained() {
    let mut onit = Setup::embedded()
        .with("callers.ci", "a-token-for-ci-00000")
        .start();
    onit.operate("callers add alice");

    for (command, cause) in [
        ("add alice", "such a caller already"),
        ("add ci", "such a caller already"),
        ("add operator", "its own use"),
        ("add a/b", "a name is"),
        ("rotate ci", "in the config"),
        ("remove ci", "in the config"),
        ("remove bob", "no such caller"),
    ] {
        let error = onit.refuse(&format!("callers {command}"));
        assert!(error.contains(cause), "{command}: {error}");
    }
    onit.edit(|it| it.with("callers.alice", "another-token-000000"));
    assert!(onit.refuse("reload").contains("callers.alice repeats"));
}

#[test]
fn doctor_warns_of_a_short_token_and_of_one_that_looks_like_a_variable() {
    let setup = Setup::embedded()
        .with("callers.a", "hunter2")
        .with("callers.b", "${THE_TOKEN_OF_CALLER_B}");
    setup
        .clone()
        .with("callers.c", "a-token-that-is-long-enough")
        .write_config();

    let report = setup
        .run(&["doctor", "--config", "config.toml"])
        .wait()
        .stdout;

    assert!(
        report.contains("callers.a is a short token")
            && report.contains("callers.b looks like a variable"),
        "{report}"
    );
    assert!(!report.contains("callers.c") && !report.contains("hunter2"));
}

#[test]
fn a_removed_callers_name_goes_to_no_one_until_it_is_freed() {
    let mut onit = Setup::embedded()
        .with("callers.ci", "a-token-for-ci-00000")
        .start();
    onit.operate("callers add alex");
    onit.operate("callers remove alex");
    onit.edit(|it| it.without("callers"));
    let mut onit = onit.kill().start();

    assert!(
        onit.refuse("callers add alex")
            .contains("callers reuse alex")
    );
    onit.edit(|it| it.with("callers.ci", "another-token-000000"));
    assert!(onit.refuse("reload").contains("callers reuse ci"));

    for command in [
        "callers reuse alex",
        "callers add alex",
        "callers reuse ci",
        "reload",
    ] {
        onit.operate(command);
    }
    assert_eq!(onit.holding("another-token-000000").offer("true"), 200);
}

#[test]
fn a_caller_may_come_back_to_the_file_with_the_token_that_it_had() {
    let mut onit = Setup::embedded()
        .with("callers.ci", "a-token-for-ci-00000")
        .start();
    onit.edit(|it| it.without("callers"));
    onit.operate("reload");

    onit.edit(|it| it.with("callers.ci", "a-token-for-ci-00000"));
    onit.operate("reload");

    assert_eq!(onit.holding("a-token-for-ci-00000").offer("true"), 200);
}

#[test]
fn restoring_a_backup_revives_no_token() {
    let onit = Setup::embedded().start();
    let [removed, rotated] = ["alice", "bob"].map(|it| onit.operate(&format!("callers add {it}")));
    onit.operate("backup copy.db");
    onit.operate("callers remove alice");
    let new = onit.operate("callers rotate bob");
    let setup = onit.terminate();

    let restored = setup.shell(
        ".",
        "rm -f journal.db-wal journal.db-shm && mv copy.db journal.db",
    );

    assert_eq!(restored.code, Some(0));
    let onit = setup.start();
    assert_eq!(
        [removed, rotated, new].map(|it| onit.holding(&it).offer("true")),
        [401, 401, 200]
    );
}

#[test]
fn a_stream_ends_when_its_caller_is_taken_off_the_agent() {
    let mut onit = Setup::embedded().with_named_agent("api").start();
    let alice = onit.holding(&onit.operate("callers add alice")).at("api");
    let id = alice.start_task("pause");
    let stream = alice.rpc("SubscribeToTask", json!({ "id": id })).stream();

    onit.edit(|it| it.with("agents.api.callers", vec!["bob"]));
    onit.operate("reload");

    assert!(stream.map(|it| gist(&it)).all(|it| it != "COMPLETED"));
}
