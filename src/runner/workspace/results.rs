//! What checks have found on the same files before: so that a base is tried once, and a flaky check is noticed.

use std::{fs, path::PathBuf, time::Duration};

use onit_actors::model::{CheckEnd, CheckFailure, CheckKind, CheckRun};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use crate::{
    base::{
        folders::{create_private, entries, read_json},
        secret_file::write_whole,
    },
    git::{Oid, Place, PlannedCheck},
};

/// The machine changes too, so an old result proves little.
const KEPT_FOR: Duration = Duration::from_hours(24);

/// Those of one tree. To lose one costs no more than another run.
#[derive(Clone)]
pub struct Results {
    folder: PathBuf,
    fingerprint: String,
    since: Oid,
}

#[derive(Default, Serialize, Deserialize)]
struct Known {
    has_passed: bool,
    failure: Option<CheckFailure>,
}

impl Results {
    pub fn of(place: &Place, planned: &PlannedCheck) -> Self {
        Self {
            folder: place.data.check_results(),
            fingerprint: planned.fingerprint.clone(),
            since: planned.since.clone(),
        }
    }

    pub fn file_of(&self, kind: CheckKind) -> PathBuf {
        // A hook judges a difference.
        let name = kind
            .hook()
            .map_or("command".into(), |hook| format!("{hook}-{}", self.since));
        self.folder.join(format!("{}-{name}", self.fingerprint))
    }

    /// A tree that has ever passed is not at fault.
    pub async fn recall(&self, kind: CheckKind) -> Option<CheckRun> {
        let this = self.clone();
        let Known {
            has_passed,
            failure,
        } = spawn_blocking(move || this.read(kind)).await.ok()??;
        Some(CheckRun {
            failure: failure.filter(|_| !has_passed),
            is_flaky: false,
        })
    }

    /// These were run in order, as far as the failure. Says whether one has now both passed and failed.
    pub async fn remember(&self, kinds: Vec<CheckKind>, failure: Option<CheckFailure>) -> bool {
        let this = self.clone();
        let remember = move || {
            let passed = kinds
                .iter()
                .take_while(|kind| failure.as_ref().is_none_or(|it| it.kind != **kind));
            let results = passed.map(|kind| (*kind, None));
            // The operator may install what is missing at any time.
            let failed = failure
                .iter()
                .filter(|it| it.end != CheckEnd::NotStarted)
                .map(|it| (it.kind, Some(it.clone())));
            results
                .chain(failed)
                .fold(false, |is_flaky, (kind, failure)| {
                    this.add(kind, failure) | is_flaky
                })
        };
        spawn_blocking(remember).await.unwrap_or_default()
    }

    fn add(&self, kind: CheckKind, failure: Option<CheckFailure>) -> bool {
        let mut known = self.read(kind).unwrap_or_default();
        known.has_passed |= failure.is_none();
        known.failure = failure.or(known.failure);
        let write = || {
            create_private(&self.folder)?;
            write_whole(&self.file_of(kind), &serde_json::to_vec(&known)?)
        };
        if let Err(error) = write() {
            log::warn!("cannot keep a check's result: {error:#}");
        }
        known.has_passed && known.failure.is_some()
    }

    fn read(&self, kind: CheckKind) -> Option<Known> {
        let is_old = |file: &PathBuf| {
            fs::metadata(file)
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
        };
        for file in entries(&self.folder).iter().filter(|it| is_old(it)) {
            let _ = fs::remove_file(file);
        }
        read_json(&self.file_of(kind)).ok()?
    }
}
