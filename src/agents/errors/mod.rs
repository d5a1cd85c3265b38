//! What an agent's error means: an outage, something that the caller can mend, or neither.
//!
//! Agents have codes for some errors, and pass on the rest in their model service's words.

pub mod claude;
pub mod codex;
mod reset;

use onit_actors::model::{Failure, ModelError, Outage, TurnEnd};

/// Of an error's text. What matters comes first, and the rest may quote the whole request.
const MAX_READ_CHARS: usize = 1000;
const BEFORE_A_STATUS: [&str; 6] = [
    "unexpected status ",
    "last status: ",
    "http ",
    "error code: ",
    "status code ",
    "api error: ",
];

/// These outrank a status: a spent budget can come as 400, and a request that is too long as 429.
const SURE_SIGNS: [(Meaning, &[&str]); 3] = [
    (
        Meaning::Outage(Outage::RateLimited),
        &[
            "usage limit",
            "spend limit",
            "spending limit",
            "billing hard limit",
            "credit balance",
            "credits exhausted",
            "insufficient_quota",
            "hit your ",
        ],
    ),
    (
        Meaning::Outage(Outage::LoggedOut),
        &["organization has been disabled", "api key not valid"],
    ),
    (
        Meaning::Error(ModelError::TooLong),
        &[
            "prompt is too long",
            "input is too long",
            "request too large",
            "context length",
            "context_length_exceeded",
            "context window",
            "context size",
            "input token count",
            "exceeds the maximum length",
        ],
    ),
];

/// For an error that has neither a code nor a status.
const OTHER_SIGNS: [(Meaning, &[&str]); 4] = [
    (
        Meaning::Outage(Outage::LoggedOut),
        &[
            "api key",
            "api-key",
            "authentication",
            "unauthorized",
            "no llm provider",
        ],
    ),
    (
        Meaning::Outage(Outage::RateLimited),
        &["rate limit", "too many requests", "quota"],
    ),
    (
        Meaning::Outage(Outage::ServiceDown),
        &[
            "overloaded",
            "internal server error",
            "service unavailable",
            "bad gateway",
            "connection error",
            "cannot connect",
            "request timed out",
        ],
    ),
    (
        Meaning::Error(ModelError::Rejected),
        &["invalid_request_error"],
    ),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meaning {
    /// Waiting can mend it.
    Outage(Outage),
    Error(ModelError),
}

/// An error, as far as its agent describes it.
#[derive(Default)]
pub struct AgentError<'a> {
    pub text: &'a str,
    /// What the agent's own code for it means.
    pub coded: Option<Meaning>,
    /// The model service's.
    pub status: Option<u16>,
}

impl AgentError<'_> {
    pub fn meaning(&self) -> Option<Meaning> {
        let words = self.start().to_lowercase();
        let shown_by = |table: &[(Meaning, &[&str])]| {
            let is_shown = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
            let mut rows = table.iter();
            rows.find_map(|(meaning, signs)| is_shown(signs).then_some(*meaning))
        };
        let by_status = || {
            self.status()
                .map_or_else(|| shown_by(&OTHER_SIGNS), of_status)
        };
        shown_by(&SURE_SIGNS).or(self.coded).or_else(by_status)
    }

    pub fn status(&self) -> Option<u16> {
        let words = self.start().to_lowercase();
        let after = |lead: &&str| words.split_once(lead)?.1.get(..3)?.parse().ok();
        let mut named = (self.status.into_iter()).chain(BEFORE_A_STATUS.iter().filter_map(after));
        named.find(|status| (400..600).contains(status))
    }

    /// How the turn ends. `detail` is for the operator.
    pub fn into_end(self, detail: String) -> TurnEnd {
        match self.meaning() {
            Some(Meaning::Outage(cause)) => TurnEnd::Unavailable {
                cause,
                detail,
                resets_at: reset::named_in(self.start()),
            },
            Some(Meaning::Error(error)) => TurnEnd::failed(Failure::Model(error), detail),
            None => TurnEnd::failed(Failure::AgentError, detail),
        }
    }

    pub fn start(&self) -> &str {
        let text = self.text.trim();
        let end = text.char_indices().nth(MAX_READ_CHARS);
        &text[..end.map_or(text.len(), |(index, _)| index)]
    }
}

fn of_status(status: u16) -> Option<Meaning> {
    Some(match status {
        401 | 403 => Meaning::Outage(Outage::LoggedOut),
        402 | 429 => Meaning::Outage(Outage::RateLimited),
        408 | 500..=599 => Meaning::Outage(Outage::ServiceDown),
        404 => Meaning::Error(ModelError::UnknownModel),
        413 => Meaning::Error(ModelError::TooLong),
        400 | 422 => Meaning::Error(ModelError::Rejected),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_known_by_its_status_unless_its_words_say_more() {
        let (outage, error) = (
            |it| Some(Meaning::Outage(it)),
            |it| Some(Meaning::Error(it)),
        );
        for (text, expected) in [
            ("HTTP 401: Refused.", outage(Outage::LoggedOut)),
            ("Error code: 529 - {}", outage(Outage::ServiceDown)),
            ("Cannot connect to API", outage(Outage::ServiceDown)),
            ("429 Too Many Requests", outage(Outage::RateLimited)),
            (
                "HTTP 400: no rate limit is set",
                error(ModelError::Rejected),
            ),
            (
                "API Error: 400 You have reached your specified API usage limits.",
                outage(Outage::RateLimited),
            ),
            (
                "HTTP 429: Request too large for gpt-4o",
                error(ModelError::TooLong),
            ),
            (
                "Context length exceeded (207 tokens).",
                error(ModelError::TooLong),
            ),
            ("Internal error: Refused.", None),
        ] {
            let error = AgentError {
                text,
                ..AgentError::default()
            };
            assert_eq!(error.meaning(), expected, "{text}");
        }
    }
}
