//! Finding tasks by words. A search reads through the tasks, so that a write has no index to keep.

use rusqlite::{Connection, Row, params};

use crate::{content::Text, model::Part};

/// Of all that a task's caller has said.
const KEPT_CHARS: usize = 8192;
/// Any shorter word is in many a random id, and counts only between its hyphens.
const SHORTEST_PART_OF_ID: usize = 6;

/// The texts and file names among these parts of the caller's. A long text has only its start.
pub(super) fn text_in<'p>(parts: impl Iterator<Item = &'p Part>) -> String {
    let texts = parts.filter_map(|part| part.text().map(Text::start).or(part.filename()));
    texts
        .flat_map(|text| text.chars().chain(['\n']))
        .take(KEPT_CHARS)
        .collect()
}

pub(super) fn store(db: &Connection, task: i64, text: &str) -> rusqlite::Result<()> {
    if !text.is_empty() {
        let append = "INSERT INTO requests VALUES (?1, ?2)
            ON CONFLICT DO UPDATE SET text = text || ?2 WHERE length(text) < ?3";
        db.prepare_cached(append)?
            .execute(params![task, text, KEPT_CHARS as i64])?;
    }
    Ok(())
}

/// Whether the row has every one of these words, which are in lower case.
pub(super) fn matches(row: &Row<'_>, words: &[String]) -> bool {
    let field = |name| row.get_ref(name).ok()?.as_str().ok();
    let [id, context, caller, request] = ["id", "context", "caller", "request"]
        .map(|name| field(name).unwrap_or_default().to_lowercase());
    let is_in_id = |word: &String, id: &String| {
        id == word
            || id.split('-').any(|it| it == word)
            || word.len() >= SHORTEST_PART_OF_ID && id.contains(word)
    };
    words.iter().all(|word| {
        request.contains(word)
            || caller.contains(word)
            || is_in_id(word, &id)
            || is_in_id(word, &context)
    })
}
