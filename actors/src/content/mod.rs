//! Large text, files and JSON, which are stored once and otherwise passed by reference.
//!
//! ```text
//! JSON text ─> Outline ─┬─> a small tree with References ─> Document ─> JSON text, in pieces
//!                       └─> Contents ─> the journal ───────────^
//! ```
//!
//! A [`Reference`] takes the place of its value in the tree, so the code in between handles a
//! message with a 12 MiB file as it does any other.

mod document;
mod outline;
mod reference;
#[cfg(test)]
mod tests;
mod text;

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

pub use self::{
    document::Document,
    outline::{Outline, decode_base64},
    reference::{Form, Hash, Reference},
    text::Text,
};
pub(crate) use self::{document::Segment, outline::PARSER_KEYS, reference::MARKER};

/// Text up to this size stays where it is. A page of the journal holds about as much.
pub const INLINE_BYTES: usize = 4096;

/// The bytes behind some references, on their way to the journal.
#[derive(Clone, Default)]
pub struct Contents(pub(crate) BTreeMap<Hash, Arc<Vec<u8>>>);

impl Contents {
    /// Whether there is nothing to store.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes of a reference that was made here.
    pub fn get(&self, reference: &Reference) -> Option<&[u8]> {
        self.0.get(&reference.hash).map(|bytes| bytes.as_slice())
    }

    /// The text as it is, or a reference if it is large.
    pub fn add_text(&mut self, text: String) -> Text {
        if text.len() <= INLINE_BYTES {
            return text.into();
        }
        Text::Stored(self.add(text.into_bytes(), Form::Text).into())
    }

    /// The file in base64, or a reference if it is large.
    pub fn add_file(&mut self, file: Vec<u8>) -> Text {
        if file.len() <= INLINE_BYTES {
            return STANDARD.encode(file).into();
        }
        Text::Stored(self.add(file, Form::Base64).into())
    }

    /// Takes bytes that JSON shows in this form.
    pub fn add(&mut self, bytes: Vec<u8>, form: Form) -> Reference {
        let reference = Reference::to(&bytes, form);
        self.0.insert(reference.hash.clone(), Arc::new(bytes));
        reference
    }

    /// The bytes of each content, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.0.values().map(|bytes| bytes.as_slice())
    }

    /// Takes over what `other` holds.
    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Whether it holds all that `value` refers to.
    pub fn covers(&self, value: &Value) -> bool {
        Document::new(value)
            .references()
            .all(|it| self.0.contains_key(&it.hash))
    }

    /// Drops whatever `value` does not refer to.
    pub fn keep_for(&mut self, value: &Value) {
        let document = Document::new(value);
        let hashes = document.references().map(|reference| &reference.hash);
        self.0 = hashes.filter_map(|it| self.0.remove_entry(it)).collect();
    }
}
