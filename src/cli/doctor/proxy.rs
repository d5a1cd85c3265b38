//! An agent's own settings can replace the `NO_PROXY` by which it reaches its turn routes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    agents::Kind,
    base::{Finding, env_file},
    config::AgentConfig,
    process::{Program, proxy::EXEMPTIONS},
};

/// Hermes needs no check, since onit mends its copy of `.env`.
pub fn check(config: &AgentConfig<'_>, agent: &Program) -> Vec<Finding> {
    let home = |variable, usual| {
        let usual = || Path::new(&agent.variable("HOME").unwrap_or_default()).join(usual);
        agent.variable(variable).map_or_else(usual, PathBuf::from)
    };
    let project = config.served_folder().join(".claude");
    let mut files = match config.worker.kind {
        Kind::Codex => vec![home("CODEX_HOME", ".codex").join(".env")],
        Kind::Claude => vec![
            home("CLAUDE_CONFIG_DIR", ".claude").join("settings.json"),
            project.join("settings.json"),
            project.join("settings.local.json"),
        ],
        Kind::Hermes | Kind::Acp | Kind::Command => Vec::new(),
    };
    files.retain(|file| file.is_file() && lists_in(file).iter().any(|it| lacks_loopback(it)));
    let warning = |file: PathBuf| {
        Finding::warning(
            format!(
                "{} sets NO_PROXY without 127.0.0.1, so a proxy would get the agent's calls to onit",
                file.display()
            ),
            "add 127.0.0.1 to it",
        )
    };
    files.into_iter().map(warning).collect()
}

fn lists_in(file: &Path) -> Vec<String> {
    if file.ends_with(".env") {
        let entries = env_file::read(file).into_iter().flatten();
        let lists = entries.filter(|entry| EXEMPTIONS.contains(&entry.name.as_str()));
        return lists.map(|entry| entry.unquoted().into()).collect();
    }
    let settings = fs::read(file).unwrap_or_default();
    let settings: Value = serde_json::from_slice(&settings).unwrap_or_default();
    let lists = EXEMPTIONS.map(|name| settings["env"][name].as_str());
    lists.into_iter().flatten().map(Into::into).collect()
}

fn lacks_loopback(list: &str) -> bool {
    !(list.split(',')).any(|host| matches!(host.trim(), "127.0.0.1" | "127.0.0.0/8"))
}
