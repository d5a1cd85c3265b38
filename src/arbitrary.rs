//! Input for property tests. Random bytes die at the first parser, so real messages are damaged.

use proptest::{collection::vec, prelude::*, sample::Index};
use serde_json::{Value, json};

/// What errors, steps and logs must never repeat.
pub const PLANTED: &str = "planted-secret";

pub fn json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        Just(json!(u64::MAX)),
        any::<f64>().prop_map(Value::from),
        "(?s).{0,8}".prop_map(Value::from),
        Just(json!(PLANTED)),
        Just(json!("é".repeat(1100))),
    ];
    leaf.prop_recursive(2, 8, 3, |inner| {
        let field = ("text|data|raw|url|id|name|type|[a-z]", inner.clone());
        prop_oneof![
            vec(inner, 0..3).prop_map(Value::from),
            vec(field, 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// `sound`, with up to three of its values replaced or removed.
pub fn damaged(sound: Value) -> impl Strategy<Value = Value> {
    let blow = (any::<Index>(), proptest::option::weighted(0.8, json()));
    vec(blow, 0..4).prop_map(move |blows| {
        let mut value = sound.clone();
        for (place, new) in blows {
            let places = pointers(&value, "");
            let place = place.get(&places);
            let (parent, name) = place.rsplit_once('/').unwrap_or_default();
            match (new, value.pointer_mut(parent)) {
                (None, Some(Value::Object(fields))) => drop(fields.remove(name)),
                (new, _) => *value.pointer_mut(place).expect("a place") = new.unwrap_or_default(),
            }
        }
        value
    })
}

/// The lines of a recorded stream: mostly whole, and some damaged, cut, dropped or repeated.
pub fn damaged_stream(stream: &str) -> impl Strategy<Value = String> + use<> {
    let line = |line: &str| {
        let (whole, to_cut) = (line.to_owned(), line.to_owned());
        let cut =
            move |at: Index| to_cut[..to_cut.floor_char_boundary(at.index(to_cut.len()))].into();
        let parsed = serde_json::from_str(line).expect("a line of JSON");
        prop_oneof![
            12 => Just(whole.clone()),
            4 => damaged(parsed).prop_map(|value| value.to_string()),
            1 => any::<Index>().prop_map(cut),
            1 => Just(format!("{whole}\n{whole}")),
        ]
    };
    let lines: Vec<_> = stream.lines().map(line).collect();
    lines.prop_map(|lines| lines.join("\n"))
}

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let below = |name: &str, inner| {
        let name = name.replace('~', "~0").replace('/', "~1");
        pointers(inner, &format!("{at}/{name}"))
    };
    let mut all = vec![at.to_owned()];
    match value {
        Value::Object(fields) => all.extend(fields.iter().flat_map(|(name, it)| below(name, it))),
        Value::Array(items) => all.extend(
            items
                .iter()
                .enumerate()
                .flat_map(|(n, it)| below(&n.to_string(), it)),
        ),
        _ => {}
    }
    all
}
