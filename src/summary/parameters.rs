//! The parameters of a chat completion. Models differ in which they take, and their names do not
//! tell, so onit learns it from their answers.

use serde::Serialize;
use serde_json::Value;

/// Room for the longest sentence allowed, and an early end for a model that rambles.
const TOKENS_FOR_A_SENTENCE: u32 = 48;
/// Reasoning counts against the same limit, and comes first.
const TOKENS_WITH_REASONING: u32 = 2048;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Parameters {
    #[serde(skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_completion_tokens: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    temperature: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<&'static str>,
}

/// What every compatible server knows. Some ignore the newer name for the limit.
impl Default for Parameters {
    fn default() -> Self {
        Self {
            max_tokens: Some(TOKENS_FOR_A_SENTENCE),
            max_completion_tokens: None,
            temperature: Some(0),
            reasoning_effort: None,
        }
    }
}

impl Parameters {
    /// What to try instead, if this reply shows that they do not suit the model.
    /// No change is ever undone, so the tries come to an end.
    pub fn adapted_to(self, reply: &Value) -> Option<Self> {
        let error = &reply["error"];
        // A gateway may pass on the message alone.
        let message = error["message"].as_str().unwrap_or_default();
        let names = |name: &str| error["param"] == name || message.contains(name);
        let is_unsupported =
            error["code"] == "unsupported_parameter" || message.contains("support");

        let mut next = self;
        if names("max_tokens") && is_unsupported && next.max_tokens.take().is_some() {
            // OpenAI's models that refuse it are the ones that reason.
            next.max_completion_tokens = Some(TOKENS_WITH_REASONING);
            next.reasoning_effort = Some("low");
        }
        next.temperature.take_if(|_| names("temperature"));
        next.reasoning_effort.take_if(|_| names("reasoning_effort"));
        if ran_out_before_a_word(&reply["choices"][0]) {
            next.max_tokens = next.max_tokens.and(Some(TOKENS_WITH_REASONING));
        }
        (next != self).then_some(next)
    }
}

fn ran_out_before_a_word(choice: &Value) -> bool {
    let text = choice["message"]["content"].as_str().unwrap_or_default();
    choice["finish_reason"] == "length" && text.trim().is_empty()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_model_that_spent_the_limit_on_reasoning_gets_more_room_once() {
        let reply =
            json!({ "choices": [{ "finish_reason": "length", "message": { "content": null } }] });

        let roomy = Parameters::default().adapted_to(&reply).expect("a change");

        assert_eq!(
            json!(roomy),
            json!({ "max_tokens": 2048, "temperature": 0 })
        );
        assert_eq!(roomy.adapted_to(&reply), None);
    }

    #[test]
    fn other_errors_change_nothing() {
        for message in ["max_tokens is too large", "The model is not supported"] {
            let reply = json!({ "error": { "message": message } });
            assert_eq!(Parameters::default().adapted_to(&reply), None);
        }
    }
}
