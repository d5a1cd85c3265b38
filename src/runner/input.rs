//! A caller's messages, and peers' results, as a command reads them.

use onit_actors::model::{Message, Part, PeerResult};
use serde_json::json;

/// Each part starts a line, and a blank line separates messages.
pub fn render(messages: &[Message]) -> String {
    let paragraphs: Vec<String> = messages.iter().map(paragraph).collect();
    let mut input = paragraphs.join("\n\n");
    // Text stays exactly as it is, but `read` in a shell wants a line of JSON to be ended.
    let last = messages.last().and_then(|message| message.parts.last());
    if last.is_some_and(|part| part.text().is_none()) {
        input.push('\n');
    }
    input
}

pub fn render_results(results: &[PeerResult]) -> String {
    let line = |result| format!("{}\n", json!(result));
    results.iter().map(line).collect()
}

/// For a message whose files were those of an earlier turn.
pub fn without_bytes(message: &Message) -> Message {
    let mut message = message.clone();
    for part in &mut message.parts {
        part.0.remove("raw");
    }
    message
}

pub fn paragraph(message: &Message) -> String {
    let lines: Vec<String> = message.parts.iter().map(line).collect();
    lines.join("\n")
}

fn line(part: &Part) -> String {
    match (part.text(), part.0.get("data")) {
        (Some(text), _) => text.to_owned(),
        (None, Some(data)) => data.to_string(),
        // A URL is passed on as it was given. onit never fetches one.
        (None, None) => json!(part).to_string(),
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use onit_actors::model::Role;
    use serde_json::Value;

    use super::*;

    fn message(parts: Value) -> Message {
        Message {
            id: "m".into(),
            role: Role::Caller,
            parts: serde_json::from_value(parts).expect("parts"),
            created_at: Timestamp::UNIX_EPOCH,
        }
    }

    #[test]
    fn text_is_passed_as_it_is() {
        assert_eq!(render(&[message(json!([{ "text": " a\nb " }]))]), " a\nb ");
    }

    #[test]
    fn data_and_files_are_lines_of_json_and_messages_are_paragraphs() {
        let first = message(json!([{ "text": "Review" }, { "data": { "pr": 7 } }]));
        let second = message(json!([{ "url": "file:a.diff" }]));

        assert_eq!(
            render(&[first, second]),
            "Review\n{\"pr\":7}\n\n{\"url\":\"file:a.diff\"}\n"
        );
    }
}
