//! A git repository for onit to serve.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::{Command, Output},
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::{folder::read, setup::Setup};

pub struct Repository(pub PathBuf);

impl Repository {
    /// In the test's folder, under the name `project`, with nothing committed.
    pub fn empty(setup: &Setup) -> Self {
        let repository = Self(setup.folder.join("project"));
        fs::create_dir(&repository.0).expect("a folder");
        repository.git("init --initial-branch=main");
        repository
    }

    /// The same with one commit, and a bare `origin` beside it that has that too.
    pub fn with_origin(setup: &Setup) -> (Self, Self) {
        let project = Self::empty(setup);
        project.write(".gitignore", ".env\nnode_modules/\n");
        project.commit("readme", "original\n");
        project.git("clone --bare . ../origin");
        project.git("remote add origin ../origin");
        project.git("fetch origin");
        (project, Self(setup.folder.join("origin")))
    }

    /// A clone beside it.
    pub fn clone_as(&self, name: &str) -> Self {
        self.git(&format!("clone . ../{name}"));
        Self(self.0.with_file_name(name))
    }

    pub fn write(&self, name: &str, text: &str) {
        let file = self.0.join(name);
        fs::create_dir_all(file.parent().expect("a folder")).expect("a folder");
        fs::write(file, text).expect("a file");
    }

    pub fn write_script(&self, name: &str, script: &str) {
        self.write(name, &format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(self.0.join(name), fs::Permissions::from_mode(0o755)).expect("a file");
    }

    pub fn read(&self, name: &str) -> String {
        read(&self.0.join(name))
    }

    /// The only branch that onit has made here, or nothing.
    pub fn onits_branch(&self) -> String {
        self.git("branch --list onit/* --format=%(refname:short)")
    }

    /// Applies the patch of a task, as A2A shows that.
    #[track_caller]
    pub fn apply(&self, task: &Value) {
        let file = self.0.with_extension("patch");
        fs::write(&file, patch_of(task)).expect("a file");
        self.git(&format!("apply {}", file.display()));
    }

    pub fn commit(&self, name: &str, text: &str) {
        self.write(name, text);
        self.git("add --all");
        self.git("commit --message=Add");
    }

    /// The arguments are separated by spaces.
    #[track_caller]
    pub fn git(&self, arguments: &str) -> String {
        let output = self.try_git(arguments);
        assert!(output.status.success(), "git {arguments}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    pub fn try_git(&self, arguments: &str) -> Output {
        Command::new("git")
            .args(["-c", "user.name=Test", "-c", "user.email=test@localhost"])
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .env("HOME", self.0.parent().expect("the test's folder"))
            .output()
            .expect("git is installed")
    }

    /// Pushes a commit to a branch of this repository, from a clone of its own.
    pub fn receive(&self, branch: &str, name: &str, text: &str) {
        let colleague = self.clone_as("colleague");
        colleague.git(&format!("switch {branch}"));
        colleague.commit(name, text);
        colleague.git("push");
        fs::remove_dir_all(colleague.0).expect("a clone");
    }

    /// The paths that a commit has, with spaces between them.
    #[track_caller]
    pub fn files_on(&self, branch: &str) -> String {
        self.git(&format!("ls-tree -r --name-only {branch}"))
            .replace('\n', " ")
    }

    /// A file as a branch has it.
    #[track_caller]
    pub fn file_on(&self, branch: &str, name: &str) -> String {
        self.git(&format!("show {branch}:{name}"))
    }
}

/// A set-up that attaches patches and pushes, with its project and that one's origin.
pub fn pushing() -> (Setup, Repository, Repository) {
    let setup = Setup::embedded().with_worktrees();
    let (project, origin) = Repository::with_origin(&setup);
    let setup = setup
        .with("worker.git.base", "origin/main")
        .with("worker.git.patch", true)
        .with("worker.git.push", "origin");
    (setup, project, origin)
}

#[track_caller]
fn patch_of(task: &Value) -> Vec<u8> {
    let file = &task["artifacts"][0]["parts"][0];
    assert_eq!(file["filename"], "changes.patch", "{task}");
    STANDARD
        .decode(file["raw"].as_str().expect("a file"))
        .expect("base64")
}

/// The data part of a task's `changes`.
pub fn changes_of(task: &Value) -> &Value {
    let parts = task["artifacts"][0]["parts"].as_array();
    parts
        .and_then(|it| it.last())
        .map_or(&Value::Null, |it| &it["data"])
}

/// Every file below the folder.
pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let below = |path: PathBuf| {
        if path.is_dir() {
            files_below(&path)
        } else {
            vec![path]
        }
    };
    let mut files: Vec<_> = entries.flat_map(|entry| below(entry.path())).collect();
    files.sort();
    files
}
