//! The kinds of worker that an operator can choose.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Claude Code
    Claude,
    /// Codex
    Codex,
    /// Hermes
    Hermes,
    /// Any agent that speaks the Agent Client Protocol, named after `--`
    Acp,
    /// Any program, named after `--`
    Command,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Hermes => "hermes",
            Self::Acp => "acp",
            Self::Command => "command",
        }
    }

    pub fn is_agent(self) -> bool {
        self != Self::Command
    }

    /// Whether it has a call with no tools and no conversation.
    pub fn can_summarize(self) -> bool {
        matches!(self, Self::Claude | Self::Codex | Self::Hermes)
    }

    /// Whether it takes a message in the middle of a turn.
    pub fn can_be_steered(self) -> bool {
        matches!(self, Self::Claude | Self::Codex)
    }
}
