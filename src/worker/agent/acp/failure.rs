//! Telling an outage from other errors. ACP has a code for a missing login and none for the rest,
//! so this goes by the words that agents pass on from their model services.

use onit_actors::ports::Outage;

use crate::worker::agent::dialogue::{Ending, outage_of};

const MAX_QUOTED_CHARS: usize = 500;
const BEFORE_A_STATUS: [&str; 4] = ["http ", "error code: ", "status code ", "api error: "];
const SIGNS: [(Outage, &[&str]); 3] = [
    (
        Outage::LoggedOut,
        &[
            "api key",
            "api-key",
            "authentication",
            "unauthorized",
            "no llm provider",
        ],
    ),
    (
        Outage::RateLimited,
        &[
            "rate limit",
            "too many requests",
            "quota",
            "credits exhausted",
        ],
    ),
    (
        Outage::ServiceDown,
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
];

/// A model service may quote what it was sent, so once a tool has run its words are left out.
pub fn ending(error: &str, tools_were_used: bool) -> Ending {
    let quote: String = error.trim().chars().take(MAX_QUOTED_CHARS).collect();
    let words = quote.to_lowercase();
    let status = status_in(&words);
    let detail = match (tools_were_used, status) {
        (false, _) => quote,
        (true, Some(status)) => format!("the model service answered HTTP {status}"),
        (true, None) => "see the agent's own log, since its error may quote a tool".into(),
    };
    match status.map_or_else(|| outage_in(&words), outage_of) {
        Some(outage) => Ending::Unavailable(outage, detail),
        None => Ending::Failed(detail),
    }
}

fn status_in(words: &str) -> Option<u16> {
    BEFORE_A_STATUS.iter().find_map(|lead| {
        let status = words.split_once(lead)?.1.get(..3)?.parse().ok()?;
        (400..600).contains(&status).then_some(status)
    })
}

fn outage_in(words: &str) -> Option<Outage> {
    let is_shown = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
    SIGNS
        .iter()
        .find_map(|(outage, signs)| is_shown(signs).then_some(*outage))
}
