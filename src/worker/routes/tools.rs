//! The tools that onit offers an agent's model.

use onit_actors::model::Intent;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Bearer, OutcomeBody, Refusal};

const OUTCOME_TOOLS: [(&str, Intent, &str); 3] = [
    (
        "complete",
        Intent::Complete,
        "Finish the task, and send its result to the caller. The caller sees nothing else of your work, so make it whole.",
    ),
    (
        "ask_caller",
        Intent::AskCaller,
        "Ask the caller for something that you cannot go on without. The answer comes in a later turn.",
    ),
    (
        "fail",
        Intent::Fail,
        "End the task as one that cannot be done, and tell the caller why.",
    ),
];

#[derive(Deserialize)]
struct OutcomeArguments {
    text: String,
    #[serde(default)]
    artifacts: Value,
}

pub fn list() -> Vec<Value> {
    let describe = |(name, _, description)| {
        json!({
            "name": name,
            "description": description,
            "inputSchema": {
                "type": "object",
                "properties": {
                    "text": { "type": "string", "description": "What the caller reads" },
                    "artifacts": artifacts_schema(),
                },
                "required": ["text"],
            },
            // Claude Code otherwise hides a tool from the model until it searches for one.
            "_meta": { "anthropic/alwaysLoad": true },
        })
    };
    OUTCOME_TOOLS.map(describe).into()
}

fn artifacts_schema() -> Value {
    let part = json!({
        "type": "object",
        "description": "Exactly one of these",
        "properties": {
            "text": { "type": "string" },
            "data": { "type": "object", "additionalProperties": true },
            "path": { "type": "string", "description": "A file in your working folder, to be sent whole" },
            "url": { "type": "string" },
        },
    });
    json!({
        "type": "array",
        "description": "Files, data or documents to send beside the text, if there are any",
        "items": {
            "type": "object",
            "properties": { "name": { "type": "string" }, "parts": { "type": "array", "items": part } },
            "required": ["parts"],
        },
    })
}

/// What the model is told, or `None` if there is no such tool.
pub async fn call(
    bearer: &Bearer,
    name: &str,
    arguments: Value,
) -> Option<Result<String, Refusal>> {
    let (_, intent, _) = OUTCOME_TOOLS
        .into_iter()
        .find(|(known, ..)| *known == name)?;
    Some(name_outcome(bearer, intent, arguments).await)
}

async fn name_outcome(
    bearer: &Bearer,
    intent: Intent,
    arguments: Value,
) -> Result<String, Refusal> {
    let OutcomeArguments { text, artifacts } =
        serde_json::from_value(arguments).map_err(|error| Refusal::Malformed(error.to_string()))?;
    let body = OutcomeBody {
        intent,
        text,
        artifacts,
    };
    body.name(bearer).await?;
    Ok("The caller will get this. Your turn is over: use no more tools.".into())
}
