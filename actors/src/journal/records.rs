//! Records and notes as rows hold them: JSON in which long text is a reference.

use rusqlite::{
    Connection,
    types::{FromSql, ValueRef},
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{ContentReader, Json, columns::damaged};
use crate::content::{Contents, INLINE_BYTES, MARKER, Reference};

/// These hold messages' own JSON, whose references are their author's business.
const PASSED_ON: [&str; 2] = ["parts", "metadata"];

/// Moves long text, such as an answer, to `contents`.
pub fn encode(value: &impl Serialize, contents: &mut Contents) -> rusqlite::Result<String> {
    let json = serde_json::to_string(value).map_err(damaged)?;
    if json.len() <= INLINE_BYTES {
        return Ok(json);
    }
    drop(json);
    let mut tree = serde_json::to_value(value).map_err(damaged)?;
    for text in texts(&mut tree) {
        if let Value::String(string) = text {
            *text = contents.add_text(std::mem::take(string));
        }
    }
    Ok(tree.to_string())
}

/// Whether [`decode`] would have to read content.
pub fn refers_to_content(column: ValueRef<'_>) -> bool {
    column.as_str().is_ok_and(|json| json.contains(MARKER))
}

pub fn decode<T: DeserializeOwned>(db: &Connection, column: ValueRef<'_>) -> rusqlite::Result<T> {
    if !refers_to_content(column) {
        return Ok(Json::column_result(column)?.0);
    }
    let Json(mut tree) = Json::column_result(column)?;
    for text in texts(&mut tree) {
        if text.is_object() {
            *text = ContentReader(db).text(text)?.into();
        }
    }
    Ok(serde_json::from_value(tree).map_err(damaged)?)
}

/// Every string that is onit's own, or the reference in its place.
fn texts(value: &mut Value) -> Vec<&mut Value> {
    if value.is_string() || Reference::of(value).is_some() {
        return vec![value];
    }
    match value {
        Value::Array(items) => items.iter_mut().flat_map(texts).collect(),
        Value::Object(fields) => fields
            .iter_mut()
            .filter(|(name, _)| !PASSED_ON.contains(&name.as_str()))
            .flat_map(|(_, value)| texts(value))
            .collect(),
        _ => Vec::new(),
    }
}
