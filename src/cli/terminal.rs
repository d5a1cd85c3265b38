//! Writing other people's text where a person reads it.

use std::io::{self, ErrorKind, IsTerminal, Write};

/// Writes a line to stdout, as it is unless that is a terminal. A reader like `head` may leave early.
pub fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    let written = match stdout.is_terminal() {
        true => writeln!(stdout, "{}", harmless(text)),
        false => writeln!(stdout, "{text}"),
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
    let is_command = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_command, "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_keeps_its_layout_and_loses_its_escapes() {
        assert_eq!(
            harmless("a\tb\r\n\x1b[2J\r\u{9b}é"),
            "a\tb\n\u{fffd}[2J\u{fffd}\u{fffd}é"
        );
    }
}
