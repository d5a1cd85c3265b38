//! The `.env` file of an Inkbox plugin, which someone who is switching to onit may expect it to read.

use std::{env, path::PathBuf};

use crate::{
    base::{Finding, env_file},
    config::Config,
};

pub fn check(config: &Config) -> Vec<Finding> {
    if config.authority.api_key.is_some() {
        return Vec::new();
    }
    let files = places().filter_map(|file| file.canonicalize().ok());
    let mut files: Vec<_> = files.collect();
    files.sort();
    files.dedup();
    files.retain(|file| env_file::sets(file, "INKBOX_API_KEY"));
    let warning = |file: PathBuf| {
        let kind = match config.file {
            Some(_) => ", with authority.kind = \"inkbox\"",
            None => "",
        };
        Finding::warning(
            format!(
                "{} has an Inkbox plugin's settings, and onit does not read it",
                file.display()
            ),
            format!("to take Inkbox's tasks, start onit after `set -a; . {file:?}; set +a`{kind}"),
        )
    };
    files.into_iter().map(warning).collect()
}

/// Where the plugins for Claude Code, Codex and Hermes look.
fn places() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).map(PathBuf::from);
    let at_home = |folder| Some(dirs::home_dir()?.join(folder));
    let folders = [
        Some(".".into()),
        at_home(".inkbox-claude"),
        variable("INKBOX_CODEX_HOME").or_else(|| at_home(".inkbox-codex")),
        variable("HERMES_HOME").or_else(|| at_home(".hermes")),
    ];
    let named = ["INKBOX_CLAUDE_ENV_FILE", "INKBOX_CODEX_ENV_FILE"].map(variable);
    let usual = folders.map(|folder| Some(folder?.join(".env")));
    named.into_iter().chain(usual).flatten()
}
