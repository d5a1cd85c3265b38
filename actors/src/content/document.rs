//! JSON that is ready to be sent, but for the content that it refers to.

use std::mem;

use serde_json::{Map, Value};

use super::Reference;

/// JSON text with gaps, which the journal fills.
#[derive(Clone, Debug, Default)]
pub struct Document {
    segments: Vec<Segment>,
    /// What follows the last gap.
    end: Vec<u8>,
}

#[derive(Clone, Debug)]
pub(crate) enum Segment {
    Text(Vec<u8>),
    Content(Reference),
}

impl Document {
    /// The value's JSON, with a gap for each reference.
    pub fn new(value: &Value) -> Self {
        Self::between("", value, "")
    }

    /// The same, with text before and after it.
    pub fn between(before: &str, value: &Value, after: &str) -> Self {
        let mut document = Self::default();
        document.push(before);
        document.push_value(value);
        document.push(after);
        document
    }

    /// Text as it is, such as what goes between two values of a stream.
    pub fn of_text(text: &str) -> Self {
        let mut document = Self::default();
        document.push(text);
        document
    }

    /// Its size once the gaps are filled.
    pub fn size(&self) -> u64 {
        let quotes = |it: &Reference| if it.is_string() { 2 } else { 0 };
        let gaps = self.references().map(|it| it.json_bytes - quotes(it));
        self.size_without_content() as u64 + gaps.sum::<u64>()
    }

    /// The size of what it holds in memory.
    pub fn size_without_content(&self) -> usize {
        let size = |segment: &Segment| match segment {
            Segment::Text(text) => text.len(),
            Segment::Content(_) => 0,
        };
        self.segments.iter().map(size).sum::<usize>() + self.end.len()
    }

    /// Its bytes if it has no gaps, and otherwise itself.
    pub fn into_whole(self) -> Result<Vec<u8>, Self> {
        match self.segments.is_empty() {
            true => Ok(self.end),
            false => Err(self),
        }
    }

    pub(crate) fn references(&self) -> impl Iterator<Item = &Reference> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Content(reference) => Some(reference),
            Segment::Text(_) => None,
        })
    }

    pub(crate) fn into_segments(mut self) -> Vec<Segment> {
        self.segments.push(Segment::Text(self.end));
        self.segments
    }

    fn push(&mut self, text: &str) {
        self.end.extend_from_slice(text.as_bytes());
    }

    fn push_value(&mut self, value: &Value) {
        match value {
            Value::Object(fields) => match Reference::in_object(fields) {
                Some(reference) => self.push_gap(reference),
                None => self.push_object(fields),
            },
            Value::Array(items) => {
                self.push("[");
                for (index, item) in items.iter().enumerate() {
                    self.push(if index > 0 { "," } else { "" });
                    self.push_value(item);
                }
                self.push("]");
            }
            scalar => self.push_scalar(scalar),
        }
    }

    fn push_object(&mut self, fields: &Map<String, Value>) {
        self.push("{");
        for (index, (name, value)) in fields.iter().enumerate() {
            self.push(if index > 0 { "," } else { "" });
            self.push_scalar(name);
            self.push(":");
            self.push_value(value);
        }
        self.push("}");
    }

    fn push_scalar(&mut self, scalar: &impl serde::Serialize) {
        serde_json::to_writer(&mut self.end, scalar).expect("a Vec takes any scalar");
    }

    fn push_gap(&mut self, reference: Reference) {
        let quote = if reference.is_string() { "\"" } else { "" };
        self.push(quote);
        let before = Segment::Text(mem::take(&mut self.end));
        self.segments.extend([before, Segment::Content(reference)]);
        self.push(quote);
    }
}
