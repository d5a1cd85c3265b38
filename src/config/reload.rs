//! The keys that a running onit cannot change.

use anyhow::ensure;

use super::Config;

/// A key, or the start of a table's keys. `journal.path` is judged by where it leads.
const READ_AT_START: [&str; 7] = [
    "admin.listen",
    "authority.",
    "journal.retention_days",
    "push.",
    "server.listen",
    "server.public_url",
    "server.stall_seconds",
];

impl Config {
    /// Takes those keys' values from the config that onit was started with. Gives the ones that differ.
    pub fn keep_from(&mut self, started: &Self) -> anyhow::Result<Vec<String>> {
        let changed = started.source.changes(&self.source);
        let kept = changed.filter(|key| READ_AT_START.iter().any(|it| key.starts_with(it)));
        let mut kept: Vec<String> = kept.map(Into::into).collect();
        let journal = started.journal_path()?;
        if self.journal_path()? != journal {
            ensure!(
                self.journal.path != started.journal.path,
                "the journal's place follows from worker.directory, so the next start would not find it: set journal.path = {journal:?}"
            );
            kept.push("journal.path".into());
        }
        self.admin.listen = started.admin.listen;
        self.authority = started.authority.clone();
        self.journal = started.journal.clone();
        self.journal.path = Some(journal);
        self.push = started.push.clone();
        self.server.listen = started.server.listen;
        self.server
            .public_url
            .clone_from(&started.server.public_url);
        self.server.stall_seconds = started.server.stall_seconds;
        Ok(kept)
    }
}
