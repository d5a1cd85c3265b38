//! What holds for any A2A input, in either version.

use a2a_types::Part;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    legacy,
    method::Method,
    requests::{CreatePushConfig, ListTasks, Params, SendMessage},
};
use crate::{
    a2a::parse_parts,
    arbitrary::{PLANTED, damaged},
};

fn send_params(parts: Value, role: &str) -> Value {
    let push = json!({
        "url": "https://a.example", "token": "t",
        "authentication": { "scheme": "Bearer", "schemes": ["Bearer"], "credentials": PLANTED },
    });
    json!({
        "message": { "messageId": "m", "taskId": "t", "contextId": "c", "role": role, "parts": parts, "metadata": {} },
        "configuration": { "historyLength": 1, "blocking": true, "taskPushNotificationConfig": push, "pushNotificationConfig": push },
    })
}

fn sends() -> impl Strategy<Value = Value> {
    let parts = json!([{ "text": PLANTED }, { "raw": "aGk", "filename": "a" }, { "url": "u" }, { "data": {} }]);
    let old_parts = json!([{ "kind": "text", "text": PLANTED }, { "kind": "file", "file": { "bytes": "aGk=" } }]);
    let upgrade = |params| legacy::upgrade_params(Method::SendMessage, params);
    prop_oneof![
        damaged(send_params(parts, "ROLE_USER")),
        damaged(send_params(old_parts, "user")).prop_map(upgrade),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1000))]

    #[test]
    fn a_message_that_is_taken_can_be_shown_to_any_client_and_a_refusal_quotes_nothing(params in sends()) {
        match SendMessage::parse(params) {
            Ok(request) => {
                let parts = json!(request.sending.message.parts);
                prop_assert_eq!(json!(parse_parts(parts.clone()).expect("parts")), parts.clone());
                prop_assert!(serde_json::from_value::<Vec<Part>>(parts.clone()).is_ok(), "{}", parts);
                let old = legacy::downgrade_task(json!({ "status": {}, "history": [{ "parts": parts }] }));
                prop_assert!(old["history"][0]["parts"][0]["kind"].is_string());
            }
            Err(error) => prop_assert!(!error.to_string().contains(PLANTED)),
        }
    }

    #[test]
    fn a_list_that_is_taken_has_a_page_of_a_size_that_is_allowed(params in damaged(json!({
        "status": "TASK_STATE_WORKING", "pageSize": 5, "pageToken": "1.1", "includeArtifacts": true,
        "statusTimestampAfter": "2026-01-01T00:00:00Z", "contextId": "c", "historyLength": 0,
    }))) {
        match ListTasks::parse(params) {
            Ok(list) => prop_assert!((1..=100).contains(&list.search.page_size)),
            Err(error) => prop_assert!(!error.to_string().contains(PLANTED)),
        }
    }

    #[test]
    fn a_push_config_that_is_taken_fits_in_headers(params in damaged(json!({
        "taskId": "t",
        "pushNotificationConfig": {
            "url": "https://a.example", "token": "t", "authentication": { "schemes": ["Bearer"], "credentials": "c" },
        },
    }))) {
        if let Ok(config) = CreatePushConfig::parse(legacy::upgrade_params(Method::CreatePushConfig, params)) {
            let target = config.target;
            for text in [target.token, target.scheme, target.credentials].into_iter().flatten() {
                prop_assert!(reqwest::header::HeaderValue::from_str(&text).is_ok());
            }
        }
    }
}
