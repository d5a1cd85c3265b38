//! One slow thing stalls nothing else.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use actix_web::{HttpRequest, HttpResponse, web};
use tokio_util::sync::CancellationToken;

use crate::stand_in::server::Server;
use crate::support::*;

#[derive(Default)]
struct Count(AtomicUsize);

impl Count {
    /// Returns the count before this one.
    fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    fn get(&self) -> usize {
        self.0.load(SeqCst)
    }
}

#[test]
fn push_targets_that_hang_hold_up_no_other_of_the_same_caller_on_the_same_server() {
    let onit = Setup::embedded().with("push.allow_private", true).start();
    let (hung, answered) = (Arc::new(Count::default()), Arc::new(Count::default()));
    let server = serving({
        let (hung, answered) = (hung.clone(), answered.clone());
        async move |request: HttpRequest| {
            if request.path() == "/good" {
                answered.add();
                return HttpResponse::Ok().finish();
            }
            if request.path() == "/hung" {
                hung.add();
            }
            std::future::pending().await
        }
    });
    let subscribe = |task: &str, path: &str| {
        let config = json!({ "taskId": task, "url": format!("{}/{path}", server.url) });
        let made = onit.call("CreateTaskPushNotificationConfig", config);
        assert!(made["error"].is_null(), "{made}");
    };
    for task in 0..5 {
        let id = onit.start_task("echo done");
        for number in 0..8 {
            subscribe(&id, "hung");
            subscribe(&id, &format!("hung/{task}/{number}"));
        }
    }

    subscribe(&onit.start_task("echo done"), "good");

    wait_until("the push", || answered.get() > 0 && hung.get() >= 32);
    assert!(
        !onit.folder().log().contains("will be retried"),
        "it waited for a timeout"
    );
    assert_eq!(hung.get(), 32);
}

#[test]
fn a_peer_that_is_down_gets_no_more_calls_than_its_limit_and_holds_up_no_other() {
    const LIMIT: usize = 32;
    const FAILURES: usize = 8;
    let (calls, cards) = (Arc::new(Count::default()), Arc::new(Count::default()));
    let shows_its_card = CancellationToken::new();
    let down = serving({
        let (calls, cards, shows_its_card) = (calls.clone(), cards.clone(), shows_its_card.clone());
        async move |request: HttpRequest| {
            if request.path() != "/rpc" {
                cards.add();
                shows_its_card.cancelled().await;
                let url = format!("http://{}/rpc", request.connection_info().host());
                let interface =
                    json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
                return HttpResponse::Ok().json(json!({ "supportedInterfaces": [interface] }));
            }
            if calls.add() < FAILURES {
                return HttpResponse::ServiceUnavailable().finish();
            }
            std::future::pending().await
        }
    });
    let well = Setup::embedded().start();
    let onit = Setup::embedded()
        .with_peer("down", &down.url, "token")
        .with_peer("well", &well.url, "token")
        .start();
    let delegate_to_the_other = || {
        let id = onit.start_task("delegate well 'echo fine'");
        let woken = onit.paused_turn(&id, 2);
        assert_eq!(woken.results()[0]["text"], "fine");
        woken.complete("done");
    };
    let turn = onit.paused_turn(&onit.start_task("pause"), 1);
    for number in 0..2 * LIMIT {
        let work = json!({ "peer": "down", "text": number.to_string() });
        turn.call("delegate", work).json();
    }

    delegate_to_the_other();
    assert_eq!(cards.get(), 1);

    shows_its_card.cancel();
    wait_until("the limit", || calls.get() >= FAILURES + LIMIT);
    delegate_to_the_other();
    assert_eq!(calls.get(), FAILURES + LIMIT);
}

#[test]
fn a_reader_that_connected_during_start_up_is_dropped_when_it_stalls() {
    let onit = Setup::embedded().with("server.stall_seconds", 1).start();
    let id = onit.start_task("head -c 8000000 /dev/zero | tr '\\0' x");
    wait_until("the answer", || {
        onit.admin(&format!("/admin/tasks/{id}/brief")).json()["state"] == "completed"
    });
    let address = onit.url.replace("http://", "");
    let setup = onit.kill_keeping_its_port();
    // onit writes this file between binding and serving, and a pipe holds it up there.
    let pipe = setup.folder.join("journal.db.admin-address");
    fs::remove_file(&pipe).expect("the address file");
    assert!(
        Command::new("mkfifo")
            .arg(&pipe)
            .status()
            .expect("mkfifo")
            .success()
    );
    setup.write_config();
    let _starting = setup.run(&["--config", "config.toml"]);

    let mut stalled = wait_for("the port", || TcpStream::connect(&address).ok());
    write!(
        stalled,
        "GET /a2a/rest/tasks/{id} HTTP/1.1\r\nhost: {address}\r\n\r\n"
    )
    .expect("a request");
    fs::read(&pipe).expect("the address");

    stalled.peek(&mut [0]).expect("the answer's start");
    wait_until("a reset", || stalled.write_all(b"\r\n").is_err());
    assert_eq!(get(&format!("http://{address}/health")).send().status, 200);
}

fn serving(answer: impl AsyncFn(HttpRequest) -> HttpResponse + Clone + Send + 'static) -> Server {
    Server::start(move |app| {
        let answer = answer.clone();
        app.default_service(web::to(move |request| {
            let answer = answer.clone();
            async move { answer(request).await }
        }));
    })
}

#[test]
fn a_task_whose_record_is_damaged_fails_once_and_the_others_go_on() {
    let onit = Setup::embedded().start();
    let [damaged, whole] =
        [(); 2].map(|()| onit.start_task("[ $ONIT_ATTEMPT = 2 ] || pause; echo done"));
    onit.turn(&damaged, 1);
    onit.turn(&whole, 1);
    let setup = onit.kill();
    let journal = rusqlite::Connection::open(setup.folder.join("journal.db")).expect("a journal");
    let damage = "UPDATE tasks SET record = substr(record, 1, 40) WHERE id = ?";
    journal.execute(damage, [&damaged]).expect("a change");

    let onit = setup.start();

    onit.wait_for_state(&whole, "COMPLETED");
    let failed = onit.wait_for_state(&damaged, "FAILED");
    let said = failed["status"]["message"]["parts"][0]["text"].to_string();
    assert!(said.contains("could not go on with this task"), "{said}");
    onit.wait_until_idle();
    assert_eq!(
        (onit.runs(&damaged), &onit.inspect(&damaged)["state"]),
        (1, &json!("failed"))
    );
}
