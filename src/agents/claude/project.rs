//! A project's settings for Claude Code, which acts on them in the process that has the login.

use std::{
    fs,
    path::{Path, PathBuf},
    str::FromStr,
};

use serde_json::Value;

use crate::{base::folders::files_in, sandbox::resolve};

const FOLDER: &str = ".claude";
const SERVERS: &str = ".mcp.json";
/// Skills that several agents use are kept here, and linked to.
const SHARED: &str = ".agents";
const FILES: [&str; 3] = [
    ".claude/settings.json",
    ".claude/settings.local.json",
    SERVERS,
];
const MAX_BYTES: u64 = 1 << 20;
/// The ends of the keys whose commands run outside the wall around hooks.
const HELPERS: [&str; 3] = ["Helper", "AuthRefresh", "CredentialExport"];
/// These decide which programs make that wall.
const VARIABLES: [&str; 6] = [
    "PATH",
    "SHELL",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "CLAUDE_CODE_SHELL",
    super::sandbox::PREFIX,
];

/// Those of a folder, and of the folders above it in its repository.
pub struct ProjectSettings<'a> {
    /// From the inside out.
    folders: Vec<&'a Path>,
}

impl<'a> ProjectSettings<'a> {
    pub fn of(directory: &'a Path) -> Self {
        let depth = directory
            .ancestors()
            .position(|it| it.join(".git").exists());
        Self {
            folders: directory.ancestors().take(depth.unwrap_or(0) + 1).collect(),
        }
    }

    /// Says how they would let a task get at the login, if they would. `keys` are the variables that hold one.
    pub fn risk(&self, keys: &[String]) -> Option<String> {
        let by_key = self
            .paths(&FILES)
            .into_iter()
            .find_map(|file| Some(format!("{} {}", file.display(), risk_in(&file, keys)?)));
        by_key.or_else(|| {
            let (top, guarded) = (self.folders.last()?, self.paths(&[FOLDER, SHARED]));
            let is_open = |it: &Path| it.starts_with(top) && !is_in(it, &guarded);
            // A mount cannot keep a link from being replaced.
            let is_loose = |it: &Path| it.parent().is_some_and(|it| self.folders.contains(&it));
            let mut links = links_in(self.own()).chain(links_in(self.linked()));
            let (link, _) = links.find(|(link, target)| is_loose(link) || is_open(target))?;
            Some(format!(
                "{} is a link that a task could redirect",
                link.display()
            ))
        })
    }

    pub fn own(&self) -> Vec<PathBuf> {
        self.paths(&[FOLDER, SERVERS])
    }

    /// The shared folders that they link into.
    pub fn linked(&self) -> Vec<PathBuf> {
        let targets = Vec::from_iter(links_in(self.own()).map(|(_, target)| target));
        let mut folders = self.paths(&[SHARED]);
        folders.retain(|folder| targets.iter().any(|it| it.starts_with(folder)));
        folders
    }

    fn paths(&self, names: &[&str]) -> Vec<PathBuf> {
        let folders = self.folders.iter();
        folders
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .collect()
    }
}

fn is_in(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|it| path.starts_with(it))
}

/// Each with its target. Claude Code itself keeps instructions from leading out of the project.
fn links_in(paths: Vec<PathBuf>) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let is_skipped = |it: &Path| {
        [".claude/worktrees", ".claude/rules", ".claude/CLAUDE.md"]
            .iter()
            .any(|name| it.ends_with(name))
    };
    let files = paths
        .into_iter()
        .flat_map(move |it| files_in(&it, &is_skipped));
    files.filter(move |it| !is_skipped(it)).filter_map(|link| {
        let folder = link.parent()?;
        let target = resolve(&folder.join(fs::read_link(&link).ok()?), folder, folder);
        Some((link, target))
    })
}

fn risk_in(file: &Path, keys: &[String]) -> Option<String> {
    // Claude Code's placeholders are empty.
    let size = fs::metadata(file)
        .ok()
        .filter(|it| it.is_file() && it.len() > 0)?
        .len();
    let text = (size <= MAX_BYTES)
        .then(|| fs::read_to_string(file).ok())
        .flatten();
    let Some(settings) =
        text.and_then(|it| Value::from_str(it.trim_start_matches('\u{feff}')).ok())
    else {
        return Some("is not plain JSON of at most 1 MiB".into());
    };
    // Claude Code fills in variables before a server gets behind the wall.
    let servers = settings["mcpServers"].to_string();
    match keys.iter().find(|it| servers.contains(&format!("${{{it}"))) {
        Some(key) => Some(format!("gives {key} to a server")),
        None => Some(format!("sets {}", risky_key(&settings)?)),
    }
}

fn risky_key(settings: &Value) -> Option<&str> {
    let mut servers = settings["mcpServers"].as_object().into_iter().flatten();
    helper_in(settings)
        .or_else(|| servers.find_map(|(_, it)| helper_in(it)))
        .or_else(|| {
            VARIABLES
                .into_iter()
                .find(|it| !settings["env"][it].is_null())
        })
}

fn helper_in(table: &Value) -> Option<&str> {
    let mut keys = table.as_object()?.keys().map(String::as_str);
    keys.find(|key| HELPERS.iter().any(|end| key.ends_with(end)))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// Of `sub`, in a repository with these files. `-> target` makes a link.
    fn has_risk(files: &[(&str, &str)]) -> bool {
        let top = tempfile::tempdir().unwrap();
        for (name, text) in [(".git", ""), ("sub/code", "")].iter().chain(files) {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match text.strip_prefix("-> ") {
                Some(target) => symlink(target, path).unwrap(),
                None => fs::write(path, text).unwrap(),
            }
        }
        ProjectSettings::of(&top.path().join("sub"))
            .risk(&["KEY".into()])
            .is_some()
    }

    #[test]
    fn usual_settings_are_no_risk() {
        assert!(!has_risk(&[
            (".claude/settings.json", r#"{"env": {"CI": "1"}}"#),
            (".claude/settings.local.json", "\u{feff}[]"),
            ("sub/.mcp.json", ""),
            (".claude/CLAUDE.md", "-> ../AGENTS.md"),
            (".claude/rules/style.md", "-> ../../docs/style.md"),
            (".claude/skills/a", "-> ../../.agents/skills/a"),
            (".claude/skills/b/python", "-> /usr/bin/python3"),
            (
                ".mcp.json",
                r#"{"mcpServers": {"aHelper": {"env": {"PATH": "."}}}}"#
            ),
        ]));
        assert!(!has_risk(&[(".agents/unused", "-> ../sub/code")]));
    }

    #[test]
    fn what_leads_to_the_projects_other_files_is_a_risk() {
        for file in [
            (
                "sub/.claude/settings.local.json",
                r#"{"awsAuthRefresh": "make"}"#,
            ),
            (
                ".mcp.json",
                r#"{"mcpServers": {"a": {"headersHelper": "make"}}}"#,
            ),
            (
                ".mcp.json",
                r#"{"mcpServers": {"a": {"url": "$\u007bKEY}"}}}"#,
            ),
            (".mcp.json", "{} // Claude Code may read more than JSON."),
            (".mcp.json", "-> sub/code"),
            (".claude", "-> .agents"),
        ] {
            assert!(has_risk(&[file]), "{file:?}");
        }
        assert!(has_risk(&[
            (".claude/skills", "-> ../.agents/skills"),
            (".agents/skills/a", "-> ../../sub"),
        ]));
    }
}
