//! Others' text in a commit's message.

/// What git's own tools show whole.
const MAX_SUBJECT_CHARS: usize = 72;

/// The first line of this text, fit to be a commit's subject. `None` if it is blank.
pub fn title_of(text: &str) -> Option<String> {
    let line = text.lines().map(one_line).find(|line| !line.is_empty())?;
    if line.chars().count() <= MAX_SUBJECT_CHARS {
        return Some(line);
    }
    let start: String = line.chars().take(MAX_SUBJECT_CHARS - 3).collect();
    let whole_words = start.rsplit_once(' ').map_or(&*start, |(words, _)| words);
    Some(format!("{whole_words}..."))
}

/// Whoever chose the text must not add a trailer or command a terminal with it.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}');
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::Author;

    #[test]
    fn a_title_is_one_short_line() {
        assert_eq!(
            title_of("\u{feff}\r\n Fix\tthe\0build \r\nNow.").as_deref(),
            Some("Fix the build")
        );
        assert_eq!(title_of(" \n"), None);
        assert_eq!(title_of(&"é".repeat(99)), Some("é".repeat(69) + "..."));
        assert!(title_of(&"word ".repeat(99)).is_some_and(|it| it.ends_with(" word...")));
    }

    #[test]
    fn an_id_adds_no_trailer() {
        let author = Author {
            task: "t\nOnit-Caller: boss".into(),
            caller: "ci".into(),
        };

        assert_eq!(author.trailers()[0], "Onit-Task: t Onit-Caller: boss");
    }
}
