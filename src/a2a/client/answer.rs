//! Reading an agent's answer. Agents differ in what they wrap a result in.

use a2a_types::{SendMessageResponse, Task};
use reqwest::Response;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Error, MAX_ANSWER_BYTES};
use crate::base::{json, received::off_thread_if_large};

const MALFORMED: Error = Error::NotA2a("its result is malformed");

pub type Parse = fn(&[u8]) -> serde_json::Result<Value>;

pub async fn read_json(response: Response) -> Result<Value, Error> {
    read_with(response, json::parse, Ok).await
}

/// `shape` gives a successful answer its type, which may mean decoding large files.
pub async fn read_with<T: Send + 'static>(
    mut response: Response,
    parse: Parse,
    shape: fn(Value) -> Result<T, Error>,
) -> Result<T, Error> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(Error::TooLarge);
        }
    }
    let read = move |body: Vec<u8>| match (response.status().is_success(), parse(&body)) {
        (true, Ok(answer)) => shape(answer),
        (true, Err(_)) => Err(Error::NotA2a("its answer is not JSON")),
        (false, answer) => Err(Error::of(&response, &answer.unwrap_or(json!({})))),
    };
    off_thread_if_large(body.len(), move || read(body)).await
}

/// The result of a send or an event of a stream, with or without JSON-RPC's envelope.
pub fn result<T: DeserializeOwned>(mut answer: Value) -> Result<T, Error> {
    if let Some(message) = answer["error"]["message"].as_str() {
        return Err(Error::named_in(&answer).unwrap_or(Error::Refused(message.into())));
    }
    let result = answer.get_mut("result").map(Value::take);
    T::deserialize(wrapped(result.unwrap_or(answer))).map_err(|_| MALFORMED)
}

pub fn task(answer: Value) -> Result<Task, Error> {
    match result(answer)? {
        SendMessageResponse::Task(task) => Ok(task),
        SendMessageResponse::Message(_) => Err(MALFORMED),
    }
}

/// A2A wraps a task in the results of some calls and not of others, and agents mix them up.
fn wrapped(result: Value) -> Value {
    let has = |name| result.get(name).is_some();
    let mut result = if has("id") && has("status") {
        Value::from_iter([("task", result)])
    } else if has("messageId") {
        Value::from_iter([("message", result)])
    } else {
        result
    };
    // A2A makes it optional, and the official types do not.
    if let Some(Value::Object(task)) = result.get_mut("task") {
        task.entry("contextId").or_insert("".into());
    }
    result
}

#[cfg(test)]
mod tests {
    use a2a_types::StreamResponse;

    use super::*;

    #[test]
    fn a_task_is_found_wrapped_or_bare_in_either_binding() {
        let bare = json!({ "id": "t1", "status": { "state": "TASK_STATE_WORKING" } });
        for shape in [json!({ "task": bare }), bare] {
            for answer in [json!({ "jsonrpc": "2.0", "id": 1, "result": shape }), shape] {
                assert_eq!(task(answer.clone()).expect("a task").id, "t1");
                assert!(matches!(result(answer), Ok(StreamResponse::Task(_))));
            }
        }
        assert_eq!(task(json!({ "result": [] })).err(), Some(MALFORMED));
    }
}
