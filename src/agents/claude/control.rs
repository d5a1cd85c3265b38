//! Claude Code's own requests. It waits for ever on one that gets no answer.

use onit_actors::model::Decision;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::agents::{
    dialogue::Step,
    request::{Request, RequestId, denial},
};

#[derive(Deserialize)]
pub struct ControlRequest {
    pub request_id: Value,
    #[serde(default)]
    request: Value,
}

#[derive(Deserialize)]
struct ToolUse {
    subtype: String,
    tool_name: String,
    input: Map<String, Value>,
}

impl ControlRequest {
    pub fn into_step(self, asks: bool) -> Step {
        let id = self.request_id;
        match serde_json::from_value::<ToolUse>(self.request) {
            Ok(asked) if asks && asked.subtype == "can_use_tool" => {
                Step::Ask(RequestId(id), Request::new(asked.tool_name, asked.input))
            }
            _ => respond(
                json!({"subtype": "error", "request_id": id, "error": "no one is there to ask"}),
            ),
        }
    }
}

pub fn answer(RequestId(id): &RequestId, decision: &Decision) -> Step {
    let response = match decision.approved {
        true => json!({"behavior": "allow"}),
        false => json!({"behavior": "deny", "message": denial(decision)}),
    };
    respond(json!({"subtype": "success", "request_id": id, "response": response}))
}

fn respond(response: Value) -> Step {
    Step::Say(json!({"type": "control_response", "response": response}))
}
