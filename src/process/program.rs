//! What to run.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    path::{self, Path, PathBuf},
    process::Command,
};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use crate::base::variables::POD_VARIABLE;

/// A command line, with its folder and what it changes in the environment.
/// It is not `Debug`, because those changes may be secret.
#[derive(Clone, Serialize, Deserialize)]
pub struct Program {
    path: OsString,
    arguments: Vec<String>,
    directory: OsString,
    /// Applied in order. One without a value is taken out.
    variables: Vec<(String, Option<String>)>,
    /// All that it gets of this process's. `None` means every one.
    inherited: Option<BTreeSet<String>>,
    wall: Option<Box<Wall>>,
}

/// The bubblewrap that a program runs in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wall {
    pub program: OsString,
    pub arguments: Vec<OsString>,
    /// These go before the program's own words.
    pub entry: Vec<String>,
}

impl Program {
    /// Looks for `argv[0]` as a shell in `folder` would, so that a typo shows at start.
    pub fn find(argv: &[String], folder: &Path) -> anyhow::Result<Self> {
        let name = argv.first().context("no program is named")?;
        let folder: PathBuf = path::absolute(folder.join("."))?.components().collect();
        let path = which::which_in(name, env::var_os("PATH"), &folder).ok();
        let path = path.with_context(|| {
            if name.contains('/') {
                format!("{:?} is missing or not executable", folder.join(name))
            } else {
                format!("there is no program {name:?} on the PATH")
            }
        })?;
        Ok(Self {
            path: path.into(),
            ..Self::named(argv, &folder)?
        })
    }

    /// For another machine, which looks for `argv[0]` itself.
    pub fn named(argv: &[String], directory: &Path) -> anyhow::Result<Self> {
        let (name, arguments) = argv.split_first().context("no program is named")?;
        Ok(Self {
            path: name.into(),
            arguments: arguments.to_vec(),
            directory: directory.into(),
            variables: Vec::new(),
            inherited: None,
            wall: None,
        })
    }

    pub fn with_arguments(mut self, more: impl IntoIterator<Item: Into<String>>) -> Self {
        self.arguments.extend(more.into_iter().map(Into::into));
        self
    }

    pub fn path(&self) -> &Path {
        self.path.as_ref()
    }

    /// The path and the arguments, for a person to run.
    pub fn words(&self) -> Vec<String> {
        let path = self.path.to_string_lossy().into_owned();
        [path].into_iter().chain(self.arguments.clone()).collect()
    }

    pub fn in_directory(mut self, directory: PathBuf) -> Self {
        self.directory = directory.into();
        self
    }

    /// An environment cannot hold NUL, and callers choose some values, so it becomes U+FFFD.
    pub fn with_variable(mut self, name: &str, value: impl ToString) -> Self {
        let value = value.to_string().replace('\0', "\u{fffd}");
        self.variables.push((name.into(), Some(value)));
        self
    }

    pub fn without_variables<'n>(mut self, names: impl IntoIterator<Item = &'n str>) -> Self {
        let removals = names.into_iter().map(|name| (name.into(), None));
        self.variables.extend(removals);
        self
    }

    pub fn inheriting_only(mut self, names: BTreeSet<String>) -> Self {
        self.inherited = Some(names);
        self
    }

    pub fn behind(mut self, wall: Wall) -> Self {
        self.wall = Some(wall.into());
        self
    }

    pub(super) fn is_walled(&self) -> bool {
        self.wall.is_some()
    }

    pub fn directory(&self) -> &Path {
        self.directory.as_ref()
    }

    /// The names of those that it is given.
    pub fn added_variables(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|(name, _)| name.as_str())
    }

    /// What the program will find in its environment under this name.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        let added = self.variables.iter().rfind(|(added, _)| added == name);
        added.map_or_else(
            || {
                env::var_os(name)
                    .filter(|_| self.inherited.as_ref().is_none_or(|it| it.contains(name)))
            },
            |(_, value)| value.clone().map(Into::into),
        )
    }

    pub fn into_command(self) -> Command {
        let mut command = Command::new(self.wall.as_ref().map_or(&self.path, |it| &it.program));
        if let Some(wall) = self.wall {
            command
                .args(wall.arguments)
                .arg("--chdir")
                .arg(&self.directory);
            command.arg("--").args(wall.entry).arg(self.path);
        }
        if let Some(names) = self.inherited {
            let inherited = names
                .into_iter()
                .filter_map(|name| Some((env::var_os(&name)?, name)));
            command
                .env_clear()
                .envs(inherited.map(|(value, name)| (name, value)));
        }
        command
            .args(self.arguments)
            .current_dir(&self.directory)
            .env("PWD", &self.directory)
            .env_remove(POD_VARIABLE);
        for (name, value) in self.variables {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    #[test]
    fn a_relative_program_starts_at_the_folder_and_must_be_executable() -> anyhow::Result<()> {
        let folder = tempfile::tempdir()?;
        let script = folder.path().join("work.sh");
        let find = || Program::find(&["./work.sh".into()], folder.path());
        fs::write(&script, "#!/bin/sh\n")?;
        assert!(find().is_err_and(|error| error.to_string().contains("work.sh")));

        fs::set_permissions(&script, fs::Permissions::from_mode(0o755))?;

        assert_eq!(Path::new(&find()?.path), script);
        Ok(())
    }

    #[test]
    fn a_nul_in_a_variable_does_not_keep_the_program_from_starting() -> anyhow::Result<()> {
        let program = Program::find(&["printenv".into(), "ID".into()], Path::new(""))?;

        let output = program
            .with_variable("ID", "a\0b")
            .into_command()
            .output()?;

        assert_eq!(output.stdout, "a\u{fffd}b\n".as_bytes());
        Ok(())
    }
}
