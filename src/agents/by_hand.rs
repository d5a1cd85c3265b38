//! How a person goes on with a conversation, in the agent's own interface.

use std::collections::BTreeMap;

use anyhow::bail;
use onit_actors::model::Caller;

use super::{Kind, Setup, hermes};

type Variables = BTreeMap<String, String>;

impl Setup {
    /// The command, and the variables by which it finds the conversation.
    pub fn resume_by_hand(
        &self,
        conversation: &str,
        caller: &Caller,
    ) -> anyhow::Result<(Vec<String>, Variables)> {
        let inherited = |name| {
            Some((
                name,
                self.program.variable(name)?.to_string_lossy().into_owned(),
            ))
        };
        let (resume, home) = match self.kind {
            Kind::Claude => ("--resume", inherited("CLAUDE_CONFIG_DIR")),
            Kind::Codex => ("resume", inherited("CODEX_HOME")),
            Kind::Hermes => {
                let home = hermes::home::of_caller(&self.data_folder, caller);
                (
                    "--resume",
                    Some(("HERMES_HOME", home.display().to_string())),
                )
            }
            Kind::Acp | Kind::Command => bail!(
                "onit knows no command that resumes this agent. Its conversation is {conversation}"
            ),
        };
        let command = self.program.clone().with_arguments([resume, conversation]);
        Ok((
            command.words(),
            home.map(|(name, value)| (name.into(), value))
                .into_iter()
                .collect(),
        ))
    }
}
