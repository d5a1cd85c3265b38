//! Who writes an update's sentence, what they may see, and what they may say.

use std::sync::mpsc::{self, Receiver};

use actix_web::http::StatusCode;
use actix_web::{HttpRequest, HttpResponse, web};
use jiff::Timestamp;

use crate::stand_in::server::Server;
use crate::support::*;

#[test]
fn the_summarizer_sees_the_start_of_the_task_tool_names_and_its_last_sentence() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer("echo Comparing two files.")
        .start();
    let task = onit.submit(&format!("{}\npause", "é".repeat(2500)));
    let turn = onit.paused_turn(&task.id, 1);
    let long = "Z".repeat(100);
    let names = [
        "pushed_out",
        "t1",
        "t2",
        "t3",
        "t4",
        "t5",
        "Web  Search!",
        "web_search",
        "--fs.Read:",
        &long,
    ];
    for name in names {
        let report = json!({ "name": name, "input": "private-argument" });
        assert_eq!(turn.call("tool", report).status, 200);
    }

    assert_eq!(task.next_sentence(), "Comparing two files.");
    task.next_sentence();

    let inputs = onit.folder().read("summaries");
    let last = inputs.lines().last().expect("a call");
    let tools = json!([
        "t1",
        "t2",
        "t3",
        "t4",
        "t5",
        "web_search",
        "fs.read",
        "z".repeat(80)
    ]);
    assert_eq!(
        serde_json::from_str::<Value>(last).expect("JSON"),
        json!({ "task": "é".repeat(2000), "tools": tools, "previous": "Comparing two files." })
    );
    assert_eq!(onit.wait_for_phase(&task.id, "running")["tools"], tools);
    assert!(!onit.folder().has_kept("private-argument"));
}

#[test]
fn a_doubtful_sentence_is_replaced_and_a_long_one_is_cut() {
    let doubtful = [
        "",
        "I have finished the review.",
        "The build failed twice.",
        "I am blocked on the database.",
        "I need your input on the name.",
        "Running Grep over the sources.",
        "Reading https://example.invalid/notes now.",
        "Adding <b>bold</b> text.",
        "Ringing the \u{7} bell.",
        "Trying ghp_0123456789abcdefghijABCDEFGHIJ012345 on the server.",
    ];
    let inkbox = StandIn::start();
    // Each task's text names the file that holds its sentence.
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer(r#"cat "$(printf %s "$input" | grep -o 'sentence-[0-9]*')""#)
        .with("worker.max_concurrent", 16)
        .with("summary.max_concurrent", 16)
        .start();
    let mut files = (0..).map(|number| format!("sentence-{number}"));
    let mut task_saying = |sentence: &str| {
        let file = files.next().expect("a name");
        std::fs::write(onit.folder().join(&file), sentence).expect("a file");
        let task = onit.submit(&format!("pause # {file}"));
        onit.turn(&task.id, 1)
            .call("tool", json!({ "name": "grep" }));
        task
    };

    let replaced = doubtful.map(&mut task_saying);
    let wordy = task_saying(&"more ".repeat(30));
    let harmless = task_saying("Reading about the grepping habits of programmers.");
    let ready = Timestamp::now();

    for (task, sentence) in replaced.iter().zip(doubtful) {
        assert_eq!(task.sentence_due_after(ready), FALLBACK, "{sentence:?}");
    }
    assert_eq!(wordy.sentence_due_after(ready).matches("more").count(), 16);
    assert!(
        harmless
            .sentence_due_after(ready)
            .starts_with("Reading about")
    );
}

#[test]
fn a_summarizer_that_fails_is_not_quoted() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer("echo Reading the code.; exit 1")
        .start();

    assert_eq!(onit.submit("pause").next_sentence(), FALLBACK);
    assert!(!onit.folder().read("summaries").is_empty());
}

#[test]
fn a_late_summarizer_is_stopped_and_the_update_goes_without_it() {
    let inkbox = StandIn::start();
    let onit = hanging_summarizer(&inkbox)
        .with("summary.timeout_seconds", 0.3)
        .start();
    let task = onit.submit("pause");
    let summarizer = wait_for_summarizer(&onit);

    assert_eq!(task.wait_for(Update), format!("{FALLBACK} (1s elapsed)"));

    wait_until("the summarizer to end", || !is_running(summarizer));
}

#[test]
fn the_outcome_does_not_wait_for_a_summarizer() {
    let inkbox = StandIn::start();
    let onit = hanging_summarizer(&inkbox)
        .with("summary.timeout_seconds", 3600)
        .start();
    let task = onit.submit("pause; echo done");
    let summarizer = wait_for_summarizer(&onit);

    onit.paused_turn(&task.id, 1).resume();

    task.assert_completes_with("done");
    assert_eq!(task.story(), [Receipt, Outcome]);
    wait_until("the summarizer to end", || !is_running(summarizer));
}

#[test]
fn no_more_summarizers_run_at_once_than_allowed() {
    let inkbox = StandIn::start();
    let onit = Setup::inkbox(&inkbox)
        .with_updates_every_second()
        .with_summarizer("mkdir busy || echo yes >overlap; sleep 0.2; rmdir busy; echo Reading.")
        .with("summary.max_concurrent", 1)
        .start();

    let tasks = [(); 3].map(|()| onit.submit("pause"));

    for task in &tasks {
        task.wait_for(Update);
    }
    assert!(!onit.folder().read("summaries").is_empty());
    assert_eq!(onit.folder().read("overlap"), "");
}

#[test]
fn the_openai_summarizer_makes_one_isolated_call() {
    let (model, requests) = mock_model(StatusCode::OK, "Sorting the invoices.");
    let onit = using(&model).start();
    let task = onit.submit(&format!(
        "pause # invoices {} beyond-the-cut",
        "x".repeat(2000)
    ));

    assert_eq!(task.next_sentence(), "Sorting the invoices.");

    let (authorization, body) = requests.try_recv().expect("a request");
    assert_eq!(authorization, "Bearer model-key");
    assert_eq!(body["model"], "small-model");
    assert!(body.get("tools").is_none());
    let prompt = body["messages"].to_string();
    assert!(prompt.contains("invoices") && !prompt.contains("beyond-the-cut"));
    assert!(prompt.to_lowercase().contains("untrusted"), "{prompt}");
    assert!(!onit.folder().has_kept("model-key"));
}

#[test]
fn an_error_from_the_model_gives_the_fallback() {
    let (model, requests) = mock_model(StatusCode::TOO_MANY_REQUESTS, "Sorting the invoices.");
    let onit = using(&model).start();

    assert_eq!(onit.submit("pause").next_sentence(), FALLBACK);
    assert!(requests.try_recv().is_ok());
}

#[test]
fn a_model_that_refuses_a_parameter_is_asked_without_it_from_then_on() {
    let (seen, requests) = mpsc::channel();
    let complete = move |body: web::Json<Value>| {
        let refusals = [
            ("max_tokens", "unsupported_parameter"),
            ("temperature", "unsupported_value"),
            ("reasoning_effort", "unsupported_value"),
        ];
        let refusal = refusals.iter().find(|(name, _)| body.get(name).is_some());
        // The test may be over.
        let _ = seen.send(refusal.is_some());
        let has_room = body["max_completion_tokens"].as_u64() > Some(500);
        let message = json!({ "content": if has_room { "Sorting the invoices." } else { "" } });
        std::future::ready(match refusal {
            Some((name, code)) => {
                HttpResponse::BadRequest().json(json!({ "error": { "param": name, "code": code } }))
            }
            None => HttpResponse::Ok().json(json!({ "choices": [{ "message": message }] })),
        })
    };
    let model = Server::start(move |app| {
        app.route("/v1/chat/completions", web::post().to(complete.clone()));
    });
    let onit = using(&model).start();
    let task = onit.submit("pause");

    assert_eq!(
        [task.next_sentence(), task.next_sentence()],
        ["Sorting the invoices."; 2]
    );
    assert_eq!(requests.try_iter().filter(|refused| *refused).count(), 3);
}

fn hanging_summarizer(inkbox: &StandIn) -> Setup {
    Setup::inkbox(inkbox)
        .with_updates_every_second()
        .with_summarizer("echo $$ >>summarizer-pids; exec sleep 60")
}

fn wait_for_summarizer(onit: &Onit) -> Pid {
    wait_for("the summarizer to start", || {
        parse_pid(onit.folder().read("summarizer-pids").lines().next()?)
    })
}

fn using(model: &Server) -> Setup {
    Setup::inkbox(&StandIn::start())
        .with_updates_every_second()
        .with("summary.kind", "openai")
        .with("summary.base_url", format!("{}/v1", model.url))
        .with("summary.model", "small-model")
        .with("summary.api_key", "model-key")
}

/// A chat-completions endpoint, and the `Authorization` header and body of each request to it.
fn mock_model(status: StatusCode, sentence: &'static str) -> (Server, Receiver<(String, Value)>) {
    let (seen, requests) = mpsc::channel();
    let complete = move |request: HttpRequest, body: web::Json<Value>| {
        let header = request.headers().get("Authorization");
        let header = header.and_then(|it| it.to_str().ok()).unwrap_or_default();
        // The test may be over.
        let _ = seen.send((header.to_owned(), body.into_inner()));
        let message = json!({ "role": "assistant", "content": sentence });
        let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
        std::future::ready(HttpResponse::build(status).json(json!({ "choices": [choice] })))
    };
    let server = Server::start(move |app| {
        app.route("/v1/chat/completions", web::post().to(complete.clone()));
    });
    (server, requests)
}
