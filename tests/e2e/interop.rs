//! Other programs as they really call, and as they really answer.

use std::future::ready;
use std::io::{Read, Write};
use std::net::TcpStream;

use actix_web::{HttpRequest, HttpResponse, web};

use crate::stand_in::server::Server;
use crate::support::*;

const HALVED: &str = "echo a\u{fffd}";

#[test]
fn a_client_that_knows_one_url_finds_the_card_and_the_endpoint() {
    let onit = Setup::embedded().start();
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "ListTasks" });

    for base in ["", "/a2a", "/a2a/", "/a2a/rest"] {
        for name in ["agent-card.json", "agent.json"] {
            let card = get(&format!("{}{base}/.well-known/{name}", onit.url)).send();
            assert_eq!(card.json()["url"], format!("{}/a2a", onit.url));
        }
    }
    for path in ["/", "/a2a/"] {
        let answer = post(&format!("{}{path}", onit.url), &call).send();
        assert_eq!(answer.json()["result"]["totalSize"], 0);
    }
    let from_a_page = post(&onit.url, &call).header("Origin", "https://a.example");
    assert_eq!(from_a_page.send().status, 403);
}

#[test]
fn a_1_0_call_may_keep_the_spellings_of_0_3() {
    let onit = Setup::embedded().start();
    let parts = json!([
        { "kind": "file", "file": { "bytes": "aGk=", "name": "a.txt" } },
        { "kind": "text", "text": "echo done" },
    ]);
    let send = json!({ "message": { "messageId": "m1", "role": "user", "parts": parts } });

    let sent = post(&format!("{}/a2a/rest/message:send/", onit.url), send);
    let sent = sent.header("A2A-Version", "1").send().json();

    assert_eq!(gist(&sent), "task COMPLETED");
    assert_eq!(sent["task"]["history"][0]["parts"][0]["filename"], "a.txt");
    let listed = onit.call("ListTasks", json!({ "status": "completed" }));
    assert_eq!(listed["result"]["totalSize"], 1);
}

#[test]
fn head_is_answered_like_get_on_every_listener_and_ends_on_a_stream() {
    let onit = Setup::embedded().start();
    let id = onit.start_task("pause");
    let turn = onit.paused_turn(&id, 1);
    let turns = turn.env("ONIT_TURN_URL").expect("the turn's URL");
    let token = turn.env("ONIT_TURN_TOKEN").expect("the turn's token");

    for (url, expected) in [
        (format!("{}/health", onit.url), "content-length: 15"),
        (format!("{}/.well-known/agent.json", onit.url), "etag: "),
        (
            format!("{}/a2a/rest/tasks/{id}:subscribe", onit.url),
            "text/event-stream",
        ),
        (format!("{}/", onit.admin_url), "text/html"),
        (
            format!("{}/admin/tasks", onit.admin_url),
            "application/json",
        ),
        (format!("{turns}/peers"), "application/json"),
    ] {
        let answer = whole_answer_to_head(&url, &token);
        assert!(
            answer.starts_with("HTTP/1.1 200") && answer.contains(expected),
            "{url}: {answer}"
        );
        assert_eq!(answer.split_once("\r\n\r\n").map(|it| it.1), Some(""));
    }
}

#[test]
fn half_an_emoji_from_a_caller_costs_no_task() {
    let onit = Setup::embedded().start();
    let message = || without_waiting(user_message("echo a😀"));
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": message() });

    for (path, body, id_at) in [
        (
            "webhook",
            embedded_event("created", "m1", "echo a😀"),
            "/task/id",
        ),
        ("a2a", call, "/result/task/id"),
        ("a2a/rest/message:send", message(), "/task/id"),
    ] {
        let body = body.to_string().replace('😀', r"\ud83d");
        let answer = post(&format!("{}/{path}", onit.url), body).send().json();

        let id = answer.pointer(id_at).and_then(Value::as_str);
        let task = onit.wait_for_state(id.unwrap_or("t1"), "COMPLETED");
        assert_eq!(task["history"][0]["parts"][0]["text"], HALVED);
    }
}

#[test]
fn half_an_emoji_from_inkbox_or_a_peer_costs_no_task() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with("delegation.poll_seconds", 0.1)
        .start();
    inkbox.always(|_| true, Fault::CutEmoji);

    onit.submit("echo a😀").assert_completes_with("a\u{fffd}");

    let task = onit.submit("delegate reviewer Hello.");
    let sent = wait_for("the peer's task", || inkbox.sent_tasks().pop());
    sent.add_worker_message("echo a😀");
    sent.set_state("completed");
    assert_eq!(onit.paused_turn(&task.id, 2).results()[0]["text"], HALVED);
}

#[test]
fn a_peer_may_ask_for_the_token_for_its_card_and_wrap_tasks_the_other_way() {
    for (header, value) in [
        ("authorization", "Bearer peer-token"),
        ("x-api-key", "peer-token"),
    ] {
        let peer = peer_with_a_private_card(header, value);
        let onit = Setup::embedded()
            .with_peer("b", &peer.url, "peer-token")
            .start();

        let id = onit.start_task("delegate b Hello.");

        let woken = onit.paused_turn(&id, 2);
        assert_eq!(woken.results()[0]["text"], "Reviewed.");
        assert_eq!(
            woken.get("peers")["peers"][0]["description"],
            "Knows [token]."
        );
    }
}

#[test]
fn a_card_that_redirects_is_not_followed_with_the_token() {
    let elsewhere = Receiver::answering("200 OK");
    let moved = elsewhere.url.clone();
    let peer = Server::start(move |app| {
        let moved = moved.clone();
        app.default_service(web::to(move |request: HttpRequest| {
            ready(match request.headers().contains_key("authorization") {
                true => HttpResponse::Found()
                    .insert_header(("Location", &*moved))
                    .finish(),
                false => HttpResponse::Unauthorized().finish(),
            })
        }));
    });
    let onit = Setup::embedded()
        .with_peer("b", &peer.url, "peer-token")
        .start();

    let id = onit.start_task("delegate b Hello.");

    let result = &onit.paused_turn(&id, 2).results()[0];
    assert!(result["text"].to_string().contains("302"), "{result}");
}

/// It answers a send with a bare task, and a read with a wrapped one.
fn peer_with_a_private_card(header: &'static str, value: &'static str) -> Server {
    let card = move |request: HttpRequest| {
        if request.headers().get(header).is_none_or(|it| it != value) {
            return ready(HttpResponse::Unauthorized().finish());
        }
        let url = format!("http://{}/rpc", request.connection_info().host());
        let interface =
            json!({ "url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0" });
        let card =
            json!({ "description": "Knows peer-token.", "supportedInterfaces": [interface] });
        ready(HttpResponse::Ok().json(card))
    };
    let rpc = async |call: web::Json<Value>| {
        let task = |state| {
            let artifact = json!({ "artifactId": "a", "parts": [{ "text": "Reviewed." }] });
            json!({ "id": "t9", "status": { "state": state }, "artifacts": [artifact] })
        };
        let result = match call["method"].as_str() {
            Some("SendMessage") => task("TASK_STATE_WORKING"),
            _ => json!({ "task": task("TASK_STATE_COMPLETED") }),
        };
        web::Json(json!({ "jsonrpc": "2.0", "id": call["id"], "result": result }))
    };
    Server::start(move |app| {
        app.route("/rpc", web::post().to(rpc))
            .default_service(web::to(card));
    })
}

/// All that the server writes before it closes. An HTTP client would stop at the headers.
fn whole_answer_to_head(url: &str, token: &str) -> String {
    let url: url::Url = url.parse().expect("a URL");
    let (host, path) = (url.authority(), url.path());
    let mut socket = TcpStream::connect(host).expect("a connection");
    socket
        .set_read_timeout(Some(std::time::Duration::from_secs(60)))
        .expect("a timeout");
    let headers = format!("host: {host}\r\nauthorization: Bearer {token}\r\nconnection: close");
    write!(socket, "HEAD {path} HTTP/1.1\r\n{headers}\r\n\r\n").expect("a request");
    let mut answer = String::new();
    socket.read_to_string(&mut answer).expect("an end");
    answer
}
