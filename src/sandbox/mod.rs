//! onit's own sandbox. It starts from nothing, and is given what a turn needs.
//!
//! ```text
//! host ── proxy      bubblewrap ── the agent, its hooks and MCP servers
//!           ^                        └─ a second wall ── commands: no login, no key, no network
//!           └──────────────────────────────────────────────┘ but for the allowed hosts
//! ```
//!
//! A [`Sandbox`] describes it, and an [`Instance`] is one run of it.

pub mod bridge;
mod bubblewrap;
mod config;
mod description;
mod inner;
mod instance;
mod login;
mod probe;
mod proxy;
mod system;
mod toolchains;

pub use self::{
    config::{Config, resolve},
    description::{Mount, Sandbox},
    inner::{Network, Restrictions},
    instance::Instance,
    probe::{ensure_it_starts, prove},
    proxy::{Hosts, Proxy},
};

/// Elsewhere, only the agents' own settings can serve.
pub const IS_AVAILABLE: bool = cfg!(target_os = "linux");
