//! Running `git`.

use std::{
    ffi::OsString,
    fs::File,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::{Context, ensure};

use super::{Oid, error::failure};

/// Enough to list a million files.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const STDERR_BYTES_KEPT: usize = 4096;
/// Stderr closes with git, unless it was handed to an outsider such as a shared `ssh`.
const TIME_TO_DRAIN: Duration = Duration::from_millis(200);
const SETTINGS: [&str; 7] = [
    // A project can point these at files that a worker edits.
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    // Others borrow the objects, and only onit knows when they can be tidied.
    "gc.auto=0",
    "maintenance.auto=false",
    // The journal may name a commit the moment that it is made.
    "core.fsync=objects,reference",
    // Mixed line endings are no reason to leave work unsaved.
    "core.safecrlf=false",
    // It lets a commit be fetched by its id.
    "protocol.version=2",
];
/// These tie git to one repository, and a hook or an alias that starts onit passes on the user's.
/// They are those of `git rev-parse --local-env-vars` that are not settings, and three of their kind.
pub const REPOSITORY_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ATTR_SOURCE",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];
const VARIABLES: [(&str, &str); 5] = [
    // Its messages are then untranslated, as onit reads them.
    ("LANGUAGE", "C"),
    ("GIT_TERMINAL_PROMPT", "0"),
    // A worker could use either to pass its own commit off as the base.
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    // A partial clone gets what it lacks from its remote.
    ("GIT_NO_LAZY_FETCH", "0"),
];

#[derive(Clone)]
pub struct Git {
    directory: PathBuf,
    /// Applied in order. One without a value is taken out.
    variables: Vec<(String, Option<OsString>)>,
}

/// One run of git.
#[must_use]
pub struct Call {
    command: Command,
    name: String,
    input: Vec<u8>,
    limit: u64,
}

pub struct Output {
    pub status: ExitStatus,
    /// Git was stopped if this is longer than the call's limit.
    pub stdout: Vec<u8>,
    /// Only its end.
    pub stderr: String,
}

impl Git {
    /// With the settings that a person's git has in this folder.
    pub fn at(directory: &Path) -> Self {
        let dates = ["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"];
        let removed = REPOSITORY_VARIABLES.iter().chain(&dates);
        Self {
            directory: directory.into(),
            variables: removed.map(|name| (name.to_string(), None)).collect(),
        }
    }

    pub fn with(&self, name: &str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.variables.push((name.into(), Some(value.into())));
        git
    }

    /// With no settings but those in this file, and the repository's own.
    pub(super) fn configured_by(&self, file: &Path) -> Self {
        let mut git = self
            .with("GIT_CONFIG_GLOBAL", file)
            .with("GIT_CONFIG_NOSYSTEM", "1");
        git.variables
            .extend(["GIT_CONFIG_COUNT", "GIT_CONFIG_PARAMETERS"].map(|name| (name.into(), None)));
        git
    }

    /// As the `AUTHOR` or the `COMMITTER`.
    pub(super) fn as_onit(&self, role: &str) -> Self {
        self.with(&format!("GIT_{role}_NAME"), "onit")
            .with(&format!("GIT_{role}_EMAIL"), "onit@localhost")
    }

    pub fn call(&self, arguments: &[&str]) -> Call {
        let mut command = Command::new("git");
        command
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .args(arguments);
        for (name, value) in &self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command.envs(VARIABLES).current_dir(&self.directory);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        Call {
            command,
            name: format!("git {}", arguments.first().unwrap_or(&"")),
            input: Vec::new(),
            limit: MAX_OUTPUT_BYTES,
        }
    }

    /// What it printed, less its last line break.
    pub fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        self.call(arguments).text()
    }

    /// The commit that `name` stands for, if there is one.
    pub fn commit(&self, name: &str) -> anyhow::Result<Option<Oid>> {
        let name = format!("{name}^{{commit}}");
        self.call(&[
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            &name,
        ])
        .found()
    }

    pub fn tree_of(&self, commit: &str) -> anyhow::Result<Oid> {
        self.call(&["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
            .oid()
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> anyhow::Result<Option<Oid>> {
        match one == other {
            true => Ok(Some(one.clone())),
            false => self.call(&["merge-base", one, other]).found(),
        }
    }

    pub fn is_ancestor(&self, older: &Oid, newer: &Oid) -> anyhow::Result<bool> {
        let ask = ["merge-base", "--is-ancestor", older, newer];
        Ok(older == newer || self.call(&ask).answer()?.is_some())
    }

    /// Takes these refspecs from a repository, and writes no ref that they do not name.
    pub(super) fn fetch<'r>(
        &self,
        from: &str,
        refspecs: impl IntoIterator<Item = &'r str>,
    ) -> Call {
        let fetch = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-prune",
            "--refmap=",
            "--stdin",
            "--",
            from,
        ];
        self.call(&fetch).lines(refspecs)
    }
}

impl Call {
    pub fn input(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.input = input.into();
        self.command.stdin(Stdio::piped());
        self
    }

    pub fn lines(self, lines: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let ended = lines.into_iter().map(|line| format!("{}\n", line.as_ref()));
        self.input(ended.collect::<String>())
    }

    /// It reads on from where the file stands.
    pub fn reading(mut self, file: File) -> Self {
        self.command.stdin(file);
        self
    }

    pub fn writing(mut self, file: File) -> Self {
        self.command.stdout(file);
        self
    }

    pub fn bytes(self) -> anyhow::Result<Vec<u8>> {
        let (name, limit) = (self.name.clone(), self.limit);
        let bytes = self.bytes_up_to(limit)?;
        ensure!(bytes.len() as u64 <= limit, "{name} printed too much");
        Ok(bytes)
    }

    /// Git is stopped at the first byte past the limit.
    pub fn bytes_up_to(mut self, limit: u64) -> anyhow::Result<Vec<u8>> {
        self.limit = limit;
        let (name, output) = (self.name.clone(), self.output()?);
        match output.status.success() || output.stdout.len() as u64 > limit {
            true => Ok(output.stdout),
            false => Err(output.error(&name)),
        }
    }

    pub fn text(self) -> anyhow::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?)
            .trim_end_matches('\n')
            .into())
    }

    pub fn oid(self) -> anyhow::Result<Oid> {
        Oid::parse(&self.text()?)
    }

    pub fn oids(self) -> anyhow::Result<Vec<Oid>> {
        self.text()?.lines().map(Oid::parse).collect()
    }

    /// For a question, to which git says no with status 1. It may warn of something else meanwhile.
    pub fn answer(self) -> anyhow::Result<Option<Vec<u8>>> {
        let (name, output) = (self.name.clone(), self.output()?);
        let has_error = ["error:", "fatal:"]
            .iter()
            .any(|it| output.stderr.contains(it));
        match output.status.code() {
            Some(0) => Ok(Some(output.stdout)),
            Some(1) if !has_error => Ok(None),
            _ => Err(output.error(&name)),
        }
    }

    fn found(self) -> anyhow::Result<Option<Oid>> {
        self.answer()?
            .map(|id| Oid::parse(&String::from_utf8_lossy(&id)))
            .transpose()
    }

    pub fn output(mut self) -> anyhow::Result<Output> {
        let mut child = self.command.spawn().context("cannot run git")?;
        if let Some(mut stdin) = child.stdin.take() {
            // Git need not read its input.
            thread::Builder::new().spawn(move || stdin.write_all(&self.input))?;
        }
        let stderr = child.stderr.take().map(read_beside).transpose()?;
        let mut stdout = Vec::new();
        if let Some(pipe) = child.stdout.take()
            && pipe.take(self.limit + 1).read_to_end(&mut stdout)? as u64 > self.limit
        {
            child.kill()?;
        }
        let status = child.wait()?;
        Ok(Output {
            status,
            stdout,
            stderr: stderr.map(end_of).unwrap_or_default(),
        })
    }
}

impl Output {
    pub fn error(&self, program: &str) -> anyhow::Error {
        failure(program, self.status, &self.stderr).into()
    }
}

/// Reads a pipe on a thread of its own, so that no one waits for a process that has inherited it.
pub(super) fn read_beside(
    mut pipe: impl Read + Send + 'static,
) -> io::Result<mpsc::Receiver<Vec<u8>>> {
    let (sender, pieces) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut piece = [0; STDERR_BYTES_KEPT];
        while let Ok(length @ 1..) = pipe.read(&mut piece) {
            let _ = sender.send(piece[..length].to_vec());
        }
    })?;
    Ok(pieces)
}

/// The last of what a program that has exited wrote to such a pipe.
pub(super) fn end_of(pieces: mpsc::Receiver<Vec<u8>>) -> String {
    let all: Vec<u8> = std::iter::from_fn(|| pieces.recv_timeout(TIME_TO_DRAIN).ok())
        .flatten()
        .collect();
    String::from_utf8_lossy(&all[all.len().saturating_sub(STDERR_BYTES_KEPT)..]).into_owned()
}
