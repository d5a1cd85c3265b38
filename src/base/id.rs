//! New ids for tasks, contexts, messages and artifacts.

use uuid::Uuid;

/// An id that sorts by time, so that new rows land at the end of their index.
pub fn new_id<Id: From<String>>() -> Id {
    Uuid::now_v7().to_string().into()
}

/// Whether the operator's name for something can stand in a URL, a path and a command as it is.
pub fn is_plain_name(name: &str) -> Result<(), &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.@".contains(c);
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric());
    match starts_well && name.len() <= 64 && name.chars().all(is_allowed) {
        true => Ok(()),
        false => Err(
            "a name is up to 64 ASCII letters, digits and `-_.@`, and begins with a letter or digit",
        ),
    }
}
