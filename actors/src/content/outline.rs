//! Parsing JSON from outside without building a tree of its content, which can take 500 times its size.

use std::{borrow::Cow, fmt, mem};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, SeqAccess, Visitor},
};
use serde_json::{Result, Value, value::RawValue};

use super::{Contents, Form, INLINE_BYTES, MARKER};

/// Each level costs one more pass over the text, and no request has structure this deep.
const MAX_LEVELS: usize = 12;
/// A reference would be no shorter.
const SHORT_TEXT_BYTES: usize = 200;
/// A longer URL holds its file, as `data:` does.
const LONGEST_URL_BYTES: usize = 16 << 10;
/// As much as a summarizer is shown.
const START_CHARACTERS: usize = 2000;
/// serde_json takes the string under such a key for JSON, which could smuggle in a reference.
pub(crate) const PARSER_KEYS: &str = "$serde_json::private";

/// A JSON document's structure, and apart from it the large values of its messages' fields:
/// `text`, `raw`, `bytes`, `url`, `uri`, `data` and `metadata`.
pub struct Outline {
    /// The document, with a [`Reference`](super::Reference) for each of those.
    pub value: Value,
    /// What the references refer to.
    pub contents: Contents,
}

impl Outline {
    /// Far more values than a message with the most parts allowed has outside its content.
    pub const MAX_VALUES: usize = 30_000;

    /// Checks all of the JSON. A `data` at the top level is structure, as in a webhook.
    pub fn parse(json: &[u8]) -> Result<Self> {
        Self::parse_up_to(json, Self::MAX_VALUES)
    }

    /// An array or object that would bring the tree past `max_values` becomes content too.
    pub fn parse_up_to(json: &[u8], max_values: usize) -> Result<Self> {
        let mut parser = Parser {
            contents: Contents::default(),
            values_left: max_values,
            inline_bytes_left: INLINE_BYTES,
            has_start: false,
        };
        let small = str::from_utf8(json)
            .ok()
            .filter(|it| it.len() <= INLINE_BYTES);
        let value = match small.and_then(plain_tree) {
            Some(value) => value,
            None => parser.value("", serde_json::from_slice(json)?, 0)?,
        };
        let contents = parser.contents;
        Ok(Self { value, contents })
    }
}

struct Parser {
    contents: Contents,
    values_left: usize,
    inline_bytes_left: usize,
    has_start: bool,
}

impl Parser {
    fn value(&mut self, name: &str, raw: &RawValue, level: usize) -> Result<Value> {
        let json = raw.get();
        let is_callers = name == "metadata" || (name == "data" && level > 1);
        match json.as_bytes().first() {
            Some(b'{' | b'[') if is_callers => Ok(self.callers_json(json)),
            Some(b'{' | b'[') => self.structure(json, level),
            Some(b'"') => self.string(name, json),
            _ => serde_json::from_str(json),
        }
    }

    fn structure(&mut self, json: &str, level: usize) -> Result<Value> {
        let limit = if level < MAX_LEVELS {
            self.values_left
        } else {
            0
        };
        let members = serde_json::Deserializer::from_str(json).deserialize_any(UpTo(limit))?;
        let Some(members) = members.filter(|all| all.iter().all(|(name, _)| !is_reserved(name)))
        else {
            return Ok(self.store_json(json));
        };
        self.values_left -= members.len();
        let members = members.into_iter().map(|(name, raw)| {
            let value = self.value(&name, raw, level + 1)?;
            Ok((name, value))
        });
        match json.starts_with('{') {
            true => members.collect::<Result<_>>().map(Value::Object),
            false => members.map(|member| Ok(member?.1)).collect(),
        }
    }

    fn callers_json(&mut self, json: &str) -> Value {
        // One that is too deep to parse is stored, and its depth tells why it is refused.
        let tree = self.fits_inline(json).then(|| plain_tree(json)).flatten();
        tree.unwrap_or_else(|| self.store_json(json))
    }

    fn string(&mut self, name: &str, json: &str) -> Result<Value> {
        let Unescaped(text) = serde_json::from_str(json)?;
        let is_content = match name {
            "text" | "raw" | "bytes" | "data" => {
                text.len() > SHORT_TEXT_BYTES && !self.fits_inline(&text)
            }
            "url" | "uri" => text.len() > LONGEST_URL_BYTES,
            _ => false,
        };
        if !is_content {
            return Ok(text.into());
        }
        if matches!(name, "raw" | "bytes")
            && let Some(file) = decode_base64(&text)
        {
            return Ok(self.contents.add(file, Form::Base64).into());
        }
        let is_first = name == "text" && !mem::replace(&mut self.has_start, true);
        let characters = if is_first { START_CHARACTERS } else { 0 };
        let start = text.chars().take(characters).collect();
        let mut reference = self.contents.add(text.into_owned().into(), Form::Text);
        reference.start = start;
        Ok(reference.into())
    }

    fn fits_inline(&mut self, content: &str) -> bool {
        let left = self.inline_bytes_left.checked_sub(content.len());
        left.inspect(|left| self.inline_bytes_left = *left)
            .is_some()
    }

    fn store_json(&mut self, json: &str) -> Value {
        let (compact, depth) = compact(json);
        let form = match json.starts_with('{') {
            true => Form::Object,
            false => Form::Array,
        };
        let mut reference = self.contents.add(compact, form);
        reference.depth = depth;
        reference.into()
    }
}

/// Reads base64 in either alphabet, with or without padding.
pub fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let unpadded = text.trim_end_matches('=');
    let standard = || unpadded.replace('-', "+").replace('_', "/");
    let decoded = STANDARD_NO_PAD.decode(unpadded);
    decoded.or_else(|_| STANDARD_NO_PAD.decode(standard())).ok()
}

/// Valid JSON on one line, as a stream's event must be, and how deeply it is nested.
fn compact(json: &str) -> (Vec<u8>, usize) {
    let mut compact = Vec::with_capacity(json.len());
    let (mut depth, mut deepest, mut in_string, mut is_escaped) = (0, 0, false, false);
    for byte in json.bytes() {
        match byte {
            _ if mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            _ if in_string => {}
            b' ' | b'\t' | b'\n' | b'\r' => continue,
            b'{' | b'[' => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            b'}' | b']' => depth -= 1,
            _ => {}
        }
        compact.push(byte);
    }
    (compact, deepest)
}

/// `None` if the JSON is not valid, or has a key that means something to onit or to its parser.
fn plain_tree(json: &str) -> Option<Value> {
    let tree = serde_json::from_str(json).ok()?;
    (!json.contains(PARSER_KEYS) && !has_reserved_key(&tree)).then_some(tree)
}

fn has_reserved_key(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields
            .iter()
            .any(|(name, it)| is_reserved(name) || has_reserved_key(it)),
        Value::Array(items) => items.iter().any(has_reserved_key),
        _ => false,
    }
}

fn is_reserved(name: &str) -> bool {
    name == MARKER || name.starts_with(PARSER_KEYS)
}

/// A string that is copied only if it has escapes.
#[derive(Deserialize)]
struct Unescaped<'a>(#[serde(borrow)] Cow<'a, str>);

/// Splits an object or array into its members, unless it has more than this many.
struct UpTo(usize);

impl<'de> Visitor<'de> for UpTo {
    type Value = Option<Vec<(String, &'de RawValue)>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or an array")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Read<'de, A::Error> {
        let mut members = Vec::new();
        while let Some(member) = map.next_entry()? {
            if members.len() == self.0 {
                return IgnoredAny.visit_map(map).map(|_| None);
            }
            members.push(member);
        }
        Ok(Some(members))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Read<'de, A::Error> {
        let mut members = Vec::new();
        while let Some(item) = items.next_element()? {
            if members.len() == self.0 {
                return IgnoredAny.visit_seq(items).map(|_| None);
            }
            members.push((String::new(), item));
        }
        Ok(Some(members))
    }
}

type Read<'de, E> = std::result::Result<Option<Vec<(String, &'de RawValue)>>, E>;
