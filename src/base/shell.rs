//! Writing commands for `sh`.

pub fn for_a_shell(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-:".contains(c);
    if word.chars().all(is_plain) && !word.is_empty() {
        word.into()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub fn line(words: impl IntoIterator<Item: AsRef<str>>) -> String {
    let words: Vec<_> = words
        .into_iter()
        .map(|it| for_a_shell(it.as_ref()))
        .collect();
    words.join(" ")
}
