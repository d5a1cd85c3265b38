//! The keys that a running onit cannot change.

use anyhow::ensure;

use super::Config;

/// Gives a new config the value that onit was started with.
type Keep = fn(&mut Config, &Config);

/// A key, or the start of a table's keys. `journal.path` is judged by where it leads.
const READ_AT_START: [(&str, Keep); 7] = [
    ("admin.listen", |new, old| {
        new.admin.listen = old.admin.listen
    }),
    ("authority.", |new, old| {
        new.authority = old.authority.clone()
    }),
    ("journal.retention_days", |new, old| {
        new.journal.retention = old.journal.retention
    }),
    ("push.", |new, old| new.push = old.push.clone()),
    ("server.listen", |new, old| {
        new.server.listen = old.server.listen
    }),
    ("server.public_url", |new, old| {
        new.server.public_url.clone_from(&old.server.public_url)
    }),
    ("server.stall_seconds", |new, old| {
        new.server.stall_seconds = old.server.stall_seconds
    }),
];

impl Config {
    /// Takes those keys' values from the config that onit was started with. Gives the ones that differ.
    pub fn keep_from(&mut self, started: &Self) -> anyhow::Result<Vec<String>> {
        let changed = started.source.changes(&self.source);
        let kept = changed.filter(|key| {
            READ_AT_START
                .iter()
                .any(|(start, _)| key.starts_with(start))
        });
        let mut kept: Vec<String> = kept.map(Into::into).collect();
        let journal = started.journal_path()?;
        if self.journal_path()? != journal {
            ensure!(
                self.journal.path != started.journal.path,
                "the journal's place follows from worker.directory, so the next start would not find it: set journal.path = {journal:?}"
            );
            kept.push("journal.path".into());
        }
        self.journal.path = Some(journal);
        for (_, keep) in READ_AT_START {
            keep(self, started);
        }
        Ok(kept)
    }
}
