//! Faults of the machine: a full disk, no file descriptors, and clients that never finish.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use crate::support::*;

#[test]
#[ignore = "mounts a small disk, which takes user namespaces"]
fn a_full_disk_refuses_new_work_keeps_results_and_recovers_when_space_returns() {
    let mount = r#"mkdir disk && mount -t tmpfs -o size=4m none disk && exec "$@""#;
    let onit = Setup::embedded()
        .with("journal.path", "disk/journal.db")
        .under(&[
            "unshare",
            "--map-root-user",
            "--mount",
            "sh",
            "-c",
            mount,
            "sh",
        ])
        .start();
    let running = onit.start_task("pause; echo kept");
    let turn = onit.paused_turn(&running, 1);
    let filler = format!("/proc/{}/cwd/disk/filler", onit.pid().as_raw_nonzero());
    let filled = io::copy(
        &mut io::repeat(0),
        &mut File::create(&filler).expect("a file"),
    );
    assert_eq!(
        filled.map_err(|it| it.kind()),
        Err(io::ErrorKind::StorageFull)
    );

    let refused = embedded_event("created", "m1", "echo later");
    onit.webhook(&refused).send().assert_try_later();
    assert_eq!(onit.health(), 503);
    turn.resume();
    wait_until("the result to be held", || {
        onit.inspect(&running)["actor"]["waiting_for"] == "the journal, which cannot be written"
    });
    fs::remove_file(filler).expect("the file");

    let task = onit.wait_for_state(&running, "COMPLETED");
    assert_eq!(task["artifacts"][0]["parts"][0]["text"], "kept");
    assert_eq!((onit.runs(&running), onit.health()), (1, 200));
    assert_eq!(onit.webhook(&refused).send().result(), "admitted");
    onit.wait_for_state("t1", "COMPLETED");
}

#[test]
fn running_out_of_file_descriptors_delays_tasks_and_fails_none() {
    let onit = Setup::embedded().with("worker.max_concurrent", 1).start();
    let first = onit.start_task("pause; echo done");
    let turn = onit.paused_turn(&first, 1);
    let second = onit.start_task("echo done");
    onit.wait_for_phase(&second, "queued");
    let none = Rlimit {
        current: Some(3),
        ..getrlimit(Resource::Nofile)
    };
    let host = turn.host();
    let limit = |to| {
        let set = |pid| prlimit(Some(pid), Resource::Nofile, to).expect("a limit");
        set(host);
        set(onit.pid())
    };
    let plenty = limit(none);

    turn.resume();
    wait_until("a turn to find none", || {
        onit.folder().log().contains("short of")
    });
    let _waiting = TcpStream::connect(onit.url.replace("http://", "")).expect("the backlog");
    wait_until("a refused connection", || {
        onit.folder().log().contains("accepting connection")
    });
    limit(plenty);

    for id in [first, second] {
        onit.wait_for_state(&id, "COMPLETED");
        assert_eq!(onit.runs(&id), 1);
    }
}

#[test]
fn clients_that_never_finish_a_request_delay_no_one() {
    let onit = Setup::embedded().with("server.stall_seconds", 3600).start();
    let stalled = stall(&onit);

    let served = onit.call("SendMessage", user_message("echo done"));

    assert_eq!(gist(&served["result"]), "task COMPLETED");
    let in_its_body = stalled.last().expect("a client");
    in_its_body.set_nonblocking(true).expect("a socket");
    assert_eq!(
        in_its_body.peek(&mut [0]).map_err(|it| it.kind()),
        Err(io::ErrorKind::WouldBlock)
    );
}

#[test]
fn clients_that_never_finish_a_request_are_dropped() {
    let onit = Setup::embedded().with("server.stall_seconds", 1).start();

    for mut client in stall(&onit) {
        client
            .set_read_timeout(Some(Duration::from_secs(30)))
            .expect("a timeout");
        let mut answer = String::new();
        client
            .read_to_string(&mut answer)
            .expect("the end of the connection");
        assert!(answer.starts_with("HTTP/1.1 408"), "{answer}");
    }
}

/// A hundred clients that stop before, in or after their headers.
fn stall(onit: &Onit) -> Vec<TcpStream> {
    let address = onit.url.replace("http://", "");
    let half_a_body =
        |path| format!("POST {path} HTTP/1.1\r\nhost: {address}\r\ncontent-length: 9\r\n\r\n{{");
    let beginnings = [
        String::new(),
        "POST /a2a HTTP/1.1\r\nho".into(),
        half_a_body("/webhook"),
        half_a_body("/a2a"),
        half_a_body("/a2a/rest/message:send"),
    ];
    let open = |beginning: &String| {
        let mut client = TcpStream::connect(&address).expect("a connection");
        client.write_all(beginning.as_bytes()).expect("a write");
        client
    };
    beginnings.iter().cycle().take(100).map(open).collect()
}
