//! Which of git's failures pass, and which a caller may hear of.

use std::{os::unix::process::ExitStatusExt, process::ExitStatus};

use onit_actors::{
    journal::JournalError,
    model::{Outage, WorkError},
};

use crate::process::is_shortage;

/// Git has one exit status for every failure, so only its words tell of a shortage.
const SHORTAGES: [&str; 12] = [
    "no space left on device",
    "out of diskspace",
    "quota exceeded",
    "out of memory",
    "cannot allocate memory",
    "too many open files",
    "resource temporarily unavailable",
    // A full disk is often all that is behind these, which name no cause.
    "unable to write",
    "failed to write",
    "couldn't write",
    "could not write",
    "write new index file",
];
/// How git reports that a signal ended one of its own children.
const CHILD_KILLED: [&str; 3] = ["died of signal", "' failed 143", "' failed 137"];

/// The error of a program that has failed, and said this.
pub fn failure(program: &str, status: ExitStatus, said: &str) -> WorkError {
    let detail = match said.trim() {
        "" => format!("{program}: {status}"),
        said => format!("{program}: {}", said.replace('\n', " ")),
    };
    match failure_in_words(detail) {
        WorkError::Failed(detail) if status.signal().is_some() => {
            WorkError::Passing(Outage::Interrupted, detail)
        }
        other => other,
    }
}

/// The same, by its words alone.
pub fn failure_in_words(detail: String) -> WorkError {
    let lower_case = detail.to_lowercase();
    let mentions = |words: &[&str]| words.iter().any(|it| lower_case.contains(it));
    if mentions(&SHORTAGES) {
        WorkError::Passing(Outage::Shortage, detail)
    } else if mentions(&CHILD_KILLED) {
        WorkError::Passing(Outage::Interrupted, detail)
    } else {
        WorkError::Failed(detail)
    }
}

/// For the caller, who can act on it.
pub fn refusal(words: impl Into<String>) -> anyhow::Error {
    WorkError::Refused(words.into()).into()
}

/// Whatever else keeps git from a remote may be over soon, a lapsed login included.
pub fn remote_down(error: impl Into<anyhow::Error>) -> anyhow::Error {
    match classify(&error.into()) {
        WorkError::Failed(detail) => WorkError::Passing(Outage::RemoteDown, detail).into(),
        other => other.into(),
    }
}

/// Whether trying again would be of no use.
pub fn is_lasting(error: &anyhow::Error) -> bool {
    !matches!(classify(error), WorkError::Passing(..))
}

pub fn classify(error: &anyhow::Error) -> WorkError {
    let detail = format!("{error:#}");
    let mut causes = error.chain();
    match error.downcast_ref() {
        Some(WorkError::Refused(words)) => WorkError::Refused(words.clone()),
        Some(WorkError::Passing(cause, _)) => WorkError::Passing(*cause, detail),
        _ if causes.any(|cause| {
            cause.downcast_ref().is_some_and(is_shortage)
                || matches!(cause.downcast_ref(), Some(JournalError::Unavailable(_)))
        }) =>
        {
            WorkError::Passing(Outage::Shortage, detail)
        }
        Some(WorkError::Failed(_)) | None => WorkError::Failed(detail),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(status: i32, said: &str) -> Option<Outage> {
        let error = anyhow::Error::from(failure("git", ExitStatus::from_raw(status), said));
        match classify(&error.context("cannot save")) {
            WorkError::Passing(cause, _) => Some(cause),
            WorkError::Refused(_) | WorkError::Failed(_) => None,
        }
    }

    #[test]
    fn a_shortage_and_a_signal_are_told_from_other_failures() {
        for said in [
            "fatal: could not create directory of 'x': No space left on device",
            "error: unable to write file big\nfatal: Could not reset index file",
            "error: unable to create file a: Disk quota exceeded",
            "fatal: Out of memory, malloc failed (tried to allocate 9 bytes)",
            "error: cannot create standard output pipe for x: Too many open files",
        ] {
            assert_eq!(cause(128 << 8, said), Some(Outage::Shortage), "{said}");
        }
        assert_eq!(cause(9, ""), Some(Outage::Interrupted));
        assert_eq!(cause(128 << 8, "fatal: a: smudge filter lfs failed"), None);
    }
}
