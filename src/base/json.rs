//! Reading JSON as other programs write it.

use std::borrow::Cow;

use serde::de::DeserializeOwned;

const ESCAPE_BYTES: usize = r"\uFFFD".len();

/// Parses JSON from outside, in which half an emoji becomes U+FFFD.
pub fn parse<T: DeserializeOwned>(json: &[u8]) -> serde_json::Result<T> {
    serde_json::from_slice(&replace_lone_surrogates(json))
}

/// JavaScript and Python write such an escape when they cut text inside an emoji. JSON allows it,
/// and a Rust string cannot hold it.
pub fn replace_lone_surrogates(json: &[u8]) -> Cow<'_, [u8]> {
    let mut mended = Cow::Borrowed(json);
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += offset;
        at += match code_unit(json, at) {
            Some(0xD800..0xDC00)
                if matches!(code_unit(json, at + ESCAPE_BYTES), Some(0xDC00..0xE000)) =>
            {
                2 * ESCAPE_BYTES
            }
            Some(0xD800..0xE000) => {
                mended.to_mut()[at..at + ESCAPE_BYTES].copy_from_slice(br"\uFFFD");
                ESCAPE_BYTES
            }
            // The escaped character may be a backslash.
            _ => 2,
        };
    }
    mended
}

fn code_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + ESCAPE_BYTES)?.strip_prefix(br"\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_half_an_emoji_is_replaced() {
        for (json, text) in [
            (r#""a\ud83d""#, "a\u{fffd}"),
            (r#""\uDE00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (r#""\ud83d\n\u00e9""#, "\u{fffd}\né"),
            (r#""\\ud83d""#, r"\ud83d"),
        ] {
            assert_eq!(parse::<String>(json.as_bytes()).expect(json), text);
        }
        assert!(parse::<String>(b"\"\\").is_err());
    }
}
