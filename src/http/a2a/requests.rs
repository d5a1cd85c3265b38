//! The parameters of each operation, checked. They are the same in every binding.

use jiff::Timestamp;
use onit_actors::model::{TaskId, TaskState};
use serde_json::Value;
use url::Url;

use super::{error::Error, legacy};
use crate::{
    a2a::{fields::Fields, ids, parse_parts},
    authority::embedded::{Cursor, PushTarget, Search, SendRequest, StoredMessage},
    base::new_id,
};

const DEFAULT_PAGE_SIZE: usize = 50;
const MAX_PAGE_SIZE: usize = 100;
/// What common servers take in a URL or a header.
const MAX_HEADER_BYTES: usize = 8 * 1024;
/// The states in the order of their numbers, which start at 1.
const STATES: [TaskState; 8] = [
    TaskState::Submitted,
    TaskState::Working,
    TaskState::Completed,
    TaskState::Failed,
    TaskState::Canceled,
    TaskState::InputRequired,
    TaskState::Rejected,
    TaskState::AuthRequired,
];

pub trait Params: Sized {
    fn read(params: Fields) -> Result<Self, String>;

    fn parse(params: Value) -> Result<Self, Error> {
        Fields::of(params, "params")
            .and_then(Self::read)
            .map_err(Error::InvalidParams)
    }
}

pub struct SendMessage {
    pub sending: SendRequest,
    pub return_immediately: bool,
    pub history_length: Option<usize>,
}

impl Params for SendMessage {
    fn read(mut params: Fields) -> Result<Self, String> {
        let mut message = Fields::of(params.take("message").unwrap_or_default(), "message")?;
        let mut configuration = params.nested("configuration")?;
        if !message.take("role").is_some_and(|role| is_user(&role)) {
            return Err("role must be the user's".into());
        }
        let push = configuration.take("taskPushNotificationConfig");
        let push = push.map(|push| push_target(Fields::of(push, "taskPushNotificationConfig")?));
        let parts = legacy::upgrade_parts(message.take("parts").unwrap_or_default());
        let sending = SendRequest {
            push: push.transpose()?,
            task: message.id("taskId")?,
            context: message.id("contextId")?,
            message: StoredMessage {
                id: message.required_id("messageId")?,
                parts: parse_parts(parts)?,
                metadata: message.object("metadata")?,
                extensions: message.texts("extensions")?,
                reference_task_ids: message.texts("referenceTaskIds")?,
            },
        };
        Ok(Self {
            sending,
            return_immediately: configuration.flag("returnImmediately")?,
            history_length: configuration.count("historyLength")?,
        })
    }
}

/// An enum may come as its number, or as 0.3 spells it.
fn is_user(role: &Value) -> bool {
    let name = role.as_str().unwrap_or_default().to_lowercase();
    role == 1 || name == "role_user" || name == "user"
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

pub struct NamedTask(pub TaskId);

impl Params for NamedTask {
    fn read(mut params: Fields) -> Result<Self, String> {
        params.required_id("id").map(Self)
    }
}

pub struct ListTasks {
    pub search: Search,
    pub include_artifacts: bool,
}

impl Params for ListTasks {
    fn read(mut params: Fields) -> Result<Self, String> {
        let since = params.filled_text("statusTimestampAfter")?;
        let since = since.map(|since| since.parse::<Timestamp>()).transpose();
        let search = Search {
            context: params.id("contextId")?,
            state: params.take("status").map_or(Ok(None), state)?,
            changed_since: since.map_err(|_| "statusTimestampAfter must be an RFC 3339 time")?,
            after: params.filled_text("pageToken")?.map(cursor).transpose()?,
            page_size: params.count("pageSize")?.unwrap_or(DEFAULT_PAGE_SIZE),
            messages: params.count("historyLength")?,
        };
        if !(1..=MAX_PAGE_SIZE).contains(&search.page_size) {
            return Err(format!("pageSize must be from 1 to {MAX_PAGE_SIZE}"));
        }
        Ok(Self {
            search,
            include_artifacts: params.flag("includeArtifacts")?,
        })
    }
}

pub fn page_token(cursor: Cursor) -> String {
    format!("{}.{}", cursor.updated_at, cursor.key)
}

fn cursor(token: String) -> Result<Cursor, &'static str> {
    let read = |(updated_at, key): (&str, &str)| {
        let (updated_at, key) = (updated_at.parse().ok()?, key.parse().ok()?);
        Some(Cursor { updated_at, key })
    };
    token
        .split_once('.')
        .and_then(read)
        .ok_or("pageToken is not one that this agent gave")
}

fn state(given: Value) -> Result<Option<TaskState>, &'static str> {
    let given = given.as_str().map_or_else(|| given.to_string(), Into::into);
    if matches!(&*given, "" | "0" | "TASK_STATE_UNSPECIFIED") {
        return Ok(None);
    }
    // 0.3 has `input-required` for `TASK_STATE_INPUT_REQUIRED`.
    let name = given.to_lowercase().replace('-', "_");
    let name = name.strip_prefix("task_state_").unwrap_or(&name);
    let is_given = |(number, state): &(u8, TaskState)| {
        given == number.to_string() || name == state.to_string()
    };
    let (_, state) = (1..)
        .zip(STATES)
        .find(is_given)
        .ok_or("status must be a task state")?;
    Ok(Some(state))
}

pub struct CreatePushConfig {
    pub task: TaskId,
    pub target: PushTarget,
}

impl Params for CreatePushConfig {
    fn read(mut params: Fields) -> Result<Self, String> {
        Ok(Self {
            task: params.required_id("taskId")?,
            target: push_target(params)?,
        })
    }
}

pub struct NamedPushConfig {
    pub task: TaskId,
    pub id: String,
}

impl Params for NamedPushConfig {
    fn read(mut params: Fields) -> Result<Self, String> {
        Ok(Self {
            task: params.required_id("taskId")?,
            id: params.required_id("id")?,
        })
    }
}

pub struct ListPushConfigs {
    pub task: TaskId,
    pub page_size: usize,
    /// The last id of the page before.
    pub after: String,
}

impl Params for ListPushConfigs {
    fn read(mut params: Fields) -> Result<Self, String> {
        let page_size = params.count("pageSize")?.filter(|size| *size > 0);
        Ok(Self {
            task: params.required_id("taskId")?,
            page_size: page_size.unwrap_or(DEFAULT_PAGE_SIZE),
            after: params.text("pageToken")?.unwrap_or_default(),
        })
    }
}

fn push_target(mut config: Fields) -> Result<PushTarget, String> {
    let url = config
        .text("url")?
        .filter(|url| url.len() <= MAX_HEADER_BYTES);
    let url = url.and_then(|url| Url::parse(&url).ok());
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut authentication = config.nested("authentication")?;
    let target = PushTarget {
        id: config.id("id")?.unwrap_or_else(new_id),
        url: url.ok_or("url must be an http or https URL of at most 8 KiB")?,
        token: header_value(&mut config, "token")?,
        scheme: header_value(&mut authentication, "scheme")?,
        credentials: header_value(&mut authentication, "credentials")?,
        is_legacy: false,
    };
    ids::check_for_url(&target.id, "a push config's id")?;
    if target.credentials.is_some() && target.scheme.is_none() {
        return Err("credentials need a scheme".into());
    }
    Ok(target)
}

fn header_value(fields: &mut Fields, name: &str) -> Result<Option<String>, String> {
    let fits = |text: &str| {
        text.len() <= MAX_HEADER_BYTES && text.bytes().all(|b| matches!(b, b' '..=b'~'))
    };
    match fields.filled_text(name)? {
        Some(text) if !fits(&text) => {
            Err(format!("{name} must be one line of ASCII, at most 8 KiB"))
        }
        text => Ok(text),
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

        assert_eq!(
            (request.sending.task, request.sending.context),
            (None, None)
        );
        assert_eq!(
            (request.return_immediately, request.history_length),
            (true, Some(2))
        );
    }

    #[test]
    fn unusable_ids_and_counts_are_refused() {
        for params in [
            json!({ "id": "" }),
            json!({ "id": "t".repeat(ids::MAX_BYTES + 1) }),
            json!({ "id": "t1", "historyLength": -1 }),
        ] {
            assert!(GetTask::parse(params).is_err());
        }
    }
}
