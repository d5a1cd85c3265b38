//! The lines that Claude Code writes. Only a request has a field for a tool's arguments.

use std::{collections::BTreeMap, fmt, marker::PhantomData};

use onit_actors::model::Usage;
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, SeqAccess, Visitor},
};

use super::{control::ControlRequest, settings::Settings};

/// Far more than the blocks of a real message, or the denials of a real turn.
pub const MAX_ITEMS: usize = 1000;

pub enum OutputLine {
    /// To a request of onit's, with the settings if it holds them.
    Reply(Option<Settings>),
    Request(ControlRequest),
    Withdrawal(ControlRequest),
    Init(Init),
    Denied(Denial),
    Assistant(Message),
    User(Message),
    /// A message of onit's, once it is taken.
    Echo(String),
    Result(RunResult),
    /// A piece of a message that is being written.
    Partial(Partial),
    /// It retries a request, or has compacted the conversation.
    Progress,
    RateLimit(RateLimitEvent),
}

impl OutputLine {
    /// Reads the line twice, since a tagged enum would copy all of it first.
    pub fn parse(line: &[u8]) -> Option<Self> {
        use serde_json::from_slice;
        let Tag {
            r#type,
            subtype,
            uuid,
            is_replay,
        } = from_slice(line).ok()?;
        let event = match (r#type, subtype) {
            ("control_response", _) => Ok(Self::Reply(Settings::from_reply(line))),
            ("control_request", _) => from_slice(line).map(Self::Request),
            ("control_cancel_request", _) => from_slice(line).map(Self::Withdrawal),
            ("system", Some("init")) => from_slice(line).map(Self::Init),
            ("system", Some("permission_denied")) => from_slice(line).map(Self::Denied),
            ("system", Some("api_retry" | "model_fallback" | "compact_boundary")) => {
                Ok(Self::Progress)
            }
            ("stream_event", _) => from_slice(line).map(Self::Partial),
            ("rate_limit_event", _) => from_slice(line).map(Self::RateLimit),
            ("assistant", _) => from_slice(line).map(Self::Assistant),
            ("user", _) if is_replay => Ok(Self::Echo(uuid?.into())),
            ("user", _) => from_slice(line).map(Self::User),
            ("result", _) => from_slice(line).map(Self::Result),
            _ => return None,
        };
        event.ok()
    }
}

#[derive(Deserialize)]
struct Tag<'a> {
    r#type: &'a str,
    subtype: Option<&'a str>,
    uuid: Option<&'a str>,
    #[serde(default, rename = "isReplay")]
    is_replay: bool,
}

#[derive(Deserialize)]
pub struct Init {
    pub session_id: String,
}

#[derive(Deserialize)]
pub struct Partial {
    pub event: PartialKind,
}

#[derive(Deserialize)]
pub struct PartialKind {
    pub r#type: String,
    /// At a message's start.
    pub message: Option<Counted>,
    /// At its end.
    pub usage: Option<TokenCounts>,
    pub delta: Option<Delta>,
}

#[derive(Deserialize)]
pub struct Delta {
    pub stop_reason: Option<String>,
}

#[derive(Deserialize)]
pub struct Counted {
    #[serde(default)]
    pub usage: TokenCounts,
}

#[derive(Deserialize)]
pub struct RateLimitEvent {
    pub rate_limit_info: LimitInfo,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LimitInfo {
    pub status: String,
    /// In seconds since 1970.
    pub resets_at: Option<i64>,
    /// Past the limit, it goes on at an extra charge.
    pub is_using_overage: Option<bool>,
}

#[derive(Deserialize)]
pub struct Denial {
    pub tool_name: String,
    pub tool_use_id: String,
}

#[derive(Deserialize)]
pub struct Message {
    pub message: Content,
    /// Set for a sub-agent's.
    pub parent_tool_use_id: Option<IgnoredAny>,
    /// Set where Claude Code wrote the message itself, to report a failed request.
    pub error: Option<String>,
}

#[derive(Deserialize)]
pub struct Content {
    pub id: Option<String>,
    pub usage: Option<TokenCounts>,
    #[serde(deserialize_with = "first_items")]
    pub content: Vec<Block>,
}

#[derive(Deserialize)]
pub struct Block {
    pub r#type: String,
    pub id: Option<String>,
    pub name: Option<String>,
    pub tool_use_id: Option<String>,
}

#[derive(Deserialize)]
pub struct RunResult {
    pub is_error: bool,
    /// It says `success` of a failed request too.
    pub subtype: Option<String>,
    pub stop_reason: Option<String>,
    /// The answer, or else the error.
    pub result: Option<String>,
    #[serde(default, deserialize_with = "first_items")]
    pub errors: Vec<String>,
    pub api_error_status: Option<u16>,
    pub terminal_reason: Option<String>,
    #[serde(default, deserialize_with = "first_items")]
    pub permission_denials: Vec<Denial>,
    #[serde(default)]
    pub usage: TokenCounts,
    /// Adds up over a conversation, whereas `usage` is this run's.
    pub total_cost_usd: Option<f64>,
    /// So do these, which alone have all calls: those of sub-agents, and for compaction.
    #[serde(default, rename = "modelUsage")]
    pub by_model: BTreeMap<String, TokenCounts>,
}

#[derive(Default, Deserialize)]
pub struct TokenCounts {
    #[serde(alias = "inputTokens")]
    input_tokens: Option<u64>,
    #[serde(alias = "cacheCreationInputTokens")]
    cache_creation_input_tokens: Option<u64>,
    #[serde(alias = "cacheReadInputTokens")]
    cache_read_input_tokens: Option<u64>,
    #[serde(alias = "outputTokens")]
    output_tokens: Option<u64>,
}

impl TokenCounts {
    pub fn input(&self) -> Usage {
        let [plain, cache_write_tokens, cached_tokens] = [
            self.input_tokens,
            self.cache_creation_input_tokens,
            self.cache_read_input_tokens,
        ]
        .map(Option::unwrap_or_default);
        Usage {
            input_tokens: plain
                .saturating_add(cache_write_tokens)
                .saturating_add(cached_tokens),
            cached_tokens,
            cache_write_tokens,
            ..Usage::default()
        }
    }

    pub fn output(&self) -> Usage {
        Usage {
            output_tokens: self.output_tokens.unwrap_or_default(),
            ..Usage::default()
        }
    }

    pub fn all(&self) -> Usage {
        self.input().plus(self.output())
    }
}

/// A list of tiny items takes many times its line's size in memory, so it is cut short.
pub fn first_items<'de, D, T>(list: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    struct First<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for First<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<T>, A::Error> {
            let mut items = Vec::new();
            while items.len() < MAX_ITEMS {
                match list.next_element()? {
                    Some(item) => items.push(item),
                    None => return Ok(items),
                }
            }
            while list.next_element::<IgnoredAny>()?.is_some() {}
            Ok(items)
        }
    }

    list.deserialize_seq(First(PhantomData))
}
