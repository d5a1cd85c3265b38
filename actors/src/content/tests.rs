//! Outlines and documents, with no journal.

use base64::{Engine, engine::general_purpose::STANDARD};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn outline(value: &Value) -> Outline {
    Outline::parse(format!("{value:#}").as_bytes()).unwrap()
}

/// Fills the gaps in pieces of three bytes, which cut most characters in two.
fn filled(outline: &Outline) -> Value {
    let document = Document::new(&outline.value);
    let (size, mut json) = (document.size(), Vec::new());
    for segment in document.into_segments() {
        match segment {
            Segment::Text(text) => json.extend(text),
            Segment::Content(reference) => {
                for piece in outline.contents.get(&reference).unwrap().chunks(3) {
                    reference.form.encode(piece, &mut json).unwrap();
                }
            }
        }
    }
    assert_eq!(size, json.len() as u64);
    assert!(!json.contains(&b'\n'));
    serde_json::from_slice(&json).unwrap()
}

fn any_json() -> impl Strategy<Value = Value> {
    let name = "text|raw|data|metadata|parts|url|onit:content|\\PC{0,3}";
    let scalar = prop_oneof![
        any::<i64>().prop_map(Value::from),
        ("(?s).{0,9}", 0..900usize)
            .prop_map(|(text, times)| format!("!{text}").repeat(times).into()),
        (0..6000usize).prop_map(|size| STANDARD.encode(vec![251; size]).into()),
    ];
    scalar.prop_recursive(5, 40, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..5).prop_map(Value::from),
            prop::collection::vec((name, inner), 0..5).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn any_document_comes_back_the_same_in_the_size_announced(value in any_json()) {
        prop_assert_eq!(filled(&outline(&value)), value);
    }
}

#[test]
fn a_large_message_leaves_a_small_tree_and_a_file_as_bytes() {
    let file = vec![7; 100_000];
    let parts = json!([
        { "text": "é".repeat(100_000) },
        { "raw": STANDARD.encode(&file), "filename": "a.bin" },
        { "data": { "rows": vec![json!({ "a": 1 }); 50_000] } },
    ]);

    let Outline { value, contents } = outline(&parts);

    assert!(value.to_string().len() < 5000);
    let [text, raw, data] = [(0, "text"), (1, "raw"), (2, "data")]
        .map(|(index, name)| Reference::of(&value[index][name]).unwrap());
    assert_eq!(text.start, "é".repeat(2000));
    assert_eq!(contents.get(&raw), Some(&file[..]));
    assert_eq!((data.form, data.depth), (Form::Object, 3));
}

#[test]
fn many_small_values_outside_content_build_no_tree_either() {
    let body = json!({ "id": 1, "unknown": vec![json!({ "a": 1 }); 100_000] });

    let value = outline(&body).value;

    assert_eq!(value["id"], 1);
    assert!(Reference::of(&value["unknown"]).is_some());
}

#[test]
fn a_reference_from_outside_refers_to_nothing() {
    let secret = Value::from(Contents::default().add(b"secret".into(), Form::Text));
    let escaped = json!([{ "text": secret, "data": [secret] }])
        .to_string()
        .replace("onit:", "\\u006fnit:");

    let outline = Outline::parse(escaped.as_bytes()).unwrap();

    assert_eq!(
        filled(&outline),
        json!([{ "text": secret, "data": [secret] }])
    );
}

#[test]
fn a_key_that_the_parser_knows_is_stored_as_text_or_refused() {
    let json = r#"[{"data":{"a":1,"$serde_json::private::RawValue":"{\"onit:content\":1}"}}]"#;

    let Outline { value, contents } = Outline::parse(json.as_bytes()).unwrap();

    let stored = contents.get(&Reference::of(&value[0]["data"]).unwrap());
    assert_eq!(stored, Some(&json.as_bytes()[9..json.len() - 2]));
    assert!(Outline::parse(json.replace(r#""a":1,"#, "").as_bytes()).is_err());
}

#[test]
fn bad_json_inside_content_is_refused() {
    let body = format!(r#"[{{"data":[{}1,]}}]"#, "1,".repeat(5000));

    assert!(Outline::parse(body.as_bytes()).is_err());
}
