//! Keeping a commit's message from closing an issue once it is merged.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A keyword of GitHub's or Gitea's, and the reference that it acts on.
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"\b(?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed)|reopen(?:s|ed)?)\b:?";
    let reference = r"(?:[\w.-]+/[\w.-]+)?[#!]\d|gh-\d|https?://\S+/(?:issues|pulls?)/\d";
    Regex::new(&format!(r"(?i)({keyword})\s*({reference})")).expect("a valid pattern")
});

/// `Fixes #N` becomes `Fixes issue #N`, which reads the same and only refers to it.
pub fn without_closing(message: &str) -> String {
    CLOSING.replace_all(message, "$1 issue $2").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_no_longer_stands_before_a_reference() {
        for (keyword, gap, reference) in [
            ("Fixes", " ", "#12"),
            ("Done, CLOSES:", " ", "a/b#3"),
            ("(resolved", "\n", "https://x.example/a/b/issues/3)"),
            ("fix:", "", "#1"),
            ("reopen", " ", "GH-2"),
        ] {
            let (message, safe) = (
                [keyword, gap, reference].concat(),
                format!("{keyword} issue {reference}"),
            );
            assert_eq!(without_closing(&message), safe);
            assert_eq!(without_closing(&safe), safe);
            assert_eq!(
                without_closing(&format!("{message} {message}")),
                format!("{safe} {safe}")
            );
        }
        let harmless = "Fix the prefix #12 (#13)";
        assert_eq!(without_closing(harmless), harmless);
    }
}
