//! A git repository for onit to serve.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use super::folder::read;
use super::setup::Setup;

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
        let output = Command::new("git")
            .args(["-c", "user.name=Test", "-c", "user.email=test@localhost"])
            .args(arguments.split(' '))
            .current_dir(&self.0)
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap_or_default())
            .output()
            .expect("git is installed");
        assert!(output.status.success(), "git {arguments}: {output:?}");
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    /// A file as a branch has it.
    #[track_caller]
    pub fn file_on(&self, branch: &str, name: &str) -> String {
        self.git(&format!("show {branch}:{name}"))
    }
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
