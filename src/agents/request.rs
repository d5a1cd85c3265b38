//! What an agent asks to do, as its approver is shown it.

use onit_actors::model::Decision;
use serde_json::{Map, Value, json};

/// The fields that are easier to read with their own line breaks and quotes.
const BODIES: [&str; 2] = ["command", "content"];

/// The agent's own id for a request, which the answer must carry.
#[derive(Clone, Debug, PartialEq)]
pub struct RequestId(pub Value);

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub tool: String,
    pub text: String,
}

impl Request {
    /// A line of JSON for each field. One may follow as it is: last, so that it cannot pass for another.
    pub fn new(tool: impl Into<String>, mut fields: Map<String, Value>) -> Self {
        let is_text = |name: &&str| fields.get(*name).is_some_and(Value::is_string);
        let body = BODIES.into_iter().find(is_text);
        let body = body.and_then(|name| fields.remove_entry(name));
        let given = fields.iter().filter(|(_, value)| !value.is_null());
        let mut lines: Vec<_> = given
            .map(|(name, value)| format!("{}: {value}", name.escape_debug()))
            .collect();
        if let Some((name, Value::String(text))) = body {
            lines.push(format!("{name}, to the end:\n{text}"));
        }
        Self {
            tool: tool.into(),
            text: lines.join("\n"),
        }
    }
}

/// What the model is told of a request that was not approved.
pub fn denial(decision: &Decision) -> String {
    match decision.reason.as_str() {
        "" => "The approver denied the request. Do not try it another way.".into(),
        reason => format!(
            "The approver denied the request, and said: {}",
            json!(reason)
        ),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::from_value;

    use super::*;

    #[test]
    fn no_field_can_pass_for_another() {
        let fields = json!({
            "command": "echo \"a\"\ndescription: rm x",
            "description": "safe\ncommand: ls",
            "reason": null,
        });

        let request = Request::new("Bash", from_value(fields).expect("an object"));

        assert_eq!(
            request.text,
            "description: \"safe\\ncommand: ls\"\ncommand, to the end:\necho \"a\"\ndescription: rm x"
        );
    }
}
