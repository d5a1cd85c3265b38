//! The A2A 1.0 wire format and a client, shared by the server, the peers and the commands.

pub mod card;

pub mod client;
mod content;
pub mod fields;
pub mod hops;
pub mod ids;
pub mod start;

pub use self::content::{parse_artifacts, parse_parts};

pub const VERSION: &str = "1.0";
pub const VERSION_HEADER: &str = "A2A-Version";
pub const CARD_PATH: &str = "/.well-known/agent-card.json";
pub const OLDER_CARD_PATH: &str = "/.well-known/agent.json";
pub const RPC_PATH: &str = "/a2a";
pub const REST_PATH: &str = "/a2a/rest";
/// Below it, each agent has the routes that `[worker]` has at the root.
pub const AGENTS_PATH: &str = "/agents";
pub const A2A_JSON: &str = "application/a2a+json";
/// In the metadata of a progress update, with the value `update`, and of a request for approval.
pub const KIND_KEY: &str = "onit.kind";

/// Adds a path to a URL that may have one of its own.
pub fn below(base: &str, path: &str) -> String {
    format!("{}{path}", base.trim_end_matches('/'))
}
