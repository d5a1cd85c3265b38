//! Ways to give onit work: Inkbox's signed webhooks, plain ones, and A2A calls.

use jiff::Timestamp;
use serde_json::{Value, json};
use uuid::Uuid;

use super::{
    http::{Request, Response, post},
    onit::Onit,
    wait::wait_for,
};
use crate::stand_in::{SIGNING_KEY, Task, webhook::signature_headers};

/// With Inkbox as the authority.
impl Onit {
    /// Creates a task at Inkbox and has onit admit it.
    #[track_caller]
    pub fn submit(&self, text: &str) -> Task {
        let inkbox = self.setup.inkbox.as_ref().expect("an Inkbox setup");
        let task = inkbox.create(text);
        self.admit(&task);
        task
    }

    #[track_caller]
    pub fn follow_up(&self, task: &Task, text: &str) {
        task.follow_up(text);
        // A read of onit's own, such as the one after a restart, may find it first.
        let result = self.deliver(&task.message_event()).result();
        assert!(["admitted", "duplicate"].contains(&&*result), "{result}");
    }

    /// Cancels the task at Inkbox and tells onit.
    #[track_caller]
    pub fn cancel(&self, task: &Task) {
        task.set_state("canceled");
        assert_eq!(self.deliver(&task.cancel_event()).result(), "canceled");
    }

    /// Announces the task's latest caller message, which must be news.
    #[track_caller]
    pub fn admit(&self, task: &Task) {
        assert_eq!(self.deliver(&task.message_event()).result(), "admitted");
    }

    /// Takes an unrelated task from webhook to outcome: the later event for a test in which onit
    /// stays busy. Whatever onit was about to do by mistake has had its chance by then.
    #[track_caller]
    pub fn run_another_task(&self) {
        self.submit("echo unrelated")
            .assert_completes_with("unrelated");
    }

    #[track_caller]
    pub fn deliver(&self, event: &Value) -> Response {
        self.deliver_signed(&event.to_string(), SIGNING_KEY, 0)
    }

    #[track_caller]
    pub fn deliver_signed(&self, body: &str, key: &str, skew_seconds: i64) -> Response {
        self.signed_webhook(body, key, skew_seconds).send()
    }

    pub fn signed_webhook(&self, body: &str, key: &str, skew_seconds: i64) -> Request {
        let sent_at = Timestamp::now().as_second() + skew_seconds;
        let mut request = self.webhook(body);
        for (name, value) in signature_headers(key, sent_at, body) {
            request = request.header(name, &value);
        }
        request
    }
}

/// A caller at one agent's embedded inbox. An [`Onit`] stands for the anonymous one at `[worker]`.
#[derive(Clone)]
pub struct Client {
    pub url: String,
    pub(super) token: Option<String>,
}

impl Client {
    pub fn at(&self, agent: &str) -> Self {
        Self {
            url: format!("{}/agents/{agent}", self.url),
            ..self.clone()
        }
    }

    pub fn holding(&self, token: &str) -> Self {
        Self {
            token: Some(token.into()),
            ..self.clone()
        }
    }

    fn post(&self, path: &str, body: impl ToString) -> Request {
        let request = post(&format!("{}{path}", self.url), body);
        match &self.token {
            Some(token) => request.bearer(token),
            None => request,
        }
    }

    /// The status with which a new task is answered.
    pub fn offer(&self, text: &str) -> u16 {
        self.rpc("SendMessage", without_waiting(user_message(text)))
            .send()
            .status
    }

    /// An unsigned webhook, not yet sent.
    pub fn webhook(&self, body: impl ToString) -> Request {
        self.post("/webhook", body)
    }

    /// A JSON-RPC call, not yet sent.
    pub fn rpc(&self, method: &str, params: Value) -> Request {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.post("/a2a", call).header("A2A-Version", "1.0")
    }

    /// The whole JSON-RPC response to a call.
    #[track_caller]
    pub fn call(&self, method: &str, params: Value) -> Value {
        self.rpc(method, params).send().json()
    }

    /// Starts a task over A2A without waiting for it, and returns its id.
    #[track_caller]
    pub fn start_task(&self, text: &str) -> String {
        let answer = self.call("SendMessage", without_waiting(user_message(text)));
        let id = answer["result"]["task"]["id"].as_str();
        id.expect("a task").to_owned()
    }

    /// Adds a message to a task over A2A, without waiting.
    #[track_caller]
    pub fn say(&self, task_id: &str, text: &str) {
        let answer = self.call("SendMessage", without_waiting(follow_up(task_id, text)));
        assert_eq!(answer["error"], Value::Null);
    }

    /// Waits for the task to complete, and returns its answer.
    #[track_caller]
    pub fn answer_to(&self, task_id: &str) -> String {
        answer_of(&self.wait_for_state(task_id, "COMPLETED")).into()
    }

    /// Runs a task in this context, and returns it once it has stopped.
    #[track_caller]
    pub fn run_in(&self, context: &str, text: &str) -> Value {
        self.run_with(context, text, json!({}))
    }

    /// The same, with this as its message's metadata.
    #[track_caller]
    pub fn run_with(&self, context: &str, text: &str, metadata: Value) -> Value {
        let mut params = user_message(text);
        params["message"]["metadata"] = metadata;
        params["message"]["contextId"] = context.into();
        self.call("SendMessage", params)["result"]["task"].take()
    }

    /// Polls `GetTask` until the task is in `TASK_STATE_<state>`, and returns it.
    #[track_caller]
    pub fn wait_for_state(&self, task_id: &str, state: &str) -> Value {
        let state = format!("TASK_STATE_{state}");
        wait_for(&state, || {
            let task = self.call("GetTask", json!({ "id": task_id }))["result"].take();
            (task["status"]["state"] == state).then_some(task)
        })
    }
}

#[track_caller]
pub fn answer_of(task: &Value) -> &str {
    let last = task["artifacts"].as_array().and_then(|all| all.last());
    let answer = last.and_then(|it| it["parts"][0]["text"].as_str());
    answer.unwrap_or_else(|| panic!("no answer in {task}"))
}

#[track_caller]
pub fn id_of(task: &Value) -> &str {
    let id = task["id"].as_str().or(task["task_id"].as_str());
    id.unwrap_or_else(|| panic!("no id in {task}"))
}

/// The cause of a task that must have failed.
#[track_caller]
pub fn failure_of(task: &Value) -> &str {
    assert_eq!(task["status"]["state"], "TASK_STATE_FAILED", "{task}");
    status_text(task)
}

/// The text of a task's status message.
pub fn status_text(task: &Value) -> &str {
    let text = task["status"]["message"]["parts"][0]["text"].as_str();
    text.unwrap_or_default()
}

/// The params of a `SendMessage`.
pub fn user_message(text: &str) -> Value {
    let id = Uuid::new_v4().to_string();
    json!({ "message": { "messageId": id, "role": "ROLE_USER", "parts": [{ "text": text }] } })
}

pub fn follow_up(task_id: &str, text: &str) -> Value {
    let mut params = user_message(text);
    params["message"]["taskId"] = task_id.into();
    params
}

pub fn without_waiting(mut params: Value) -> Value {
    params["configuration"]["returnImmediately"] = true.into();
    params
}

/// A stream's or a notification's event in a word or two, such as `task SUBMITTED` or `WORKING`.
pub fn gist(event: &Value) -> String {
    let state = |holder: &Value| {
        let state = holder["status"]["state"].as_str();
        state.map(|state| state.replace("TASK_STATE_", ""))
    };
    let snapshot = state(&event["task"]).map(|state| format!("task {state}"));
    let artifact = event.get("artifactUpdate").map(|_| "artifact".into());
    let known = snapshot.or(artifact).or(state(&event["statusUpdate"]));
    known.unwrap_or_else(|| event.to_string())
}

/// A webhook as one would write it by hand for the embedded inbox, about the task `t1`.
pub fn embedded_event(event: &str, message_id: &str, text: &str) -> Value {
    json!({
        "event_type": format!("a2a.task.{event}"),
        "data": {
            "task_id": "t1",
            "context_id": "c1",
            "message_id": message_id,
            "parts": [{ "text": text }],
        },
    })
}
