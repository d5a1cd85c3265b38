//! A caller's messages, and peers' results, as a command reads them.

use onit_actors::{
    journal::{ContentReader, Journal, JournalError},
    model::{Message, Part, PeerResult},
};
use serde::Serialize;
use serde_json::json;

/// A message as text, in which each part starts a line.
pub struct Paragraph {
    pub text: String,
    /// Some line is data, or describes a file.
    pub has_json: bool,
    ends_with_json: bool,
}

/// Most messages are short text, for which the journal need not be read.
pub async fn read_all(
    messages: Vec<Message>,
    journal: &Journal,
) -> Result<Vec<Paragraph>, JournalError> {
    if let Some(all) = messages.iter().map(Paragraph::of_short_text).collect() {
        return Ok(all);
    }
    let read = move |db: &_| {
        let all = messages.iter();
        all.map(|it| Paragraph::read(it, ContentReader(db)))
            .collect()
    };
    journal.read(read).await
}

impl Paragraph {
    fn of_short_text(message: &Message) -> Option<Self> {
        let lines = message.parts.iter().map(|part| part.text()?.inline());
        Some(Self {
            text: lines.collect::<Option<Vec<_>>>()?.join("\n"),
            has_json: false,
            ends_with_json: false,
        })
    }

    pub fn read(message: &Message, content: ContentReader<'_>) -> rusqlite::Result<Self> {
        let mut paragraph = Self {
            text: String::new(),
            has_json: false,
            ends_with_json: false,
        };
        for (index, part) in message.parts.iter().enumerate() {
            let text = part.text().map(|text| content.text(text)).transpose()?;
            paragraph.ends_with_json = text.is_none();
            paragraph.has_json |= text.is_none();
            let line = text.map_or_else(|| json_line(part, content), Ok)?;
            match index {
                0 => paragraph.text = line,
                _ => paragraph.text.extend(["\n", &line]),
            }
        }
        Ok(paragraph)
    }
}

/// A blank line separates messages.
pub fn render(paragraphs: &[Paragraph]) -> String {
    let texts: Vec<&str> = paragraphs.iter().map(|it| it.text.as_str()).collect();
    let mut input = texts.join("\n\n");
    // Text stays exactly as it is, but `read` in a shell wants a line of JSON to be ended.
    if paragraphs.last().is_some_and(|last| last.ends_with_json) {
        input.push('\n');
    }
    input
}

/// A peer's result, with the files that came with it.
#[derive(Serialize)]
pub struct News {
    #[serde(flatten)]
    pub result: PeerResult,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Part>,
}

pub fn render_results(results: &[News]) -> String {
    let line = |result| format!("{}\n", json!(result));
    results.iter().map(line).collect()
}

fn json_line(part: &Part, content: ContentReader<'_>) -> rusqlite::Result<String> {
    if let Part::Data(data, _) = part {
        return content.json(data);
    }
    // A URL is passed on as it was given. onit never fetches one.
    content.json(&json!(part))
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use onit_actors::model::Role;
    use rusqlite::Connection;
    use serde_json::Value;

    use super::*;

    fn message(parts: Value) -> Paragraph {
        let message = Message {
            metadata: None,
            id: "m".into(),
            role: Role::Caller,
            parts: serde_json::from_value(parts).expect("parts"),
            created_at: Timestamp::UNIX_EPOCH,
        };
        let db = Connection::open_in_memory().expect("a database");
        Paragraph::read(&message, ContentReader(&db)).expect("a paragraph")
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
