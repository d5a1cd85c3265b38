//! What may be said about work in progress.
//!
//! A summarizer reads text that a caller wrote, so its sentence is as untrusted as that text.

use std::sync::LazyLock;

use regex_lite::Regex;

/// What an update says when no summary can be had.
pub const FALLBACK: &str = "I'm continuing the requested work.";

const MAX_WORDS: usize = 16;
const MAX_CHARACTERS: usize = 180;
const MAX_NAME_CHARACTERS: usize = 80;
/// Far more than any one sentence, and small enough to check whole.
const MAX_RAW_BYTES: usize = 16 * 1024;
const NAME_MARKS: [char; 4] = ['_', '.', ':', '-'];

static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(?:[-*•] +)?(?:(?:status|progress)(?: update)?: *)?"));

static CLAIMS_AN_END: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix) \b(?:
          done | completed? | finished | succeeded | successfully | concluded | all\ set
        | final\ (?:answer|result) | (?:is|are|been|now)\ (?:ready|resolved|fixed|solved)
        | failed | failure | blocked | stuck | aborted | cancell?ed | (?:gave|giving)\ up
        | (?:cannot|can\ not|can['’]t|could\ not|couldn['’]t|unable\ to)\ (?:continue|proceed|finish)
        | (?:needs?|needed|needing|requires?|required|requiring|awaiting|waiting(?:\ for|\ on)?)
          (?:\ \w+){0,2}\ (?:input|information|details|clarification|confirmation|approval)
        | (?:input|clarification|confirmation|approval)\ (?:is\ )?(?:needed|required)
        | (?:waiting\ (?:for|on)|awaiting|need)\ (?:your?|the\ (?:caller|user))
        )\b",
    )
});

static IS_UNSAFE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?ix)
        # An address
          :// | \bwww\. | \b(?:mailto|javascript|data|file|tel):\S | \w@\w
        | \w\.(?:com|net|org|io|ai|dev|app|co|info|xyz|ly|me|gov|edu|example)\b
        | \w\.[a-z]{2,}/ | \b\d{1,3}(?:\.\d{1,3}){3}\b
        # Markup
        | [<>`*\[\]{}|\\] | ^\x23 | ~~ | (?:^|\s)_\S.*_ | &\x23?\w+;
        # A credential
        | \b(?:sk|pk|rk|whsec|gh[pousr]|github_pat|glpat|xox[a-z]|apikey|hf|npm)[-_][\w-]{4,}
        | \b(?:AKIA|ASIA|AIza)[\w-]{12,} | \beyJ[\w-]{8,} | -----BEGIN | \bbearer\ \S*\d
        | (?:password|passwd|secret|token|key)\ ?[=:]\ ?\S | \bpassword\ is\b",
    )
});

/// The sentence as the caller may see it, or `None` if there is any doubt about it.
pub fn check(raw: &str, tools: &[String]) -> Option<String> {
    if raw.len() > MAX_RAW_BYTES || raw.chars().any(is_hidden) {
        return None;
    }
    let line = raw.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = LABEL.replace(unquote(&line), "");
    let line = unquote(&line);
    let doubtful = !line.chars().any(char::is_alphanumeric)
        || CLAIMS_AN_END.is_match(line)
        || IS_UNSAFE.is_match(line)
        || line.split(' ').any(looks_random)
        || tools.iter().any(|tool| repeats(line, tool));
    (!doubtful).then(|| shorten(line))
}

/// A tool's name in the only form that onit keeps, or `None` if nothing is left of it.
pub fn tool_name(raw: &str) -> Option<String> {
    let mut name = whole_tool_name(raw);
    name.truncate(MAX_NAME_CHARACTERS);
    (!name.is_empty()).then_some(name)
}

/// For an approver, who must see all of it.
pub fn whole_tool_name(raw: &str) -> String {
    let allowed = |c: char| c.is_ascii_alphanumeric() || NAME_MARKS.contains(&c);
    let lower = raw.to_lowercase();
    let runs: Vec<&str> = lower
        .split(|c| !allowed(c))
        .filter(|run| !run.is_empty())
        .collect();
    runs.join("_").trim_matches(NAME_MARKS).to_owned()
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns in this file are valid")
}

fn unquote(text: &str) -> &str {
    let quotes = [('"', '"'), ('\'', '\''), ('“', '”'), ('`', '`')];
    let mut inner = quotes
        .iter()
        .filter_map(|&(open, close)| text.strip_prefix(open)?.strip_suffix(close));
    inner.next().unwrap_or(text).trim()
}

/// Control characters, and those that hide or reorder text.
fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\r' | '\t'))
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Keys and hashes are long runs of ASCII, mostly with digits. Words are neither.
fn looks_random(word: &str) -> bool {
    let in_key = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '+' | '/' | '=');
    word.split(|c| !in_key(c)).any(|run| {
        let mixed_case = run.contains(char::is_uppercase) && run.contains(char::is_lowercase);
        (run.len() >= 20 && run.contains(char::is_numeric)) || (run.len() >= 32 && mixed_case)
    })
}

/// Whether the tool's words stand in the line, however they are joined.
fn repeats(line: &str, tool: &str) -> bool {
    let words = |text: &str| {
        let lower = text.to_lowercase();
        let words = lower
            .split(|c: char| !c.is_alphanumeric())
            .filter(|w| !w.is_empty());
        format!(" {} ", words.collect::<Vec<_>>().join(" "))
    };
    words(line).contains(&words(tool))
}

fn shorten(line: &str) -> String {
    let words: Vec<&str> = line.split(' ').collect();
    if words.len() <= MAX_WORDS && line.chars().count() <= MAX_CHARACTERS {
        return line.to_owned();
    }
    let first = words[..words.len().min(MAX_WORDS)].join(" ");
    let mut cut: String = first.chars().take(MAX_CHARACTERS - 1).collect();
    if cut.len() < first.len() {
        cut.truncate(cut.rfind(' ').unwrap_or(cut.len()));
    }
    format!("{}…", cut.trim_end_matches(['.', ',', ';', ':']))
}
