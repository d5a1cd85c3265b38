//! Checks parts and artifacts, and rewrites them in the one spelling that every client reads.

use base64::{Engine, engine::general_purpose::STANDARD};
use onit_actors::{
    content::{Form, Reference, decode_base64},
    model::{Artifact, Part},
};
use serde_json::{Map, Value};

use super::fields::{Fields, check_nesting};
use crate::base::new_id;

/// Of parts in a message or an artifact, and of artifacts in an outcome.
const MAX_ITEMS: usize = 1000;

/// Reads one part or more. An error says where the fault is, and does not quote it.
pub fn parse_parts(parts: Value) -> Result<Vec<Part>, String> {
    let parts = each(parts, "parts", part)?;
    if parts.is_empty() {
        return Err("parts must not be empty".into());
    }
    Ok(parts)
}

/// Reads any number of artifacts, and gives an id to each that has none.
pub fn parse_artifacts(artifacts: Value) -> Result<Vec<Artifact>, String> {
    if artifacts.is_null() {
        return Ok(Vec::new());
    }
    each(artifacts, "artifacts", artifact)
}

fn each<T>(
    list: Value,
    name: &str,
    read: fn(Value) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let items = match list {
        Value::Array(items) if items.len() <= MAX_ITEMS => items,
        _ if list.is_array() || Reference::of(&list).is_some_and(|it| it.form == Form::Array) => {
            return Err(format!("{name} must have at most {MAX_ITEMS} items"));
        }
        _ => return Err(format!("{name} must be an array")),
    };
    let read = |(index, item)| read(item).map_err(|fault| format!("{name}[{index}]: {fault}"));
    items.into_iter().enumerate().map(read).collect()
}

fn artifact(value: Value) -> Result<Artifact, String> {
    let mut fields = Fields::of(value, "an artifact")?;
    Ok(Artifact {
        artifact_id: fields.id("artifactId")?.unwrap_or_else(new_id),
        parts: parse_parts(fields.take("parts").unwrap_or_default())?,
        name: fields.text("name")?,
        description: fields.text("description")?,
        metadata: fields.object("metadata")?,
    })
}

fn part(value: Value) -> Result<Part, String> {
    let mut fields = Fields::of(value, "a part")?;
    let mut part = Map::new();
    if let Some(text) = fields.content("text")? {
        part.insert("text".into(), text);
    }
    if let Some(raw) = fields.content("raw")? {
        part.insert("raw".into(), standard_base64(raw)?);
    }
    if let Some(url) = fields.content("url")? {
        part.insert("url".into(), url);
    }
    // `null` is data like any other, unless it only stands beside the real content.
    let data = fields.take_even_null("data");
    if let Some(data) = data.filter(|data| !data.is_null() || part.is_empty()) {
        check_nesting(&data, "data")?;
        part.insert("data".into(), data);
    }
    if part.len() != 1 {
        return Err("a part must have exactly one of text, raw, url and data".into());
    }

    for name in ["mediaType", "filename"] {
        if let Some(text) = fields.filled_text(name)? {
            part.insert(name.into(), text.into());
        }
    }
    if let Some(metadata) = fields.object("metadata")? {
        part.insert("metadata".into(), metadata.into());
    }
    Ok(part.into())
}

/// Senders may use either alphabet, with or without padding.
fn standard_base64(raw: Value) -> Result<Value, &'static str> {
    let standard = match raw.as_str() {
        Some(raw) => decode_base64(raw).map(|file| STANDARD.encode(file).into()),
        None => Reference::of(&raw)
            .filter(|it| it.form == Form::Base64)
            .map(Value::from),
    };
    standard.ok_or("raw must be base64")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn loose_spellings_are_made_standard() {
        let parts = parse_parts(json!([
            { "kind": "text", "text": "hi", "data": null, "filename": "" },
            { "raw": "-_8", "media_type": "image/png" },
            { "data": null },
        ]));

        assert_eq!(
            json!(parts.expect("parts")),
            json!([{ "text": "hi" }, { "raw": "+/8=", "mediaType": "image/png" }, { "data": null }])
        );
    }

    #[test]
    fn a_bad_part_is_refused_without_being_quoted() {
        for parts in [
            json!("private"),
            json!([]),
            json!([{}]),
            json!(["private"]),
            json!([{ "text": ["private"] }]),
            json!([{ "raw": "private!" }]),
            json!([{ "text": "private", "url": "private" }]),
            json!([{ "text": "hi", "metadata": "private" }]),
        ] {
            let fault = parse_parts(parts).expect_err("a refusal");
            assert!(
                fault.starts_with("parts") && !fault.contains("private"),
                "{fault}"
            );
        }
    }

    #[test]
    fn an_artifact_needs_parts_and_is_given_an_id() {
        let artifacts = parse_artifacts(json!([{ "parts": [{ "text": "hi" }] }]));

        assert!(!artifacts.expect("an artifact")[0].artifact_id.is_empty());
        assert_eq!(
            parse_artifacts(json!([{ "name": "report" }])),
            Err("artifacts[0]: parts must be an array".into())
        );
    }
}
