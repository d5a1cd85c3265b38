//! Keeping a commit's message from closing an issue once it is merged.

use std::sync::LazyLock;

use regex_lite::Regex;

/// A keyword of GitHub's or Gitea's, and the reference that it acts on.
static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let keyword = r"\b(?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed)|reopen(?:s|ed)?)\b:?";
    let reference = r"(?:[\w.-]+/[\w.-]+)?[#!]\d|gh-\d|https?://\S+/(?:issues|pulls?)/\d";
    Regex::new(&format!(r"(?i)({keyword})\s*({reference})")).expect("a valid pattern")
});

/// `Fixes #12` becomes `Fixes issue #12`, which reads the same and only refers to it.
pub fn without_closing(message: &str) -> String {
    CLOSING.replace_all(message, "$1 issue $2").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_keyword_no_longer_stands_before_a_reference() {
        for (message, safe) in [
            (
                "Fixes #12, CLOSES: a/b#3",
                "Fixes issue #12, CLOSES: issue a/b#3",
            ),
            (
                "(resolved\nhttps://x.example/a/b/issues/3)",
                "(resolved issue https://x.example/a/b/issues/3)",
            ),
            ("fix:#1 reopen GH-2", "fix: issue #1 reopen issue GH-2"),
        ] {
            assert_eq!(without_closing(message), safe);
            assert_eq!(without_closing(safe), safe);
        }
        let harmless = "Fix the prefix #12 (#13)";
        assert_eq!(without_closing(harmless), harmless);
    }
}
