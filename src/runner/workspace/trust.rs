//! The repository's git settings, less those that a worker may have written.
//!
//! A setting can name a program to run or a place to push to, and `git config` in a worktree writes
//! to the file that the whole repository shares. So onit's git reads a copy of that file, which
//! takes over only what was changed while no turn was running.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};
use tokio::{sync::Mutex, task::spawn_blocking};

use super::{create_private, git::Git, unless_missing};
use crate::base::secret_file::write_whole;

/// What git needs of a repository, beside its settings.
const LINKED: [&str; 7] = [
    "info",
    "logs",
    "objects",
    "packed-refs",
    "refs",
    "reftable",
    "shallow",
];
/// The first three lead to further files, whose settings are listed too. onit needs none of the last.
const LEFT_OUT: [&str; 4] = [
    "extensions.worktreeconfig",
    "include.",
    "includeif.",
    "branch.",
];
pub const STATE_FILE: &str = "settings.json";

/// Each key's values. A key that stands alone has `None`.
type Settings = BTreeMap<String, Vec<Option<String>>>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct State {
    trusted: Settings,
    /// What the repository had at the last look.
    seen: Settings,
    /// A worker may have run since.
    is_exposed: bool,
}

pub struct TrustedSettings {
    /// It stands in for the repository's `.git`, as `GIT_COMMON_DIR`.
    pub folder: PathBuf,
    /// It reads the repository's own settings.
    git: Git,
    state: Arc<Mutex<State>>,
    workers: Arc<()>,
}

/// Held while a worker may be running.
pub struct WorkerRunningGuard(#[expect(dead_code, reason = "it is only counted")] Arc<()>);

impl TrustedSettings {
    pub async fn open(folder: PathBuf, git_folder: &Path, git: Git) -> anyhow::Result<Self> {
        let state = link(&folder, git_folder).with_context(|| folder.display().to_string())?;
        let settings = Self {
            folder,
            git,
            state: Arc::new(state.into()),
            workers: Arc::default(),
        };
        // A worker of the last onit may still be running.
        settings.update(|state| state.is_exposed).await?;
        Ok(settings)
    }

    /// Takes over what the operator has changed since the last look.
    pub async fn refresh(&self) -> anyhow::Result<()> {
        self.update(|_| Arc::strong_count(&self.workers) > 1).await
    }

    /// To be called before a worker starts.
    pub async fn expose(&self) -> anyhow::Result<WorkerRunningGuard> {
        let exposure = self.exposure();
        self.refresh().await?;
        Ok(exposure)
    }

    /// For a worker that is running already.
    pub fn exposure(&self) -> WorkerRunningGuard {
        WorkerRunningGuard(self.workers.clone())
    }

    /// The keys whose values onit does not use.
    pub fn distrusted_in(folder: &Path) -> Vec<String> {
        let state = read_state(folder).unwrap_or_default();
        differences(&state.trusted, &state.seen)
    }

    async fn update(&self, is_exposed: impl Fn(&State) -> bool) -> anyhow::Result<()> {
        let mut stored = self.state.clone().lock_owned().await;
        // A worker that ends during the look may have written after it.
        let was_exposed = is_exposed(&stored);
        let list = ["config", "--list", "--show-scope", "--includes", "--null"];
        let mut state = stored.clone();
        let ignored = state.take_in(parse(&self.git.run(&list).await?));
        state.is_exposed = was_exposed || is_exposed(&stored);
        if !ignored.is_empty() {
            log::warn!("git settings changed while a turn ran, and onit ignores that: {ignored:?}");
        }
        if state == *stored {
            return Ok(());
        }
        let folder = self.folder.clone();
        let store = move || {
            write_whole(&folder.join("config"), render(&state.trusted).as_bytes())?;
            write_whole(&folder.join(STATE_FILE), &serde_json::to_vec(&state)?)?;
            *stored = state;
            anyhow::Ok(())
        };
        spawn_blocking(store).await?
    }
}

impl State {
    /// Gives the keys whose change it ignores.
    fn take_in(&mut self, current: Settings) -> Vec<String> {
        let mut changed = differences(&self.seen, &current);
        if !self.is_exposed {
            for key in changed.drain(..) {
                match current.get(&key) {
                    Some(values) => self.trusted.insert(key, values.clone()),
                    None => self.trusted.remove(&key),
                };
            }
        }
        self.seen = current;
        changed.iter().map(|key| shown(key)).collect()
    }
}

fn link(folder: &Path, git_folder: &Path) -> anyhow::Result<State> {
    create_private(folder)?;
    let is_same_repository =
        fs::read_link(folder.join("refs")).ok() == Some(git_folder.join("refs"));
    for name in LINKED {
        unless_missing(fs::remove_file(folder.join(name)))?;
        symlink(git_folder.join(name), folder.join(name))?;
    }
    match is_same_repository {
        true => read_state(folder),
        false => Ok(State::default()),
    }
}

fn read_state(folder: &Path) -> anyhow::Result<State> {
    match fs::read(folder.join(STATE_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(State::default()),
        read => Ok(serde_json::from_slice(&read?)?),
    }
}

fn differences(old: &Settings, new: &Settings) -> Vec<String> {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changed = keys
        .into_iter()
        .filter(|key| old.get(*key) != new.get(*key));
    changed.cloned().collect()
}

/// The middle of a key can be a URL with a password in it.
pub fn shown(key: &str) -> String {
    match split(key) {
        (section, Some(middle), name) if middle.contains('@') => format!("{section}.*.{name}"),
        _ => key.into(),
    }
}

fn parse(listed: &str) -> Settings {
    let fields: Vec<_> = listed.split('\0').collect();
    let mut settings = Settings::new();
    for [scope, entry] in fields.as_chunks().0 {
        let (key, value) = entry
            .split_once('\n')
            .map_or((*entry, None), |(key, value)| (key, Some(value.into())));
        if matches!(*scope, "local" | "worktree") && !LEFT_OUT.iter().any(|it| key.starts_with(it))
        {
            settings.entry(key.into()).or_default().push(value);
        }
    }
    settings
}

fn render(settings: &Settings) -> String {
    let quoted = |text: &str| {
        let escaped = text.replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('\n', r"\n"))
    };
    let mut file = String::new();
    for (key, values) in settings {
        let (section, middle, name) = split(key);
        let middle = middle.map(|it| format!(" {}", quoted(it)));
        file += &format!("[{section}{}]\n", middle.unwrap_or_default());
        for value in values {
            let value = value.as_deref().map(|it| format!(" = {}", quoted(it)));
            file += &format!("{name}{}\n", value.unwrap_or_default());
        }
    }
    file
}

/// A key's section, subsection and name.
fn split(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    match rest.rsplit_once('.') {
        Some((middle, name)) => (section, Some(middle), name),
        None => (section, None, rest),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn git_reads_the_copy_as_it_read_the_original() -> anyhow::Result<()> {
        let listed = "core.bare\0http.https://a.example/\"x\\.extraheader\n a;#\"b\\\n[c]\t\0\
                      remote.origin.url\none\0remote.origin.url\n\0";
        let scoped: String = listed
            .split_inclusive('\0')
            .map(|it| format!("local\0{it}"))
            .collect();
        let file = tempfile::NamedTempFile::new()?;

        fs::write(&file, render(&parse(&scoped)))?;

        let mut git = Command::new("git");
        git.args(["config", "--list", "--null", "--file"])
            .arg(file.path());
        assert_eq!(String::from_utf8(git.output()?.stdout)?, listed);
        Ok(())
    }

    #[test]
    fn a_later_change_by_the_operator_brings_no_workers_change_with_it() {
        let mut state = State::default();
        state.take_in(parse("local\0a.b\n1\0"));
        state.is_exposed = true;
        let ignored = state.take_in(parse(
            "local\0a.b\n2\0local\0url.https://u:p@h.insteadof\nx\0",
        ));
        state.is_exposed = false;

        state.take_in(parse("local\0a.b\n2\0local\0c.d\n3\0"));

        assert_eq!(ignored, ["a.b", "url.*.insteadof"]);
        assert_eq!(state.trusted, parse("local\0a.b\n1\0local\0c.d\n3\0"));
    }
}
