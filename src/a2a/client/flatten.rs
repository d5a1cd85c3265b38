//! An agent's answer for a reader that wants only its words, in memory that is in proportion to its size.

use base64::{Engine, engine::general_purpose::STANDARD};
use onit_actors::content::{Contents, Form, Outline, Reference};
use serde_json::Value;

use crate::base::json;

/// A history of 50,000 messages.
const MAX_VALUES: usize = 500_000;

/// Large `data` becomes a text part with its JSON, and large `metadata` is left out.
pub fn parse(body: &[u8]) -> serde_json::Result<Value> {
    let body = json::replace_lone_surrogates(body);
    let Outline {
        mut value,
        contents,
    } = Outline::parse_up_to(&body, MAX_VALUES)?;
    flatten(&mut value, &contents);
    Ok(value)
}

fn flatten(value: &mut Value, contents: &Contents) {
    if let Some(reference) = Reference::of(value) {
        let bytes = contents.get(&reference).unwrap_or_default();
        *value = match reference.form {
            Form::Base64 => STANDARD.encode(bytes).into(),
            _ => String::from_utf8_lossy(bytes).into(),
        };
        return;
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(|it| flatten(it, contents)),
        Value::Object(fields) => {
            let is_large = |value: &Value| Reference::of(value).is_some();
            fields.retain(|name, value| name != "metadata" || !is_large(value));
            if fields.get("data").is_some_and(is_large) {
                let data = fields.remove("data").unwrap_or_default();
                fields.insert("text".into(), data);
            }
            fields.values_mut().for_each(|it| flatten(it, contents));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn large_data_becomes_text_and_the_rest_stays_as_it_was() {
        let rows = json!(vec![json!({ "a": 1 }); 5000]);
        let (text, raw) = ("é".repeat(9000), STANDARD.encode([7; 9000]));
        let parts = json!([{ "data": rows }, { "text": text, "metadata": { "m": rows } }, { "raw": raw }, { "data": [1] }]);

        assert_eq!(
            parse(parts.to_string().as_bytes()).expect("JSON"),
            json!([{ "text": rows.to_string() }, { "text": text }, { "raw": raw }, { "data": [1] }])
        );
    }
}
