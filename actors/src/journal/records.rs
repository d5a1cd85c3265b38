//! Records and notes as rows hold them: JSON in which long text is a reference.

use rusqlite::{
    Connection,
    types::{FromSql, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ContentReader, Json, columns::damaged};
use crate::{
    content::{Contents, INLINE_BYTES, MARKER, Reference, Text},
    lifecycle::{Note, Record},
};

/// These hold messages' own JSON, whose references are their author's business.
const PASSED_ON: &[&str] = &["parts", "metadata"];
/// A note's `text` can be as long as an answer, and is streamed to whoever reads it.
const LEFT_IN_NOTES: &[&str] = &["parts", "metadata", "text"];

/// Moves long text, such as an answer, to `contents`.
pub fn encode(value: &impl Serialize, contents: &mut Contents) -> rusqlite::Result<String> {
    let json = serde_json::to_string(value).map_err(damaged)?;
    if json.len() <= INLINE_BYTES {
        return Ok(json);
    }
    drop(json);
    let mut tree = serde_json::to_value(value).map_err(damaged)?;
    for text in texts(&mut tree, PASSED_ON) {
        if let Value::String(string) = text {
            *text = contents.add_text(std::mem::take(string)).into();
        }
    }
    Ok(tree.to_string())
}

/// Whether [`decode`] would have to read content.
pub fn refers_to_content(column: ValueRef<'_>) -> bool {
    column.as_str().is_ok_and(|json| json.contains(MARKER))
}

pub fn decode(db: &Connection, column: ValueRef<'_>) -> rusqlite::Result<Record> {
    decode_but(db, column, PASSED_ON)
}

pub fn decode_note(db: &Connection, column: ValueRef<'_>) -> rusqlite::Result<Note> {
    decode_but(db, column, LEFT_IN_NOTES)
}

/// Puts the content in place of each reference that is outside these fields.
fn decode_but<T: DeserializeOwned>(
    db: &Connection,
    column: ValueRef<'_>,
    skipped: &[&str],
) -> rusqlite::Result<T> {
    if !refers_to_content(column) {
        return Ok(Json::column_result(column)?.0);
    }
    let Json(mut tree) = Json::column_result(column)?;
    for text in texts(&mut tree, skipped) {
        if let Some(stored) = Reference::of(text) {
            *text = ContentReader(db).text(&Text::Stored(stored.into()))?.into();
        }
    }
    Ok(serde_json::from_value(tree).map_err(damaged)?)
}

/// Every string that is onit's own, or the reference in its place.
fn texts<'v>(value: &'v mut Value, skipped: &[&str]) -> Vec<&'v mut Value> {
    if value.is_string() || Reference::of(value).is_some() {
        return vec![value];
    }
    match value {
        Value::Array(items) => items
            .iter_mut()
            .flat_map(|item| texts(item, skipped))
            .collect(),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, _)| !skipped.contains(&name.as_str()))
            .flat_map(|(_, value)| texts(value, skipped))
            .collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) | Value::String(_) => Vec::new(),
    }
}
