//! Writing other people's text where a person reads it.

use std::{
    convert::Infallible,
    io::{self, ErrorKind, IsTerminal, Write},
};

use serde::Serialize;

/// Writes a line to stdout, as it is unless that is a terminal. A reader like `head` may leave early.
pub fn print(text: &str) -> io::Result<()> {
    print_bytes(format!("{text}\n").as_bytes())
}

/// The same for whole lines that need not be UTF-8.
pub fn print_bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout();
    let written = match stdout.is_terminal() {
        true => stdout.write_all(harmless(&String::from_utf8_lossy(bytes)).as_bytes()),
        false => stdout.write_all(bytes),
    };
    written.or_else(|error| {
        (error.kind() == ErrorKind::BrokenPipe)
            .then_some(())
            .ok_or(error)
    })
}

/// Writes a line to stderr. If no one reads that, the command is still worth finishing.
pub fn note(line: &str) {
    let _ = writeln!(io::stderr(), "{}", harmless(line));
}

/// Replaces the control characters by which text could command a terminal.
pub fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

/// JSON that holds no such character, and still parses to the same value.
pub fn harmless_json(value: &impl Serialize) -> serde_json::Result<String> {
    let mut json = String::new();
    for c in serde_json::to_string_pretty(value)?.chars() {
        match is_command(c) {
            true => json += &format!("\\u{:04x}", u32::from(c)),
            false => json.push(c),
        }
    }
    Ok(json)
}

/// An id as [`parse_id`] takes it back: in JSON's quotes, if it could not be read off a screen.
pub fn show_id(id: &str) -> String {
    let quoted = needs_quotes(id).then(|| harmless_json(&id).ok());
    quoted.flatten().unwrap_or_else(|| id.into())
}

/// An id from the command line, as it is or as [`show_id`] shows it. No argument can hold a NUL.
pub fn parse_id(argument: &str) -> Result<String, Infallible> {
    let unquoted = serde_json::from_str::<String>(argument).ok();
    let unquoted = unquoted.filter(|id| needs_quotes(id));
    Ok(unquoted.unwrap_or_else(|| argument.into()))
}

fn needs_quotes(id: &str) -> bool {
    id.starts_with('"') || id.trim() != id || id.contains(|c: char| c.is_control() || is_command(c))
}

fn is_command(c: char) -> bool {
    let reorders_text = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders_text || (c.is_control() && !matches!(c, '\n' | '\t'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_that_is_shown_can_be_typed() {
        for id in ["t1", "a\0b", " a", "\u{9b}\u{202e}", r#""a""#, r#""a\n""#] {
            let shown = show_id(id);
            assert!(shown.is_ascii() && !shown.contains(char::is_control));
            assert_eq!(parse_id(&shown).as_deref(), Ok(id));
        }
    }

    #[test]
    fn text_keeps_its_layout_and_loses_its_escapes() {
        assert_eq!(
            harmless("a\tb\r\n\x1b[2J\r\u{9b}é"),
            "a\tb\n\u{fffd}[2J\u{fffd}\u{fffd}é"
        );
    }
}
