//! Where each agent keeps its conversations.

use std::path::{Path, PathBuf};

use onit_actors::model::Caller;

use super::{Kind, Setup, hermes};

#[derive(Clone)]
pub struct SessionFiles {
    pub home: PathBuf,
    /// The files and folders in it that hold conversations, and no login or setting.
    pub names: &'static [&'static str],
}

impl Setup {
    /// As this process's environment has it. `None` for an agent that onit knows only by its protocol.
    pub fn session_files(&self, caller: &Caller) -> Option<SessionFiles> {
        let home = |variable, usual| {
            let usual = || Some(Path::new(&self.program.variable("HOME")?).join(usual));
            self.program
                .variable(variable)
                .map(PathBuf::from)
                .or_else(usual)
        };
        let (home, names): (_, &[_]) = match self.kind {
            Kind::Claude => (home("CLAUDE_CONFIG_DIR", ".claude")?, &["projects"]),
            Kind::Codex => (home("CODEX_HOME", ".codex")?, &["sessions"]),
            Kind::Hermes => (
                hermes::home::of_caller(&self.data_folder, caller),
                &["state.db", "state.db-wal", "sessions", "memories"],
            ),
            Kind::Acp | Kind::Command => return None,
        };
        Some(SessionFiles { home, names })
    }
}
