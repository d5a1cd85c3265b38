//! What holds for any sentence that a summarizer could write, and any tool's name.

use onit_actors::lifecycle::sentence::{check, tool_name};
use proptest::prelude::*;

/// Mostly harmless, so that many get through to be looked at.
const PROSE: &str = r"([a-zé日]{1,14}[,.]?[ \n\t]{1,2}){1,24}";
const UNSAFE: &str = r"https?://[a-z]{3}|www\.[a-z]{3}|<[a-z]{1,3}>|\[a\]\(b\)|sk-[a-z0-9]{8}|ghp_[A-Z]{9}|[\x00-\x08\x1b\u{202e}]|[fF]inished|FAILED|blocked|needs? (your )?input";

proptest! {
    #[test]
    fn a_sentence_that_passes_is_one_short_plain_line(raw in prop_oneof![PROSE, "(?s).{0,40}", r"\PC{170,190}"]) {
        if let Some(sentence) = check(&raw, &[]) {
            prop_assert!((1..=180).contains(&sentence.chars().count()));
            prop_assert!(sentence.split_whitespace().count() <= 16);
            prop_assert!(!sentence.contains(|c: char| c.is_control() || "<>`".contains(c)));
        }
    }

    #[test]
    fn no_words_around_it_get_something_unsafe_through(before in PROSE, bad in UNSAFE, after in PROSE) {
        prop_assert_eq!(check(&format!("{before}{bad} {after}"), &[]), None);
    }

    #[test]
    fn a_tools_name_is_never_repeated(before in PROSE, raw in "[A-Za-z][A-Za-z0-9_ ./-]{0,30}") {
        let tools = Vec::from_iter(tool_name(&raw));
        prop_assert_eq!(check(&format!("{before}{raw} now"), &tools), None);
    }

    #[test]
    fn a_tools_name_is_kept_only_in_its_plain_form(raw in r"(?s).{0,20}|[a-zA-Z_.: -]{70,100}") {
        if let Some(name) = tool_name(&raw) {
            let is_plain = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '_' | '.' | ':' | '-');
            prop_assert!(name.len() <= 80 && name.chars().all(is_plain));
            prop_assert!(name.starts_with(|c: char| c.is_ascii_alphanumeric()));
        }
    }
}
