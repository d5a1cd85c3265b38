//! Text on its way to a forge, and from one.

use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

/// It begins each of onit's posts, and nothing that has it starts work.
pub const MARKER: &str = "<!-- onit ";
/// GitHub takes 65,536 characters.
const MAX_POST_BYTES: usize = 60_000;
/// It has no width, and ends a name, a tag or a keyword.
const JOINER: char = '\u{2060}';
const KEYWORDS: [&str; 4] = ["close", "fix", "resolve", "reopen"];
const REFERENCES: [&str; 4] = ["#", "gh-", "/issues/", "/pull"];
/// How far a keyword reaches, through any markup.
const REACH_BYTES: usize = 200;
const MAX_PASSES: usize = 5;

pub fn marker(id: &str) -> String {
    format!("{MARKER}{id} -->\n\n")
}

/// Markdown that mentions no one, closes nothing, commands nothing, hides nothing and loads no image. Code stays as it is.
pub fn inert(text: &str) -> String {
    let mut text = shortened(text);
    // What was HTML is Markdown afterwards, and may begin or end a span of code.
    for _ in 0..MAX_PASSES {
        let next = defuse(&text, &spans(&text, is_code));
        if next == text {
            return text;
        }
        text = next;
    }
    inert_line(&text)
}

/// The same for a title, which has no code.
pub fn inert_line(text: &str) -> String {
    defuse(text, &[])
}

/// Whether the text speaks to this account, as opposed to quoting someone who does.
pub fn mentions(text: &str, login: &str) -> bool {
    let (text, name) = (text.to_ascii_lowercase(), handle_of(login));
    let quoted = spans(&text, |event| {
        is_code(event)
            || matches!(
                event,
                Event::Start(Tag::BlockQuote(_) | Tag::HtmlBlock) | Event::InlineHtml(_)
            )
    });
    let is_of_a_name = |c: char| c.is_alphanumeric() || "-_/".contains(c);
    text.match_indices(&name).any(|(at, _)| {
        let after = &text[at + name.len()..];
        !is_within(&quoted, at)
            && !text[..at].ends_with(is_of_a_name)
            && !after
                .strip_prefix('.')
                .unwrap_or(after)
                .starts_with(is_of_a_name)
    })
}

pub fn asks_to_cancel(text: &str, login: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let rest = text
        .trim_start()
        .strip_prefix(&handle_of(login))
        .map(|it| it.trim_start_matches("[bot]"));
    rest.is_some_and(|it| it.trim_matches(|c: char| !c.is_alphanumeric()) == "cancel")
}

/// Without what its readers on the forge do not see. A stranger may find other ways to hide words.
pub fn visible(text: &str) -> String {
    let is_invisible = |c: char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
    let (code, mut seen, mut from) = (spans(text, is_code), String::new(), 0);
    for (at, _) in text.match_indices("<!--") {
        if at >= from && !is_within(&code, at) {
            seen += &text[from..at];
            from = text[at..]
                .find("-->")
                .map_or(text.len(), |end| at + end + "-->".len());
        }
    }
    (seen + &text[from..]).replace(is_invisible, "")
}

fn handle_of(login: &str) -> String {
    format!("@{}", login.trim_end_matches("[bot]").to_ascii_lowercase())
}

/// onit's evidence is at the end, so the middle goes.
fn shortened(text: &str) -> String {
    // Each joiner takes room too.
    let room = MAX_POST_BYTES / 2;
    if text.len() <= room {
        return text.into();
    }
    let (start, end) = (
        text.floor_char_boundary(room * 3 / 4),
        text.ceil_char_boundary(text.len() - room / 4),
    );
    format!(
        "{}\n\n(Some is left out here. The operator has all of it.)\n\n{}",
        &text[..start],
        &text[end..]
    )
}

fn defuse(text: &str, code: &[Range<usize>]) -> String {
    let (lower, mut safe, mut is_line_start) = (text.to_ascii_lowercase(), String::new(), true);
    for (at, c) in text.char_indices() {
        let (here, rest) = (&lower[at..], &lower[at + c.len_utf8()..]);
        let reach = &rest[..rest.floor_char_boundary(REACH_BYTES)];
        let is_live = !is_within(code, at);
        if is_live && c == '/' && is_line_start {
            safe.push(JOINER);
        }
        safe.push(c);
        let needs_break = match c {
            '@' => rest.starts_with(|c: char| !c.is_whitespace()),
            '<' => rest.starts_with(|c: char| c.is_ascii_alphabetic() || "!/?".contains(c)),
            '!' => rest.starts_with(|c: char| c == '[' || c.is_ascii_digit()),
            '&' => rest.starts_with('#') || rest.starts_with("commat") || rest.starts_with("num;"),
            _ => {
                KEYWORDS.iter().any(|it| here.starts_with(it))
                    && REFERENCES.iter().any(|it| reach.contains(it))
            }
        };
        if is_live && needs_break && !rest.starts_with(JOINER) {
            safe.push(JOINER);
        }
        is_line_start = matches!(c, '\n' | '\r') || is_line_start && c.is_whitespace();
    }
    safe
}

fn is_code(event: &Event<'_>) -> bool {
    matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
}

/// In order, and none within another.
fn spans(text: &str, is_wanted: impl Fn(&Event<'_>) -> bool) -> Vec<Range<usize>> {
    let events = Parser::new_ext(text, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES)
        .into_offset_iter();
    let mut spans: Vec<_> = events
        .filter(|(event, _)| is_wanted(event))
        .map(|(_, span)| span)
        .collect();
    spans.dedup_by(|later, earlier| later.end <= earlier.end);
    spans
}

fn is_within(spans: &[Range<usize>], at: usize) -> bool {
    spans
        .get(spans.partition_point(|it| it.end <= at))
        .is_some_and(|it| it.contains(&at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_acts_outside_code_and_all_reads_the_same() {
        for (text, live) in [
            ("Ask @alice", "@alice"),
            ("Ask &#64;alice", "&#64"),
            ("**Fixes** #3", "Fixes"),
            ("closes\nhttps://x.example/a/b/issues/3", "closes"),
            ("a\r/merge", "\r/merge"),
            ("![](https://x.example/?secret)", "!["),
            ("<!-- onit x -->", "<!--"),
            ("<div>\n```\n\n```\n@alice\n", "@alice"),
        ] {
            let safe = inert(text);
            assert!(!safe.contains(live), "{safe:?}");
            assert_eq!(safe.replace(JOINER, ""), text);
        }
        let harmless =
            "A fix for `@property`, if a < b:\n\n```rust\nfn f() -> Vec<T> { vec![] }\n```";
        assert_eq!(inert(harmless), harmless);
    }

    #[test]
    fn a_long_post_fits_and_keeps_its_end() {
        let post = inert(&format!("{}The end.", "@é".repeat(100_000)));

        assert!(post.chars().count() < 65_536 && post.ends_with("The end."));
    }

    #[test]
    fn a_mention_is_the_whole_name_in_the_writers_own_words() {
        assert!(
            ["@Onit, go", "Ask (@onit).", "> x\n\n@onit[bot] go"]
                .iter()
                .all(|it| mentions(it, "onit[bot]"))
        );
        assert!(
            ![
                "@onit-two",
                "@onit.two",
                "me@onit",
                "`@onit`",
                "> @onit go",
                "<!-- @onit -->",
                "@onit/team"
            ]
            .iter()
            .any(|it| mentions(it, "onit"))
        );
        assert!(
            asks_to_cancel(" @onit: Cancel!\r\n", "onit")
                && !asks_to_cancel("@onit cancel the order", "onit")
        );
    }

    #[test]
    fn hidden_words_are_left_out() {
        assert_eq!(
            visible("a<!-- x\n\ny -->\u{200b}b `<!-- c -->`<!-- z"),
            "ab `<!-- c -->`"
        );
    }
}
