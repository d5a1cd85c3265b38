//! A git repository for onit to serve.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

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

    pub fn commit(&self, name: &str, text: &str) {
        let file = self.0.join(name);
        fs::create_dir_all(file.parent().expect("a folder")).expect("a folder");
        fs::write(file, text).expect("a file");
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
