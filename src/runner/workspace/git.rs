//! Running `git`.

use std::{io, path::Path, time::Duration};

use anyhow::{Context, anyhow};
use rustix::io::Errno;
use tokio::time::sleep;

use crate::{
    process::{Exit, Program},
    runner::local::Hosts,
};

/// Enough to check out a very large repository.
const COMMAND_TIMEOUT: Duration = Duration::from_mins(30);
/// Enough to list a million files.
const MAX_OUTPUT_BYTES: usize = 256 << 20;
/// These run outside any sandbox, and a project can point them at files that a worker edits.
const NO_HOOKS: [&str; 2] = ["core.hooksPath=/dev/null", "core.fsmonitor=false"];
/// onit's git does not see the repository's other worktrees, so it must not collect garbage.
const NO_UPKEEP: [&str; 3] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.splitIndex=false",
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
/// Git has one exit status for every failure, so only its words tell of a shortage.
const SHORTAGES: [(&str, Errno); 9] = [
    ("no space left on device", Errno::NOSPC),
    ("out of diskspace", Errno::NOSPC),
    // A checkout that fills the disk gives no cause.
    ("unable to write file", Errno::NOSPC),
    ("write new index file", Errno::NOSPC),
    ("quota exceeded", Errno::DQUOT),
    ("out of memory", Errno::NOMEM),
    ("cannot allocate memory", Errno::NOMEM),
    ("too many open files", Errno::MFILE),
    ("resource temporarily unavailable", Errno::AGAIN),
];

/// It runs in a host, so no `git` of a killed onit is at work when the next one starts.
#[derive(Clone)]
pub struct Git {
    program: Program,
    hosts: Hosts,
    time_limit: Duration,
}

impl Git {
    pub fn in_folder(folder: &Path, hosts: Hosts) -> anyhow::Result<Self> {
        let program = Program::find(&["git".into()], folder)?
            .with_arguments(NO_HOOKS.iter().chain(&NO_UPKEEP).flat_map(|it| ["-c", it]))
            // Names that are not UTF-8 then survive a trip through text.
            .with_arguments(["-c", "core.quotePath=true"])
            // Mixed line endings are no reason to leave work unsaved.
            .with_arguments(["-c", "core.safecrlf=false"])
            .without_variables(REPOSITORY_VARIABLES)
            .without_variables(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"])
            // Its messages are then untranslated, as `SHORTAGES` has them.
            .with_variable("LANGUAGE", "C")
            .with_variable("GIT_TERMINAL_PROMPT", 0)
            // A worker could use either to pass its own commit off as the base.
            .with_variable("GIT_NO_REPLACE_OBJECTS", 1)
            .with_variable("GIT_GRAFT_FILE", "/dev/null/none")
            .with_variable("GIT_LITERAL_PATHSPECS", 1)
            .with_variable("GIT_AUTHOR_NAME", "onit")
            .with_variable("GIT_AUTHOR_EMAIL", "onit@localhost")
            .with_variable("GIT_COMMITTER_NAME", "onit")
            .with_variable("GIT_COMMITTER_EMAIL", "onit@localhost");
        Ok(Self {
            program,
            hosts,
            time_limit: COMMAND_TIMEOUT,
        })
    }

    /// Git is told where the worktree's records are, since a worker can rewrite its `.git` file.
    pub fn in_worktree(&self, folder: &Path, records: &Path) -> Self {
        let program = self.program.clone().in_directory(folder.into());
        Self {
            program: program
                .with_variable("GIT_DIR", records.display())
                .with_variable("GIT_WORK_TREE", folder.display()),
            ..self.clone()
        }
    }

    /// For comparing `folder` with a commit from `objects`, by way of a throwaway index.
    pub fn looking_at(&self, folder: &Path, objects: &Path, index: &Path) -> Self {
        let program = self.program.clone().in_directory(folder.into());
        Self {
            program: program
                .with_variable("GIT_WORK_TREE", folder.display())
                .with_variable("GIT_OBJECT_DIRECTORY", objects.display())
                .with_variable("GIT_INDEX_FILE", index.display()),
            ..self.clone()
        }
    }

    pub fn with_variable(&self, name: &str, value: impl ToString) -> Self {
        Self {
            program: self.program.clone().with_variable(name, value),
            ..self.clone()
        }
    }

    pub fn within(&self, time_limit: Duration) -> Self {
        Self {
            time_limit,
            ..self.clone()
        }
    }

    /// What the command printed, less its last line break.
    pub async fn run(&self, arguments: &[&str]) -> anyhow::Result<String> {
        self.feed(arguments, "").await
    }

    pub async fn feed(&self, arguments: &[&str], input: &str) -> anyhow::Result<String> {
        let output = self.call(arguments, input).await?;
        output.with_context(|| format!("`git {}` failed", arguments.join(" ")))
    }

    /// For a question, to which git says no with status 1 and no message.
    pub async fn ask(&self, arguments: &[&str]) -> anyhow::Result<Option<String>> {
        self.call(arguments, "").await
    }

    /// The id of the object that `name` stands for, if there is one.
    pub async fn resolve(&self, name: &str) -> anyhow::Result<Option<String>> {
        self.ask(&["rev-parse", "--quiet", "--verify", name]).await
    }

    async fn call(&self, arguments: &[&str], input: &str) -> anyhow::Result<Option<String>> {
        let program = self.program.clone();
        let program = program.with_arguments(arguments.iter().copied());
        let ran = self
            .hosts
            .capture(
                program,
                input.as_bytes(),
                MAX_OUTPUT_BYTES,
                sleep(self.time_limit),
            )
            .await;
        let command = arguments.first().unwrap_or(&"");
        match (&ran.exit, ran.stdout, ran.stderr.trim()) {
            (Exit::Code(0), Some(text), _) => Ok(Some(text.trim_end_matches('\n').into())),
            (Exit::Code(1), _, "") => Ok(None),
            (exit, _, said) => Err(failure(&format!("git {command}"), exit, said)),
        }
    }
}

/// A shortage gets an `io::Error` as its cause, by which a turn knows to wait rather than fail.
pub fn failure(command: &str, exit: &Exit, said: &str) -> anyhow::Error {
    let message = match said {
        "" => format!("{command}: {exit}"),
        _ => format!("{command}: {}", said.replace('\n', " ")),
    };
    let lower_case = message.to_lowercase();
    let named = SHORTAGES
        .iter()
        .find(|(words, _)| lower_case.contains(words));
    let unnamed = matches!(exit, Exit::Shortage(_)).then_some(Errno::AGAIN);
    match named.map(|(_, errno)| *errno).or(unnamed) {
        Some(errno) => anyhow!(io::Error::from(errno)).context(message),
        None => anyhow!(message),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::is_shortage;

    fn waits(exit: Exit, said: &str) -> bool {
        let error = failure("worktree", &exit, said);
        let mut causes = error.chain();
        causes.any(|cause| cause.downcast_ref().is_some_and(is_shortage))
    }

    #[test]
    fn a_shortage_is_told_from_other_failures() {
        for said in [
            "fatal: could not create directory of 'x': No space left on device",
            "error: unable to write file big\nfatal: Could not reset index file",
            "error: unable to create file a: Disk quota exceeded",
            "fatal: Out of memory, malloc failed (tried to allocate 9 bytes)",
            "error: cannot create standard output pipe for x: Too many open files",
        ] {
            assert!(waits(Exit::Code(128), said), "{said}");
        }
        assert!(waits(Exit::Shortage(String::new()), ""));
        assert!(!waits(
            Exit::Code(128),
            "fatal: a: smudge filter lfs failed"
        ));
    }
}
