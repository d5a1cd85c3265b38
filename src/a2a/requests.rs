//! The parameters of each operation, checked. They are the same in every binding.

use onit_actors::model::{ContextId, TaskId};
use serde_json::Value;

use super::{error::Error, fields::Fields, parse_parts};
use crate::authority::embedded::Letter;

pub trait Params: Sized {
    fn read(params: Fields) -> Result<Self, String>;

    fn parse(params: Value) -> Result<Self, Error> {
        Fields::of(params, "params")
            .and_then(Self::read)
            .map_err(Error::InvalidParams)
    }
}

pub struct SendMessage {
    pub task: Option<TaskId>,
    pub context: Option<ContextId>,
    pub letter: Letter,
    pub return_immediately: bool,
    pub history_length: Option<usize>,
    pub wants_push: bool,
}

impl Params for SendMessage {
    fn read(mut params: Fields) -> Result<Self, String> {
        let mut message = Fields::of(params.take("message").unwrap_or_default(), "message")?;
        let mut configuration = params.nested("configuration")?;
        // An enum may come as its number.
        if !message
            .take("role")
            .is_some_and(|role| role == "ROLE_USER" || role == 1)
        {
            return Err("role must be ROLE_USER".into());
        }
        Ok(Self {
            task: message.id("taskId")?,
            context: message.id("contextId")?,
            letter: Letter {
                id: message.required_id("messageId")?,
                parts: parse_parts(message.take("parts").unwrap_or_default())?,
                metadata: message.object("metadata")?,
                extensions: message.texts("extensions")?,
                reference_task_ids: message.texts("referenceTaskIds")?,
            },
            return_immediately: configuration.flag("returnImmediately")?,
            history_length: configuration.count("historyLength")?,
            wants_push: configuration.take("taskPushNotificationConfig").is_some(),
        })
    }
}

pub struct GetTask {
    pub id: TaskId,
    pub history_length: Option<usize>,
}

impl Params for GetTask {
    fn read(mut params: Fields) -> Result<Self, String> {
        Ok(Self {
            id: params.required_id("id")?,
            history_length: params.count("historyLength")?,
        })
    }
}

pub struct CancelTask {
    pub id: TaskId,
}

impl Params for CancelTask {
    fn read(mut params: Fields) -> Result<Self, String> {
        Ok(Self {
            id: params.required_id("id")?,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_spelling_that_protojson_allows_is_read() {
        let request = SendMessage::parse(json!({
            "message": {
                "message_id": "m1", "role": 1, "parts": [{ "text": "hi" }],
                "taskId": "", "context_id": null, "novelty": true,
            },
            "configuration": { "return_immediately": true, "historyLength": "2" },
        }))
        .expect("a request");

        assert_eq!((request.task, request.context), (None, None));
        assert_eq!(
            (request.return_immediately, request.history_length),
            (true, Some(2))
        );
    }

    #[test]
    fn unusable_ids_and_counts_are_refused() {
        for params in [
            json!({ "id": "" }),
            json!({ "id": "t\u{0}1" }),
            json!({ "id": "t".repeat(257) }),
            json!({ "id": "t1", "historyLength": -1 }),
        ] {
            assert!(GetTask::parse(params).is_err());
        }
    }
}
