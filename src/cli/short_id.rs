//! Naming a task by the start or the end of its id.

use anyhow::bail;

use super::terminal::show_id;

/// Anything shorter is more likely a slip, and could cancel the wrong task.
const MIN_CHARACTERS: usize = 4;
const MAX_SHOWN: usize = 5;

/// The one of `ids` that `part` stands for, if there is one.
pub fn complete(
    part: &str,
    ids: impl IntoIterator<Item = String>,
) -> anyhow::Result<Option<String>> {
    let is_meant = |id: &String| id.starts_with(part) || id.ends_with(part);
    let mut found: Vec<_> = ids.into_iter().filter(is_meant).collect();
    found.sort();
    found.dedup();
    match found.len() {
        0 => Ok(None),
        _ if part.chars().count() < MIN_CHARACTERS => {
            bail!(
                "there is no such task. The start or end of an id needs {MIN_CHARACTERS} characters"
            )
        }
        1 => Ok(found.pop()),
        _ => {
            let some: Vec<_> = found.iter().take(MAX_SHOWN).map(|id| show_id(id)).collect();
            bail!(
                "more than one task's id begins or ends so: {}",
                some.join(", ")
            )
        }
    }
}
