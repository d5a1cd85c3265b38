//! A test's scratch folder: config, journal, logs and what its workers record.

use std::fs;
use std::path::{Path, PathBuf};
use std::thread;

use serde_json::Value;
use tempfile::TempDir;

use super::wait::wait_for;

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::with_prefix("onit-e2e-").expect("a scratch folder"))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.path().join(name)
    }

    /// The file's text, or nothing if it is not there yet.
    pub fn read(&self, name: &str) -> String {
        read(&self.join(name))
    }

    /// Waits until `with_notifier` has been told of this kind of event, and returns the first.
    #[track_caller]
    pub fn notified_of(&self, event: &str) -> Value {
        wait_for(event, || {
            let told = self.read("events");
            let mut all = told
                .lines()
                .filter_map(|it| serde_json::from_str::<Value>(it).ok());
            all.find(|it| it["event"] == event)
        })
    }

    /// What every onit process of this test has logged.
    pub fn log(&self) -> String {
        self.read_all("stderr.")
    }

    /// Whether `text` is anywhere in the journal's files or in the log.
    pub fn has_kept(&self, text: &str) -> bool {
        self.read_all("journal.db").contains(text) || self.log().contains(text)
    }

    fn read_all(&self, prefix: &str) -> String {
        let entries = fs::read_dir(self.path()).expect("the scratch folder");
        let mut paths: Vec<_> = entries
            .flatten()
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths.iter().map(|path| read(path)).collect()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- onit's log ---\n{}", self.log());
        }
    }
}

pub fn read(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}
