//! Reads an object by the rules of ProtoJSON, A2A's encoding.
//!
//! Errors name the field and never its value, which may be a task's text.

use onit_actors::content::{Form, Reference};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ids;

const MAX_DEPTH: usize = 40;

/// The fields that are not yet taken. Those that no one takes are ignored.
#[derive(Default)]
pub struct Fields(Map<String, Value>);

impl Fields {
    pub fn of(value: Value, what: &str) -> Result<Self, String> {
        match value {
            _ if Reference::of(&value).is_some() => Err(format!(
                "{what} is too large or too deep, or has a reserved key"
            )),
            Value::Object(fields) => Ok(Self(fields)),
            _ => Err(format!("{what} must be an object")),
        }
    }

    /// Takes a field by its camelCase or snake_case name. A `null` counts as absent.
    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.take_even_null(name).filter(|value| !value.is_null())
    }

    pub fn take_even_null(&mut self, name: &str) -> Option<Value> {
        self.0
            .remove(name)
            .or_else(|| self.0.remove(&snake_case(name)))
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>, String> {
        self.typed(name, "a string")
    }

    /// A string, or the reference that stands for a long one.
    pub fn content(&mut self, name: &str) -> Result<Option<Value>, String> {
        let is_string =
            |it: &Value| it.is_string() || Reference::of(it).is_some_and(|it| it.is_string());
        match self.take(name) {
            Some(other) if !is_string(&other) => Err(format!("{name} must be a string")),
            content => Ok(content),
        }
    }

    /// A string in which, as ProtoJSON has it, empty means unset.
    pub fn filled_text(&mut self, name: &str) -> Result<Option<String>, String> {
        Ok(self.text(name)?.filter(|text| !text.is_empty()))
    }

    pub fn texts(&mut self, name: &str) -> Result<Option<Vec<String>>, String> {
        self.typed(name, "an array of strings")
    }

    pub fn object(&mut self, name: &str) -> Result<Option<Map<String, Value>>, String> {
        if let Some(value) = self.0.get(name) {
            check_nesting(value, name)?;
            if Reference::of(value).is_some_and(|it| it.form != Form::Object) {
                return Err(format!("{name} must be an object"));
            }
        }
        self.typed(name, "an object")
    }

    /// An object to read further. An absent one has no fields.
    pub fn nested(&mut self, name: &str) -> Result<Self, String> {
        Ok(Self(self.typed(name, "an object")?.unwrap_or_default()))
    }

    pub fn flag(&mut self, name: &str) -> Result<bool, String> {
        // A query has only strings.
        match self.take(name) {
            None => Ok(false),
            Some(flag) if flag == true || flag == "true" || flag == "True" => Ok(true),
            Some(flag) if flag == false || flag == "false" || flag == "False" => Ok(false),
            Some(_) => Err(format!("{name} must be true or false")),
        }
    }

    /// A whole number, which may come as a string.
    pub fn count(&mut self, name: &str) -> Result<Option<usize>, String> {
        let digits = self.take(name).map(|value| match value {
            Value::String(digits) => digits,
            other => other.to_string(),
        });
        let count = digits.map(|digits| digits.parse()).transpose();
        count.map_err(|_| format!("{name} must be a whole number, 0 or more"))
    }

    /// An id. An empty one counts as absent.
    pub fn id<Id: From<String>>(&mut self, name: &str) -> Result<Option<Id>, String> {
        match self.text(name)? {
            Some(id) if id.len() > ids::MAX_BYTES => {
                Err(format!("{name} must have at most {} bytes", ids::MAX_BYTES))
            }
            id => Ok(id.filter(|id| !id.is_empty()).map(Id::from)),
        }
    }

    pub fn required_id<Id: From<String>>(&mut self, name: &str) -> Result<Id, String> {
        self.id(name)?.ok_or_else(|| format!("{name} is required"))
    }

    fn typed<T: DeserializeOwned>(&mut self, name: &str, kind: &str) -> Result<Option<T>, String> {
        let value = self.take(name).map(serde_json::from_value).transpose();
        value.map_err(|_| format!("{name} must be {kind}"))
    }
}

/// Parsers give up at about 100 levels, and a value must still be readable inside a whole task.
pub fn check_nesting(value: &Value, name: &str) -> Result<(), String> {
    if depth(value) > MAX_DEPTH {
        return Err(format!(
            "{name} is nested more than {MAX_DEPTH} levels deep"
        ));
    }
    Ok(())
}

fn depth(value: &Value) -> usize {
    if let Some(reference) = Reference::of(value) {
        return reference.depth;
    }
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

fn snake_case(camel_case: &str) -> String {
    let mut name = String::new();
    for letter in camel_case.chars() {
        if letter.is_ascii_uppercase() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
