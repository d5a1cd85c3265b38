//! 0.3 params as 1.0 has them. What is malformed stays so, for the usual checks to refuse.

use serde_json::Value;

use super::{each, object, take};
use crate::http::a2a::method::Method;

/// 0.3 lets a task's one config go unnamed, both when it is set and when it is asked for.
const UNNAMED_CONFIG: &str = "default";

pub fn upgrade_params(method: Method, mut params: Value) -> Value {
    let mut field = |name| take(&mut params, name);
    match method {
        Method::SendMessage | Method::SendStreamingMessage => object([
            ("message", field("message")),
            ("configuration", configuration(field("configuration"))),
        ]),
        Method::CreatePushConfig => push_config(field("pushNotificationConfig"), field("taskId")),
        Method::GetPushConfig | Method::ListPushConfigs | Method::DeletePushConfig => object([
            ("taskId", field("id")),
            ("id", config_id(field("pushNotificationConfigId"))),
        ]),
        _ => params,
    }
}

/// Only files are spelled differently. Clients that are halfway to 1.0 send these too.
pub fn upgrade_parts(parts: Value) -> Value {
    each(parts, part)
}

fn part(mut part: Value) -> Value {
    let mut file = take(&mut part, "file");
    if !file.is_object() {
        return part;
    }
    object([
        ("raw", take(&mut file, "bytes")),
        ("url", take(&mut file, "uri")),
        ("mediaType", take(&mut file, "mimeType")),
        ("filename", take(&mut file, "name")),
        ("metadata", take(&mut part, "metadata")),
    ])
}

fn configuration(mut configuration: Value) -> Value {
    let mut field = |name| take(&mut configuration, name);
    let push = match field("pushNotificationConfig") {
        Value::Null => Value::Null,
        config => push_config(config, Value::Null),
    };
    object([
        ("returnImmediately", (field("blocking") == false).into()),
        ("historyLength", field("historyLength")),
        ("taskPushNotificationConfig", push),
    ])
}

fn push_config(mut config: Value, task: Value) -> Value {
    let mut authentication = take(&mut config, "authentication");
    let authentication = object([
        ("scheme", take(&mut authentication, "schemes")[0].clone()),
        ("credentials", take(&mut authentication, "credentials")),
    ]);
    object([
        ("taskId", task),
        ("id", config_id(take(&mut config, "id"))),
        ("url", take(&mut config, "url")),
        ("token", take(&mut config, "token")),
        ("authentication", authentication),
    ])
}

fn config_id(id: Value) -> Value {
    if id.is_null() {
        UNNAMED_CONFIG.into()
    } else {
        id
    }
}
