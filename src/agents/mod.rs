//! The coding agents: how each is launched, and the dialogue that it speaks.
//!
//! Each [`Agent`] says how to start its program and translates what that says into
//! [`dialogue::Step`]s. One [`session::Session`] runs any of them.

mod acp;
pub mod by_hand;
mod carry_over;
mod claude;
mod codex;
mod confine;
pub mod dialogue;
mod errors;
mod hermes;
mod jsonrpc;
mod kind;
mod layout;
mod lines;
mod named;
mod one_shot;
mod permissions;
#[cfg(test)]
mod properties;
pub mod request;
pub mod session;

mod stop_hook;
mod watchdog;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use async_trait::async_trait;
use onit_actors::model::{AgentName, Summary};
use serde::{Deserialize, Serialize};

pub use self::{
    claude::PLACEHOLDERS, hermes::Meter, kind::Kind, layout::SessionFiles,
    permissions::Permissions, watchdog::Limits,
};
use self::{confine::Commands, dialogue::Dialogue};
use crate::{
    base::{Finding, os_path},
    process::Program,
    sandbox::Sandbox,
};

/// A call to one of onit's tools waits through onit's absence, and the lease is its limit.
const MCP_TIMEOUT: Duration = Duration::from_hours(24);

/// Its methods start programs, so only a host calls them.
#[async_trait]
pub trait Agent: Send + Sync {
    /// Looks at the installation and the login, without calling a model.
    async fn check(&self, scratch: &Path) -> Vec<Finding>;

    /// Prepares one turn.
    async fn turn(&self, spec: &TurnSpec<'_>) -> anyhow::Result<Launch>;

    /// For an agent whose usage is read, and not told. It counts from now on.
    fn meter(&self) -> Option<Meter> {
        None
    }

    /// Makes a call with no tools and no conversation. An error is logged, so it must not quote the agent.
    async fn summarize(&self, question: &SummarySpec<'_>) -> anyhow::Result<Summary>;
}

/// What the operator chose, for any agent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Setup {
    pub agent: AgentName,
    pub kind: Kind,
    /// `worker.launcher` and the executable, with `worker.env`, in the served folder.
    pub program: Program,
    /// `worker.args`, for turns alone.
    pub arguments: Vec<String>,
    pub model: Option<String>,
    pub allow_tools: Vec<String>,
    pub permissions: Permissions,
    /// What the level would deny is put to an approver.
    pub asks: bool,
    /// Follow-ups go into the turn.
    pub steers: bool,
    /// Where an earlier release kept Hermes's conversations.
    #[serde(with = "os_path")]
    pub data_folder: PathBuf,
    pub sandbox: Option<Sandbox>,
    /// For what must outlive a turn. It may not exist yet. `None` for a check or a summary.
    pub conversation_folder: Option<PathBuf>,
    /// The model's key is then kept from commands, where the agent can do that.
    pub is_in_pod: bool,
    /// The checkout's settings are not the operator's.
    #[serde(default)]
    pub ignores_project_settings: bool,
    /// Set once its program is in the sandbox.
    #[serde(skip)]
    pub commands: Option<Commands>,
}

/// One turn, as an agent needs to know it.
pub struct TurnSpec<'a> {
    /// The same for every turn, since agents keep those of a conversation's first.
    pub instructions: &'a str,
    /// It begins with onit's own words, so it is never a slash command.
    pub prompt: &'a str,
    pub resume: Option<&'a str>,

    /// Where the agent works.
    pub directory: &'a Path,
    /// That of its worktree, which is its own to write.
    pub git_folder: Option<&'a Path>,
    /// Private to this turn, outside the project, and removed afterwards.
    pub scratch: &'a Path,
    /// Holds the caller's files, if it sent any. The agent must be able to read it.
    pub files: Option<&'a Path>,
    pub mcp_url: &'a str,
    pub token: &'a str,
}

/// A request for a progress sentence.
pub struct SummarySpec<'a> {
    pub instructions: &'a str,
    /// It begins with onit's own words.
    pub prompt: &'a str,
    /// `summary.model`, or else `worker.model`.
    pub model: Option<&'a str>,
    /// An empty private folder to run in, removed afterwards.
    pub scratch: &'a Path,
}

pub struct Launch {
    pub program: Program,
    pub dialogue: Box<dyn Dialogue>,
}

impl Setup {
    /// How a task could get at the login through the settings in this folder, if it could.
    pub fn risk_of_settings_in(&self, directory: &Path) -> Option<String> {
        if self.sandbox.is_none() || !self.is_limited_claude() {
            return None;
        }
        claude::ProjectSettings::of(directory).risk(&self.key_variables())
    }

    /// Whether it is Claude Code, with its own sandbox.
    pub fn is_limited_claude(&self) -> bool {
        self.kind == Kind::Claude && self.permissions != Permissions::Full
    }
}

pub fn build(setup: Setup) -> anyhow::Result<Box<dyn Agent>> {
    match setup.kind {
        Kind::Claude => Ok(Box::new(claude::Claude(setup))),
        Kind::Codex => Ok(Box::new(codex::Codex(setup))),
        Kind::Hermes => Ok(Box::new(hermes::Hermes(setup))),
        Kind::Acp => Ok(Box::new(acp::Acp(setup))),
        Kind::Command => anyhow::bail!("a command is not an agent"),
    }
}
