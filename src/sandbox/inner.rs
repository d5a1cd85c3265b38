//! The second wall, between an agent and what it runs.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use super::{Instance, Mount, Sandbox, bridge, instance::OWN_FOLDER};
use crate::base::shell;

/// Below the home folder, where tools keep what they download. No shell or agent reads its settings there.
pub(super) const FOR_TOOLS: [&str; 10] = [
    ".cache",
    ".cargo",
    ".npm",
    ".yarn",
    ".bun",
    ".local/share",
    ".local/state",
    "go",
    ".m2",
    ".gradle",
];
/// It is set behind the wall, which is then not built again.
const MARK: &str = "ONIT_WALLED";

/// What an agent's commands may do. An agent that has a sandbox of its own is told this.
#[derive(Clone, Default)]
pub struct Restrictions {
    pub hidden: Vec<PathBuf>,
    pub hidden_variables: Vec<String>,
    /// Within what is hidden.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Read-only, within what is writable.
    pub protected: Vec<PathBuf>,
}

pub enum Network {
    /// The machine's.
    Shared,
    /// A loopback of its own, and the proxy at this port.
    Proxy(u16),
}

impl Sandbox {
    /// What its commands may write, beside the project.
    pub fn writable(&self) -> Vec<PathBuf> {
        let tools = FOR_TOOLS.map(|name| self.in_home(name)).into_iter();
        let own = tools.filter(|it| super::IS_AVAILABLE && it.starts_with(&self.home));
        let named = self
            .paths(&Mount::Write)
            .chain(self.paths(&Mount::Overlay).filter(|_| self.has_overlays));
        own.chain(["/tmp".into()])
            .chain(named.map(Into::into))
            .collect()
    }
}

impl Instance {
    /// A line of `sh` that defines `walled`, which replaces the shell with its arguments, behind the wall.
    pub fn wall(&mut self, limits: &Restrictions, network: Network) -> anyhow::Result<String> {
        let text = |path: &Path| path.to_string_lossy().into_owned();
        let mut words = vec![text(&self.bwrap)];
        // Its own namespace keeps it from the agent's memory and environment.
        words.extend(
            [
                "--unshare-user",
                "--cap-drop",
                "ALL",
                "--ro-bind",
                "/",
                "/",
                "--dev",
                "/dev",
                "--setenv",
                MARK,
                "1",
            ]
            .map(Into::into),
        );
        for path in &limits.writable {
            words.extend(["--bind-try".into(), text(path), text(path)]);
        }
        // Before what is hidden, since one may be a link to that.
        for path in &limits.protected {
            words.extend(["--ro-bind-try".into(), text(path), text(path)]);
        }
        for path in limits.hidden.iter().filter(|it| self.has(it)) {
            match path.is_dir() {
                true => words.extend(["--tmpfs".into(), text(path)]),
                false => words.extend([
                    "--ro-bind".into(),
                    format!("{OWN_FOLDER}/empty"),
                    text(path),
                ]),
            }
        }
        for path in &limits.readable {
            words.extend(["--ro-bind-try".into(), text(path), text(path)]);
        }
        for name in &limits.hidden_variables {
            words.extend(["--unsetenv".into(), name.clone()]);
        }
        let mut entry = Vec::new();
        if let Network::Proxy(port) = network {
            words.push("--unshare-net".into());
            words.extend(
                bridge::proxy_variables(port)
                    .flat_map(|(name, value)| ["--setenv".into(), name.into(), value]),
            );
            entry = self.forward(&[port])?;
        }
        let wall = shell::line(words.iter().chain([&"--".into()]).chain(&entry));
        Ok(format!(
            r#"walled() {{ [ -z "${MARK}" ] || exec "$@"; exec {wall} "$@"; }}"#
        ))
    }

    /// Gives the script's path in the sandbox.
    pub fn add_script(&self, name: &str, lines: &[&str]) -> anyhow::Result<PathBuf> {
        let file = self.own_folder().join(name);
        crate::base::folders::write(&file, format!("#!/bin/sh\n{}\n", lines.join("\n")))?;
        fs::set_permissions(file, Permissions::from_mode(0o755))?;
        Ok(Path::new(OWN_FOLDER).join(name))
    }

    fn has(&self, path: &Path) -> bool {
        let is_copied = self
            .sandbox
            .entries
            .iter()
            .any(|it| it.path == path && matches!(it.mount, Mount::Text(_)));
        is_copied || path.exists()
    }
}
