//! One real onit, `a`, delegating to another, `b`.

use crate::support::*;

const TOKEN: &str = "a-token-for-b-0000";

fn pair(adjust_a: impl FnOnce(Setup) -> Setup) -> (Onit, Onit) {
    let b = Setup::embedded().with("callers.a", TOKEN);
    let b = b.with_updates_every_second().start();
    let a = adjust_a(Setup::embedded().with_peer("b", &b.url, TOKEN));
    (a.start(), b)
}

/// Has `a` delegate `script` and park. Returns the ids of its task and of `b`'s.
#[track_caller]
fn delegate(a: &Onit, script: &str) -> (String, String) {
    let id = a.start_task(&format!(r#"delegate b "{script}"; echo waiting"#));
    let theirs = wait_for("the peer's task", || {
        let actor = a.wait_for_phase(&id, "parked");
        Some(actor["delegations"][0]["task_id"].as_str()?.to_owned())
    });
    (id, theirs)
}

fn updates(onit: &Onit, id: &str) -> Vec<String> {
    let messages = onit.inspect(id)["messages"].take();
    let texts = messages
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|it| it["text"].as_str());
    texts
        .filter(|text| text.ends_with("s elapsed)"))
        .map(Into::into)
        .collect()
}

/// From `b`'s question to `a`'s outcome. `b`'s `run`th run is paused, and about to ask.
#[track_caller]
fn converse(a: &Onit, b: &Onit, (id, theirs): &(String, String), run: usize) {
    b.paused_turn(theirs, run).resume();
    let asked = a.paused_turn(id, 2);
    let question = json!({
        "delegation": 1, "peer": "b", "task_id": theirs, "state": "input_required", "text": "Which?",
    });
    assert_eq!(asked.results(), [question]);
    assert_eq!(asked.env("ONIT_TURN").as_deref(), Some("2"));
    let answer = json!({ "peer": "b", "task_id": theirs, "text": "echo reviewed" });
    asked.call("delegate", answer).json();
    asked.resume();

    let told = a.paused_turn(id, 3);
    let result = &told.results()[0];
    assert_eq!(result["state"], "completed");
    told.complete(result["text"].as_str().expect("a text"));

    let task = a.wait_for_state(id, "COMPLETED");
    assert_eq!(task["artifacts"][0]["parts"][0]["text"], "reviewed");
    a.wait_until_idle();
    assert_eq!((a.runs(id), b.runs(theirs)), (3, run + 1));
}

const ASKS: &str = "pause; outcome ask_caller 'Which?'";

#[test]
fn updates_wake_nothing_and_a_question_and_a_result_wake_once_each() {
    let (a, b) = pair(Setup::with_updates_every_second);
    let ids = delegate(&a, ASKS);

    wait_until("five updates", || updates(&b, &ids.1).len() >= 5);

    assert_eq!(a.runs(&ids.0), 1);
    assert_eq!(a.actors()["supervisor"]["running"], 0);
    let own = updates(&a, &ids.0).pop().expect("an update");
    assert!(own.contains("waiting on delegated work"), "{own}");
    converse(&a, &b, &ids, 1);
}

#[test]
fn the_requester_can_be_killed_while_it_is_parked() {
    let (a, b) = pair(|a| a.with("worker.max_attempts", 1));
    let ids = delegate(&a, ASKS);

    let a = a.kill().start();

    converse(&a, &b, &ids, 1);
}

#[test]
fn the_peer_can_be_killed_while_it_works() {
    let (a, b) = pair(|a| a);
    let ids = delegate(&a, ASKS);
    b.paused_turn(&ids.1, 1);

    let stopped = b.kill_keeping_its_port();
    wait_until("a failed poll", || {
        a.actors()["tasks"][0]["delegations"][0]["error"].is_string()
    });

    converse(&a, &stopped.start(), &ids, 2);
}

#[test]
fn a_cancel_reaches_the_peer_even_if_both_are_killed_first() {
    let (a, b) = pair(|a| a);
    let (id, theirs) = delegate(&a, "pause");
    let stopped = b.kill_keeping_its_port();

    a.call("CancelTask", json!({ "id": id }));
    let (a, b) = (a.kill().start(), stopped.start());

    wait_until("the cancel", || {
        b.knows(&theirs) && b.inspect(&theirs)["state"] == "canceled"
    });
    a.wait_until_idle();
    assert_eq!(a.runs(&id), 1);
}

#[test]
fn a_worker_that_fails_cancels_what_it_delegated() {
    let (a, b) = pair(|a| a);
    let id = a.start_task("delegate b pause; pause; exit 1");
    let turn = a.paused_turn(&id, 1);
    let theirs = wait_for("the peer's task", || {
        Some(
            turn.get("delegations")["delegations"][0]["task_id"]
                .as_str()?
                .to_owned(),
        )
    });
    let their_turn = b.paused_turn(&theirs, 1);

    turn.resume();

    their_turn.wait_until_gone();
    assert_eq!(b.inspect(&theirs)["state"], "canceled");
}

#[test]
fn a_parked_task_holds_neither_the_only_slot_nor_its_context() {
    let (a, _b) = pair(|a| a.with("worker.max_concurrent", 1));
    let (id, _) = delegate(&a, "pause");
    let mut sibling = user_message("echo served");
    sibling["message"]["contextId"] = a.inspect(&id)["context_id"].take();

    let served = a.call("SendMessage", sibling);

    assert_eq!(gist(&served["result"]), "task COMPLETED");
    a.wait_for_phase(&id, "parked");
}

#[test]
fn the_worker_can_name_only_peers_and_never_sees_their_credentials() {
    let (a, b) = pair(|a| a);
    let turn = a.paused_turn(&a.start_task("pause"), 1);

    let listed = turn.get("peers");
    for stranger in ["nobody", &b.url] {
        let refused = turn.call("delegate", json!({ "peer": stranger, "text": "echo no" }));
        assert_eq!(refused.status, 404);
    }
    turn.call(
        "delegate",
        json!({ "peer": "b", "text": "cat config.toml" }),
    );
    let text = wait_for("the result", || {
        Some(
            turn.get("delegations")["delegations"][0]["text"]
                .as_str()?
                .to_owned(),
        )
    });

    assert_eq!(listed["peers"][0]["reachable"], true);
    assert!(text.contains(r#"a = "[token]""#), "{text}");
    assert!(!listed.to_string().contains(&b.url) && !a.folder().has_kept(TOKEN));
}

#[test]
fn a_peer_that_rejects_the_token_wakes_the_worker_with_the_cause() {
    let b = Setup::embedded().with("callers.a", TOKEN).start();
    let a = Setup::embedded().with_peer("b", &b.url, "wrong").start();

    let id = a.start_task("delegate b 'echo no'");

    let result = &a.paused_turn(&id, 2).results()[0];
    assert_eq!(result["state"], "failed");
    assert!(result["text"].to_string().contains("needs a token"));
}

#[test]
fn an_agent_that_delegates_to_itself_is_stopped_by_the_hop_count() {
    let script = r#"[ "$ONIT_TURN" = 1 ] || exec echo unwound
        curl --silent --data '{"peer": "me", "text": "again"}' "$ONIT_TURN_URL/delegate" \
            --header "Authorization: Bearer $ONIT_TURN_TOKEN""#;
    let first = Setup::embedded().start();
    let url = first.url.clone();
    let onit = first
        .kill_keeping_its_port()
        .with_peer("me", &url, TOKEN)
        .with("worker.command", vec!["sh", "-c", script])
        .with("worker.max_concurrent", 1)
        .start();

    onit.call("SendMessage", user_message("go"));

    let all = onit.call("ListTasks", json!({}))["result"].take();
    assert_eq!(all["totalSize"], 5);
    assert!(all["tasks"][4].to_string().contains("too many delegations"));
}
