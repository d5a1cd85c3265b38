//! What an outcome says of the task's change, in onit's words and not the worker's.

use serde_json::{Map, json};

use super::Task;
use crate::model::{
    Artifact, CHANGES_ARTIFACT, Change, CheckResult, MAX_PATCH_BYTES, Outcome, PATCH_FILE, Part,
};

/// Enough to say where to look, without burying the answer.
const MAX_NAMED: usize = 5;

impl Task {
    /// As it was last saved.
    pub(super) fn change(&self) -> Option<&Change> {
        self.record.work.checkout.as_ref()?.change.as_deref()
    }

    pub(super) fn with_change(&self, mut outcome: Outcome) -> Outcome {
        let Some(checkout) = &self.record.work.checkout else {
            return outcome;
        };
        let mut lines = Vec::from_iter(
            checkout
                .branch
                .iter()
                .map(|branch| format!("Branch: {branch}")),
        );
        if let Some(change) = &checkout.change {
            lines.extend(describe(change));
            let has_checked_work = change.checks.is_some() && change.branch.is_some();
            if change.patch.is_some() || has_checked_work || change.pull_request.is_some() {
                outcome.artifacts.push(artifact(change));
            }
        }
        lines.extend(self.evidence());
        outcome.artifacts.extend(self.reviews());
        if !lines.is_empty() {
            outcome.text += &format!("\n\n{}", lines.join("\n"));
        }
        outcome
    }
}

fn describe(change: &Change) -> Vec<String> {
    let mut lines = Vec::new();
    if change.pushed && change.branch.is_some() {
        lines.push("The branch is pushed.".into());
    }
    lines.extend(
        change
            .pull_request
            .iter()
            .map(|url| format!("Pull request: {}", one_line(url))),
    );
    if !change.left_out.is_empty() {
        let all = change
            .left_out
            .iter()
            .map(|it| format!("{} ({})", one_line(&it.path), it.reason));
        lines.push(format!("Left out: {}.", some_of(all)));
    }
    if change.patch.as_ref().is_some_and(|it| it.is_too_large) {
        let limit = MAX_PATCH_BYTES >> 20;
        lines.push(format!(
            "The patch is left out, because it is too large: the limit is {limit} MiB."
        ));
    }
    lines
}

/// Its id is always the same, so that a task's later outcome replaces it.
fn artifact(change: &Change) -> Artifact {
    let patch = change.patch.as_ref();
    let left_out: Vec<_> = change
        .left_out
        .iter()
        .map(|it| json!({ "path": it.path, "reason": it.reason.to_string() }))
        .collect();
    let mut data = json!({
        "start": change.start,
        "base": change.base,
        "head": change.head,
        "branch": change.branch,

        "pushed": change.pushed,
        "left_out": left_out,
    });
    if let Some(patch) = patch {
        data["files"] = patch.files.clone();
    }
    if patch.is_some_and(|it| it.is_too_large) {
        data["patch_missing"] = true.into();
    }
    if let Some(checks) = &change.checks {
        let result = match checks.result {
            CheckResult::NotRun => "not_run",
            CheckResult::Passed => "passed",
            CheckResult::Failed(_) => "failed",
        };
        let commit = Some(&change.head).filter(|_| checks.result != CheckResult::NotRun);
        data["check"] = json!({ "result": result, "commit": commit, "rounds": checks.rounds, "base_fails": checks.base_fails });
    }
    if let Some(url) = &change.pull_request {
        data["pull_request"] = url.as_str().into();
    }
    if !change.changed_tests.is_empty() {
        data["changed_tests"] = json!(change.changed_tests);
    }
    let fields = [("filename", PATCH_FILE), ("mediaType", "text/x-diff")];
    let file = patch.and_then(|it| it.bytes.clone()).map(|bytes| {
        Part::File(
            bytes,
            fields
                .into_iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
        )
    });
    Artifact {
        artifact_id: CHANGES_ARTIFACT.into(),
        parts: file
            .into_iter()
            .chain([Part::Data(data, Map::new())])
            .collect(),
        name: Some(CHANGES_ARTIFACT.into()),
        description: None,
        metadata: None,
    }
}

pub(super) fn some_of(all: impl ExactSizeIterator<Item = String>) -> String {
    let more = if all.len() > MAX_NAMED {
        " and more"
    } else {
        ""
    };
    all.take(MAX_NAMED).collect::<Vec<_>>().join(", ") + more
}

/// A worker chose the path, and must not add a line of its own to onit's.
pub(super) fn one_line(path: &str) -> String {
    path.replace(
        |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'),
        " ",
    )
}
