//! The app server's JSON-RPC. No struct has a field for a tool's arguments or results.

use jiff::Timestamp;
use onit_actors::model::Usage;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::agents::dialogue::Step;
pub use crate::agents::jsonrpc::{params, result};

pub const INITIALIZE: &str = "initialize";

/// What sort of message a line is. The rest is read apart, so that a request is answered even
/// if its parameters have changed shape.
pub enum Message {
    Request { id: Value, method: String },
    Notification { method: String },
    Reply { to: String, error: Option<String> },
}

impl Message {
    pub fn parse(line: &[u8]) -> Option<Self> {
        #[derive(Deserialize)]
        struct Envelope {
            id: Option<Value>,
            method: Option<String>,
            error: Option<Error>,
        }
        #[derive(Deserialize)]
        struct Error {
            message: String,
        }
        let Envelope { id, method, error } = serde_json::from_slice(line).ok()?;
        Some(match (id, method) {
            (Some(id), Some(method)) => Self::Request { id, method },
            (None, Some(method)) => Self::Notification { method },
            (id, None) => Self::Reply {
                to: id?.as_str()?.into(),
                error: error.map(|error| error.message),
            },
        })
    }
}

/// For a method that is called once in a process, so that its name serves as the id.
pub fn call(method: &str, params: Value) -> Step {
    call_as(method, method, params)
}

pub fn call_as(id: &str, method: &str, params: Value) -> Step {
    Step::Say(json!({"id": id, "method": method, "params": params}))
}

/// Adds a message to a thread as it is. In a turn's input, `$name` would pull in that skill.
pub fn inject(id: &str, thread: &str, text: &str) -> Step {
    let content = json!([{"type": "input_text", "text": text}]);
    let items = json!([{"type": "message", "role": "user", "content": content}]);
    call_as(
        id,
        "thread/inject_items",
        json!({"threadId": thread, "items": items}),
    )
}

pub fn initialize() -> Step {
    let client = json!({"name": "onit", "version": env!("CARGO_PKG_VERSION")});
    call(
        INITIALIZE,
        json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
    )
}

pub fn initialized() -> Step {
    Step::Say(json!({"method": "initialized"}))
}

#[derive(Deserialize)]
pub struct ThreadOpened {
    pub thread: Identified,
}

#[derive(Deserialize)]
pub struct Identified {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnEvent {
    pub thread_id: String,
    pub turn: TurnState,
}

#[derive(Deserialize)]
pub struct TurnState {
    pub id: String,
    pub status: String,
    pub error: Option<TurnError>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ErrorEvent {
    pub thread_id: String,
    pub error: TurnError,
    pub will_retry: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TurnError {
    pub message: String,
    /// A bare name, or an object with the name as its one key.
    #[serde(default)]
    pub codex_error_info: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitsEvent {
    pub rate_limits: RateLimits,
}

/// A short and a long window, such as five hours and a week.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimits {
    pub limit_id: Option<String>,
    primary: Option<Window>,
    secondary: Option<Window>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Window {
    used_percent: f64,
    /// In seconds since 1970.
    resets_at: Option<i64>,
}

impl RateLimits {
    /// An update has only what has changed.
    pub fn merge(&mut self, update: Self) {
        for (known, news) in [
            (&mut self.primary, update.primary),
            (&mut self.secondary, update.secondary),
        ] {
            let resets_at = known.and_then(|it| it.resets_at);
            *known = news
                .map(|it| Window {
                    resets_at: it.resets_at.or(resets_at),
                    ..it
                })
                .or(*known);
        }
    }

    /// When the last of the windows that are used up resets.
    pub fn reset(&self) -> Option<Timestamp> {
        let windows = self.primary.into_iter().chain(self.secondary);
        let full = windows.filter(|window| window.used_percent >= 100.0);
        Timestamp::from_second(full.filter_map(|window| window.resets_at).max()?).ok()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemEvent {
    pub thread_id: String,
    pub item: Item,
}

#[derive(Deserialize)]
pub struct Item {
    pub id: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    /// Of a message.
    pub text: Option<String>,
    pub delivery: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UsageEvent {
    pub thread_id: String,
    pub turn_id: String,
    pub token_usage: TokenUsage,
}

#[derive(Deserialize)]
pub struct TokenUsage {
    /// Of one model request.
    pub last: TokenCounts,
    /// Of the whole thread, earlier turns included.
    pub total: TokenCounts,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenCounts {
    input_tokens: u64,
    output_tokens: u64,
    #[serde(default)]
    cached_input_tokens: u64,
    #[serde(default)]
    cache_write_input_tokens: u64,
}

impl From<TokenCounts> for Usage {
    fn from(it: TokenCounts) -> Self {
        Self {
            input_tokens: it.input_tokens,
            output_tokens: it.output_tokens,
            cached_tokens: it.cached_input_tokens,
            cache_write_tokens: it.cache_write_input_tokens,
            ..Self::default()
        }
    }
}
