//! Reading a `.env` file by the rules of python-dotenv, as Hermes does.

use std::{
    fs,
    io::{self, ErrorKind},
    path::Path,
};

/// It is not `Debug`, because a value may be secret.
pub struct Entry {
    pub name: String,
    /// As it is written, with any quotes, escapes and `${REFERENCES}`.
    pub value: String,
}

impl Entry {
    pub fn unquoted(&self) -> &str {
        self.value.trim_matches(['"', '\''])
    }
}

/// Leaves out comments, and lines that set nothing. A missing file has no entries.
pub fn read(file: &Path) -> io::Result<Vec<Entry>> {
    match fs::read(file) {
        Ok(bytes) => Ok(parse(&decode(&bytes))),
        // `.env` is also a common name for a Python environment's folder.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::IsADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(error),
    }
}

/// Whether the file can be read, and gives the variable a value.
pub fn sets(file: &Path, name: &str) -> bool {
    // A password manager's `.env` is a pipe, and reading it would wait for a person.
    let entries = file.is_file().then(|| read(file).ok()).flatten();
    let mut entries = entries.iter().flatten();
    entries.any(|entry| entry.name == name && !entry.unquoted().is_empty())
}

/// Editors on Windows leave byte order marks, UTF-16 and carriage returns.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into(),
    };
    let text = text.replace(['\u{feff}', '\0'], "");
    text.replace("\r\n", "\n").replace('\r', "\n")
}

fn parse(mut text: &str) -> Vec<Entry> {
    let mut entries = Vec::new();
    while !text.is_empty() {
        let (line, _) = first_line(text);
        let (entry, rest) = match line.split_once('=') {
            Some((before, after)) if let Some(name) = name_in(before) => {
                let (value, rest) = first_value(&text[line.len() - after.trim_start().len()..]);
                (value.map(|value| (name.into(), value.into())), rest)
            }
            _ => (None, first_line(text).1),
        };
        entries.extend(entry.map(|(name, value)| Entry { name, value }));
        text = rest;
    }
    entries
}

/// `before` is all that comes before a line's first `=`.
fn name_in(before: &str) -> Option<&str> {
    let words: Vec<_> = before.split_whitespace().collect();
    let ([name] | ["export", name]) = words[..] else {
        return None;
    };
    (!name.contains('#')).then(|| name.trim_matches('\''))
}

/// The value that `text` begins with, unless it is malformed, and the lines after it.
fn first_value(text: &str) -> (Option<&str>, &str) {
    let (line, rest) = first_line(text);
    let Some(quote) = text.chars().next().filter(|it| matches!(it, '"' | '\'')) else {
        let mut hashes = line.match_indices('#').map(|(at, _)| &line[..at]);
        let value = hashes.find(|before| before.ends_with(char::is_whitespace));
        return (Some(value.unwrap_or(line).trim_end()), rest);
    };
    let quotes = text.match_indices(quote).skip(1).map(|(at, _)| at);
    let unescaped = quotes.clone().find(|at| !text[..*at].ends_with('\\'));
    let Some(end) = unescaped.or_else(|| quotes.last()) else {
        return (None, rest);
    };
    let (after, rest) = first_line(&text[end + 1..]);
    let is_whole = after.trim().is_empty() || after.trim().starts_with('#');
    (is_whole.then(|| &text[..=end]), rest)
}

fn first_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

#[cfg(test)]
mod tests {
    use proptest::proptest;

    use super::*;

    fn lines_of(bytes: &[u8]) -> Vec<String> {
        let entries = parse(&decode(bytes)).into_iter();
        let line = |entry: Entry| format!("{}={}", entry.name, entry.value);
        entries.map(line).collect()
    }

    #[test]
    fn entries_are_found_however_they_are_laid_out() {
        let text = "\u{feff}A=1\r\n  export\tB = two words # why\n# C=3\n#D=4\n'E'=a#b\rF=\n\
                    G=\"x\nH=\\\"y\" # why\nnot an entry\nI='a' b\nJ='open\nK=é";

        let expected = [
            "A=1",
            "B=two words",
            "E=a#b",
            "F=",
            "G=\"x\nH=\\\"y\"",
            "K=é",
        ];
        assert_eq!(lines_of(text.as_bytes()), expected);
    }

    #[test]
    fn utf_16_is_read_in_either_order() {
        for bytes_of in [u16::to_le_bytes, u16::to_be_bytes] {
            let units = "\u{feff}A=é\r\nB=2".encode_utf16();
            let bytes: Vec<_> = units.flat_map(bytes_of).collect();

            assert_eq!(lines_of(&bytes), ["A=é", "B=2"]);
        }
    }

    proptest! {
        #[test]
        fn no_text_causes_a_panic(text in "[aé=#'\"\\\\ \u{a0}\n]{0,24}") {
            assert!(parse(&text).len() <= text.matches('=').count());
        }
    }
}
