//! Streams and blocking calls: what they carry, and how they end.

use std::io::Write;
use std::net::TcpStream;
use std::thread;

use crate::support::*;

fn gists(events: impl Iterator<Item = Value>) -> Vec<String> {
    events.map(|event| gist(&event)).collect()
}

#[test]
fn a_sender_sees_every_step_of_even_the_quickest_task() {
    let onit = Setup::embedded().start();

    let events = onit.rpc("SendStreamingMessage", user_message("echo done"));

    assert_eq!(
        gists(events.stream()),
        ["task SUBMITTED", "WORKING", "artifact", "COMPLETED"]
    );
}

#[test]
fn subscribers_get_a_snapshot_and_then_the_same_events_through_a_question() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause; outcome ask_caller 'Which branch?'");
    let turn = onit.paused_turn(&id, 1);
    let subscribe = |_| onit.rpc("SubscribeToTask", json!({ "id": id })).stream();
    let mut subscribers: Vec<_> = (0..20).map(subscribe).collect();

    drop(subscribers.pop());
    turn.resume();
    onit.wait_for_state(&id, "INPUT_REQUIRED");
    onit.call("SendMessage", follow_up(&id, "echo main"));

    let seen: Vec<Vec<Value>> = subscribers.into_iter().map(Iterator::collect).collect();
    assert!(seen.iter().all(|events| *events == seen[0]));
    assert_eq!(
        gists(seen[0].iter().cloned()).join(", "),
        "task WORKING, INPUT_REQUIRED, WORKING, WORKING, artifact, COMPLETED"
    );
    let late = onit.call("SubscribeToTask", json!({ "id": id }));
    assert_eq!(late["error"]["code"], -32004);
}

#[test]
fn a_quiet_stream_is_kept_alive_and_hanging_up_changes_nothing() {
    let onit = Setup::embedded().start();
    let request = user_message("pause; echo done");
    let mut events = onit.rpc("SendStreamingMessage", request).stream();
    let first = events.next().expect("a snapshot");
    let id = first["task"]["id"].as_str().expect("an id");

    while events.line().expect("an open stream") != ": ping\n" {}
    drop(events);

    onit.paused_turn(id, 1).resume();
    onit.wait_for_state(id, "COMPLETED");
}

#[test]
fn a_subscriber_that_reconnects_after_a_crash_sees_the_task_finish() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause; echo done");
    onit.turn(&id, 1);
    let _cut_off = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();

    let onit = onit.kill().start();
    let events = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();
    onit.paused_turn(&id, 2).resume();

    assert_eq!(gists(events), ["task WORKING", "artifact", "COMPLETED"]);
}

#[test]
fn a_reader_that_stalls_is_dropped_and_delays_no_one() {
    let onit = Setup::embedded().with("server.stall_seconds", 1).start();
    let id = onit.start_task("pause; head -c 8000000 /dev/zero | tr '\\0' x");
    let turn = onit.paused_turn(&id, 1);
    let address = onit.url.replace("http://", "");
    let mut stalled = TcpStream::connect(&address).expect("a connection");
    let path = format!("/a2a/rest/tasks/{id}:subscribe");
    write!(stalled, "GET {path} HTTP/1.1\r\nhost: {address}\r\n\r\n").expect("a request");
    stalled.peek(&mut [0]).expect("the stream's start");
    let reading = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();

    turn.resume();

    assert_eq!(gists(reading), ["task WORKING", "artifact", "COMPLETED"]);
    wait_until("a reset", || stalled.write_all(b"\r\n").is_err());
}

#[test]
fn at_shutdown_streams_end_and_blocking_calls_return_the_task_as_it_stands() {
    let onit = Setup::embedded().with("shutdown.grace_seconds", 0).start();
    let blocking = onit.rpc("SendMessage", user_message("pause"));
    let blocking = thread::spawn(move || blocking.send().json());
    let id = wait_for("the task", || {
        Some(onit.actors()["tasks"][0]["task_id"].as_str()?.to_owned())
    });
    onit.paused_turn(&id, 1);
    let events = onit.rpc("SubscribeToTask", json!({ "id": id })).stream();

    let _stopped = onit.terminate();

    assert_eq!(gists(events), ["task WORKING"]);
    let answer = blocking.join().expect("an answer");
    assert_eq!(gist(&answer["result"]), "task WORKING");
}
